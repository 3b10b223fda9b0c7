"""Fitting an additive model by penalised Newton steps, choosing each term's smoothness on the way.

Smoothness follows Schall's (1991) update: a term's penalty becomes its effective degrees of freedom
over its roughness. The linear algebra is done in kernels, not BLAS, whose results can depend on its
number of threads.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats
from ..data.sites import Sites
from ..runtime.kernels import kernel
from ..trees.binning import spread_values
from .terms import Additive, add_terms

KNOTS = 12
_SLOPE_PENALTY = 0.08  # beside curvature's 1: lets a useless term shrink away, not just straighten
_MOST_STEPS = 60
_PENALTY_RANGE = (1e-2, 1e7)
_RIDGE = 1e-9


class Term(NamedTuple):
    knots: Floats  # level codes, for a categorical
    penalty: Floats  # square: a row for each knot, and a last one for missing values


def term_knots(values: Floats, levels: int, linear: bool) -> Floats:
    known = values[~np.isnan(values)]
    if levels or not len(known):
        return np.arange(float(max(levels, 1)))
    if linear:
        return np.unique([known.min(), known.max()])
    return np.union1d(spread_values(np.sort(known), KNOTS - 1), known.max())


def _roughness(size: int, categorical: bool) -> Floats:
    """A term's penalty. Its last row, for missing values, shrinks them towards the term's mean."""
    penalty = np.eye(size + 1)
    if not categorical:
        slopes, bends = (np.diff(np.eye(size), order, axis=0) for order in (1, 2))
        penalty[:size, :size] = size * (bends.T @ bends + _SLOPE_PENALTY * (slopes.T @ slopes))
    return penalty


def smooth_terms(sites: Sites, linear: bool) -> list[Term]:
    """A term for each predictor, penalised for its roughness or, if it is straight, its slope."""
    terms = []
    for values, levels in zip(sites.columns, sites.schema.level_counts, strict=True):
        knots = term_knots(values, levels, linear)
        terms.append(Term(knots, _roughness(len(knots), levels > 0)))
    return terms


def unpenalised(terms: Sequence[Term]) -> list[Term]:
    return [Term(knots, _RIDGE * penalty) for knots, penalty in terms]


class Design:
    """Terms laid over the rows of some sites. The constant is the last coefficient."""

    def __init__(self, sites: Sites, weight: Floats, terms: Sequence[Term], linear: bool) -> None:
        starts = np.cumsum([0, *(len(term.knots) + 1 for term in terms)]).astype(np.int32)
        self.size = size = int(starts[-1])  # without the constant
        self._blocks = [slice(a, b) for a, b in itertools.pairwise(starts)]
        self._terms, self._weight, self._strengths = terms, weight, np.ones(len(terms))
        knots = np.concatenate([np.append(term.knots, np.nan) for term in terms])
        self._model = Additive(sites.family.name, 0.0, starts, knots, np.zeros(size), linear)
        self.index, self.share = self._model.place(sites.matrix())
        usage = self.normal_equations(weight, weight)[1] / weight.sum()
        self._centring = np.zeros((size + 1, size + 1))
        for block in self._blocks:
            known = np.append(usage[block][:-1], 0.0)
            self._centring[block, block] = np.outer(known, known) + _RIDGE * np.eye(len(known))

    def link(self, coefficients: Floats, offset: Floats) -> Floats:
        link = offset + coefficients[-1]
        add_terms(self.index, self.share, coefficients, link)
        return np.asarray(link)

    def normal_equations(self, curvature: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """The columns' weighted cross-products, and their products with the residuals."""
        size, first = self.size, slice(0, self.size)
        products, slope = np.zeros((size + 1, size + 1)), np.zeros(size + 1)
        _accumulate(self.index, self.share, curvature, residual, products, slope)
        upper = np.triu(products[first, first])
        products[first, first] = upper + np.triu(upper, 1).T
        products[first, size] = products[size, first]
        products[size, size], slope[size] = curvature.sum(), residual.sum()
        return products, slope

    def penalty(self) -> Floats:
        penalty = self._centring.copy()
        for block, term, strength in zip(self._blocks, self._terms, self._strengths, strict=True):
            penalty[block, block] += strength * term.penalty
        return penalty

    def freedom(self, inverse: Floats, penalty: Floats) -> list[float]:
        """Each term's effective degrees of freedom."""
        return [b.stop - b.start - np.sum(inverse[b, b] * penalty[b, b]) for b in self._blocks]

    def tune(self, coefficients: Floats, freedom: list[float], dispersion: float = 1.0) -> None:
        """Scale each term's penalty to suit the data."""
        pairs = zip(self._terms, self._blocks, strict=True)
        wiggles = np.maximum([form(term.penalty, coefficients[b]) for term, b in pairs], 1e-300)
        self._strengths = np.clip(dispersion * np.divide(freedom, wiggles), *_PENALTY_RANGE)

    def fitted(self, coefficients: Floats) -> tuple[Additive, Floats]:
        """The fit, and the variance of each term over the sites."""
        model, weight = self._model, self._weight
        uncentred = dataclasses.replace(model, coefficients=coefficients[:-1])
        values = uncentred.terms(self.index, self.share)
        # With its mean moved into the constant, a term is also its predictor's contribution.
        means = np.average(values, axis=1, weights=weight)
        model = dataclasses.replace(
            model,
            constant=float(coefficients[-1] + means.sum()),
            coefficients=coefficients[:-1] - np.repeat(means, np.diff(model.starts)),
        )
        return model, np.asarray(np.average((values - means[:, None]) ** 2, axis=1, weights=weight))


def fit_additive(sites: Sites, weight: Floats, linear: bool) -> tuple[Additive, Floats]:
    """The fit, and the variance of each term over the sites."""
    terms = smooth_terms(sites, linear)
    terms = unpenalised(terms) if linear else terms
    return fit_terms(sites, weight, terms, linear=linear, tuned=not linear)


def fit_terms(
    sites: Sites, weight: Floats, terms: Sequence[Term], linear: bool = False, tuned: bool = False
) -> tuple[Additive, Floats]:
    """With `tuned`, each term's penalty is scaled to suit the data."""
    evidence = weight.sum()
    if sites.family.name == "poisson":  # so that penalties do not depend on the response's unit
        weight = weight / (np.average(sites.y, weights=weight) or 1)
    design = Design(sites, weight, terms, linear)

    def predict(coefficients: Floats) -> Floats:
        link = design.link(coefficients, sites.offset)
        return sites.family.to_mean(
            np.minimum(link, 300) if sites.family.name == "poisson" else link
        )

    def deviance(mean: Floats) -> float:
        return float(np.sum(weight * sites.family.deviances(sites.y, mean)))

    coefficients = np.append(np.zeros(design.size), sites.constant())
    mean = predict(coefficients)
    for _ in range(_MOST_STEPS):
        penalty = design.penalty()
        variance = {"bernoulli": mean * (1 - mean), "poisson": mean}.get(sites.family.name, 1.0)
        inverse, slope = design.normal_equations(weight * variance, weight * (sites.y - mean))
        inverse += penalty
        invert(inverse)
        step = times(inverse, slope - times(penalty, coefficients))
        before = deviance(mean)
        bound = before + form(penalty, coefficients)
        for _ in range(30):  # halve a step that overshoots
            mean = predict(coefficients + step)
            if deviance(mean) + form(penalty, coefficients + step) <= bound * (1 + 1e-12):
                break
            step /= 2
        coefficients = coefficients + step
        if abs(before - deviance(mean)) <= (1e-11 if linear else 2e-4) * before:
            break
        if tuned:
            freedom = design.freedom(inverse, penalty)
            spare = max(evidence - sum(freedom), 1)
            design.tune(
                coefficients, freedom, 1.0 if sites.family.binary else deviance(mean) / spare
            )
    return design.fitted(coefficients)


def times(matrix: Floats, vector: Floats) -> Floats:
    return np.asarray(np.einsum("ij,j->i", matrix, vector))


def form(matrix: Floats, vector: Floats) -> float:
    """The quadratic form."""
    return float(np.sum(vector * times(matrix, vector)))


@kernel
def _accumulate(
    index: Array,
    share: Floats,
    curvature: Floats,
    residual: Floats,
    products: Floats,
    slope: Floats,
) -> None:
    """The upper triangle of the weighted cross-products; the last row takes the constant's."""
    constant = products[len(products) - 1]
    for term in range(len(index)):
        for row in range(len(curvature)):
            at, along = index[term, row], share[term, row]
            low, high = curvature[row] * (1 - along), curvature[row] * along
            slope[at] += residual[row] * (1 - along)
            slope[at + 1] += residual[row] * along
            constant[at] += low
            constant[at + 1] += high
            lows, highs = products[at], products[at + 1]
            for other in range(term, len(index)):
                to, across = index[other, row], share[other, row]
                lows[to] += low * (1 - across)
                lows[to + 1] += low * across
                highs[to] += high * (1 - across)
                highs[to + 1] += high * across


@kernel
def invert(matrix: Floats) -> None:
    """Gauss-Jordan, in place. A positive definite matrix needs no pivoting."""
    for pivot in range(len(matrix)):
        lead = matrix[pivot]
        scale, lead[pivot] = 1 / lead[pivot], 1.0
        for column in range(len(lead)):
            lead[column] *= scale
        for row in range(len(matrix)):
            if row != pivot:
                other = matrix[row]
                factor, other[pivot] = other[pivot], 0.0
                for column in range(len(lead)):
                    other[column] -= factor * lead[column]
