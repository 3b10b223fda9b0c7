"""Each predictor's contribution to a prediction: exact Shapley values for trees (TreeSHAP).

A predictor that is left out of a coalition sends a row down every child, by training weight. For
one leaf, let z be the share of the weight that passes a predictor's splits on the way there, and o
be 1 if the row passes them and 0 if not. That predictor's Shapley value is the leaf's value times

    (o - z) * the integral over t in [0, 1] of the product, over the others, of z (1 - t) + o t.

The product is a polynomial, so Gauss-Legendre quadrature is exact. It is built on the way down a
tree and summed on the way up, so that a row costs nodes times depth.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Floats, Ints, on_cache_line
from ..runtime.intrinsics import MATCH_WIDTH, matches
from ..runtime.kernels import kernel, subkernel
from ..runtime.threads import parallel_map, spans
from . import crediting
from .crediting import GROUP
from .nodes import LEAF
from .packed import PackedTrees
from .stepping import side_for

_BLOCK = 512
_HEADROOM = 64  # a value, and each term of one, can be many times the largest leaf
_ENTER, _LEAF, _LEAVE = range(3)

_STEP = np.dtype(
    [
        ("node", "i8"),
        ("next", "i8"),  # the side to enter next
        ("predictor", "i8"),  # of the split that led here
        ("earlier", "i8"),  # the depth that its previous split led to, or 0
        ("share", "f8"),  # z
        ("cover", "f8"),  # the share of all the weight
    ]
)


class _Path(NamedTuple):
    """From the root to the node in hand, for a block of rows. From `steps` on, each is by depth."""

    t: Floats
    w: Floats
    total: Floats  # over the leaves so far, of value times product: (groups, points, GROUP)
    steps: Array
    sides: Array  # that each row takes
    passes: Array  # o: for each group, a bit for each row
    factors: Floats  # (points, factors)
    products: Floats  # as `total`


class Shapley:
    """The values of some trees, as whole numbers of `unit`, so that they add up in any order."""

    def __init__(self, trees: PackedTrees, predictor_count: int) -> None:
        self.trees, self.unit = trees, trees.unit * _HEADROOM
        depths = np.zeros(np.diff(trees.starts).max(), np.int32)
        self._depth = _deepest(trees.nodes, trees.starts, depths)
        points = max(1, (min(self._depth, predictor_count) + 1) // 2)
        t, w = np.polynomial.legendre.leggauss(points)
        self._t, self._w = (t + 1) / 2, w / 2 / self.unit
        # The mean of the trees' sum, from which the values start.
        self.expected = self.of_block(np.arange(len(trees)), np.empty((predictor_count, 0)))[1]

    def of(self, chosen: Array, matrix: Floats) -> Array:
        """Summed over the trees numbered in `chosen`: (predictors, rows)."""
        parts = spans(matrix.shape[1], _BLOCK) or [slice(0)]
        blocks = parallel_map(lambda rows: self.of_block(chosen, matrix[:, rows])[0], parts)
        return np.concatenate(blocks, axis=1)

    def of_block(self, chosen: Array, matrix: Floats) -> tuple[Array, float]:
        """The same for a few rows, and the mean of those trees' sum."""
        trees, depths, rows = self.trees, self._depth + 1, matrix.shape[1]
        groups, points = -(-rows // GROUP), len(self._t)
        padded = np.zeros((len(matrix), groups * GROUP))
        padded[:, :rows] = matrix
        shape = (depths + 1, groups, points, GROUP)
        room = on_cache_line(8 * math.prod(shape)).view(np.float64).reshape(shape)
        room[1] = 1.0
        path = _Path(
            self._t,
            self._w,
            room[0],
            np.zeros(depths, _STEP),
            np.zeros((depths, groups * GROUP + MATCH_WIDTH), np.uint8),
            np.full((depths, groups), -1, np.int32),
            np.empty((depths, points, len(crediting.FACTORS))),
            room[1:],
        )
        values, roots = np.zeros(padded.shape, np.int64), trees.starts[chosen]
        mean = _add_trees(trees.nodes, trees.weights, roots, trees.level_sets, padded, path, values)
        return values[:, :rows], mean


@kernel
def _deepest(nodes: Array, starts: Ints, depths: Ints) -> int:
    deepest = 0
    for tree in range(len(starts) - 1):
        for index in range(starts[tree + 1] - starts[tree]):
            node = nodes[starts[tree] + index]
            if node["predictor"] != LEAF:
                below = depths[index] + 1
                left = index + node["left"]
                depths[left] = depths[left + 1] = depths[left + node["missing"]] = below
                deepest = max(deepest, below)
    return deepest


@subkernel
def _find_sides(node: Any, sets: Array, column: Floats, sides: Array) -> None:
    if node["by_level"]:
        for row in range(len(column)):
            sides[row] = side_for(node, sets, column[row])
    else:
        cut, missing = node["number"], node["missing"]
        for row in range(len(column)):
            sides[row] = (column[row] >= cut) + missing * (column[row] != column[row])


@subkernel
def _branch(path: _Path, depth: int, side: int, predictor: int, share: float, value: float) -> bool:
    """Describe the step down to `depth`. False if neither any weight nor any row goes that way."""
    step, earlier, taken = path.steps[depth], depth - 1, 0
    while earlier and path.steps[earlier]["predictor"] != predictor:
        earlier -= 1
    sides, passed, passes = path.sides[depth - 1], path.passes[earlier], path.passes[depth]
    for group in range(len(passes)):
        passes[group] = passed[group] & matches(sides, group * GROUP, side)
        taken |= passes[group]
    before = path.steps[earlier]["share"]
    step["predictor"], step["earlier"], step["share"] = predictor, earlier, before * share
    step["cover"], z = path.steps[depth - 1]["cover"] * share, before * share
    for point in range(len(path.t)):
        t, w, factors = path.t[point], path.w[point], path.factors[depth, point]
        old, new = 1 / (before * (1 - t) + t), z * (1 - t) + t
        factors[crediting.TAKEN] = value * new * old
        factors[crediting.FAILED] = value * z * (1 - t) * old
        factors[crediting.FAILED_ABOVE] = value * share
        # Less what the predictor's earlier split will be credited for the same leaves.
        factors[crediting.CREDIT_IF_TAKEN] = w * ((1 - z) / new - (1 - before) * old)
        factors[crediting.CREDIT_IF_FAILED] = w * (-1 / (1 - t) - (1 - before) * old)
    return share != 0 or taken != 0


@subkernel
def _move(path: _Path, depth: int, move: int, values: Array) -> None:
    step, factors = path.steps[depth], path.factors[depth]
    passes, passed = path.passes[depth], path.passes[step["earlier"]]
    above, below, credit = path.products[depth - 1], path.products[depth], values[step["predictor"]]
    for group in range(len(passes)):
        arrays = above[group], below[group], path.total[group], factors
        taken, open_above, rows = passes[group], passed[group], credit[group * GROUP :]
        if move == _ENTER:
            crediting.enter(*arrays, taken, open_above, rows)
        elif move == _LEAF:
            crediting.visit_leaf(*arrays, taken, open_above, rows)
        else:
            crediting.leave(*arrays, taken, open_above, rows)


@kernel
def _add_trees(
    nodes: Array,
    weights: Floats,
    roots: Ints,
    sets: Array,
    matrix: Floats,
    path: _Path,
    values: Array,
) -> float:
    expected, top = 0.0, path.steps[0]
    top["share"] = top["cover"] = 1.0
    for root in roots:
        top["node"], top["next"], depth = root, 0, 0
        path.total.fill(0.0)
        while True:
            step = path.steps[depth]
            node, side = nodes[step["node"]], step["next"]
            left, last = step["node"] + node["left"], max(1, node["missing"])
            if node["predictor"] == LEAF:  # the root
                expected += node["number"]
                break
            if side > last:
                if not depth:
                    break
                _move(path, depth, _LEAVE, values)
                depth -= 1
                continue
            if not side:
                _find_sides(node, sets, matrix[node["predictor"]], path.sides[depth])
            step["next"], child, below = side + 1, nodes[left + side], path.steps[depth + 1]
            weight = weights[left] + weights[left + 1] + (last - 1) * weights[left + last]
            is_leaf = child["predictor"] == LEAF
            share, value = weights[left + side] / weight, child["number"] if is_leaf else 1.0
            if _branch(path, depth + 1, side, node["predictor"], share, value):
                _move(path, depth + 1, _LEAF if is_leaf else _ENTER, values)
                below["node"], below["next"] = left + side, 0
                expected += is_leaf * below["cover"] * value
                depth += not is_leaf
    return expected
