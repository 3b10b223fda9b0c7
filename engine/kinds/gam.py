"""A penalised additive model or, with `linear`, a generalised linear one."""

import numpy as np

from ..additive.solver import KNOTS, fit_additive
from ..arrays import Progress
from ..errors import InputError
from ..fitting import Fitted, Learned, predict_held_out, require_family
from ..folds import Folds
from ..settings import Settings
from ..sites import Sites

_MOST_COEFFICIENTS = 3_000


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    require_family(settings, "bernoulli", "gaussian", "poisson")
    levels = sites.schema.level_counts
    count = int(np.where(levels, levels, 2 if settings.linear else KNOTS).sum())
    if count > _MOST_COEFFICIENTS:
        raise InputError(
            f"An additive model of these predictors has {count:,} coefficients; the limit is "
            f"{_MOST_COEFFICIENTS:,}. Use fewer predictors or levels, or a tree model."
        )


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    def refit(others: Sites, stream: int) -> Fitted:
        # Weights tell the penalty how much evidence there is: a site, or a presence, counts as one.
        counted = others.weight[others.y > 0] if settings.balance else others.weight
        return Fitted(*fit_additive(others, others.weight / counted.mean(), settings.linear))

    held_out = predict_held_out(refit, sites, folds, progress)
    return Learned(refit(sites, 0), settings, refit, held_out)
