"""Finding a leaf's best split in its histogram.

As in gbm, a numeric cut lies midway between neighbouring values. Levels are cut in order of mean
residual, and a level absent from the node goes right. A tie goes to the first predictor, then the
lowest cut.
"""

from typing import Any

from ...arrays import Array
from ...runtime.kernels import subkernel
from .scans import LANES, peak_gain
from .state import Problem, Scratch

# Gains closer than this are a tie, which goes to the first predictor and then the lowest cut.
TIE = 1 + 1e-11


@subkernel
def row_count(problem: Problem, weight: int) -> int:
    return weight & ((1 << problem.count_bits) - 1)


@subkernel
def _gain(left: int, left_weight: int, both: int, weight: int) -> float:
    """The fall in squared error from parting some rows from the rest, times the weight of all."""
    lean = float(left) * float(weight) - float(both) * float(left_weight)
    return lean * lean / (float(left_weight) * float(weight - left_weight))


@subkernel
def first_with(problem: Problem, sums: Array, rows: int) -> int:
    """The first bin by which `rows` rows have been counted."""
    low, size = 0, len(sums) // 2
    while size:  # as many steps whatever the answer, so that no branch is mispredicted
        half = size // 2
        low += (size - half) * (row_count(problem, sums[2 * (low + half) + 1]) < rows)
        size = half
    return low


@subkernel
def order_levels(scratch: Scratch, sums: Array) -> int:
    """Restate running sums with the levels present in order of mean residual. Gives their size."""
    order, means = scratch.level_order, scratch.level_means
    present = residual = weight = 0
    for level in range(len(sums) // 2):
        if sums[2 * level + 1] != weight:
            means[level] = (sums[2 * level] - residual) / (sums[2 * level + 1] - weight)
            place = present
            while place and means[order[place - 1]] > means[level]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = level
            present += 1
        residual, weight = sums[2 * level], sums[2 * level + 1]
    residual = weight = 0
    for place in range(present):
        level = order[place]
        residual += sums[2 * level] - (sums[2 * level - 2] if level else 0)
        weight += sums[2 * level + 1] - (sums[2 * level - 1] if level else 0)
        scratch.level_sums[2 * place], scratch.level_sums[2 * place + 1] = residual, weight
    return 2 * present


@subkernel
def _allowed(problem: Problem, sums: Array) -> tuple[int, int]:
    """The bins after which a cut leaves enough rows on each side."""
    rows = row_count(problem, sums[-1]) if len(sums) else 0
    first = first_with(problem, sums, problem.min_node_size)
    return first, max(first, first_with(problem, sums, rows - problem.min_node_size + 1))


@subkernel
def best_cut(problem: Problem, sums: Array, leaf: Any) -> int:
    """The last bin that goes left."""
    (first, end), direction = _allowed(problem, sums), problem.directions[leaf["predictor"]]
    peak, step = leaf["peak"], LANES * LANES
    while step:
        last = first + step
        if last < end and peak_gain(sums, first, last, direction, peak) * TIE < peak:
            first = last
        else:
            step //= LANES
    return first


@subkernel
def find_split(problem: Problem, scratch: Scratch, leaf: Any) -> None:
    if row_count(problem, leaf["weight"]) < 2 * problem.min_node_size:
        return
    histogram, starts = scratch.histograms[leaf["histogram"]], problem.bin_starts
    for predictor in range(len(problem.level_counts)):
        sums = histogram[2 * starts[predictor] : 2 * starts[predictor + 1] - 2]  # but for missing
        if problem.level_counts[predictor]:
            sums = scratch.level_sums[: order_levels(scratch, sums)]
        first, end = _allowed(problem, sums)
        if first == end:
            continue
        of_gaps, both, weight = 0.0, leaf["residual"], leaf["weight"]
        if sums[-1] != weight:
            of_gaps = _gain(sums[-2], sums[-1], both, weight) / weight
        bar = (leaf["gain"] - of_gaps) * sums[-1]
        peak = peak_gain(sums, first, end, problem.directions[predictor], bar)
        gain = peak / sums[-1] + of_gaps
        if peak and gain > leaf["gain"] * TIE:
            leaf["gain"], leaf["peak"], leaf["predictor"] = gain, peak, predictor
