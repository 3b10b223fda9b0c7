"""What every fitted function can do, whatever kind of model it came from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..arrays import Floats, Ints
from ..data.families import FAMILIES
from ..data.screening import ROWS_AT_ONCE
from ..data.sites import Sites
from ..errors import DamagedModelError
from ..runtime.threads import parallel_map, spans
from .contributions import Contributions

_CELLS_AT_ONCE = 500_000

Scoring = Callable[[Floats, Floats | float], Floats]  # of a matrix and an offset


class Stack(NamedTuple):
    """Several scorers as one function, which gives (scorers, rows)."""

    scale: str
    score: Scoring


@dataclass(frozen=True, eq=False)
class Scorer(ABC):
    """A matrix has a row for each predictor: numbers or level codes, and NaN where missing.

    A subclass is a dataclass of JSON values, arrays and other scorers, with a tag in `storage`.
    It overrides `link` or `mean`.
    """

    family: str

    # Whether `dependence` predicts the background sites, which is slow, or has a way of its own.
    averages_background: ClassVar[bool] = True

    def link(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return FAMILIES[self.family].to_link(self.mean(matrix, offset))

    def mean(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return FAMILIES[self.family].to_mean(self.link(matrix, offset))

    @property
    def likeness(self) -> Hashable:
        """Equal for scorers that can be stacked."""
        return type(self), self.family

    def stack(self, alike: Sequence[Self]) -> Stack | None:
        """Those of its likeness as one function, with the same bits. None if that is no quicker."""
        return None

    @property
    def table_bytes(self) -> int:
        """Of the tables that it has built for scoring, apart from its members'."""
        return 0

    def predict(self, sites: Sites) -> Floats:
        def part(rows: slice) -> Floats:
            return self.mean(sites.matrix(rows), sites.offset[rows])

        return np.concatenate(parallel_map(part, spans(len(sites), ROWS_AT_ONCE)))

    @property
    def scale(self) -> str:
        """Where its parts add up, and so where it is explained: "link" or "response"."""
        return "link"

    def on_scale(self, matrix: Floats) -> Floats:
        return self.link(matrix) if self.scale == "link" else self.mean(matrix)

    def dependence(self, held: Sequence[int], points: Floats, background: Floats) -> Floats:
        """Partial dependence on its scale, with no offset: one value for each point.

        `points` is (held predictors, points), and `background` is (all predictors, sites).
        """
        means, sites = [], background.shape[1]
        for part in spans(points.shape[1], _CELLS_AT_ONCE // background.size + 1):
            matrix = np.tile(background, part.stop - part.start)
            matrix[list(held)] = np.repeat(points[:, part], sites, axis=1)
            means.append(self.on_scale(matrix).reshape(-1, sites).mean(axis=1))
        return np.concatenate(means)

    @abstractmethod
    def contributions(self, matrix: Floats, offset: Floats | float) -> Contributions:
        """They sum to the prediction on its scale."""

    def contributions_on(self, scale: str, matrix: Floats, offset: Floats | float) -> Contributions:
        parts, family = self.contributions(matrix, offset), FAMILIES[self.family]
        if scale == self.scale or not family.logarithmic:
            return parts
        return parts.converted(family.to_link if scale == "link" else family.to_mean)

    @abstractmethod
    def check(self, level_counts: Ints) -> None:
        """Raise DamagedModelError unless it is safe to score with. Kernels trust every index."""

    @property
    @abstractmethod
    def tree_count(self) -> int: ...


def require(sound: object, what: str) -> None:
    if not sound:
        raise DamagedModelError(f"The model is damaged: {what}. Restore it from a backup.")


def check_parts(parts: tuple[Scorer, ...], level_counts: Ints) -> None:
    for part in parts:
        require(isinstance(part, Scorer), "a member is not a model")
        part.check(level_counts)


def ballots(means: Floats) -> Floats:
    return np.asarray((1 + np.sign(means - 0.5)) / 2)


def parts_of(value: object) -> list[object]:
    """It and all that it is made of, each once. What a dataclass only caches is left out."""
    waiting, seen = [value], {}
    while waiting:
        item = waiting.pop()
        if id(item) not in seen:
            seen[id(item)] = item
            if is_dataclass(item):
                waiting += [getattr(item, field.name) for field in fields(item)]
            elif isinstance(item, tuple | list | dict):
                waiting += item.values() if isinstance(item, dict) else item
    return list(seen.values())


def array_bytes(value: object) -> int:
    return sum(part.nbytes for part in parts_of(value) if isinstance(part, np.ndarray))
