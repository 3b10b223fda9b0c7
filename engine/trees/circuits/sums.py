"""Wiring the sum of some trees as a circuit.

Each of a tree's distinct values has a number. For each bit of that number, the tree is a gate for
every split below which the bit varies. Small trees share a table, which holds the sum of every
combination of their values.
"""

import bisect
import math
from typing import Any

import numpy as np

from ...arrays import Array, Flags, Ints
from ...runtime.kernels import kernel, subkernel
from ..nodes import LEAF
from ..packed import PackedTrees
from .circuit import AT_ONCE, CODES, FIRST_DIGIT, FIRST_SPARE, GATE, PLANED_AT_ONCE, Circuit
from .conditions import number_conditions
from .planes import CAN_PERMUTE, LANES, as_planes

_UNREACHED = -1
# Gates for a tree, for each level of its depth, at which walking down it is as quick.
_GATES_FOR_A_LEVEL = 700
_MOST_GATES_IN_A_TREE = 60_000  # masks are numbered in 16 bits
# A circuit may be small, or not much larger than its trees.
_FEW_GATES, _MOST_GATES_FOR_A_NODE = 1_000_000, 8
# A gate stalls on a mask that has just been written. So the gates of two tables take turns, by how
# many others each waits for. After this many, they begin anew and reuse their masks.
_GATES_TAKING_TURNS = 256


def wire_sum(trees: PackedTrees, gaps: Flags) -> Circuit | None:
    """For rows that lack only the predictors marked in `gaps`. None if walking is better.

    The circuit's one output is in the trees' `unit`.
    """
    nodes, count = trees.nodes, len(trees)
    most = _GATES_FOR_A_LEVEL * count * max(math.log2(len(nodes) / count), 1)
    most = min(most, _FEW_GATES + _MOST_GATES_FOR_A_NODE * len(nodes))
    if trees.tests.sum() > most or 2 * trees.tests.max() > _MOST_GATES_IN_A_TREE:
        return None
    numbers, sizes = np.full(len(nodes), _UNREACHED, np.int16), np.zeros(count, np.int32)
    values, room = np.empty(len(nodes), np.int64), np.empty(np.diff(trees.starts).max(), np.int64)
    if not _number_values(nodes, trees.starts, gaps, trees.unit, room, numbers, values, sizes):
        return None
    bits = np.frexp(sizes - 1)[1]
    if np.sum(np.minimum(bits, 3) * trees.tests) > most:  # the higher bits vary in few places
        return None

    is_planed = CAN_PERMUTE and sizes.max() <= LANES
    codes, at_once = (LANES, PLANED_AT_ONCE) if is_planed else (CODES, AT_ONCE)
    order, firsts = _share_tables(sizes.tolist(), codes)
    conditions, of_node, missing = number_conditions(trees, len(gaps))
    tables = len(firsts) - 1
    circuit = Circuit(
        conditions,
        np.empty(2 * np.sum(bits * trees.tests), GATE),
        np.zeros(tables + 1, np.int32),
        np.empty(bits.sum(), np.uint8),
        np.zeros(tables + 1, np.int32),
        np.zeros(tables * codes, np.int64),
        np.arange(tables, dtype=np.uint64) * codes,
        np.zeros(-(-tables // at_once), np.int32),
        FIRST_SPARE + _GATES_TAKING_TURNS + 2 * int(trees.tests.max()),
        at_once,
    )
    missing[~gaps] = _UNREACHED
    numbered = of_node, missing, numbers, values, sizes
    turns = np.zeros(len(circuit.gates), np.int32)
    _wire(nodes, trees.starts, trees.level_sets, *numbered, order, firsts, room, turns, circuit)
    circuit.gate_starts[1::2] = circuit.gate_starts[2::2]  # the first of a pair runs all its gates
    gates = circuit.gates.take(np.argsort(turns[: circuit.gate_starts[-1]], kind="stable"))
    cells = as_planes(circuit.cells) if is_planed else circuit.cells
    return circuit._replace(cells=cells, gates=gates)


def _share_tables(sizes: list[int], codes: int) -> tuple[Ints, Ints]:
    """The trees in order of table, and where each table's begin. Empty tables fill the batch."""
    rising = sorted(range(len(sizes)), key=sizes.__getitem__)
    order, firsts, low = [], [0], 0
    while low < len(rising):
        order.append(rising.pop())
        room = codes // sizes[order[-1]]
        # The smallest trees while another could follow them, and then the largest that fits.
        while low < len(rising) and sizes[rising[low]] ** 2 <= room:
            order.append(rising[low])
            room, low = room // sizes[rising[low]], low + 1
        if (end := bisect.bisect(rising, room, low, key=sizes.__getitem__)) > low:
            order.append(rising.pop(end - 1))
        firsts.append(len(order))
    firsts += [len(order)] * (-(len(firsts) - 1) % AT_ONCE)
    return np.array(order, np.int32), np.array(firsts, np.int32)


@kernel
def _number_values(
    nodes: Array,
    starts: Ints,
    gaps: Flags,
    unit: float,
    stack: Array,
    numbers: Array,
    values: Array,
    sizes: Ints,
) -> bool:
    """List each tree's values from its start in `values`. False if a byte cannot number them.

    Leaves are taken from left to right, so that a small branch varies only in the lowest bits.
    """
    for tree in range(len(sizes)):
        root, size, waiting = starts[tree], 0, 1
        stack[0] = root
        while waiting:
            waiting -= 1
            index = stack[waiting]
            node, number = nodes[index], 0
            if node["predictor"] != LEAF:
                left = index + node["left"]
                stack[waiting] = left + 2
                waiting += gaps[node["predictor"]] and node["missing"] == 2
                stack[waiting], stack[waiting + 1] = left + 1, left
                waiting += 2
            else:
                values[root + size] = int(node["number"] / unit)
                while values[root + number] != values[root + size]:
                    number += 1
                size = max(size, number + 1)
            numbers[index] = number
            if size > CODES:
                return False
        sizes[tree] = size
    return True


@subkernel
def _gate(gates: Array, made: int, condition: Any, then: int, otherwise: int) -> tuple[int, int]:
    """Add a gate unless it would change nothing. Gives its mask, and how many gates there are."""
    if then == otherwise:
        return then, made
    gate = gates[made]
    gate["condition"], gate["then"], gate["otherwise"] = condition, then, otherwise
    gate["out"] = FIRST_SPARE + made
    return FIRST_SPARE + made, made + 1


@subkernel
def _wire_bit(
    nodes: Array,
    sets: Array,
    of_node: Ints,
    missing: Ints,
    numbers: Array,
    bit: int,
    masks: Array,
    gates: Array,
    made: int,
) -> int:
    """Add gates for one bit of one tree, from its leaves up. The last has the bit."""
    for index in range(len(nodes) - 1, -1, -1):
        node, mask = nodes[index], numbers[index] >> bit & 1  # NO_ROWS or ALL_ROWS
        if node["predictor"] != LEAF and numbers[index] != _UNREACHED:
            condition, left = np.int64(of_node[index]), index + node["left"]
            if not node["by_level"]:
                lowest = masks[left]
                mask, made = _gate(gates, made, condition, masks[left + 1], lowest)
            else:  # a gate at each level that goes another way than the one before
                going_left = sets[int(node["number"])]
                mask = lowest = before = masks[left + 1 - (going_left[0] & 1)]
                for level in range(1, 8 * len(going_left)):
                    child = masks[left + 1 - (going_left[level >> 3] >> (level & 7) & 1)]
                    if child != before:
                        mask, made = _gate(gates, made, condition + level, child, mask)
                    before = child
            # So far a missing value has gone with the lowest values.
            condition = np.int64(missing[node["predictor"]])
            if condition != _UNREACHED and masks[left + node["missing"]] != lowest:
                mask, made = _gate(gates, made, condition, masks[left + node["missing"]], mask)
        masks[index] = mask
    if masks[0] != FIRST_SPARE + made - 1:  # a set of levels parted nothing
        gates[made]["condition"], gates[made]["then"] = 0, masks[0]
        gates[made]["otherwise"], made = masks[0], made + 1
    return made


@kernel
def _wire(
    nodes: Array,
    starts: Ints,
    sets: Array,
    of_node: Ints,
    missing: Ints,
    numbers: Array,
    values: Array,
    sizes: Ints,
    order: Ints,
    firsts: Ints,
    masks: Array,
    turns: Ints,
    circuit: Circuit,
) -> None:
    made = digits = first = 0
    for table in range(len(firsts) - 1):
        cells, codes = circuit.cells[circuit.cell_starts[table] :], 1
        first, first_digit = first if table & 1 else made, circuit.weight_starts[table & ~1]
        for place in range(firsts[table], firsts[table + 1]):
            tree = order[place]
            root, end, bit = starts[tree], starts[tree + 1], 0
            while 1 << bit < sizes[tree]:
                first = made if made > first + _GATES_TAKING_TURNS else first
                tree_nodes, numbered = nodes[root:end], (of_node[root:], missing, numbers[root:])
                gates, before = circuit.gates[first:], made - first
                made = first + _wire_bit(tree_nodes, sets, *numbered, bit, masks, gates, before)
                for index in range(first + before, made):
                    gate, turns[index] = circuit.gates[index], first
                    for mask in (gate["then"], gate["otherwise"]):
                        if mask >= FIRST_SPARE:
                            turns[index] = max(turns[index], turns[first + mask - FIRST_SPARE] + 1)
                circuit.gates[made - 1]["out"] = FIRST_DIGIT + digits - first_digit
                circuit.weights[digits] = codes << bit
                bit, digits = bit + 1, digits + 1
            for number in range(sizes[tree] - 1, -1, -1):
                for code in range(codes):
                    cells[number * codes + code] = cells[code] + values[root + number]
            codes *= sizes[tree]
        circuit.gate_starts[table + 1], circuit.weight_starts[table + 1] = made, digits
