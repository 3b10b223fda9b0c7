"""A table of future values, put in the order of the scored one. The join is done on disk."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...engine.arrays import Json
from ...engine.data.columns import (
    SENTINEL_LABELS,
    as_numbers,
    as_text,
    find_column,
    found_columns,
    is_float32_floor,
    quoted,
)
from ...engine.data.table import Column, Table
from ...engine.errors import InvalidInput
from ...engine.notices import notify
from ...gis.cells import refuse_doubts, typed
from ...gis.geometry import geometry_of, layer_columns
from ...gis.ids import comparable
from ...gis.output import raising_behind
from ...gis.source import FEATURE_ID, Source, is_marked
from ...proto.columns import to_columns
from .planning import Planner
from .scenario import Values

# Each thread takes a share of the memory, so with many the join would not fit.
_LIMITS: Json = {"memory_limit": "256MB", "threads": 2}


@contextmanager
def joined(new: Source, name: str, source: Source, planner: Planner) -> Iterator[Values]:
    import duckdb

    with (
        tempfile.TemporaryDirectory() as folder,
        duckdb.connect(Path(folder, "join.db"), config=_LIMITS) as database,
    ):
        notify(*new.notices)
        id = _shared_id(new, source, planner, name)
        new_id = str(find_column(id, new.schema.names))
        columns = {
            column: found
            for column in planner.changeable
            if column != id and (found := find_column(column, new.schema.names))
        }
        if not columns:
            raise InvalidInput(
                f"{name} has none of the columns that count: {quoted(planner.changeable)}.",
                "Name the columns of {future} as they are named there.",
            )
        known = {*found_columns(source.schema.names, new.schema.names), *layer_columns(new.schema)}
        if strays := [column for column in new.schema.names if column not in known]:
            notify(f"The scored table has no {quoted(strays)}, so {name} does not change that.")
        refuse_doubts(new.schema, columns.values())
        no_ids, no_new_ids = (
            typed(next(table.batches([column]))).column(0)[:0]
            for table, column in ((source, id), (new, new_id))
        )
        for table, batches in (
            ("segments", _numbered_ids(source, id, no_new_ids)),
            ("given", _new_rows(new, new_id, no_ids, columns, planner.classes, name)),
        ):
            with raising_behind(batches) as stream:
                database.from_arrow(stream).create(table)
        database.execute("CREATE TABLE future AS SELECT DISTINCT * FROM given WHERE id NOT NULL")
        twice = "SELECT id FROM future GROUP BY id HAVING count(*) > 1 ORDER BY id LIMIT 1"
        for (repeated,) in database.sql(twice).fetchall():
            raise InvalidInput(
                f"{name} has several rows for {id} {repeated!s:.80}, and they differ. Keep one "
                "period or scenario in each file."
            )
        matching = "SELECT count(*) FROM future SEMI JOIN segments USING (id)"
        if database.sql(matching).fetchall() == [(0,)]:
            raise InvalidInput(f"No {id} in {name} is that of a row to be scored.")
        database.execute(
            "CREATE TABLE joined AS SELECT * EXCLUDE (id) FROM segments LEFT JOIN future "
            "USING (id) ORDER BY number"
        )

        def values(rows: slice) -> Table:
            query = "SELECT * EXCLUDE (number) FROM joined WHERE number >= ? AND number < ?"
            found = database.sql(query + " ORDER BY number", params=[rows.start, rows.stop])
            return to_columns(pa.table(found).rename_columns(list(columns)))

        yield values


def _shared_id(new: Source, source: Source, planner: Planner, name: str) -> str:
    """The network's id, or that of training, or the first other column that both tables have."""
    known = [planner.network.id] if planner.network else []
    known += [id for model in planner.models if (id := model.summary.settings.id)]
    for id in found_columns(known, source.schema.names):
        if find_column(id, new.schema.names):
            return id
    geometry = geometry_of(new.schema)
    # A layer's own row numbers come last, since another program may have numbered it afresh.
    for field in sorted(new.schema, key=lambda field: is_marked(field, FEATURE_ID)):
        shared = find_column(field.name, source.schema.names)
        is_geometry = geometry and field.name == geometry.column
        if shared and shared not in planner.reaching and not is_geometry:
            notify(f"{name} is joined by {shared}.")
            return shared
    example = f", such as {known[0]}" if known else ""
    raise InvalidInput(f"{name} needs a column of ids that the scored table has too{example}.")


def _numbered_ids(source: Source, id: str, other: pa.Array) -> Iterator[pa.RecordBatch]:
    done = 0
    for batch in source.batches([id]):
        keys, _ = comparable(typed(batch).column(0), other)
        yield pa.record_batch({"number": np.arange(done, done + len(keys)), "id": keys})
        done += len(keys)


def _new_rows(
    new: Source,
    id: str,
    other: pa.Array,
    columns: dict[str, str],
    classes: Sequence[str],
    name: str,
) -> Iterator[pa.RecordBatch]:
    done = 0
    for batch in map(typed, new.batches([id, *columns.values()])):
        table = to_columns(batch.select(list(columns.values())))
        rows = {"id": comparable(batch.column(id), other)[0]}
        for column, spelling in columns.items():
            try:
                values = _new_values(table[spelling], spelling, column in classes, done)
            except InvalidInput as error:
                error.at = error.at and error.at._replace(file=name)
                raise
            rows[f"value_{len(rows)}"] = values
        yield pa.record_batch(rows)
        done += batch.num_rows


def _new_values(column: Column, name: str, is_class: bool, first_row: int) -> pa.Array:
    if is_class:
        return pa.array(as_text(column).tolist(), pa.string())
    values = as_numbers(column, name, first_row=first_row)
    absent = np.isin(values, [*map(float, SENTINEL_LABELS)]) | is_float32_floor(values)
    return pa.array(values, mask=absent | ~np.isfinite(values))
