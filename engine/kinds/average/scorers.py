"""An average's fitted function."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...arrays import Floats, Ints
from ...data.families import FAMILIES
from ...model.contributions import Contributions
from ...model.scorer import Scorer, Stack, ballots, check_parts, require
from ...model.stacking import stacked


@dataclass(frozen=True, eq=False)
class Average(Scorer):
    """A weighted mean on the response scale, or the weighted share of votes for presence."""

    members: tuple[Scorer, ...]
    weights: Floats
    vote: bool

    def mean(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return self._weighed(self.weights, (member.mean(matrix, offset) for member in self.members))

    def _weighed(self, weights: Floats, means: Iterable[Floats]) -> Floats:
        pairs = zip(weights, means, strict=True)
        return np.asarray(sum(weight * (ballots(x) if self.vote else x) for weight, x in pairs))

    @property
    def likeness(self) -> Hashable:
        return super().likeness, len(self.members), self.vote

    def stack(self, alike: Sequence[Self]) -> Stack:
        by_member = zip(*(average.members for average in alike), strict=True)
        members = [stacked(scorers, "response") for scorers in by_member]
        weights = np.array([average.weights for average in alike]).T[:, :, None]

        def means(matrix: Floats, offset: Floats | float) -> Floats:
            return self._weighed(weights, (member(matrix, offset) for member in members))

        return Stack("response", means)

    @property
    def scale(self) -> str:
        """Votes reach 0, which has no link. A mean of forests is explained as they are."""
        adds_up = all(member.scale == "response" for member in self.members)
        return "response" if self.vote or adds_up else "link"

    def contributions(self, matrix: Floats, offset: Floats | float) -> Contributions:
        parts, base = np.zeros(matrix.shape), np.zeros(matrix.shape[1])
        for member, weight in zip(self.members, self.weights, strict=True):
            shapley = member.contributions_on("response", matrix, offset)
            if self.vote:
                shapley = _stretched(shapley, ballots(member.mean(matrix, offset)))
            parts += weight * shapley.parts
            base += weight * shapley.base
        mean = Contributions(parts, base)
        return mean if self.scale == "response" else mean.converted(FAMILIES[self.family].to_link)

    def check(self, level_counts: Ints) -> None:
        sound = self.weights.shape == (len(self.members),) and abs(self.weights.sum() - 1) < 1e-6
        require(sound, "its members' weights are wrong")
        check_parts(self.members, level_counts)

    @property
    def tree_count(self) -> int:
        return sum(member.tree_count for member in self.members)


def _stretched(shapley: Contributions, ballot: Floats) -> Contributions:
    """The step from a member's mean to its ballot is shared among its parts by their sizes."""
    step, size = ballot - shapley.total(), shapley.size()
    shares = np.divide(
        np.abs(shapley.parts), size, out=np.zeros_like(shapley.parts), where=size > 0
    )
    return Contributions(shapley.parts + step * shares, np.where(size > 0, shapley.base, ballot))


@dataclass(frozen=True, eq=False)
class Adapted(Scorer):
    """A scorer that was fitted to some of the predictors, with level codes of its own."""

    inner: Scorer
    predictors: Ints
    recodings: tuple[Floats, ...]  # its code for each level, NaN if it has none; empty for a number

    def _matrix(self, matrix: Floats) -> Floats:
        recoded = matrix[self.predictors]
        for values, codes in zip(recoded, self.recodings, strict=True):
            if len(codes):
                known = ~np.isnan(values)
                values[known] = codes[values[known].astype(np.int64)]
        return recoded

    def link(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return self.inner.link(self._matrix(matrix), offset)

    def mean(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return self.inner.mean(self._matrix(matrix), offset)

    @property
    def scale(self) -> str:
        return self.inner.scale

    def contributions(self, matrix: Floats, offset: Floats | float) -> Contributions:
        shapley = self.inner.contributions(self._matrix(matrix), offset)
        parts = np.zeros(matrix.shape)
        parts[self.predictors] = shapley.parts
        return Contributions(parts, shapley.base)

    def check(self, level_counts: Ints) -> None:
        sizes = [len(codes) for codes in self.recodings]
        require(level_counts[self.predictors].tolist() == sizes, "a member's levels are wrong")
        known = [np.sort(codes[~np.isnan(codes)]) for codes in self.recodings]
        for size, codes in zip(sizes, known, strict=True):
            whole = np.array_equal(codes, np.arange(len(codes))) and bool(size) == bool(len(codes))
            require(whole, "a member's levels are wrong")
        check_parts((self.inner,), np.array([len(codes) for codes in known], np.int32))

    @property
    def tree_count(self) -> int:
        return self.inner.tree_count
