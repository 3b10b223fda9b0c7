"""Finding the number of trees: folds advance together until held-out deviance levels off."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ... import limits
from ...arrays import Floats
from ...model.summary import DevianceCurve, Trial
from ...runtime.threads import parallel_map
from ...training.folds import Folds
from .booster import Binned, Booster, Recipe, Stand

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
    whole: Stand | None  # with no more than `trees`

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
    is_final: bool = False,
) -> Path:
    """To the best number of trees or, if `trees` is given, to that number.

    If it `is_final`, the model of all the sites is begun beside the folds, so that no core waits.
    """
    sites = binned.sites
    held_out = folds.held_out()
    boosters = [Booster(binned, recipe, rows, 1 + fold) for fold, rows in enumerate(held_out)]
    tests = [(rows, sites.y[rows], sites.weight[rows]) for rows in map(np.flatnonzero, held_out)]
    whole = Stand(binned, recipe) if is_final else None
    end = trees or most_trees(recipe.tree_complexity)
    tolerance = _TOLERANCE * sites.null_deviance()

    def advance(fold: int) -> tuple[Floats, float]:
        booster, (rows, y, weight) = boosters[fold], tests[fold]
        booster.advance(min(step, end - booster.tree_count))
        mean = booster.mean(rows)
        return mean, sites.family.deviance(y, mean, weight)

    def advance_all(needed: int) -> list[tuple[Floats, float]]:
        jobs: list[Callable[[], Any]] = [partial(advance, fold) for fold in range(folds.count)]
        # It takes two steps at a time, to catch up, and so that cores come out even.
        if whole and needed >= whole.tree_count + 2 * step:
            jobs.insert(0, partial(whole.grow_to, whole.tree_count + 2 * step))
        return parallel_map(lambda job: job(), jobs)[-folds.count :]

    counts: list[int] = []
    deviances, means = [], []
    choices: dict[int, Choice] = {}
    best_count = 0  # which only ever rises
    while not counts or counts[-1] < end:
        predictions, by_fold = zip(*advance_all(best_count), strict=True)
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
    return Path(recipe, best_count, best, counts, np.array(deviances), [*choices.values()], whole)


def most_trees(tree_complexity: int) -> int:
    return min(limits.MAX_TREES, limits.MAX_MODEL_NODES // (3 * tree_complexity + 1))
