"""Running a circuit: gates on masks, then a byte for each row, then a table of whole numbers."""

from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from ...arrays import Array, Floats, Ints, on_cache_line
from ...runtime.kernels import kernel, subkernel
from .conditions import ALL_ROWS, BLOCK, NO_ROWS, OCCUPIED, Conditions, make_masks, mask_of
from .masks import MASK_BYTES, choose_bits, weigh_bits
from .planes import LANES, sum_planes

CODES = 256
AT_ONCE = 8  # tables that are read in one pass over the rows
PLANED_AT_ONCE = 64
# A table's code is a weighted sum of masks, which its gates leave from here on. A table with no
# gates has had its digits made by the one before, after that one's.
FIRST_DIGIT, MOST_DIGITS = ALL_ROWS + 1, 32
FIRST_SPARE = FIRST_DIGIT + MOST_DIGITS

# The mask `out` takes the bits of `then` where the condition holds, and elsewhere of `otherwise`.
GATE = np.dtype([("condition", "u4"), ("out", "u2"), ("then", "u2"), ("otherwise", "u2")])


class Circuit(NamedTuple):
    """The tables come in batches of `at_once`, and each batch adds to one output."""

    conditions: Conditions
    gates: Array
    gate_starts: Ints  # for each table, and then the end
    weights: Array  # of the digits
    weight_starts: Ints
    cells: Array
    cell_starts: Array
    outputs: Ints  # for each batch
    first_condition: int  # the first mask that no gate writes
    at_once: int = AT_ONCE  # if `PLANED_AT_ONCE`, the cells are planes; the last batch may be short


def run_circuit(circuit: Circuit, matrix: Floats, totals: Array) -> None:
    """Add to `totals`, which is (outputs, rows)."""
    size = (circuit.first_condition + circuit.conditions.most_masks) * MASK_BYTES
    room = on_cache_line(circuit.at_once * BLOCK + size)
    occupied = np.empty(len(circuit.conditions.always), OCCUPIED)
    _run(circuit, matrix, np.empty(BLOCK, np.int64), occupied, room, totals)


@subkernel
def _look_up(cells: Array, starts: Array, codes: Array, total: Array) -> None:
    own = to_fixed_tuple(starts, AT_ONCE)
    for row in range(len(total)):
        value = total[row]
        for table in range(AT_ONCE):
            value += cells[own[table] + codes[table * BLOCK + row]]
        total[row] = value


@kernel
def _run(
    circuit: Circuit, matrix: Floats, scratch: Array, occupied: Array, room: Array, totals: Array
) -> None:
    codes, masks = room[: circuit.at_once * BLOCK], room[circuit.at_once * BLOCK :]
    for byte in range(MASK_BYTES):
        masks[NO_ROWS * MASK_BYTES + byte], masks[ALL_ROWS * MASK_BYTES + byte] = 0, 255
    digit, free, is_full = FIRST_DIGIT, circuit.first_condition, circuit.conditions.is_full
    for first in range(0, matrix.shape[1], BLOCK):
        make_masks(circuit.conditions, matrix, first, scratch, occupied, masks, free)
        for batch in range(len(circuit.outputs)):
            head = batch * circuit.at_once
            count = min(circuit.at_once, len(circuit.gate_starts) - 1 - head)
            for place in range(count):
                table = head + place
                gates = circuit.gates[circuit.gate_starts[table] : circuit.gate_starts[table + 1]]
                for index in range(len(gates)):
                    gate = gates[index]
                    holds = mask_of(occupied, gate["condition"], is_full)
                    choose_bits(masks, gate["out"], holds, gate["otherwise"], gate["then"])
                digit = FIRST_DIGIT if len(gates) else digit
                start, end = circuit.weight_starts[table], circuit.weight_starts[table + 1]
                digits, digit = masks[digit * MASK_BYTES :], digit + end - start
                weigh_bits(digits, circuit.weights[start:end], codes[place * BLOCK :])
            total = totals[circuit.outputs[batch]][first : first + BLOCK]
            if circuit.at_once == AT_ONCE:
                _look_up(circuit.cells, circuit.cell_starts[head:], codes, total)
            else:
                for row in range(0, len(total), LANES):
                    sum_planes(circuit.cells[head * LANES :], count, codes[row:], scratch[row:])
                for row in range(len(total)):
                    total[row] += scratch[row]
