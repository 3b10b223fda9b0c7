"""Partial dependence of trees, by walking them as Friedman (2001) describes."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, Floats, Ints
from ..runtime.kernels import kernel, subkernel
from .nodes import LEAF, NUMERIC, Trees

_NOT_HELD = -1

# A node still to visit, with the points that reach it and the share of the sites that do.
_VISIT = np.dtype([("share", "f8"), ("node", "i8"), ("first", "i8"), ("end", "i8")])


def dependence_sum(trees: Trees, held: Sequence[int], points: Floats, predictors: int) -> Floats:
    """Summed over the trees, for each point. `points` is (held predictors, points)."""
    count = points.shape[1]
    row_of = np.full(predictors, _NOT_HELD, np.int32)
    row_of[list(held)] = np.arange(len(held))
    total = np.zeros(count)
    stack = np.empty(np.diff(trees.starts).max(), _VISIT)
    arrays = trees.nodes, trees.starts, trees.level_sets
    _add_trees(*arrays, row_of, np.array(points, order="C"), np.arange(count), stack, total)
    return total


@subkernel
def child_for(nodes: Array, index: int, sets: Array, value: float) -> int:
    """Numbered from the tree's root."""
    node = nodes[index]
    if value != value:
        child: int = node["missing"]
    elif node["level_set"] == NUMERIC:
        child = node["left"] + (value >= node["cut"])
    else:
        level = int(value)
        child = node["left"] + 1 - (sets[node["level_set"], level >> 3] >> (level & 7) & 1)
    return child


@subkernel
def _push(stack: Array, size: int, node: int, share: float, first: int, end: int) -> int:
    visit = stack[size]
    visit["node"], visit["share"], visit["first"], visit["end"] = node, share, first, end
    return size + 1


@kernel
def _add_trees(
    nodes: Array,
    starts: Ints,
    sets: Array,
    row_of: Ints,
    points: Floats,
    order: Array,
    stack: Array,
    total: Floats,
) -> None:
    """All points go down together, as a span of `order` that is parted at each held predictor."""
    everywhere = 0.0
    for root in starts[:-1]:
        size = _push(stack, 0, int(root), 1.0, 0, len(order))
        while size:
            size -= 1
            index, share = stack[size]["node"], stack[size]["share"]
            first, end = stack[size]["first"], stack[size]["end"]
            node = nodes[index]
            left = root + node["left"]
            if node["predictor"] == LEAF:
                if end - first == len(order):
                    everywhere += share * node["value"]
                    continue
                for point in order[first:end]:
                    total[point] += share * node["value"]
            elif row_of[node["predictor"]] == _NOT_HELD:
                both = nodes[left]["weight"] + nodes[left + 1]["weight"]
                for child in range(left, left + 2):
                    size = _push(
                        stack, size, child, share * nodes[child]["weight"] / both, first, end
                    )
            else:
                values = points[row_of[node["predictor"]]]
                for child in range(left, left + 3):
                    split = first
                    for place in range(first, end):
                        if root + child_for(nodes, index, sets, values[order[place]]) == child:
                            order[place], order[split] = order[split], order[place]
                            split += 1
                    if split > first:
                        size = _push(stack, size, child, share, first, split)
                    first = split
    for point in range(len(total)):
        total[point] += everywhere
