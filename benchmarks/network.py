"""Scores simulated national networks from Parquet to Parquet, with the `elver` command.

Reading, scoring and writing overlap, so on two cores the limit is their sum. Scoring is about 45%
of the processor's time, writing 30% and reading 10%.
"""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from elver import workflows
from elver.client import connect
from elver.simulation.river import simulate_network, simulate_surveys

from .harness import Row, duration, medians, sized

SMALL, REGION, NATION = 1_000, sized(850_000, 2_000), sized(8_500_000, 20_000)
PREDICTORS = ["temperature", "distance_to_sea", "slope", "forest", "substrate", "flow"]
PREDICTORS += ["noise_a", "noise_b", "length_km"]
FIT = {"trees": sized(1000, 20), "tree_complexity": 5, "learning_rate": 0.005, "folds": 0}
# The command, and then its own peak memory. A child's rusage would count its parent's as well.
MEASURED = """
import atexit, sys
from benchmarks.harness import resident_mb
from elver.cli.main import main
atexit.register(lambda: print(resident_mb(peak=True)))
main()
"""


def write_network(path: Path, network: pa.Table, rows: int) -> None:
    """Segments drawn from the simulated basin, and jittered so that no two are alike."""
    random = np.random.default_rng(0)
    schema = network.select(["segment", *PREDICTORS]).schema.remove_metadata()
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, REGION):
            count = min(REGION, rows - start)
            drawn = network.select(PREDICTORS).take(random.integers(len(network), size=count))
            columns = [
                pc.multiply(column, random.normal(1, 0.02, count))
                if column.type == pa.float64()
                else column
                for column in drawn.columns
            ]
            writer.write_table(pa.table([np.arange(start, start + count), *columns], schema=schema))


def copy_through_arrow(source: Path, target: Path) -> None:
    with (
        pq.ParquetFile(source) as file,
        pq.ParquetWriter(target, file.schema_arrow, use_dictionary=["substrate"]) as writer,
    ):
        for batch in file.iter_batches():
            writer.write_batch(batch)


@functools.cache
def simulated_basin() -> tuple[pa.Table, pa.Table]:
    """Its segments, and its surveys with their predictors."""
    network = simulate_network().drop_columns("geom")
    return network, simulate_surveys(network).join(network, "segment").sort_by("segment")


def peak_mb_of_score(*words: object) -> float:
    command = [sys.executable, "-c", MEASURED, "score", *map(str, words)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return float(printed.split()[-1])


def run() -> Iterator[Row]:
    network, surveys = simulated_basin()
    peaks: dict[int, float] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        registry, output = f"sqlite:///{folder}/elver.db", folder / "map.parquet"
        with connect(registry) as client:
            client.train("fish", surveys, response="present", predictors=PREDICTORS, **FIT)

        def score(rows: int) -> None:
            data = folder / f"{rows}.parquet"
            peak = peak_mb_of_score("fish", data, "-o", output, "--registry", registry)
            peaks[rows] = max(peaks.get(rows, 0), peak)
            assert pq.read_metadata(output).num_rows == rows
            output.unlink()

        def score_here() -> None:
            workflows.score("fish", folder / f"{NATION}.parquet", output, registry=registry)
            output.unlink()

        for rows in (REGION, NATION):
            write_network(folder / f"{rows}.parquet", network, rows)
        runs = {str(rows): functools.partial(score, rows) for rows in (REGION, NATION)}
        runs["copy"] = lambda: copy_through_arrow(folder / f"{NATION}.parquet", folder / "copy")
        runs["here"] = score_here
        region, nation, copy, here = medians(runs, repeats=3).values()

    rate, peak = NATION / nation, peaks[NATION]
    yield Row(
        f"Score {NATION:,} segments, Parquet to Parquet",
        f"{duration(nation)}, {rate / 1e6:.2f} million rows/s",
        f"only copying the file with pyarrow: {duration(copy)}",
        f"{copy / nation:.2f}x",
        "2 million rows/s",
        rate >= 2e6,
    )
    yield Row(
        "The same from Python, with no start-up",
        f"{duration(here)}, {NATION / here / 1e6:.2f} million rows/s",
        f"only copying the file with pyarrow: {duration(copy)}",
        f"{copy / here:.2f}x",
    )
    against = f"{REGION:,} segments: "
    yield Row(
        "Its time against a tenth of the rows",
        duration(nation),
        against + duration(region),
        f"{nation / region:.1f}x",
        "about 10x or less",
        nation <= 11 * region,
    )
    yield Row(
        "Its peak memory",
        f"{peak:.0f} MB",
        against + f"{peaks[REGION]:.0f} MB",
        f"{peak / peaks[REGION]:.2f}x",
        "1 GB",
        peak < 1000,
    )
