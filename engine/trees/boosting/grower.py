"""Growing one tree, best split first.

Every row, in the bag or not, carries the id of its leaf. A left child keeps its parent's id.
"""

from typing import Any

import numpy as np

from ...arrays import Array
from ...runtime.kernels import subkernel
from ..nodes import LEAF, NUMERIC
from .histograms import build_histogram
from .splitting import TIE, best_cut, find_split, first_with, order_levels, row_count
from .state import Grown, Problem, Rows, Scratch, Team


@subkernel
def _open_leaf(
    problem: Problem,
    scratch: Scratch,
    nodes: Array,
    leaf: Any,
    node: int,
    residual: int,
    weight: int,
) -> None:
    leaf["gain"], leaf["node"], leaf["residual"], leaf["weight"] = 0.0, node, residual, weight
    scratch.node_rows[node] = row_count(problem, weight)
    nodes[node]["predictor"], nodes[node]["level_set"] = LEAF, NUMERIC
    nodes[node]["weight"] = (weight >> problem.count_bits) * problem.weight_unit


@subkernel
def _place_cut(problem: Problem, sums: Array, predictor: int, last: int) -> tuple[float, int]:
    """The midpoint between the leaf's neighbouring values, and the last bin below it."""
    start = problem.bin_starts[predictor]
    lowest, highest = problem.lowest[start:], problem.highest[start:]
    following = first_with(problem, sums, row_count(problem, sums[2 * last + 1]) + 1)
    cut = (highest[last] + lowest[following]) / 2
    while highest[last + 1] < cut:
        last += 1
    # No bin may straddle the cut, and a midpoint of adjacent doubles may round down.
    return (cut if highest[last] < cut <= lowest[last + 1] else lowest[last + 1]), last


@subkernel
def _route(codes: Array, last: Any, missing: Any, leaves: Array, parent: int, right: int) -> None:
    parent_id, right_id, missing_id = np.uint8(parent), np.uint8(right), np.uint8(right + 1)
    for row in range(len(codes)):
        child = right_id if codes[row] > last else parent_id
        child = missing_id if codes[row] == missing else child
        leaves[row] = child if leaves[row] == parent_id else leaves[row]


@subkernel
def _route_levels(codes: Array, child_of: Array, leaves: Array, parent: int) -> None:
    for row in range(len(codes)):
        child = child_of[codes[row]]
        leaves[row] = child if leaves[row] == parent else leaves[row]


@subkernel
def _split(
    problem: Problem, rows: Rows, scratch: Scratch, grown: Grown, tree: int, made: int, parent: int
) -> None:
    nodes, leaf = grown.nodes[tree], scratch.leaves[parent]
    predictor, node, right = leaf["predictor"], nodes[leaf["node"]], 2 * made + 1
    node["predictor"], node["left"], node["missing"] = predictor, 3 * made + 1, 3 * made + 3
    start = problem.bin_starts[predictor]
    missing = problem.bin_starts[predictor + 1] - start - 1
    sums = scratch.histograms[leaf["histogram"]][2 * start : 2 * (start + missing)]
    if problem.level_counts[predictor]:
        sums = scratch.level_sums[: order_levels(scratch, sums)]
    last = best_cut(problem, sums, leaf)
    left, left_weight = sums[2 * last], sums[2 * last + 1]

    first, end = rows.first, rows.first + len(rows.y)
    codes = problem.by_predictor[predictor]
    if problem.level_counts[predictor]:
        node["level_set"] = tree * (len(nodes) // 3) + made
        child_of = scratch.level_child
        child_of[:missing] = right
        child_of[missing] = right + 1
        for level in scratch.level_order[: last + 1]:
            child_of[level] = parent
            grown.level_sets[node["level_set"], level >> 3] |= 1 << (level & 7)
        if problem.wide:
            _route_levels(codes[2 * first : 2 * end].view(np.uint16), child_of, rows.leaf, parent)
        else:
            _route_levels(codes[first:end], child_of, rows.leaf, parent)
    else:
        node["cut"], last = _place_cut(problem, sums, predictor, last)
        if problem.wide:
            wide = codes[2 * first : 2 * end].view(np.uint16)
            _route(wide, np.uint16(last), np.uint16(missing), rows.leaf, parent, right)
        else:
            _route(codes[first:end], np.uint8(last), np.uint8(missing), rows.leaf, parent, right)

    children = (
        (parent, left, left_weight),
        (right, sums[-2] - left, sums[-1] - left_weight),
        (right + 1, leaf["residual"] - sums[-2], leaf["weight"] - sums[-1]),
    )
    for place, (child, residual, weight) in enumerate(children):
        _open_leaf(
            problem, scratch, nodes, scratch.leaves[child], node["left"] + place, residual, weight
        )


@subkernel
def _search_children(
    problem: Problem, rows: Rows, team: Team, scratch: Scratch, parent: int, right: int
) -> None:
    """The largest child inherits the parent's histogram, less those of the other two."""
    leaves, children = scratch.leaves, (parent, right, right + 1)
    inherited, free, largest, most = leaves[parent]["histogram"], right, parent, 0
    for child in children:
        if row_count(problem, leaves[child]["weight"]) > most:
            largest, most = child, row_count(problem, leaves[child]["weight"])
    if most < 2 * problem.min_node_size:
        return
    for child in children:
        if child != largest and leaves[child]["weight"]:
            leaves[child]["histogram"] = free
            own, above = scratch.histograms[free], scratch.histograms[inherited]
            build_histogram(problem, rows, team, child, own, above)
            find_split(problem, scratch, leaves[child])
            free += 1
    leaves[largest]["histogram"] = inherited
    find_split(problem, scratch, leaves[largest])


@subkernel
def grow(
    problem: Problem, rows: Rows, team: Team, scratch: Scratch, grown: Grown, tree: int, unit: float
) -> int:
    """Gives the number of splits made. `unit` is what a stored residual of 1 stands for."""
    leaves, nodes, root = scratch.leaves, grown.nodes[tree], 0
    rows.leaf[:] = 0
    histogram, end = scratch.histograms[0], 2 * problem.bin_starts[1]
    build_histogram(problem, rows, team, root, histogram, histogram[:0])
    _open_leaf(problem, scratch, nodes, leaves[0], root, histogram[end - 2], histogram[end - 1])
    leaves[0]["histogram"] = 0
    find_split(problem, scratch, leaves[0])
    gain_unit = unit * unit * (1 << problem.count_bits) / problem.weight_unit
    splits = len(nodes) // 3
    for made in range(splits):
        best = root
        for leaf in range(2 * made + 1):
            best = leaf if leaves[leaf]["gain"] > leaves[best]["gain"] * TIE else best
        if leaves[best]["gain"] == 0:
            return made
        grown.gains[leaves[best]["predictor"]] += leaves[best]["gain"] * gain_unit
        _split(problem, rows, scratch, grown, tree, made, best)
        if made + 1 < splits:
            _search_children(problem, rows, team, scratch, best, 2 * made + 1)
    return splits
