"""Our best ensemble, with nothing to choose."""

import dataclasses

from ..arrays import Progress
from ..fitting import Learned
from ..folds import Folds
from ..settings import Settings
from ..sites import Sites
from . import average
from .forest import usual_split_predictors

# Up to here one learning rate is slow enough and quick enough, which saves searching for one.
_SURVEY_SIZED = 2_000


def _recipe(sites: Sites, settings: Settings) -> Settings:
    """Four members that err in different ways: stepped, randomised, more so, and smooth."""
    boosted = {"learning_rate": 0.01} if sites.evidence() <= _SURVEY_SIZED else {}
    extra_trees = {"kind": "forest", "random_cuts": True}
    fewer = (usual_split_predictors(sites) + 1) // 2
    members = (
        {"kind": "brt", **boosted},
        extra_trees,
        extra_trees | {"split_predictors": fewer, "seed": (settings.seed + 1) % 2**32},
        {"kind": "gam"},
    )
    return settings.as_kind("average", members=members)


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    average.check(sites, _recipe(sites, settings), folds)


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    learned = average.learn(sites, _recipe(sites, settings), folds, progress)
    details = learned.details | {"recipe": list(learned.settings.members or ())}
    return dataclasses.replace(learned, settings=settings, details=details)
