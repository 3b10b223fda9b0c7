"""Each segment's land or banks, as cells or as polygons, and a layer summed up over them."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pyproj
import rasterio.features
import shapely
from rasterio.windows import Window

from ...engine.arrays import Array, Flags, Floats, Ints
from ...engine.errors import InvalidInput
from ...engine.runtime.threads import parallel_map
from ...river.geometry.cells import AREA, KNOWN, OFF_LAYER, WEIGHTED, add_up
from ...river.geometry.lines import Lines
from ...river.geometry.overlay import Crossings, commonest_along
from ...river.network import RiverNetwork
from ..reading.points import reprojected
from .grids import Grid, painted

_SIDE = 1024  # of the windows in which a grid is worked through
_FEWEST_POINTS, _MOST_POINTS = 2_000_000, 20_000_000_000  # at which a layer is read
_CELLS_ACROSS_POLYGON, _CELLS_ACROSS_BANK = 32, 3
_MOST_OFF_LAYER, _MOST_UNKNOWN = 0.1, 0.5  # of a zone that still gets a value


class Zones(Protocol):
    """A piece of land for each of `count` segments. No two pieces overlap."""

    grid: Grid
    count: int

    def owners(self, window: Window, split: int) -> Ints:
        """The segment of each cell of `grid.part(window, split)`, or `count` for none."""

    def polygons(self) -> tuple[Ints, Array]:
        """Each polygon's segment, and the polygons."""


@dataclass
class CellZones:
    grid: Grid
    count: int
    cells: Ints

    def owners(self, window: Window, split: int) -> Ints:
        cells: Ints = self.cells[window.toslices()]
        return cells.repeat(split, axis=1).repeat(split, axis=0) if split > 1 else cells.copy()

    def polygons(self) -> tuple[Ints, Array]:
        outlines = rasterio.features.shapes(
            self.cells, self.cells < self.count, 4, self.grid.transform
        )
        rows, shapes = zip(*((row, shapely.geometry.shape(x)) for x, row in outlines), strict=True)
        return np.array(rows, np.int32), np.array(shapes)


class PolygonZones:
    """`shapes` belong to the segments `rows`, and are read in cells `side` units wide."""

    def __init__(
        self, shapes: Array, rows: Ints, count: int, crs: str | None, side: float | None = None
    ) -> None:
        side = side or float(np.sqrt(np.median(shapely.area(shapes)))) / _CELLS_ACROSS_POLYGON
        west, south, east, north = shapely.total_bounds(shapes).tolist()
        shape = int((north - south) / side) + 1, int((east - west) / side) + 1
        self.grid = Grid(crs, rasterio.Affine(side, 0, west, 0, -side, north), shape)
        self.count, self._tree = count, shapely.STRtree(shapes)
        self._rows = np.append(rows, count).astype(np.int32)

    def owners(self, window: Window, split: int) -> Ints:
        return self._rows[painted(self._tree, self.grid.part(window, split))]

    def polygons(self) -> tuple[Ints, Array]:
        return self._rows[:-1], self._tree.geometries


def bank_strips(lines: Lines, network: RiverNetwork, metres: float) -> Zones:
    """A strip that wide on each bank. Where two meet, the larger river has the land."""
    rows = np.argsort(network.upstream_km, kind="stable")
    rows = rows[((lines.metres > 0) & (network.same_as == np.arange(len(lines))))[rows]]
    shapes, crs = lines.geometries()[rows], None
    if lines.crs:  # a map that is true to shape, so that a strip is as wide whichever way it runs
        start = lines.ends[rows[-1:], 0]
        lon, lat = reprojected(start, lines.crs, "EPSG:4326")[0]
        crs = pyproj.CRS(proj="stere", lat_0=lat, lon_0=lon, datum="WGS84").to_wkt()
        shapes = shapely.transform(shapes, lambda xy: reprojected(xy, lines.crs, crs))
    widths = metres * shapely.length(shapes) / lines.metres[rows]
    strips = shapely.buffer(shapes, widths, cap_style="flat")
    return PolygonZones(strips, rows, len(lines), crs, metres / _CELLS_ACROSS_BANK)


class Summary(NamedTuple):
    """Each array has a value for each segment."""

    values: Floats  # NaN where it has no cell, or is `lacking`
    km2: Floats
    lacking: Flags  # whether too much of it is off the layer, or has no data


def summarise(
    zones: Zones,
    read: Callable[[Grid], Floats],
    split: int = 1,
    commonest: bool = False,
    counted: Callable[[Floats], Floats] = lambda values: values,
) -> Summary:
    """Take a layer's mean by area over each zone, or its commonest value.

    `read` gives the layer on a part of the zones' grid, with cells `split` that many times each
    way: NaN for no data, and infinity off its edge. `counted` may change the values in the zones.
    """
    grid, side = zones.grid, max(_SIDE // split, 1)
    corners = itertools.product(*(range(0, cells, side) for cells in grid.shape))
    windows = [Window(left, top, side, side).crop(*grid.shape) for top, left in corners]

    def total(window: Window) -> tuple[Array, Floats, tuple[Array, ...]] | None:
        owners = zones.owners(window, split)
        if owners.min() == zones.count:
            return None
        values, totals = read(grid.part(window, split)), np.zeros((zones.count, 4))
        values[owners == zones.count] = np.nan
        add_up(owners, counted(values), *_area_factors(grid, window, split), totals)
        rows = np.flatnonzero(totals[:, AREA])
        return rows, totals[rows], _class_counts(owners, values) if commonest else ()

    parts = list(filter(None, parallel_map(total, windows)))
    totals = np.zeros((zones.count, 4))
    for rows, part, _ in parts:
        totals[rows] += part
    area, known = totals[:, AREA], totals[:, KNOWN]
    lacking = (totals[:, OFF_LAYER] > _MOST_OFF_LAYER * area) | (known < (1 - _MOST_UNKNOWN) * area)
    values = totals[:, WEIGHTED] / np.where(known > 0, known, np.nan)
    if commonest and parts:
        rows, codes, cells = map(np.concatenate, zip(*(part[2] for part in parts), strict=True))
        values = commonest_along(Crossings(rows, codes, cells), codes, zones.count)
    return Summary(np.where(lacking, np.nan, values), area / 1e6, lacking)


def split_for(zones: Zones, layer: Grid | None, name: str) -> int:
    """How many times to split the zones' cells each way, to miss none of a layer's."""
    grid, split = zones.grid, 1
    if layer:
        rows, columns = grid.shape
        corners = grid.points(columns / 2 + np.array([0, 1, 0]), rows / 2 + np.array([0, 0, 1]))
        places = layer.places(corners, grid.crs)
        spans = np.hypot(*(places[1:] - places[0]).T)
        split = max(int(np.ceil(np.nan_to_num(spans, posinf=1).max() - 0.1)), 1)
    if grid.size * split**2 > _MOST_POINTS:
        raise InvalidInput(
            f"{name} would be read at {grid.size * split**2:,} cells, and the limit is "
            f"{_MOST_POINTS:,}. Take one basin at a time, or resample it to larger cells."
        )
    return split * max(int(np.sqrt(_FEWEST_POINTS / grid.size) / split), 1)


def _area_factors(grid: Grid, window: Window, split: int) -> tuple[Floats, Floats]:
    """A factor for each row and column of a window, whose product is the m² of their cell."""
    part = grid.part(window, split)
    rows, columns = part.shape
    down = grid.cell_sizes(part.points(columns / 2, np.arange(rows) + 0.5))[:, 2]
    across = grid.cell_sizes(part.points(np.arange(columns) + 0.5, rows / 2))[:, 2]
    return down / split**2, across / grid.cell_sizes(part.middle)[0, 2]


def _class_counts(owners: Ints, values: Floats) -> tuple[Array, ...]:
    """Each pair of an owner and a value, with its number of cells."""
    known = np.isfinite(values)
    pairs = owners[known] + 1j * values[known]
    starts = np.flatnonzero(np.diff(pairs, prepend=-1))
    pairs, positions = np.unique(pairs[starts], return_inverse=True)
    cells = np.bincount(positions, np.diff(starts, append=known.sum()))
    return pairs.real.astype(np.int32), pairs.imag, cells
