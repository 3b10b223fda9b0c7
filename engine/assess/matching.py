"""Which rows of a table a model has already been fitted to."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Flags, Floats
from ..data.columns import as_text, canonical_label, find_column, require_column
from ..data.sites import Sites
from ..data.table import Table, row_count
from ..model.model import Model
from .evaluation import observe


@dataclass(frozen=True, eq=False)
class Contender:
    """A model, and the table that it was fitted to."""

    model: Model
    table: Table

    @functools.cached_property
    def sites(self) -> Sites:
        return observe(self.model, self.model.schema.with_blanks(self.table))

    def read(self, table: Table) -> Floats:
        """(predictors, rows), for every row of any table."""
        return dataclasses.replace(self.model.schema, offset=None).encode(table).rows().matrix

    def has_seen(self, table: Table) -> Flags:
        """The rows that share a segment id, or every predictor's value, with a training row."""
        if not self.table:  # it was imported without its data, so there is no telling
            return np.zeros(row_count(table), bool)
        seen = first_match(self.read(table), self.sites.matrix()) >= 0
        segment = self.model.summary.settings.id
        if segment and (column := find_column(segment, table)):
            trained = as_text(self.table[require_column(segment, self.table, "id")])
            surveyed, ids = set(map(canonical_label, trained.labels)) - {""}, as_text(table[column])
            seen |= ids.by_row((canonical_label(label) in surveyed for label in ids.labels), False)
        return seen


def first_match(given: Floats, known: Floats) -> Array:
    """For each row of one (columns, rows) matrix, the first equal row of another, or -1."""
    filled = ~np.isnan(given).all(axis=1)  # a column that arrives empty tells nothing apart
    if not filled.any():
        return np.zeros(given.shape[1], np.int64)
    first = first_copy(np.hstack([known[filled], given[filled]]))[known.shape[1] :]
    return np.where(first < known.shape[1], first, -1)


def first_copy(matrix: Floats) -> Array:
    """For each row of a (columns, rows) matrix, the first that equals it.

    In single precision, so that a row is still itself after a trip through a raster.
    """
    with np.errstate(over="ignore"):
        settled = np.where(np.isnan(matrix), np.nan, matrix + 0.0).astype(np.float32)  # one NaN
    keys = np.ascontiguousarray(settled.T).view(f"V{4 * len(matrix)}").ravel()
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(firsts[which])
