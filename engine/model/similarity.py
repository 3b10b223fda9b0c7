"""Multivariate environmental similarity (MESS; Elith, Kearney and Phillips 2010)."""

import numpy as np

from ..arrays import Floats, Ints
from ..data.sites import Sites, sample_rows

_MOST_REFERENCE_VALUES = 20_000


def reference_values(sites: Sites) -> tuple[Floats, ...]:
    """Each numeric predictor of the place, in order: of a large table, a sample."""
    references, rows = [], sample_rows(len(sites), _MOST_REFERENCE_VALUES)
    for column, variable in zip(sites.columns, sites.schema.predictors, strict=True):
        is_compared = not variable.levels and variable.held is None
        values = np.sort(column[rows] if is_compared else column[:0])
        values = values[~np.isnan(values)]
        values[:1], values[-1:] = variable.low, variable.high
        references.append(values)
    return tuple(references)


def similarity(references: tuple[Floats, ...], matrix: Floats) -> tuple[Floats, Ints]:
    """Each row's least similarity over the predictors it has, and which predictor gave it."""
    least = np.full(matrix.shape[1], np.inf)
    limiting = np.full(matrix.shape[1], -1, np.int32)
    for index, (reference, values) in enumerate(zip(references, matrix, strict=True)):
        if not len(reference) or reference[0] == reference[-1]:
            continue
        below = np.searchsorted(reference, values, "right") / len(reference)
        beyond = np.minimum(values - reference[0], reference[-1] - values) / np.ptp(reference)
        similarity = 100 * np.where(
            (below == 0) | (below == 1), beyond, 2 * np.minimum(below, 1 - below)
        )
        limiting[similarity < least] = index
        least = np.fmin(least, similarity)
    return np.where(limiting < 0, np.nan, least), limiting
