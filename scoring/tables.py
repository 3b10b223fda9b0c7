"""A table's batches with the scores added, read, scored and written on a thread each."""

from collections.abc import Iterator, Mapping
from contextlib import closing

import pyarrow as pa

from ..engine.arrays import Json, Progress
from ..engine.data.table import Column, Text
from ..gis.source import Source, Target, free_name, one_ahead
from .batch import BatchScorer


def scored_batches(
    source: Source, scorer: BatchScorer, target: Target, progress: Progress
) -> Iterator[pa.RecordBatch]:
    done = 0
    # Closed here, so that after an error no thread is still reading when the file is put away.
    with (
        closing(one_ahead(source.batches())) as read,
        closing(one_ahead(_extend(rows, scorer.score(rows)) for rows in read)) as scored,
    ):
        for batch, names in scored:
            if not done:
                _note_names(target, names)
            done += batch.num_rows
            progress("Scoring", done / source.rows)
            yield batch


def _note_names(target: Target, names: Mapping[str, str]) -> None:
    target.record["added"] = list(names)
    if moved := {name: free for name, free in names.items() if free != name}:
        target.record["added_as"] = moved
        target.notices.extend(
            f"The input has its own {name}, so the new column is {free}."
            for name, free in moved.items()
        )


def _extend(batch: pa.RecordBatch, added: Mapping[str, Column]) -> tuple[pa.RecordBatch, Json]:
    """The batch with the added columns, and the name that each got, since its own may be in use."""
    taken = {name.strip().lower() for name in batch.schema.names}
    names = {name: free_name(name, taken) for name in added}
    for name, column in added.items():
        if isinstance(column, Text):
            values = pa.array([*column.labels, ""], pa.string()).take(
                column.codes % (len(column.labels) + 1)
            )
        else:
            values = pa.array(column, from_pandas=True)
        batch = batch.append_column(names[name], values)
    return batch, names
