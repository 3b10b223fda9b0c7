"""Every row of a table, in order and untouched, with more columns after its own."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..engine.arrays import Json, Progress
from ..engine.notices import notify
from ..gis.cells import typed
from ..gis.formats import frames
from ..gis.source import Data, Source, Target, free_name, one_ahead, path_of
from ..gis.tables import as_it_came, write_table


class NewColumns:
    def __init__(self, source: Source) -> None:
        self.values: dict[str, pa.Array] = {}
        self.moved: dict[str, str] = {}  # the name that each got, where its own was taken
        self._taken = {name.strip().lower() for name in source.schema.names}

    def add(self, name: str, values: Any) -> str:
        """Gives the name that the column has."""
        free = free_name(name, self._taken)
        self.values[free] = pa.array(values, from_pandas=True)
        if free != name:
            self.moved[name] = free
            notify(f"The input has its own {name}, so the new column is {free}.")
        return free


def deliver(
    data: Data,
    source: Source,
    added: Mapping[str, pa.Array],
    output: Path | str | None,
    record: Json,
    progress: Progress,
) -> Any:
    """Writes `output`, or else returns a frame like `data`, or for a file an Arrow table."""

    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in one_ahead(source.batches()):
            for name, values in added.items():
                batch = batch.append_column(name, values.slice(done, batch.num_rows))
            done += batch.num_rows
            progress("Writing", done / source.rows)
            yield batch

    if output is not None:
        target = Target(Path(output), record=record)
        write_table(target, batches())
        notify(*target.notices)
        return None
    if path_of(data):
        return frames.with_record(
            pa.Table.from_batches(map(typed, map(as_it_came, batches()))), record
        )
    return frames.extended(data, pa.table(dict(added)), record)
