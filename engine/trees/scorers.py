"""Fitted functions made of trees."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..model.contributions import Contributions
from ..model.scorer import Scorer, require
from .dependence import dependence_sum
from .nodes import Trees
from .totals import Totals


@dataclass(frozen=True, eq=False)
class TreeScorer(Scorer):
    trees: Trees

    averages_background = False

    @functools.cached_property
    def totals(self) -> Totals:
        return Totals(self.trees)

    def check(self, level_counts: Ints) -> None:
        self.trees.check(level_counts)

    @property
    def tree_count(self) -> int:
        return len(self.trees)


@dataclass(frozen=True, eq=False)
class BoostedTrees(TreeScorer):
    """A constant plus the sum of the trees, on the link scale."""

    constant: float

    def link(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return self.totals.of_values(matrix) + (self.constant + offset)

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
