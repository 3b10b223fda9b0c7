"""Scoring trees by walking down them: many rows through a tree, or one row through many trees.

It serves huge trees, where a list of rows is parted at each node without branches, and a few rows.
"""

from typing import Any

import numpy as np

from ..arrays import Array, Floats, Ints
from ..runtime.intrinsics import prefetch
from ..runtime.kernels import kernel, subkernel
from .nodes import LEAF, NUMERIC, Trees

_BLOCK = 16_384
_NODES_AHEAD = 16  # nodes lie in about the order in which they are visited


def _room(matrix: Floats) -> tuple[Array, Array]:
    """Two lists of rows that take turns, and a stack of nodes with their stretch of a list."""
    block = min(matrix.shape[1], _BLOCK)
    return np.empty((2, block), np.uint16), np.empty((block + 1, 4), np.int32)


def walk_sum(trees: Trees, matrix: Floats) -> Floats:
    total, (lists, stack) = np.zeros(matrix.shape[1], np.int64), _room(matrix)
    arrays, values = (trees.nodes, trees.starts, trees.level_sets), np.empty(lists.shape[1])
    _walk_sum(*arrays, trees.unit, matrix, lists, stack, values, total)
    return np.asarray(total * trees.unit)


def walk_singly(trees: Trees, matrix: Floats) -> Floats:
    """As `walk_sum`, and quicker for a few rows."""
    total, places = np.empty(matrix.shape[1], np.int64), np.empty((2, len(trees)), np.uint32)
    _walk_singly(trees.nodes, trees.starts, trees.level_sets, trees.unit, matrix, places, total)
    return np.asarray(total * trees.unit)


def walk_each(trees: Trees, matrix: Floats) -> Floats:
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
    cut, gaps_left, count = node["cut"], node["missing"] == node["left"], np.uint64(0)
    if gaps_only or node["level_set"] != NUMERIC:
        for index in range(len(rows)):
            row = rows[index]
            value = x[row]
            left = gaps_left if value != value else True
            if value == value and not gaps_only:
                left = sets[node["level_set"], int(value) >> 3] >> (int(value) & 7) & 1 != 0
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
        prefetch(nodes, node["left"] + _NODES_AHEAD)
        if node["predictor"] != LEAF:
            # A missing child of its own is parted from the rest first.
            gaps_only = node["missing"] > node["left"] + 1 and not sifted
            x, turn = matrix[node["predictor"]][first:], 1 - turn
            middle = start + _part(node, sets, x, gaps_only, rows, lists[turn][start:end])
            one, other = (at, node["missing"]) if gaps_only else (node["left"], node["left"] + 1)
            entry = stack[waiting]
            entry[0], entry[1], entry[2], entry[3] = other, middle, end, turn
            waiting += start < middle < end
            at, end, sifted = (one, middle, gaps_only) if middle > start else (other, end, False)
            continue
        for row in rows:
            values[row] = node["value"]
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
def _walk_singly(
    nodes: Array,
    starts: Ints,
    sets: Array,
    unit: float,
    matrix: Floats,
    places: Array,
    total: Array,
) -> None:
    """Every tree takes a step in turn, so that none waits for memory or for a guess at a branch."""
    roots, reached, scale = places[0], places[1], 1 / unit
    for row in range(len(total)):
        walking, found = len(roots), 0
        for tree in range(walking):
            roots[tree] = reached[tree] = starts[tree]
        while walking:
            kept = 0
            for tree in range(walking):
                node, root = nodes[reached[tree]], roots[tree]
                value = matrix[np.uint32(max(node["predictor"], 0)), row]
                is_leaf, child = node["predictor"] == LEAF, node["left"] + (value >= node["cut"])
                if node["level_set"] != NUMERIC and value == value and not is_leaf:
                    level = int(value)
                    child = (
                        node["left"] + 1 - (sets[node["level_set"], level >> 3] >> (level & 7) & 1)
                    )
                child += (node["missing"] - child) * (value != value)
                found += int(node["value"] * scale) * is_leaf
                roots[np.uint64(kept)], reached[np.uint64(kept)] = root, root + child
                kept += 1 - is_leaf
            walking = kept
        total[row] = found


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
