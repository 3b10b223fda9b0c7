"""An average's fitted function."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Ints
from ...model.scorer import Scorer, ballots, check_parts, require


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

    @property
    def scale(self) -> str:
        return "response" if self.vote else "link"  # votes reach 0, which has no link

    def thinned(self, share: float) -> Scorer:
        return replace(self, members=tuple(member.thinned(share) for member in self.members))

    def check(self, level_counts: Ints) -> None:
        sound = self.weights.shape == (len(self.members),) and abs(self.weights.sum() - 1) < 1e-6
        require(sound, "its members' weights are wrong")
        check_parts(self.members, level_counts)

    @property
    def tree_count(self) -> int:
        return sum(member.tree_count for member in self.members)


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

    def thinned(self, share: float) -> Scorer:
        return replace(self, inner=self.inner.thinned(share))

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
