"""Dropping the predictors that do not help on held-out sites."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, Progress
from ..assess.metrics import mean_and_error
from ..data.sites import Sites
from ..errors import InvalidInput
from ..model.summary import Simplification, SimplificationStep
from ..runtime.threads import parallel_map
from .folds import Folds, make_folds
from .learning import Learned, Refit
from .shuffling import deviance_increases

_FEWEST_PREDICTORS = 2
_INNER_FOLDS = 5
_STRIDE = 0.7  # the share of the predictors that an inner fold keeps at each step
_CLEAR_HELP = 0.01  # of the null deviance


class _Path(NamedTuple):
    """A fold's predictors and held-out deviance after each drop, and the step it stops at."""

    kept: list[list[int]]
    deviances: list[float]
    stop: int


def simplify(
    learned: Learned, sites: Sites, folds: Folds, progress: Progress
) -> tuple[Simplification, list[list[int]]]:
    """What to drop, and the predictors that each fold would keep had it never seen its own sites.

    Each fold drops in its own order, and stops where inner folds of its training sites say. The
    other folds cannot say, since their models were fitted to its sites.
    """
    sizes = range(len(sites.columns), min(_FEWEST_PREDICTORS, len(sites.columns)) - 1, -1)
    sketch = learned.sketch or learned.refit

    def follow(job: tuple[int, Flags | None]) -> _Path:
        stream, rows = job
        training = sites if rows is None else sites.take(~rows)
        test = None if rows is None else sites.take(rows)
        inner = _inner_folds(training, stream)
        helps = _clearly_helps(sketch, training, inner, stream)
        steps = list(_dropping(learned.refit, training, sizes, helps, stream, test))
        size = sizes[0] if rows is None else _size_to_keep(sketch, training, inner, helps, stream)
        return _Path([kept for kept, _ in steps], [loss for _, loss in steps], sizes.index(size))

    jobs = enumerate([None, *folds.held_out()])
    whole, *by_fold = parallel_map(follow, jobs, lambda share: progress("Simplifying", share))
    deviances, steps = np.array([fold.deviances for fold in by_fold]), []
    for step in range(1, len(sizes)):
        (dropped,) = set(whole.kept[step - 1]) - set(whole.kept[step])
        change, error = mean_and_error(deviances[:, step] - deviances[:, 0])
        name = sites.schema.names[dropped]
        steps.append(SimplificationStep(dropped=name, change=change or 0.0, se=error or 0.0))
    dropped_names = [step.dropped for step in steps[: _last_good_step(deviances)]]
    kept = [fold.kept[fold.stop] for fold in by_fold]
    return Simplification(steps=steps, dropped=dropped_names), kept


def predict_with_kept(
    refit: Refit, sites: Sites, folds: Folds, kept: Sequence[list[int]], progress: Progress
) -> Floats:
    """Out-of-fold predictions, each fold's from its own predictors."""

    def predict(job: tuple[int, Flags]) -> Floats:
        fold, rows = job
        fewer = sites.select(kept[fold])
        return refit(fewer.take(~rows), 1 + fold).scorer.predict(fewer.take(rows))

    jobs = enumerate(folds.held_out())
    return folds.gather(parallel_map(predict, jobs, lambda x: progress("Cross-validating", x)))


def _last_good_step(deviances: Floats) -> int:
    """The last step within a standard error of the best. `deviances` is (folds, steps)."""
    changes = deviances - deviances[:, :1]
    means = changes.mean(axis=0)
    errors = changes.std(axis=0) / np.sqrt(max(len(changes) - 1, 1))
    return int(np.flatnonzero(means - errors <= means.min())[-1])


def _dropping(
    refit: Refit, sites: Sites, sizes: Sequence[int], helps: Flags, stream: int, test: Sites | None
) -> Iterator[tuple[list[int], float]]:
    """The predictors kept at each of the falling `sizes`, and their deviance on any `test`."""
    ranked = list(range(len(sites.columns)))
    for size in sizes:
        kept = sorted(ranked[-size:])
        fitted = refit(sites.select(kept), stream)
        yield kept, test.deviance(fitted.scorer.predict(test.select(kept))) if test else 0.0
        ranked = [kept[at] for at in np.lexsort((fitted.importance, helps[kept]))]


def _size_to_keep(
    sketch: Refit, sites: Sites, folds: Folds | None, helps: Flags, stream: int
) -> int:
    """How many predictors simplifying these sites would keep, found in long strides."""
    sizes = [len(sites.columns)]
    if folds is None:
        return sizes[0]
    while sizes[-1] > _FEWEST_PREDICTORS:
        sizes.append(min(math.ceil(_STRIDE * sizes[-1]), sizes[-1] - 1))
    paths = (
        _dropping(sketch, sites.take(~rows), sizes, helps, stream, sites.take(rows))
        for rows in folds.held_out()
    )
    return sizes[_last_good_step(np.array([[loss for _, loss in path] for path in paths]))]


def _inner_folds(sites: Sites, stream: int) -> Folds | None:
    try:
        return make_folds(sites, _INNER_FOLDS, stream)
    except InvalidInput:  # too few groups to divide again
        return None


def _clearly_helps(refit: Refit, sites: Sites, folds: Folds | None, stream: int) -> Flags:
    """The predictors to drop last: those that held-out sites clearly miss when they are shuffled.

    Influence alone ranks noise with many values above a real effect with few.
    """
    if folds is None:
        return np.zeros(len(sites.columns), bool)
    scorers = [refit(sites.take(~rows), stream).scorer for rows in folds.held_out()]
    increases = deviance_increases(sites, folds, scorers, range(len(sites.columns)))
    return np.asarray(increases.mean(axis=0) > _CLEAR_HELP * sites.null_deviance())
