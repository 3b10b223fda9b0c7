"""Each predictor's values as small whole numbers, which is all that growing a tree needs."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Ints
from ..data.sites import Sites, sample_rows
from ..runtime.kernels import kernel
from ..runtime.threads import parallel_map, spans

EXACT_ROWS = 5_000
_SAMPLE = 100_000  # rows that place the quantiles
_BLOCK = 16_384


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
    sample = sample_rows(len(sites), _SAMPLE)

    def bin_one(index: int) -> Floats:
        values = sites.columns[index]
        edges = np.arange(float(levels[index])) if levels[index] else _edges(values, sample, most)
        padded = np.full(1 << len(edges).bit_length(), np.nan)
        padded[: len(edges)] = edges
        ends = np.array([np.append(edges, np.nan)] * 2)
        for rows in spans(len(values), _BLOCK):
            position = np.zeros(rows.stop - rows.start, np.uint32)
            _find_bins(np.array(values[rows]), padded, position, ends)
            codes[index, rows] = position
        return ends

    indices = range(len(levels))
    ends = list(map(bin_one, indices)) if most == EXACT_ROWS else parallel_map(bin_one, indices)
    starts = np.cumsum([0, *(own.shape[1] for own in ends)]).astype(np.int32)
    lowest, highest = np.concatenate(ends, axis=1)
    return Bins(codes, starts, lowest, highest, levels)


def _known_in_order(values: Floats) -> Floats:
    ordered = np.sort(values)
    return ordered[: np.searchsorted(ordered, np.nan)]


def _edges(values: Floats, sample: Array | slice, most: int) -> Floats:
    """The value at which each bin begins."""
    ordered = _known_in_order(values[sample])
    if not isinstance(sample, slice) and np.count_nonzero(np.diff(ordered)) < most:
        ordered = _known_in_order(values)  # each value may get a bin, so none must be missed
    if not len(ordered):
        return np.zeros(1)
    return spread_values(ordered, most)


def spread_values(ordered: Floats, most: int) -> Floats:
    """Up to `most` of the values, from the lowest, at about even quantiles.

    A very common value, such as zero, stands alone but takes no more than two quantiles.
    """
    firsts = np.append(0, np.flatnonzero(np.diff(ordered)) + 1)
    if len(firsts) > most:
        counts = capped = np.diff(firsts, append=len(ordered)).astype(np.float64)
        while capped.max() > 2.01 * capped.sum() / most:
            capped = np.minimum(counts, 2 * capped.sum() / most)
        quantile = np.floor((np.cumsum(capped) - capped / 2) * most / capped.sum())
        firsts = firsts[np.diff(quantile, prepend=-1) > 0]
    return np.asarray(ordered[firsts])


@kernel
def _find_bins(values: Floats, edges: Floats, position: Array, ends: Floats) -> None:
    """Search all rows at once, with no branch to mispredict, and widen each bin's ends."""
    step, lowest, highest = len(edges) // 2, ends[0], ends[1]
    while step:
        probes = edges[step:]
        for row in range(len(values)):
            position[row] += np.uint32(step) * (values[row] >= probes[position[row]])
        step //= 2
    for row in range(len(values)):
        value, at = values[row], position[row]
        lowest[at] = value if value < lowest[at] else lowest[at]
        highest[at] = value if value > highest[at] else highest[at]
        position[row] = at if value == value else len(lowest) - 1
