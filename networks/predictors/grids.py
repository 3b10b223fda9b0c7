"""A grid of cells on the map, and rasters and polygons brought onto it."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import rasterio
import rasterio.features
import rasterio.warp
import shapely
from rasterio.windows import Window

from ...engine.arrays import Array, Floats, Ints
from ...gis.formats.rasters import Band, columns_round_globe
from ...river.geometry import overlay
from ...river.geometry.cells import unit_sizes
from ...river.geometry.ground import Ground, ground_of
from ...river.geometry.lines import Lines
from ..reading.points import reprojected

_READING = threading.Lock()  # GDAL reads a file on one thread at a time


@dataclass(frozen=True)
class Grid:
    crs: str | None
    transform: rasterio.Affine
    shape: tuple[int, int]  # rows and columns
    turn: float | None = None  # how many columns go round the Earth, if it is in degrees

    @classmethod
    def of(cls, band: Band, usual_crs: str | None) -> Self:
        """A band's own grid. `usual_crs` stands in if it names no coordinate system."""
        grid = band.grid
        crs = grid.crs.to_wkt() if grid.crs else usual_crs
        return cls(crs, grid.transform, grid.shape, columns_round_globe(grid))

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def part(self, window: Window, split: int = 1) -> "Grid":
        """A window of the grid, with each cell split that many times each way."""
        a, b, _, d, e, _ = self.transform[:6]
        c, f = self.points(window.col_off, window.row_off)[0].tolist()
        finer = rasterio.Affine(a / split, b / split, c, d / split, e / split, f)
        shape = window.height * split, window.width * split
        return Grid(self.crs, finer, shape, self.turn and self.turn * split)

    def points(self, columns: Array | float, rows: Array | float) -> Floats:
        """(points, 2): the coordinates of places that are counted in cells."""
        a, b, c, d, e, f = self.transform[:6]
        return np.column_stack([a * columns + b * rows + c, d * columns + e * rows + f])

    def places(self, points: Floats, crs: str | None) -> Floats:
        """(points, 2): the column and row of each point, with fractions."""
        x, y = reprojected(points, crs, self.crs).T
        a, b, c, d, e, f = (~self.transform)[:6]
        with np.errstate(invalid="ignore"):
            return np.column_stack([a * x + b * y + c, d * x + e * y + f])

    @cached_property
    def bounds(self) -> tuple[float, float, float, float]:
        corners = self.points(
            np.array([0, 1, 0, 1]) * self.shape[1], np.repeat([0, self.shape[0]], 2)
        )
        return (*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())

    @cached_property
    def ground(self) -> Ground:
        return ground_of(self.crs, self.bounds)

    def cell_sizes(self, points: Floats) -> Floats:
        """(points, 3): the width and height in metres of a cell at each point, and its m²."""
        a, b, _, d, e, _ = self.transform[:6]
        units = np.hypot(a, d), np.hypot(b, e), abs(self.transform.determinant)
        return np.asarray(unit_sizes(self.ground, points) * units)

    @property
    def middle(self) -> Floats:
        return self.points(self.shape[1] / 2, self.shape[0] / 2)

    def crossed_by(self, lines: Lines) -> overlay.Crossings:
        places = self.places(lines.vertices, lines.crs)
        if self.turn:
            return overlay.cells_crossed_on_globe(
                lines, lines.ground, places, self.shape, self.turn
            )
        return overlay.cells_crossed(lines, lines.ground, places, self.shape)


def resampled(band: Band, source: Grid, grid: Grid) -> Floats:
    """The band's value at the middle of each cell: NaN for no data, and infinity off the band.

    `source` is the band's own grid.
    """
    values = np.full(grid.shape, np.inf)
    across, down = np.meshgrid(*(np.linspace(0, cells, 9) for cells in grid.shape[::-1]))
    places = source.places(grid.points(across.ravel(), down.ravel()), grid.crs)
    places = places[np.isfinite(places).all(axis=1)]
    if not len(places):
        return values
    if source.turn and source.crs != grid.crs:  # this grid may lie across the 180th meridian
        places[:, 0] -= np.round((places[:, 0] - places[0, 0]) / source.turn) * source.turn
    # A band in degrees may run from 0 to 360, or end within this grid.
    for shift in (0, -source.turn, source.turn) if source.turn else (0,):
        low, high = (np.add(edge, (shift, 0)).round(4) for edge in (places.min(0), places.max(0)))
        is_aligned = source.crs == grid.crs and source.transform[:2] == grid.transform[:2]
        is_aligned &= source.transform[3:5] == grid.transform[3:5] and not (low % 1).any()
        start = np.maximum(np.floor(low) - (not is_aligned), 0).astype(int)
        stop = np.minimum(np.ceil(high) + (not is_aligned), source.shape[::-1]).astype(int)
        if (stop <= start).any():
            continue
        window = Window(*start.tolist(), *(stop - start).tolist())
        with _READING:
            cells = band.read(window)
        block = np.where(np.ma.getmaskarray(cells), np.float64("nan"), cells.data)
        if is_aligned:
            left, top = start - low.astype(int)
            values[top : top + window.height, left : left + window.width] = block
        else:
            unturned = Window(window.col_off - shift, *window.flatten()[1:])
            _warp(block, source.part(unturned), values, grid)
    return values


def _warp(block: Floats, source: Grid, values: Floats, grid: Grid) -> None:
    shared = rasterio.crs.CRS.from_wkt('LOCAL_CS["unknown"]')
    rasterio.warp.reproject(
        block,
        values,
        src_transform=source.transform,
        src_crs=source.crs if source.crs and grid.crs else shared,
        dst_transform=grid.transform,
        dst_crs=grid.crs if source.crs and grid.crs else shared,
        init_dest_nodata=False,
    )


def painted(polygons: shapely.STRtree, grid: Grid) -> Ints:
    """The polygon at the middle of each cell, or their number for none. Later ones lie on top."""
    count = len(polygons.geometries)
    here = np.sort(polygons.query(shapely.box(*grid.bounds)))
    numbers = np.full(grid.shape, count, np.int32)
    if len(here):
        shapes = zip(polygons.geometries[here], here.tolist(), strict=True)
        rasterio.features.rasterize(shapes, out=numbers, transform=grid.transform)
    return numbers
