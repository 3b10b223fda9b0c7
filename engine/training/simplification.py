"""Dropping the predictors that do not help on held-out sites."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Flags, Floats, Progress
from ..assess.metrics import mean_and_error
from ..data.sites import Sites
from ..errors import InvalidInput
from ..model.summary import Simplification, SimplificationStep
from ..runtime.threads import parallel_map
from .folds import Folds, make_folds
from .learning import Fitted, Refit
from .shuffling import deviance_increases

_FEWEST_PREDICTORS = 2
_INNER_FOLDS = 3
_CLEAR_HELP = 0.01  # of the null deviance


def simplify(
    refit: Refit, sites: Sites, folds: Folds, progress: Progress
) -> tuple[Simplification, list[list[int]]]:
    """What to drop, and the predictors that each fold would keep had it never seen its own sites.

    Each fold drops in its own order, and stops where the other folds say.
    """

    def follow(job: tuple[int, Flags | None]) -> list[tuple[list[int], float]]:
        stream, rows = job
        training, test = (sites, None) if rows is None else (sites.take(~rows), sites.take(rows))
        return [
            (kept, test.deviance(fitted.scorer.predict(test.select(kept))) if test else 0.0)
            for kept, fitted in _dropping(refit, training, stream)
        ]

    jobs = enumerate([None, *folds.held_out()])
    whole, *by_fold = parallel_map(follow, jobs, lambda share: progress("Simplifying", share))
    steps = []
    for step in range(1, len(whole)):
        (dropped,) = set(whole[step - 1][0]) - set(whole[step][0])
        change, error = mean_and_error(fold[step][1] - fold[0][1] for fold in by_fold)
        name = sites.schema.names[dropped]
        steps.append(SimplificationStep(dropped=name, change=change or 0.0, se=error or 0.0))
    deviances = np.array([[deviance for _, deviance in fold] for fold in by_fold])
    dropped_names = [step.dropped for step in steps[: _how_many_to_drop(deviances)]]
    kept = [
        fold[_how_many_to_drop(np.delete(deviances, number, axis=0))][0]
        for number, fold in enumerate(by_fold)
    ]
    return Simplification(steps=steps, dropped=dropped_names), kept


def predict_with_kept(
    refit: Refit, sites: Sites, folds: Folds, kept: Sequence[list[int]], progress: Progress
) -> Floats:
    """Out-of-fold predictions, each fold's from its own predictors."""

    def predict(job: tuple[int, Flags]) -> Floats:
        fold, rows = job
        own = sites.select(kept[fold])
        return refit(own.take(~rows), 1 + fold).scorer.predict(own.take(rows))

    jobs = enumerate(folds.held_out())
    return folds.gather(parallel_map(predict, jobs, lambda x: progress("Cross-validating", x)))


def _how_many_to_drop(deviances: Floats) -> int:
    """The most that is within a standard error of the best. `deviances` is (folds, steps)."""
    changes = deviances - deviances[:, :1]
    means = changes.mean(axis=0)
    errors = changes.std(axis=0) / np.sqrt(max(len(changes) - 1, 1))
    return int(np.flatnonzero(means - errors <= means.min())[-1])


def _dropping(refit: Refit, sites: Sites, stream: int) -> Iterator[tuple[list[int], Fitted]]:
    kept, helps = list(range(len(sites.columns))), _clearly_helps(refit, sites, stream)
    while True:
        fitted = refit(sites.select(kept), stream)
        yield kept, fitted
        if len(kept) <= _FEWEST_PREDICTORS:
            return
        weakest = kept[np.lexsort((fitted.importance, helps[kept]))[0]]
        kept = [index for index in kept if index != weakest]


def _clearly_helps(refit: Refit, sites: Sites, stream: int) -> Flags:
    """These go last. Influence alone ranks noise with many values above a real effect with few."""
    try:
        folds = make_folds(sites, _INNER_FOLDS, stream)
    except InvalidInput:  # too few groups to divide again
        folds = None
    if folds is None:
        return np.zeros(len(sites.columns), bool)
    scorers = [refit(sites.take(~rows), stream).scorer for rows in folds.held_out()]
    increases = deviance_increases(sites, folds, scorers, range(len(sites.columns)))
    return np.asarray(increases.mean(axis=0) > _CLEAR_HELP * sites.null_deviance())
