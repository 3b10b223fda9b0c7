"""Each predictor's values as small whole numbers, which is all that growing a tree needs."""

from typing import NamedTuple

import numpy as np

from .arrays import Array, Floats, Ints
from .kernels import kernel
from .sites import Sites
from .threads import parallel_map

EXACT_ROWS = 5_000
_BLOCK = 32_768


class Bins(NamedTuple):
    """A predictor's last bin is for missing values; the others are in order, or are its levels."""

    codes: Array  # a row for each predictor: one byte a site if every code fits, else two
    starts: Ints  # where each predictor's bins begin, counting across all predictors
    lowest: Floats  # the training values at each bin's ends
    highest: Floats
    level_counts: Ints


def bin_sites(sites: Sites, most_bins: int) -> Bins:
    """A bin for each distinct value on survey-sized tables; above that, `most_bins` quantiles."""
    levels = sites.schema.level_counts
    most = EXACT_ROWS if len(sites) <= EXACT_ROWS else most_bins
    narrow = max(most, int(levels.max())) < 256
    codes = np.empty((len(levels), len(sites)), np.uint8 if narrow else np.uint16)

    def bin_one(index: int) -> tuple[Floats, Floats]:
        values = sites.columns[index]
        ends = (np.arange(float(levels[index])),) * 2 if levels[index] else _bin_ends(values, most)
        padded = np.full(1 << len(ends[0]).bit_length(), np.nan)
        padded[: len(ends[0])] = ends[0]
        for first in range(0, len(values), _BLOCK):
            part = slice(first, first + _BLOCK)
            codes[index, part] = _search(np.array(values[part]), padded, len(ends[0]))
        return np.append(ends[0], np.nan), np.append(ends[1], np.nan)

    indices = range(len(levels))
    ends = list(map(bin_one, indices)) if most == EXACT_ROWS else parallel_map(bin_one, indices)
    lowest, highest = zip(*ends, strict=True)
    starts = np.cumsum([0, *map(len, lowest)]).astype(np.int32)
    return Bins(codes, starts, np.concatenate(lowest), np.concatenate(highest), levels)


def _bin_ends(values: Floats, most: int) -> tuple[Floats, Floats]:
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if not len(ordered):
        return np.zeros(1), np.zeros(1)
    changes = ordered[1:] != ordered[:-1]
    if np.count_nonzero(changes) < most:
        firsts = np.append(0, np.flatnonzero(changes) + 1)
    else:
        # A value common enough to span quantiles gets a bin to itself, and frees the rest.
        marks = ordered[np.arange(most) * len(ordered) // most]
        repeated = marks[1:][marks[1:] == marks[:-1]]
        after = np.searchsorted(ordered, repeated, "right")
        firsts = np.union1d(np.searchsorted(ordered, marks), after[after < len(ordered)])
    return ordered[firsts], ordered[np.append(firsts[1:], len(ordered)) - 1]


def _search(values: Floats, lowest: Floats, count: int) -> Array:
    position = np.zeros(len(values), np.uint32)
    _find_bins(values, lowest, count, position)
    return position


@kernel
def _find_bins(values: Floats, lowest: Floats, count: int, position: Array) -> None:
    step = len(lowest) // 2
    while step:
        probes = lowest[step:]
        for row in range(len(values)):
            position[row] += np.uint32(step) * (values[row] >= probes[position[row]])
        step //= 2
    for row in range(len(values)):
        position[row] = position[row] if values[row] == values[row] else count
