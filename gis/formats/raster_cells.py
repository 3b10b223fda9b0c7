"""Single cells of aligned grids: those under points, and a random sample. Each has a number."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from rasterio.windows import Window

from ...engine.arrays import Array, Flags, Floats
from ...engine.errors import InvalidInput
from .rasters import Band, columns_round_globe, common_grid, windows

_METRES_PER_DEGREE = 111_195


class Cells:
    """Bands read by cell, a window at a time. Cells count along the rows, and -1 is none."""

    def __init__(self, bands: Mapping[str, Band]) -> None:
        self._bands, self._grid = bands, common_grid(bands)
        self.crs: str | None = self._grid.crs.to_wkt() if self._grid.crs else None
        self._in_degrees = bool(self._grid.crs and self._grid.crs.is_geographic)

    @property
    def metres_across(self) -> float:
        """A cell's longer side. With no coordinate system, the units are taken for metres."""
        crs, side = self._grid.crs, float(max(self._grid.res))
        if self._in_degrees:
            return side * _METRES_PER_DEGREE
        return side * float(crs.linear_units_factor[1]) if crs and crs.is_projected else side

    def holding(self, xy: Floats) -> Array:
        """The cell under each of the (points, 2)."""
        with np.errstate(invalid="ignore"):
            column, row, _ = self._applied(~self._grid.transform, *xy.T)
            turn = columns_round_globe(self._grid)
            column, row = np.floor(column % turn if turn else column), np.floor(row)
        height, width = self._grid.shape
        inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
        return np.where(inside, row * width + column, -1).astype(np.int64)

    def centres(self, cells: Array) -> Floats:
        row, column = np.divmod(cells, self._grid.width)
        return self._applied(self._grid.transform, column + 0.5, row + 0.5)[:2].T

    def have_values(self, cells: Array) -> Flags:
        """Whether any band has a value in each of the cells."""
        valid = [np.asarray(column.is_valid()) for column in self.read(cells).values()]
        return np.asarray(np.any(valid, axis=0))

    def read(self, cells: Array) -> dict[str, pa.Array]:
        row, column = np.divmod(cells, self._grid.width)
        values = {name: np.ma.MaskedArray(np.zeros(len(cells)), True) for name in self._bands}
        for window in self._windows():
            down, across = row - window.row_off, column - window.col_off
            inside = (down >= 0) & (down < window.height) & (across >= 0) & (across < window.width)
            for name, band in self._bands.items() if inside.any() else ():
                values[name][inside] = band.read(window)[down[inside], across[inside]]
        return {name: band.column(values[name]) for name, band in self._bands.items()}

    def sample(self, most: int, seed: int) -> tuple[Array, Floats]:
        """Up to `most` of the cells that have a value, and the relative area of each."""
        random = np.random.default_rng(seed)
        cells, lots = np.zeros(0, np.int64), np.zeros(0)
        for window in self._windows():
            blank = [np.ma.getmaskarray(band.read(window)) for band in self._bands.values()]
            down, across = np.nonzero(~np.logical_and.reduce(blank))
            found = (down + window.row_off) * self._grid.width + across + window.col_off
            cells, lots = np.append(cells, found), np.append(lots, random.random(len(found)))
            if len(cells) > most:
                lowest = np.argpartition(lots, most)[:most]
                cells, lots = cells[lowest], lots[lowest]
        if not len(cells):
            raise InvalidInput("No cell of the raster has a value. Check its no-data setting.")
        cells = np.sort(cells)
        if not self._in_degrees:
            return cells, np.ones(len(cells))
        return cells, np.abs(np.cos(self.centres(cells)[:, 1] * math.pi / 180))

    def _windows(self) -> Iterator[Window]:
        return windows(self._grid, self._grid.block_shapes[0][1] < self._grid.width)

    @staticmethod
    def _applied(transform: tuple[float, ...], x: Array, y: Array) -> Floats:
        return np.asarray(np.reshape(transform, (3, 3)) @ np.array([x, y, np.ones(len(x))]))
