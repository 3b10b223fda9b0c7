"""Lines that a table holds as well-known text, as a GIS writes them to CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.data.columns import found_columns
from ..engine.errors import Cell, InvalidInput
from .cells import is_text
from .geometry import Geometry, geometry_of, with_geometry
from .source import Source

_NAMES = ("WKT", "geometry", "geom", "the_geom", "shape")


def column_of_lines(source: Source) -> str | None:
    """The column of text that holds a table's lines, if it has no geometry of its own."""
    names = [] if geometry_of(source.schema) else found_columns(_NAMES, source.schema.names)
    for name in (name for name in names if is_text(source.schema.field(name).type)):
        cells = next(source.batches([name]))[name].cast(pa.string())
        if pc.match_substring(cells, "LINESTRING", ignore_case=True).true_count:
            return name
    return None


def with_lines(source: Source, column: str, crs: str | None) -> Source:
    """The table with that column as its geometry."""
    import shapely

    def read(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in source.batches(names):
            if column in names:
                cells = pc.utf8_trim_whitespace(batch[column].cast(pa.string())).fill_null("")
                text = cells.to_numpy(zero_copy_only=False)
                shapes = shapely.from_wkt(text, on_invalid="ignore")
                for row in np.flatnonzero(shapely.is_missing(shapes) & ~np.isin(text, ("", "NA"))):
                    at = Cell(column, done + int(row) + 1)
                    raise InvalidInput("This is no well-known text.", "Export it again.", at=at)
                wkb = pa.array(shapely.to_wkb(shapes), pa.binary())
                batch = batch.set_column(batch.schema.get_field_index(column), column, wkb)
            done += batch.num_rows
            yield batch

    at = source.schema.get_field_index(column)
    schema = source.schema.set(at, pa.field(column, pa.binary()))
    return replace(
        source, schema=with_geometry(schema, Geometry(column, "Unknown", crs)), read=read
    )
