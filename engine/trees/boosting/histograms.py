"""Summing a leaf's residuals and weights by bin."""

import numpy as np

from ...arrays import Array, Ints
from ...runtime.intrinsics import MATCH_WIDTH, add_pair, bit_count, lowest_bit, matches, prefetch
from ...runtime.kernels import subkernel
from .scans import accumulate
from .state import Problem, Rows, Team
from .team import combine

_AHEAD = 16
_AT_ONCE = 4
# Room that the list of rows needs past its end, for look-ahead and blind writes.
LIST_SLACK = MATCH_WIDTH + _AHEAD


@subkernel
def choose_rows(rows: Rows, leaf: int) -> int:
    """List in `rows.chosen` the rows of a leaf that are in the bag, and count them."""
    chosen, count = rows.chosen, 0
    for first in range(0, len(rows.y), MATCH_WIDTH):
        bits = matches(rows.leaf, first, leaf) & matches(rows.out_of_bag, first, 0)
        end = count + bit_count(bits)
        while True:  # writing a few too many is cheaper than a branch for each
            for extra in range(_AT_ONCE):
                chosen[np.uint64(count + extra)] = first + lowest_bit(bits)
                bits &= bits - 1
            count += _AT_ONCE
            if not bits:
                break
        count = end
    return count


@subkernel
def _add_rows(codes: Array, starts: Ints, rows: Rows, chosen: Array, histogram: Array) -> None:
    width = len(starts) - 1
    codes = codes[rows.first * width :]
    for index in range(0, len(chosen) - 1, 2):
        for ahead in (rows.chosen[index + _AHEAD], rows.chosen[index + _AHEAD + 1]):
            prefetch(codes, ahead * width)
            prefetch(codes, ahead * width + width - 1)
            prefetch(rows.residual, ahead)
            prefetch(rows.weight, ahead)
        one, other = chosen[index], chosen[index + 1]
        ones, others = codes[one * width :], codes[other * width :]
        one_residual, one_weight = rows.residual[one], rows.weight[one]
        other_residual, other_weight = rows.residual[other], rows.weight[other]
        for predictor in range(width):
            start = starts[predictor]
            add_pair(histogram, 2 * (start + ones[predictor]), one_residual, one_weight)
            add_pair(histogram, 2 * (start + others[predictor]), other_residual, other_weight)
    if len(chosen) % 2:
        last = chosen[-1]
        for predictor in range(width):
            cell = 2 * (starts[predictor] + codes[last * width + predictor])
            add_pair(histogram, cell, rows.residual[last], rows.weight[last])


@subkernel
def build_histogram(
    problem: Problem, rows: Rows, team: Team, leaf: int, histogram: Array, parent: Array
) -> None:
    """Also subtracts it from `parent`, unless that is empty."""
    histogram[:] = 0
    chosen, starts = rows.chosen[: choose_rows(rows, leaf)], problem.bin_starts
    if problem.wide:
        _add_rows(problem.by_row.view(np.uint16), starts, rows, chosen, histogram)
    else:
        _add_rows(problem.by_row, starts, rows, chosen, histogram)
    combine(team, histogram, False)
    # Running sums subtract as well as plain ones do, and leave the search with independent steps.
    # Every predictor's bins have the same total, so taking that off starts the next from zero.
    residual = weight = 0
    for cell in range(starts[1]):
        residual, weight = residual + histogram[2 * cell], weight + histogram[2 * cell + 1]
    for predictor in range(1, len(starts) - 1):
        add_pair(histogram, 2 * starts[predictor], -residual, -weight)
    accumulate(histogram, parent)
