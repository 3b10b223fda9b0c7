"""Bounds for a model of any kind, from its distance to rivals that are fitted beside it.

1. The model is refitted to a fifth of the resamples, and each of two rivals to two fifths: a `gam`,
   and a BRT that runs three times as long as cross-validation would choose. They keep any predictor
   that simplification dropped. Boosted stumps stand in for a `gam` that cannot be fitted, or that
   would have over 400 coefficients.
2. At 2,000 unsurveyed places, each a site with 30% of another's values, the mean distance of those
   fits from the model, times the root of pi/2, is a standard error. Along each predictor's curve,
   only the rivals count. Distances are in the arcsine of the root of a probability, the root of a
   count, or a measurement's own unit.
3. A BRT of 100 trees that predicts this error is stored, with the errors along the curves.
"""

import dataclasses

import numpy as np

from ..additive.solver import KNOTS
from ..arrays import Progress, silent
from ..data.families import FAMILIES
from ..data.schema import Schema
from ..data.sites import Sites
from ..model.bounds import Bounds
from ..settings import Settings
from ..training.learning import Learned, Refit
from ..training.resampling import Errors, measure_errors
from . import brt, gam

# Cross-validation stops boosting while it still flattens the extremes. The rival goes on.
_LONGER = 3
_AIMED_TREES, _MOST_TREES, _FASTEST_RATE = 400, 3_000, 0.1
_MOST_COEFFICIENTS = 400  # a larger additive model is too slow to fit a hundred times
_ADDITIVE_FAMILIES = ("bernoulli", "gaussian", "poisson")
_ERROR_MODEL = Settings(response="error", trees=100, learning_rate=0.1, tree_complexity=4)


def learn_bounds(
    learned: Learned, schema: Schema, sites: Sites, progress: Progress
) -> tuple[Bounds, list[str]]:
    """The bounds, and the rivals in words. `sites` may hold more predictors than `schema` kept."""
    settings = learned.settings
    progress("Bootstrapping", 0)
    rivals = {"a longer boosted model": _boosted(sites, settings, None)}
    coefficients = sum(count or KNOTS for count in sites.schema.level_counts)
    if sites.family.name in _ADDITIVE_FAMILIES and coefficients <= _MOST_COEFFICIENTS:
        smooth = settings.as_kind("gam", linear=False)
        rivals["an additive model"] = gam.learn(sites, smooth, None, silent).refit
    else:
        rivals["boosted stumps"] = _boosted(sites, settings, 1)
    kept = [sites.schema.names.index(name) for name in schema.names]
    errors = measure_errors(learned, list(rivals.values()), sites, kept, settings, progress)
    return condensed(errors, schema), list(rivals)


def _boosted(sites: Sites, settings: Settings, splits: int | None) -> Refit:
    rival = Settings(
        response=settings.response,
        tree_complexity=splits,
        min_node_size=int(np.clip(len(sites) // 8, 1, 10)),
        monotone=settings.monotone,
        seed=settings.seed,
    )
    length = _LONGER * max(brt.best_length(sites, rival), 1)
    rate = min(length / _AIMED_TREES, _FASTEST_RATE)
    longer = rival.with_(learning_rate=rate, trees=min(round(length / rate), _MOST_TREES))
    return brt.learn(sites, longer, None, silent).refit


def condensed(errors: Errors, schema: Schema) -> Bounds:
    """One small model of the error is stored in place of the refits, and is as quick to score."""
    unit, count = float(errors.at_probes.mean()), len(errors.at_probes)
    probes = Sites(
        dataclasses.replace(schema, offset=None),
        FAMILIES["poisson"],  # for its log link, which keeps an error above zero
        tuple(errors.probes),
        errors.at_probes / unit if unit else np.ones(count),
        np.ones(count),
        np.zeros(count),
    )
    error = brt.learn(probes, _ERROR_MODEL, None, silent).fitted.scorer
    return Bounds(error, unit, errors.offset, tuple(errors.knots), tuple(errors.on_curves))
