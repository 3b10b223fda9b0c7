"""A table's geometry: a GeoArrow column of WKB, which carries its coordinate system."""

import io
import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..engine.arrays import Array, Floats, Json
from ..engine.errors import InvalidInput
from .source import FEATURE_ID, is_marked

_NAME, _METADATA, _WKB = b"ARROW:extension:name", b"ARROW:extension:metadata", b"geoarrow.wkb"
_KIND = b"elver.geometry_kind"
_CURVES = range(8, 13)  # WKB's types from CircularString to MultiSurface
_ISO_M, _EXTENDED_M = 2000, 1 << 30  # how the two kinds of WKB mark a type that has measures
_SHORTEST_LINE = 41  # bytes
# By its first five bytes, a line's header in bytes and its dimensions: plain, Z and ZM, and each
# as a MultiLineString.
_PLAIN_LINES = {
    b"\x01" + (kind + code).to_bytes(4, "little"): (header, dimensions)
    for kind, header in ((2, 9), (5, 18))
    for code, dimensions in ((0, 2), (1000, 3), (0x80000000, 3), (3000, 4))
}


@dataclass(frozen=True)
class Geometry:
    column: str
    kind: str  # as GDAL names it: "LineString", "Point Z", "Unknown"
    crs: str | None  # an authority's code, WKT or PROJJSON


def geometry_of(schema: pa.Schema) -> Geometry | None:
    """A table's geometry. Of several, it is the one that `with_geometry` marked, or the first."""
    columns = [field for field in schema if (field.metadata or {}).get(_NAME) == _WKB]
    if not columns:
        return None
    column = max(columns, key=lambda field: _KIND in field.metadata)
    crs = json.loads(column.metadata.get(_METADATA) or "{}").get("crs")
    kind = column.metadata.get(_KIND, b"Unknown").decode()
    return Geometry(column.name, kind, json.dumps(crs) if isinstance(crs, dict) else crs)


def layer_columns(schema: pa.Schema) -> list[str]:
    """The columns that hold a layer's row numbers and geometry, and so are no attributes."""
    numbers = [field.name for field in schema if is_marked(field, FEATURE_ID)]
    return [*numbers, geometry.column] if (geometry := geometry_of(schema)) else numbers


def required_geometry(schema: pa.Schema) -> Geometry:
    geometry = geometry_of(schema)
    if geometry is None:
        raise InvalidInput(
            "That format needs geometry, and the input has none.",
            "Make points with {xy:EASTING,NORTHING} and {crs}, or write .csv or .parquet.",
        )
    return geometry


def with_geometry(schema: pa.Schema, geometry: Geometry) -> pa.Schema:
    crs = json.dumps({"crs": geometry.crs} if geometry.crs else {})
    marks = {_NAME: _WKB, _METADATA: crs, _KIND: geometry.kind}
    index = schema.get_field_index(geometry.column)
    return schema.set(index, schema.field(index).with_metadata(marks))


def shapes_of(wkb: pa.Array, on_invalid: str = "raise") -> Array:
    import shapely

    straight = without_curves(wkb).to_numpy(zero_copy_only=False)
    shapes: Array = shapely.from_wkb(straight, on_invalid=on_invalid)
    return shapes


def plain_lines(wkb: pa.Array) -> tuple[Floats, Array] | None:
    """The lines' coordinates, as (vertices, dimensions), and the number of vertices in each.

    Nearly every layer's lines are of one type and in one piece, and then their vertices can be
    copied out, ten times as fast as through shapely. For any other this gives None.
    """
    import pyarrow.compute as pc

    def joined(start: int, stop: int, kind: str) -> Array:
        parts = pc.binary_slice(wkb, start, stop)
        return np.frombuffer(parts.buffers()[2][: pc.sum(pc.binary_length(parts)).as_py()], kind)

    wkb = wkb.cast(pa.large_binary())
    lengths = np.asarray(pc.binary_length(wkb).fill_null(0))
    if not len(wkb) or lengths.min() < _SHORTEST_LINE or wkb[0].as_py()[:5] not in _PLAIN_LINES:
        return None
    header, dimensions = _PLAIN_LINES[wkb[0].as_py()[:5]]
    if len(pc.unique(pc.binary_slice(wkb, 0, header - 4))) > 1:
        return None
    sizes = joined(header - 4, header, "<u4").astype(np.int64)
    if (lengths != header + 8 * dimensions * sizes).any():
        return None
    coordinates = joined(header, int(lengths.max()), "<f8").reshape(-1, dimensions)
    return (coordinates, sizes) if np.isfinite(coordinates[:, :2]).all() else None


def without_curves(wkb: pa.Array) -> pa.Array:
    """Arcs as short straight lines, which is all that GEOS and most formats know.

    The same array, if it has none.
    """
    import pyarrow.compute as pc

    starts = pc.binary_slice(wkb.cast(pa.large_binary()), 0, 5)
    curved = [start for start in pc.unique(starts).to_pylist() if _wkb_type(start) in _CURVES]
    if not curved:
        return wkb
    import pyogrio

    is_curved = np.asarray(pc.is_in(starts, pa.array(curved, starts.type)))
    file, table = io.BytesIO(), pa.table({"shape": wkb.filter(is_curved)})
    with warnings.catch_warnings(action="ignore"):  # that this layer has no coordinate system
        options = {"geometry_name": "shape", "geometry_type": "Unknown", "SPATIAL_INDEX": "NO"}
        pyogrio.write_arrow(table, file, "curves", "GPKG", **options)
        values = wkb.to_numpy(zero_copy_only=False)
        values[is_curved] = pyogrio.raw.read(file.getvalue())[2]  # which draws arcs as lines
    return pa.array(values, wkb.type)


def without_measures(wkb: pa.Array) -> pa.Array:
    """Straight shapes with no M values. The same array, if it has none."""
    import pyarrow.compute as pc

    starts = pc.unique(pc.binary_slice(wkb.cast(pa.large_binary()), 0, 5)).to_pylist()
    if not any(code & _EXTENDED_M or code & 0xFFFF >= _ISO_M for code in map(_wkb_code, starts)):
        return wkb
    import shapely

    shapes = shapes_of(wkb)
    # Asked for three dimensions, GEOS would keep the measures of a shape that has no heights.
    flat = ~shapely.has_z(shapes)
    shapes[flat] = shapely.force_2d(shapes[flat])
    return pa.array(shapely.to_wkb(shapes, output_dimension=3, flavor="iso"), wkb.type)


def _wkb_code(start: bytes | None) -> int:
    return int.from_bytes(start[1:], "little" if start[0] else "big") if start else 0


def _wkb_type(start: bytes | None) -> int:
    """A shape's WKB type, without the thousands or high bits of heights and measures."""
    return (_wkb_code(start) & 0xFFFF) % 1000


def projjson(crs: str) -> Json:
    import pyproj

    try:
        return pyproj.CRS(crs).to_json_dict()
    except pyproj.exceptions.CRSError:
        raise InvalidInput(
            f"{crs:.80} is not a coordinate system. Give one such as EPSG:2193."
        ) from None


def straightened(batch: pa.RecordBatch, notices: list[str]) -> pa.RecordBatch:
    """Replace a batch's curves with straight steps, for an output that cannot hold them."""
    return _reshaped(batch, without_curves, "Curves were written as short straight lines.", notices)


def unmeasured(batch: pa.RecordBatch, notices: list[str]) -> pa.RecordBatch:
    """Drop a batch's M values, for an output that cannot hold them."""
    notice = "The geometry's measures (M values) were left out. Write .gpkg to keep them."
    return _reshaped(batch, without_measures, notice, notices)


def _reshaped(
    batch: pa.RecordBatch, change: Callable[[pa.Array], pa.Array], notice: str, notices: list[str]
) -> pa.RecordBatch:
    if not (geometry := geometry_of(batch.schema)):
        return batch
    index = batch.schema.get_field_index(geometry.column)
    wkb = batch.column(index)
    if (changed := change(wkb)) is wkb:
        return batch
    if notice not in notices:
        notices.append(notice)
    return batch.set_column(index, batch.schema.field(index), changed)


def same_crs(one: str | None, other: str | None) -> bool:
    """Whether two coordinate systems agree, in any order of axes, as files hold x before y."""
    import pyproj

    if one == other or not (one and other):
        return one == other
    return pyproj.CRS(one).equals(other, ignore_axis_order=True)
