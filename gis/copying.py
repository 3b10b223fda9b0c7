"""The work of `copy`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from ..engine.arrays import Progress
from ..engine.notices import notify
from .output import refuse_overwriting
from .points import with_points
from .records import FileRecord, release
from .renaming import with_names
from .source import Data, Target, one_ahead
from .tables import open_table, read_record, write_table
from .wkt import column_of_lines, with_lines

_OF_THE_FORMAT = ("written_as", "crs", "partitions")


class CopyResult(FileRecord):
    rows: int


def copy_table(
    data: Data,
    output: Path | str,
    layer: str | None,
    output_layer: str | None,
    xy: Sequence[str],
    crs: str | None,
    progress: Progress,
) -> CopyResult:
    """Copy the rows and the record, and undo what the source's format did to them."""
    with open_table(data, layer) as source:
        refuse_overwriting(output, data)
        notify(*source.notices)
        record = read_record(data, layer)
        cut = {
            new: old for old, new in record.written_as.items() if old and new in source.schema.names
        }
        source = with_names(source, cut) if cut else source
        if not xy and (crs or record.crs) and (column := column_of_lines(source)):
            source = with_lines(source, column, crs or record.crs)
        elif xy or crs:
            source = with_points(source, xy, crs)

        def batches() -> Iterator[pa.RecordBatch]:
            done = 0
            for batch in one_ahead(source.batches()):
                progress("Copying", (done := done + batch.num_rows) / source.rows)
                yield batch

        kept = {key: value for key, value in record.items() if key not in _OF_THE_FORMAT}
        target = Target.at(output, output_layer, FileRecord.of(kept or FileRecord(elver=release())))
        write_table(target, batches())
    notify(*target.notices)
    return CopyResult(output=str(output), rows=source.rows)
