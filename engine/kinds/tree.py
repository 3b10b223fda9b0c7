"""One tree, grown large and pruned by cross-validated cost-complexity."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Flags, Floats, Progress
from ..data.sites import Sites
from ..model.summary import Details, Summary
from ..runtime.threads import parallel_map
from ..settings import Settings
from ..training.folds import Folds
from ..training.learning import Fitted, Learned, predict_held_out
from ..trees.deep.ensemble import check_deep, grow_grove, without_offset
from ..trees.deep.pruning import prune, rules, split_gains
from ..trees.nodes import LEAF, Trees
from ..trees.packed import PackedTrees
from ..trees.scorers import AveragedTrees
from ..trees.walking import walk_sum
from .kind import Kind

_MIN_NODE_SIZE = 5
_COSTS_TRIED = 60


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    check_deep(settings)


def _grow(sites: Sites, settings: Settings) -> Trees:
    return grow_grove(sites, settings, 0, resample=False).trees


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    chosen = settings.with_(min_node_size=settings.min_node_size or _MIN_NODE_SIZE)
    full = _grow(sites, chosen)
    if settings.prune is None and folds:
        chosen = chosen.with_(prune=_choose_cost(full, sites, chosen, folds, progress))

    def finish(grown: Trees, predictors: int) -> Fitted:
        tree = prune(grown, chosen.prune or 0.0)
        inner = tree.nodes["predictor"] != LEAF
        gains = np.bincount(tree.nodes["predictor"][inner], split_gains(tree)[inner], predictors)
        scorer = AveragedTrees(sites.family.name, PackedTrees.of(tree))
        return Fitted(scorer, gains.astype(np.float64))

    def refit(others: Sites, stream: int) -> Fitted:
        return finish(_grow(others, chosen), len(others.columns))

    fitted = finish(full, len(sites.columns))
    details = Details(rules=rules(prune(full, chosen.prune or 0.0), sites.schema))
    return Learned(fitted, chosen, refit, predict_held_out(refit, sites, folds, progress), details)


def _choose_cost(
    full: Trees, sites: Sites, settings: Settings, folds: Folds, progress: Progress
) -> float:
    """The highest cost whose held-out squared error is within a standard error of the least.

    It always leaves a split. Whether the tree is better than none is for the test of skill.
    """
    gains = split_gains(full)
    if not gains.any():
        return 0.0
    lowest = max(gains[gains > 0].min(), 1e-6 * gains.max())
    costs = np.geomspace(1.01 * gains.max(), lowest, _COSTS_TRIED)
    costs = costs[[len(prune(full, cost).nodes) > 1 for cost in costs]]
    if not len(costs):
        return 0.0

    def errors(rows: Flags) -> Floats:
        grown, test = _grow(sites.take(~rows), settings), sites.take(rows)
        matrix, (target, weight) = test.matrix(), without_offset(test)
        pruned = (PackedTrees.of(prune(grown, cost)) for cost in costs)
        squares = [(walk_sum(tree, matrix) - target) ** 2 for tree in pruned]
        return np.asarray(np.average(squares, axis=1, weights=weight))

    by_fold = np.array(parallel_map(errors, folds.held_out(), lambda x: progress("Pruning", x)))
    best = by_fold.mean(axis=0).argmin()
    # Differences within folds, so that an easy or hard fold does not count as noise.
    excess = by_fold - by_fold[:, [best]]
    close = excess.mean(axis=0) <= excess.std(axis=0, ddof=1) / np.sqrt(folds.count)
    return float(costs[close.argmax()])


def describe(summary: Summary) -> Iterator[str]:
    yield f"The tree was grown to a minimum node size of {summary.settings.min_node_size}."
    if cost := summary.settings.prune:
        how = "" if summary.requested.prune else ", chosen by cross-validation"
        yield f"It was pruned at a cost-complexity of {cost:.2g}{how}."


KIND = Kind(check, learn, lambda _: "a single decision tree", describe)
