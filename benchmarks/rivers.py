"""`elver network` and `elver snap` on a simulated continent, and accumulation beside pynhd's.

The lines have ten vertices each and are in shuffled order, which is the slowest. They have no ids
or links, and 3% are side channels. pynhd and Elver start from the same data frame, and give the
same totals.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from elver import workflows

from .harness import Row, duration, installed, medians, sized, version, versus
from .network import MEASURED
from .simulated_rivers import nodes_of, write_rivers, write_sites

LINES, SITES, BESIDE_PYNHD = sized((2_700_000, 100_000, 270_000), (3_000, 100, 300))
DERIVED = {
    "warmth": "upstream_mean:temp",
    "wooded": "upstream_mean:forest",
    "all_forest": "upstream_sum:forest",
    "coldest": "upstream_min:temp",
    "steepest": "downstream_max:slope",
    "mean_slope": "downstream_mean:slope",
}
_DERIVE = [f"--derive={name}={recipe}" for name, recipe in DERIVED.items()]


def elver(*words: object) -> tuple[float, float, dict]:
    """The command's seconds with start-up, its peak memory in MB, and what it printed."""
    start = time.perf_counter()
    command = [sys.executable, "-c", MEASURED, *map(str, words), "--json"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    outcome, _, peak = printed.strip().rpartition("\n")
    return time.perf_counter() - start, float(peak), json.loads(outcome)


def prepare(folder: Path) -> None:
    for name, count in (("few", 2_000), ("tenth", LINES // 10), ("lines", LINES)):
        write_rivers(folder / f"{name}.parquet", count, lines=True)
    write_rivers(folder / "table.parquet", LINES, lines=False)
    write_sites(folder / "sites.parquet", LINES, SITES)
    workflows.network(folder / "few.parquet", folder / "out.parquet", derive=DERIVED)  # compiles


def from_lines(folder: Path) -> Iterator[Row]:
    output = folder / "rivers.parquet"
    tenth, _, _ = elver("network", folder / "tenth.parquet", *_DERIVE, "-o", output)
    seconds, peak, outcome = elver("network", folder / "lines.parquet", *_DERIVE, "-o", output)
    assert outcome["check"]["segments"] == pq.read_metadata(output).num_rows == LINES
    work = f"Link {LINES:,} lines by geometry and derive six columns, GeoParquet to GeoParquet"
    yield Row(work, duration(seconds), "", "", "30 s", seconds <= 30)
    yield Row("Its peak memory", f"{peak:.0f} MB", "", "", "3 GB", peak <= 3000)
    yield Row(
        "Its time against a tenth of the lines",
        duration(seconds),
        f"{LINES // 10:,} lines: {duration(tenth)}",
        f"{seconds / tenth:.1f}x",
        "about 10x",
        seconds <= 11 * tenth,
    )
    flags = "--network", output, "--xy", "lon,lat", "--crs", "EPSG:4326"
    seconds, _, outcome = elver(
        "snap", folder / "sites.parquet", *flags, "-o", folder / "o.parquet"
    )
    assert outcome["distances"]["snapped"] > 0.999 * SITES
    yield Row(
        f"Snap {SITES:,} points to those lines", duration(seconds), "", "", "20 s", seconds <= 20
    )


def from_table(folder: Path) -> Iterator[Row]:
    output = folder / "linked.parquet"
    runs = {
        "elver": lambda: elver("network", folder / "table.parquet", *_DERIVE, "-o", output),
        "copy": lambda: pq.write_table(pq.read_table(output), folder / "copy.parquet"),
    }
    ours, copy = medians(runs, repeats=3).values()
    yield Row(
        "Link and derive the same from NHDPlus's columns, with no geometry",
        duration(ours),
        f"only copying its output with pyarrow: {duration(copy)}",
        f"{ours / copy:.1f} times as long",
        "6 times",
        ours <= 6 * copy,
    )


def beside_pynhd() -> Row:
    """From one data frame of ids to each segment's total. pynhd takes no side channels."""
    import pandas as pd

    tops, feet, is_side, _ = nodes_of(BESIDE_PYNHD)
    tops, feet = tops[~is_side], feet[~is_side]
    frame = pd.DataFrame({"comid": tops, "tocomid": np.where(np.isin(feet, tops), feet, 0)})
    frame["km"] = np.random.default_rng(0).gamma(4, 0.4, len(frame))
    totals = {}

    def ours() -> None:
        linked = workflows.network(frame, topology="comid,tocomid", length="km")
        totals["elver"] = linked["upstream_km"].to_numpy()

    def theirs() -> None:
        import pynhd

        summed = pynhd.vector_accumulation(frame, lambda above, own: above + own, "km", ["km"])
        totals["pynhd"] = summed[frame.comid].to_numpy()

    work = f"Accumulate {len(frame):,} segments of a data frame"
    if not installed("pynhd"):
        return versus(work, medians({"elver": ours})["elver"], "pynhd", None, 30)
    seconds = medians({"elver": ours, "pynhd": theirs}, repeats=3)
    np.testing.assert_allclose(totals["elver"], totals["pynhd"])
    return versus(work, seconds["elver"], f"pynhd {version('pynhd')}", seconds["pynhd"], 30)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        prepare(Path(name))
        yield from from_lines(Path(name))
        yield from from_table(Path(name))
    yield beside_pynhd()
