"""A simulated river network, and surveys of a virtual species whose true response is known."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from ..engine.arrays import Array, Floats
from ..gis.geometry import Geometry, with_geometry
from .terrain import Terrain, catchment, smooth_field

_SIDE = 260
CELL_METRES = 250
_SOURCE_CELLS = 6  # the catchment at which a stream begins
_LONGEST_CELLS = 6
_FIRST_ID = 1_000_001
# UTM zone 60 south, out at sea, so that nobody takes the river for a real one.
CRS, ORIGIN = "EPSG:32760", (600_000, 4_700_000)

SUBSTRATES = {"mud": -0.9, "sand": -0.4, "gravel": 0.7, "boulder": 0.2}
METHODS = {"electric": 0.0, "net": -0.5, "spotlight": -1.1}

# Each predictor's own term on the logit scale: a hump, a decay, a step, a line and two classes.
EFFECTS: dict[str, Callable[[Array], Floats]] = {
    "temperature": lambda degrees: 4 * np.exp(-(((degrees - 15.5) / 2.2) ** 2)),
    "distance_to_sea": lambda km: 2.5 * np.exp(-km / 35),
    "slope": lambda degrees: -1.5 * (degrees > 4),
    "forest": lambda share: 1.0 * share,
    "substrate": lambda labels: np.array([SUBSTRATES.get(label, 0) for label in labels]),
    "method": lambda labels: np.array([METHODS[label] for label in labels]),
}
INTERACTION = ("temperature", "forest")
NOISE = ("noise_a", "noise_b")


def true_link(table: pa.Table, method: str = "electric") -> Floats:
    """The log odds of a catch in each row, by `method` unless the table has that column."""
    columns: Mapping[str, Array] = {
        "method": np.full(table.num_rows, method),
        **{name: table[name].to_numpy() for name in EFFECTS if name in table.column_names},
    }
    # Shade matters where the water is warm.
    shade = 6 * (columns["forest"] - 0.5) / (1 + np.exp(-2 * (columns["temperature"] - 16)))
    link: Floats = sum(effect(columns[name]) for name, effect in EFFECTS.items()) + shade - 3.5
    return link


def true_probability(table: pa.Table, method: str = "electric") -> Floats:
    odds: Floats = np.exp(true_link(table, method))
    return odds / (1 + odds)


class Basin(NamedTuple):
    network: pa.Table
    # For each cell of the terrain, from the south-west corner.
    air: Floats  # degrees
    height: Floats  # metres, and 0 at sea
    forest: Floats  # a share


def simulate_network(seed: int = 3) -> pa.Table:
    """Some thousands of segments, with lines, links and predictors."""
    return simulate_basin(seed).network


def simulate_basin(seed: int = 3) -> Basin:
    random = np.random.default_rng(seed)
    terrain = catchment(random, _SIDE)
    area = terrain.upstream_sum(np.ones(_SIDE**2))
    paths = _segments(terrain, area)
    first, last, beyond = (np.array([path[at] for path in paths]) for at in (0, -2, -1))
    count = len(paths)

    ids = np.zeros(_SIDE**2, np.int64)  # 0 is the sea
    ids[first] = _FIRST_ID + np.arange(count)
    lines = _lines(random, paths)
    metres = shapely.length(lines)
    to_sea = np.zeros(_SIDE**2)
    for path, length in zip(paths, metres, strict=True):
        to_sea[path[0]] = to_sea[path[-1]] + length / 1000

    def regional(smoothness: float) -> Floats:
        return smooth_field(random, _SIDE, smoothness)

    def local(spread: float) -> Floats:
        return random.normal(0, spread, count)

    height = terrain.height[first]
    slope = np.degrees(np.arctan(abs(height - terrain.height[beyond]) / metres))
    slope *= np.exp(local(0.5))
    forest = 1 / (1 + np.exp(-2.5 * regional(1.2)))
    wooded = terrain.upstream_sum(forest) / area
    coarseness = np.digitize(np.log(slope + 0.1) + local(1.5), [-1, 0.2, 1.6])
    air = 17.2 - terrain.height / 200 + 1.6 * regional(1.8)
    columns: dict[str, Any] = {
        "segment": ids[first],
        "downstream": ids[beyond],
        "length_km": (metres / 1000).round(3),
        "temperature": (air[first] + local(0.5)).round(1),
        "distance_to_sea": to_sea[beyond].round(2),
        "slope": slope.round(2),
        "forest": wooded[last].round(2),
        "substrate": pa.array(
            np.array(list(SUBSTRATES))[coarseness], mask=random.random(count) < 0.06
        ),
        "flow": (area[last] * (CELL_METRES / 1000) ** 2 * 0.03 * np.exp(local(0.2))).round(3),
        "noise_a": pa.array(local(1).round(2), mask=random.random(count) < 0.04),
        "noise_b": random.random(count).round(2),
        "geom": pa.array(shapely.to_wkb(lines), pa.binary()),
    }
    table = pa.table(columns)
    schema = with_geometry(table.schema, Geometry("geom", "LineString", CRS))
    return Basin(table.cast(schema), *np.reshape([air, terrain.height, forest], (3, _SIDE, _SIDE)))


def simulate_surveys(network: pa.Table, sites: int = 1_500, seed: int = 1) -> pa.Table:
    """Visits to random segments, some of them more than once.

    `present` follows `true_probability`. `count` is a separate Poisson draw, with a mean of three
    times that probability for each unit of effort.
    """
    random = np.random.default_rng(seed)
    method = random.choice(list(METHODS), sites, p=[0.6, 0.25, 0.15])
    visited = network.take(random.integers(network.num_rows, size=sites))
    probability = true_probability(visited.append_column("method", pa.array(method)))
    log_effort = random.normal(0, 0.5, sites).round(3)
    return pa.table(
        {
            "segment": visited["segment"],
            "present": random.binomial(1, probability),
            "count": random.poisson(3 * probability * np.exp(log_effort)),
            "log_effort": log_effort,
            "method": method,
        }
    )


def _segments(terrain: Terrain, area: Floats) -> list[list[int]]:
    """Each segment's cells and then the one it drains to. Those nearer the sea come first."""
    streams = [cell for cell in terrain.from_sea if area[cell] >= _SOURCE_CELLS]
    inflows = np.bincount(terrain.drains_to[streams], minlength=len(area))
    paths: list[list[int]] = []
    begun_at: dict[int, list[int]] = {}
    for cell in streams:
        below = int(terrain.drains_to[cell])
        path = begun_at.get(below)
        if path is None or inflows[below] > 1 or len(path) > _LONGEST_CELLS:
            path = [below]
            paths.append(path)
        path.insert(0, cell)
        begun_at[cell] = path
    return paths


def _lines(random: np.random.Generator, paths: list[list[int]]) -> Array:
    centres = np.column_stack(np.divmod(np.arange(_SIDE**2), _SIDE)[::-1])
    points = (centres + random.uniform(-0.4, 0.4, centres.shape)) * CELL_METRES + ORIGIN
    lines = []
    for path in paths:
        line = points[path]
        for _ in range(2):  # Chaikin's corner cutting, with the ends held at the confluences
            cuts = np.stack([3 * line[:-1] + line[1:], line[:-1] + 3 * line[1:]], axis=1) / 4
            line = np.vstack([line[0], cuts.reshape(-1, 2)[1:-1], line[-1]])
        lines.append(shapely.linestrings(line.round(1)))
    return np.array(lines)
