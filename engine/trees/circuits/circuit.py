"""Running a circuit: gates on masks, then a byte for each row, then a table of whole numbers."""

from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from ...arrays import Array, Floats, Ints, on_cache_line
from ...runtime.kernels import kernel, subkernel
from .conditions import ALL_ROWS, BLOCK, NO_ROWS, OCCUPIED, Conditions, make_masks, mask_of
from .masks import MASK_BYTES, choose_bits, weigh_bits

CODES = 256
AT_ONCE = 8  # tables that are read in one pass over the rows
# A table's code is a weighted sum of masks, which its gates leave from here on.
FIRST_DIGIT, MOST_DIGITS = ALL_ROWS + 1, 32
FIRST_SPARE = FIRST_DIGIT + MOST_DIGITS

# The mask `out` takes the bits of `then` where the condition holds, and elsewhere of `otherwise`.
GATE = np.dtype([("condition", "u4"), ("out", "u2"), ("then", "u2"), ("otherwise", "u2")])


class Circuit(NamedTuple):
    """The tables come `AT_ONCE` at a time, and each such batch adds to one output."""

    conditions: Conditions
    gates: Array
    gate_starts: Ints  # for each table, and then the end
    weights: Array  # of the digits
    weight_starts: Ints
    cells: Array
    cell_starts: Array
    outputs: Ints  # for each batch
    first_condition: int  # the first mask that no gate writes


def run_circuit(circuit: Circuit, matrix: Floats, totals: Array) -> None:
    """Add to `totals`, which is (outputs, rows)."""
    size = (circuit.first_condition + circuit.conditions.most_masks) * MASK_BYTES
    room = on_cache_line(AT_ONCE * BLOCK + size)
    occupied = np.empty(len(circuit.conditions.always), OCCUPIED)
    _run(circuit, matrix, np.empty(BLOCK, np.uint32), occupied, room, totals)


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
    circuit: Circuit, matrix: Floats, intervals: Array, occupied: Array, room: Array, totals: Array
) -> None:
    codes, masks = room[: AT_ONCE * BLOCK], room[AT_ONCE * BLOCK :]
    for byte in range(MASK_BYTES):
        masks[NO_ROWS * MASK_BYTES + byte], masks[ALL_ROWS * MASK_BYTES + byte] = 0, 255
    digits, free = masks[FIRST_DIGIT * MASK_BYTES :], circuit.first_condition
    for first in range(0, matrix.shape[1], BLOCK):
        make_masks(circuit.conditions, matrix, first, intervals, occupied, masks, free)
        for batch in range(len(circuit.outputs)):
            for place in range(AT_ONCE):
                table = batch * AT_ONCE + place
                gates = circuit.gates[circuit.gate_starts[table] : circuit.gate_starts[table + 1]]
                for index in range(len(gates)):
                    gate = gates[index]
                    holds = mask_of(occupied, gate["condition"])
                    choose_bits(masks, gate["out"], holds, gate["otherwise"], gate["then"])
                start, end = circuit.weight_starts[table], circuit.weight_starts[table + 1]
                weigh_bits(digits, circuit.weights[start:end], codes[place * BLOCK :])
            total = totals[circuit.outputs[batch]][first : first + BLOCK]
            _look_up(circuit.cells, circuit.cell_starts[batch * AT_ONCE :], codes, total)
