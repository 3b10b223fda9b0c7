"""Bootstrap refits, whose spread gives a prediction's lower and upper bounds."""

import numpy as np

from .. import limits
from ..arrays import Array, Progress
from ..data.sites import Sites
from ..errors import InvalidInput
from ..model.scorer import Scorer, array_bytes
from ..runtime.threads import parallel_map
from ..settings import Settings
from .learning import Refit

_FIRST_STREAM = 1_000  # past those of the folds
_SHARES = (1, 0.5, 0.2, 0.1)


def share_that_fits(scorer: Scorer, refits: int) -> float:
    """How much of each forest the refits can keep, within the limit on a model's size."""
    spare = limits.MAX_MODEL_NODES * limits.NODE_BYTES - array_bytes(scorer)
    for share in _SHARES:
        room = spare // max(array_bytes(scorer.thinned(share)), 1) if refits else min(spare, 0)
        if refits <= room:
            return share
    fix = f"Use {{bootstrap:{room}}} or less." if room > 1 else "Use fewer or smaller trees."
    raise InvalidInput(f"The model would pass {limits.MAX_MODEL_NODES:,} nodes.", fix)


def bootstrap(
    refit: Refit, sites: Sites, settings: Settings, share: float, progress: Progress
) -> tuple[Scorer, ...]:
    def replicate(stream: int) -> Scorer:
        rows = resample(sites, np.random.default_rng([settings.seed, stream]))
        return refit(sites.take(rows), stream).scorer.thinned(share)

    streams = range(_FIRST_STREAM, _FIRST_STREAM + settings.bootstrap)
    return tuple(parallel_map(replicate, streams, lambda done: progress("Bootstrapping", done)))


def resample(sites: Sites, random: np.random.Generator) -> Array:
    """Rows drawn with replacement: whole groups, where there are groups."""
    group = sites.group_numbers()
    count = int(group.max()) + 1
    while True:
        times = np.bincount(random.integers(count, size=count), minlength=count)
        rows = np.repeat(np.arange(len(sites)), times[group])
        if np.ptp(sites.y[rows]):  # a rare species can be missed altogether
            return rows
