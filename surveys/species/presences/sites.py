"""The rows that presence-only models are fitted to, and their division into regions to hold out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ....engine.arrays import Array, Floats
from ....engine.data.columns import require_column
from ....engine.errors import InvalidInput
from ....engine.options import listed
from ....gis.cells import refuse_doubts
from ....gis.geometry import geometry_of, projjson
from ....networks.reading.columns import numbers_of
from ....networks.reading.points import Points, coordinate_columns
from ...places import centroids
from ...tables import Surveys

RANDOM_POINTS = 10_000
BLOCK = "spatial_block"
_DEGREES = "EPSG:4326"


@dataclass(frozen=True)
class Sites:
    """The places with records and the random background, with their predictors."""

    # A row for each place with a record, and then for each point of the random background.
    surveys: Surveys
    places: Array  # the row of each record, or -1 if it was left out
    weights: Floats  # of the random points
    regions: Sequence[Array]  # ways to divide the rows in space, from coarse to fine
    place: str  # what one is: a segment, a cell or a site
    source: str  # of the random points, in words


def points_of(table: pa.Table, xy: str | Sequence[str] | None, crs: str | None) -> Points | None:
    """Read points from `xy`, the geometry, or columns that are named as coordinates are."""
    if crs:
        projjson(crs)
    if not xy and (geometry := geometry_of(table.schema)):
        return Points(centroids(table[geometry.column]), crs or geometry.crs)
    axes = [require_column(name, table.column_names, "xy") for name in listed(xy or ())]
    axes = axes or coordinate_columns(table.column_names)
    if not axes:
        return None
    if len(axes) != 2:
        raise InvalidInput(advice="Name two columns, the eastward one first: {xy:X,Y}.")
    refuse_doubts(table.schema, axes)
    places = np.column_stack([numbers_of(table[name].combine_chunks(), name) for name in axes])
    in_degrees = "lat" in axes[1].lower()
    return Points(places, crs or (_DEGREES if in_degrees else None), axes)


def distinct_places(keys: Array, usable: Array) -> tuple[Array, Array]:
    """The first record at each place, and each record's place, which is -1 unless `usable`.

    `keys` has a value or a row for each record. Places are in their order, whatever the file's.
    """
    rows = np.flatnonzero(usable)
    _, first, numbers = np.unique(keys[rows], axis=0, return_index=True, return_inverse=True)
    places = np.full(len(keys), -1)
    places[rows] = numbers.ravel()
    return rows[first], places
