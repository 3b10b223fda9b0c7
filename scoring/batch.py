"""A table's batches through one or more models: the columns to add, and a tally of them."""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..engine.arrays import Array, Floats
from ..engine.data.columns import as_numbers, require_column
from ..engine.data.table import Column
from ..gis.cells import refuse_doubts, typed
from ..gis.lengths import in_kilometres
from ..gis.renaming import renamed
from ..gis.source import Target
from ..proto.columns import to_columns
from .models import ScoredModel
from .options import ScoreOptions
from .repeats import rows_within
from .rows import Columns, RowScorer
from .scenarios.changes import Changes
from .scenarios.scenario import require_chosen
from .totals import Tally, with_bounds

WHOLE = ("missing", "presence", "change")  # the scores that are whole numbers


class BatchScorer:
    def __init__(
        self,
        models: Sequence[ScoredModel],
        options: ScoreOptions,
        schema: pa.Schema,
        changes: Changes,
        repeats: Array | None = None,
        first_row: int = 0,
    ) -> None:
        """Score the table from `first_row` on. Raise if it lacks a column.

        `repeats` are the rows that totals leave out. Unless it is None, a column marks them.
        """
        self._models, self._options, self._repeats = models, options, repeats
        self._where = changes.scenario.where
        file_names = renamed(schema.names, options.rename)
        self._length = options.length and require_column(options.length, file_names, "length")
        self._by = options.by and require_column(options.by, file_names, "by")
        counted = {name: file_names[name] for name in (self._length, self._by) if name}
        self._scorer = RowScorer(models, options, schema, changes, is_counted=bool(counted))
        # The file's name for each column that is read, by its name after renaming.
        self.columns, self.inputs = self._scorer.columns | counted, self._scorer.inputs
        refuse_doubts(schema, self.columns.values())
        self.tallies = [Tally(model.gives_probability(options)) for model in models]
        self.rows_chosen, self._rows = 0, first_row

    def score(self, batch: pa.RecordBatch) -> Columns:
        """Score a batch, add it to the tallies, and give the columns to append."""
        read = typed(batch.select(list(self.columns.values())))
        table = to_columns(read.rename_columns(list(self.columns)))
        km = self._kilometres(table[self._length]) if self._length else None
        rows, repeated = slice(self._rows, self._rows + batch.num_rows), None
        if self._repeats is not None:
            repeated = np.zeros(batch.num_rows, np.int32)
            repeated[rows_within(self._repeats, rows.start, rows.stop)] = 1
        scores = self._scorer.score(table, rows, rows.start)
        by = table[self._by] if self._by else None
        for position, columns in enumerate(scores.by_model):
            columns |= {x: np.asarray(columns[x], np.int32) for x in WHOLE if x in columns}
            drawn = functools.partial(self._scorer.drawn, position, scores)
            has_draws = self._models[position].summary.draws
            self.tallies[position].add(columns, km, by, repeated, drawn if has_draws else None)
        self._rows = rows.stop
        self.rows_chosen += batch.num_rows if scores.chosen is None else int(scores.chosen.sum())
        added = self._scorer.named(scores.by_model)
        return added if repeated is None else added | {"repeated": repeated}

    def finish(self, target: Target) -> None:
        """After the last batch: raise if `where` matched no row, and record the totals' bounds."""
        require_chosen(self._where, self.rows_chosen)
        target.record = with_bounds(target.record, self.tallies)

    def _kilometres(self, column: Column) -> Floats:
        lengths = as_numbers(column, str(self._length))
        unit = self._options.length_unit
        return in_kilometres(lengths, str(self._length), unit, check=not self._rows)
