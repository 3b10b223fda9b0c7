"""Scoring by walking down from the root: for deep trees."""

import numpy as np

from ..arrays import Array, Floats, Ints
from ..kernels import kernel, subkernel
from .nodes import LEAF, NUMERIC, Trees

# Walks in flight. The processor overlaps them instead of guessing at branches.
_WALKS = 4096


def walk_sum(trees: Trees, matrix: Floats) -> Floats:
    total = np.zeros(matrix.shape[1])
    work = np.empty((5, _WALKS), np.uint32)
    _walk_sum(trees.nodes, trees.starts, trees.level_sets, matrix, work, total)
    return total


def walk_each(trees: Trees, matrix: Floats) -> Floats:
    """Every tree's value for every row."""
    values = np.empty((len(trees), matrix.shape[1]))
    work = np.empty((5, _WALKS), np.uint32)
    _walk_each(trees.nodes, trees.starts, trees.level_sets, matrix, work, values)
    return values


@subkernel
def _descend(
    nodes: Array, roots: Ints, sets: Array, matrix: Floats, first: int, rows: int, work: Array
) -> None:
    """Put in `work[0]` the leaf reached by each of `rows` rows from each root, tree by tree."""
    reached, walk_of, row_of, root_of, node_of = work[0], work[1], work[2], work[3], work[4]
    walks = active = 0
    for root in roots:
        for row in range(first, first + rows):
            reached[walks] = node_of[active] = root_of[walks] = root
            row_of[walks], walk_of[active] = row, walks
            active += nodes[root]["predictor"] != LEAF
            walks += 1
    while active:
        still = np.uint32(0)
        for index in range(active):
            walk, node = walk_of[index], nodes[node_of[index]]
            value = matrix[np.uint32(node["predictor"]), row_of[walk]]
            if value != value:
                child = node["missing"]
            elif node["level_set"] == NUMERIC:
                child = node["left"] + (value >= node["cut"])
            else:
                level = int(value)
                child = node["left"] + 1 - (sets[node["level_set"], level >> 3] >> (level & 7) & 1)
            below = np.uint32(root_of[walk] + child)
            reached[walk] = node_of[still] = below
            walk_of[still] = walk
            still = np.uint32(still + (nodes[below]["predictor"] != LEAF))
        active = int(still)


@kernel
def _walk_sum(
    nodes: Array, starts: Ints, sets: Array, matrix: Floats, work: Array, total: Floats
) -> None:
    count, block = len(starts) - 1, max(1, min(len(total), _WALKS // 2))
    step = _WALKS // block // 2 * 2
    for tree in range(0, count, step):
        roots = starts[tree : min(tree + step, count)]
        for first in range(0, len(total), block):
            part = total[first : first + block]
            _descend(nodes, roots, sets, matrix, first, len(part), work)
            # Trees are added in pairs, as replay adds them, so that both give the same bits.
            for one in range(0, len(roots), 2):
                paired = one + 1 < len(roots)
                ones, others = work[0][one * len(part) :], work[0][(one + 1) * len(part) :]
                for row in range(len(part)):
                    other = nodes[others[row]]["value"] if paired else 0.0
                    part[row] += nodes[ones[row]]["value"] + other


@kernel
def _walk_each(
    nodes: Array, starts: Ints, sets: Array, matrix: Floats, work: Array, values: Floats
) -> None:
    for tree in range(len(values)):
        for first in range(0, values.shape[1], _WALKS):
            part = values[tree][first : first + _WALKS]
            _descend(nodes, starts[tree : tree + 1], sets, matrix, first, len(part), work)
            for row in range(len(part)):
                part[row] = nodes[work[0, row]]["value"]
