"""gbm's trees in Elver's layout.

`pretty.gbm.tree` documents the form: for each node its predictor or -1, its cut or value, its left,
right and missing children, its gain, its weight and its mean.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....engine.arrays import Array, Flags, Floats, Ints
from ....engine.trees.nodes import LEAF, NODE, NUMERIC, Trees, level_set_width
from ..r_objects import RValue

_MOST_NODES_IN_A_TREE = 100_000


class _Node(NamedTuple):
    value: float
    weight: float
    predictor: int = LEAF
    cut: float = 0.0
    going_left: Flags | None = None  # for each level
    children: Sequence["_Node"] = ()  # left, right and missing


def read_trees(fit: RValue, count: int, level_counts: Ints) -> tuple[Trees, Floats]:
    """The first `count` trees, and each predictor's gain in them."""
    class_splits = [split.numbers() for split in fit["c.splits"].elements()]
    is_unordered = fit["var.type"].numbers() > 0
    gains, parts = np.zeros(len(level_counts)), []
    for tree in fit["trees"].elements()[:count]:
        rows = np.array([column.numbers() for column in tree.elements()]).T.tolist()
        nodes: dict[int, _Node] = {}
        for index in reversed(range(len(rows))):  # children come after their parent
            number, code, *branches, gain, weight, mean = rows[index]
            if (predictor := int(number)) == LEAF:
                nodes[index] = _Node(code, weight)
                continue
            gains[predictor] += gain
            split = _Node(mean, weight, predictor, children=[nodes.pop(int(b)) for b in branches])
            if is_unordered[predictor]:
                nodes[index] = _class_split(split, class_splits[int(code)])
            elif level_counts[predictor]:  # an ordered factor is cut by its levels' numbers
                nodes[index] = split._replace(going_left=np.arange(level_counts[predictor]) < code)
            else:
                nodes[index] = split._replace(cut=code)
        parts.append(_laid_out(nodes[0], level_set_width(level_counts)))
    return Trees.join(parts), gains


def _class_split(split: _Node, sides: Floats) -> _Node:
    """Read a split on classes. In `sides`, -1 is left, 1 right, and 0 goes as missing does."""
    left, right, missing = split.children
    if not sides.all():
        spare = missing._replace(weight=0.0)
        weight = right.weight or 1.0
        branches = right._replace(weight=weight), spare, _Node(missing.value, 0.0)
        right = split._replace(weight=right.weight, going_left=sides > 0, children=branches)
    return split._replace(going_left=sides < 0, children=(left, right, missing))


def _laid_out(root: _Node, width: int) -> Trees:
    order, rows = [root], []
    level_sets: list[Array] = []
    for node in order:  # which grows as it is read
        first, level_set = len(order) if node.children else 0, NUMERIC
        order.extend(node.children)
        if len(order) > _MOST_NODES_IN_A_TREE:
            raise ValueError("a tree is too large")
        if node.going_left is not None:
            level_set = len(level_sets)
            bits = np.pad(node.going_left, (0, 8 * width - len(node.going_left)))
            level_sets.append(np.packbits(bits, bitorder="little"))
        missing = first + 2 if node.children else 0
        rows.append((node.cut, node.value, node.weight, node.predictor, first, missing, level_set))
    starts = np.array([0, len(rows)], np.int32)
    return Trees(np.array(rows, NODE), starts, np.array(level_sets, np.uint8).reshape(-1, width))
