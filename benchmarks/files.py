"""The eel model from CSV to CSV and from GeoPackage to GeoPackage, against only copying the file.

Both sides write a new file each time. For a CSV each is a command, start-up included; Elver parses
it once, and keeps the cells on disk. For a GeoPackage both run in this process.

For a GeoPackage, GDAL's writing takes 80% of the time, and is longer than in the copy because of
the three new columns; waiting for scored rows takes 10%, and styles and checks 6%.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyogrio
import shapely

from elver import workflows
from elver.client import Client, connect

from .eel import read
from .harness import Row, duration, medians, sized, version
from .startup import ELVER, python

CSV_ROWS, LINES, VERTICES = sized(2_000_000, 1_000), sized(600_000, 100), 8
_COPY_TEXT = "import sys, pyarrow.csv as csv; csv.write_csv(csv.read_csv(sys.argv[1]), sys.argv[2])"
Write = Callable[[Path, Path], object]  # from a file to a new one


def segments(count: int, decimals: int | None = None) -> pa.Table:
    """Distinct simulated rows: surveyed sites, gaps and all, with their numbers jittered."""
    sites, random = read("train.csv").drop(columns=["Site", "Angaus"]), np.random.default_rng(0)
    rows = sites.sample(count, replace=True, random_state=0).astype({"Method": str})
    for name in rows.columns.drop(["Method", "DSDam"]):
        rows[name] += random.normal(0, 0.1 * sites[name].std(), count)
    rows = rows if decimals is None else rows.round(decimals)
    return pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()


def write_lines(path: Path) -> None:
    random = np.random.default_rng(0)
    starts = random.uniform(1e6, 2e6, (LINES, 1, 2))
    lines = shapely.linestrings(starts + random.normal(0, 50, (LINES, VERTICES, 2)).cumsum(1))
    table = segments(LINES).append_column("geom", pa.array(shapely.to_wkb(lines), pa.binary()))
    shape = {"geometry_name": "geom", "geometry_type": "LineString", "crs": "EPSG:2193"}
    pyogrio.write_arrow(table, path, **shape)


def copy_text(source: Path, target: Path) -> None:
    python("-c", _COPY_TEXT, source, target)


def copy_layer(source: Path, target: Path) -> None:
    with pyogrio.open_arrow(source, use_pyarrow=True) as (layer, batches):
        shape = {key: layer[key] for key in ("geometry_name", "geometry_type", "crs")}
        pyogrio.write_arrow(batches, target, **shape)


def against_copy(work: str, score: Write, data: Path, copy: Write, by: str, most: float) -> Row:
    def then_remove(write: Callable[[Path], object]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, data.name))

    runs = {
        "elver": lambda: then_remove(lambda to: score(data, to)),
        "copy": lambda: then_remove(lambda to: copy(data, to)),
    }
    ours, theirs = medians(runs).values()
    return Row(
        f"{work} ({data.stat().st_size / 1e6:,.0f} MB)",
        duration(ours),
        f"only copying it with {by} {version(by)}: {duration(theirs)}",
        f"{ours / theirs:.2f}x as long",
        f"{most:g}x as long",
        ours <= most * theirs,
    )


def text(registry: str, decimals: int | None) -> Row:
    def score(data: Path, to: Path) -> None:
        python(*ELVER, "score", "eel", data, "-o", to, "--registry", registry)

    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "segments.csv")
        pyarrow.csv.write_csv(segments(CSV_ROWS, decimals), data)
        digits = f"{decimals} decimals" if decimals else "every digit"
        work = f"Score {CSV_ROWS:,} rows with {digits}, CSV to CSV, by the command"
        return against_copy(work, score, data, copy_text, "pyarrow", 1.7)


def layer(client: Client) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        write_lines(data := Path(folder, "rivers.gpkg"))
        work = f"Score {LINES:,} lines of {VERTICES} vertices, GeoPackage to GeoPackage"
        score = partial(workflows.score, "eel", client=client)
        return against_copy(work, score, data, copy_layer, "pyogrio", 1.4)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, connect(f"sqlite:///{folder}/elver.db") as client:
        sites = read("train.csv").drop(columns="Site")
        paper = {"tree_complexity": 5, "learning_rate": 0.005, "bag_fraction": 0.5}
        client.train("eel", sites, response="Angaus", kind="brt", **paper)
        client.predict("eel", sites)
        for decimals in sized((3, None), (3,)):
            yield text(f"sqlite:///{folder}/elver.db", decimals)
        yield layer(client)
