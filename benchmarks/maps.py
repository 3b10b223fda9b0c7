"""Writes the report, with its three maps, for a simulated network of 600,000 lines."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from elver import workflows
from elver.client import connect
from elver.gis.source import Target
from elver.gis.tables import read_table, write_table
from elver.report.maps import save_map
from elver.report.page import write_report
from elver.simulation.river import EFFECTS, simulate_network, simulate_surveys

from .harness import Row, duration, medians, sized, version

SEGMENTS = sized(600_000, 500)
_BASINS_ACROSS, _BASIN_METRES = 15, 65_000


def basins(
    network: pa.Table, segments: int = SEGMENTS, across: int = _BASINS_ACROSS
) -> Iterator[pa.RecordBatch]:
    """Copies side by side, each segment with its own temperature so that no picture repeats."""
    random, lines = np.random.default_rng(0), shapely.from_wkb(network["geom"].to_numpy())
    for copy, first in enumerate(range(0, segments, len(network))):
        shift = np.multiply(divmod(copy, across), _BASIN_METRES)
        changed = {
            "geom": shapely.to_wkb(shapely.transform(lines, shift.__add__)),
            "temperature": network["temperature"].to_numpy() + random.normal(0, 1.5, len(network)),
        }
        columns = [changed.get(name, network[name]) for name in network.column_names]
        yield from pa.table(columns, schema=network.schema)[: segments - first].to_batches()


def draw_every_line(scored: Path) -> None:
    """One map, the usual way."""
    table, figure = read_table(scored), Figure((7.2, 7.2))
    vertices, line = shapely.get_coordinates(shapely.from_wkb(table["geom"]), return_index=True)
    lines = np.split(vertices, np.flatnonzero(np.diff(line)) + 1)
    axes = figure.subplots()
    axes.add_collection(LineCollection(lines, array=table["prediction"].to_numpy(), lw=0.2))
    axes.autoscale()
    figure.savefig(io.BytesIO(), dpi=300)


def run() -> Iterator[Row]:
    network = simulate_network()
    surveys = simulate_surveys(network).join(network.drop_columns("geom"), "segment")
    with tempfile.TemporaryDirectory() as name, connect(f"sqlite:///{name}/elver.db") as client:
        rivers, scored, page = (Path(name, file) for file in ("in.gpkg", "map.gpkg", "report.html"))
        write_table(Target(rivers), basins(network))
        client.train(
            "fish", surveys, response="present", predictors=list(EFFECTS), bootstrap=sized(10, 2)
        )
        workflows.score("fish", rivers, scored, set={"method": "electric"}, client=client)
        runs = {
            "map": lambda: save_map(scored, Path(name, "map.png")),
            "peer": lambda: draw_every_line(scored),
            "report": lambda: write_report(client, "fish", page, scored),
        }
        seconds, megabytes = medians(runs, repeats=1), page.stat().st_size / 1e6
    yield Row(
        f"Map {SEGMENTS:,} lines, GeoPackage to PNG",
        duration(seconds["map"]),
        f"matplotlib {version('matplotlib')} `LineCollection`: {duration(seconds['peer'])}",
        f"{seconds['peer'] / seconds['map']:.2f}x",
        "60 s",
        seconds["map"] < 60,
    )
    yield Row(
        "The whole report, with three such maps",
        f"{duration(seconds['report'])}, {megabytes:.1f} MB",
        target="60 s, 10 MB",
        met=seconds["report"] < 60 and megabytes < 10,
    )
