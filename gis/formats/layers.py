"""Reads GeoPackage, shapefile, FlatGeobuf, GeoJSON and file geodatabase layers, through GDAL."""

import codecs
import re
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyogrio

from ...engine.arrays import Json
from ..coded import coded_field, distinct_names, names_of
from ..geometry import Geometry, with_geometry
from ..guesses import code_page_notice, encoding_of, stated
from ..source import ASCENDING, FEATURE_ID, Source, batch_rows, choose_layer
from ..styling.qgis import STYLE_TABLE
from .gdal import SHAPEFILE, plainly_named, refusing

_MEASURED = r"Measured .* Original type '(.*?)'"
# In a .dbf's header: no code page, and "this computer's", which many programs write for any.
_UNSTATED_CODE_PAGES = (0, 0x57)
_DBF_FIELD_BYTES, _DBF_NAME_BYTES = 32, 11

# GDAL's quicker reader of FlatGeobuf returns a damaged array where a geometry is null.
pyogrio.set_gdal_config_options({"OGR_FLATGEOBUF_STREAM_BASE_IMPL": True})
# Untrue of a layer read as Arrow, which keeps its measures.
warnings.filterwarnings("ignore", _MEASURED)


@contextmanager
def open_layer(path: Path, layer: str | None, setting: str) -> Iterator[Source]:
    unreadable = f"{path} cannot be read", "Export it again."
    notices: list[str] = []
    with plainly_named(path) as plain:
        with refusing(*unreadable):
            options: Json = {"layer": _chosen(path, plain, layer, setting)}
            options["encoding"] = _dbf_encoding(path, notices)
            info = _layer_info(plain, options)
            id_name = _feature_id(plain, info)
            # As anything but text, GDAL would move every time to UTC.
            options |= {"use_pyarrow": True, "datetime_as_string": True}
            first_row: Json = {"return_fids": bool(id_name), "batch_size": 1}
            with pyogrio.open_arrow(plain, **first_row, **options) as (_, reader):
                schema = _with_domains(reader)
            schema = _with_times(schema, plain, options)
        if id_name:
            order = ASCENDING if info["fid_column"] else b"any"
            schema = schema.set(0, pa.field(id_name, pa.int64(), metadata={FEATURE_ID: order}))
        if info["geometry_type"]:
            column = info["geometry_name"] or "wkb_geometry"
            schema = schema.set(schema.get_field_index(column), pa.field(column, pa.binary()))
            schema = with_geometry(schema, Geometry(column, info["geometry_type"], info["crs"]))
        # Lines weigh more than numbers.
        options |= {"return_fids": bool(id_name), "batch_size": batch_rows(len(schema) + 100)}

        def read(wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
            with refusing(*unreadable), pyogrio.open_arrow(plain, **options) as (_, batches):
                for batch in batches:
                    yield pa.record_batch(list(map(_as_field, batch, schema)), schema.names)

        yield Source(schema, info["features"], read, notices)


def stored_record(path: Path, layer: str | None) -> Any:
    """The text of a layer's record, or None."""
    with plainly_named(path) as plain:
        info = pyogrio.read_info(plain, layer=_chosen(path, plain, layer, "layer"))
    return (info["layer_metadata"] or {}).get("elver")


def _chosen(path: Path, plain: Path, layer: str | None, setting: str) -> str:
    names = [name for name, _ in pyogrio.list_layers(plain) if name != STYLE_TABLE]
    return choose_layer(path, names, layer, setting)


def _layer_info(path: Path, options: Json) -> Json:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        info: Json = pyogrio.read_info(path, force_feature_count=True, **options)
    for warning in caught:  # the only place where pyogrio tells a measured layer's own type
        if measured := re.match(_MEASURED, str(warning.message)):
            info["geometry_type"] = measured[1]
    if info["driver"] == SHAPEFILE and info["geometry_type"]:
        # A shapefile of lines may mix single and multiple ones, which other formats must be told.
        name = options["layer"].replace('"', '\\"')
        query = f'SELECT DISTINCT OGR_GEOMETRY FROM "{name}"'
        kinds = pyogrio.read_arrow(path, sql=query)[1][0].to_pylist()
        if {"MULTILINESTRING", "MULTIPOLYGON"} & set(kinds):
            info["geometry_type"] = "Unknown"
    if info["driver"] == "GPKG" and info["geometry_type"]:
        # pyogrio reports a layer of curves as one of straight lines.
        query = "SELECT table_name, geometry_type_name FROM gpkg_geometry_columns"
        kinds = dict(zip(*pyogrio.raw.read(path, sql=query)[3], strict=True))
        if re.search("CURVE|CIRCULAR|SURFACE", kinds.get(options["layer"], "").upper()):
            info["geometry_type"] = "Unknown"
    return info


def _feature_id(path: Path, info: Json) -> str | None:
    """The name for the layer's row numbers, where they are stored and not already a column."""
    name: str = info["fid_column"]
    if info["driver"] == "GeoJSON" and not name:
        first = pyogrio.read_bounds(path, max_features=100)[0].tolist()
        name = "" if first == list(range(len(first))) else "id"
    return name if name and name not in info["fields"] else None


def _with_domains(reader: pa.RecordBatchReader) -> pa.Schema:
    """Mark the coded-value domains, which GDAL gives as dictionaries indexed by their codes."""
    schema = reader.schema
    if any(map(pa.types.is_dictionary, schema.types)) and (batch := next(reader, None)):
        for index, values in enumerate(batch.columns):
            if pa.types.is_dictionary(values.type):
                codes = schema.field(index).with_type(values.type.index_type)
                names = dict(enumerate(values.dictionary.to_pylist()))
                schema = schema.set(index, coded_field(codes, distinct_names(names)))
    return schema


def _with_times(schema: pa.Schema, path: Path, options: Json) -> pa.Schema:
    """Type each column of times that one Arrow type can hold: with no zone, or all in UTC."""
    names = [
        each.name for each in schema if (each.metadata or {}).get(b"GDAL:OGR:type") == b"DateTime"
    ]
    if not names:
        return schema
    fitting = {name: [pa.timestamp("ms"), pa.timestamp("ms", "UTC")] for name in names}
    with pyogrio.open_arrow(path, columns=names, read_geometry=False, **options) as (_, batches):
        for batch in batches:
            for name in names:
                fitting[name] = [kind for kind in fitting[name] if _are_times(batch[name], kind)]
    for name, kinds in fitting.items():
        if kinds:
            schema = schema.set(schema.get_field_index(name), pa.field(name, kinds[0]))
    return schema


def _are_times(text: pa.Array, kind: pa.DataType) -> bool:
    try:
        text.cast(kind)
    except pa.ArrowInvalid:
        return False
    return not (kind.tz and pc.ends_with(text, "Z").false_count)


def _as_field(values: pa.Array, column: pa.Field) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        # A code outside the domain is no position in it, so the dictionary must not be touched.
        return names_of(values.indices, column)
    return values.cast(column.type) if pa.types.is_timestamp(column.type) else values


def _dbf_encoding(path: Path, notices: list[str]) -> str | None:
    """Guess the encoding of a shapefile that does not declare one."""
    if path.suffix.lower() not in (".shp", ".dbf"):
        return None
    parts = {file.suffix.lower(): file for file in path.parent.iterdir() if file.stem == path.stem}
    if ".cpg" in parts or ".dbf" not in parts or parts[".dbf"].stat().st_size < _DBF_FIELD_BYTES:
        return None
    with parts[".dbf"].open("rb") as file:
        header_bytes, row_bytes, code_page = struct.unpack("<8xHH17xB2x", file.read(32))
        if code_page not in _UNSTATED_CODE_PAGES and not stated("encoding", path):
            return None
        fields = file.read(max(header_bytes - 32, 0))
        starts = range(0, len(fields), _DBF_FIELD_BYTES)
        names = b" ".join(fields[at : at + _DBF_NAME_BYTES].partition(b"\0")[0] for at in starts)
        rows = iter(lambda: file.read(1_000 * row_bytes), b"")
        encoding, is_guess = encoding_of(path, (names + block for block in rows))
    if is_guess:
        notices.append(code_page_notice(path))
    elif encoding == "utf_8":
        notices.append(f"{path.name} has no .cpg file, and was read as UTF-8.")
    return codecs.lookup(encoding or "utf-8").name.upper()
