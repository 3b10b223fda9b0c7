"""The best two-way split of a node of a deep tree.

Most nodes hold a handful of rows, so the search never scans a whole histogram: a bitmap says which
bins are occupied, and reading it in order stands in for a sort.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, Floats, Ints
from ...runtime.intrinsics import add_pair, lowest_bit, random_bits
from ...runtime.kernels import subkernel

_TIE = 1 + 1e-11


class Task(NamedTuple):
    """What every tree of an ensemble shares. Sums are in fixed point, as in boosting."""

    codes: Array
    bin_starts: Ints
    lowest: Floats
    highest: Floats
    level_counts: Ints
    target: Floats
    floor: float  # the lowest target, and the width of their range
    span: float
    weight: Array  # shifted left to leave room for a count
    count_bits: int
    weight_unit: float
    pools: Ints  # rows, a pool at a time; a tree draws `draws` from each, or takes all if 0
    pool_starts: Ints
    draws: int
    min_node_size: int
    split_predictors: int
    random_cuts: bool
    seed: int


class Work(NamedTuple):
    times: Ints  # how often each row was drawn
    rows: Array  # the sample, in order of node, and as much again for partitioning
    sums: Array  # the weighted target and weight of each
    cells: Array
    occupied: Array
    found: Array  # for each occupied bin in order: bin, weighted target, weight
    goes_left: Array  # for each bin of the best predictor
    best: Array  # `found` for the best predictor
    order: Ints
    stack: Array


@subkernel
def tally(task: Task, work: Work, predictor: int, start: int, end: int) -> int:
    """Fill `work.found` and give its length. The missing bin, if occupied, is last."""
    codes, cells, occupied, found = task.codes[predictor], work.cells, work.occupied, work.found
    rows, sums = work.rows[start:end], work.sums[start:end]
    words = (task.bin_starts[predictor + 1] - task.bin_starts[predictor] + 63) >> 6
    crowded = len(rows) > 256 * words
    if crowded:
        for index in range(len(rows)):
            add_pair(cells, 2 * codes[rows[index]], sums[index, 0], sums[index, 1])
        for code in range(64 * words):
            occupied[code >> 6] |= (cells[2 * code + 1] != 0) << (code & 63)
    pending = 0  # a bit for each two words of the bitmap that are not both empty
    for index in range(0 if crowded else len(rows)):
        code = codes[rows[index]]
        add_pair(cells, 2 * code, sums[index, 0], sums[index, 1])
        occupied[code >> 6] |= 1 << (code & 63)
        pending |= 1 << (code >> 7)
    pending = (1 << (words + 1 >> 1)) - 1 if crowded else pending
    count = 0
    while pending:
        first = 2 * lowest_bit(pending)
        pending &= pending - 1
        for word in (first, first + 1):
            bits, occupied[word] = occupied[word], 0
            while bits:
                at = np.uint64(2 * (64 * word + lowest_bit(bits)))
                cell, entry = cells[at:], found[np.uint64(count)]
                entry[0], entry[1], entry[2] = at >> np.uint64(1), cell[0], cell[1]
                cell[0] = cell[1] = 0
                bits, count = bits & bits - 1, count + 1
    return count


@subkernel
def _swap(found: Array, one: int, other: int) -> None:
    for part in range(3):
        found[one, part], found[other, part] = found[other, part], found[one, part]


@subkernel
def order_by_mean(found: Array) -> None:
    for index in range(1, len(found)):
        place = index
        while (
            place and found[place - 1, 1] / found[place - 1, 2] > found[place, 1] / found[place, 2]
        ):
            _swap(found, place, place - 1)
            place -= 1


@subkernel
def random_prefix(task: Task, found: Array, predictor: int, counter: int) -> int:
    """How many bins lie below a cut drawn evenly from their range, or are in a random level set."""
    if task.level_counts[predictor]:
        for index in range(1, len(found)):
            _swap(found, index, random_bits(counter + index) * (index + 1) >> 32)
        return 1 + (random_bits(counter) * (len(found) - 1) >> 32)
    lowest = task.lowest[task.bin_starts[predictor] :]
    low, high = lowest[found[0, 0]], lowest[found[-1, 0]]
    cut, below = low + (high - low) * random_bits(counter) / 2**32, 1
    for index in range(1, len(found) - 1):
        below += lowest[found[index, 0]] < cut
    return below


@subkernel
def best_prefix(
    task: Task,
    found: Array,
    fewest: int,
    left: int,
    left_weight: int,
    total: int,
    weight: int,
    to_beat: float,
) -> tuple[float, int]:
    """The best gain from adding `fewest` or more bins to a left side, and how many that takes.

    It takes 0 if no number of them does better than `to_beat`.
    """
    mask, taken = (1 << task.count_bits) - 1, 0
    most = (weight & mask) - task.min_node_size
    bar = to_beat * _TIE
    for index in range(len(found)):
        left, left_weight = left + found[index, 1], left_weight + found[index, 2]
        lean = float(left) * float(weight) - float(total) * float(left_weight)
        gain = lean * lean / (float(left_weight) * float(weight - left_weight))
        better = (
            (gain > bar)
            & (index + 1 >= fewest)
            & (left_weight & mask >= task.min_node_size)
            & (left_weight & mask <= most)
        )
        bar, taken = (gain * _TIE, index + 1) if better else (bar, taken)
    return (bar / _TIE if taken else to_beat), taken
