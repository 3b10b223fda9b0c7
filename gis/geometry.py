"""A table's geometry: a GeoArrow column of WKB, which carries its coordinate system."""

import json
from dataclasses import dataclass

import pyarrow as pa

from ..engine.arrays import Array, Json
from ..engine.errors import InvalidInput

_NAME, _METADATA, _WKB = b"ARROW:extension:name", b"ARROW:extension:metadata", b"geoarrow.wkb"
_KIND = b"elver.geometry_kind"


@dataclass(frozen=True)
class Geometry:
    column: str
    kind: str  # as GDAL names it: "LineString", "Point Z", "Unknown"
    crs: str | None  # an authority's code, WKT or PROJJSON


def geometry_of(schema: pa.Schema) -> Geometry | None:
    """Of several, the one that `with_geometry` marked, or else the first."""
    columns = [field for field in schema if (field.metadata or {}).get(_NAME) == _WKB]
    if not columns:
        return None
    column = max(columns, key=lambda field: _KIND in field.metadata)
    crs = json.loads(column.metadata.get(_METADATA) or "{}").get("crs")
    kind = column.metadata.get(_KIND, b"Unknown").decode()
    return Geometry(column.name, kind, json.dumps(crs) if isinstance(crs, dict) else crs)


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

    shapes: Array = shapely.from_wkb(wkb.to_numpy(zero_copy_only=False), on_invalid=on_invalid)
    return shapes


def projjson(crs: str) -> Json:
    import pyproj

    try:
        return pyproj.CRS(crs).to_json_dict()
    except pyproj.exceptions.CRSError:
        raise InvalidInput(
            f"{crs:.80} is not a coordinate system. Give one such as EPSG:2193."
        ) from None
