"""`elver connectivity` on a simulated continent: the time that it takes beyond reading it."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from elver import workflows
from elver.gis.tables import open_table, read_record
from elver.networks.options import RiverFlags
from elver.networks.reading.river import read_river

from .harness import Row, duration, medians, sized
from .simulated_rivers import write_rivers, write_sites

LINES, BARRIERS = sized((2_700_000, 100_000), (3_000, 100))
_TARGET_SECONDS = 5


def prepare(folder: Path) -> None:
    write_rivers(folder / "lines.parquet", LINES, lines=True)
    workflows.network(folder / "lines.parquet", folder / "rivers.parquet")
    random = np.random.default_rng(3)
    passability = pa.array(random.uniform(0, 0.9, BARRIERS))
    listed = {"segment": 1 + random.integers(LINES, size=BARRIERS), "passability": passability}
    pq.write_table(pa.table(listed), folder / "listed.parquet")
    write_sites(folder / "points.parquet", LINES, BARRIERS)
    points = pq.read_table(folder / "points.parquet").append_column("passability", passability)
    pq.write_table(points, folder / "points.parquet")


def ranking(folder: Path, as_points: bool, repeats: int = 3) -> Row:
    rivers = folder / "rivers.parquet"
    barriers = folder / ("points.parquet" if as_points else "listed.parquet")

    def read() -> None:
        with open_table(rivers) as source:
            river = read_river(source, read_record(rivers), RiverFlags())
            assert not as_points or river.lines

    def rank() -> None:
        flags = {"barriers": barriers, "passability": "passability"}
        outcome = workflows.connectivity(rivers, folder / "ranked.parquet", **flags)
        assert outcome["barriers_placed"] > 0.999 * BARRIERS

    whole, reading = medians({"rank": rank, "read": read}, repeats=repeats).values()
    given = "as points to snap" if as_points else "by segment id"
    return Row(
        f"Rank {BARRIERS:,} barriers, given {given}, on {LINES:,} segments, and write them",
        duration(whole),
        f"only reading the network: {duration(reading)}",
        f"{duration(whole - reading)} more",
        f"{_TARGET_SECONDS} s more",
        whole - reading <= _TARGET_SECONDS,
    )


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        prepare(Path(name))
        yield ranking(Path(name), as_points=False)
        yield ranking(Path(name), as_points=True)
