"""A table's batches with the scores added, read, scored and written on a thread each."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from ..engine.arrays import Progress
from ..engine.data.table import Column, Text
from ..gis.extending import NewColumns, appended
from ..gis.source import Source, Target, one_ahead
from .batch import BatchScorer


def scored_batches(
    source: Source, scorer: BatchScorer, target: Target, progress: Progress
) -> Iterator[pa.RecordBatch]:
    """Yield the scored batches. Before the first, name the new columns in the target's record."""

    def score(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, dict[str, pa.Array]]:
        return batch, {name: as_arrow(column) for name, column in scorer.score(batch).items()}

    done, new = 0, NewColumns(source, target.notices.append)
    # Closed here, so that after an error no thread is still reading when the file is put away.
    with (
        closing(one_ahead(source.batches())) as read,
        closing(one_ahead(map(score, read))) as scored,
    ):
        for batch, added in scored:
            if not done:
                names = [new.reserve(name) for name in added]
                target.record = replace(target.record, added=list(added), added_as=new.moved)
            done += batch.num_rows
            progress("Scoring", done / source.rows)
            yield appended(batch, zip(names, added.values(), strict=True))


def as_arrow(column: Column, coded: bool = False) -> pa.Array:
    """A column of scores. If `coded`, text stays as codes into its labels."""
    if isinstance(column, Text):
        labels = pa.array([*column.labels, ""], pa.string())
        codes = column.codes % len(labels)
        return pa.DictionaryArray.from_arrays(codes, labels) if coded else labels.take(codes)
    return pa.array(column, from_pandas=True)
