"""What habitat and the manner of a visit say of its catch, and of its year."""

import dataclasses
from typing import NamedTuple

import numpy as np

from ..additive.solver import KNOTS, Term, fit_additive, fit_terms, smooth_terms, unpenalised
from ..arrays import Floats, silent
from ..data.families import FAMILIES
from ..data.schema import Variable
from ..data.sites import Sites
from ..kinds.brt import recipe_for
from ..settings import Settings
from ..training.folds import Folds
from ..training.learning import Fitted, predict_held_out
from ..trees.boosting.booster import Binned, Booster
from ..trees.boosting.stepwise import Path, follow_path

_CATCH_RATE, _YEAR_RATE, _STEP = 0.05, 0.1, 10
_MOST_COEFFICIENTS = 400  # a larger additive model is slow
_TREES_TO_BLAME = 10


class Adjustment(NamedTuple):
    link: Floats  # of the catch at the middle of the years, from other sites and with no offset
    held_out_decades: Floats  # when such a visit tends to be made, from other sites
    fitted_decades: Floats  # and from all


def adjust(sites: Sites, decades: Floats, folds: Folds, seed: int) -> Adjustment:
    """`decades` is each visit's time, from the mean of all."""
    sizes = np.where(sites.schema.level_counts, sites.schema.level_counts, KNOTS)
    additive = np.flatnonzero(np.cumsum(sizes) <= max(_MOST_COEFFICIENTS, sizes[0])).tolist()
    # With a first slope as their offset, the models cannot put the trend down to habitat.
    offset = sites.offset + decades * _first_slope(sites.select(additive), decades)
    timed, family = sites.with_(offset=offset), sites.family

    def refit(others: Sites, stream: int) -> Fitted:
        return Fitted(*fit_additive(others, others.weight, linear=False))

    smooth = predict_held_out(refit, timed.select(additive), folds, silent)
    assert smooth is not None
    trees = _boosted(timed, folds, _CATCH_RATE, seed).held_out
    link = (family.to_link(smooth) + family.to_link(trees)) / 2
    mean = family.to_mean(link)
    # A visit counts here by how much it can say of the trend.
    weight = sites.weight * (mean * (1 - mean) if family.binary else mean / (mean + mean.mean()))
    of_time = _boosted(_of_time(sites, decades, weight), folds, _YEAR_RATE, seed, is_final=True)
    assert of_time.whole
    of_time.whole.grow_to(max(of_time.trees, of_time.whole.tree_count + 1))
    return Adjustment(link - offset, of_time.held_out, of_time.whole.mean())


def closest_to_time(sites: Sites, decades: Floats) -> Variable:
    """The predictor that says most of when a visit was made."""
    timed = _of_time(sites, decades, sites.weight)
    booster = Booster(Binned.of(timed), recipe_for(timed, Settings(learning_rate=_YEAR_RATE)))
    booster.grow_to(_TREES_TO_BLAME)
    return sites.schema.predictors[int(booster.gains.argmax())]


def _of_time(sites: Sites, decades: Floats, weight: Floats) -> Sites:
    return sites.with_(
        family=FAMILIES["gaussian"], y=decades, weight=weight, offset=np.zeros(len(sites))
    )


def _boosted(sites: Sites, folds: Folds, rate: float, seed: int, is_final: bool = False) -> Path:
    recipe = recipe_for(sites, Settings(learning_rate=rate, seed=seed))
    return follow_path(Binned.of(sites), recipe, folds, lambda _: None, None, _STEP, is_final)


def _first_slope(sites: Sites, decades: Floats) -> float:
    """From an additive model in which time is straight, and alone has no penalty."""
    ends = np.array([decades.min(), decades.max()])
    terms = [*unpenalised([Term(ends, np.eye(3))]), *smooth_terms(sites, linear=False)]
    schema = dataclasses.replace(sites.schema, predictors=(Variable(""), *sites.schema.predictors))
    timed = sites.with_(schema=schema, columns=(decades, *sites.columns))
    first, last = fit_terms(timed, sites.weight, terms)[0].coefficients[:2]
    return float((last - first) / np.ptp(ends))
