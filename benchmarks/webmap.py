"""Writes the page of `elver map` for simulated networks, and times its drawing in Chromium."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from elver import workflows
from elver.client import connect
from elver.gis.source import Target
from elver.gis.tables import write_table
from elver.simulation.river import EFFECTS, simulate_network, simulate_surveys
from tests.report.browser import browser

from .harness import Row, duration, medians, sized
from .maps import basins

SEGMENTS = sized(100_000, 500)
_METRES_BETWEEN_VERTICES, _WIGGLE_METRES = 25, 6
# From the start of navigation to the frame after the last tile is drawn.
_SECONDS_TO_DRAW = """new Promise(done => {
    const look = () => document.body.dataset.drawn
        ? requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000)))
        : setTimeout(look, 5);
    look();
})"""


def detailed(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """With as many vertices as surveyed lines have, and no id or value that a copy repeats."""
    random, first = np.random.default_rng(1), 0
    for batch in batches:
        lines = shapely.segmentize(shapely.from_wkb(batch["geom"]), _METRES_BETWEEN_VERTICES)
        lines = shapely.transform(lines, lambda xy: random.normal(xy, _WIGGLE_METRES))
        columns = {
            name: column.to_numpy(False) * random.uniform(0.9, 1.1, len(batch))
            if pa.types.is_floating(column.type)
            else column
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
        }
        columns |= {"geom": shapely.to_wkb(lines), "segment": first + np.arange(len(batch))}
        first += len(batch)
        yield pa.record_batch(columns, schema=batch.schema)


def seconds_to_draw(page: Path) -> float:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        browser(profile) as tab,
    ):
        tab.open(page, 1600, 1000, until="load")
        seconds: float = tab.value(_SECONDS_TO_DRAW)
        assert not tab.complaints
    return seconds


def run() -> Iterator[Row]:
    network = simulate_network()
    surveys = simulate_surveys(network).join(network.drop_columns("geom"), "segment")
    with tempfile.TemporaryDirectory() as name, connect(f"sqlite:///{name}/elver.db") as client:
        rivers, scored, page = (Path(name, file) for file in ("in.gpkg", "map.gpkg", "map.html"))
        write_table(Target(rivers), detailed(basins(network, SEGMENTS, across=6)))
        settings = {"predictors": list(EFFECTS), "trees": 200, "learning_rate": 0.05}
        client.train("fish", surveys, response="present", bootstrap=5, **settings)
        scenario = {"set": {"method": "electric"}, "shift": {"temperature": 2}}
        options = {**scenario, "length": "length_km", "contributions": True}
        workflows.score("fish", rivers, scored, client=client, **options)
        written = medians({"page": lambda: workflows.map(scored, page)}, repeats=1)["page"]
        megabytes, is_whole = page.stat().st_size / 1e6, "Thinned to" not in page.read_text()
        drawn = statistics.median(seconds_to_draw(page) for _ in range(sized(3, 1)))
    yield Row(
        f"A page of {SEGMENTS:,} lines, with bounds, a scenario and contributions",
        f"{megabytes:.1f} MB, written in {duration(written)}",
        target="15 MB",
        met=megabytes < 15 and is_whole,
    )
    yield Row(
        "Open and draw it in Chromium, with no GPU", duration(drawn), "", "", "3 s", drawn < 3
    )
