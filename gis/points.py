"""Point geometry for a table that has only coordinates."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from ..engine.data.columns import as_numbers, require_column
from ..engine.errors import InvalidInput
from ..proto.columns import to_columns
from .cells import refuse_doubts, typed
from .geometry import Geometry, geometry_of, with_geometry
from .source import Source, free_name


def with_points(source: Source, xy: Sequence[str], crs: str | None) -> Source:
    import shapely

    if not (crs and len(xy) == 2):
        raise InvalidInput(advice="Points need both {xy:EASTING,NORTHING} and {crs:EPSG:CODE}.")
    if geometry_of(source.schema):
        raise InvalidInput("The input has geometry already.", "Leave out {xy} and {crs}.")
    axes = [require_column(name, source.schema.names, "xy") for name in xy]
    refuse_doubts(source.schema, axes)
    column = free_name("geometry", {name.strip().lower() for name in source.schema.names})

    def read(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in source.batches([*(name for name in names if name != column), *axes]):
            table = to_columns(typed(batch.select(axes)))
            x, y = (as_numbers(table[name], name) for name in axes)
            points = shapely.to_wkb(shapely.points(x, y))
            yield batch.append_column(column, pa.array(points, pa.binary(), mask=np.isnan(x + y)))

    schema = source.schema.append(pa.field(column, pa.binary()))
    schema = with_geometry(schema, Geometry(column, "Point", crs))
    return dataclasses.replace(source, schema=schema, read=read)
