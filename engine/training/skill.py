"""Whether held-out predictions rank the sites better than chance would.

The statistic is the agreement, within folds, between the ranks of the predictions and the signed
roots of the residuals from a constant and any offset. For presence data that is a test of the
cross-validated AUC. What method, effort and time explain is first taken from both.
"""

import math
from statistics import NormalDist

import numpy as np

from ..arrays import Array, Floats, silent
from ..assess import metrics
from ..data.sites import Sites
from ..data.table import Text
from ..errors import NoSkillError
from ..model.summary import Skill
from .folds import Folds
from .learning import Refit, predict_held_out
from .preparation import Prepared
from .visit_effects import Term, freed, visit_terms, with_terms

# The share of noise that passes. `benchmarks/skill.py` measures it, with all of Elver's choices.
LEVEL = 0.04
# Each site helps to predict those that help to predict it, so every pair of sites counts twice.
# That doubles the variance that predictions made elsewhere would have.
_RECIPROCITY = 2
_FEWEST_PLACES_TO_RANK = 4
_FEWEST_TO_ADJUST = 30
_OFFSET_CLASSES = 8


def judge_map(prepared: Prepared, folds: Folds, held_out: Floats, refit: Refit) -> Skill:
    """The test of skill for a whole model.

    Where visit columns cloud it, the map itself is tested, with those held. With few places of
    presence, visits can explain any catch, so that test then makes no allowance for them.
    """
    sites, places, clusters = prepared.sites, prepared.places, prepared.clusters
    skill = judge_skill(sites, folds, held_out, places, clusters)
    if not sites.schema.held:
        return skill
    of_place = sites.select(sites.schema.of_place)
    unadjusted = judge_skill(of_place, folds, held_out, places, clusters)
    found = (np.arange(len(sites)) if places is None else places)[sites.y != 0]
    is_rare = len(np.unique(found)) < _FEWEST_TO_ADJUST
    if unadjusted.weak or not skill.weak:
        return unadjusted if is_rare else skill
    mapped = predict_held_out(refit, sites, folds, silent, _as_held(sites))
    assert mapped is not None
    return judge_skill(of_place if is_rare else sites, folds, mapped, places, clusters)


def judge_skill(
    sites: Sites,
    folds: Folds,
    held_out: Floats,
    places: Array | None = None,
    clusters: Array | None = None,
) -> Skill:
    """Tests held-out predictions. `places` marks repeat visits, and `clusters` neighbours."""
    levels = [sites.group_numbers()]
    for finer in (clusters, places):
        if finer is not None:
            nested = levels[0] * (int(finer.max()) + 1) + finer
            levels.insert(0, np.unique(nested, return_inverse=True)[1])
    # Folds too small to be ranked by themselves are put together.
    most = max(1, (int(levels[0].max()) + 1) // _FEWEST_PLACES_TO_RANK)
    strata = np.unique(folds.of_site % most, return_inverse=True)[1]
    sites = _unbalanced(sites)
    null = _null_link(sites, folds)
    gain = np.round(sites.family.to_link(held_out) - null, 10)
    terms = visit_terms(sites)
    found, spread, fitted = _unexplained(sites, null, strata, terms)
    ranks = _centred(_ranks_within(gain, strata), strata, sites.weight)
    if terms:
        ranks = freed(ranks, [*terms, Term.of_classes(strata)], sites.weight * spread)
    ranks *= sites.weight

    noise = found
    if sites.groups is not None:  # centring a fold of few groups would hide their luck
        constant = sites.family.constant(sites.y, sites.weight, sites.offset) + sites.offset
        noise, spread, fitted = _unexplained(sites, constant, np.zeros_like(strata), terms)
    variance = _variance(ranks * np.sqrt(spread), noise, levels)
    variance *= np.sum((noise * sites.weight) ** 2) / np.sum(spread * sites.weight**2)
    variance *= len(sites) / max(len(sites) - fitted, 1)
    if clusters is not None:  # with few, simulated noise varies by this much more
        variance *= 1 + min(8 / len(np.unique(clusters)), 0.25)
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


def _as_held(sites: Sites) -> Sites:
    columns = (
        values if v.held is None else np.full(len(sites), v.encode(Text.of([v.held]))[0])
        for v, values in zip(sites.schema.predictors, sites.columns, strict=True)
    )
    return sites.with_(columns=tuple(columns))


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


def _ranks_within(values: Floats, strata: Array) -> Floats:
    """From 0 to 1 within each stratum. Ties share their middle rank."""
    shares = np.empty(len(values))
    for stratum in range(int(strata.max()) + 1):
        rows = strata == stratum
        shares[rows] = metrics.ranks(values[rows]) / np.count_nonzero(rows)
    return shares


def _centred(values: Floats, classes: Array, weight: Floats) -> Floats:
    means = np.bincount(classes, weight * values) / np.bincount(classes, weight)
    return np.asarray(values - means[classes])


def _unexplained(
    sites: Sites, null: Floats, strata: Array, terms: list[Term]
) -> tuple[Floats, Floats, int]:
    """What the strata and any visit terms leave of the residuals from `null`.

    Also the variance of each, in any unit, and how many numbers were fitted.
    """
    spread, fitted = np.ones(len(sites)), int(strata.max()) + 1 + sum(x.size for x in terms)
    if not terms:
        return _centred(_residuals(sites, null), strata, sites.weight), spread, fitted
    null = with_terms(sites, null, [*terms, Term.of_classes(strata)])
    mean = sites.family.to_mean(null)
    if sites.family.binary:
        return sites.y - mean, mean * (1 - mean), fitted
    spread = np.sqrt(mean) if sites.family.logarithmic else spread
    return _residuals(sites.with_(offset=null), null), spread, fitted


def _variance(ranks: Floats, noise: Floats, levels: list[Array]) -> float:
    """The variance of the sum of `ranks` times noise of variance 1, that clusters as `noise` does.

    `levels` are nested groupings of the rows, the finest first.
    """

    def pair_sums(values: Floats) -> Floats:
        """Sums the products of two rows, by the finest level at which they are together."""
        squares = [np.sum(np.bincount(labels, values) ** 2) for labels in levels]
        return np.diff([np.sum(values**2), *squares])

    pairs = np.maximum(pair_sums(np.ones(len(noise))), 1)
    likeness = np.clip(pair_sums(noise) / pairs / (np.mean(noise**2) or 1), 0, 1)
    return float(np.sum(ranks**2) + np.sum(likeness * np.maximum(pair_sums(ranks), 0)))
