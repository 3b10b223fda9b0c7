"""Rows that repeat one another. Held out apart, one would give away the other.

Equal rows are put down to chance if there are under 20 distinct rows, or if a table with each
column shuffled has about as many repeats, or repeats half of its rows.
"""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from ..arrays import Array, Floats
from ..data.sites import Sites
from ..errors import InvalidInput
from .blocks import joined
from .folds import Folds, make_folds
from .preparation import Prepared

_MIXER = np.uint64(0x9E3779B97F4A7C15)
# With fewer distinct rows than this, or a set that holds a larger share, they are classes of site.
_FEWEST_DISTINCT = 20
_LARGEST_SHARE = 0.1


def fold_with_copies(prepared: Prepared) -> tuple[Prepared, Folds | None]:
    """The sites with each row's copies in its group, and folds that keep those groups whole."""
    settings, sites = prepared.settings, _with_copies_grouped(prepared.sites)
    stated = make_folds(prepared.sites, settings.folds, settings.seed)
    if sites is prepared.sites:
        return prepared, stated
    try:
        folds = make_folds(sites, settings.folds, settings.seed)
    except InvalidInput:  # every presence has the same predictors
        return prepared, stated
    if folds and stated:
        if (settings.group or settings.xy) and folds.count < stated.count:
            return prepared, stated  # the groups, such as years, are meant to share their places
        folds = dataclasses.replace(folds, as_stated=stated.of_site)
    segments = prepared.segments
    if segments is not None:
        segments = _with_copies_grouped(sites.with_(groups=segments)).groups
    return dataclasses.replace(prepared, sites=sites, segments=segments), folds


def _with_copies_grouped(sites: Sites) -> Sites:
    """Rows with equal predictors of the place join one group, unless chance explains that."""
    places, groups = sites.select(sites.schema.of_place), sites.group_numbers()
    keys = _keys(places.columns)
    if _repeats(keys) == 0:
        return sites
    # Repeats within a group are together already, and are no sign that others are copies.
    apart = np.unique(_keys([*places.columns, groups.astype(np.float64)]), return_index=True)[1]
    if not _beyond_chance(places.take(apart), _repeats(keys[apart])):
        return sites
    _, sets, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    alone = sizes[sets] > _LARGEST_SHARE * len(sites)
    sets[alone] = len(sizes) + np.arange(np.count_nonzero(alone))
    return sites.with_(groups=joined(groups, sets).astype(np.int32))


def count_copies(sites: Sites) -> int:
    """Rows with the predictors and response of an earlier row of their group."""
    if sites.groups is None:
        return 0
    return _repeats(_keys([*sites.columns, sites.y, sites.groups.astype(np.float64)]))


def _keys(columns: Iterable[Floats]) -> Array:
    """A 64-bit hash of each row."""
    keys = np.zeros(1, np.uint64)
    for column in columns:
        # Zero has two signs, and NaN many spellings.
        keys = keys ^ np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        keys ^= keys >> np.uint64(32)
        keys *= _MIXER
    return keys


def _repeats(keys: Array) -> int:
    ordered = np.sort(keys)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _beyond_chance(sites: Sites, repeats: int) -> bool:
    """Whether there are clearly more repeats than when each predictor is shuffled by itself."""
    if repeats == 0 or len(sites) - repeats < _FEWEST_DISTINCT:
        return False
    if sites.schema.level_counts.tolist() == [0]:
        # Shuffling a lone number tells nothing, but its neighbours stand in for a held-out value.
        return repeats <= 0.8 * len(sites)
    random = np.random.default_rng(0)
    by_chance = _repeats(_keys(random.permutation(column) for column in sites.columns))
    return by_chance < len(sites) / 2 and repeats > by_chance + 3 * math.sqrt(by_chance)
