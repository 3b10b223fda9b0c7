"""Partial dependence of trees, by walking them as Friedman (2001) describes."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, Floats, Ints
from ..runtime.kernels import kernel, subkernel
from .nodes import LEAF
from .packed import PackedTrees
from .stepping import side_for

_NOT_HELD = -1

# A node still to visit, with the points that reach it and the share of the sites that do.
_VISIT = np.dtype([("share", "f8"), ("node", "i8"), ("first", "i8"), ("end", "i8")])


def dependence_sum(
    trees: PackedTrees, held: Sequence[int], points: Floats, predictors: int
) -> Floats:
    """Summed over the trees, for each point. `points` is (held predictors, points)."""
    count = points.shape[1]
    row_of = np.full(predictors, _NOT_HELD, np.int32)
    row_of[list(held)] = np.arange(len(held))
    total = np.zeros(count)
    stack = np.empty(np.diff(trees.starts).max(), _VISIT)
    arrays = trees.nodes, np.asarray(trees.weights, float), trees.starts, trees.level_sets
    _add_trees(*arrays, row_of, np.array(points, order="C"), np.arange(count), stack, total)
    return total


@subkernel
def _push(stack: Array, size: int, node: int, share: float, first: int, end: int) -> int:
    visit = stack[size]
    visit["node"], visit["share"], visit["first"], visit["end"] = node, share, first, end
    return size + 1


@kernel
def _add_trees(
    nodes: Array,
    weights: Floats,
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
            left = index + node["left"]
            if node["predictor"] == LEAF:
                if end - first == len(order):
                    everywhere += share * node["number"]
                    continue
                for point in order[first:end]:
                    total[point] += share * node["number"]
            elif row_of[node["predictor"]] == _NOT_HELD:
                both = weights[left] + weights[left + 1]
                for child in range(left, left + 2):
                    size = _push(stack, size, child, share * weights[child] / both, first, end)
            else:
                values = points[row_of[node["predictor"]]]
                for child in range(left, left + 3):
                    split = first
                    for place in range(first, end):
                        if left + side_for(node, sets, values[order[place]]) == child:
                            order[place], order[split] = order[split], order[place]
                            split += 1
                    if split > first:
                        size = _push(stack, size, child, share, first, split)
                    first = split
    for point in range(len(total)):
        total[point] += everywhere
