"""Fitted functions made of trees."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Ints
from ..model.contributions import Contributions
from ..model.scorer import Scorer, Stack, require
from ..model.stacking import column
from .dependence import dependence_sum
from .packed import PackedTrees
from .stepping import Stepper
from .totals import Totals


@dataclass(frozen=True, eq=False)
class TreeScorer(Scorer):
    trees: PackedTrees

    averages_background = False

    @functools.cached_property
    def totals(self) -> Totals:
        return Totals(self.trees)

    def check(self, level_counts: Ints) -> None:
        require(isinstance(self.trees, PackedTrees), "it has no trees")
        self.trees.check(level_counts)

    @property
    def table_bytes(self) -> int:
        return self.totals.nbytes

    @property
    def tree_count(self) -> int:
        return len(self.trees)


@dataclass(frozen=True, eq=False)
class BoostedTrees(TreeScorer):
    """A constant plus the sum of the trees, on the link scale."""

    constant: float

    def link(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return self.totals.of_values(matrix) + (self.constant + offset)

    def stack(self, alike: Sequence[Self]) -> Stack:
        stepper, constants = Stepper([x.trees for x in alike]), column(x.constant for x in alike)
        return Stack("link", lambda matrix, offset: stepper.sums(matrix) + (constants + offset))

    def dependence(self, held: Sequence[int], points: Floats, background: Floats) -> Floats:
        return dependence_sum(self.trees, held, points, len(background)) + self.constant

    def contributions(self, matrix: Floats, offset: Floats | float) -> Contributions:
        parts, expected = self.totals.of_contributions(matrix)
        return Contributions(parts, np.full(matrix.shape[1], expected) + (self.constant + offset))

    def check(self, level_counts: Ints) -> None:
        require(math.isfinite(self.constant), "its constant is not finite")
        super().check(level_counts)


@dataclass(frozen=True, eq=False)
class AveragedTrees(TreeScorer):
    """The mean of the trees, on the response scale at an offset of zero."""

    def mean(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return with_offset(self.family, self.totals.of_values(matrix) / len(self.trees), offset)

    def stack(self, alike: Sequence[Self]) -> Stack:
        stepper, counts = Stepper([x.trees for x in alike]), column(len(x.trees) for x in alike)

        def means(matrix: Floats, offset: Floats | float) -> Floats:
            return with_offset(self.family, stepper.sums(matrix) / counts, offset)

        return Stack("response", means)

    @property
    def scale(self) -> str:
        return "response"  # a leaf's mean can be 0, which has no link

    def dependence(self, held: Sequence[int], points: Floats, background: Floats) -> Floats:
        return dependence_sum(self.trees, held, points, len(background)) / len(self.trees)

    def contributions(self, matrix: Floats, offset: Floats | float) -> Contributions:
        parts, expected = self.totals.of_contributions(matrix)
        # An offset multiplies a count, and so every part of it.
        parts *= (np.exp(offset) if self.family == "poisson" else 1.0) / len(self.trees)
        base = np.full(matrix.shape[1], expected / len(self.trees))
        return Contributions(parts, with_offset(self.family, base, offset))


def with_offset(family: str, mean: Floats, offset: Floats | float) -> Floats:
    return mean * np.exp(offset) if family == "poisson" else mean + offset
