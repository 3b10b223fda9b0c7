"""How trees are laid out in memory and in stored models."""

import functools
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Ints
from ..model.scorer import require

LEAF = -1
NUMERIC = -1

# Children are numbered from their tree's root and come after their parent. The right child follows
# the left. `missing` is a third child after those, or one of the two.
NODE = np.dtype(
    [
        ("cut", "<f8"),  # x < cut goes left
        ("value", "<f8"),
        ("weight", "<f8"),  # of the training rows that came here
        ("predictor", "<i4"),  # or LEAF
        ("left", "<i4"),
        ("missing", "<i4"),
        ("level_set", "<i4"),  # a row of `level_sets`, or NUMERIC
    ],
    align=True,
)


def level_set_width(level_counts: Ints) -> int:
    return int(level_counts.max()) // 8 + 1


@dataclass(frozen=True, eq=False)
class Trees:
    nodes: Array
    starts: Ints  # each tree's root, and then the number of nodes
    level_sets: Array  # bytes with a bit for each level, lowest first: set if it goes left

    def __len__(self) -> int:
        return len(self.starts) - 1

    @functools.cached_property
    def unit(self) -> float:
        """Values are added as 64-bit multiples of this, so that their order does not matter."""
        largest = np.maximum.reduceat(np.abs(self.nodes["value"]), self.starts[:-1]).sum()
        return math.ldexp(1.0, max(math.frexp(largest)[1] - 62, sys.float_info.min_exp))

    @functools.cached_property
    def tests(self) -> Array:
        """For each tree, its cuts. A set of levels is one wherever neighbouring levels part."""
        counts = (self.nodes["predictor"] != LEAF).astype(np.int32)
        by_levels = np.flatnonzero(counts & (self.nodes["level_set"] != NUMERIC))
        sides = np.unpackbits(self.level_sets, axis=1, bitorder="little")
        partings = np.count_nonzero(sides[:, 1:] != sides[:, :-1], axis=1)
        counts[by_levels] = np.maximum(partings, 1)[self.nodes["level_set"][by_levels]]
        return np.add.reduceat(counts, self.starts[:-1], dtype=np.int64)

    @classmethod
    def join(cls, parts: Sequence["Trees"]) -> "Trees":
        nodes = np.concatenate([part.nodes.view(np.uint8) for part in parts]).view(NODE)
        starts, first_node, first_set = [np.zeros(1, np.int32)], 0, 0
        for part in parts:
            if len(part.level_sets):
                sets = nodes["level_set"][first_node : first_node + len(part.nodes)]
                sets[sets != NUMERIC] += first_set
            starts.append(part.starts[1:] + first_node)
            first_node, first_set = first_node + len(part.nodes), first_set + len(part.level_sets)
        level_sets = np.concatenate([part.level_sets for part in parts])
        return cls(nodes, np.concatenate(starts), level_sets)

    def check(self, level_counts: Ints) -> None:
        nodes, starts, sets = self.nodes, self.starts, self.level_sets
        types: object = (nodes.dtype, starts.dtype, sets.dtype, nodes.ndim, starts.ndim, sets.ndim)
        require(types == (NODE, np.int32, np.uint8, 1, 1, 2), "its arrays have the wrong types")
        sizes = np.diff(starts.astype(np.int64))
        whole = len(sizes) and starts[0] == 0 and starts[-1] == len(nodes) and (sizes > 0).all()
        require(whole, "its trees overlap")
        finite = all(np.isfinite(nodes[field]).all() for field in ("cut", "value", "weight"))
        require(finite, "a node is not finite")

        inner = np.flatnonzero(nodes["predictor"] != LEAF)
        predictor, level_set = nodes["predictor"][inner], nodes["level_set"][inner]
        known = (predictor >= 0) & (predictor < len(level_counts))
        require(known.all(), "a split has no predictor")
        in_sets = (level_set >= 0) & (level_set < len(sets))
        fitting = np.where(level_counts[predictor] > 0, in_sets, level_set == NUMERIC).all()
        require(fitting and sets.shape[1] * 8 >= level_counts.max(), "a split's levels are wrong")

        tree = np.searchsorted(starts, inner, "right") - 1
        root = starts[tree].astype(np.int64)
        left, missing = root + nodes["left"][inner], root + nodes["missing"][inner]
        inside = (left > inner) & (np.maximum(left + 1, missing) < starts[tree + 1])
        require((inside & (missing >= left) & (missing <= left + 2)).all(), "a child is astray")
        reached = np.concatenate([starts[:-1], left, left + 1, missing[missing == left + 2]])
        require((np.bincount(reached, minlength=len(nodes)) == 1).all(), "a tree is not a tree")
