"""Learning an occupancy model: with trees, with additive terms, or with the likeliest blend."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats, Progress
from ...data.sites import Sites
from ...model.summary import Details, Summary
from ...notices import in_words
from ...runtime.threads import parallel_map
from ...settings import NONE, Settings
from ...training.folds import Folds
from ...training.learning import Fitted, Learned, describe_member, shares
from .. import auto, brt, gam
from ..average.scorers import Adapted, Average
from ..hurdle import Hurdle
from ..kind import Kind
from .additive import fit_additive
from .boosted import choose_trees, fit_trees
from .evidence import require_repeats, require_seen
from .histories import Chances, Histories, Parts

_BOOSTING = {"tree_complexity": 4, "learning_rate": 0.02, "bag_fraction": 0.5}
# An empty history says less than an absence would, so a leaf needs more sites than usual.
_SITES_FOR_A_LEAF_ROW, _LEAF_ROWS = 16, (3, 60)
_WEIGHT_STEPS = 10
_LEAST_WEIGHT = 0.05  # a member with less is not worth its time

# Fits to other histories, with nothing chosen anew. The number picks the random stream.
FitParts = Callable[[Histories, int], Parts]


class _Member(NamedTuple):
    kind: str
    fit: FitParts
    held_out: Chances | None


@dataclass(frozen=True, kw_only=True)
class LearnedOccupancy(Learned):
    """The chance of a catch, with the two parts whose product it is."""

    histories: Histories
    parts: Parts
    fit_parts: FitParts
    held_out_chances: Chances | None


def with_boosting(settings: Settings, histories: Histories) -> Settings:
    """The settings with all that boosting needs, but for the number of trees."""
    leaf = int(np.clip(len(histories.places) // _SITES_FOR_A_LEAF_ROW, *_LEAF_ROWS))
    usual = _BOOSTING | {"min_node_size": leaf}
    return settings.with_(**{key: getattr(settings, key) or x for key, x in usual.items()})


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    histories = Histories.of(sites, settings)
    require_repeats(histories)
    if settings.kind == "auto":
        auto.require_folds(folds)
    if settings.kind == "brt":
        site_folds = folds and _site_folds(histories, folds)
        brt.check(histories.places, with_boosting(settings, histories), site_folds)
    else:
        gam.check(sites, settings, folds)


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    histories = Histories.of(sites, settings)
    held_out = _site_folds(histories, folds).held_out() if folds else []
    members = {}
    if settings.kind != "gam":
        boosting, members["trees"] = _trees(histories, settings, held_out, progress)
    if settings.kind != "brt":
        members["smooth terms"] = _terms(histories, held_out, settings.linear, not settings.linear)
    if settings.kind == "auto":
        members["straight terms"] = _terms(histories, held_out, linear=True, penalised=True)
    weights = _weights(histories, [x.held_out for x in members.values() if x.held_out])
    kept = {name: members[name] for name in itertools.compress(members, weights)}
    weights = weights[weights > 0]

    def fit_parts(others: Histories, stream: int) -> Parts:
        fits = zip(*(member.fit(others, stream) for member in kept.values()), strict=True)
        return Parts(*(_blend(part, weights) for part in fits))

    def refit(others: Sites, stream: int) -> Fitted:
        of_others = Histories.of(others, settings)
        return _catch(fit_parts(of_others, stream), of_others, others)

    def catches(chances: Chances | None) -> Floats | None:
        return chances and chances.occupancy[histories.site] * chances.detection

    progress("Fitting", 0)
    parts = fit_parts(histories, 0)
    require_seen(histories, parts.chances(histories))
    chances = _mixed([x.held_out for x in kept.values() if x.held_out], weights) if folds else None
    described = [
        describe_member(name, member.kind, weight, sites, catches(member.held_out))
        for (name, member), weight in zip(kept.items(), weights.tolist(), strict=True)
    ]
    return LearnedOccupancy(
        _catch(parts, histories, sites),
        boosting if settings.kind == "brt" else settings,
        refit,
        catches(chances),
        Details(members=described if settings.kind == "auto" else None),
        histories=histories,
        parts=parts,
        fit_parts=fit_parts,
        held_out_chances=chances,
    )


def _site_folds(histories: Histories, folds: Folds) -> Folds:
    order, starts = histories.in_order
    return Folds(folds.of_site[order[starts[:-1]]], folds.count)


def _trees(
    histories: Histories, settings: Settings, folds: list[Flags], progress: Progress
) -> tuple[Settings, _Member]:
    settings = with_boosting(settings, histories)
    trees, by_fold = choose_trees(histories, settings, folds, progress)
    chosen = settings.with_(trees=trees)
    return chosen, _Member("brt", partial(fit_trees, chosen), _gathered(histories, folds, by_fold))


def _terms(histories: Histories, folds: list[Flags], linear: bool, penalised: bool) -> _Member:
    def fit(others: Histories, stream: int) -> Parts:
        return fit_additive(others, linear, penalised).parts

    def without(rows: Flags) -> Chances:
        return fit(histories.take(np.flatnonzero(~rows)), 0).chances(histories)

    return _Member("gam", fit, _gathered(histories, folds, parallel_map(without, folds)))


def _gathered(histories: Histories, folds: list[Flags], by_fold: list[Chances]) -> Chances | None:
    """Each site's chances, from the fit that it was held out of."""
    if not folds:
        return None
    occupancy, detection = zip(*by_fold, strict=True)
    of_visits = [rows[histories.site] for rows in folds]
    return Chances(np.select(folds, occupancy), np.select(of_visits, detection))


def _mixed(members: Sequence[Chances], weights: Floats) -> Chances:
    return Chances(*(np.average(part, 0, weights) for part in zip(*members, strict=True)))


def _weights(histories: Histories, members: Sequence[Chances]) -> Floats:
    """The mean of all blends, each counting by the likelihood of the held-out histories."""
    if len(members) < 2:
        return np.ones(1)
    steps = itertools.product(range(_WEIGHT_STEPS + 1), repeat=len(members))
    blends = np.array([x for x in steps if sum(x) == _WEIGHT_STEPS]) / _WEIGHT_STEPS
    scores = np.array([histories.log_likelihoods(_mixed(members, x)).sum() for x in blends])
    weights = np.average(blends, 0, np.exp(scores - scores.max()))
    weights[weights < _LEAST_WEIGHT] = 0
    percent = np.rint(100 * np.cumsum(weights) / weights.sum())  # whole, and still summing to 100
    return np.asarray(np.diff(percent, prepend=0) / 100)


def _blend(fits: Sequence[Fitted], weights: Floats) -> Fitted:
    if len(fits) == 1:
        return fits[0]
    scorer = Average("bernoulli", tuple(fit.scorer for fit in fits), weights, vote=False)
    return Fitted(scorer, np.average([shares(fit.importance) for fit in fits], 0, weights))


def _catch(parts: Parts, histories: Histories, visits: Sites) -> Fitted:
    """Occupancy times detection, as a function of all the predictors of `visits`."""
    importance, factors = np.zeros(len(visits.columns)), []
    for part, sites in zip(parts, (histories.places, histories.visits), strict=True):
        positions = np.array([*map(visits.schema.names.index, sites.schema.names)], np.int32)
        codes = tuple(np.arange(float(count)) for count in sites.schema.level_counts)
        factors.append(Adapted("bernoulli", part.scorer, positions, codes))
        importance[positions] += shares(part.importance)
    return Fitted(Hurdle("bernoulli", factors[0], factors[1], 0.0), importance)


def title(settings: Settings) -> str:
    terms = "straight terms" if settings.linear else "smooth terms"
    made_of = {"brt": "boosted trees", "gam": terms, "auto": "trees and additive terms"}
    return f"an occupancy model of {made_of[settings.kind]}"


def describe(summary: Summary) -> Iterator[str]:
    settings, detection = summary.settings, summary.detection
    assert detection and settings.detection
    named = [] if settings.detection == NONE else [*settings.detection]
    causes = in_words(named if settings.linear else [*named, "habitat"])
    occasion = f" in one {settings.occasion or 'year'}" if detection.occasion else ""
    yield (
        "Occupancy and detection were fitted together to the likelihood of each site's history "
        f"(MacKenzie et al. 2002), where a site was one place{occasion}. Detection "
        f"{f'depended on {causes}' if causes else 'was constant'}, and averaged "
        f"{detection.mean:.2f}."
    )
    if settings.kind == "brt":
        yield f"Each part had {brt.describe_boosting(settings)}."
    if members := summary.members:
        weighed = in_words([f"{member.name} ({member.weight:.0%})" for member in members])
        yield f"The likelihood of held-out sites gave the weights of {weighed}."
    yield "Its scores compare occupancy times detection with the catch of each visit."


KIND = Kind(check, learn, title, describe, family="bernoulli")
