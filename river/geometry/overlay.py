"""How much of each line lies in each cell of a grid or each polygon, and what that sums up to."""

from typing import NamedTuple

import numpy as np
import shapely

from ...engine.arrays import Array, Flags, Floats, Ints
from ...engine.runtime.kernels import kernel
from ..graph import as_rows, first_of_each
from .ground import Ground
from .lines import Lines, step_metres


class Crossings(NamedTuple):
    """Each array has a value for each stretch of a line. A point has one, with a weight of 1."""

    rows: Ints  # of the lines
    targets: Array  # the polygon, or the cell counted along the grid's rows
    weights: Floats  # in proportion to length, within one line

    def take(self, chosen: slice | Flags) -> "Crossings":
        return Crossings(self.rows[chosen], self.targets[chosen], self.weights[chosen])


def cells_crossed(
    lines: Lines, ground: Ground, pixels: Floats, shape: tuple[int, int]
) -> Crossings:
    """`pixels` has each vertex as a column and row of a grid, of `shape` (rows, columns)."""
    pixels = np.where(np.isfinite(pixels), pixels, np.nan)
    inside = np.floor(np.nan_to_num(pixels)).clip(-1, shape[::-1])
    edges = abs(np.diff(inside, axis=0, prepend=0)).sum(axis=1)
    edges[lines.starts[:-1][lines.drawn]] = 0
    most = int(edges.sum()) + len(pixels)
    found = Crossings(np.empty(most, np.int32), np.empty(most, np.int64), np.empty(most))
    count = _cross(ground, lines.vertices, lines.jumps, lines.starts, pixels, *shape, found)
    return found.take(slice(count))


def cells_crossed_on_globe(
    lines: Lines, ground: Ground, pixels: Floats, shape: tuple[int, int], turn: float
) -> Crossings:
    """As `cells_crossed`, for a grid in degrees in which `turn` columns go round the Earth.

    So the grid may run from 0 to 360, and a line may leave by one edge and enter by the other.
    """
    x, y = np.where(np.isfinite(pixels), pixels, np.nan).T
    counts = np.diff(lines.starts)
    first = np.repeat(x[lines.starts[:-1][counts > 0]], counts[counts > 0])
    # Each line begins in the grid's own turn, and goes on from there the short way round.
    x = x - turn * np.nan_to_num(np.round((x - first) / turn) + np.floor(first / turn))
    parts = [cells_crossed(lines, ground, np.column_stack([x, y]), shape)]
    for shift, is_needed in ((turn, (x < 0).any()), (-turn, (x > turn).any())):
        if is_needed:
            parts.append(cells_crossed(lines, ground, np.column_stack([x + shift, y]), shape))
    found = Crossings(*map(np.concatenate, zip(*parts, strict=True)))
    # Some grids repeat their first column after their last.
    return found.take(found.targets % shape[1] < round(turn)) if shape[1] > turn else found


def polygons_crossed(lines: Lines, polygons: shapely.STRtree) -> Crossings:
    """The polygons are valid, prepared and in the lines' coordinates."""
    shapes = lines.geometries()
    rows, targets = polygons.query(shapes)
    meet = shapely.intersects(polygons.geometries[targets], shapes[rows])
    rows, targets = rows[meet], targets[meet]
    weights = np.ones(len(rows))
    cut = np.flatnonzero(~shapely.covers(polygons.geometries[targets], shapes[rows]))
    whole = shapes[rows[cut]]
    parts = shapely.intersection(whole, polygons.geometries[targets[cut]])
    weights[cut] = shapely.length(parts) / shapely.length(whole)
    return Crossings(as_rows(rows), targets, weights).take(weights > 0)


def mean_along(crossings: Crossings, values: Floats, count: int) -> Floats:
    """`values` has one for each crossing. NaN is passed over."""
    known = ~np.isnan(values)
    rows, weights, values = crossings.rows[known], crossings.weights[known], values[known]
    # Measured from one of its own values, a line within one cell gets exactly that cell's.
    base = np.full(count, np.nan)
    base[rows] = values
    totals = np.bincount(rows, weights, count)
    excess = np.bincount(rows, weights * (values - base[rows]), count)
    return np.asarray(base + excess / np.where(totals > 0, totals, 1))


def commonest_along(crossings: Crossings, values: Floats, count: int) -> Floats:
    """The value with most of each line's length, and the lowest of those that tie."""
    known = ~np.isnan(values)
    classes, codes = np.unique(values[known], return_inverse=True)
    pairs = crossings.rows[known].astype(np.int64) * len(classes) + codes
    pairs, positions = np.unique(pairs, return_inverse=True)
    rows, codes = np.divmod(pairs, max(len(classes), 1))
    best = first_of_each(rows, -np.bincount(positions, crossings.weights[known]))
    commonest = np.full(count, np.nan)
    commonest[rows[best]] = classes[codes[best]]
    return commonest


@kernel
def _cross(
    ground: Ground,
    vertices: Floats,
    jumps: Flags,
    starts: Array,
    pixels: Floats,
    height: int,
    width: int,
    found: Crossings,
) -> int:
    count = 0
    for row in range(len(starts) - 1):
        is_point = starts[row + 1] - starts[row] == 1
        for vertex in range(starts[row] + (not is_point), starts[row + 1]):
            before = vertex - (not is_point)
            metres = 1.0 if is_point else step_metres(ground, vertices, jumps, vertex)
            x, y = pixels[before, 0], pixels[before, 1]
            dx, dy = pixels[vertex, 0] - x, pixels[vertex, 1] - y
            if not metres > 0 or np.isnan(dx + dy):
                continue
            # The next edges of cells that the step will meet, skipping those outside the grid.
            edge_x = max(np.floor(x) + 1, 0) if dx > 0 else min(np.floor(x), width)
            edge_y = max(np.floor(y) + 1, 0) if dy > 0 else min(np.floor(y), height)
            done = 0.0
            while done < 1:
                at_x = (edge_x - x) / dx if dx != 0 and 0 <= edge_x <= width else np.inf
                at_y = (edge_y - y) / dy if dy != 0 and 0 <= edge_y <= height else np.inf
                until = min(at_x, at_y, 1.0)
                column, line = x + dx * (done + until) / 2, y + dy * (done + until) / 2
                if until > done and 0 <= column < width and 0 <= line < height:
                    found.rows[count], found.weights[count] = row, metres * (until - done)
                    found.targets[count] = int(line) * width + int(column)
                    count += 1
                edge_x += np.sign(dx) if at_x <= until else 0
                edge_y += np.sign(dy) if at_y <= until else 0
                done = until
    return count
