"""A small additive model of how visits were made, which the test of skill takes as its null."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats
from ..assess.metrics import ranks
from ..data.sites import Sites

_ROWS_FOR_A_RANGE, _MOST_RANGES = 100, 6
_BACKFITS = 15
_PENALTY = 1.0  # on a squared effect on the link scale, so that a class with no catch stays finite


class Term(NamedTuple):
    """A constant, and a slope along `x`, for each class of rows."""

    classes: Array
    x: Floats

    @classmethod
    def of_classes(cls, classes: Array) -> "Term":
        return cls(classes, np.zeros(len(classes)))

    @property
    def size(self) -> int:
        """About how many numbers it fits."""
        return int(self.classes.max()) * (1 + bool(self.x.any()))

    def fit(self, sums: Floats, weight: Floats, penalty: float = 1e-12) -> Floats:
        """Each row's weighted least-squares fit to the values that are `sums` over `weight`."""

        def by_class(values: Floats) -> Floats:
            return np.asarray(np.bincount(self.classes, values)[self.classes])

        total = by_class(weight) + penalty
        x = self.x - by_class(weight * self.x) / total
        return by_class(sums) / total + x * by_class(sums * x) / (by_class(weight * x**2) + penalty)


def visit_terms(sites: Sites) -> list[Term]:
    """A term for each column that describes a visit: by its classes, or by ranges of its values."""
    count, terms = min(len(sites) // _ROWS_FOR_A_RANGE + 1, _MOST_RANGES), []
    for variable, values in zip(sites.schema.predictors, sites.columns, strict=True):
        if variable.held is None:
            continue
        order = count * (ranks(np.nan_to_num(values)) / (len(sites) + 1))
        labels = values if variable.levels else np.where(np.isnan(values), -1, order // 1)
        within = np.zeros(len(sites)) if variable.levels else 2 * (order % 1) - 1
        terms.append(Term(np.unique(labels, return_inverse=True)[1], within))
    return terms


def with_terms(sites: Sites, null: Floats, terms: list[Term]) -> Floats:
    """The link values `null`, with the terms fitted to the response."""
    family, effects = sites.family, np.zeros((len(terms), len(sites)))
    for _ in range(_BACKFITS):
        for effect, term in zip(effects, terms, strict=True):
            mean = family.to_mean(null + effects.sum(axis=0))
            slope = mean * (1 - mean) if family.binary else mean if family.logarithmic else 1
            weight = sites.weight * slope
            best = term.fit(sites.weight * (sites.y - mean) + weight * effect, weight, _PENALTY)
            is_curved = family.binary or family.logarithmic  # a long step may then overshoot
            effect += np.clip(best - effect, -1, 1) if is_curved else best - effect
    return np.asarray(null + effects.sum(axis=0))


def freed(values: Floats, terms: list[Term], weight: Floats) -> Floats:
    """What is left of `values` after the terms are fitted to them."""
    for _ in range(_BACKFITS):
        for term in terms:
            values = values - term.fit(weight * values, weight)
    return values
