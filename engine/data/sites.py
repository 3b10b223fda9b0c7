"""The training rows as numbers, ready for any kind of model."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import Array, Floats, Ints
from .families import Family
from .schema import Schema


@dataclass(frozen=True, eq=False)
class Sites:
    schema: Schema
    family: Family
    # Kept apart, not as a matrix, so that the caller's arrays need no copy.
    columns: tuple[Floats, ...]
    y: Floats
    weight: Floats
    offset: Floats
    groups: Ints | None = None
    rows: Array | None = None  # where each lies in its table, if that is needed
    occasions: Ints | None = None  # for an occupancy model: equal for the visits to one site

    def __len__(self) -> int:
        return len(self.y)

    def with_(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def take(self, rows: Array) -> Self:
        return self.with_(
            columns=tuple(column[rows] for column in self.columns),
            y=self.y[rows],
            weight=self.weight[rows],
            offset=self.offset[rows],
            groups=None if self.groups is None else self.groups[rows],
            rows=None if self.rows is None else self.rows[rows],
            occasions=None if self.occasions is None else self.occasions[rows],
        )

    def select(self, predictors: Sequence[int]) -> Self:
        kept = tuple(self.schema.predictors[index] for index in predictors)
        return self.with_(
            schema=dataclasses.replace(self.schema, predictors=kept),
            columns=tuple(self.columns[index] for index in predictors),
        )

    def matrix(self, rows: slice = slice(None)) -> Floats:
        """One row a predictor, one column a site."""
        return np.stack([column[rows] for column in self.columns])

    def place_matrix(self) -> Floats:
        """As `matrix`, of the predictors that describe the place, if any does."""
        return self.matrix()[self.schema.of_place or slice(None)]

    def group_numbers(self) -> Array:
        """From 0, with none skipped. Without groups, each site is its own."""
        if self.groups is None:
            return np.arange(len(self))
        return np.unique(self.groups, return_inverse=True)[1]

    def constant(self) -> float:
        return self.family.constant(self.y, self.weight, self.offset)

    def deviance(self, mean: Floats) -> float:
        return self.family.deviance(self.y, mean, self.weight)

    def null_deviance(self) -> float:
        return self.deviance(self.family.to_mean(self.constant() + self.offset))

    def evidence(self) -> int:
        """The count that limits what can be learned: for presence data, of the rarer class."""
        presences = int(np.count_nonzero(self.y))
        return min(presences, len(self) - presences) if self.family.binary else len(self)


def sample_rows(count: int, most: int) -> Array | slice:
    """All rows, or always the same `most` of them."""
    if count <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
