"""Which segment drains to which, and sub-catchments to hold out, in time linear in the network."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array
from ..engine.errors import InputError
from .ids import comparable, keys

OUTLET = -1
_NAMED_IN_CYCLE = 10


def downstream_rows(own: pa.Array, downstream: pa.Array) -> Array:
    """The row that each row drains to. A link to itself, or out of the file, is an outlet.

    Where a braid gives two rows one id, the first stands for the main channel.
    """
    own_keys, next_keys = comparable(own, downstream)
    rows = pc.index_in(next_keys, own_keys, skip_nulls=True)
    linked = pc.if_else(pc.equal(own_keys, next_keys).fill_null(False), None, rows)
    return np.array(linked.fill_null(OUTLET), np.int64)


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


def subcatchments(own: pa.Array, downstream: pa.Array, surveys: Array, pieces: int) -> Array:
    """For each row, the lowest row of its sub-catchment. `surveys` counts those in each row.

    Going downstream, the river is cut wherever the surveys gathered since the last cuts reach a
    fair share of `pieces`. A basin with fewer is a sub-catchment by itself.
    """
    below = downstream_rows(own, downstream)
    order = from_sources(below)
    if len(order) < len(below):
        raise InputError(_describe_cycle(own, below, order))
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


def are_links(own: pa.Array, downstream: pa.Array) -> bool:
    """Whether two columns draw a river: mostly linked, two at a confluence, and with no cycle.

    Measurements that merely fall in the range of the ids point at random, which gives cycles and
    many three-way confluences.
    """
    below = downstream_rows(own, downstream)
    inflows = np.bincount(below[below != OUTLET])
    return bool(
        inflows.sum() >= 0.8 * len(below)
        and (inflows > 2).sum() <= 0.05 * (inflows > 0).sum()
        and len(from_sources(below)) == len(below)
    )


def _describe_cycle(own: pa.Array, below: Array, order: Array) -> str:
    on_cycle = np.ones(len(below), bool)
    on_cycle[order] = False
    rows = [int(on_cycle.argmax())]
    while len(rows) == 1 or (rows[-1] != rows[0] and len(rows) <= _NAMED_IN_CYCLE):
        rows.append(int(below[rows[-1]]))
    names = keys(own.take(rows), own.type).to_pylist() + ([] if rows[-1] == rows[0] else ["..."])
    return (
        f"The network flows in a circle: {' -> '.join(names)}. Correct one of those links, and "
        "check that --topology names a segment's own id first and the one below it second."
    )
