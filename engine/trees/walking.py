"""Scoring huge trees: many rows walk down a tree, in a list that is parted without branches."""

from typing import Any

import numpy as np

from ..arrays import Array, Floats, Ints
from ..runtime.intrinsics import prefetch
from ..runtime.kernels import kernel, subkernel
from .nodes import LEAF
from .packed import PackedTrees

_BLOCK = 16_384
_NODES_AHEAD = 16  # nodes lie in about the order in which they are visited


def _room(matrix: Floats) -> tuple[Array, Array]:
    """Two lists of rows that take turns, and a stack of nodes with their stretch of a list."""
    block = min(matrix.shape[1], _BLOCK)
    return np.empty((2, block), np.uint16), np.empty((block + 1, 4), np.int32)


def walk_sum(trees: PackedTrees, matrix: Floats) -> Floats:
    total, (lists, stack) = np.zeros(matrix.shape[1], np.int64), _room(matrix)
    arrays, values = (trees.nodes, trees.starts, trees.level_sets), np.empty(lists.shape[1])
    _walk_sum(*arrays, trees.unit, matrix, lists, stack, values, total)
    return np.asarray(total * trees.unit)


def walk_each(trees: PackedTrees, matrix: Floats) -> Floats:
    """Every tree's value for every row."""
    values = np.empty((len(trees), matrix.shape[1]))
    _walk_each(trees.nodes, trees.starts, trees.level_sets, matrix, *_room(matrix), values)
    return values


@subkernel
def _place(row: int, index: int, left: bool, parted: Array, gone_left: Any) -> Any:
    """Write a row to the next free place at both ends, so that no branch depends on its side."""
    parted[gone_left] = parted[np.uint64(len(parted) - 1 - index) + gone_left] = row
    return gone_left + np.uint64(left)


@subkernel
def _part(node: Any, sets: Array, x: Floats, gaps_only: bool, rows: Array, parted: Array) -> int:
    """List the rows that go left from the front of `parted`, the others from its back."""
    cut, gaps_left, count = node["number"], node["missing"] == 0, np.uint64(0)
    if gaps_only or node["by_level"]:
        for index in range(len(rows)):
            row = rows[index]
            value = x[row]
            left = gaps_left if value != value else True
            if value == value and not gaps_only:
                left = sets[int(cut), int(value) >> 3] >> (int(value) & 7) & 1 != 0
            count = _place(row, index, left, parted, count)
    elif gaps_left:  # NaN fails either comparison, so the choice of one places the missing values
        for index in range(len(rows)):
            row = rows[index]
            count = _place(row, index, not x[row] >= cut, parted, count)
    else:
        for index in range(len(rows)):
            row = rows[index]
            count = _place(row, index, x[row] < cut, parted, count)
    return int(count)


@subkernel
def _descend(
    nodes: Array,
    sets: Array,
    matrix: Floats,
    first: int,
    lists: Array,
    stack: Array,
    values: Floats,
) -> None:
    """One tree's values for the rows from `first` on."""
    for row in range(len(values)):
        lists[0, row] = row
    at, start, end, turn, sifted, waiting = 0, 0, len(values), 0, 0, 0
    while True:
        node, rows = nodes[at], lists[turn][start:end]
        left = at + node["left"]
        prefetch(nodes, left + _NODES_AHEAD)
        if node["predictor"] != LEAF:
            # A missing child of its own is parted from the rest first.
            gaps_only = node["missing"] == 2 and not sifted
            x, turn = matrix[node["predictor"]][first:], 1 - turn
            middle = start + _part(node, sets, x, gaps_only, rows, lists[turn][start:end])
            one, other = (at, left + 2) if gaps_only else (left, left + 1)
            entry = stack[waiting]
            entry[0], entry[1], entry[2], entry[3] = other, middle, end, turn
            waiting += start < middle < end
            at, end, sifted = (one, middle, gaps_only) if middle > start else (other, end, False)
            continue
        for row in rows:
            values[row] = node["number"]
        if not waiting:
            return
        waiting -= 1
        entry = stack[waiting]
        at, start, end, turn, sifted = entry[0], entry[1], entry[2], entry[3], 0


@kernel
def _walk_sum(
    nodes: Array,
    starts: Ints,
    sets: Array,
    unit: float,
    matrix: Floats,
    lists: Array,
    stack: Array,
    values: Floats,
    total: Array,
) -> None:
    scale = 1 / unit
    for first in range(0, len(total), _BLOCK):
        part = total[first : first + _BLOCK]
        for tree in range(len(starts) - 1):
            _descend(nodes[starts[tree] :], sets, matrix, first, lists, stack, values[: len(part)])
            for row in range(len(part)):
                part[row] += int(values[row] * scale)


@kernel
def _walk_each(
    nodes: Array,
    starts: Ints,
    sets: Array,
    matrix: Floats,
    lists: Array,
    stack: Array,
    values: Floats,
) -> None:
    for first in range(0, values.shape[1], _BLOCK):
        for tree in range(len(values)):
            part = values[tree][first : first + _BLOCK]
            _descend(nodes[starts[tree] :], sets, matrix, first, lists, stack, part)
