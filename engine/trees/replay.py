"""Scoring shallow trees on many rows, by replaying their splits on bytes.

Each predictor becomes a byte a row: its rank among the model's cuts. A split is then a few vector
selects on a byte array of leaf ids.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Floats, Ints
from ..runtime.kernels import kernel, subkernel
from .nodes import LEAF, NUMERIC, Trees

_MISSING = np.uint8(255)
_CUTS_IN_BYTE = 254
_MOST_LEAVES = 256
_MOST_BYTE_COLUMNS = 4096
_BLOCK = 2048
_STRIDE = 256  # rows are padded to this, so that no vector loop has a scalar tail
_FEW_ROWS = 20  # below this, padding costs more than vectors save
_PAIRS = 4  # pairs of trees added in one pass over the rows

_SPLIT = np.dtype(
    [("column", "u2"), ("rank", "u1"), ("parent", "u1"), ("right", "u1"), ("missing", "u1")],
    align=True,
)


class Plan(NamedTuple):
    columns: int  # of bytes
    cuts: Floats  # each numeric predictor's, sorted, and padded with NaN to a power of two
    ranked: Ints  # for each: predictor, start and end in `cuts`, first byte column, their number
    level_sets: Array
    set_predictors: Ints  # these take the last byte columns
    splits: Array
    split_starts: Ints
    values: Floats
    value_starts: Ints


def plan_replay(trees: Trees) -> Plan | None:
    """None if the trees are too large to gain from it."""
    nodes = trees.nodes
    is_leaf = nodes["predictor"] == LEAF
    value_starts = np.append(0, np.cumsum(np.add.reduceat(is_leaf, trees.starts[:-1], dtype=int)))
    if np.diff(value_starts).max() > _MOST_LEAVES:
        return None
    predictor, cut, level_set = (nodes[f][~is_leaf] for f in ("predictor", "cut", "level_set"))
    column, rank = np.zeros((2, len(cut)), np.int64)
    cuts, ranked, start, columns = [np.empty(0)], [], 0, 0
    numeric = level_set == NUMERIC
    for index in np.unique(predictor[numeric]):
        own = predictor == index
        distinct, position = np.unique(cut[own], return_inverse=True)
        column[own], rank[own] = columns + position // _CUTS_IN_BYTE, position % _CUTS_IN_BYTE
        size, width = 1 << len(distinct).bit_length(), (len(distinct) - 1) // _CUTS_IN_BYTE + 1
        cuts += [distinct, np.full(size - len(distinct), np.nan)]
        ranked.append((index, start, start + size, columns, width))
        start, columns = start + size, columns + width
    keyed = np.column_stack([predictor[~numeric], trees.level_sets[level_set[~numeric]]])
    sets, position = np.unique(keyed, axis=0, return_inverse=True)
    column[~numeric] = columns + position.ravel()
    if columns + len(sets) > _MOST_BYTE_COLUMNS:
        return None
    plan = Plan(
        columns + len(sets),
        np.concatenate(cuts),
        np.array(ranked, np.int32).reshape(-1, 5),
        np.ascontiguousarray(sets[:, 1:], np.uint8),
        sets[:, 0].astype(np.int32),
        np.zeros(len(cut), _SPLIT),
        (trees.starts - value_starts).astype(np.int32),
        np.empty(value_starts[-1]),
        value_starts.astype(np.int32),
    )
    plan.splits["column"], plan.splits["rank"] = column, rank
    _number_leaves(nodes, trees.starts, plan, np.zeros(2 * _MOST_LEAVES, np.uint8))
    return plan


@kernel
def _number_leaves(nodes: Array, starts: Ints, plan: Plan, ids: Array) -> None:
    """A left child keeps its parent's id, and the others take the next free ones."""
    done = 0
    for tree in range(len(starts) - 1):
        free = 1
        for index in range(starts[tree + 1] - starts[tree]):
            node = nodes[starts[tree] + index]
            if node["predictor"] == LEAF:
                plan.values[plan.value_starts[tree] + ids[index]] = node["value"]
                continue
            ids[node["left"]] = ids[index]
            for child in range(node["left"] + 1, max(node["left"] + 1, node["missing"]) + 1):
                ids[child] = free
                free += 1
            split = plan.splits[done]
            split["parent"], split["right"] = ids[index], ids[node["left"] + 1]
            split["missing"] = ids[node["missing"]]
            done += 1


def replay_sum(plan: Plan, matrix: Floats) -> Floats:
    rows = matrix.shape[1]
    padded = rows if rows < _FEW_ROWS else -(-rows // _STRIDE) * _STRIDE
    ranks, total = np.zeros((plan.columns, min(padded, _BLOCK)), np.uint8), np.zeros(padded)
    position = np.empty(ranks.shape[1], np.uint32)
    if rows < _FEW_ROWS:
        _replay_singly(plan, matrix, ranks, position, total)
        return total
    _replay(
        plan,
        matrix,
        ranks,
        position,
        np.zeros((2 * _PAIRS, _BLOCK), np.uint8),
        np.zeros((_PAIRS, _MOST_LEAVES)),
        total,
    )
    return total[:rows]


@subkernel
def _rank(plan: Plan, matrix: Floats, first: int, ranks: Array, position: Array) -> None:
    for numeric in plan.ranked:
        values, cuts = (
            matrix[numeric[0]][first : first + _BLOCK],
            plan.cuts[numeric[1] : numeric[2]],
        )
        position[:] = 0
        step = len(cuts) // 2
        while step:  # a binary search of all rows at once, with no branch to mispredict
            probes = cuts[step - 1 :]
            for row in range(len(values)):
                position[row] += np.uint32(step) * (values[row] >= probes[position[row]])
            step //= 2
        for part in range(numeric[4]):
            column, below = ranks[numeric[3] + part], part * _CUTS_IN_BYTE
            for row in range(len(values)):
                rank = min(max(np.int32(position[row] - below), np.int32(0)), _CUTS_IN_BYTE)
                column[row] = rank if values[row] == values[row] else _MISSING
    for index in range(len(plan.set_predictors)):
        values = matrix[plan.set_predictors[index]][first : first + _BLOCK]
        column, bits = ranks[len(ranks) - len(plan.set_predictors) + index], plan.level_sets[index]
        for row in range(len(values)):
            known = values[row] == values[row]
            level = np.uint32(values[row] if known else 0.0)
            column[row] = 1 - (bits[level >> 3] >> (level & 7) & 1) if known else _MISSING


@subkernel
def _follow(split: Any, rank: Any, leaf: Any) -> Any:
    """Written as arithmetic, since a branch on it could not be predicted."""
    child = split["parent"] ^ (split["parent"] ^ split["right"]) & -(rank > split["rank"])
    child ^= (split["right"] ^ split["missing"]) & -(rank == _MISSING)
    return np.uint8(leaf ^ (leaf ^ child) & -(leaf == split["parent"]))


@subkernel
def _find_leaves(plan: Plan, tree: int, ranks: Array, leaf: Array) -> None:
    leaf[:] = 0
    for index in range(plan.split_starts[tree], plan.split_starts[tree + 1]):
        split = plan.splits[index]
        rank, cut = ranks[split["column"]], split["rank"]
        parent, right, missing = split["parent"], split["right"], split["missing"]
        for row in range(len(leaf)):
            child = right if rank[row] > cut else parent
            child = missing if rank[row] == _MISSING else child
            leaf[row] = child if leaf[row] == parent else leaf[row]


@kernel
def _replay_singly(
    plan: Plan, matrix: Floats, ranks: Array, position: Array, total: Floats
) -> None:
    """A row at a time. The plan is a twentieth the size of the nodes, so it stays in the cache."""
    _rank(plan, matrix, 0, ranks, position)
    for row in range(len(total)):
        own, value, pair = ranks[:, row], 0.0, 0.0
        for tree in range(len(plan.split_starts) - 1):
            leaf = np.uint8(0)
            for split in plan.splits[plan.split_starts[tree] : plan.split_starts[tree + 1]]:
                leaf = _follow(split, own[split["column"]], leaf)
            pair += plan.values[np.uint32(plan.value_starts[tree] + leaf)]
            value, pair = (value + pair, 0.0) if tree % 2 else (value, pair)
        total[row] = value + pair


@subkernel
def _add_pairs(sums: Floats, leaves: Array, total: Floats) -> None:
    for row in range(len(total)):
        value = total[row]
        for pair in range(_PAIRS):
            value += sums[pair, leaves[2 * pair, row]]
        total[row] = value


@kernel
def _replay(
    plan: Plan,
    matrix: Floats,
    ranks: Array,
    position: Array,
    leaves: Array,
    sums: Floats,
    total: Floats,
) -> None:
    count = len(plan.split_starts) - 1
    most = 0
    for tree in range(count):
        most = max(most, plan.value_starts[tree + 1] - plan.value_starts[tree])
    # Looking up values costs more than finding leaves. Where a byte can number every pair of
    # leaves of two trees, one look-up in a table of their sums serves both.
    tabled = count // (2 * _PAIRS) * 2 * _PAIRS if most * most <= _MOST_LEAVES else 0
    for first in range(0, len(total), _BLOCK):
        part = total[first : first + _BLOCK]
        _rank(plan, matrix, first, ranks, position)
        for tree in range(0, count, 2):
            pair = tree // 2 % _PAIRS
            one, other = leaves[2 * pair][: len(part)], leaves[2 * pair + 1][: len(part)]
            _find_leaves(plan, tree, ranks, one)
            ones = plan.values[plan.value_starts[tree] : plan.value_starts[tree + 1]]
            if tree + 1 == count:
                for row in range(len(part)):
                    part[row] += ones[one[row]] + 0.0
                break
            _find_leaves(plan, tree + 1, ranks, other)
            others = plan.values[plan.value_starts[tree + 1] : plan.value_starts[tree + 2]]
            if tree >= tabled:
                for row in range(len(part)):
                    part[row] += ones[one[row]] + others[other[row]]
                continue
            width = np.uint8(len(others))
            for row in range(len(part)):
                one[row] = one[row] * width + other[row]
            for index in range(len(ones)):
                table = sums[pair][index * width :]
                for column in range(len(others)):
                    table[column] = ones[index] + others[column]
            if pair == _PAIRS - 1:
                _add_pairs(sums, leaves, part)
