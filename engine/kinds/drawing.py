"""Draws of the truth, for the bounds on totals: a flexible additive model, and its uncertainty.

Refits of a boosted model or a forest all flatten an effect as the model does, and so would hide
that error. This rival is smoothed too little instead. Each draw is one Newton step from it, after
the model's held-out residuals are given random signs, a group at a time (a wild cluster bootstrap),
and after noise is added for what smoothing may have removed.
"""

import itertools

import numpy as np

from ..additive.draws import Draws
from ..additive.solver import KNOTS, Design, Term, fit_terms, invert, smooth_terms
from ..arrays import Array, Floats
from ..data.sites import Sites, sample_rows
from ..training.learning import Learned
from ..training.preparation import Prepared

_DRAWS = 40
_STREAM = 998  # apart from those of the folds and the bootstrap
_SMOOTHING = 0.3  # of a gam's starting penalty; more leaves out steps that the surveys show
_MOST_SITES, _MOST_COEFFICIENTS = 100_000, 400
_FEWEST_GROUPS = 30  # with fewer, their residuals say too little of the spread
_LEVELLING_STEPS = 5
_FAMILIES = ("bernoulli", "gaussian", "poisson")


def learn_draws(prepared: Prepared, learned: Learned) -> Draws | None:
    """None without cross-validation, or where a prediction is neither a probability nor a mean."""
    sites, settings = prepared.sites, learned.settings
    is_relative = settings.balance or settings.combine == "vote"
    kept = _most_influential(sites, learned.fitted.importance)
    if learned.held_out is None or is_relative or sites.family.name not in _FAMILIES or not kept:
        return None
    rows = np.arange(len(sites))[sample_rows(len(sites), _MOST_SITES)]
    random = np.random.default_rng([settings.seed, _STREAM])
    groups = _independent_groups(prepared)[rows]
    signs = random.choice([-1.0, 1.0], (_DRAWS, groups.max() + 1))[:, groups]
    residuals = signs * (sites.y - learned.held_out)[rows]
    return _drawn(sites.take(rows).select(kept), kept, residuals, random)


def _most_influential(sites: Sites, importance: Floats) -> list[int]:
    """As many predictors as an additive model can take and still be quick."""
    kept, room = [], _MOST_COEFFICIENTS
    for predictor in np.argsort(-importance, kind="stable").tolist():
        if (size := (sites.schema.level_counts[predictor] or KNOTS) + 1) <= room:
            kept.append(predictor)
            room -= size
    return sorted(kept)


def _independent_groups(prepared: Prepared) -> Array:
    """Number the largest groups of which there are enough: those of the folds, places, or rows."""
    for groups in (prepared.sites.groups, prepared.clusters, prepared.places):
        if groups is not None and len(np.unique(groups)) >= _FEWEST_GROUPS:
            return np.unique(groups, return_inverse=True)[1]
    return np.arange(len(prepared.sites))


def _drawn(sites: Sites, kept: list[int], residuals: Floats, random: np.random.Generator) -> Draws:
    """`residuals` is (draws, sites), with each draw's signs."""
    weight = sites.weight / sites.weight.mean()
    terms = [Term(knots, _SMOOTHING * penalty) for knots, penalty in smooth_terms(sites, False)]
    rival, _ = fit_terms(sites, weight, terms)
    if sites.family.name == "poisson":  # as `fit_terms` weighs counts
        weight = weight / (np.average(sites.y, weights=weight) or 1)
    design, fitted = Design(sites, weight, terms, False), np.r_[rival.coefficients, rival.constant]
    curvature = weight * _variance(sites, rival.predict(sites))
    penalty, pulls = design.penalty(), weight * residuals
    inverse = design.normal_equations(curvature, curvature)[0] + penalty
    invert(inverse)

    slopes = np.array([_slope(design, pull) for pull in pulls])
    dispersion = 1 if sites.family.binary else np.sum(pulls[0] ** 2) / curvature.sum()
    for block in itertools.starmap(slice, itertools.pairwise(rival.starts)):
        root = np.linalg.cholesky(penalty[block, block]) * np.sqrt(dispersion)
        slopes[:, block] += np.einsum("ij,dj->di", root, random.normal(size=(_DRAWS, len(root))))
    coefficients = fitted + np.einsum("ij,dj->di", inverse, slopes)
    links = np.array([design.link(draw, sites.offset) for draw in coefficients])
    coefficients[:, -1] += _levelling(sites, links, np.average(residuals, 1, weight))
    return Draws(rival, np.array(kept, np.int32), coefficients)


def _variance(sites: Sites, mean: Floats) -> Floats:
    """A response's variance at each mean, which is also the slope of the mean on the link."""
    if not sites.family.logarithmic:
        return np.ones_like(mean)
    return np.maximum(mean * (1 - mean) if sites.family.binary else mean, 1e-12)


def _slope(design: Design, pull: Floats) -> Floats:
    """The products of the design's columns with `pull`, which has a value for each site."""
    index, high = design.index.ravel(), design.share * pull
    slope = np.bincount(index, (pull - high).ravel(), design.size + 1)
    slope += np.bincount(index + 1, high.ravel(), design.size + 1)
    slope[-1] = pull.sum()
    return np.asarray(slope, np.float64)


def _levelling(sites: Sites, links: Floats, moves: Floats) -> Floats:
    """What to add to each draw, so that its mean at the sites is the surveys', moved by `moves`.

    Noise on the link scale would otherwise make a rare species commoner in every draw.
    """
    family, mean = sites.family, np.average(sites.y, weights=sites.weight, keepdims=True)
    wanted, lift = family.to_link(mean) + moves / _variance(sites, mean), np.zeros(len(links))
    for _ in range(_LEVELLING_STEPS if family.logarithmic else 0):
        means = family.to_mean(np.minimum(links + lift[:, None], 300))
        level = np.average(means, 1, sites.weight)
        rise = np.average(_variance(sites, means), 1, sites.weight) / _variance(sites, level)
        lift += np.clip((wanted - family.to_link(level)) / rise, -2, 2)
    return lift
