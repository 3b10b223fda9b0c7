"""GeoParquet's description of a file's geometry, and its encodings other than WKB."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...engine.arrays import Array, Json
from ...engine.errors import InvalidInput
from ..geometry import Geometry, projjson, same_crs

_KINDS = ("Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon")


def description(geometry: Geometry) -> Json:
    column = {
        "encoding": "WKB",
        "geometry_types": [geometry.kind] if geometry.kind.removesuffix(" Z") in _KINDS else [],
        "crs": geometry.crs and projjson(geometry.crs),
    }
    return {
        "version": "1.1.0",
        "primary_column": geometry.column,
        "columns": {geometry.column: column},
    }


def declared_geometry(geo: Json) -> tuple[Geometry | None, str]:
    """The geometry that GeoParquet's description declares, and the name of its encoding."""
    if not geo:
        return None, ""
    column = geo["columns"][geo["primary_column"]]
    kinds = column.get("geometry_types", [])
    kind = kinds[0] if len(kinds) == 1 else "Unknown"
    return Geometry(geo["primary_column"], kind, _crs(column)), column["encoding"]


def merged(schemas: Mapping[Path, pa.Schema]) -> Json:
    """One description that is true of all the files together. Empty if none has geometry."""
    found = {file: (schema.metadata or {}).get(b"geo") for file, schema in schemas.items()}
    described = {file: json.loads(text) for file, text in found.items() if text}
    if not described:
        return {}
    first, geo = next(iter(described.items()))
    for name, column in geo["columns"].items():
        parts = {file: geo["columns"].get(name, {}) for file, geo in described.items()}
        for file, part in parts.items():
            if not same_crs(_crs(column), _crs(part)):
                raise InvalidInput(
                    f"{first} is in {_crs_name(column)}, and {file} is in {_crs_name(part)}. "
                    "Put them in one coordinate system."
                )
        kinds = [part.get("geometry_types") for part in parts.values()]
        column["geometry_types"] = sorted(set().union(*kinds)) if all(kinds) else []
        boxes = [part.get("bbox", []) for part in parts.values()]
        column.pop("bbox", None)
        if len(boxes) == len(schemas) and set(map(len, boxes)) in ({4}, {6}):
            lows, highs = np.hsplit(np.array(boxes, float), 2)
            if (lows <= highs).all():  # one that crosses 180 degrees is written the other way round
                column["bbox"] = [*lows.min(axis=0), *highs.max(axis=0)]
    return dict(geo)


def as_wkb(values: pa.Array, encoding: str) -> pa.Array:
    """Convert GeoArrow's points, or lists of them to any depth, to WKB."""
    import shapely

    values = getattr(values, "storage", values)
    present = np.asarray(values.is_valid())
    values = values.drop_null()
    offsets: list[Array] = []
    while not pa.types.is_struct(values.type):
        offsets.insert(0, np.cumulative_sum(values.value_lengths(), include_initial=True))
        values = values.flatten()
    points = np.column_stack([axis.to_numpy(zero_copy_only=False) for axis in values.flatten()])
    shapes = np.full(len(present), None)
    if present.any():
        kind = shapely.GeometryType[encoding.upper()]
        shapes[present] = shapely.from_ragged_array(kind, points, offsets or None)
    return pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.binary())


def _crs(column: Json) -> str | None:
    crs = column.get("crs", "EPSG:4326")
    return json.dumps(crs) if isinstance(crs, dict) else crs


def _crs_name(column: Json) -> str:
    crs = _crs(column)
    return projjson(crs)["name"] if crs else "no stated coordinate system"
