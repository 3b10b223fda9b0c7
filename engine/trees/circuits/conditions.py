"""A mask for each question that trees ask of a block of rows: "at least this cut?" or "missing?".

A predictor's cuts part its values into intervals, and each interval has a number. A block can
occupy only as many intervals as it has rows, so only those get a mask: of the rows in that interval
or a higher one. A condition is an interval's number, and its mask is the next occupied interval's.
"""

from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, Floats, Ints, on_cache_line
from ...runtime.intrinsics import bit_count
from ...runtime.kernels import subkernel
from ..nodes import LEAF
from ..packed import PackedTrees
from .masks import MASK_BYTES, WAYS, choose_bits, count_reached

BLOCK = 8 * MASK_BYTES  # row r is bit r // MASK_BYTES of byte r % MASK_BYTES
NO_ROWS, ALL_ROWS = 0, 1  # the first two masks
# Besides one above each cut: for missing values, below every cut, and an empty one to end with.
_OTHER_INTERVALS = 3
# For each 64 intervals: a bit for each that has a mask, and the number of the first such mask.
OCCUPIED = np.dtype([("bits", "i8"), ("first", "i8")], align=True)


class Conditions(NamedTuple):
    cuts: Floats  # each predictor's, as `_search_tree` gives them
    # For each in use: its index, its start in `cuts`, how many it has, and its span of `always`.
    predictors: Ints
    always: Array  # a bit for each interval that has a mask even when it is empty
    most_masks: int
    is_full: bool  # whether all those bits are set


class Numbering(NamedTuple):
    conditions: Conditions
    of_node: Ints  # "at least the cut"; for a set of levels, add a level to get "at least that"
    missing: Ints  # for each predictor


def number_conditions(trees: PackedTrees, predictor_count: int) -> Numbering:
    nodes = trees.nodes
    inner = np.flatnonzero(nodes["predictor"] != LEAF)
    inner = inner[np.argsort(nodes["predictor"][inner], kind="stable")]
    counts = np.bincount(nodes["predictor"][inner])
    ends = np.cumsum(counts)
    of_node, missing = np.zeros(len(nodes), np.int32), np.zeros(predictor_count, np.int32)
    cuts, always, predictors = [np.empty(0)], [np.empty(0, bool)], []
    start = word = most_masks = 0
    for predictor in np.flatnonzero(counts):
        own = inner[ends[predictor] - counts[predictor] : ends[predictor]]
        missing[predictor] = first = 64 * word
        if not nodes["by_level"][own[0]]:
            distinct, position = np.unique(nodes["number"][own], return_inverse=True)
            of_node[own] = first + 2 + position
        else:
            going_left = np.bitwise_or.reduce(trees.sets_of(own))
            last = np.flatnonzero(np.unpackbits(going_left, bitorder="little")).max(initial=0)
            distinct, of_node[own] = np.arange(1.0, last + 2), first + 1
        size, intervals = len(distinct), len(distinct) + _OTHER_INTERVALS
        kept = np.full(-(-intervals // 64) * 64, size < BLOCK)
        kept[[0, intervals - 1]] = True
        cuts.append(_search_tree(distinct))
        always.append(kept)
        predictors.append((predictor, start, size, word, word + len(kept) // 64))
        start, word = start + len(cuts[-1]), word + len(kept) // 64
        most_masks += len(kept) if size < BLOCK else BLOCK + _OTHER_INTERVALS
    conditions = Conditions(
        np.concatenate(cuts, out=on_cache_line(8 * start).view(np.float64)),
        np.array(predictors, np.int32).reshape(-1, 5),
        np.packbits(np.concatenate(always), bitorder="little").view("<i8"),
        most_masks,
        all(kept.all() for kept in always),
    )
    return Numbering(conditions, of_node, missing)


def _search_tree(cuts: Floats) -> Floats:
    """Levels of rising cuts, in padded groups. Each has the last of the next's full groups."""
    upper = _search_tree(cuts[WAYS - 1 :: WAYS]) if len(cuts) >= WAYS else cuts[:0]
    return np.concatenate([upper, cuts, np.full(WAYS - len(cuts) % WAYS, np.nan)])


@subkernel
def mask_of(occupied: Array, condition: Any, is_full: bool) -> Any:
    if is_full:
        return occupied[0]["first"] + condition
    word = occupied[np.uint32(condition) >> np.uint32(6)]
    return word["first"] + bit_count(word["bits"] & ((1 << (condition & 63)) - 1))


@subkernel
def _find_intervals(values: Floats, cuts: Floats, count: int, first: int, intervals: Array) -> None:
    """Search for all rows a level at a time, with no branch to mispredict."""
    intervals[:], start, stride = 0, 0, 1
    while stride * WAYS <= count:
        stride *= WAYS
    while stride:
        for row in range(len(values)):
            group = intervals[row] * WAYS
            intervals[row] = group + count_reached(cuts, start + group, values[row])
        start, stride = start + (count // stride // WAYS + 1) * WAYS, stride // WAYS
    for row in range(len(values)):
        intervals[row] += first + (values[row] == values[row])


@subkernel
def make_masks(
    conditions: Conditions,
    matrix: Floats,
    first_row: int,
    intervals: Array,
    occupied: Array,
    masks: Array,
    free: int,
) -> None:
    """Fill `occupied`, and `masks` from the one numbered `free`."""
    for own in conditions.predictors:
        values = matrix[own[0]][first_row : first_row + BLOCK]
        _find_intervals(values, conditions.cuts[own[1] :], own[2], 64 * own[3], intervals)
        for word in range(own[3], own[4]):
            occupied[word]["bits"] = conditions.always[word]
        if own[2] >= BLOCK:
            for row in range(len(values)):
                occupied[intervals[row] >> 6]["bits"] |= 1 << (intervals[row] & 63)
        missing = free
        for word in range(own[3], own[4]):
            occupied[word]["first"] = free
            free += bit_count(occupied[word]["bits"])
        masks[missing * MASK_BYTES : free * MASK_BYTES] = 0
        for row in range(len(values)):
            mask = mask_of(occupied, intervals[row], conditions.is_full)
            byte = np.uint64(mask * MASK_BYTES + row % MASK_BYTES)
            masks[byte] |= 1 << (row // MASK_BYTES)
        for mask in range(free - 2, missing, -1):
            choose_bits(masks, mask, mask, mask + 1, ALL_ROWS)
