"""How soon a server answers under each fault, and under all of them at once."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from elver.client import ElverError, connect
from tests.service.helpers import ROW
from tests.service.stalling import METHODS, REFLECTION

from .harness import HEADER, Row, duration, sized
from .rig import DATABASES, Rig, is_healthy

SECONDS = sized(2.0, 0.1)  # for which each fault is kept up, once it has been set going


class Probe(NamedTuple):
    health_seconds: float
    predict_seconds: float
    is_right: bool


def run() -> Iterator[Row]:
    for database in sized(DATABASES, DATABASES[:1]):
        with ExitStack() as stack:
            rig = Rig(stack, database, "--workers", 0)
            # In a process of its own, which the crowd's threads do not slow.
            context = multiprocessing.get_context("spawn")
            pipe, theirs = context.Pipe()
            expected = rig.client.predict("eel:1", ROW).values
            prober = context.Process(target=_probe, args=(rig.address, expected, theirs))
            prober.start()
            stack.callback(prober.kill)
            pipe.recv()
            scenarios = list(_scenarios(rig, database))
            for name, faults, is_paused in sized(scenarios, scenarios[-1:]):
                yield _measure(rig, pipe, name, faults, is_paused)


def _scenarios(rig: Rig, database: str) -> Iterator[tuple[str, list[Callable], bool]]:
    def stall(count: int, *methods: str) -> list[Callable]:
        return [lambda job, m=method: rig.stalled_callers(m, count) for method in methods]

    each = {
        "240 idle reflection streams": stall(sized(240, 2), REFLECTION),
        f"100 stalled calls to each of {len(METHODS) - 1} other methods": stall(
            sized(100, 1), *METHODS[1:]
        ),
        "64 `Train` calls that wait": [lambda job: rig.waiting_callers(job, 64)],
        "8 compressed `Predict` calls of 8 million labels": [
            lambda job: rig.swelling_messages(sized(8, 1))
        ],
        "8 `Explain` calls, abandoned after 0.3 s": [
            lambda job: rig.abandoned_explanations(sized(8, 1), 0.3)
        ],
    }
    if database == DATABASES[0]:
        yield "No fault", [], False
        yield from ((name, faults, False) for name, faults in each.items())
    yield f"{database} paused, and 200 calls for an unloaded model", [], True
    yield f"All of those at once, on {database}", [f for fs in each.values() for f in fs], True


def _measure(rig: Rig, pipe: Any, name: str, faults: list[Callable], is_paused: bool) -> Row:
    job = rig.endless_job(name)
    for ref in rig.expected:
        rig.client.promote(ref, "champion")
    pipe.send("start")
    with ExitStack() as stack:
        for fault in faults:
            stack.enter_context(fault(name))
        with ExitStack() as pause:
            if is_paused:
                pause.enter_context(rig.paused_database(200))
            time.sleep(SECONDS)
        started = time.perf_counter()  # no change can be made until the database is back
        acted = rig.client.rollback("eel", "champion").version == 1
        acted &= rig.client.cancel(job).state == "cancelled"
        admin = time.perf_counter() - started
        pipe.send("stop")
        probes: list[Probe] = pipe.recv()
    time.sleep(0.5)

    health = max(probe.health_seconds for probe in probes)
    median = statistics.median(probe.predict_seconds for probe in probes)
    failed = sum(not probe.is_right for probe in probes)
    found = (
        f"health within {duration(health)}; {failed} of {len(probes)} predictions failed, "
        f"median {duration(median)}; rollback and cancel in {duration(admin)}"
    )
    return Row(name, found, target="1 s; none", met=health < 1 and not failed and acted)


def _probe(address: str, expected: np.ndarray, pipe: Any) -> None:
    with connect(address, patience=0, timeout=60) as client:
        pipe.send(client.predict("eel:1", ROW).version)
        while pipe.recv():
            probes = []
            while not pipe.poll(0.005):
                started = time.perf_counter()
                healthy = is_healthy(address)
                checked = time.perf_counter()
                try:
                    is_right = np.array_equal(client.predict("eel:1", ROW).values, expected)
                except ElverError:
                    is_right = False
                health_seconds = checked - started if healthy else float("inf")
                probes.append(Probe(health_seconds, time.perf_counter() - checked, is_right))
            pipe.recv()
            pipe.send(probes)


if __name__ == "__main__":
    print(HEADER)
    for row in run():
        print(row, flush=True)
