"""How large a grid's cells are on the ground, and what they add up to for each segment."""

import numpy as np

from ...engine.arrays import Floats, Ints
from ...engine.runtime.kernels import kernel
from .ground import Ground, factors_at

# What `add_up` totals: all the area, that with a value, that off the layer, and area times value.
AREA, KNOWN, OFF_LAYER, WEIGHTED = range(4)


def unit_sizes(ground: Ground, points: Floats) -> Floats:
    """(points, 3): the metres in a map's unit along x and along y, and the m² in its square."""
    factors = np.empty((len(points), 3))
    _look_up(ground, np.ascontiguousarray(points), factors)
    xx, xy, yy = factors.T
    return np.sqrt(np.column_stack([xx, yy, xx * yy - xy**2]))


@kernel
def _look_up(ground: Ground, points: Floats, factors: Floats) -> None:
    for at in range(len(points)):
        xx, xy, yy = factors_at(ground, points[at, 0], points[at, 1])
        factors[at, 0], factors[at, 1], factors[at, 2] = xx, xy, yy


@kernel
def add_up(owners: Ints, values: Floats, by_row: Floats, by_column: Floats, totals: Floats) -> None:
    """Add cells to their owners' `totals`, if they have any.

    A cell's area is its row's factor times its column's. Infinity is a cell off the layer.
    """
    for row in range(owners.shape[0]):
        for column in range(owners.shape[1]):
            owner, value = owners[row, column], values[row, column]
            if owner >= len(totals):
                continue
            area = by_row[row] * by_column[column]
            totals[owner, AREA] += area
            if value == np.inf:
                totals[owner, OFF_LAYER] += area
            elif value == value:
                totals[owner, KNOWN] += area
                totals[owner, WEIGHTED] += area * value
