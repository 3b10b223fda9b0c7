"""Thirty simulated species scored in one pass, against one at a time, from Parquet to Parquet.

The times are taken in this process, so that neither side has a start-up.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from elver import workflows
from elver.client import Client, connect

from .harness import Row, duration, medians, sized
from .network import FIT, PREDICTORS, peak_mb_of_score, simulated_basin, write_network

SPECIES, ROWS, MORE_ROWS = sized((30, 600_000, 3_000_000), (2, 1_000, 2_000))


def train_species(client: Client, surveys: pa.Table) -> None:
    """Each follows three numeric predictors of its own."""
    random, table = np.random.default_rng(0), surveys.select(PREDICTORS)
    numeric = [column.to_numpy() for column in table.columns if column.type == pa.float64()]
    ranks = np.argsort(np.argsort(numeric)) / len(table)
    for number in range(SPECIES):
        first, second, third = 4 * random.permutation(ranks)[:3] - 2
        liking = first - second**2 / 2 + (third > 0) + random.logistic(size=len(table))
        name = f"species{number:02}"
        seen = table.append_column(name, pa.array((liking > 0.5).astype(int)))
        client.train(f"fish-{name}", seen, response=name, **FIT)
        client.predict(f"fish-{name}", table)


def run() -> Iterator[Row]:
    network, surveys = simulated_basin()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        registry, output = f"sqlite:///{folder}/elver.db", folder / "map.parquet"
        files = {rows: folder / f"{rows}.parquet" for rows in (ROWS, MORE_ROWS)}
        for rows, file in files.items():
            write_network(file, network, rows)
        with connect(registry) as client:
            train_species(client, surveys)

            def score(*refs: str) -> None:
                for ref in refs:
                    workflows.score(ref, files[ROWS], output, client=client)
                    output.unlink()

            each = [version.ref for version in client.list()]
            runs = {"together": lambda: score("fish-*"), "apart": lambda: score(*each)}
            together, apart = medians(runs, repeats=3).values()
        less, more = (
            peak_mb_of_score("fish-*", file, "-o", output, "--registry", registry)
            for file in files.values()
        )
    yield Row(
        f"Score {SPECIES} species of {FIT['trees']:,} trees on {ROWS:,} segments, in one pass",
        duration(together),
        f"one at a time: {duration(apart)}",
        f"{together / apart:.2f}x as long",
        "0.7x as long",
        together <= 0.7 * apart,
    )
    yield Row(
        f"Its peak memory on {MORE_ROWS:,} segments",
        f"{more:.0f} MB",
        f"{ROWS:,} segments: {less:.0f} MB",
        f"{more / less:.2f}x",
        "about 1x",
        more <= 1.2 * less,
    )
