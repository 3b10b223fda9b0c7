"""Which line each cell of a grid drains to, from flow directions or from heights.

Water takes the steepest way down, crosses a flat to its nearest way out, and leaves a hollow by
its lowest pass. Every step is a sweep of the grid, so time and memory grow as the cells do.
pyflwdir's priority flood takes five times as long to fill the pits alone, and 6 s more to compile.

A grid here has a rim of cells with no data. Cells are counted along its rows.
"""

from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array, Flags, Floats, Ints
from ..engine.runtime.kernels import kernel, subkernel
from ..engine.runtime.threads import parallel_map, spans
from .graph import Links, pieces

# A direction is one of these moves, as (down, across), and its opposite is `direction ^ 2`.
MOVES = np.array([(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, -1), (-1, 1)])
# Or else a cell has no way down, loses its water, is on a line, is near a river's mouth, or lies
# in the no-data round the land.
PIT, LOST, LINE, MOUTH, BEYOND = range(8, 13)
_FRESH = 16  # added to a direction that has just been found
_UNSEEN, _ON_PATH = -1, -2
_STRAIGHT = 8  # cells each way along a border
_DIVIDE = 0.7  # the share of a ragged border from which water runs in, if it follows a divide
_MOST_BEYOND = 0.02  # of a catchment: the land that may be missing where it touches the border


class Channels(NamedTuple):
    """The cells under the lines. Where a cell comes twice, the later line has it."""

    cells: Array
    rows: Ints
    to_mouth: Floats  # along the river, in widths of a cell
    river_above: Floats  # in the same unit


class Drainage(NamedTuple):
    owners: Ints  # for each cell, its line's row, or the number of lines if it drains to none
    runs_off: Flags  # for each line, whether its land goes on beyond the grid


def downhill(heights: Array, cell_metres: Floats) -> Array:
    """Give each cell its steepest way down. `cell_metres` is (rows, 2): their width and height."""
    directions, steps = np.full(heights.shape, BEYOND, np.uint8), _steps(heights)
    directions[1:-1, 1:-1] = PIT
    if np.isnan(heights[1:-1, 1:-1]).any():  # a hole in the land is a hollow, and not its border
        _spread(heights, directions)
        directions[directions != PIT] = BEYOND
    per_metre = 1 / np.hypot(cell_metres[:, 1:] * MOVES[:, 0], cell_metres[:, :1] * MOVES[:, 1])

    def descend(rows: slice) -> None:
        _descend(heights.ravel(), steps, per_metre, rows.start, rows.stop, directions.ravel())

    parallel_map(descend, spans(len(heights), 256))
    return directions


def drain(
    directions: Array, heights: Array | None, channels: Channels, count: int, reach: float
) -> Drainage:
    """Follow every cell's water to one of `count` lines. This uses up `directions`.

    A line may lie up to `reach` cells uphill of the grid's own valley, and still has its water.
    """
    flat, steps = directions.ravel(), _steps(directions)
    border, runs_in = _cut_border(directions, heights)
    owners = np.full(len(flat), _UNSEEN, np.int32)
    _lay(channels, reach, flat, steps, owners)
    if heights is not None:
        _spread(heights, directions)
    hollows = _follow(flat, steps, count, heights is not None, owners)
    if heights is not None:
        _spill(heights.ravel(), steps, count, hollows, owners)

    sizes = sum(np.bincount(owners[part], minlength=count + 1) for part in spans(len(flat), 2**22))
    contact = np.bincount(owners[border[runs_in]], minlength=count + 1)
    runs_off = contact**2 / 4 > _MOST_BEYOND * sizes  # as if a right-angled corner were cut off
    runs_off[owners[border[flat[border] == LINE]]] = True
    return Drainage(owners.reshape(directions.shape), runs_off[:count])


def _steps(grid: Array) -> Array:
    """How much each direction adds to a cell's number. Those that lead nowhere add nothing."""
    return np.append(MOVES @ (grid.shape[1], 1), np.zeros(BEYOND + 1 - PIT, np.int64))


def _spread(heights: Array, directions: Array) -> None:
    queue = np.empty(heights.size, np.int32)
    _cross_flats(heights.ravel(), _steps(heights), queue, directions.ravel())


def _cut_border(directions: Array, heights: Array | None) -> tuple[Array, Flags]:
    """The cells where the data is cut off, and whether water would run in at each.

    A grid that was masked to a basin is not cut where its outline follows the divide.
    """
    is_beyond, steps = directions == BEYOND, _steps(directions)
    is_border = np.zeros_like(is_beyond)
    is_border[1:-1] = is_beyond[:-2] | is_beyond[2:]
    is_border[:, 1:-1] |= is_beyond[:, :-2] | is_beyond[:, 2:]
    is_border &= ~is_beyond
    cells = np.flatnonzero(is_border)
    is_straight, runs_in = np.zeros((2, len(cells)), bool)
    for side in range(4):
        out = steps[side]
        run = cells[:, None] + steps[side ^ 1] * np.arange(-_STRAIGHT, _STRAIGHT + 1)
        edged = is_beyond.take(run + out, mode="clip") & ~is_beyond.take(run, mode="clip")
        is_straight |= edged.all(axis=1)
        if heights is None:
            falls_in = np.isin(directions.take(cells), np.flatnonzero(MOVES @ MOVES[side] < 0))
        else:
            falls_in = heights.take(cells - out) < heights.take(cells)
        runs_in |= is_beyond.take(cells + out) & falls_in
    places = np.column_stack(np.unravel_index(cells, directions.shape))
    is_ragged = ~is_straight & ((places > 1) & (places + 2 < directions.shape)).all(axis=1)
    if 2 * is_ragged.sum() > len(cells) and runs_in[is_ragged].mean() > _DIVIDE:
        return cells[is_straight], runs_in[is_straight]
    return cells, runs_in


def _lay(channels: Channels, reach: float, directions: Array, steps: Array, owners: Ints) -> None:
    """Give each line its cells, and then the way down from them, which ends in its valley.

    That way is cut short near a river's ends, lest it pass the mouth or cross the divide.
    """
    cells, rows, to_mouth, river_above = channels
    marks = np.where(to_mouth < reach, MOUTH, LINE)
    left = np.minimum(to_mouth, river_above).clip(0, reach)
    while len(cells):
        free = (owners[cells] == _UNSEEN) & (directions[cells] != BEYOND) & (left >= 0)
        cells, rows, marks, left = cells[free], rows[free], marks[free], left[free]
        ways = directions[cells]
        owners[cells], directions[cells] = rows, marks
        cells, left = cells + steps[ways], left - np.where(ways < 4, 1, np.sqrt(2))


def _spill(heights: Array, steps: Array, nowhere: int, hollows: int, owners: Ints) -> None:
    """Merge each hollow with what lies over its lowest pass, until none is left.

    This is Borůvka's spanning tree, so each round at least halves the hollows.
    """
    merged = np.arange(nowhere + 1 + hollows, dtype=np.int32)
    while True:
        levels, over = np.full(len(merged), np.inf, np.float32), merged.copy()
        _find_passes(heights, steps, nowhere, merged, levels, over, owners)
        if (over == merged).all():
            return
        # A piece goes by its lowest number, which is that of its line if it has reached one.
        merged = pieces(Links(np.arange(len(over), dtype=np.int32), over), len(over))


@kernel
def _descend(
    heights: Array, steps: Array, per_metre: Floats, first: int, last: int, directions: Array
) -> None:
    width = steps[1]
    for row in range(first, last):
        for cell in range(row * width, (row + 1) * width):
            if directions[cell] == BEYOND:
                continue
            steepest, way = 0.0, PIT
            for direction in range(8):
                slope = (heights[cell] - heights[cell + steps[direction]]) * per_metre[
                    row, direction
                ]
                if slope > steepest:
                    steepest, way = slope, direction
            if way == PIT:
                is_sea, is_border = heights[cell] == 0, False  # the sea is a flat at no height
                for direction in range(8):
                    is_sea &= heights[cell + steps[direction]] == 0
                    is_border |= directions[cell + steps[direction]] == BEYOND
                way = LOST if is_sea or is_border else PIT
            directions[cell] = way


@subkernel
def _are_level(one: float, other: float) -> bool:
    return one == other or (one != one and other != other)


@kernel
def _cross_flats(heights: Array, steps: Array, queue: Ints, directions: Array) -> None:
    """Lead each flat cell to the nearest way out. A lake does not drain to a mouth in it."""
    found = 0
    for cell in range(len(heights)):
        if directions[cell] == PIT:
            for direction in range(8):
                beside = cell + steps[direction]
                way = directions[beside]
                is_exit = way != PIT and way != MOUTH and way < _FRESH
                if is_exit and _are_level(heights[cell], heights[beside]):
                    directions[cell], queue[found] = direction + _FRESH, cell
                    found += 1
                    break
    done = 0
    while done < found:
        reached = queue[done]
        directions[reached] -= _FRESH
        done += 1
        for direction in range(8):
            beside = reached + steps[direction]
            if directions[beside] == PIT and _are_level(heights[reached], heights[beside]):
                directions[beside], queue[found] = (direction ^ 2) + _FRESH, beside
                found += 1


@kernel
def _follow(directions: Array, steps: Array, nowhere: int, has_hollows: bool, owners: Ints) -> int:
    """Give each cell the owner of the cell where its water stops, and count the hollows.

    Those are numbered on from `nowhere`, which takes what is lost or goes round in a circle.
    """
    hollows = 0
    for start in range(len(owners)):
        cell = start
        while owners[cell] == _UNSEEN:
            owners[cell] = _ON_PATH
            cell += steps[directions[cell]]
        owner = owners[cell]
        if owner == _ON_PATH:
            is_hollow = has_hollows and directions[cell] == PIT
            hollows += is_hollow
            owner = nowhere + hollows * is_hollow
        cell = start
        while owners[cell] == _ON_PATH:
            owners[cell] = owner
            cell += steps[directions[cell]]
    return hollows


@kernel
def _find_passes(
    heights: Array,
    steps: Array,
    nowhere: int,
    merged: Ints,
    levels: Array,
    over: Ints,
    owners: Ints,
) -> None:
    """Give cells the owners that they have `merged` with, and find each hollow's lowest pass."""
    for cell in range(len(owners)):
        if owners[cell] <= nowhere:
            continue
        hollow = merged[owners[cell]]
        owners[cell] = hollow
        if hollow <= nowhere or heights[cell] >= levels[hollow]:
            continue
        for direction in range(8):
            beside = cell + steps[direction]
            other = merged[owners[beside]]
            level = np.fmax(np.fmax(heights[cell], heights[beside]), -np.inf)
            if other != hollow and level < levels[hollow]:
                levels[hollow], over[hollow] = level, other
