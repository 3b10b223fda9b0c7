"""Our best ensemble, with nothing to choose."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ..arrays import Json, Progress
from ..data.sites import Sites
from ..errors import InvalidInput
from ..model.summary import Summary
from ..settings import Settings
from ..training.folds import Folds
from ..training.learning import Learned
from ..trees.deep.ensemble import sample_size
from .average import kind as average
from .calibration import calibrate
from .forest import least_leaf, tree_size, usual_split_predictors
from .kind import Kind

# Up to here one learning rate is slow enough and quick enough, which saves searching for one.
_SURVEY_SIZED = 2_000
# With fewer records than this, a flexible model gains from a simple one beside it.
_RECORDS_FOR_A_PREDICTOR = 10
_COARSER_LEAF = 3
# On a large table leaves grow, so that a community can be fitted.
_FORESTS_IN_THE_LIMIT = 10
# The two forests share these nodes, so that 200 species fit a server's default cache. Leaves that
# hold only 0 or 1 need smaller tables for scoring. On real surveys, fewer trees cost less accuracy
# than larger leaves.
_NODES_FOR_PRESENCE, _NODES_FOR_MEANS = 120_000, 60_000
_NODES_WITH_NO_WEIGHTS = 156_000  # for presence; each node then takes less room
# However many nodes that makes, a forest has a tree for so many sites, up to the first limit.
_SITES_FOR_A_TREE, _ENOUGH_TREES, _MOST_TREES = 28, 120, 500


def _recipe(sites: Sites, settings: Settings) -> Settings:
    """Members that err in different ways: stepped, randomised, smooth and simple."""
    extra_trees: Json = {"kind": "forest", "random_cuts": True}
    if (leaf := least_leaf(sites, settings, sharing=_FORESTS_IN_THE_LIMIT)) > 1:
        extra_trees["min_node_size"] = max(leaf, 1 if sites.family.binary else 5)
    other_trees = extra_trees | {"seed": (settings.seed + 1) % 2**32}
    if settings.presence_only:
        # A background point may well hold the species, so the members that follow it closely
        # add time and no skill.
        coarser = other_trees | {"min_node_size": max(leaf, _COARSER_LEAF)}
        return settings.as_kind("average", members=(extra_trees, coarser, {"kind": "ridge"}))
    boosted = {"learning_rate": 0.01} if sites.evidence() <= _SURVEY_SIZED else {}
    members = [
        {"kind": "brt", **boosted},
        extra_trees,
        other_trees | {"split_predictors": (usual_split_predictors(sites) + 1) // 2},
        {"kind": "gam"},
    ]
    if sites.family.binary and sites.evidence() < _RECORDS_FOR_A_PREDICTOR * len(sites.columns):
        members.append({"kind": "ridge"})
    return settings.as_kind("average", members=tuple(members))


def _within_budget(sites: Sites, recipe: Settings) -> Settings:
    """The recipe with as many trees in its forests as there is room for."""
    members = [dict(member) for member in recipe.members or ()]
    forests = [member for member in members if member["kind"] == "forest"]
    nodes = _NODES_FOR_PRESENCE if sites.family.binary else _NODES_FOR_MEANS
    if sites.family.binary and (sites.weight == 1).all():
        nodes = _NODES_WITH_NO_WEIGHTS
    trees = nodes / sum(tree_size(sites, recipe.member(forest)) for forest in forests)
    fewest = min(sample_size(sites, recipe.balance) / _SITES_FOR_A_TREE, _ENOUGH_TREES)
    for forest in forests:
        forest["trees"] = int(np.clip(trees, fewest, _MOST_TREES))
    return recipe.with_(members=tuple(members))


def require_folds(folds: Folds | None) -> None:
    if folds is None:
        raise InvalidInput(advice="{kind:auto} chooses by cross-validation. Leave out {folds:0}.")


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    require_folds(folds)
    try:
        average.check(sites, _recipe(sites, settings), folds)
    except InvalidInput as error:
        raise error.within("The kind auto cannot fit this; choose another kind.") from None


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    assert folds is not None
    planned = _within_budget(sites, _recipe(sites, settings))
    candidates, chosen = average.learn_members(sites, planned, folds, progress)
    if sites.family.binary:
        # Extra trees can rank well and yet lose to a constant on deviance. So every member has an
        # equal say, and it is the confidence of their mean that is corrected.
        learned = average.combine(candidates, sites, chosen, folds=None)
        held_out = np.array([each.learned.held_out for each in candidates if each.learned]).mean(0)
        learned = calibrate(dataclasses.replace(learned, held_out=held_out), sites, folds)
    else:
        learned = average.combine(candidates, sites, chosen, folds)
    recipe = [*map(dict, learned.settings.members or ())]
    return dataclasses.replace(learned.with_details(recipe=recipe), settings=settings)


def describe(summary: Summary) -> Iterator[str]:
    yield from average.describe(summary)
    if summary.calibration:
        yield (
            "We recalibrated their mean by a penalised logistic regression on its held-out log "
            f"odds (intercept {summary.calibration.intercept:.2f}, slope "
            f"{summary.calibration.slope:.2f})."
        )


KIND = Kind(check, learn, lambda _: "an ensemble of models", describe)
