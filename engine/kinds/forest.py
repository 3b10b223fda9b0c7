"""Bagging and random forests: deep trees on bootstrap samples, averaged or voting."""

import math
from collections.abc import Iterator

import numpy as np

from .. import limits
from ..arrays import Progress, silent
from ..data.sites import Sites
from ..errors import InvalidInput
from ..model.scorer import ballots
from ..model.summary import Summary
from ..notices import counted
from ..settings import Settings
from ..training.folds import Folds
from ..training.learning import Fitted, Learned, predict_held_out
from ..trees.deep.ensemble import Grove, check_deep, grow_grove, sample_size
from ..trees.deep.out_of_bag import out_of_bag
from ..trees.packed import PackedTrees
from ..trees.scorers import AveragedTrees
from .kind import COMBINED, Kind

_TREES = 500
# A sample holds 63% of the rows and a tree has two nodes a leaf, so this is the most there can be.
_NODES_PER_ROW = 1.3
_SKETCH_TREES, _PILOT_TREES = 50, 10


def usual_split_predictors(sites: Sites) -> int:
    count = len(sites.columns)
    return math.isqrt(count) if sites.family.binary else max(1, count // 3)


def _resolve(sites: Sites, settings: Settings) -> Settings:
    leaf = max(1 if sites.family.binary else 5, least_leaf(sites, settings))
    tried = settings.split_predictors or usual_split_predictors(sites)
    return settings.with_(
        trees=settings.trees or _TREES,
        min_node_size=settings.min_node_size or leaf,
        split_predictors=tried if settings.kind == "forest" else None,
        combine=settings.combine or "mean",
    )


def least_leaf(sites: Sites, settings: Settings, sharing: int = 1) -> int:
    """The smallest leaves with which `sharing` such forests stay within the limit on size."""
    most = _NODES_PER_ROW * sample_size(sites, settings.balance) * (settings.trees or _TREES)
    if sites.family.binary:  # leaves are pure long before they are small
        most *= min(1, 4 * sites.evidence() / sample_size(sites, settings.balance)) * 0.6
    return math.ceil(sharing * most / limits.MAX_MODEL_NODES)


def tree_size(sites: Sites, settings: Settings) -> float:
    """The mean number of nodes in a tree, from a few."""
    few = _resolve(sites, settings.with_(trees=_PILOT_TREES))
    return len(_grow(sites, few, 0, silent).trees.nodes) / _PILOT_TREES


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    check_deep(settings)
    allowed = ("mean", "vote") if sites.family.binary else ("mean",)
    if settings.combine not in (None, *allowed):
        raise InvalidInput(advice=f"For these trees {{combine}} can be {' or '.join(allowed)}.")
    if (settings.min_node_size or math.inf) < (least := least_leaf(sites, settings)):
        raise InvalidInput(
            f"These trees would pass the limit of {limits.MAX_MODEL_NODES:,} nodes.",
            f"Use {{min_node_size:{least}}} or more, or fewer {{trees}}.",
        )


def _grow(sites: Sites, settings: Settings, stream: int, progress: Progress) -> Grove:
    grove = grow_grove(sites, settings, stream, True, lambda share: progress("Fitting", share))
    if settings.combine == "vote":
        values = grove.trees.nodes["value"]
        values[:] = ballots(np.round(values, 12))  # a tie may be off by rounding
    return grove


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    chosen = _resolve(sites, settings)

    def finish(grove: Grove) -> Fitted:
        return Fitted(AveragedTrees(sites.family.name, PackedTrees.of(grove.trees)), grove.gains)

    def refit(others: Sites, stream: int) -> Fitted:
        return finish(_grow(others, chosen, stream, silent))

    def sketch(others: Sites, stream: int) -> Fitted:
        few = chosen.with_(trees=min(chosen.trees or _SKETCH_TREES, _SKETCH_TREES))
        return finish(_grow(others, few, stream, silent))

    held_out = predict_held_out(refit, sites, folds, progress)
    grove = _grow(sites, chosen, 0, progress)
    trees = PackedTrees.of(grove.trees).compact()
    fitted = Fitted(AveragedTrees(sites.family.name, trees), grove.gains)
    details = out_of_bag(trees, grove.in_bag, sites)
    return Learned(fitted, chosen, refit, held_out, details, sketch=sketch)


def describe(summary: Summary) -> Iterator[str]:
    settings, tried = summary.settings, summary.settings.split_predictors
    sampled = f", trying {counted(tried, 'random predictor')} at each split" if tried else ""
    yield (
        f"We grew {counted(summary.trees, 'tree')} on bootstrap samples to a minimum node size of "
        f"{settings.min_node_size}{sampled}, and combined them {COMBINED[str(settings.combine)]}."
    )


BAGGING = Kind(check, learn, lambda _: "bagged decision trees", describe)
FOREST = Kind(check, learn, lambda _: "a random forest", describe)
