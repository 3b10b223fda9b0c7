"""An elevation model or a grid of flow directions, and the land that it gives each line."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from ...engine.arrays import Array, Flags, Floats
from ...engine.data.columns import quoted, require_column
from ...engine.errors import InvalidInput
from ...engine.notices import notify
from ...engine.runtime.threads import parallel_map, spans
from ...gis.formats.rasters import Band, open_bands
from ...gis.tables import grid_files
from ...river import drainage
from ...river.geometry.lines import Lines
from ...river.geometry.overlay import Crossings, mean_along
from ...river.network import RiverNetwork
from .derived import metres_per_height
from .evidence import split_nodata
from .grids import Grid, resampled
from .zones import CellZones, summarise

MOST_CELLS = 400_000_000  # about 7 GB
_MOST_READ_WHOLE, _MARGIN_METRES = 100_000_000, 20_000  # a larger grid is read round the lines
_REACH_METRES, _LEAST_REACH_CELLS = 300, 2  # how far a line may lie from the grid's valley
_MOST_OFF_GRID = 0.1  # of a line's length
_LOWEST_LAND, _HIGHEST_LAND = -500, 9_000  # metres
_METRES_IN = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet", "international foot"), 0.3048),
    **dict.fromkeys(("us survey foot", "us survey feet", "ftus", "us-ft", "foot_us"), 1200 / 3937),
    **dict.fromkeys(("dm", "decimetre", "decimetres", "decimeter", "decimeters"), 0.1),
    **dict.fromkeys(("cm", "centimetre", "centimetres", "centimeter", "centimeters"), 0.01),
    "mm": 0.001,
}
# ESRI's codes, in the order of `drainage.MOVES`, and what MERIT Hydro has for sinks and the sea.
_D8, _SINKS, _SEA = (1, 4, 16, 64, 2, 8, 32, 128), (-1, 0, 255), (-9, 247)
_FEWEST_TO_TELL = 50  # lines


class Drained(NamedTuple):
    """Each array has a value for each line."""

    zones: CellZones
    km2: Floats
    off_grid: Flags
    no_data: Flags
    measures: dict[str, Floats]  # from heights, by the name of their column


@dataclass
class Terrain:
    grid: Grid  # with a rim of no data
    heights: Array | None  # metres, or NaN
    directions: Array | None  # as `river.drainage` has them

    @cached_property
    def _cell_metres(self) -> Floats:
        rows, columns = self.grid.shape
        return self.grid.cell_sizes(self.grid.points(columns / 2, np.arange(rows) + 0.5))[:, :2]

    def end_heights(self, lines: Lines) -> Floats:
        """(lines, 2): the height at each line's first and last vertex, between its four cells."""
        assert self.heights is not None
        places = self.grid.places(lines.ends.reshape(-1, 2), lines.crs) - 0.5
        places[:, 0] %= self.grid.turn or np.inf
        places = np.nan_to_num(places).clip(0, np.subtract(self.grid.shape[::-1], 2))
        corners = places.astype(int)[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]
        heights = self.heights[corners[..., 1], corners[..., 0]]
        weights = (1 - abs(corners - places[:, None])).prod(axis=2) * ~np.isnan(heights)
        with np.errstate(invalid="ignore"):
            return np.reshape(np.nansum(heights * weights, axis=1) / weights.sum(axis=1), (-1, 2))

    def drained(self, lines: Lines, network: RiverNetwork, name: str) -> Drained:
        count, directions = len(lines), self.directions
        if directions is None:
            assert self.heights is not None
            directions = drainage.downhill(self.heights, self._cell_metres)
        crossings = self.grid.crossed_by(lines)
        crossings = crossings.take(directions.take(crossings.targets) != drainage.BEYOND)
        if not len(crossings.rows):
            raise InvalidInput(
                f"{name} has no value on any line. Check that it covers them, and that both files "
                "name the right coordinate system."
            )
        if self.heights is None:
            self._refuse_other_codes(directions, crossings, lines, network, name)
        width = float(np.median(self._cell_metres))
        reach = max(_REACH_METRES / width, _LEAST_REACH_CELLS)
        channels = _channels(crossings, network, width)
        owners, off_grid = drainage.drain(directions, self.heights, channels, count, reach)
        on_grid = np.bincount(crossings.rows, crossings.weights, count)
        off_grid |= on_grid < (1 - _MOST_OFF_GRID) * lines.metres

        zones = CellZones(self.grid, count, owners)
        if self.heights is None:
            areas = summarise(zones, lambda part: np.ones(part.shape))
            return Drained(zones, areas.km2, off_grid, areas.lacking, {})
        slopes = summarise(zones, self._slopes)
        under = self._slopes_at(crossings.take(slopes.km2[crossings.rows] == 0), count)
        first, last = self.end_heights(lines).T
        falls = np.where(network.drawn_upstream, last - first, first - last)
        measures = {
            "elevation": mean_along(crossings, self.heights.take(crossings.targets), count),
            # A river does not run uphill, whatever the noise in the heights.
            "slope": np.maximum(falls, 0) / np.where(lines.metres > 0, lines.metres, np.nan),
            "land_slope": np.where(slopes.km2 > 0, slopes.values, under),
        }
        return Drained(zones, slopes.km2, off_grid, slopes.lacking, measures)

    def _slopes(self, part: Grid) -> Floats:
        left, top = self.grid.places(part.points(0.5, 0.5), None)[0].astype(int)
        rows, columns = top + np.arange(part.shape[0]), left + np.arange(part.shape[1])
        return self._gradient(rows[:, None] * self.grid.shape[1] + columns, rows[:, None])

    def _slopes_at(self, crossings: Crossings, count: int) -> Floats:
        """The land's slope under lines, for those that are too short to have a cell."""
        slopes = self._gradient(crossings.targets, crossings.targets // self.grid.shape[1])
        return mean_along(crossings, slopes, count)

    def _gradient(self, cells: Array, rows: Array) -> Floats:
        """Rise over run at some cells, from their neighbours on either side, or on one."""
        assert self.heights is not None
        here, squares = self.heights.take(cells), np.zeros(cells.shape)
        for axis, step in enumerate((1, self.grid.shape[1])):
            after = self.heights.take(cells + step, mode="clip") - here
            before = here - self.heights.take(cells - step, mode="clip")
            rise = (np.fmin(after, before) + np.fmax(after, before)) / 2
            squares += (rise / self._cell_metres[rows, axis]) ** 2
        return np.sqrt(squares)

    def _refuse_other_codes(
        self, directions: Array, under: Crossings, lines: Lines, network: RiverNetwork, name: str
    ) -> None:
        """Raise if the flow is askew to the lines. WhiteboxTools turns ESRI's codes by 45°."""
        under = under.take(directions.take(under.targets) < drainage.PIT)
        ends = self.grid.places(lines.ends.reshape(-1, 2), lines.crs) @ (1, 1j)
        courses = np.where(network.drawn_upstream, -1, 1) * (ends[1::2] - ends[::2])
        flows = drainage.MOVES[directions.take(under.targets)] @ (1j, 1)
        turns = np.exp(1j * np.angle(flows * courses[under.rows].conj()))
        if len(lines) >= _FEWEST_TO_TELL and 30 < abs(np.angle(np.nansum(turns), deg=True)) < 60:
            raise _not_d8(f"The flow in {name} does not follow the lines.")


def _channels(crossings: Crossings, network: RiverNetwork, cell_metres: float) -> drainage.Channels:
    """The cells under the lines, in an order that gives each to the line with most length in it."""
    rows, cells, metres = crossings.take(network.same_as[crossings.rows] == crossings.rows)
    starts = np.flatnonzero(np.diff(cells, prepend=-1) | np.diff(rows, prepend=-1))
    rows, cells, metres = rows[starts], cells[starts], np.add.reduceat(metres, starts)
    order = np.argsort(rows, kind="stable")
    rows, cells, metres = rows[order], cells[order], metres[order]
    lengths = np.bincount(rows, metres)
    to_last = np.cumsum(lengths)[rows] - np.cumsum(metres) + metres / 2
    to_foot = np.where(network.drawn_upstream[rows], lengths[rows] - to_last, to_last)
    below = np.nan_to_num(network.to_outlet_km_from(network.same_as, np.ones(len(network))))
    order = np.lexsort((network.upstream_km[rows], metres.round(2)))
    to_mouth = (1000 * below[rows] + to_foot) / cell_metres
    above = (1000 * np.nan_to_num(network.upstream_km[rows]) - to_foot) / cell_metres
    return drainage.Channels(cells[order], rows[order], to_mouth[order], above[order])


def read_terrain(path: Path, names: list[str], lines: Lines, is_dem: bool) -> Terrain:
    """Read heights or flow directions. `names` may hold a band, a unit and `nodata=V`."""
    names, nodata = split_nodata(names)
    unit = names.pop() if is_dem and names and names[-1].lower() in _METRES_IN else None
    if not (files := grid_files(path)):
        raise InvalidInput(f"{path} is no raster.", "Give {dem} a grid, or a folder of its tiles.")
    with open_bands(files, {}) as bands:
        if len(bands) > 1 and not names:
            raise InvalidInput(
                f"{path} has {quoted(bands)}. Choose one after a colon. Tiles are read as one "
                "grid if they lie side by side, in one coordinate system and unit."
            )
        setting = "dem" if is_dem else "catchments"
        band = bands[require_column(names[0], bands, setting) if names else next(iter(bands))]
        band.markers = nodata or ()
        if not band.grid.crs and lines.crs:
            notify(f"{path.name} has no coordinate system; the lines' is assumed.")
        source = Grid.of(band, lines.crs)
        grid = _part_to_read(source, lines, path.name)
        values = _whole(band, source, grid)
        if not is_dem:
            return Terrain(grid, None, _directions(values, grid, path.name))
        unit = (unit or band.grid.units[band.index] or "").strip().lower()
    values *= _METRES_IN.get(unit) or metres_per_height(grid.crs, f"The heights in {path.name}")
    values[values < _LOWEST_LAND] = np.nan
    if (highest := np.fmax.reduce(values, axis=None)) > _HIGHEST_LAND:
        raise InvalidInput(
            f"{path.name} has a height of {highest:,.0f} m, and no land is so high.",
            "End {dem} with its unit, as :ft, :dm or :cm, or with :nodata=V for a code.",
        )
    return Terrain(grid, values, None)


def _part_to_read(grid: Grid, lines: Lines, name: str) -> Grid:
    """The grid with a rim, or the part of a large one round the lines. Raise if it is too large."""
    low, high = np.zeros(2), np.array(grid.shape[::-1], float)
    if grid.size > _MOST_READ_WHOLE:
        places = grid.places(lines.vertices, lines.crs)
        places = places[np.isfinite(places).all(axis=1)]
        if grid.turn:
            places[:, 0] %= grid.turn
        places = places.clip(low, high) if len(places) else low[None]
        at = grid.points(*np.median(places, axis=0))
        margin = _MARGIN_METRES / grid.cell_sizes(at)[0, :2]
        low, high = (
            np.maximum(places.min(0) - margin, low),
            np.minimum(places.max(0) + margin, high),
        )
    start, stop = np.floor(low).astype(int) - 1, np.ceil(high).astype(int) + 1
    if (cells := int((stop - start - 2).prod())) > MOST_CELLS:
        raise InvalidInput(
            f"{name} has {cells:,} cells round the lines, and the limit is {MOST_CELLS:,}. Clip it "
            "and the lines to one basin at a time, or resample it to larger cells, as with "
            "gdalwarp -tr."
        )
    return grid.part(Window(*start.tolist(), *(stop - start).tolist()))


def _whole(band: Band, source: Grid, grid: Grid) -> Array:
    values = np.full(grid.shape, np.nan, np.float32)
    width = grid.shape[1] - 2

    def read(rows: slice) -> None:
        window = Window(1, rows.start + 1, width, rows.stop - rows.start)
        block = resampled(band, source, grid.part(window))
        values[1:-1, 1:-1][rows] = np.where(np.isinf(block), np.nan, block)

    parallel_map(read, spans(grid.shape[0] - 2, 2**21 // width + 1))
    return values


def _directions(codes: Array, grid: Grid, name: str) -> Array:
    directions = np.full(codes.shape, drainage.BEYOND, np.uint8)
    moves = drainage.MOVES * np.sign([-grid.transform.e, grid.transform.a])  # north may be down
    for code, move in zip(_D8, moves.tolist(), strict=True):
        directions[codes == code] = drainage.MOVES.tolist().index(move)
    others = (directions == drainage.BEYOND) & ~np.isnan(codes)
    if len(strays := np.setdiff1d(codes[others], (*_SINKS, *_SEA))):
        raise _not_d8(f"{name} holds {strays[0]:g}, which is no flow direction.")
    directions[others] = np.where(np.isin(codes[others], _SEA), drainage.BEYOND, drainage.LOST)
    return directions


def _not_d8(problem: str) -> InvalidInput:
    return InvalidInput(
        problem,
        "{catchments} takes ESRI's D8 codes: 1 for east, 2 for south-east, and so on to 128. For "
        "heights, use {dem}.",
    )
