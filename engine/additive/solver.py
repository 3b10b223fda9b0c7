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


def fit_additive(sites: Sites, weight: Floats, linear: bool) -> tuple[Additive, Floats]:
    """The fit, and the variance of each term over the sites."""
    terms = []
    for values, levels in zip(sites.columns, sites.schema.level_counts, strict=True):
        knots = term_knots(values, levels, linear)
        roughness = _roughness(len(knots), levels > 0)
        terms.append(Term(knots, _RIDGE * roughness if linear else roughness))
    return fit_terms(sites, weight, terms, linear=linear, tuned=not linear)


def fit_terms(
    sites: Sites, weight: Floats, terms: Sequence[Term], linear: bool = False, tuned: bool = False
) -> tuple[Additive, Floats]:
    """With `tuned`, each term's penalty is scaled to suit the data."""
    evidence = weight.sum()
    if sites.family.name == "poisson":  # so that penalties do not depend on the response's unit
        weight = weight / (np.average(sites.y, weights=weight) or 1)
    knots, roughness = [term.knots for term in terms], [term.penalty for term in terms]
    starts = np.cumsum([0, *(len(own) + 1 for own in knots)]).astype(np.int32)
    size, blocks = int(starts[-1]), [slice(a, b) for a, b in itertools.pairwise(starts)]
    joined = np.concatenate([np.append(own, np.nan) for own in knots])
    model = Additive(sites.family.name, 0.0, starts, joined, np.zeros(size), linear)
    index, share = model.place(sites.matrix())

    usage = _normal_equations(index, share, weight, weight, size)[1] / weight.sum()
    strengths = np.ones(len(blocks))
    centring = np.zeros((size + 1, size + 1))  # the constant is the last coefficient
    for block in blocks:
        known = np.append(usage[block][:-1], 0.0)
        centring[block, block] = np.outer(known, known) + _RIDGE * np.eye(len(known))

    def predict(coefficients: Floats) -> Floats:
        link = sites.offset + coefficients[-1]
        add_terms(index, share, coefficients, link)
        return sites.family.to_mean(
            np.minimum(link, 300) if sites.family.name == "poisson" else link
        )

    def deviance(mean: Floats) -> float:
        return float(np.sum(weight * sites.family.deviances(sites.y, mean)))

    coefficients = np.append(np.zeros(size), sites.constant())
    mean = predict(coefficients)
    for _ in range(_MOST_STEPS):
        penalty = centring.copy()
        for block, rough, strength in zip(blocks, roughness, strengths, strict=True):
            penalty[block, block] += strength * rough
        variance = {"bernoulli": mean * (1 - mean), "poisson": mean}.get(sites.family.name, 1.0)
        inverse, slope = _normal_equations(
            index, share, weight * variance, weight * (sites.y - mean), size
        )
        inverse += penalty
        invert(inverse)
        step = _times(inverse, slope - _times(penalty, coefficients))
        before = deviance(mean)
        bound = before + _form(penalty, coefficients)
        for _ in range(30):  # halve a step that overshoots
            mean = predict(coefficients + step)
            if deviance(mean) + _form(penalty, coefficients + step) <= bound * (1 + 1e-12):
                break
            step /= 2
        coefficients = coefficients + step
        if abs(before - deviance(mean)) <= (1e-11 if linear else 2e-4) * before:
            break
        if tuned:
            freedom = [
                block.stop - block.start - np.sum(inverse[block, block] * penalty[block, block])
                for block in blocks
            ]
            spare = max(evidence - sum(freedom), 1)
            dispersion = 1.0 if sites.family.binary else deviance(mean) / spare
            wiggles = [
                _form(rough, coefficients[b]) for rough, b in zip(roughness, blocks, strict=True)
            ]
            strengths = np.clip(
                dispersion * np.divide(freedom, np.maximum(wiggles, 1e-300)), *_PENALTY_RANGE
            )
    values = dataclasses.replace(model, coefficients=coefficients[:-1]).terms(index, share)
    # With each term's mean moved into the constant, a term is also its predictor's contribution.
    means = np.average(values, axis=1, weights=weight)
    model = dataclasses.replace(
        model,
        constant=float(coefficients[-1] + means.sum()),
        coefficients=coefficients[:-1] - np.repeat(means, np.diff(starts)),
    )
    return model, np.asarray(np.average((values - means[:, None]) ** 2, axis=1, weights=weight))


def _times(matrix: Floats, vector: Floats) -> Floats:
    return np.asarray(np.einsum("ij,j->i", matrix, vector))


def _form(matrix: Floats, vector: Floats) -> float:
    return float(np.sum(vector * _times(matrix, vector)))


def _normal_equations(
    index: Array, share: Floats, curvature: Floats, residual: Floats, size: int
) -> tuple[Floats, Floats]:
    products, slope = np.zeros((size + 1, size + 1)), np.zeros(size + 1)
    _accumulate(index, share, curvature, residual, products, slope)
    first = slice(0, size)
    own = np.triu(products[first, first])
    products[first, first] = own + np.triu(own, 1).T
    products[first, size] = products[size, first]
    products[size, size], slope[size] = curvature.sum(), residual.sum()
    return products, slope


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
