"""A crowd of one kind of call, or a silent database, leaves the rest of the server working."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import grpc
import numpy as np
from grpc_health.v1 import health_pb2, health_pb2_grpc

from elver.client import connect
from elver.engine.assess import evaluation
from elver.engine.runtime.threads import thread_count
from elver.engine.trees.boosting.booster import Booster
from elver.proto import elver_pb2 as pb
from elver.proto import inference
from elver.service.gate import admission
from elver.service.handlers.predictions import Predictor
from tests.engine.tables import simulated
from tests.servers import PATIENCE, eventually, fetch

from .helpers import (
    QUICK,
    ROW,
    SURVEYS,
    fails,
    in_process,
    large_request,
    predict_request,
    status_of,
    stub_for,
    with_table,
)
from .stalling import METHODS, REFLECTION, ended, stalled
from .test_grpc import health_of


def seated(server, lane):
    return len(server._admission._lanes[lane].seated)


def metrics_of(server):
    return fetch(f"http://127.0.0.1:{server.metrics_port}/metrics")


def assert_it_answers(server):
    """With no patience, the client hides no failure by trying again."""
    assert health_of(server.address) == "SERVING"
    with grpc.insecure_channel(server.address) as channel:
        reply = channel.unary_unary("/inference.GRPCInferenceService/ServerLive")(b"", PATIENCE)
    assert reply == inference.message("ServerLiveResponse", live=True).SerializeToString()
    with connect(server.address, patience=0, timeout=PATIENCE) as client:
        assert client.predict("eel:1", ROW).version == 1
        assert len(list(client.predict_stream("eel:1", [ROW] * 2))) == 2


def assert_an_admin_can_act(server, job_id):
    with connect(server.address, patience=0, timeout=PATIENCE) as admin:
        admin.promote("eel:1", "champion"), admin.promote("eel:2", "champion")
        assert admin.rollback("eel", "champion").version == 1
        assert admin.cancel(job_id).state == "cancelled"


@contextmanager
def held_at(monkeypatch, kind, method):
    """Makes each call of a method wait until the block is over. Yields a list of those calls."""
    calls, over, original = [], threading.Event(), getattr(kind, method)

    def held(*arguments):
        calls.append(arguments)
        over.wait(PATIENCE)
        return original(*arguments)

    monkeypatch.setattr(kind, method, held)
    try:
        yield calls
    finally:
        over.set()


def test_stalled_callers_of_every_kind_at_once_keep_nobody_out(local, sqlite, caplog, monkeypatch):
    monkeypatch.setattr(admission, "IDLE_SECONDS_WITHOUT_TOKEN", PATIENCE)
    local.train("eel", SURVEYS, **QUICK)
    job = local.submit("eel", SURVEYS, **QUICK)
    with in_process(sqlite, max_predictions=4) as server, ExitStack() as stack:
        counts = dict.fromkeys(METHODS, 130) | {REFLECTION: 240}
        calls = []
        for method, count in counts.items():
            calls += stack.enter_context(stalled(server.address, method, count))
        sizes = admission.lane_sizes(4)
        del sizes["maps"]  # which only HTTP reaches
        seats = sum(size.seats for size in sizes.values())
        eventually(lambda: len(calls) - ended(calls) == seats)
        assert_it_answers(server)
        assert_an_admin_can_act(server, job.id)
    assert "idle call closed to make room" in caplog.messages


def test_an_idle_stream_holds_no_place_and_is_closed_in_the_end(local, sqlite, monkeypatch, caplog):
    with in_process(sqlite, max_predictions=1) as server, ExitStack() as stack:
        for _ in range(3):
            idle = stalled(server.address, "/elver.v1.Elver/PredictStream", 1, predict_request())
            assert next(stack.enter_context(idle)[0])
            eventually(lambda: not server._admission._lanes["stream"].places.empty())
        assert_it_answers(server)

    monkeypatch.setattr(admission, "IDLE_SECONDS", 1)
    with in_process(sqlite) as server, connect(server.address) as client:
        stream = client.predict_stream("eel", [ROW] * 2)
        first = next(stream)
        eventually(lambda: "idle call closed" in caplog.messages and not seated(server, "stream"))
        assert next(stream).values == first.values  # Elver's client opens another


def test_overload_is_refused_while_the_rest_answers(local, sqlite, monkeypatch):
    with in_process(sqlite, max_predictions=1) as server, stub_for(server) as stub:
        with held_at(monkeypatch, Predictor, "_predict") as scoring:
            slow = stub.Predict.future(large_request())
            eventually(lambda: scoring)
            crowd = [stub.Predict.future(predict_request()) for _ in range(300)]
            assert health_of(server.address) == "SERVING"
            assert stub.GetVersion(pb.VersionRequest(model="eel")).version == 1
            assert {status_of(call) for call in crowd} == {("RESOURCE_EXHAUSTED", "OVERLOADED")}
        assert slow.result().version == stub.Predict(predict_request()).version == 1


def test_a_silent_database_holds_up_only_the_calls_that_need_it(url, freeze, monkeypatch):
    monkeypatch.setattr("elver.service.process.server.REGISTRY_PATIENCE", PATIENCE)
    with connect(url) as local:
        local.train("eel", SURVEYS, **QUICK), local.train("unloaded", SURVEYS, **QUICK)
    with in_process(url, max_predictions=4) as server, stub_for(server) as stub:
        assert_it_answers(server)
        with freeze():
            waiting = []
            for count in range(1, 5):
                waiting.append(stub.Predict.future(predict_request("unloaded")))
                eventually(lambda: server._admission._lanes["predict"].aside.qsize() == 4 - count)  # noqa: B023
            with fails("OVERLOADED"):
                stub.Predict(predict_request("unloaded"))
            assert_it_answers(server)
            eventually(lambda: "elver_registry_up 0" in metrics_of(server))

            for call in waiting:
                call.cancel()
            hasty = stub.GetVersion.future(pb.VersionRequest(model="eel"), 0.3)
            assert hasty.code().name == "DEADLINE_EXCEEDED"
            eventually(lambda: seated(server, "predict") == seated(server, "other") == 0, 60)
        eventually(lambda: "elver_registry_up 1" in metrics_of(server))
        assert stub.Predict(predict_request("unloaded")).version == 1


def test_callers_who_wait_for_jobs_do_not_lock_out_an_admin(local, sqlite):
    local.train("eel", SURVEYS, **QUICK)
    request = pb.TrainRequest(name="waited", settings=QUICK, wait=True, request_id="once")
    with_table(request, SURVEYS)
    job = local.submit("waited", SURVEYS, request_id="once", **QUICK)
    with in_process(sqlite) as server, stub_for(server) as stub:
        waiting = [stub.Train.future(request) for _ in range(64)]
        watches = [stub.WatchJob(pb.JobRequest(id=job.id)) for _ in range(64)]
        eventually(lambda: seated(server, "training") == seated(server, "watch") == 64)
        assert_it_answers(server)
        assert_an_admin_can_act(server, job.id)
        assert {status_of(call) for call in waiting} == {("CANCELLED", "JOB_CANCELLED")}
        assert {list(watch)[-1].state for watch in watches} == {"cancelled"}


def test_uploads_share_one_limit_and_a_stalled_one_gives_way(sqlite, monkeypatch):
    monkeypatch.setattr(admission, "STALLED_UPLOAD_SECONDS", PATIENCE)
    table = {"x": np.sqrt(np.arange(40_000.0)), "y": np.arange(40_000.0) % 2}  # 0.6 MiB
    half = with_table(pb.TrainRequest(name="half", settings=QUICK, total_rows=80_000), table)
    with (
        in_process(sqlite, max_upload_mb=1) as server,
        connect(server.address) as client,
        stalled(server.address, "/elver.v1.Elver/TrainStream", 1, half) as (call,),
    ):
        eventually(lambda: server._admission._memory._held)
        with fails("OVERLOADED", "memory for uploads"):
            client.submit("whole", table, **QUICK)
        monkeypatch.setattr(admission, "STALLED_UPLOAD_SECONDS", 0)
        client.submit("whole", table, **QUICK), client.submit("whole", table, **QUICK)
        assert call.code().name == "CANCELLED"
        assert [job.name for job in client.jobs()] == ["whole", "whole"]


def test_an_abandoned_explanation_stops(local, sqlite, monkeypatch):
    local.train("long", simulated(5000), **QUICK | {"trees": 1000})
    request = pb.ExplainRequest(model="long", request={"parts": ["permutation"]})
    with in_process(sqlite) as server, stub_for(server) as stub:
        with held_at(monkeypatch, Booster, "advance") as steps:
            call = stub.Explain.future(request)
            eventually(lambda: steps)
            call.cancel()
            (ticket,) = server._admission._lanes["analysis"].seated
            eventually(lambda: not ticket._context.is_active())
        eventually(lambda: 'code="CANCELLED",rpc="Explain"' in metrics_of(server))
        abandoned = len(steps)
        assert all(trees < 1000 for _, trees in steps)  # not even one fit is seen through
        stub.Explain(pb.ExplainRequest(model="eel", request=request.request))
        assert abandoned <= thread_count() and len(steps) >= abandoned + 5


def test_an_abandoned_evaluation_stops(local, sqlite, monkeypatch):
    request = with_table(pb.EvaluateRequest(model="eel"), SURVEYS)
    with in_process(sqlite) as server, stub_for(server) as stub:
        with held_at(monkeypatch, evaluation, "observe") as steps:
            call = stub.Evaluate.future(iter([request]))
            eventually(lambda: steps)
            call.cancel()
            (ticket,) = server._admission._lanes["analysis"].seated
            eventually(lambda: not ticket._context.is_active())
        eventually(lambda: 'code="CANCELLED",rpc="Evaluate"' in metrics_of(server))


def test_an_answered_call_is_freed_without_the_collector(local, sqlite, monkeypatch):
    with in_process(sqlite) as server, stub_for(server) as stub:
        with held_at(monkeypatch, Predictor, "_predict") as scoring:
            call = stub.Predict.future(large_request())
            eventually(lambda: scoring)
            tickets = weakref.WeakSet(server._admission._lanes["predict"].seated)
            assert len(tickets) == 1
            gc.disable()
        try:
            assert call.result().version == 1
            eventually(lambda: not tickets, 20)
        finally:
            gc.enable()


def test_a_deleted_models_metrics_go(local, sqlite):
    local.train("passing", SURVEYS, **QUICK)
    with in_process(sqlite) as server, connect(server.address) as client:
        client.predict("eel", ROW), client.predict("passing", ROW)
        assert 'model="passing"' in metrics_of(server)
        client.delete("passing:1")
        eventually(lambda: 'model="passing"' not in metrics_of(server))
        assert 'elver_rows_scored_total{model="eel",version="1"} 1.0' in metrics_of(server)


def test_health_can_be_watched_by_more_callers_than_have_seats(sqlite):
    asked, status = health_pb2.HealthCheckRequest(), health_pb2.HealthCheckResponse
    with ExitStack() as stack:
        with in_process(sqlite, grace=1) as server:
            channel = stack.enter_context(grpc.insecure_channel(server.address))
            health, watches = health_pb2_grpc.HealthStub(channel), []
            for _ in range(150):
                watches.append(health.Watch(asked))
                assert next(watches[-1]).status == status.SERVING
            unknown = health.Check.future(health_pb2.HealthCheckRequest(service="other"))
            assert unknown.code().name == "NOT_FOUND"
            last = stack.enter_context(ThreadPoolExecutor()).submit(next, watches[0])
        assert last.result().status == status.NOT_SERVING
