"""A layer's geometry as two columns of coordinates, from which the engine makes spatial folds."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..engine.arrays import Floats
from ..engine.data.columns import found_columns
from ..engine.data.coordinates import coordinate_pairs
from ..engine.settings import Settings
from ..gis.cells import is_text
from ..gis.geometry import geometry_of, shapes_of
from ..gis.source import Source

_AXES = "centroid_x", "centroid_y"
_WELL_KNOWN_TEXT = ("WKT", "geometry", "geom", "the_geom", "shape", "footprintWKT")


def geometry_for_folds(source: Source, settings: Settings, names: Sequence[str]) -> str | None:
    """The column of geometry, if nothing among the settings or the columns `names` places rows."""
    if not settings.folds or settings.group or settings.xy or any(coordinate_pairs(names)):
        return None
    if geometry := geometry_of(source.schema):
        return geometry.column
    written = found_columns(_WELL_KNOWN_TEXT, source.schema.names)
    return next((name for name in written if is_text(source.schema.field(name).type)), None)


def centroids(shapes: pa.ChunkedArray) -> Floats:
    """Each shape's centroid, as (rows, 2), with NaN for a row that has no shape."""
    import shapely

    if is_text(shapes.type):
        middles = shapely.centroid(shapely.from_wkt(shapes.to_pylist(), on_invalid="ignore"))
    else:
        middles = shapely.centroid(shapes_of(shapes.combine_chunks(), "ignore"))
    coordinates, rows = shapely.get_coordinates(middles, return_index=True)
    places = np.full((len(shapes), 2), np.nan)
    places[rows] = coordinates
    return places


def with_coordinates(table: pa.Table, shapes: pa.ChunkedArray) -> pa.Table:
    for name, values in zip(_AXES, centroids(shapes).T, strict=True):
        table = table.append_column(name, pa.array(values))
    return table
