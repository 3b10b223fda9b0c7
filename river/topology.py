"""Which segment drains to which, and sub-catchments to hold out, in time linear in the network.

`below` has, for each row, the row that it drains to.
"""

import numpy as np

from ..engine.arrays import Array

OUTLET = -1


def from_sources(below: Array) -> Array:
    """Rows, each before the one it drains to. Those on a cycle are left out."""
    inflows = np.bincount(below[below != OUTLET], minlength=len(below))
    order = np.empty(len(below), np.int64)
    # A memoryview's items are plain integers, several times quicker in a loop than an array's.
    waiting, drains_to, ordered, count = inflows.data, below.data, order.data, 0
    for row in np.flatnonzero(inflows == 0).data:
        while True:
            ordered[count] = row
            count += 1
            row = drains_to[row]
            if row == OUTLET:
                break
            waiting[row] -= 1
            if waiting[row]:
                break
    return order[:count]


def subcatchments(below: Array, surveys: Array, pieces: int) -> Array:
    """For each row, the lowest row of its sub-catchment. `surveys` counts those in each row.

    Going downstream, the river is cut wherever the surveys gathered since the last cuts reach a
    fair share of `pieces`. A basin with fewer is a sub-catchment by itself.
    """
    order = from_sources(below)
    share = max(int(surveys.sum()) / pieces, 1)
    lowest = np.full(len(below), -1, np.int64)
    held, drains_to, piece = surveys.astype(np.int64).data, below.data, lowest.data
    for row in order.data:
        if held[row] >= share or drains_to[row] == OUTLET:
            piece[row] = row
        else:
            held[drains_to[row]] += held[row]
    for row in order[::-1].data:
        lower = drains_to[row]
        # The few surveys left over near a mouth join the next piece up.
        if lower != OUTLET and (piece[row] < 0 or held[piece[lower]] < share / 2):
            held[piece[lower]] += held[row] if piece[row] == row else 0
            piece[row] = piece[lower]
    return lowest


def are_links(below: Array) -> bool:
    """Whether links draw a river: mostly linked, two at a confluence, and with no cycle.

    Measurements that merely fall in the range of the ids point at random, which gives cycles and
    many three-way confluences.
    """
    inflows = np.bincount(below[below != OUTLET])
    return bool(
        inflows.sum() >= 0.8 * len(below)
        and (inflows > 2).sum() <= 0.05 * (inflows > 0).sum()
        and len(from_sources(below)) == len(below)
    )


def first_cycle(below: Array, most: int) -> list[int]:
    """Up to `most` rows round a cycle, and the first again if that closes it. Empty if none."""
    on_cycle = np.ones(len(below), bool)
    on_cycle[from_sources(below)] = False
    rows = np.flatnonzero(on_cycle)[:1].tolist()
    while len(rows) == 1 or (rows and rows[-1] != rows[0] and len(rows) <= most):
        rows.append(int(below[rows[-1]]))
    return list(rows)
