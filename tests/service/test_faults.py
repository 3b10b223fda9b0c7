"""Real processes that are killed, paused and stopped, and a database that goes away."""

import os
import random
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import psutil
import pytest
import sqlalchemy as sa

from elver.client import ElverError, Unavailable, connect
from elver.engine.runtime import compiling
from elver.engine.storage import loads
from elver.proto import elver_pb2 as pb
from elver.registry import schema
from elver.registry.errors import Full
from elver.registry.registry import Registry
from elver.service.workers.lease import Terms
from elver.service.workers.runner import Runner
from tests.engine.tables import simulated
from tests.servers import Served, eventually, free_port, postgres_cluster, worker

from .helpers import (
    ENDLESS,
    QUICK,
    ROW,
    SURVEYS,
    fails,
    predict_request,
    steady_load,
    stub_for,
    with_table,
)
from .test_grpc import health_of

KILLS = int(os.environ.get("ELVER_KILLS", "3"))  # the long form is 50
BRIEF = QUICK | {"trees": 300, "bootstrap": 40}  # about half a second


def running(client, job):
    return eventually(lambda: client.job(job.id).state == "running")


def test_kills_at_random_moments_leave_one_whole_version_for_each_accepted_job(tmp_path, url):
    chance, port = random.Random(1), free_port()
    flags = ("--lease", 2, "--max-attempts", 1000)
    starts = [
        lambda: Served(tmp_path, url, "--port", port, *flags),
        lambda: worker(tmp_path, url, *flags),
    ]
    accepted, is_over = {}, False

    def keep_submitting():
        """A submission whose answer is lost is repeated, as a scheduler would."""
        while not is_over or not accepted:
            seed = len(accepted)
            try:
                if len(list(local.jobs(state="queued"))) < 3:
                    settings = (BRIEF if seed % 3 == 0 else QUICK) | {"seed": seed}
                    accepted[seed] = remote.submit("eel", SURVEYS, request_id=str(seed), **settings)
            except Unavailable:
                pass
            time.sleep(0.05)

    with ExitStack() as stack:
        local = stack.enter_context(connect(url))
        remote = stack.enter_context(connect(f"127.0.0.1:{port}"))
        daemons = [stack.enter_context(start()) for start in starts]
        submitting = stack.enter_context(ThreadPoolExecutor()).submit(keep_submitting)
        try:
            for kill in range(KILLS):
                which, is_whole = kill % 2, kill % 3 < 2
                victim = daemons[which]
                busy = len(victim.events("job started"))
                victim.wait_for("job started", busy + 1)
                time.sleep(chance.random() ** 2 / 2)
                if is_whole:
                    victim.kill()
                    daemons[which] = stack.enter_context(starts[which]())
                else:
                    os.kill(victim.trainer, signal.SIGKILL)
        finally:
            is_over = True
        submitting.result()
        eventually(lambda: all(job.finished for job in local.jobs()))

        jobs, versions = list(local.jobs()), local.list("eel")
        assert {job.id for job in accepted.values()} <= {job.id for job in jobs}
        assert {job.state for job in jobs} == {"succeeded"}
        numbers = list(range(1, len(jobs) + 1))
        assert sorted(job.version for job in jobs) == [v.version for v in versions] == numbers
        for job in jobs:
            model = loads(local.model_bytes(f"eel:{job.version}"))
            assert model.summary["settings"]["seed"] == int(job.request_id)
    with closing(Registry(url)) as registry, registry.database.read() as connection:
        blobs = set(connection.scalars(sa.select(schema.blobs.c.checksum)))
    assert blobs == {versions[0].data_hash, *(version.checksum for version in versions)}
    print(f"{KILLS} kills, {len(jobs)} jobs, {sum(job.attempt > 1 for job in jobs)} run again")


def test_a_worker_paused_past_its_lease_cannot_publish(tmp_path, url):
    with connect(url) as client, closing(Registry(url)) as registry:
        job = client.submit("eel", SURVEYS, **BRIEF | {"bootstrap": 100})
        with registry.database.write() as connection:  # an embedded client reserves its job
            connection.execute(schema.jobs.update().values(lease_until=0))
        with worker(tmp_path, url, "--lease", 1) as paused:
            paused.wait_for("job started")
            trainer = psutil.Process(paused.trainer)
            with registry.database.write():  # so that it is not stopped holding SQLite's lock
                trainer.suspend()
                eventually(lambda: trainer.status() == psutil.STATUS_STOPPED)
            try:
                assert client.wait(job.id).version == 1
            finally:
                trainer.resume()
            paused.wait_for("job cancelled, or its lease lost")
            assert paused.stop() == 0
        assert (len(client.list()), client.job(job.id).attempt) == (1, 2)


def test_sixteen_trainings_at_once(tmp_path, url):
    def train(name, seed, **options):
        with server.connect() as client:
            return client.train(name, SURVEYS, seed=seed, **options, **QUICK).version

    with Served(tmp_path, url, "--workers", 2) as server, ThreadPoolExecutor(16) as pool:
        assert sorted(pool.map(lambda i: train("each", i), range(16))) == list(range(1, 17))
        assert set(pool.map(lambda i: train("once", 0, request_id="a"), range(16))) == {1}
        with server.connect() as client:
            assert len(client.list("once")) == 1


def test_a_trainer_that_keeps_dying_fails_its_job_and_no_prediction(tmp_path, local, sqlite):
    with Served(tmp_path, sqlite, "--max-attempts", 2) as server, server.connect() as client:
        with steady_load([client], "eel") as answers:
            job = client.submit("doomed", SURVEYS, **ENDLESS)
            for attempt in (1, 2):
                os.kill(server.wait_for("job started", attempt)["pid"], signal.SIGKILL)
            with fails("WORKER_LOST", "2 times"):
                client.wait(job.id)
            assert client.train("doomed", SURVEYS, **QUICK).version == 1
        assert answers and not [answer for answer in answers if isinstance(answer, ElverError)]

        trainer = psutil.Process(server.trainer)
        server.kill()
        eventually(lambda: not trainer.is_running() or trainer.status() == psutil.STATUS_ZOMBIE)


def test_sigterm_lets_requests_finish_and_exits_0(tmp_path, local, sqlite):
    def refuses():
        return stub.Predict.future(predict_request()).code().name != "OK"

    with Served(tmp_path, sqlite, "--grace", 150) as server, stub_for(server) as stub:
        request = pb.TrainRequest(name="waited", settings=BRIEF, wait=True)
        waiting = stub.Train.future(with_table(request, SURVEYS))
        with server.connect(patience=0) as client:
            stream = client.predict_stream("eel", [SURVEYS] * 3)
            first = next(stream)
            server.wait_for("job accepted")
            server.process.terminate()
            eventually(refuses)
            assert [answer.values.tolist() for answer in stream] == [first.values.tolist()] * 2
        assert waiting.result().version == 1
        assert server.process.wait() == 0


def test_a_stream_and_a_job_carry_on_across_a_restart(tmp_path, local, sqlite):
    flags = ("--port", free_port(), "--grace", 0)
    with Served(tmp_path, sqlite, *flags) as server, server.connect(patience=180) as client:
        job = client.submit("endless", SURVEYS, **ENDLESS)
        stream = client.predict_stream("eel", [SURVEYS, SURVEYS, ROW | {"a": ["deep"]}])
        before = next(stream)
        running(client, job)
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(client.wait, job.id)
            try:
                assert server.stop() == 0
                assert local.job(job.id).state == "queued"
                local.train("eel", SURVEYS, **QUICK | {"seed": 9})
                with Served(tmp_path, sqlite, *flags, "--workers", 0):
                    after = next(stream)
                    with fails("INVALID_INPUT", "row 601"):
                        next(stream)
                    local.cancel(job.id)
                    assert waiting.exception().reason == "JOB_CANCELLED"
            finally:
                client.close()
    assert (after.version, after.values.tolist()) == (1, before.values.tolist())


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_no_prediction_fails_through_100_alias_moves_and_a_restart(tmp_path, sqlite, database):
    with ExitStack() as stack:
        cluster = stack.enter_context(postgres_cluster()) if database == "postgresql" else None
        url = cluster.new_database() if cluster else sqlite
        local = stack.enter_context(connect(url))
        versions = [local.train("eel", SURVEYS, seed=seed, **QUICK).ref for seed in range(4)]
        expected = [local.predict(ref, SURVEYS).values for ref in versions]
        local.promote("eel:1", "champion")
        with closing(Registry(url)) as registry:
            token = registry.tokens.create("mapper", "predict")
        replica = stack.enter_context(Served(tmp_path, url, "--workers", 0))
        # With no patience, the client hides no failure by trying again.
        clients = [stack.enter_context(replica.connect(token=token, patience=0)) for _ in range(2)]

        with steady_load(clients, "eel@champion") as answers:
            eventually(lambda: answers)
            for move in range(1, 101):
                held = local.promote(versions[move % 4], "champion").version
                if move % 11 == 0 or move == 100:
                    eventually(lambda: clients[0].predict("eel@champion", ROW).version == held)  # noqa: B023
                if cluster and move == 50:
                    cluster.stop()
                    eventually(lambda: not replica.metric("elver_registry_up"))
                    replica.wait_for("registry unavailable; serving from the cache")
                    enough = len(answers) + 50
                    eventually(lambda: len(answers) > enough)  # noqa: B023
                    assert health_of(replica.address) == "SERVING"
                    with fails("REGISTRY_UNAVAILABLE"):
                        clients[0].list()
                    cluster.start()

    assert not [answer for answer in answers if isinstance(answer, ElverError)]
    assert len({answer.version for answer in answers}) > 1
    assert all(np.array_equal(answer.values, expected[answer.version - 1]) for answer in answers)


def test_a_job_sits_out_a_restart_of_postgresql():
    def restart(stage, share):
        if stage == "Storing":
            cluster.stop()
            pool.submit(cluster.start)

    with (
        postgres_cluster() as cluster,
        connect(cluster.new_database()) as client,
        ThreadPoolExecutor() as pool,
    ):
        assert client.train("eel", SURVEYS, progress=restart, **QUICK).version == 1


def test_a_full_disk_refuses_new_work_and_spares_the_rest(tmp_path, local, sqlite):
    # A limit on file size makes the kernel refuse writes, as a full disk does.
    with Served(tmp_path, sqlite, "--workers", 0) as server, server.connect() as client:
        limit = resource.RLIMIT_FSIZE
        resource.prlimit(server.process.pid, limit, (400_000, resource.RLIM_INFINITY))
        with fails("STORAGE_FULL", "Free some disk space"):
            client.submit("large", simulated(50_000), **QUICK)
        assert client.predict("eel", ROW).version == 1
        assert list(client.jobs("large")) == []

        resource.prlimit(server.process.pid, limit, (resource.RLIM_INFINITY,) * 2)
        assert local.wait(client.submit("large", simulated(50_000), **QUICK).id).version == 1


def test_a_worker_sits_out_a_disk_that_is_full_for_a_moment(sqlite, monkeypatch):
    def publish_once_there_is_room(*arguments):
        monkeypatch.undo()
        raise Full("STORAGE_FULL", "No room.")

    with connect(sqlite) as client, closing(Registry(sqlite)) as registry:
        job = registry.jobs.claim("worker", 600, 5, client.submit("eel", SURVEYS, **QUICK).id)
        monkeypatch.setattr(registry.jobs, "publish", publish_once_there_is_room)
        assert Runner(registry, "worker", Terms(600, 5)).run(job) is None
        assert client.job(job.id).version == 1


def test_it_serves_with_nowhere_to_cache_kernels(tmp_path, local, sqlite):
    # No user can make a folder inside a file, not even root.
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "ELVER_CACHE"), f"{os.devnull}/home")
    server = Served(tmp_path, sqlite, "--workers", 0, env=os.environ | nowhere)
    with server, server.connect() as client:
        assert client.predict("eel", ROW).values == local.predict("eel", ROW).values
        assert server.events(compiling.NOTICE)
