"""An additive function: a constant plus one term for each predictor.

A numeric term joins its values at the knots with straight lines. A categorical term has a value for
each level. Each term's last coefficient is for a missing value.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Array, Floats, Ints
from ..model.contributions import Contributions
from ..model.scorer import Scorer, Stack, require
from ..model.stacking import column
from ..runtime.kernels import kernel


@dataclass(frozen=True, eq=False)
class Additive(Scorer):
    constant: float
    starts: Ints  # where each term begins in the two arrays below
    knots: Floats  # level codes, for a categorical; NaN for missing
    coefficients: Floats
    extend: bool  # whether lines go on past the last knots, or stay level

    def place(self, matrix: Floats) -> tuple[Array, Floats]:
        """For each value, its first coefficient and the share that the next one has in it."""
        index, share = np.empty(matrix.shape, np.uint32), np.empty(matrix.shape)
        _place(matrix, self.starts, self.knots, self.extend, index, share)
        return index, share

    def terms(self, index: Array, share: Floats) -> Floats:
        rises = np.diff(self.coefficients, append=0.0)
        return np.asarray(self.coefficients[index] + share * rises[index])

    def link(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        total = np.full(matrix.shape[1], self.constant)
        add_terms(*self.place(matrix), self.coefficients, total)
        total += offset
        return total

    @property
    def likeness(self) -> Hashable:
        return super().likeness, self.extend

    def stack(self, alike: Sequence[Self]) -> Stack:
        """All their terms are placed at once, and then added as if each model were more rows."""
        sizes = np.concatenate([[0], *(np.diff(x.starts) for x in alike)])
        knots, coefficients = np.concatenate([(x.knots, x.coefficients) for x in alike], axis=1)
        joined = replace(self, starts=np.cumsum(sizes, dtype=np.int32), knots=knots)
        constants = column(x.constant for x in alike)

        def links(matrix: Floats, offset: Floats | float) -> Floats:
            totals = np.repeat(constants, matrix.shape[1], axis=1)
            placed = joined.place(np.tile(matrix, (len(alike), 1)))
            by_term = (x.reshape(len(alike), *matrix.shape).swapaxes(0, 1).copy() for x in placed)
            index, share = (x.reshape(len(matrix), totals.size) for x in by_term)
            add_terms(index, share, coefficients, totals.ravel())
            return totals + offset

        return Stack("link", links)

    def contributions(self, matrix: Floats, offset: Floats | float) -> Contributions:
        base = np.full(matrix.shape[1], self.constant) + offset
        return Contributions(self.terms(*self.place(matrix)), base)

    def check(self, level_counts: Ints) -> None:
        arrays = (self.starts, self.knots, self.coefficients)
        kinds: object = [(array.dtype, array.ndim) for array in arrays]
        require(kinds == [(np.int32, 1), (np.float64, 1), (np.float64, 1)], "wrong array types")
        sizes = np.diff(self.starts.astype(np.int64))
        require(len(sizes) == len(level_counts) and (sizes > 1).all(), "a term is empty")
        whole = self.starts[0] == 0 and self.starts[-1] == len(self.knots) == len(self.coefficients)
        finite = math.isfinite(self.constant) and np.isfinite(self.coefficients).all()
        require(whole and finite and isinstance(self.extend, bool), "its terms are wrong")
        for knots in np.split(self.knots, self.starts[1:-1]):
            require(np.isfinite(knots[:-1]).all() and (np.diff(knots[:-1]) > 0).all(), "bad knots")

    @property
    def tree_count(self) -> int:
        return 0


@kernel
def _place(
    matrix: Floats, starts: Ints, knots: Floats, extend: bool, index: Array, share: Floats
) -> None:
    for term in range(len(matrix)):
        first, missing = starts[term], starts[term + 1] - 1
        values, at, part = matrix[term], index[term], share[term]
        at[:] = first
        for knot in knots[first + 1 : missing - 1]:
            for row in range(len(values)):
                at[row] += values[row] >= knot
        for row in range(len(values)):
            along = (values[row] - knots[at[row]]) / (knots[at[row] + 1] - knots[at[row]])
            along = along if extend else min(max(along, 0.0), 1.0)
            part[row] = along if values[row] == values[row] and missing > first + 1 else 0.0
            at[row] = at[row] if values[row] == values[row] else missing


@kernel
def add_terms(index: Array, share: Floats, coefficients: Floats, total: Floats) -> None:
    for term in range(len(index)):
        for row in range(len(total)):
            at, along = index[term, row], share[term, row]
            rise = coefficients[at + 1] - coefficients[at] if along else 0.0
            total[row] += coefficients[at] + along * rise
