"""A seeded run of mixed faults, up to three at once, while jobs are submitted, tables uploaded
and files scored.

For other than 1,000 faults from seed 1: python -m benchmarks.faults COUNT SEED
"""

import random
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio

from elver import workflows
from elver.client import ElverError, connect
from tests.engine.tables import simulated
from tests.servers import ELVER, eventually
from tests.service.helpers import QUICK, SURVEYS
from tests.service.stalling import METHODS

from .harness import HEADER, Row, sized
from .rig import DATABASES, Rig, is_healthy
from .stored_work import StoredWork

# How often each is drawn. A kill costs a process's start, so there are fewer of those.
WEIGHTS = {
    "stalled callers": 30,
    "paused database": 22,
    "full disk under an output": 12,
    "full disk under the registry": 14,  # SQLite only
    "restarted database": 3,  # PostgreSQL only
    "abandoned explanations": 7,
    "waiting callers": 5,
    "swelling message": 3,
    "killed server": 2,
    "killed trainer": 3,
    "killed scoring": 3,
}
HARMS = ("lost jobs", "wrong answers", "damaged outputs", "stray pieces", "refused calls")
FAULTS, JOB_SEEDS = sized(1000, 6), 5
JOB = QUICK | {"trees": 200, "bootstrap": 5}
READERS = {"map.csv": pd.read_csv, "map.parquet": pd.read_parquet}
READERS["map.gpkg"] = pyogrio.read_dataframe


class Trial:
    def __init__(self, stack: ExitStack, database: str, seed: int) -> None:
        self.rig = Rig(stack, database, "--lease", 5, "--max-attempts", 1000)
        self.faults, self.harms = Counter[str](), Counter[str]()
        self.asked: dict[str, int] = {}  # each request's id, and its seed
        self.accepted: set[str] = set()
        self._chance = random.Random(f"{database} {seed}")
        absent = "restarted database" if database == "SQLite" else "full disk under the registry"
        self._weights = {name: weight for name, weight in WEIGHTS.items() if name != absent}

        sites = simulated(5000)
        self._sites = self.rig.folder / "sites.parquet"
        pd.DataFrame(sites | {"cover": sites["cover"].tolist()}).to_parquet(self._sites)
        self._maps = [self.rig.local.predict(ref, sites).values for ref in self.rig.expected]
        for name in READERS:
            workflows.score("eel:1", self._sites, self.rig.folder / name, client=self.rig.client)
        self._tables = StoredWork(self.rig, self._sites, self.harms)

    def step(self, most: int) -> None:
        """One to three faults, and at most `most`."""
        rig, chance = self.rig, self._chance
        count = min(chance.randint(1, 3), most)
        drawn = set(chance.choices(list(self._weights), list(self._weights.values()), k=count))
        self.faults.update(drawn)
        self._submit()
        self._tables.begin(chance.random() * 0.3)
        time.sleep(chance.random() * 0.3)  # so that a fault finds the job at any stage
        if "killed trainer" in drawn:
            rig.kill_trainer()
        if "killed server" in drawn:
            rig.kill_server()
        if "restarted database" in drawn:
            rig.cluster.stop()
            self._check_answers()
            rig.cluster.start()

        with ExitStack() as stack:
            doomed = self._crowd(stack, drawn)
            if "killed scoring" in drawn:
                self._kill_scoring()
            if "full disk under an output" in drawn:
                self._score_on_a_full_disk()
            with ExitStack() as registry:
                if "full disk under the registry" in drawn:
                    registry.enter_context(rig.full_disk())
                    self._submit()
                    self._tables.begin(0)
                    time.sleep(0.1)
                if "paused database" in drawn:
                    registry.enter_context(rig.paused_database(chance.choice((1, 8, 80))))
                    self._submit(timeout=0.05 + chance.random() * 0.3)
                self._check_answers()
            self._check_admin(doomed)

    def finish(self) -> Counter[str]:
        """Checks every job, and counts them by how they ended."""
        local, ends = self.rig.local, Counter[str]()
        with suppress(AssertionError):
            eventually(lambda: all(job.finished for job in local.jobs()), 600)
        jobs = {job.request_id: job for job in local.jobs("job")}
        self.harms["lost jobs"] += len(self.accepted - set(jobs))
        made = sorted(job.version for job in jobs.values() if job.version)
        self.harms["lost jobs"] += made != [version.version for version in local.list("job")]
        references = [local.train("reference", SURVEYS, seed=s, **JOB) for s in range(JOB_SEEDS)]
        expected = [local.predict(version.ref, SURVEYS).values for version in references]
        for request_id, job in jobs.items():
            if job.state == "succeeded":
                values = self.rig.client.predict(f"job:{job.version}", SURVEYS).values
                is_right = np.array_equal(values, expected[self.asked[request_id]])
                self.harms["wrong answers"] += not is_right
                ends["succeeded" if job.attempt == 1 else "succeeded on a later attempt"] += 1
            else:
                self.harms["lost jobs"] += 1
        return ends + self._tables.finish()

    def _crowd(self, stack: ExitStack, drawn: set[str]) -> int | None:
        """Returns the job that callers are waiting for, if any."""
        rig, chance, job = self.rig, self._chance, None
        if "waiting callers" in drawn:
            job = rig.endless_job(request_id := f"endless {self.faults.total()}")
            stack.enter_context(rig.waiting_callers(request_id, chance.choice((8, 48))))
        if "stalled callers" in drawn:
            method, count = chance.choice(METHODS), chance.choice((8, 8, 8, 64, 240))
            stack.enter_context(rig.stalled_callers(method, count))
        if "abandoned explanations" in drawn:
            stack.enter_context(rig.abandoned_explanations(8, 0.1))
        if "swelling message" in drawn:
            (call,) = stack.enter_context(rig.swelling_messages(1))
            self.harms["wrong answers"] += call.exception() is None
        return job

    def _submit(self, timeout: float | None = None) -> None:
        """It may be refused. If not, its job must end in the right version."""
        request_id = str(len(self.asked))
        self.asked[request_id] = seed = self._chance.randrange(JOB_SEEDS)
        hasty = connect(self.rig.address, timeout=timeout) if timeout else None
        with hasty or nullcontext(self.rig.client) as client, suppress(ElverError):
            client.submit("job", SURVEYS, request_id=request_id, seed=seed, **JOB)
            self.accepted.add(request_id)

    def _check_answers(self) -> None:
        self.harms["refused calls"] += not is_healthy(self.rig.address)
        for ref, expected in self.rig.expected.items():
            try:
                answers = [self.rig.client.predict(ref, SURVEYS)]
                answers += self.rig.client.predict_stream(ref, [SURVEYS])
            except ElverError as error:
                self._note_refusal(error)
                continue
            self.harms["wrong answers"] += sum(
                not np.array_equal(answer.values, expected) for answer in answers
            )

    def _check_admin(self, job: int | None) -> None:
        client = self.rig.client
        try:
            if job:
                self.harms["wrong answers"] += not client.cancel(job).finished
            for ref in self.rig.expected:
                client.promote(ref, "champion")
            client.rollback("eel", "champion")
            self.harms["wrong answers"] += client.predict("eel@champion", SURVEYS).version != 1
        except ElverError as error:
            self._note_refusal(error)

    def _note_refusal(self, error: ElverError) -> None:
        self.harms["refused calls"] += 1
        print(f"After fault {self.faults.total()}: {error}", file=sys.stderr)

    def _choose_output(self) -> tuple[str, Path]:
        name = self._chance.choice(list(READERS))
        return self._chance.choice(list(self.rig.expected)), self.rig.folder / name

    def _score_on_a_full_disk(self) -> None:
        ref, output = self._choose_output()
        room = int(self._chance.random() * output.stat().st_size)
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
        try:
            with suppress(Exception):  # how it fails is for the tests; what it leaves is checked
                workflows.score(ref, self._sites, output, client=self.rig.client)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        self._check_output(output)

    def _kill_scoring(self) -> None:
        ref, output = self._choose_output()
        before, delay = set(self.rig.folder.glob(".*")), self._chance.random() * 0.03
        command = [*ELVER, "score", ref, self._sites, "-o", output, "--server", self.rig.address]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, stdout=quiet, stderr=quiet) as scoring:
            # A hidden file or folder appears when it begins to write.
            eventually(lambda: scoring.poll() is not None or set(output.parent.glob(".*")) - before)
            time.sleep(delay)
            scoring.kill()
        self._check_output(output)

    def _check_output(self, output: Path) -> None:
        """It must be one version's whole map. If not, it is mended, to be counted only once."""
        with suppress(Exception):
            values = READERS[output.name](output)["prediction"]
            if any(np.allclose(values, whole, rtol=1e-6) for whole in self._maps):
                return
        self.harms["damaged outputs"] += 1
        print(f"After fault {self.faults.total()}: {output.name} is damaged", file=sys.stderr)
        workflows.score("eel:1", self._sites, output, client=self.rig.client)


def run(count: int = FAULTS, seed: int = 1) -> Iterator[Row]:
    share = count // len(DATABASES)
    for database in DATABASES:
        with ExitStack() as stack:
            trial = Trial(stack, database, seed)
            while left := share - trial.faults.total():
                trial.step(left)
            ends = trial.finish()
        faults = ", ".join(f"{name} {times}" for name, times in trial.faults.most_common())
        jobs = ", ".join(f"{times} {end}" for end, times in ends.most_common())
        harms = ", ".join(f"{trial.harms[harm]} {harm}" for harm in HARMS)
        work, found = f"{share} faults on {database}: {faults}", f"{harms}. Jobs: {jobs}"
        yield Row(work, found, target="none", met=not trial.harms.total())


if __name__ == "__main__":
    print(HEADER)
    for row in run(*map(int, sys.argv[1:])):
        print(row, flush=True)
