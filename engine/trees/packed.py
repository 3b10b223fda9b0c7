"""Fitted trees as they are kept, in memory and in stored models. A walk reads 16 bytes a node."""

import functools
import math
import sys
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array, Ints
from ..model.scorer import require
from .nodes import LEAF, NUMERIC, Trees

PACKED_NODE = np.dtype(
    [
        ("number", "<f8"),  # a leaf's value, a cut (x < cut goes left), or a row of `level_sets`
        ("left", "<i4"),  # how far on the left child is, or 0; the right one follows it
        ("predictor", "<i2"),  # or LEAF
        ("missing", "u1"),  # how far past the left child a missing value goes: 0, 1 or 2
        ("by_level", "u1"),
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class PackedTrees:
    nodes: Array
    weights: Array  # of the training rows that came to each node: doubles, or 16-bit counts
    starts: Ints  # each tree's root, and then the number of nodes
    level_sets: Array  # bytes with a bit for each level, lowest first: set if it goes left
    unit: float  # values are added as 64-bit multiples of this, so that their order does not matter

    @classmethod
    def of(cls, trees: Trees) -> "PackedTrees":
        grown, roots = trees.nodes, trees.starts[:-1]
        inner, root = grown["predictor"] != LEAF, np.zeros(len(grown), np.int32)
        root[roots] = roots
        place = np.arange(len(grown), dtype=np.int32) - np.maximum.accumulate(root)
        by_level = inner & (grown["level_set"] != NUMERIC)
        nodes = np.empty(len(grown), PACKED_NODE)
        nodes["number"] = np.where(inner, grown["cut"], grown["value"])
        nodes["number"][by_level] = grown["level_set"][by_level]
        nodes["left"] = inner * (grown["left"] - place)
        nodes["missing"] = inner * (grown["missing"] - grown["left"])
        nodes["predictor"], nodes["by_level"] = grown["predictor"], by_level
        largest = np.maximum.reduceat(np.abs(grown["value"]), roots).sum()
        unit = math.ldexp(1.0, max(math.frexp(largest)[1] - 62, sys.float_info.min_exp))
        return cls(nodes, grown["weight"].copy(), trees.starts, trees.level_sets, unit)

    def compact(self) -> "PackedTrees":
        """The same trees in a quarter less room, if their weights are small whole numbers."""
        counts = np.minimum(self.weights, np.iinfo(np.uint16).max).astype(np.uint16)
        return replace(self, weights=counts) if np.array_equal(counts, self.weights) else self

    def __len__(self) -> int:
        return len(self.starts) - 1

    @functools.cached_property
    def tests(self) -> Array:
        """For each tree, its cuts. A set of levels is one wherever neighbouring levels part."""
        counts = (self.nodes["predictor"] != LEAF).astype(np.int32)
        by_level = np.flatnonzero(self.nodes["by_level"])
        sides = np.unpackbits(self.sets_of(by_level), axis=1, bitorder="little")
        counts[by_level] = np.maximum(np.count_nonzero(sides[:, 1:] != sides[:, :-1], axis=1), 1)
        return np.add.reduceat(counts, self.starts[:-1], dtype=np.int64)

    def sets_of(self, splits: Array) -> Array:
        """The sets of levels of the nodes with these numbers."""
        return self.level_sets[self.nodes["number"][splits].astype(np.int64)]

    def check(self, level_counts: Ints) -> None:
        nodes, weights, starts, sets = self.nodes, self.weights, self.starts, self.level_sets
        types: object = [(array.dtype, array.ndim) for array in (nodes, weights, starts, sets)]
        weight_type = np.uint16 if weights.dtype == np.uint16 else np.float64
        wanted = [(PACKED_NODE, 1), (weight_type, 1), (np.int32, 1), (np.uint8, 2)]
        require(types == wanted and len(weights) == len(nodes), "its arrays have the wrong types")
        sizes: Array = np.diff(starts.astype(np.int64))
        whole = len(sizes) and starts[0] == 0 and starts[-1] == len(nodes) and (sizes > 0).all()
        require(whole, "its trees overlap")
        finite = np.isfinite(nodes["number"]).all() and np.isfinite(weights).all()
        require(finite and sys.float_info.min <= self.unit < math.inf, "a node is not finite")

        inner = np.flatnonzero(nodes["predictor"] != LEAF)
        predictor = nodes["predictor"][inner]
        known = (predictor >= 0) & (predictor < len(level_counts))
        require(known.all(), "a split has no predictor")
        by_level = np.zeros(len(nodes), bool)
        by_level[inner] = level_counts[predictor] > 0
        rows = nodes["number"][by_level]
        fitting = (nodes["by_level"] == by_level).all() and ((rows >= 0) & (rows < len(sets))).all()
        require(fitting and sets.shape[1] * 8 >= level_counts.max(), "a split's levels are wrong")

        left, missing = inner + nodes["left"][inner], nodes["missing"][inner]
        last, ends = left + np.maximum(missing, 1), np.repeat(starts[1:], sizes)[inner]
        inside = ((left > inner) & (last < ends) & (missing <= 2)).all()
        childless = np.count_nonzero(nodes["left"] | nodes["missing"]) == len(inner)
        require(inside and childless, "a child is astray")
        reached = np.concatenate([starts[:-1], left, left + 1, last[missing == 2]])
        require((np.bincount(reached, minlength=len(nodes)) == 1).all(), "a tree is not a tree")
