"""Writes GeoPackage, shapefile and FlatGeobuf layers, through GDAL."""

import itertools
import json
import re
import shutil
import sqlite3
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import DataLayerError

from ...engine.arrays import Json
from ...engine.errors import InvalidInput
from ..cells import typed
from ..coded import codes_by_name
from ..geometry import geometry_of, required_geometry, shapes_of, straightened
from ..output import (
    beside,
    complete,
    is_out_of_room,
    not_whole,
    peek,
    raising_behind,
    record_beside,
)
from ..records import FileRecord
from ..source import ASCENDING, FEATURE_ID, Target, free_name
from ..styling.qgis import store_styles
from .gdal import ERRORS, SHAPEFILE, plainly_named, refusing
from .layers import stored_record

_SHAPEFILE_NAME_BYTES = 10
# GDAL has none of these types, and would round the first to a double.
_TYPES = {pa.uint64(): pa.int64(), pa.string_view(): pa.string(), pa.null(): pa.string()}
# The GeoPackage standard's tables for the names of codes.
_DOMAIN_TABLES = """
CREATE TABLE IF NOT EXISTS gpkg_data_columns (table_name TEXT NOT NULL, column_name TEXT NOT NULL,
  name TEXT, title TEXT, description TEXT, mime_type TEXT, constraint_name TEXT,
  PRIMARY KEY (table_name, column_name), UNIQUE (table_name, name));
CREATE TABLE IF NOT EXISTS gpkg_data_column_constraints (constraint_name TEXT NOT NULL,
  constraint_type TEXT NOT NULL, value TEXT, min NUMERIC, min_is_inclusive BOOLEAN, max NUMERIC,
  max_is_inclusive BOOLEAN, description TEXT, UNIQUE (constraint_name, constraint_type, value));
CREATE TABLE IF NOT EXISTS gpkg_extensions (table_name TEXT, column_name TEXT,
  extension_name TEXT NOT NULL, definition TEXT NOT NULL, scope TEXT NOT NULL,
  UNIQUE (table_name, column_name, extension_name));
INSERT INTO gpkg_extensions
  SELECT name, NULL, 'gpkg_schema', 'http://www.geopackage.org/spec/#extension_schema', 'read-write'
  FROM sqlite_master WHERE name IN ('gpkg_data_columns', 'gpkg_data_column_constraints')
  AND NOT EXISTS (SELECT 1 FROM gpkg_extensions WHERE table_name = name);
"""


def write_geopackage(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    """Adds a layer, or replaces one that Elver wrote. The file's other layers are kept."""
    layer, before = target.layer or target.path.stem, _state(target.path)
    schema, rest = peek(batches)
    with complete(target.path) as path:
        if target.path.exists():
            _check_replaceable(target.path, layer)
            shutil.copy(target.path, path)
        record, rows = _write(path, "GPKG", target, rest)
        if record.bounded:
            _update_record(path, layer, record)
        _store_domains(path, layer, schema, record.written_as)
        store_styles(path, layer, record, rows)
        if _state(target.path) != before:
            raise RuntimeError(f"{target.path} was changed during scoring. Run the command again.")


def write_shapefile(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    if target.path.suffix != ".shp":
        raise InvalidInput(f"Write the ending of {target.path} as .shp, in lower case.")
    stale = [target.path.with_suffix(ending) for ending in (".prj", ".qix", ".sbn", ".sbx")]
    with complete(target.path, stale) as path:
        options, rest = _with_shape_type(straightened(batch, target.notices) for batch in batches)
        record, _ = _write(path, SHAPEFILE, target, rest, RESIZE="YES", **options)
        record_beside(path, record)


def write_flatgeobuf(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    with complete(target.path) as path:
        # An index would reorder the rows.
        _write(path, "FlatGeobuf", target, map(_flat_if_mixed, batches), SPATIAL_INDEX="NO")


def _write(
    path: Path, driver: str, target: Target, batches: Iterable[pa.RecordBatch], **options: str
) -> tuple[FileRecord, int]:
    """Write a layer, and give the record as it was stored and the number of rows."""
    schema, rest = peek(map(typed, batches))
    geometry = geometry_of(schema) if driver == "GPKG" else required_geometry(schema)
    # These formats take names that differ only in case for one column.
    taken: set[str] = set()
    width = _SHAPEFILE_NAME_BYTES if driver == SHAPEFILE else None
    names = {name: free_name(name or "row", taken, width) for name in schema.names}
    shape = geometry and names[geometry.column]
    renamed = {old: new for old, new in names.items() if new not in (old, shape)}
    if renamed:
        pairs = ", ".join(f"{old or 'the first column'} as {new}" for old, new in renamed.items())
        target.notices.append(f"To fit the format, wrote {pairs}.")
    record = replace(target.record, written_as=renamed)

    stored = pa.schema(
        f.with_name(names[f.name]).with_type(_TYPES.get(f.type, f.type)) for f in schema
    )
    if driver == "GPKG":
        ids = [names[f.name] for f in schema if (f.metadata or {}).get(FEATURE_ID) == ASCENDING]
        options = {"FID": ids[0] if ids else free_name("fid", taken), "GEOMETRY_NAME": shape or ""}
    sent = 0

    def as_stored(batch: pa.RecordBatch) -> pa.RecordBatch:
        nonlocal sent
        sent += batch.num_rows
        if geometry and geometry.kind != "Unknown":  # a geodatabase's "lines" may hold curves
            batch = straightened(batch, target.notices)
        return batch.rename_columns(stored.names).cast(stored)

    layer = target.layer or target.path.stem
    with (
        refusing(f"{target.path} cannot hold this table", "Write .gpkg or .parquet instead."),
        plainly_named(path) as plain,
    ):
        with (
            raising_behind(map(as_stored, rest)) as rows,
            warnings.catch_warnings(record=True) as complaints,
        ):
            warnings.simplefilter("always", RuntimeWarning)
            try:
                pyogrio.write_arrow(
                    rows,
                    plain,
                    layer,
                    driver,
                    geometry_name=shape,
                    geometry_type=geometry and geometry.kind,
                    crs=geometry and geometry.crs,
                    encoding="UTF-8",
                    layer_metadata={"elver": json.dumps(record)} if target.record else None,
                    layer_options=options,
                )
            except ERRORS as error:
                raise (not_whole(target.path, error) if is_out_of_room(error) else error) from None
        for complaint in complaints:
            if re.search("truncated|not successfully written", str(complaint.message)):
                raise DataLayerError(complaint.message)
        if fault := _fault_in(plain, driver, layer, sent, bool(target.record)):
            raise not_whole(target.path, fault)
    target.notices.extend(dict.fromkeys(str(complaint.message) for complaint in complaints[:5]))
    return replace(target.record, written_as=renamed), sent  # which may have grown meanwhile


def _update_record(path: Path, layer: str, record: FileRecord) -> None:
    """Store the record as it stands after the last row, since GDAL takes it before the first."""
    query = (
        "SELECT id, metadata FROM gpkg_metadata JOIN gpkg_metadata_reference ON md_file_id = id "
        "WHERE table_name = ? AND md_standard_uri = 'http://gdal.org'"
    )
    with closing(sqlite3.connect(path)) as file, file:
        for id, text in file.execute(query, [layer]).fetchall():
            root = ElementTree.fromstring(text)
            for item in root.iterfind(".//MDI[@key='elver']"):
                item.text = json.dumps(record)
            update = "UPDATE gpkg_metadata SET metadata = ? WHERE id = ?"
            file.execute(update, [ElementTree.tostring(root, "unicode"), id])


def _fault_in(path: Path, driver: str, layer: str, rows: int, has_record: bool) -> str | None:
    """Read the layer back and say what is wrong, as GDAL hides a write that fails on closing."""
    if driver == SHAPEFILE and (short := _short_part(path)):
        return f"its {short.suffix} file is cut short"
    chosen = {"layer": layer} if driver == "GPKG" else {}
    # SQLite stores all of a row or none of it, so there it is enough to count them.
    little = {"columns": [], "read_geometry": False, "return_fids": True} if chosen else {}
    try:
        with pyogrio.open_arrow(path, use_pyarrow=True, **chosen, **little) as (_, batches):
            found = sum(batch.num_rows for batch in batches)
        if driver == "GPKG":
            info = pyogrio.read_info(path, layer=layer)
            if has_record and "elver" not in (info["layer_metadata"] or {}):
                return "its record is missing"
            if info["geometry_type"] and not info["capabilities"]["fast_spatial_filter"]:
                return "its spatial index is missing"
    except (*ERRORS, OSError):
        return "it cannot be read back"
    return None if found == rows else f"it has {found:,} of {rows:,} rows"


def _short_part(path: Path) -> Path | None:
    """Find a part of a shapefile that is shorter than the length that it states."""
    for part in (path.with_suffix(ending) for ending in (".shp", ".shx", ".dbf")):
        with part.open("rb") as file:
            header = file.read(28).ljust(28, b"\xff")
        rows, header_bytes, row_bytes = struct.unpack_from("<4xIHH", header)
        in_pairs = int.from_bytes(header[24:])
        stated = header_bytes + rows * row_bytes if part.suffix == ".dbf" else 2 * in_pairs
        if part.stat().st_size - stated not in (0, 1):  # a .dbf may end with a mark
            return part
    return next((part for part in path.parent.iterdir() if not part.stat().st_size), None)


def _with_shape_type(
    batches: Iterator[pa.RecordBatch],
) -> tuple[dict[str, str], Iterator[pa.RecordBatch]]:
    """The option that keeps the heights and measures of a layer of mixed kinds, and its rows.

    Left to choose, GDAL goes by the first row, even if that is empty.
    """
    schema, rest = peek(batches)
    geometry = required_geometry(schema)
    if geometry.kind != "Unknown":
        return {}, rest
    seen = []
    for batch in rest:
        seen.append(batch)
        shapes = shapes_of(batch[geometry.column])
        if len(shapes := shapes[shapely.get_num_coordinates(shapes) > 0]):
            break
    else:
        return {}, iter(seen)
    kind = ("POINT", "ARC", "POLYGON")[shapely.get_dimensions(shapes[0])]
    kind = "MULTIPOINT" if shapes[0].geom_type == "MultiPoint" else kind
    axes = {"Z": shapely.has_z, "M": shapely.has_m}
    kept = "".join(axis for axis, has in axes.items() if has(shapes).any())

    def checked(batch: pa.RecordBatch) -> pa.RecordBatch:
        later = shapes_of(batch[geometry.column])
        if any(np.any(has(later)) for axis, has in axes.items() if axis not in kept):
            raise InvalidInput("A shapefile would lose some heights or measures. Write .gpkg.")
        return batch

    return {"SHPT": kind + kept}, itertools.chain(seen, map(checked, rest))


def _flat_if_mixed(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Raise if a layer of mixed kinds has heights or measures, which GDAL would drop unasked."""
    geometry = required_geometry(batch.schema)
    if geometry.kind == "Unknown":
        shapes = shapes_of(batch[geometry.column])
        if (shapely.get_coordinate_dimension(shapes) > 2).any():
            raise InvalidInput(
                "FlatGeobuf would lose this layer's heights or measures. Write .gpkg."
            )
    return batch


def _store_domains(path: Path, layer: str, schema: pa.Schema, written_as: Json) -> None:
    """Store the names of each coded column's classes, which pyogrio cannot write."""
    for column in filter(codes_by_name, schema):
        name = written_as.get(column.name, column.name)
        domain = column.metadata.get(b"GDAL:OGR:domain_name", name.encode()).decode()
        values = {(str(code), label) for label, code in codes_by_name(column).items()}
        with closing(sqlite3.connect(path)) as file, file:
            file.executescript(_DOMAIN_TABLES)
            query = (
                "SELECT value, description FROM gpkg_data_column_constraints "
                "WHERE constraint_name = ?"
            )
            while set(file.execute(query, [domain])) not in (set(), values):  # another layer's
                domain += "_2"
            file.executemany(
                "INSERT OR IGNORE INTO gpkg_data_column_constraints "
                "(constraint_name, constraint_type, value, description) VALUES (?, 'enum', ?, ?)",
                [(domain, *value) for value in sorted(values)],
            )
            file.execute(
                "INSERT OR REPLACE INTO gpkg_data_columns "
                "(table_name, column_name, constraint_name) VALUES (?, ?, ?)",
                [layer, name, domain],
            )


def _check_replaceable(path: Path, layer: str) -> None:
    if beside(path, "-wal").exists():
        raise InvalidInput(
            f"{path} is open in another program.", "Close it, or choose another {output}."
        )
    with (
        refusing(f"{path} exists and cannot be read", "Remove it, or choose another {output}."),
        plainly_named(path) as plain,
    ):
        for name, _ in pyogrio.list_layers(plain):
            if name.lower() == layer.lower() and not stored_record(plain, name):
                raise InvalidInput(
                    f"{path} already has a layer {name!r} that Elver did not write.",
                    "Choose another name with {output_layer}, or another {output}.",
                )


def _state(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None
