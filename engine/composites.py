"""Fitted functions made of other fitted functions."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Floats, Ints
from .scorer import Scorer, require


def _check_parts(parts: tuple[Scorer, ...], level_counts: Ints) -> None:
    for part in parts:
        require(isinstance(part, Scorer), "a member is not a model")
        part.check(level_counts)


def ballots(means: Floats) -> Floats:
    return np.asarray((1 + np.sign(means - 0.5)) / 2)


@dataclass(frozen=True, eq=False)
class Constant(Scorer):
    value: float  # on the link scale

    def link(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return np.full(matrix.shape[1], self.value + offset)

    def check(self, level_counts: Ints) -> None:
        require(math.isfinite(self.value), "its constant is not finite")

    @property
    def tree_count(self) -> int:
        return 0


@dataclass(frozen=True, eq=False)
class Average(Scorer):
    """A weighted mean on the response scale, or the weighted share of votes for presence."""

    members: tuple[Scorer, ...]
    weights: Floats
    vote: bool

    def mean(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        total = np.zeros(matrix.shape[1])
        for member, weight in zip(self.members, self.weights, strict=True):
            mean = member.mean(matrix, offset)
            total += weight * (ballots(mean) if self.vote else mean)
        return total

    def thinned(self, share: float) -> Scorer:
        return replace(self, members=tuple(member.thinned(share) for member in self.members))

    def check(self, level_counts: Ints) -> None:
        sound = self.weights.shape == (len(self.members),) and abs(self.weights.sum() - 1) < 1e-6
        require(sound, "its members' weights are wrong")
        _check_parts(self.members, level_counts)

    @property
    def tree_count(self) -> int:
        return sum(member.tree_count for member in self.members)


@dataclass(frozen=True, eq=False)
class Hurdle(Scorer):
    """The chance of presence times the amount where present."""

    presence: Scorer
    abundance: Scorer  # of what there is beyond `least`
    least: float

    def mean(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return self.presence.mean(matrix) * (self.least + self.abundance.mean(matrix, offset))

    def check(self, level_counts: Ints) -> None:
        require(self.least in (0, 1), "its hurdle is wrong")
        _check_parts((self.presence, self.abundance), level_counts)

    @property
    def tree_count(self) -> int:
        return self.presence.tree_count + self.abundance.tree_count


@dataclass(frozen=True, eq=False)
class Adapted(Scorer):
    """A scorer that was fitted to some of the predictors, with level codes of its own."""

    inner: Scorer
    predictors: Ints
    recodings: tuple[Floats, ...]  # its code for each level, NaN if it has none; empty for a number

    def _matrix(self, matrix: Floats) -> Floats:
        own = matrix[self.predictors]
        for values, codes in zip(own, self.recodings, strict=True):
            if len(codes):
                known = ~np.isnan(values)
                values[known] = codes[values[known].astype(np.int64)]
        return own

    def link(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return self.inner.link(self._matrix(matrix), offset)

    def mean(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return self.inner.mean(self._matrix(matrix), offset)

    def check(self, level_counts: Ints) -> None:
        sizes = [len(codes) for codes in self.recodings]
        require(level_counts[self.predictors].tolist() == sizes, "a member's levels are wrong")
        known = [np.sort(codes[~np.isnan(codes)]) for codes in self.recodings]
        for size, codes in zip(sizes, known, strict=True):
            whole = np.array_equal(codes, np.arange(len(codes))) and bool(size) == bool(len(codes))
            require(whole, "a member's levels are wrong")
        _check_parts((self.inner,), np.array([len(codes) for codes in known], np.int32))

    @property
    def tree_count(self) -> int:
        return self.inner.tree_count
