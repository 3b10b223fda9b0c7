"""How trees are laid out as they grow, and in stored models before format 3."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Ints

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
