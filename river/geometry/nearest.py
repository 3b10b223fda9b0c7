"""The lines nearest to a point, on the ground, found through a packed tree of their boxes."""

from typing import NamedTuple

import numpy as np

from ...engine.arrays import Array, Flags, Floats, Ints
from ...engine.runtime.kernels import kernel, subkernel
from ...engine.runtime.threads import parallel_map, spans
from ..graph import NONE, rows_where
from .ground import Ground, factors_at
from .lines import Lines, step_metres

BRANCHES = 8
_DEEPEST = 12
_POINTS_AT_ONCE = 16_384
# Searched in turn. With no limit, a search opens many far boxes before it has found a near line.
_REACH_METRES = (250.0, 1_000.0, 4_000.0, 16_000.0)


class Nearby(NamedTuple):
    """Each is (points, lines wanted), nearest first. Where too few lines are, `rows` is `NONE`."""

    rows: Ints
    metres: Floats
    shares: Floats  # of the line as drawn, where it is nearest


class _Tree(NamedTuple):
    boxes: Floats  # the lines' own, and then each level above them
    levels: Array  # where each level begins in `boxes`, and where the last ends
    rows: Ints  # of the lines, in the order of their boxes


class _Shapes(NamedTuple):
    vertices: Floats
    starts: Array
    jumps: Flags
    metres: Floats


class LineIndex:
    def __init__(self, lines: Lines, chosen: Flags | None = None) -> None:
        """Over all of the lines, or the `chosen` ones."""
        self.lines = lines
        rows = rows_where(lines.drawn if chosen is None else lines.drawn & chosen)
        self.rows = rows = rows[self._along_curve(lines.vertices.take(lines.starts[rows], axis=0))]
        sizes = [len(rows)]
        while sizes[-1] > 1:
            sizes.append(-(-sizes[-1] // BRANCHES))
        levels = np.cumsum([0, *sizes])
        boxes = np.empty((levels[-1], 4))
        np.take(lines.boxes, rows, axis=0, out=boxes[: len(rows)], mode="clip")
        for lower, start, end in zip(levels, levels[1:], levels[2:], strict=False):
            firsts = np.arange(0, start - lower, BRANCHES)
            boxes[start:end, :2] = np.minimum.reduceat(boxes[lower:start, :2], firsts)
            boxes[start:end, 2:] = np.maximum.reduceat(boxes[lower:start, 2:], firsts)
        self.tree = _Tree(boxes, levels, rows)

    def nearest(
        self, points: Floats, wanted: int, within: float = np.inf, along: bool = True
    ) -> Nearby:
        """`points` is (points, 2), in the lines' coordinates. `within` is in metres.

        Unless `along`, the shares are left at 0, and no line is measured.
        """
        lines, shape = self.lines, (len(points), wanted)
        found = Nearby(np.full(shape, NONE, np.int32), np.full(shape, np.inf), np.zeros(shape))
        metres, ground = lines.metres if along else np.zeros(0), lines.ground
        shapes = _Shapes(lines.vertices, lines.starts, lines.jumps, metres)
        points = np.require(points, np.float64, ("C", "W"))
        usable = np.flatnonzero(np.isfinite(points).all(axis=1))
        order = usable[self._along_curve(points[usable])] if len(usable) > BRANCHES else usable

        def search(span: slice) -> None:
            stack, left = np.empty((_DEEPEST * BRANCHES, 3)), order[span]
            for reach in (reach for reach in _REACH_METRES if reach < within):
                _search(self.tree, shapes, ground, points, left, reach, stack, found)
                left = left[found.rows[left, -1] == NONE]
                found.rows[left], found.metres[left], found.shares[left] = NONE, np.inf, 0
            _search(self.tree, shapes, ground, points, left, float(within), stack, found)

        if len(self.tree.rows):
            parallel_map(search, spans(len(order), _POINTS_AT_ONCE))
        return found

    def _along_curve(self, points: Floats) -> Array:
        """An order in which neighbours on the map are mostly neighbours: Morton's."""
        west, south, east, north = self.lines.bounds
        side = max(east - west, north - south) or 1.0
        cells = (np.clip((points - (west, south)) / side, 0, 1) * (2**31 - 1)).astype(np.int64)
        for shift in (16, 8, 4, 2, 1):  # spreads each number's bits out to every other place
            mask = (2**64 - 1) // (2**shift + 1)
            cells |= cells << shift
            cells &= mask
        return np.argsort(cells[:, 0] | cells[:, 1] << 1)


@kernel
def _search(
    tree: _Tree,
    shapes: _Shapes,
    ground: Ground,
    points: Floats,
    order: Array,
    within: float,
    stack: Floats,
    found: Nearby,
) -> None:
    last = found.rows.shape[1] - 1
    for point in order:
        x, y = points[point, 0], points[point, 1]
        xx, xy, yy = factors_at(ground, x, y)
        skew = 1 - abs(xy) / np.sqrt(xx * yy)  # keeps the distance to a box an underestimate
        # Boxes still to open: the level, the position in it, and the squared distance.
        stack[0, 0], stack[0, 1], stack[0, 2] = len(tree.levels) - 2, 0, 0
        waiting, limit = 1, within**2
        while waiting:
            waiting -= 1
            level, position = int(stack[waiting, 0]), int(stack[waiting, 1])
            if stack[waiting, 2] > limit:
                continue
            if level == 0:
                _consider(shapes, ground, tree.rows[position], x, y, limit, point, found)
                limit = min(within, found.metres[point, last]) ** 2
                continue
            start, siblings = tree.levels[level - 1], waiting
            end = min((position + 1) * BRANCHES, tree.levels[level] - start)
            for child in range(position * BRANCHES, end):
                box = start + child
                dx = max(tree.boxes[box, 0] - x, x - tree.boxes[box, 2], 0.0)
                dy = max(tree.boxes[box, 1] - y, y - tree.boxes[box, 3], 0.0)
                squared = skew * (xx * dx * dx + yy * dy * dy)
                if squared > limit:
                    continue
                slot = waiting  # the nearest goes on top
                while slot > siblings and stack[slot - 1, 2] < squared:
                    for field in range(3):
                        stack[slot, field] = stack[slot - 1, field]
                    slot -= 1
                stack[slot, 0], stack[slot, 1], stack[slot, 2] = level - 1, child, squared
                waiting += 1


@subkernel
def _consider(
    shapes: _Shapes,
    ground: Ground,
    row: int,
    x: float,
    y: float,
    limit: float,
    point: int,
    found: Nearby,
) -> None:
    """Puts the line among those found, if its squared distance is within `limit`."""
    vertices, first = shapes.vertices, shapes.starts[row]
    xx, xy, yy = factors_at(ground, x, y)
    least, nearest, part = np.inf, first, 0.0
    for vertex in range(first, shapes.starts[row + 1]):
        before = vertex if vertex == first or shapes.jumps[vertex] else vertex - 1
        px, py = x - vertices[before, 0], y - vertices[before, 1]
        dx, dy = (
            vertices[vertex, 0] - vertices[before, 0],
            vertices[vertex, 1] - vertices[before, 1],
        )
        if abs(dx) > ground.full_circle / 2:
            dx = np.sign(dx) * (abs(dx) - ground.full_circle)
        span = xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy
        towards = xx * px * dx + xy * (px * dy + py * dx) + yy * py * dy
        share = min(max(towards / span, 0.0), 1.0) if span > 0 else 0.0
        px, py = px - share * dx, py - share * dy
        squared = max(xx * px * px + 2 * xy * px * py + yy * py * py, 0.0)
        if squared < least:
            least, nearest, part = squared, vertex, share
    if least > limit:
        return

    along = 0.0
    for vertex in range(first + 1, nearest + 1 if len(shapes.metres) else 0):
        step = step_metres(ground, vertices, shapes.jumps, vertex)
        along += step * part if vertex == nearest else step
    metres, slot = np.sqrt(least), found.rows.shape[1] - 1
    while slot > 0 and found.metres[point, slot - 1] > metres:
        found.rows[point, slot] = found.rows[point, slot - 1]
        found.metres[point, slot] = found.metres[point, slot - 1]
        found.shares[point, slot] = found.shares[point, slot - 1]
        slot -= 1
    found.rows[point, slot], found.metres[point, slot] = row, metres
    found.shares[point, slot] = along / shapes.metres[row] if along > 0 else 0.0
