"""Sums over trees, each by the kernel that suits the number of rows. All give the same bits.

Leaf values and contributions are added as 64-bit integers, so no batch changes an answer.
"""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from ..arrays import Flags, Floats
from ..model.scorer import array_bytes
from .circuits.circuit import Circuit, run_circuit
from .circuits.contributions import Tabled, wire_contributions
from .circuits.sums import wire_sum
from .packed import PackedTrees
from .shapley import Shapley
from .stepping import Stepper
from .walking import walk_sum

# A circuit runs every gate however few the rows. One row's walk takes as long as this many tests.
_TESTS_FOR_A_WALK = 10
_FEW_ROWS = 8
_ROWS_WORTH_WIRING = 400  # wiring takes about as long as walking these
_MOST_WIRINGS = 6  # the last allows every gap
_ROWS_WORTH_TABLES = 2_000  # making the tables takes about as long as explaining these without

Wiring = TypeVar("Wiring")
# Making tables holds the GIL, so threads that did it side by side would only take twice as long.
_MAKING_TABLES = threading.Lock()


class _ForGaps(Generic[Wiring]):
    """A circuit is quicker for allowing only the gaps that rows have had so far."""

    def __init__(self) -> None:
        self._made: tuple[Flags, Wiring] | None = None
        self._wirings = self.nbytes = 0

    def fitting(self, matrix: Floats, wire: Callable[[Flags], Wiring]) -> Wiring:
        gaps, made = np.asarray(np.isnan(matrix).any(axis=1)), self._made
        if made is None or (gaps > made[0]).any():
            self._wirings += 1
            if made is not None:
                gaps |= made[0] | (self._wirings >= _MOST_WIRINGS)
            self._made = made = gaps, wire(gaps)
            self.nbytes = array_bytes(made)
        return made[1]


class Totals:
    def __init__(self, trees: PackedTrees) -> None:
        self._trees = trees
        self._stepper, self._rows_walked = Stepper([trees]), 0
        self._values: _ForGaps[Circuit | None] = _ForGaps()
        self._contributions: _ForGaps[Tabled] = _ForGaps()
        self._shapley: Shapley | None = None

    def __reduce__(self) -> Any:
        return Totals, (self._trees,)  # its tables suit only this processor

    @property
    def nbytes(self) -> int:
        return self._values.nbytes + self._contributions.nbytes

    def _is_walked(self, rows: int) -> bool:
        """Small batches are, and so are larger ones until they would have paid for a circuit."""
        if rows < _FEW_ROWS or rows * _TESTS_FOR_A_WALK < self._trees.tests.mean():
            return True
        self._rows_walked += rows
        return self._rows_walked < _ROWS_WORTH_WIRING

    def of_values(self, matrix: Floats) -> Floats:
        trees = self._trees
        if self._is_walked(matrix.shape[1]):
            return np.asarray(self._stepper.sums(matrix)[0])
        circuit = self._values.fitting(matrix, lambda gaps: wire_sum(trees, gaps))
        if circuit is None:
            return walk_sum(trees, matrix)
        total = np.zeros((1, matrix.shape[1]), np.int64)
        run_circuit(circuit, matrix, total)
        return np.asarray(total[0] * trees.unit)

    def of_contributions(self, matrix: Floats) -> tuple[Floats, float]:
        """(predictors, rows), and the mean that they start from."""
        self._shapley = shapley = self._shapley or Shapley(self._trees, len(matrix))
        if matrix.shape[1] < _ROWS_WORTH_TABLES:
            parts = shapley.of(np.arange(len(self._trees)), matrix)
        else:
            with _MAKING_TABLES:
                circuit, others = self._contributions.fitting(
                    matrix, lambda gaps: wire_contributions(shapley, gaps)
                )
            parts = shapley.of(others, matrix) if len(others) else np.zeros(matrix.shape, np.int64)
            if len(circuit.outputs):
                run_circuit(circuit, matrix, parts)
        return parts * shapley.unit, shapley.expected
