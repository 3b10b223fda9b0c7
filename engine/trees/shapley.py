"""Each predictor's contribution to a prediction: exact Shapley values for trees (TreeSHAP).

A tree is a sum of boxes: a node's box holds the rows that reach it, and adds its level less its
parent's. A leaf's level is its value. The others are free, and are set so that few boxes add
anything.

A predictor that is left out of a coalition sends a row down every child, by training weight. For
one box, let z be the share of the weight that passes a predictor's splits on the way there, and o
be 1 if the row passes them and 0 if not. That predictor's Shapley value is what the box adds, times

    (o - z) * the integral over t in [0, 1] of the product, over the others, of z (1 - t) + o t.

The product is a polynomial, so Gauss-Legendre quadrature is exact, with half as many points as the
box has predictors.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Floats, Ints, on_cache_line
from ..runtime.kernels import kernel, subkernel
from ..runtime.threads import free_threads, parallel_map, spans
from .crediting import CREDIT, FACTOR, GROUP, POINTS_AT_ONCE, WORD, at_least, credit_box
from .nodes import LEAF
from .packed import PackedTrees
from .stepping import side_for

_FEWEST_ROWS, _MOST_ROWS = 256, 2_048  # in a block, for which each box is worked out anew
_HEADROOM = 64  # a value, and each term of one, can be many times the largest leaf

_STEP = np.dtype(
    [
        ("node", "i8"),
        ("next", "i8"),  # the side to enter next
        ("predictor", "i8"),  # of the split that led here
        ("earlier", "i8"),  # the depth that its previous split led to, or 0
        ("share", "f8"),  # z
        ("cover", "f8"),  # the share of all the weight
        ("level", "f8"),
    ]
)


class _Work(NamedTuple):
    """For a block of rows. Sets of rows are words of bits."""

    rules: Floats  # for each number of points: t, and the weights
    groups: int
    matrix: Floats
    gaps: Array  # for each predictor
    sums: Floats  # as `matrix`, for the tree in hand
    latest: Array  # for each predictor: the depth that its last split led to, or 0
    is_used: Array  # for each predictor, by the tree in hand
    levels: Floats  # for each of its nodes, the lowest and highest that are best
    steps: Array  # by depth, from the root to the node in hand; so are the next two
    right: Array  # the rows that the split there sends right, gaps apart
    passes: Array  # o
    shares: Floats  # z, for the box in hand; `credit_box` reads the next two
    factors: Floats
    places: Array


class Shapley:
    """The values of some trees, as whole numbers of `unit`, so that they add up in any order."""

    def __init__(self, trees: PackedTrees, predictor_count: int) -> None:
        self.trees, self.unit = trees, trees.unit * _HEADROOM
        self._largest = np.diff(trees.starts).max()
        self._depth = _deepest(trees.nodes, trees.starts, np.zeros(self._largest, np.int32))
        most = (min(self._depth, predictor_count) + 1) // 2
        self._rules = np.zeros((most + 1, 2, most))
        for points in range(1, most + 1):
            t, w = np.polynomial.legendre.leggauss(points)
            self._rules[points, :, :points] = (t + 1) / 2, w / 2
        # The mean of the trees' sum, from which the values start.
        self.expected = self.of_block(np.arange(len(trees)), np.empty((predictor_count, 0)))[1]

    def of(self, chosen: Array, matrix: Floats) -> Array:
        """Summed over the trees numbered in `chosen`: (predictors, rows)."""
        size = min(max(-(-matrix.shape[1] // free_threads()), _FEWEST_ROWS), _MOST_ROWS)
        parts = spans(matrix.shape[1], size) or [slice(0)]
        blocks = parallel_map(lambda rows: self.of_block(chosen, matrix[:, rows])[0], parts)
        return np.concatenate(blocks, axis=1)

    def of_block(self, chosen: Array, matrix: Floats) -> tuple[Array, float]:
        """The same for a few rows, and the mean of those trees' sum."""
        trees, depths, (predictors, rows) = self.trees, self._depth + 1, matrix.shape
        words = -(-rows // WORD) | 1  # odd, or all predictors would compete for a few cache lines
        shape = (2, predictors, words * WORD)
        room = on_cache_line(8 * math.prod(shape)).view(np.float64).reshape(shape)
        room[:], room[0, :, :rows] = 0.0, matrix
        work = _Work(
            self._rules,
            -(-rows // GROUP),
            room[0],
            np.packbits(np.isnan(room[0]), axis=1, bitorder="little").view("<i8"),
            room[1],
            np.zeros(predictors, np.int64),
            np.zeros(predictors, bool),
            np.empty((self._largest, 2)),
            np.zeros(depths, _STEP),
            np.empty((depths, words), np.int64),
            np.full((depths, words), -1, np.int64),
            np.empty(depths),
            np.empty((depths, 2, POINTS_AT_ONCE)),
            np.empty((depths, 2), np.int64),
        )
        values = np.zeros(shape[1:], np.int64)
        weights, ends = np.asarray(trees.weights, float), trees.starts[np.c_[chosen, chosen + 1]]
        mean = _add_trees(trees.nodes, weights, ends, trees.level_sets, self.unit, work, values)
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
def _find_levels(nodes: Array, levels: Floats) -> None:
    """The range of each node's levels that need least change below it (Wagner parsimony)."""
    for index in range(len(nodes) - 1, -1, -1):
        one = other = nodes[index]["number"]
        if nodes[index]["predictor"] != LEAF:
            left = index + nodes[index]["left"]
            one = max(levels[left, 0], levels[left + 1, 0])
            other = min(levels[left, 1], levels[left + 1, 1])
        levels[index, 0], levels[index, 1] = min(one, other), max(one, other)


@subkernel
def _find_right(node: Any, sets: Array, column: Floats, right: Array) -> None:
    for word in range(len(right)):
        bits = 0
        if node["by_level"]:
            for bit in range(WORD):
                bits |= (side_for(node, sets, column[word * WORD + bit]) == 1) << bit
        else:
            bits = at_least(column, word * WORD, node["number"])
        right[word] = bits


@subkernel
def _pass(work: _Work, depth: int, node: Any, side: int, earlier: int) -> int:
    """Note the rows that take that side, and passed the predictor before. Zero if none do."""
    left, right, gap, taken = -(side == 0), -(side == 1), -(side == node["missing"]), 0
    for word in range(work.passes.shape[1]):
        gaps, sent = work.gaps[node["predictor"], word], work.right[depth - 1, word]
        bits = (gaps & gap) | (~gaps & ((sent & right) | (~sent & left)))
        work.passes[depth, word] = bits = bits & work.passes[earlier, word]
        taken |= bits
    return taken


@subkernel
def _add_box(work: _Work, depth: int, value: float) -> None:
    count, groups, factors = 0, work.sums.shape[1] // GROUP, work.factors
    for above in range(1, depth + 1):
        predictor, row = work.steps[above]["predictor"], count + 1
        work.places[row, 0], work.places[row, 1] = above * groups, predictor * groups
        work.shares[row] = work.steps[above]["share"]
        count += work.latest[predictor] == above
    rule = (count + 1) // 2
    for first in range(0, rule, POINTS_AT_ONCE):
        points = min(rule - first, POINTS_AT_ONCE)
        for point in range(points):
            t, product = work.rules[rule, 0, first + point], work.rules[rule, 1, first + point]
            for row in range(1, count + 1):
                z = work.shares[row]
                inverse = 1 / (z * (1 - t) + t)
                factors[row, FACTOR, point] = z * (1 - t) * inverse
                factors[row, CREDIT, point] = (1 - z) * inverse
                product *= z * (1 - t) + t
            factors[0, FACTOR, point], factors[0, CREDIT, point] = value * product, -1 / (1 - t)
        credit_box(points, count, work.groups, factors, work.places, work.passes, work.sums)


@subkernel
def _move_sums(work: _Work, scale: float, values: Array) -> None:
    """Round a tree's values as they join the others'."""
    for predictor in range(len(values)):
        for row in range(values.shape[1] * work.is_used[predictor]):
            values[predictor, row] += int(work.sums[predictor, row] * scale)
            work.sums[predictor, row] = 0.0
        work.is_used[predictor] = False


@kernel
def _add_trees(
    nodes: Array, weights: Floats, ends: Array, sets: Array, unit: float, work: _Work, values: Array
) -> float:
    mean, top = 0.0, work.steps[0]
    top["share"] = top["cover"] = 1.0
    for tree in range(len(ends)):
        root, depth = ends[tree, 0], 0
        _find_levels(nodes[root : ends[tree, 1]], work.levels)
        top["node"], top["next"], top["level"] = root, 0, work.levels[0, 0]
        mean += top["level"]
        while depth >= 0:
            step = work.steps[depth]
            node, side = nodes[step["node"]], step["next"]
            predictor, left = node["predictor"], step["node"] + node["left"]
            child, last = left + side, max(1, node["missing"])
            if predictor == LEAF or side > last:
                work.latest[step["predictor"]], depth = step["earlier"], depth - 1
                continue
            if not side:
                _find_right(node, sets, work.matrix[predictor], work.right[depth])
                work.is_used[predictor] = True
            step["next"], earlier = side + 1, work.latest[predictor]
            level = max(step["level"], work.levels[child - root, 0])
            level = min(level, work.levels[child - root, 1])
            change = level - step["level"]
            weight = weights[left] + weights[left + 1] + (last - 1) * weights[left + last]
            share = weights[child] / weight
            matters = change != 0 or nodes[child]["predictor"] != LEAF
            if matters and (_pass(work, depth + 1, node, side, earlier) or share):
                depth += 1
                below, work.latest[predictor] = work.steps[depth], depth
                below["node"], below["next"], below["level"] = child, 0, level
                below["predictor"], below["earlier"] = predictor, earlier
                below["share"] = work.steps[earlier]["share"] * share
                below["cover"] = step["cover"] * share
                if change:
                    _add_box(work, depth, change)
                    mean += change * below["cover"]
        _move_sums(work, 1 / unit, values)
    return mean
