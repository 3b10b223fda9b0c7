"""One large Parquet file on Dask, with two workers against one. Linux only.

Each worker is a process held to a core of its own, as a stand-in for a machine.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from elver import workflows
from elver.client import connect

from .harness import Row, duration, installed, medians, sized
from .network import FIT, NATION, PREDICTORS, SMALL, simulated_basin, write_network


def hold_to_core(core: int) -> None:
    """Every thread of this process. Elver then sizes its pool to match."""
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), {core})


@contextmanager
def scheduler_with(workers: int) -> Iterator[str]:
    import distributed

    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **place) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        for worker, core in zip(client.nthreads(), sorted(os.sched_getaffinity(0)), strict=False):
            client.run(hold_to_core, core, workers=[worker])
        yield cluster.scheduler_address


def run() -> Iterator[Row]:
    work = f"Score one file of {NATION:,} segments on Dask, with two workers of one core"
    if not installed("distributed"):
        yield Row(work, "Dask: absent")
        return
    network, surveys = simulated_basin()
    with (
        tempfile.TemporaryDirectory() as folder,
        connect(f"sqlite:///{folder}/elver.db") as client,
        scheduler_with(1) as one,
        scheduler_with(2) as two,
    ):
        client.train("fish", surveys, response="present", predictors=PREDICTORS, **FIT)
        write_network(nation := Path(folder, "nation.parquet"), network, NATION)
        (small := Path(folder, "small")).mkdir()
        for number in range(sized(8, 1)):
            write_network(small / f"{number}.parquet", network, SMALL)

        def score(data: Path, address: str) -> None:
            workflows.score("fish", data, Path(folder, "scored"), dask=address, client=client)
            shutil.rmtree(Path(folder, "scored"))

        for address in (one, two):  # so that every worker has loaded Elver
            score(small, address)
        runs = {"two": lambda: score(nation, two), "one": lambda: score(nation, one)}
        with_two, with_one = medians(runs, repeats=3).values()
    peer = f"one worker: {duration(with_one)}"
    yield Row(work, duration(with_two), peer, f"{with_one / with_two:.2f}x")
