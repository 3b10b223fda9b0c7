"""A layer's geometry as two columns of coordinates, from which the engine makes spatial folds."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..engine.arrays import Floats
from ..engine.settings import Settings
from ..engine.training.candidates import coordinate_columns
from ..gis.geometry import geometry_of, shapes_of
from ..gis.source import Source

_AXES = "centroid_x", "centroid_y"


def geometry_for_folds(source: Source, settings: Settings, names: Sequence[str]) -> str | None:
    """The column of geometry, if nothing among the settings or the columns `names` places rows."""
    geometry = geometry_of(source.schema)
    is_placed = settings.group or settings.xy or coordinate_columns(names)
    return geometry.column if geometry and settings.folds and not is_placed else None


def centroids(shapes: pa.ChunkedArray) -> Floats:
    """Each shape's centroid, as (rows, 2), with NaN for a row that has no shape."""
    import shapely

    middles = shapely.centroid(shapes_of(shapes.combine_chunks(), "ignore"))
    coordinates, rows = shapely.get_coordinates(middles, return_index=True)
    places = np.full((len(shapes), 2), np.nan)
    places[rows] = coordinates
    return places


def with_coordinates(table: pa.Table, shapes: pa.ChunkedArray) -> pa.Table:
    for name, values in zip(_AXES, centroids(shapes).T, strict=True):
        table = table.append_column(name, pa.array(values))
    return table
