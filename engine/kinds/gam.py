"""Additive models: smooth terms, straight ones with `linear`, or a ridge's shrunken parabolas."""

import numpy as np

from ..additive.ridge import fit_ridge
from ..additive.solver import KNOTS, fit_additive
from ..arrays import Progress
from ..data.sites import Sites
from ..errors import InvalidInput
from ..settings import Settings
from ..training.folds import Folds
from ..training.learning import Fitted, Learned, predict_held_out, require_family
from .kind import Kind

_MOST_COEFFICIENTS = 3_000


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    require_family(settings, "bernoulli", "gaussian", "poisson")
    levels = sites.schema.level_counts
    count = int(np.where(levels, levels, 2 if settings.linear else KNOTS).sum())
    if count > _MOST_COEFFICIENTS:
        raise InvalidInput(
            f"An additive model of these predictors has {count:,} coefficients; the limit is "
            f"{_MOST_COEFFICIENTS:,}. Use fewer predictors or levels, or a tree model."
        )


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    def refit(others: Sites, stream: int) -> Fitted:
        # Weights tell the penalty how much evidence there is: a site, or a presence, counts as one.
        counted = others.weight[others.y > 0] if settings.balance else others.weight
        weight = others.weight / counted.mean()
        if settings.kind == "ridge":
            return Fitted(*fit_ridge(others, weight))
        return Fitted(*fit_additive(others, weight, settings.linear))

    held_out = predict_held_out(refit, sites, folds, progress)
    return Learned(refit(sites, 0), settings, refit, held_out)


def title(settings: Settings) -> str:
    if settings.kind == "ridge":
        return "a ridge regression on linear and quadratic terms"
    sort = "generalised linear" if settings.linear else "penalised generalised additive"
    return f"a {sort} model"


KIND = Kind(check, learn, title, fits_family_loss=True)
