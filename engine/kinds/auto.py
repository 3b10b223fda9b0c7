"""Our best ensemble, with nothing to choose."""

import dataclasses

from ..arrays import Json, Progress
from ..data.sites import Sites
from ..errors import InvalidInput
from ..settings import Settings
from ..training.folds import Folds
from ..training.learning import EVIDENCE_FOR_A_TEST, Learned, require_skill
from .average import kind as average
from .forest import least_leaf, usual_split_predictors
from .kind import Kind

# Up to here one learning rate is slow enough and quick enough, which saves searching for one.
_SURVEY_SIZED = 2_000


def _recipe(sites: Sites, settings: Settings) -> Settings:
    """Four members that err in different ways: stepped, randomised, more so, and smooth."""
    boosted = {"learning_rate": 0.01} if sites.evidence() <= _SURVEY_SIZED else {}
    extra_trees: Json = {"kind": "forest", "random_cuts": True}
    if (leaf := least_leaf(sites, settings, sharing=3)) > 1:
        extra_trees["min_node_size"] = max(leaf, 1 if sites.family.binary else 5)
    fewer = (usual_split_predictors(sites) + 1) // 2
    members = (
        {"kind": "brt", **boosted},
        extra_trees,
        extra_trees | {"split_predictors": fewer, "seed": (settings.seed + 1) % 2**32},
        {"kind": "gam"},
    )
    return settings.as_kind("average", members=members)


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    if folds is None:
        raise InvalidInput(advice="{kind:auto} chooses by cross-validation. Leave out {folds:0}.")
    try:
        average.check(sites, _recipe(sites, settings), folds)
    except InvalidInput as error:
        raise error.within("The kind auto cannot fit this; choose another kind.") from None


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    learned = average.learn(sites, _recipe(sites, settings), folds, progress)
    if folds and learned.held_out is not None and sites.evidence() >= EVIDENCE_FOR_A_TEST:
        require_skill(sites, folds, learned.held_out)
    details = dataclasses.replace(
        learned.details, recipe=[*map(dict, learned.settings.members or ())]
    )
    return dataclasses.replace(learned, settings=settings, details=details)


KIND = Kind(check, learn, lambda _: "an ensemble of models", average.describe)
