"""Bootstrap refits, whose spread gives a prediction's lower and upper bounds."""

import numpy as np

from .arrays import Array, Progress
from .fitting import Refit
from .scorer import Scorer
from .settings import Settings
from .sites import Sites
from .threads import parallel_map

_FIRST_STREAM = 1_000  # past those of the folds


def bootstrap(
    refit: Refit, sites: Sites, settings: Settings, progress: Progress
) -> tuple[Scorer, ...]:
    def replicate(stream: int) -> Scorer:
        rows = resample(sites, np.random.default_rng([settings.seed, stream]))
        return refit(sites.take(rows), stream).scorer

    streams = range(_FIRST_STREAM, _FIRST_STREAM + settings.bootstrap)
    return tuple(parallel_map(replicate, streams, lambda share: progress("Bootstrapping", share)))


def resample(sites: Sites, random: np.random.Generator) -> Array:
    """Rows drawn with replacement: whole groups, where there are groups."""
    group = np.arange(len(sites))
    if sites.groups is not None:
        group = np.unique(sites.groups, return_inverse=True)[1]
    count = int(group.max()) + 1
    while True:
        times = np.bincount(random.integers(count, size=count), minlength=count)
        rows = np.repeat(np.arange(len(sites)), times[group])
        if np.ptp(sites.y[rows]):  # a rare species can be missed altogether
            return rows
