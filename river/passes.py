"""The compiled passes over a network.

Segments are numbered so that each is before all that it flows to.
"""

from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array, Floats, Ints
from ..engine.runtime.kernels import kernel, subkernel
from .graph import NONE

SUM, PRODUCT, MIN, MAX = range(4)


class Inflows(NamedTuple):
    """`upper[starts[row]:starts[row + 1]]` flow into `row`, listed from its top to its foot."""

    starts: Ints
    upper: Ints


def at_rows(values: Array, rows: Ints) -> Floats:
    """`values[rows]`, four times as quick where the rows are in no order."""
    found = np.empty(len(rows))
    _copy_rows(np.require(values, np.float64, ("C", "W")), rows, found)
    return found


@kernel
def _copy_rows(values: Floats, rows: Ints, found: Floats) -> None:
    for position in range(len(rows)):
        found[position] = values[rows[position]]


@subkernel
def _combined(operation: int, one: float, other: float) -> float:
    """Passes over a missing value."""
    if np.isnan(one):
        return other
    if np.isnan(other):
        return one
    if operation == SUM:
        return one + other
    if operation == PRODUCT:
        return one * other
    return min(one, other) if operation == MIN else max(one, other)


@kernel
def carry_down_main(next_down: Ints, operation: int, values: Floats) -> None:
    """Each value takes in those of the segments whose main path runs through it."""
    for row in range(len(next_down)):
        below = next_down[row]
        if below != NONE:
            values[below] = _combined(operation, values[below], values[row])


@kernel
def carry_down_all(inflows: Inflows, operation: int, values: Floats) -> None:
    """As `carry_down_main`, by side channels too. A value may arrive twice, so not for sums."""
    for row in range(len(values)):
        for link in range(inflows.starts[row], inflows.starts[row + 1]):
            values[row] = _combined(operation, values[row], values[inflows.upper[link]])


@kernel
def carry_up(next_down: Ints, operation: int, values: Floats) -> None:
    """Each value takes in those on its main path to the outlet."""
    for row in range(len(next_down) - 1, -1, -1):
        below = next_down[row]
        if below != NONE:
            values[row] = _combined(operation, values[row], values[below])


@kernel
def take_in(operation: int, values: Floats, targets: Ints, extra: Floats) -> None:
    for position, row in enumerate(targets):
        values[row] = _combined(operation, values[row], extra[position])


@kernel
def stream_orders(
    inflows: Inflows, next_down: Ints, joins_at: Floats, earned: Ints, shown: Ints
) -> None:
    """Strahler's order along main paths, which is 0 in `earned` where all the water is borrowed.

    Such a side channel shows the order of the river that it left, and raises no other's.
    """
    for row in range(len(next_down)):
        highest = equals = borrowed = 0
        place = 0.0
        for link in range(inflows.starts[row], inflows.starts[row + 1]):
            above = inflows.upper[link]
            borrowed = max(borrowed, shown[above])
            if next_down[above] != row:
                continue
            if joins_at[above] > place:  # a confluence further along the same line
                if link == inflows.starts[row]:
                    highest = 1  # the line's own source
                highest, equals, place = highest + (equals > 1), 1, joins_at[above]
            if earned[above] > highest:
                highest, equals = earned[above], 1
            elif earned[above] == highest and highest > 0:
                equals += 1
        earned[row] = highest + (equals > 1) if borrowed else 1
        shown[row] = earned[row] if earned[row] else borrowed


@kernel
def cut_subcatchments(next_down: Ints, share: float, held: Array, lowest: Ints) -> None:
    for row in range(len(next_down)):
        if held[row] >= share or next_down[row] == NONE:
            lowest[row] = row
        else:
            held[next_down[row]] += held[row]
    for row in range(len(next_down) - 1, -1, -1):
        below = next_down[row]
        # The few surveys left over near a mouth join the next piece up.
        if below != NONE and (lowest[row] == NONE or held[lowest[below]] < share / 2):
            if lowest[row] == row:
                held[lowest[below]] += held[row]
            lowest[row] = lowest[below]
