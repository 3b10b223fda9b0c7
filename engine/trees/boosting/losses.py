"""Each loss's residuals and leaf values.

The bernoulli, poisson and adaboost losses need only the exponential of the link. Keeping that, and
multiplying it by each tree's step, spares an exponential for every row of every tree.
"""

import math

import numpy as np

from ...arrays import Array
from ...runtime.kernels import subkernel
from .histograms import choose_rows
from .state import ADABOOST, BERNOULLI, GAUSSIAN, LAPLACE, POISSON, Problem, Rows, Scratch, Team
from .team import combine

_POISSON_LINK_LIMIT = 19.0
_LINK_LIMIT = 300.0
_HIGHEST, _LOWEST = math.exp(_LINK_LIMIT), math.exp(-_LINK_LIMIT)


@subkernel
def _residual(loss: int, y: float, score: float) -> float:
    if loss == BERNOULLI:
        return (1.0 if y > 0 else -score) / (1 + score)
    if loss == LAPLACE:
        return 1.0 if y > score else -1.0
    if loss == ADABOOST:
        return 1 / score if y > 0 else -score
    return y - score


@subkernel
def _curvature(loss: int, y: float, score: float) -> float:
    if loss == BERNOULLI:
        return score / ((1 + score) * (1 + score))
    return 1 / score if loss == ADABOOST and y > 0 else score


@subkernel
def set_residuals(problem: Problem, rows: Rows, team: Team, scratch: Scratch) -> float:
    """Gives what a stored residual of 1 stands for: as little as lets every sum fit."""
    loss, y, score, weight, residual = problem.loss, rows.y, rows.score, rows.weight, rows.residual
    largest = 1.0
    if loss != BERNOULLI and loss != LAPLACE:
        bits = 0
        for row in range(len(y)):
            size = (
                max(y[row], score[row]) if loss == POISSON else _residual(loss, y[row], score[row])
            )
            bits = max(bits, np.float64(abs(size) if weight[row] else 0.0).view(np.int64))  # type: ignore[assignment]
        scratch.leaf_sums[0] = bits
        combine(team, scratch.leaf_sums[:1], True)
        largest = max(float(np.int64(scratch.leaf_sums[0]).view(np.float64)), 1e-150)
    # Stored weights sum to under 2**62, so weighted residuals do too.
    scale = 1 / largest
    for row in range(len(y)):
        residual[row] = int(weight[row] * (scale * _residual(loss, y[row], score[row])))
    return largest * problem.weight_unit / (1 << problem.count_bits)


@subkernel
def _weighted_median(rows: Rows, chosen: Array) -> float:
    """Of the chosen rows' errors, by quickselect."""
    total = 0
    for row in chosen:
        total += rows.weight[row]
    low, high, before, above = 0, len(chosen), 0, math.inf
    while True:
        middle = chosen[(low + high) // 2]
        pivot = rows.y[middle] - rows.score[middle]
        less, index, more, lighter, equal, following = low, low, high, 0, 0, above
        while index < more:
            row = chosen[index]
            error = rows.y[row] - rows.score[row]
            if error < pivot:
                chosen[index], chosen[less] = chosen[less], row
                less, index, lighter = less + 1, index + 1, lighter + rows.weight[row]
            elif error > pivot:
                more, following = more - 1, min(following, error)
                chosen[index], chosen[more] = chosen[more], row
            else:
                index, equal = index + 1, equal + rows.weight[row]
        through = before + lighter + equal
        if 2 * (before + lighter) >= total:
            high, above = less, pivot
        elif 2 * through < total:
            low, before = more, through
        else:
            return float(pivot if 2 * through > total else (pivot + following) / 2)


@subkernel
def set_leaf_values(
    problem: Problem,
    rows: Rows,
    team: Team,
    scratch: Scratch,
    nodes: Array,
    count: int,
    unit: float,
) -> None:
    loss, sums = problem.loss, scratch.leaf_sums
    curvatures, extremes = sums[:count], sums[count : 3 * count]
    scale = problem.weight_unit / (1 << problem.count_bits) / unit
    if loss != GAUSSIAN and loss != LAPLACE:
        _sum_curvatures(problem, rows, scale, curvatures)
        combine(team, curvatures, False)
    if loss == POISSON:
        extremes[:] = -(2**63 - 1)
        for row in range(len(rows.y)):
            if not rows.out_of_bag[row]:
                bits, at = np.float64(rows.score[row]).view(np.int64), 2 * rows.leaf[row]
                extremes[at], extremes[at + 1] = (
                    max(extremes[at], bits),
                    max(extremes[at + 1], -bits),
                )
        combine(team, extremes, True)
    for index in range(count):
        leaf, value = scratch.leaves[index], 0.0
        if leaf["weight"] == 0:
            pass
        elif loss == GAUSSIAN:
            value = leaf["residual"] / leaf["weight"] / scale
        elif loss == LAPLACE:
            value = _weighted_median(rows, rows.chosen[: choose_rows(rows, index)])
        elif curvatures[index] == 0:
            pass
        elif loss == POISSON:
            counted = leaf["residual"] + curvatures[index]
            value = math.log(counted / curvatures[index]) if counted > 0 else -1.0
            highest = np.int64(extremes[2 * index]).view(np.float64)
            lowest = np.int64(-extremes[2 * index + 1]).view(np.float64)
            value = min(value, _POISSON_LINK_LIMIT - math.log(highest))
            value = max(value, -_POISSON_LINK_LIMIT - math.log(lowest))
        else:
            value = min(max(leaf["residual"] / curvatures[index], -_LINK_LIMIT), _LINK_LIMIT)
        nodes[leaf["node"]]["value"] = value * problem.learning_rate


@subkernel
def _sum_curvatures(problem: Problem, rows: Rows, scale: float, sums: Array) -> None:
    # The residuals have served, so their array can hold the curvatures.
    loss, y, score, weight, stored = problem.loss, rows.y, rows.score, rows.weight, rows.residual
    for row in range(len(y)):
        curvature = int(weight[row] * (scale * _curvature(loss, y[row], score[row])))
        stored[row] = 0 if rows.out_of_bag[row] else curvature
    sums[:] = 0
    for row in range(len(y)):
        sums[rows.leaf[row]] += stored[row]


@subkernel
def add_tree(problem: Problem, rows: Rows, scratch: Scratch, nodes: Array, count: int) -> None:
    additive = problem.loss == GAUSSIAN or problem.loss == LAPLACE
    steps, score, leaf = scratch.leaf_steps, rows.score, rows.leaf
    for index in range(count):
        value = nodes[scratch.leaves[index]["node"]]["value"]
        steps[index] = value if additive else math.exp(value)
    for row in range(len(score)):
        step = steps[leaf[row]]
        score[row] = (
            score[row] + step if additive else min(max(score[row] * step, _LOWEST), _HIGHEST)
        )
