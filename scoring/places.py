"""Predicts at places on a held network, or for several models at once, exactly as `score` does."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from ..engine.arrays import Flags, Ints
from ..engine.data.columns import as_numbers, find_column, found_columns
from ..engine.data.table import Column, Table, Text, row_count
from ..engine.errors import InvalidInput
from ..gis.records import NO_RECORD
from ..gis.source import Source
from ..networks.locating import Located, distance_limit
from ..networks.reading.points import DEGREE_NAMES
from ..proto.results import PLACE_NOTE
from .held import HeldTable
from .models import ScoredModel, segment_ids
from .options import ScoreOptions
from .rows import PredictEach, RowScorer
from .scenarios.planning import settable
from .scenarios.scenario import require_chosen
from .table_plan import NO_FUTURE, TablePlan

_FEW_LABELS = 64  # which a model translates sooner than the unused ones can be dropped


class PlaceScorer:
    """It is made for requests with the columns `given`, and then reads nothing but memory."""

    def __init__(
        self,
        models: Sequence[ScoredModel],
        options: ScoreOptions,
        given: Sequence[str],
        predict_each: PredictEach,
        network: HeldTable | None = None,
        within: float | None = None,
    ) -> None:
        self._locator = locator = _Locator(network, models, given, within) if network else None
        given = [name for name in given if not (locator and name in locator.columns)]
        inputs = [name for model in models for name in settable(model.summary)]
        if network:
            known = network.source.schema
            new = [
                name for name in found_columns(inputs, given) if not find_column(name, known.names)
            ]
            source = replace(network.source, schema=pa.schema([*known, *_fields(new)]))
        else:
            source = Source(pa.schema(_fields(given)), 0, lambda names: iter(()))
        plan = TablePlan(models, options, source, network.record if network else NO_RECORD, given)
        changes = plan.changes(NO_FUTURE, network)
        self.record = partial(plan.record, changes.scenario, NO_RECORD)  # as `score` would write
        # A caller's own value stands, though a scenario would derive its column again.
        self._derived = {k: x for k, x in changes.derived.items() if not find_column(k, given)}
        changes = replace(changes, derived=self._derived)
        self._scorer = scorer = RowScorer(
            models, plan.options, source.schema, changes, predict_each
        )
        self._given = {
            name: found for name in scorer.columns if (found := find_column(name, given))
        }
        self._held: dict[str, Column] = {}
        if network and locator:
            wanted = {k: x for k, x in scorer.columns.items() if k not in self._given}
            # On threads of their own, which go on though this caller should give up waiting.
            with ThreadPoolExecutor(2) as threads:
                located = threads.submit(locator.load)
                self._held.update(
                    zip(wanted, threads.map(network.column, wanted.values()), strict=True)
                )
            located.result()
        where = changes.scenario.where
        if network and where and where.keys() <= self._held.keys():
            require_chosen(where, int(changes.scenario.chosen(self._held, source.rows).sum()))

    @property
    def nbytes(self) -> int:
        """Of the columns that it alone holds."""
        return sum(column.nbytes for column in self._derived.values())

    @property
    def located_by(self) -> str:
        return "id" if self._locator and self._locator.is_by_id else "coordinates"

    def predict(self, asked: Table, first_row: int) -> tuple[Table, list[Column]]:
        """Give the answer, and each model's column `outside`."""
        table = {name: asked[column] for name, column in self._given.items()}
        if not self._locator:
            scores = self._scorer.score(table, slice(0, row_count(asked)), first_row).by_model
            return self._scorer.named(scores), [columns["outside"] for columns in scores]
        located, answer = self._locator.locate(asked)
        # A place with no segment is scored as the last row, so that errors number rows rightly.
        table |= {name: _at(column, located.rows) for name, column in self._held.items()}
        scores = self._scorer.score(table, located.rows, first_row).by_model
        named = self._scorer.named(scores)
        outside = [columns["outside"] for columns in scores]
        if located.notes is None:
            notes = Text(np.full(len(located.rows), -1, np.int32), [])
            return {**answer, **named, PLACE_NOTE: notes}, outside
        missed = located.rows < 0
        named = {name: _blanked(column, missed) for name, column in named.items()}
        return {**answer, **named, PLACE_NOTE: located.notes}, [x[~missed] for x in outside]


class _Locator:
    """Finds the rows of a request, by the network's id if it has that and else by coordinates."""

    def __init__(
        self,
        network: HeldTable,
        models: Sequence[ScoredModel],
        given: Sequence[str],
        within: float | None,
    ) -> None:
        self._within, names = distance_limit(within), network.source.schema.names
        trained = [] if network.network else found_columns(segment_ids(models, {}), names)
        self._id = id = next(iter(trained), network.id)
        self.columns = found_columns([id] if id else [], given)
        self._network, self.is_by_id = network, bool(self.columns)
        if self.is_by_id:
            return
        pairs = (found_columns(pair, given) for pair in DEGREE_NAMES)
        self.columns = next((pair for pair in pairs if len(pair) == 2), [])
        if not self.columns:
            by_id = f"the column {id}, or " if id else ""
            raise InvalidInput(f"To say where, give {by_id}lon and lat in degrees of WGS 84.")

    def load(self) -> None:
        if self.is_by_id:
            self._ids = self._network.ids(str(self._id))
        else:
            self._points = self._network.points()
            self._labels = self._network.column(self._id) if self._id else None

    def locate(self, asked: Table) -> tuple[Located, dict[str, Column]]:
        """The rows, and the columns that say which they are."""
        if self.is_by_id:
            return self._ids.find(ids := asked[self.columns[0]]), {str(self._id): ids}
        lon, lat = (as_numbers(asked[name], name) for name in self.columns)
        located = self._points.find(lon, lat, self._within)
        answer: dict[str, Column] = {}
        if self._labels is not None:
            ids = _at(self._labels, located.rows)
            answer[str(self._id)] = _blanked(ids, located.rows < 0) if located.notes else ids
        return located, {**answer, "snap_m": np.asarray(located.metres)}


def _fields(names: Sequence[str]) -> list[pa.Field]:
    return [pa.field(name, pa.null()) for name in dict.fromkeys(names)]


def _at(column: Column, rows: Ints) -> Column:
    if isinstance(column, Text) and len(column.labels) <= _FEW_LABELS:
        return Text(column.codes[rows], column.labels)
    return column[rows]


def _blanked(column: Column, blank: Flags) -> Column:
    if isinstance(column, Text):
        return Text(np.where(blank, np.int32(-1), column.codes), column.labels)
    return np.where(blank, np.nan, column)
