"""Each predictor's contribution to a prediction: exact Shapley values for trees (TreeSHAP).

A predictor that is left out of a coalition sends a row down every child, by training weight. For
one leaf, let z be the share of the weight that passes a predictor's splits on the way there, and o
be 1 if the row passes them and 0 if not. That predictor's Shapley value is the leaf's value times

    (o - z) * the integral over t in [0, 1] of the product, over the others, of z (1 - t) + o t.

The product is a polynomial, so Gauss-Legendre quadrature is exact. It is built on the way down a
tree and summed on the way up, so that a row costs nodes times depth.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Ints
from ..runtime.kernels import kernel, subkernel
from ..runtime.threads import parallel_map, spans
from .nodes import LEAF
from .packed import PackedTrees
from .stepping import side_for

_BLOCK = 256
_MOST_PATH_CELLS = 2_000_000
_HEADROOM = 8  # a value, and each term of one, can be a few times the largest leaf

_STEP = np.dtype(
    [
        ("node", "i8"),
        ("next", "i8"),  # the child to enter next
        ("predictor", "i8"),  # of the split that led here
        ("earlier", "i8"),  # the depth that its previous split led to, or 0
        ("share", "f8"),  # z
        ("cover", "f8"),  # the share of all the weight
    ]
)


class _Path(NamedTuple):
    """From the root to the node in hand, for a block of rows. All but `t` and `w` are by depth."""

    t: Floats
    w: Floats
    steps: Array
    turns: Ints  # the child that each row takes
    passes: Floats  # o
    products: Floats  # at each t
    sums: Floats  # over the leaves below, of value times product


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
        block = int(np.clip(_MOST_PATH_CELLS // ((self._depth + 1) * len(self._t)), 1, _BLOCK))
        blocks = parallel_map(
            lambda rows: self.of_block(chosen, np.array(matrix[:, rows], order="C"))[0],
            spans(matrix.shape[1], block) or [slice(0)],
        )
        return np.concatenate(blocks, axis=1)

    def of_block(self, chosen: Array, matrix: Floats) -> tuple[Array, float]:
        """The same for a few rows, and the mean of those trees' sum."""
        trees, steps = self.trees, np.zeros(self._depth + 1, _STEP)
        by_row, by_t = (len(steps), matrix.shape[1]), (len(steps), len(self._t), matrix.shape[1])
        turns, values = np.zeros(by_row, np.int32), np.zeros(matrix.shape, np.int64)
        path = _Path(self._t, self._w, steps, turns, np.ones(by_row), np.ones(by_t), np.zeros(by_t))
        roots = trees.starts[chosen]
        return values, _add_trees(
            trees.nodes, trees.weights, roots, trees.level_sets, matrix, path, values
        )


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
def _enter(path: _Path, depth: int, child: int, predictor: int, share: float) -> bool:
    """Steps down to `depth`, unless neither any weight nor any row goes that way."""
    step, earlier = path.steps[depth], depth - 1
    while earlier and path.steps[earlier]["predictor"] != predictor:
        earlier -= 1
    before = path.steps[earlier]["share"]
    passed, passes, turns = path.passes[earlier], path.passes[depth], path.turns[depth - 1]
    taken = False
    for row in range(len(passes)):
        passes[row] = passed[row] if turns[row] == child else 0.0
        taken |= passes[row] != 0
    if share == 0 and not taken:
        return False
    step["predictor"], step["earlier"], step["share"] = predictor, earlier, before * share
    step["cover"] = path.steps[depth - 1]["cover"] * share
    for point in range(len(path.t)):
        t = path.t[point]
        old = before * (1 - t) + t
        stays, leaves = (before * share * (1 - t) + t) / old, before * share * (1 - t) / old
        above, here = path.products[depth - 1, point], path.products[depth, point]
        for row in range(len(here)):
            factor = leaves if passed[row] != 0 else share
            here[row] = above[row] * (stays if passes[row] != 0 else factor)
    return True


@subkernel
def _leave(path: _Path, depth: int, values: Array) -> None:
    """Credits the predictor for the leaves below, less what its earlier split will be credited."""
    step = path.steps[depth]
    z, before = step["share"], path.steps[step["earlier"]]["share"]
    passed, passes = path.passes[step["earlier"]], path.passes[depth]
    credit = values[step["predictor"]]
    for point in range(len(path.t)):
        t, w = path.t[point], path.w[point]
        old = (1 - before) / (before * (1 - t) + t)
        stays, leaves = w * ((1 - z) / (z * (1 - t) + t) - old), w * (-1 / (1 - t) - old)
        above, here = path.sums[depth - 1, point], path.sums[depth, point]
        for row in range(len(here)):
            credit[row] += int(here[row] * (stays if passes[row] != 0 else leaves * passed[row]))
            above[row] += here[row]


@subkernel
def _arrive(nodes: Array, index: int, sets: Array, matrix: Floats, path: _Path, depth: int) -> None:
    node, step = nodes[index], path.steps[depth]
    step["node"], step["next"] = index, 0
    value = node["number"] if node["predictor"] == LEAF else 0.0
    for point in range(len(path.t)):
        products, sums = path.products[depth, point], path.sums[depth, point]
        for row in range(len(sums)):
            sums[row] = products[row] * value
    if node["predictor"] != LEAF:
        turns, column = path.turns[depth], matrix[node["predictor"]]
        for row in range(len(turns)):
            turns[row] = side_for(node, sets, column[row])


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
    expected = 0.0
    path.steps[0]["share"] = path.steps[0]["cover"] = 1.0
    for root in roots:
        depth = 0
        _arrive(nodes, int(root), sets, matrix, path, depth)
        while depth >= 0:
            step = path.steps[depth]
            node, child = nodes[step["node"]], step["next"]
            left, last = step["node"] + node["left"], max(1, node["missing"])
            if node["predictor"] == LEAF:
                expected += step["cover"] * node["number"]
            elif child <= last:
                step["next"] += 1
                weight = 0.0
                for sibling in range(left, left + last + 1):
                    weight += weights[sibling]
                share = weights[left + child] / weight
                if _enter(path, depth + 1, child, node["predictor"], share):
                    depth += 1
                    _arrive(nodes, left + child, sets, matrix, path, depth)
                continue
            if depth:
                _leave(path, depth, values)
            depth -= 1
    return expected
