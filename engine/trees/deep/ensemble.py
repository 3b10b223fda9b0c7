"""Deep trees on samples of the sites."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...arrays import Array, Floats
from ...data.sites import Sites
from ...errors import InvalidInput
from ...runtime.threads import parallel_map, spans
from ...settings import Settings
from ...training.learning import require_family
from ..binning import bin_sites
from ..nodes import NODE, Trees, level_set_width
from .grower import grow_trees
from .search import Task, Work

_QUANTILE_BINS = 1_023
_ROWS_IN_A_BATCH = 30_000
_REPEATS_OF_A_MEAN_WEIGHT = 4


@dataclass(frozen=True)
class Grove:
    trees: Trees
    gains: Floats  # for each predictor
    in_bag: Array  # for each tree, a bit for each site


def check_deep(settings: Settings) -> None:
    require_family(settings, "bernoulli", "gaussian", "poisson")
    if settings.offset and settings.family == "bernoulli":
        raise InvalidInput(
            advice=f"{{kind:{settings.kind}}} cannot take an offset for presence data, as its "
            "leaves are shares and not log odds. Make the offset a predictor, or use brt or gam."
        )


def without_offset(sites: Sites) -> tuple[Floats, Floats]:
    """A target and weights whose weighted mean is the best constant at an offset of zero."""
    if sites.family.name == "poisson":
        return sites.y * np.exp(-sites.offset), sites.weight * np.exp(sites.offset)
    return sites.y - sites.offset, np.array(sites.weight)


def sample_size(sites: Sites, balance: bool) -> int:
    return 2 * sites.evidence() if balance else len(sites)


def grow_grove(
    sites: Sites,
    settings: Settings,
    stream: int,
    resample: bool,
    done: Callable[[float], None] = lambda share: None,
) -> Grove:
    task = _task(sites, settings, stream, resample)
    sample = min(len(sites), sample_size(sites, settings.balance and resample))
    bins = int(np.diff(task.bin_starts).max()) + 128

    def grow(batch: slice) -> Grove:
        count = batch.stop - batch.start
        work = Work(
            np.empty(len(sites), np.int32),
            np.empty(2 * sample + 2, np.uint32),
            np.empty((2 * sample + 2, 2), np.int64),
            np.zeros(2 * bins, np.int64),
            np.zeros(bins // 64 + 1, np.int64),
            np.empty((bins, 3), np.int64),
            np.empty(bins, np.uint8),
            np.empty((bins, 3), np.int64),
            np.empty(len(sites.columns), np.int32),
            np.empty((sample + 1, 5), np.int64),
        )
        nodes, starts = np.empty(2 * sample * count, NODE), np.zeros(count + 1, np.int32)
        sets = np.empty((sample * count, level_set_width(task.level_counts)), np.uint8)
        gains, in_bag = (
            np.zeros(len(sites.columns)),
            np.zeros((count, len(sites) // 8 + 1), np.uint8),
        )
        used = grow_trees(task, work, batch.start, nodes, starts, sets, gains, in_bag)
        nodes.resize(starts[-1], refcheck=False)
        return Grove(Trees(nodes, starts, sets[:used].copy()), gains, in_bag)

    batches = spans(settings.trees or 1, min(50, 1 + _ROWS_IN_A_BATCH // sample))
    parts = parallel_map(grow, batches, done)
    return Grove(
        Trees.join([part.trees for part in parts]),
        np.sum([part.gains for part in parts], axis=0),
        np.concatenate([part.in_bag for part in parts]),
    )


def _repeated_by_weight(rows: Array, weight: Floats) -> Array:
    """Drawing evenly from the result draws from `rows` in proportion to `weight`, of mean 1."""
    ends = np.rint(_REPEATS_OF_A_MEAN_WEIGHT * np.cumsum(weight)).astype(np.int64)
    return np.repeat(rows, np.diff(ends, prepend=0))


def _task(sites: Sites, settings: Settings, stream: int, resample: bool) -> Task:
    bins = bin_sites(sites, _QUANTILE_BINS)
    target, weight = without_offset(sites)
    pools = [np.arange(len(sites))]
    draws = len(sites) if resample else 0
    if resample and settings.balance and sites.evidence():
        background, presences = np.flatnonzero(sites.y == 0), np.flatnonzero(sites.y > 0)
        pools, draws = [background, presences], sites.evidence()
        for pool in pools:  # the samples do the balancing, so the weights must not do it again
            weight[pool] /= weight[pool].mean()
        if settings.presence_only:
            # A tree sees few background points, and would seldom meet the few that weigh most.
            pools[0] = _repeated_by_weight(background, weight[background])
            weight[background] = 1
    count_bits = len(sites).bit_length()
    unit = 2.0 ** (math.ceil(math.log2(weight.max())) + 2 * count_bits - 62)
    return Task(
        *bins,
        target,
        float(target.min()),
        float(np.ptp(target)) or 1.0,
        np.maximum(np.rint(weight / unit), 1).astype(np.int64) << count_bits,
        count_bits,
        unit,
        np.concatenate(pools).astype(np.int32),
        np.cumsum([0, *map(len, pools)]).astype(np.int32),
        draws,
        settings.min_node_size or 1,
        settings.split_predictors or len(sites.columns),
        settings.random_cuts,
        int(np.random.default_rng([settings.seed, stream]).integers(2**62)),
    )
