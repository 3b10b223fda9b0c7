"""32 clients against one server, while models are trained, promoted and pruned.

For a shorter run than ten minutes: python -m benchmarks.soak SECONDS
"""

import itertools
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from elver.client import ElverError
from elver.proto import tables
from tests.servers import Served

from .harness import HEADER, Row, shared, sized
from .serving import EEL, distinct_rows

CLIENTS, SECONDS = sized((32, 600), (8, 0.5))
# Most ask for one row, some for a thousand, and a few for enough to need a stream.
BATCH_ROWS = (1, 1, 1, 1, 1, 1000, 1000, 30_000)
MOST_GROWTH = 0.05


def run(seconds: float = SECONDS) -> Iterator[Row]:
    surveys = pd.read_csv(shared() / "data/anguilla/train.csv").drop(columns="Site")
    table = distinct_rows(surveys.drop(columns="Angaus"), max(BATCH_ROWS))
    with (
        tempfile.TemporaryDirectory() as folder,
        Served(Path(folder)) as server,
        server.connect() as admin,
        ThreadPoolExecutor(CLIENTS + 1) as pool,
    ):
        admin.promote(admin.train("eel", surveys, folds=0, **EEL).ref, "champion")
        expected = admin.predict("eel", table).values  # one seed, so every version gives these
        end = time.monotonic() + seconds

        def ask(rows: int) -> Counter[str]:
            tally, batch = Counter[str](), tables.take(table, slice(rows))
            with server.connect(patience=0) as client:  # so that no failure is tried again
                while time.monotonic() < end:
                    try:
                        values = client.predict("eel@champion", batch).values
                        tally["right" if np.array_equal(values, expected[:rows]) else "wrong"] += 1
                    except ElverError:
                        tally["failed"] += 1
            return tally

        def churn() -> int:
            versions = 0
            while time.monotonic() < end:
                admin.promote(admin.retrain("eel", surveys).ref, "champion")
                admin.prune("eel", 2)
                versions += 1
                time.sleep(sized(2, 0.1))
            return versions

        churning = pool.submit(churn)
        tallies = pool.map(ask, itertools.islice(itertools.cycle(BATCH_ROWS), CLIENTS))
        process, memory = psutil.Process(server.process.pid), []
        while time.monotonic() < end or len(memory) < 5:
            memory.append(process.memory_info().rss / 2**20)
            time.sleep(seconds / 200)
        tally, versions = sum(tallies, Counter[str]()), churning.result()

    work = f"{CLIENTS} clients for {seconds:g} s, through {versions} new versions"
    found = f"{tally.total():,} calls; {tally['failed']} failed, {tally['wrong']} wrong"
    yield Row(work, found, target="no errors", met=tally.total() == tally["right"] > 0)
    _, early, *_, late = (statistics.median(fifth) for fifth in np.array_split(memory, 5))
    yield Row(
        "The server's memory, in the second and the last fifth of that",
        f"{early:.0f} MB, then {late:.0f} MB",
        ratio=f"{late / early - 1:+.1%}",
        target=f"under {MOST_GROWTH:+.0%}",
        met=late / early - 1 < MOST_GROWTH,
    )


if __name__ == "__main__":
    print(HEADER, *run(*map(float, sys.argv[1:])), sep="\n")
