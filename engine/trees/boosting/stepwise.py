"""Finding the number of trees: folds advance together until held-out deviance levels off."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ... import limits
from ...arrays import Floats
from ...model.summary import DevianceCurve, Trial
from ...runtime.threads import parallel_map
from ...training.folds import Folds
from .booster import Binned, Booster, Recipe

STEP = 50
_WINDOW = 10
_TOLERANCE = 0.001  # of the null deviance


class Choice(NamedTuple):
    """One fold's predictions, at the point that the other folds would choose."""

    others_deviance: float
    predictions: Floats


@dataclass(frozen=True)
class Path:
    recipe: Recipe
    trees: int
    held_out: Floats  # predictions with that many trees
    counts: list[int]
    deviances: Floats  # a row for each count, a column for each fold
    choices: list[Choice]  # for each fold

    def curve(self) -> DevianceCurve:
        spread = self.deviances.std(axis=1, ddof=1) / np.sqrt(self.deviances.shape[1])
        means = self.deviances.mean(axis=1)
        return DevianceCurve(trees=self.counts, deviance=means.tolist(), se=spread.tolist())

    def trial(self) -> Trial:
        curve, best = self.curve(), self.counts.index(self.trees)
        return Trial(
            tree_complexity=self.recipe.tree_complexity,
            learning_rate=self.recipe.learning_rate,
            bag_fraction=self.recipe.bag_fraction,
            trees=self.trees,
            deviance=curve.deviance[best],
            se=curve.se[best],
        )


def follow_path(
    binned: Binned,
    recipe: Recipe,
    folds: Folds,
    report: Callable[[float], None],
    trees: int | None = None,
    step: int = STEP,
) -> Path:
    """To the best number of trees or, if `trees` is given, to that number."""
    sites = binned.sites
    held_out = folds.held_out()
    boosters = [Booster(binned, recipe, rows, 1 + fold) for fold, rows in enumerate(held_out)]
    tests = [(rows, sites.y[rows], sites.weight[rows]) for rows in map(np.flatnonzero, held_out)]
    end = trees or most_trees(recipe.tree_complexity)
    tolerance = _TOLERANCE * sites.null_deviance()

    def advance(fold: int) -> tuple[Floats, float]:
        booster, (rows, y, weight) = boosters[fold], tests[fold]
        booster.advance(min(step, end - booster.tree_count))
        mean = booster.mean(rows)
        return mean, sites.family.deviance(y, mean, weight)

    counts: list[int] = []
    deviances, means = [], []
    choices: dict[int, Choice] = {}
    while not counts or counts[-1] < end:
        predictions, by_fold = zip(*parallel_map(advance, range(folds.count)), strict=True)
        counts.append(boosters[0].tree_count)
        deviances.append(by_fold)
        means.append(sum(by_fold) / len(by_fold))
        if trees or len(means) == 1 or means[-1] < min(means[:-1]):
            best_count, best_predictions = counts[-1], list(predictions)
        for fold, own in enumerate(by_fold):
            others = sum(by_fold) - own
            if trees or fold not in choices or others < choices[fold].others_deviance:
                choices[fold] = Choice(others, predictions[fold])
        report(counts[-1] / trees if trees else len(counts) / (len(counts) + _WINDOW))
        gained = (sum(means[-2 * _WINDOW : -_WINDOW]) - sum(means[-_WINDOW:])) / _WINDOW
        if not trees and len(means) >= 2 * _WINDOW and not gained > tolerance:
            break
    best = folds.gather(best_predictions)
    return Path(recipe, best_count, best, counts, np.array(deviances), list(choices.values()))


def most_trees(tree_complexity: int) -> int:
    return min(limits.MAX_TREES, limits.MAX_MODEL_NODES // (3 * tree_complexity + 1))
