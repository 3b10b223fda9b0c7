"""Which column of a table holds its geometry, as WKB, and in what coordinate system."""

import dataclasses
import json
from dataclasses import dataclass

import pyarrow as pa

from ..engine.errors import InputError

_KEY = b"elver.geometry"


@dataclass(frozen=True)
class Geometry:
    column: str
    kind: str  # as GDAL names it: "LineString", "Point Z", "Unknown"
    crs: str | None  # an authority's code, WKT or PROJJSON


def geometry_of(schema: pa.Schema) -> Geometry | None:
    stored = (schema.metadata or {}).get(_KEY)
    return Geometry(**json.loads(stored)) if stored else None


def required_geometry(schema: pa.Schema) -> Geometry:
    geometry = geometry_of(schema)
    if geometry is None:
        raise InputError(
            "That format needs geometry, and the input has none. Make points with "
            "--xy EASTING,NORTHING --crs EPSG:CODE, or write .csv or .parquet."
        )
    return geometry


def with_geometry(schema: pa.Schema, geometry: Geometry) -> pa.Schema:
    stored = json.dumps(dataclasses.asdict(geometry))
    return schema.with_metadata({**(schema.metadata or {}), _KEY: stored})
