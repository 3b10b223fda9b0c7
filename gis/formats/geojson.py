"""Writes GeoJSON. GDAL reads it, but its writer rounds away the last digits of some numbers."""

import datetime
import json
import math
from collections.abc import Iterable, Iterator

import pyarrow as pa
import shapely

from ...engine.arrays import Json
from ...engine.errors import InvalidInput
from ..cells import typed
from ..geometry import projjson, required_geometry, shapes_of
from ..output import complete, peek, record_beside
from ..source import FEATURE_ID, Target, is_marked


def write_geojson(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    schema, rest = peek(batches)
    crs = required_geometry(schema).crs
    code = crs and projjson(crs).get("id")
    if not code:
        raise InvalidInput(
            "GeoJSON can name only a coordinate system with a code, such as EPSG:4326, and "
            "readers would take this layer for longitude and latitude. Write .gpkg or .fgb."
        )
    head: Json = {"type": "FeatureCollection"}
    if str(code["code"]) not in ("4326", "CRS84"):
        name = f"urn:ogc:def:crs:{code['authority']}::{code['code']}"
        head["crs"] = {"type": "name", "properties": {"name": name}}
    features = (feature for batch in rest for feature in _features(typed(batch)))
    with complete(target.path) as path, path.open("w", encoding="utf-8") as file:
        file.write(json.dumps(head).removesuffix("}") + ', "features": [')
        for index, feature in enumerate(features):
            file.write((",\n" if index else "\n") + feature)
        file.write("\n]}\n")
        record_beside(path, target.record)


def _features(batch: pa.RecordBatch) -> Iterator[str]:
    column = required_geometry(batch.schema).column
    shapes = shapes_of(batch[column])
    if shapely.has_m(shapes).any():
        raise InvalidInput("GeoJSON cannot hold this layer's measures (M values). Write .gpkg.")
    ids = [field.name for field in batch.schema if is_marked(field, FEATURE_ID)]
    spell = json.JSONEncoder(ensure_ascii=False, default=_as_text).encode
    rows = batch.drop_columns(column).to_pylist()
    for shape, row in zip(shapely.to_geojson(shapes), rows, strict=True):
        feature = {
            "type": "Feature",
            **({"id": row.pop("id")} if ids == ["id"] else {}),
            "properties": {
                name: None if isinstance(value, float) and not math.isfinite(value) else value
                for name, value in row.items()
            },
        }
        yield f'{spell(feature).removesuffix("}")}, "geometry": {shape or "null"}}}'


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime.datetime) else str(value)
