"""What reaches a segment only through side channels, so that sums count each segment once.

Main paths alone make a tree. All that lies above a segment is its own branch of that tree, and the
branches above its open divergences: those whose side channel reaches it while their main path does
not. A divergence closes where the two meet again, so few are open at once.
"""

import numpy as np

from ..engine.arrays import Ints
from ..engine.errors import InvalidInput
from ..engine.runtime.kernels import kernel, subkernel
from .graph import NONE, Links, as_rows
from .passes import SUM, Inflows, carry_down_main

# Rivers have less than one for each segment. A lattice of ditches has as many as it is wide.
MOST_OPEN = 60_000_000


def open_divergences(next_down: Ints, inflows: Inflows) -> Links:
    """Pairs of a divergence and a segment where it is open. A segment's branches do not overlap.

    Segments are numbered as in `passes`.
    """
    count = len(next_down)
    sizes = np.ones(count)
    carry_down_main(next_down, SUM, sizes)
    # Numbered so that a branch is a run of numbers, which begins with its lowest segment's.
    numbers = np.empty(count, np.int32)
    _number(next_down, as_rows(sizes), numbers, np.empty(count, np.int32))
    row_of, branch_ends = np.empty(count, np.int32), np.empty(count, np.int32)
    row_of[numbers], branch_ends[numbers] = np.arange(count), numbers + sizes

    spans, found = np.zeros((count, 2), np.int32), np.empty(count, np.int32)
    done, used = _find_open(inflows, numbers, branch_ends, spans, found, 0, 0)
    while done < count:
        if len(found) >= MOST_OPEN:
            raise InvalidInput(
                "The lines divide and rejoin too often to be a river: they form a lattice, with "
                f"over {MOST_OPEN:,} ways round. Leave out canals and ditches."
            )
        found.resize(min(2 * len(found), MOST_OPEN), refcheck=False)
        done, used = _find_open(inflows, numbers, branch_ends, spans, found, done, used)
    return Links(
        row_of[found[:used]], np.repeat(np.arange(count, dtype=np.int32), spans[:, 1] - spans[:, 0])
    )


@kernel
def _number(next_down: Ints, sizes: Ints, numbers: Ints, next_free: Ints) -> None:
    taken = 0
    for row in range(len(next_down) - 1, -1, -1):
        below = next_down[row]
        if below == NONE:
            numbers[row] = taken
            taken += sizes[row]
        else:
            numbers[row] = next_free[below]
            next_free[below] += sizes[row]
        next_free[row] = numbers[row] + 1


@kernel
def _find_open(
    inflows: Inflows,
    numbers: Ints,
    branch_ends: Ints,
    spans: Ints,
    found: Ints,
    done: int,
    used: int,
) -> tuple[int, int]:
    """Lists each segment's in `found[spans[row, 0]:spans[row, 1]]`. Stops if that is full."""
    for row in range(done, len(numbers)):
        end = used
        for link in range(inflows.starts[row], inflows.starts[row + 1]):
            above = inflows.upper[link]
            first, last = spans[above, 0], spans[above, 1]
            if end + last - first >= len(found):
                return row, used
            for slot in range(first, last + 1):
                number = found[slot] if slot < last else numbers[above]
                if not numbers[row] <= number < branch_ends[numbers[row]]:
                    found[end] = number
                    end += 1
        _sort(found[used:end])
        spans[row, 0], covered = used, 0
        for slot in range(used, end):
            if found[slot] >= covered:
                found[used], covered = found[slot], branch_ends[found[slot]]
                used += 1
        spans[row, 1] = used
    return len(numbers), used


@subkernel
def _sort(values: Ints) -> None:
    """Shell's sort, since numba's own allocates."""
    gap = len(values)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for position in range(gap, len(values)):
            value, slot = values[position], position
            while slot >= gap and values[slot - gap] > value:
                values[slot] = values[slot - gap]
                slot -= gap
            values[slot] = value
