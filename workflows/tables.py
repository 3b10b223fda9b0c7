"""`copy` and `show`: any table to any place, and what a version or a file says of itself."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack, cast

from ..client import TableVersion, Version
from ..client.tables import StoredTables
from ..engine.arrays import silent
from ..engine.errors import InvalidInput
from ..engine.options import listed
from ..gis.addresses import current_registry, is_address
from ..gis.copying import CopyResult, copy_table
from ..gis.records import FileRecord
from ..gis.source import Data, is_frame
from ..gis.tables import read_record
from ..proto.references import is_table
from ..scoring.results import ScoreResult
from .keywords import Copy, Show
from .session import Output, job


@job
def copy(source: Data, output: Output, **options: Unpack[Copy]) -> CopyResult:
    """Writes a table, with its record, to a file, `registry:NAME`, PostGIS or S3."""
    layers = options.get("layer"), options.get("output_layer")
    placing = listed(options.get("xy") or ()), options.get("crs")
    return copy_table(source, output, *layers, *placing, options.get("progress", silent))


@job
def show(ref: Data, **options: Unpack[Show]) -> Version | TableVersion | FileRecord:
    """Gives a version of a model or of a stored table, or the record of any other table."""
    if is_address(ref) and is_table(ref):
        table = current_registry().version(ref)
        if table.summary.kind != "map" or "notices" not in (record := read_record(ref)):
            return table
        totals = {model.ref: model.totals for model in ScoreResult.of(record).models}
        return replace(table, summary=replace(table.summary, totals=totals))
    is_file = isinstance(ref, str) and ("/" in ref or (Path(ref).suffix and Path(ref).is_file()))
    if isinstance(ref, str) and not is_file:
        return cast(StoredTables, current_registry()).client().get(ref)
    if not (is_address(ref) or is_frame(ref) or Path(ref).exists()):
        raise InvalidInput(f"{ref} does not exist. Check the path.")
    if not (record := read_record(ref, options.get("layer"))):
        raise InvalidInput("That table has no record, as Elver did not write it.")
    return FileRecord.of({key: x for key, x in record.items() if key not in ("links", "barriers")})
