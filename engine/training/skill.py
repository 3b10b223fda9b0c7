"""Whether held-out predictions rank the sites better than chance would.

The statistic is the agreement, within folds, between the ranks of the predictions and what was
found. For presence data that is a test of the cross-validated AUC. What method, effort and time
explain is first taken from both, since a map must owe its skill to the place.
"""

import math
from statistics import NormalDist

import numpy as np

from ..arrays import Array, Floats
from ..data.sites import Sites
from ..errors import NoSkillError
from ..model.summary import Skill
from .folds import Folds

# The share of noise that passes. `benchmarks/skill.py` measures it, with all of Elver's choices.
LEVEL = 0.04
# Each site helps to predict those that help to predict it, so every pair of sites counts twice.
# That doubles the variance that predictions made elsewhere would have.
_RECIPROCITY = 2
_FEWEST_PLACES_TO_RANK = 4
_OFFSET_CLASSES = 8
_ROWS_FOR_A_PIECE, _MOST_PIECES, _BACKFITS = 100, 6, 10


def judge_skill(sites: Sites, folds: Folds, held_out: Floats, places: Array | None = None) -> Skill:
    """`places` marks repeat visits, where the sites' groups are larger than those."""
    groups = sites.group_numbers()
    if places is None:
        places = groups
    else:
        places = np.unique(groups * (int(places.max()) + 1) + places, return_inverse=True)[1]
    # Folds too small to be ranked by themselves are put together.
    most = max(1, (int(places.max()) + 1) // _FEWEST_PLACES_TO_RANK)
    strata = np.unique(folds.of_site % most, return_inverse=True)[1]
    sites = _unbalanced(sites)
    null = _null_link(sites, folds)
    gain = np.round(sites.family.to_link(held_out) - null, 10)
    ranks = sites.weight * _centred(_ranks(gain, strata), strata, sites.weight)
    found = _centred(_residuals(sites, null), strata, sites.weight)
    fitted = int(strata.max()) + 1
    if pieces := _visit_pieces(sites):
        ranks = sites.weight * _freed(ranks / sites.weight, pieces, strata, sites.weight)
        found = _freed(found, pieces, strata, sites.weight)
        fitted += sum(int(classes.max()) * (1 + bool(x.any())) for classes, x in pieces)

    variance = _variance(ranks, found, places, groups)
    variance *= np.average(found**2, weights=sites.weight**2)
    variance *= len(sites) / max(len(sites) - fitted, 1)  # lost by centring
    score = np.sum(ranks * found) / math.sqrt(_RECIPROCITY * variance) if variance > 1e-20 else 0.0
    p_value = NormalDist().cdf(-float(score))
    return Skill(p_value=p_value, weak=p_value > LEVEL)


def no_skill(response: str, skill: Skill) -> NoSkillError:
    return NoSkillError(
        f"No model beat the null: on held-out sites, the predictors rank {response!r} no better "
        f"than chance might (p = {skill.p_value:.2g}, and {LEVEL:g} is needed).",
        "Check the response and the predictors, or add surveys. To store it all the same, marked "
        "as weak, give {keep_weak}.",
    )


def weak_notice(skill: Skill) -> str:
    return (
        "This model is weak: on held-out sites it did no better than chance might "
        f"(p = {skill.p_value:.2g}). Its predictions may be noise."
    )


def _unbalanced(sites: Sites) -> Sites:
    """With weights of mean 1, in each class if there are two: a weighted class is no larger."""
    classes = sites.y.astype(np.int64) if sites.family.binary else np.zeros(len(sites), np.int64)
    means = np.bincount(classes, sites.weight) / np.maximum(np.bincount(classes), 1)
    return sites.with_(weight=sites.weight / means[classes])


def _null_link(sites: Sites, folds: Folds) -> Floats:
    """Each site's prediction, on the link scale, by the constant fitted to the other folds."""
    constants = [
        sites.family.constant(sites.y[~rows], sites.weight[~rows], sites.offset[~rows])
        for rows in folds.held_out()
    ]
    return np.asarray(np.array(constants)[folds.of_site] + sites.offset)


def _residuals(sites: Sites, null: Floats) -> Floats:
    """As signed square roots, so that one huge catch does not hide all the rest."""
    residuals = sites.y - sites.family.to_mean(null)
    roots = np.sign(residuals) * np.sqrt(np.abs(residuals))
    # Unlike the residuals themselves, their roots drift with the offset.
    edges = np.quantile(sites.offset, np.arange(1, _OFFSET_CLASSES) / _OFFSET_CLASSES)
    classes = np.unique(np.searchsorted(edges, sites.offset), return_inverse=True)[1]
    return _centred(roots, classes, sites.weight)


def _ranks(values: Floats, strata: Array) -> Floats:
    """From 0 to 1 within each stratum. Ties share their middle rank."""
    ranks = np.empty(len(values))
    for stratum in range(int(strata.max()) + 1):
        rows = strata == stratum
        _, position, ties = np.unique(values[rows], return_inverse=True, return_counts=True)
        ranks[rows] = (np.cumsum(ties) - ties / 2)[position] / ties.sum()
    return ranks


def _centred(values: Floats, classes: Array, weight: Floats) -> Floats:
    means = np.bincount(classes, weight * values) / np.bincount(classes, weight)
    return np.asarray(values - means[classes])


def _visit_pieces(sites: Sites) -> list[tuple[Array, Floats]]:
    """For each column that describes a visit: its classes or ranges, and the ranks within those."""
    count, pieces = min(len(sites) // _ROWS_FOR_A_PIECE + 1, _MOST_PIECES), []
    for variable, values in zip(sites.schema.predictors, sites.columns, strict=True):
        if variable.held is not None:
            order = _ranks(np.nan_to_num(values), np.zeros(len(sites), np.int64))
            labels = (
                values if variable.levels else np.where(np.isnan(values), -1, order * count // 1)
            )
            classes = np.unique(labels, return_inverse=True)[1]
            pieces.append((classes, np.round(_centred(order, classes, sites.weight), 12)))
    return pieces


def _freed(
    values: Floats, pieces: list[tuple[Array, Floats]], strata: Array, weight: Floats
) -> Floats:
    """What is left of `values` after an additive fit to the folds and to how visits were made."""
    for _ in range(_BACKFITS):
        for classes, x in pieces:
            values = _centred(values, classes, weight)
            products, squares = (np.bincount(classes, weight * x * v) for v in (values, x))
            values = values - x * (products / np.maximum(squares, 1e-12))[classes]
        values = _centred(values, strata, weight)
    return values


def _variance(ranks: Floats, found: Floats, places: Array, groups: Array) -> float:
    """Of `ranks` times noise of variance 1, summed. The noise clusters as much as `found` does."""

    def pair_sums(values: Floats) -> Floats:
        """Products of two rows: at one place, and at different places of one group."""
        by_place, by_group = (np.sum(np.bincount(own, values) ** 2) for own in (places, groups))
        return np.diff([np.sum(values**2), by_place, by_group])

    pairs = np.maximum(pair_sums(np.ones(len(found))), 1)
    likeness = np.clip(pair_sums(found) / pairs / (np.mean(found**2) or 1), 0, 1)
    return float(np.sum(ranks**2) + np.sum(likeness * np.maximum(pair_sums(ranks), 0)))
