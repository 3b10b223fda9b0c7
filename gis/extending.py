"""Appends columns to a table, whose rows stay in order and untouched."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..engine.arrays import Progress
from ..engine.notices import notify
from .cells import typed
from .formats import frames
from .records import FileRecord
from .source import Data, Frame, Source, Target, free_name, is_frame, one_ahead
from .tables import as_it_came, write_table


class NewColumns:
    """Columns to append to `source`, under names that it does not use."""

    def __init__(self, source: Source, tell: Callable[[str], None] = notify) -> None:
        self.values: dict[str, pa.Array] = {}
        self.moved: dict[str, str] = {}  # the name that each got, where its own was taken
        self._taken, self._tell = {name.strip().lower() for name in source.schema.names}, tell

    def reserve(self, name: str) -> str:
        """Give `name`, or a numbered form of it if it is taken."""
        if (free := free_name(name, self._taken)) != name:
            self.moved[name] = free
            self._tell(f"The input has its own {name}, so the new column is {free}.")
        return free

    def add(self, name: str, values: Any) -> str:
        """Keep a whole column, and give the name that it got."""
        self.values[name := self.reserve(name)] = pa.array(values, from_pandas=True)
        return name


def appended(batch: pa.RecordBatch, columns: Iterable[tuple[str, pa.Array]]) -> pa.RecordBatch:
    for name, values in columns:
        batch = batch.append_column(name, values)
    return batch


def collected(batches: Iterable[pa.RecordBatch]) -> pa.Table:
    return pa.Table.from_batches(map(typed, map(as_it_came, batches)))


def frame_like(data: Data, source: Source, table: pa.Table, record: FileRecord) -> Frame:
    """`table`, which is `source` with more columns, as the kind of frame that `data` is."""
    if not is_frame(data):
        return frames.with_record(table, record)
    return frames.extended(data, table.drop_columns(source.schema.names), record)


def deliver(
    data: Data,
    source: Source,
    added: Mapping[str, pa.Array],
    output: Path | str | None,
    record: FileRecord,
    progress: Progress,
) -> Frame | None:
    """Write `source` and the `added` columns to `output`, or else return them as a frame."""

    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in one_ahead(source.batches()):
            rows, done = slice(done, done + batch.num_rows), done + batch.num_rows
            progress("Writing", done / source.rows)
            yield appended(batch, ((name, values[rows]) for name, values in added.items()))

    if output is None:
        return frame_like(data, source, collected(batches()), record)
    write_table(target := Target.at(output, None, record), batches())
    notify(*target.notices)
    return None
