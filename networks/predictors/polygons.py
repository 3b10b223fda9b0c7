"""Layers of polygons: reading them, and taking published catchments as the segments' land."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import shapely

from ...engine.arrays import Array, Floats, Ints
from ...engine.data.columns import quoted, require_column
from ...engine.errors import InvalidInput
from ...engine.notices import notify
from ...gis.geometry import geometry_of, layer_columns, shapes_of
from ...gis.source import Data, name_of
from ...gis.tables import open_table
from ...river.geometry.cells import unit_sizes
from ...river.geometry.ground import ground_of
from ...river.graph import NONE, group, rows_where
from ..reading.columns import whole_columns
from ..reading.points import reprojected
from ..reading.products import first_column
from ..reading.river import River


def read_polygons(
    data: Data, layer: str | None, setting: str, choose: Callable[[list[str]], str]
) -> tuple[Array, str | None, str, pa.Array]:
    """Give a layer's polygons and coordinate system, and the name and values of one column."""
    with open_table(data, layer, setting) as source:
        notify(*source.notices)
        geometry = geometry_of(source.schema)
        if geometry is None:
            raise InvalidInput(f"{name_of(data)} is no raster, and has no polygons.")
        of_layer = layer_columns(source.schema)
        column = choose([each for each in source.schema.names if each not in of_layer])
        table = whole_columns(source, [column, geometry.column])
    shapes = shapes_of(table[geometry.column], "ignore")
    shapes[shapely.get_dimensions(shapes) != 2] = None
    if shapely.is_missing(shapes).all():
        raise InvalidInput(f"{name_of(data)} is no raster, and has no polygons.")
    return shapes, geometry.crs, column, table[column]


def on_map(shapes: Array, crs: str | None, to: str | None) -> Array:
    """The polygons in another coordinate system, and made valid."""
    if crs and to and crs != to:
        # A long straight edge is a curve in another coordinate system.
        west, south, east, north = shapely.total_bounds(shapes)
        shapes = shapely.segmentize(shapes, max(east - west, north - south) / 500)
        shapes = shapely.transform(shapes, lambda xy: reprojected(xy, crs, to))
        shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
    return np.asarray(shapely.make_valid(shapes, method="structure", keep_collapsed=False))


def published_land(
    data: Data, names: list[str], river: River
) -> tuple[Array, Ints, str | None, Floats]:
    """Give the polygons that have a segment's id, their rows and system, and each segment's km².

    That is NaN for a segment with no polygon, unless it lies in another's and so has no land.
    """

    def id_column(columns: list[str]) -> str:
        if names:
            return require_column(names[-1], columns, "catchments")
        # NHDPlus's catchments have their own name for a line's id.
        if found := first_column([river.ids.column, "FEATUREID"], columns):
            return found
        raise InvalidInput(
            f"{name_of(data)} has {quoted(columns) or 'no columns'}, and the network's id is "
            f"{river.ids.column}.",
            "Name the polygons' column with {catchments:FILE:COL}, or the lines' with {id}.",
        )

    layer = names[0] if len(names) > 1 else None
    shapes, crs, column, ids = read_polygons(data, layer, "catchments:FILE:LAYER:COL", id_column)
    crs = crs or (river.shapes.crs if river.shapes else None)
    rows = river.ids.rows_of(ids)
    shapes, rows = on_map(shapes[rows != NONE], crs, crs), rows[rows != NONE]
    shapes = _without_overlaps(shapes)
    shapes, rows = shapes[shapely.area(shapes) > 0], rows[shapely.area(shapes) > 0]
    if not len(rows):
        raise InvalidInput(
            f"No polygon of {name_of(data)} has a segment's {river.ids.column} as its {column}.",
            "Name the polygons' column with {catchments:FILE:COL}, or the lines' with {id}.",
        )
    ground = ground_of(crs, tuple(shapely.total_bounds(shapes)))
    scales = unit_sizes(ground, shapely.get_coordinates(shapely.centroid(shapes)))[:, 2]
    km2 = np.bincount(rows, shapely.area(shapes) * scales, len(river.network)) / 1e6
    bare = rows_where(km2 == 0)
    km2[bare] = np.nan
    if (lines := river.shapes) and len(bare):
        middles = reprojected(lines.points_at(bare, np.full(len(bare), 0.5)), lines.crs, crs)
        within, _ = shapely.STRtree(shapes).query(shapely.points(middles), "intersects")
        km2[bare[within]] = 0
    return shapes, rows, crs, km2


def _without_overlaps(shapes: Array) -> Array:
    """Leave land that is in several polygons to the smallest, so that whole watersheds nest."""
    tree, ranks = shapely.STRtree(shapes), shapely.area(shapes).argsort(kind="stable").argsort()
    larger, smaller = np.hstack([tree.query(shapes, test) for test in ("overlaps", "contains")])
    in_order = ranks[smaller] < ranks[larger]
    larger, smaller = larger[in_order], smaller[in_order]
    starts, members = group(larger, len(shapes))
    apart = shapes.copy()
    for row in np.unique(larger):
        taken = shapely.union_all(shapes[smaller[members[starts[row] : starts[row + 1]]]])
        apart[row] = shapely.difference(shapes[row], taken)
    return apart
