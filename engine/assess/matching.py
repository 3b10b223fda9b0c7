"""Which rows of a table a model has already been fitted to."""

import dataclasses
import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Flags, Floats
from ..data.columns import as_text, canonical_label, find_column, found_columns, require_column
from ..data.coordinates import as_coordinates
from ..data.sites import Sites
from ..data.table import Table, row_count
from ..model.bounds import from_steady, to_steady
from ..model.model import Model
from .metrics import correlation
from .observing import observe

_AGREEING = 0.9  # a correlation
_SAMPLED, _MOST_DECIMALS = 1_000, 7


@dataclass(frozen=True, eq=False)
class Contender:
    """A model of what surveys find, and the table that it was fitted to."""

    model: Model
    table: Table

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", self.model.catch or self.model)

    @functools.cached_property
    def sites(self) -> Sites:
        return observe(self.model, self.model.schema.with_blanks(self.table))

    def read(self, table: Table) -> Floats:
        """(predictors, rows), for every row of any table."""
        return dataclasses.replace(self.model.schema, offset=None).encode(table).rows().matrix

    def has_seen(self, table: Table) -> Flags:
        """The rows that share a segment id, or every value of the place, with a training row."""
        if not self.table:  # it was imported without its data, so there is no telling
            return np.zeros(row_count(table), bool)
        of_place = self.model.schema.of_place or slice(None)
        seen = first_match(self.read(table)[of_place], self.sites.place_matrix()) >= 0
        return seen | (self._rows_by_id(table) >= 0)

    def training_rows(self, table: Table, fixed: Iterable[str] = ()) -> Array:
        """For each row of any table, a training site at the same place, or -1.

        It is the same visit, where there is one. The columns `fixed` are not compared.
        """
        schema, ignored = self.model.schema, found_columns(fixed, self.model.schema.names)
        given = self.read({**table, **{n: np.full(row_count(table), np.nan) for n in ignored}})
        given[[name in ignored or not find_column(name, table) for name in schema.names]] = np.nan
        known = np.array([*map(_as_precise, self.sites.matrix(), given)])
        visits = first_match(given, known)
        if len(visits) == len(self.sites) and (visits == first_match(known, known)).all():
            return np.arange(len(visits))  # it is the training table itself
        places, known = given[schema.of_place], known[schema.of_place]
        if np.isnan(places).all():
            return np.full(len(visits), -1)
        rows = np.where(visits >= 0, visits, first_match(places, known))
        # Where the predictors are few and coarse, new places equal old ones by chance.
        shuffled = np.random.default_rng(0).permuted(places, axis=1)
        if 2 * np.count_nonzero(first_match(shuffled, known) >= 0) > np.count_nonzero(rows >= 0):
            rows[:] = -1
        by_id = self._rows_by_id(table)
        # Another survey may number its own sites from 1, so an id needs a predictor that agrees.
        pairs = zip(places[:, by_id >= 0], known[:, by_id[by_id >= 0]], strict=True)
        agreements = (correlation(*np.nan_to_num(pair)) or 0 for pair in pairs)
        is_same_numbering = any(agreement > _AGREEING for agreement in agreements)
        rows = np.where(rows >= 0, rows, self._rows_by_coordinates(table))
        return np.where(rows >= 0, rows, by_id) if is_same_numbering else rows

    def out_of_fold(self, mean: Floats, rows: Array) -> Floats:
        """Predictions less what the model gained by being fitted to their `training_rows`."""
        if self.model.held_out is None or (rows < 0).all():
            return mean
        family, sites = self.sites.family, self.sites.take(rows[rows >= 0])
        fitted, held_out = self.model.scorer.predict(sites), self.model.held_out[sites.rows]
        direct = mean[rows >= 0]
        # The visit may differ from the one that was fitted, in its method or its offset.
        change = to_steady(family, direct) - to_steady(family, fitted)
        moved = from_steady(family, to_steady(family, held_out) + change)
        fair = mean.copy()
        fair[rows >= 0] = np.where(np.isnan(held_out), direct, np.where(change, moved, held_out))
        return fair

    def _rows_by_coordinates(self, table: Table) -> Array:
        """For each row of any table, a training site with its coordinates, or -1."""
        axes = self.model.summary.settings.xy or ()
        columns = found_columns(axes, table)
        if len(columns) < 2 or len(found_columns(axes, self.table)) < 2:
            return np.full(row_count(table), -1)
        given = np.array([as_coordinates(table[name]) for name in columns])
        known = np.array([as_coordinates(self.table[name])[self.sites.rows] for name in axes])
        return np.where(np.isnan(given).any(axis=0), -1, first_match(given, known))

    def _rows_by_id(self, table: Table) -> Array:
        """For each row of any table, a training site with its segment id, or -1."""
        segment = self.model.summary.settings.id
        if not (segment and (column := find_column(segment, table))):
            return np.full(row_count(table), -1)
        trained = as_text(self.table[require_column(segment, self.table, "id")])
        labels, ids = [*map(canonical_label, trained.labels), ""], as_text(table[column])
        codes, firsts = np.unique(trained.codes[self.sites.rows], return_index=True)
        rows = {labels[code]: row for code, row in zip(codes, firsts, strict=True)} | {"": -1}
        return ids.by_row((rows.get(canonical_label(label), -1) for label in ids.labels), -1)


def _as_precise(known: Floats, given: Floats) -> Floats:
    """`known`, rounded to as many decimals as `given` has."""
    sample = given[:_SAMPLED]
    for decimals in range(_MOST_DECIMALS):
        if np.array_equal(sample, np.round(sample, decimals), equal_nan=True):
            return np.round(known, decimals)
    return known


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
