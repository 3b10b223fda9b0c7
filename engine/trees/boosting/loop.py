"""The boosting loop: draw a bag, grow a tree, settle its values, add it.

It starts from the constant with the least loss. A bag is drawn without replacement, and above 5,000
rows in equal shares from each 16,384. Each leaf gets the value that its loss calls for, and a
missing child with too few rows takes the mean of its siblings.
"""

import math

from ...arrays import Array
from ...runtime.intrinsics import random_bits
from ...runtime.kernels import kernel, subkernel
from ..nodes import LEAF
from .grower import grow
from .losses import add_tree, set_leaf_values, set_residuals
from .state import DRAW_BLOCK, OUT_OF_BAG, Grown, Problem, Rows, Scratch, Team


@subkernel
def _draw_bag(problem: Problem, rows: Rows, tree: int) -> None:
    """Selection sampling: each row is taken with the chance that leaves exactly enough."""
    for first in range(0, len(rows.y), DRAW_BLOCK):
        block = (rows.first + first) // DRAW_BLOCK
        before, through = problem.fitted_before[block], problem.fitted_before[block + 1]
        needed = int(through * problem.bag_fraction) - int(before * problem.bag_fraction)
        left, counter = through - before, problem.seed + (tree << 32) + rows.first + first
        weight, out = rows.weight[first : first + DRAW_BLOCK], rows.out_of_bag[first:]
        if needed == left:
            for row in range(len(weight)):
                out[row] = 0 if weight[row] else OUT_OF_BAG
            continue
        for row in range(len(weight)):
            fitted = weight[row] != 0
            taken = fitted & (random_bits(counter + row) * left >> 32 < needed)
            out[row] = taken - 1
            needed, left = needed - taken, left - fitted


@subkernel
def _average_upwards(problem: Problem, scratch: Scratch, nodes: Array) -> None:
    """Give each inner node, and each missing child with too few rows, the mean of the others."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node["predictor"] == LEAF:
            continue
        thin = scratch.node_rows[node["missing"]] < problem.min_node_size
        total = weight = 0.0
        for child in range(node["left"], node["missing"] + 1 - thin):
            total += nodes[child]["value"] * nodes[child]["weight"]
            weight += nodes[child]["weight"]
        node["value"] = total / weight
        if thin:
            nodes[node["missing"]]["value"] = node["value"]


@subkernel
def _hold_monotone(problem: Problem, scratch: Scratch, nodes: Array) -> None:
    """Keep every leaf on one side of a constrained split from crossing any on the other."""
    low, high = scratch.bounds[0], scratch.bounds[1]
    low[0], high[0] = -math.inf, math.inf
    for index in range(len(nodes)):
        node = nodes[index]
        node["value"] = min(max(node["value"], low[index]), high[index])
        if node["predictor"] == LEAF:
            continue
        left, direction = node["left"], problem.directions[node["predictor"]]
        for child in range(left, left + 3):
            low[child], high[child] = low[index], high[index]
        if direction:
            middle = (nodes[left]["value"] + nodes[left + 1]["value"]) / 2
            lower, upper = (left, left + 1) if direction > 0 else (left + 1, left)
            high[lower] = low[upper] = min(max(middle, low[index]), high[index])


@kernel
def boost(
    problem: Problem, rows: Rows, team: Team, scratch: Scratch, grown: Grown, first_tree: int
) -> None:
    constrained = False
    for direction in problem.directions:
        constrained |= direction != 0
    for tree in range(len(grown.sizes)):
        _draw_bag(problem, rows, first_tree + tree)
        unit = set_residuals(problem, rows, team, scratch)
        splits = grow(problem, rows, team, scratch, grown, tree, unit)
        grown.sizes[tree] = 3 * splits + 1
        nodes = grown.nodes[tree][: 3 * splits + 1]
        set_leaf_values(problem, rows, team, scratch, nodes, 2 * splits + 1, unit)
        _average_upwards(problem, scratch, nodes)
        if constrained:
            _hold_monotone(problem, scratch, nodes)
            _average_upwards(problem, scratch, nodes)
        add_tree(problem, rows, scratch, nodes, 2 * splits + 1)
