"""Dropping the predictors that do not help on held-out sites."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Flags, Progress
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


def simplify(refit: Refit, sites: Sites, folds: Folds, progress: Progress) -> Simplification:
    """Each fold drops in its own order, so the sites it holds out have no say in that order."""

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
    # The simplest model that is within a standard error of the best.
    changes = np.array([0.0, *(step.change for step in steps)])
    errors = np.array([0.0, *(step.se for step in steps)])
    best = int(np.flatnonzero(changes - errors <= changes.min())[-1])
    return Simplification(steps=steps, dropped=[step.dropped for step in steps[:best]])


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
