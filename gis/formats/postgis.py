"""Tables in PostgreSQL, with PostGIS geometry. Rows travel in bulk, by ADBC's binary COPY.

The record is the table's comment. A write is one transaction.
"""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

import numpy as np
import pyarrow as pa

from ...engine.errors import ElverError, InvalidInput
from ..addresses import secrets_of
from ..cells import is_text, typed
from ..extras import require_extra
from ..geometry import Geometry, geometry_of, with_geometry
from ..output import peek, raising_behind
from ..records import NO_RECORD, FileRecord, parse_record
from ..source import Source, Target, free_name

_NAME_BYTES = 63
_STAGING = "elver_rows"
_ORDER = "elver_row"  # the key of a table that Elver wrote, as PostgreSQL keeps no order of rows
_SHAPES = ("geometry", "geography")
# What Arrow has a type for. Anything else is read as its text.
_NATIVE = {"bool", "int2", "int4", "int8", "float4", "float8", "text", "bytea", "date"}
_NATIVE |= {"timestamp", "timestamptz"}
_COLUMNS = """
SELECT attname::text, typname::text, format_type(atttypid, atttypmod), coalesce((
    SELECT array_position(conkey, attnum) FROM pg_constraint
    WHERE conrelid = attrelid AND contype = 'p'), 0)
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_GRANTS = """
SELECT format('GRANT %s ON %s TO %s', privilege_type, $1::text,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
FROM pg_class, aclexplode(relacl) WHERE pg_class.oid = to_regclass($1)
"""


class _Column(NamedTuple):
    name: str
    type: str
    declared: str  # with any size, or the kind of geometry
    place_in_key: int  # from 1, or 0 if it is no part of the primary key

    @property
    def as_read(self) -> str:
        name = _quoted(self.name)
        if self.type in _SHAPES:
            return f"ST_AsBinary({name}) AS {name}"
        if self.type != "numeric":
            return name if self.type in _NATIVE else f"{name}::text"
        digits, _, places = self.declared.removeprefix("numeric(").partition(",")
        return name + ("::float8" if places != "0)" else "::int8" if int(digits) < 19 else "::text")


@contextmanager
def open_table(address: str) -> Iterator[Source]:
    """Read the table once, to a temporary file, so that every pass sees the same rows in order."""
    with tempfile.TemporaryDirectory() as folder:
        file, rows = str(Path(folder, "rows.arrow")), 0
        with _connected(address) as (cursor, table):
            if not (columns := _columns(cursor, table)):
                raise InvalidInput(f"There is no table {table} at {address}. Check its name.")
            shape = next((column for column in columns if column.type in _SHAPES), None)
            geometry = shape and _geometry(cursor, table, shape, address)
            key = sorted((each.place_in_key, each.name) for each in columns if each.place_in_key)
            order = " ORDER BY " + ", ".join(_quoted(name) for _, name in key) if key else ""
            selected = (column.as_read for column in columns if column.name != _ORDER)
            cursor.execute(f"SELECT {', '.join(selected)} FROM {table}{order}")
            reader = cursor.fetch_record_batch()
            schema = pa.schema(field.remove_metadata() for field in reader.schema)
            with pa.ipc.new_stream(file, reader.schema) as writer:
                for batch in reader:
                    writer.write_batch(batch)
                    rows += batch.num_rows

        def read(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
            wanted = pa.ipc.IpcReadOptions(included_fields=[*map(schema.get_field_index, names)])
            with pa.OSFile(file) as opened:
                yield from pa.ipc.open_stream(opened, options=wanted)

        yield Source(with_geometry(schema, geometry) if geometry else schema, rows, read)


def read_record(address: str) -> FileRecord:
    with _connected(address) as (cursor, table):
        return _record(cursor, table, address)


def write_table(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    """Add a table, or replace one that Elver wrote."""
    address = str(target.address)
    with _connected(address) as (cursor, table):
        if _columns(cursor, table) and not _record(cursor, table, address):
            raise InvalidInput(
                f"The database already has a table {table} that Elver did not write.",
                "Drop it, or choose another {output}.",
            )
        schema, rest = peek(map(typed, batches))
        taken = {_ORDER}
        names = {name: free_name(name or "row", taken, _NAME_BYTES) for name in schema.names}
        with raising_behind(_storable(rest, [*names.values()])) as stream:
            cursor.adbc_ingest(_STAGING, stream, temporary=True)
        new, geometry, crs = _columns(cursor, _STAGING), geometry_of(schema), None
        selected = {column.name: _quoted(column.name) for column in new}
        if geometry:
            shape, srid = names[geometry.column], _srid(geometry.crs)
            kind = _shape_type(cursor, shape, srid)
            new = [each._replace(declared=kind) if each.name == shape else each for each in new]
            selected[shape] = f"ST_GeomFromWKB({selected[shape]}, {srid})"
            crs = None if srid else geometry.crs
        is_new = _empty(cursor, table, new)
        cursor.execute(f"INSERT INTO {table} SELECT {', '.join(selected.values())} FROM {_STAGING}")
        if is_new:
            cursor.execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({_ORDER})")
        if is_new and geometry:
            cursor.execute(f"CREATE INDEX ON {table} USING gist ({_quoted(shape)})")
        changed = {old: name for old, name in names.items() if old != name}
        target.notices += [f"The column {old} was written as {x}." for old, x in changed.items()]
        record = json.dumps({"elver": replace(target.record, written_as=changed, crs=crs)})
        ((comment,),) = _rows(cursor, "SELECT quote_literal($1::text)", record)
        cursor.execute(f"COMMENT ON TABLE {table} IS {comment}")
        cursor.connection.commit()


@contextmanager
def _connected(address: str) -> Iterator[tuple[Any, str]]:
    """Yield a cursor, and the table's name in quotes."""
    require_extra("adbc_driver_postgresql", "postgres", "A table in PostgreSQL")
    from adbc_driver_postgresql import dbapi

    server, _, query = address.partition("://")[2].partition("?")
    options = {"connect_timeout": "10", **dict(parse_qsl(query)), **secrets_of(address)}
    if not (table := options.pop("table", "")):
        raise InvalidInput(f"Name a table, as in {address.partition('?')[0]}?table=SCHEMA.NAME.")
    url = f"postgresql://{server}?{urlencode(options, quote_via=quote)}"
    try:
        with dbapi.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute("SET LOCAL client_min_messages = warning")
            yield cursor, ".".join(map(_quoted, table.split(".", 1)))
    except dbapi.Error as error:
        cause = " ".join(str(error).partition("Query was")[0].split())
        raise ElverError(f"{address} failed, and nothing in it was changed. {cause}") from None


def _rows(cursor: Any, query: str, *values: object) -> list[Any]:
    cursor.execute(query, values or None)
    return list(cursor.fetchall())


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _columns(cursor: Any, table: str) -> list[_Column]:
    return [_Column(*row) for row in _rows(cursor, _COLUMNS, table)]


def _record(cursor: Any, table: str, address: str) -> FileRecord:
    ((comment,),) = _rows(cursor, "SELECT obj_description(to_regclass($1), 'pg_class')", table)
    if not (comment or "").startswith('{"elver": '):
        return NO_RECORD
    return parse_record(comment.removeprefix('{"elver": ')[:-1], address)


def _geometry(cursor: Any, table: str, shape: _Column, address: str) -> Geometry:
    name = _quoted(shape.name)
    found = _rows(
        cursor,
        f"SELECT DISTINCT ST_SRID({name}), substr(ST_GeometryType({name}::geometry), 4), "
        f"ST_Zmflag({name}::geometry) FROM {table} WHERE {name} IS NOT NULL",
    )
    if len(srids := {srid for srid, _, _ in found}) > 1:
        raise InvalidInput(f"{address} mixes coordinate systems. Put its rows in one.")
    known = _rows(
        cursor,
        "SELECT CASE upper(auth_name) WHEN 'EPSG' THEN 'EPSG:' || auth_srid ELSE srtext END::text "
        "FROM spatial_ref_sys WHERE srid = $1::int8",
        max(srids, default=0),
    )
    kind = found[0][1] + " Z" * (found[0][2] > 1) if len(found) == 1 else "Unknown"
    return Geometry(shape.name, kind, known[0][0] if known else _record(cursor, table, address).crs)


def _storable(batches: Iterable[pa.RecordBatch], names: list[str]) -> Iterator[pa.RecordBatch]:
    """The batches in types that the driver writes, with no marks, and with their rows numbered."""
    done = 0
    for batch in batches:
        columns = [
            column.cast(pa.string()) if is_text(column.type) or column.type == pa.null() else column
            for column in batch.columns
        ]
        numbers = np.arange(done, done := done + batch.num_rows) + 1
        yield pa.record_batch([*columns, pa.array(numbers)], [*names, _ORDER])


def _srid(crs: str | None) -> int:
    import pyproj

    return (crs and pyproj.CRS(crs).to_epsg(min_confidence=90)) or 0


def _shape_type(cursor: Any, column: str, srid: int) -> str:
    """The narrowest type that holds the staged shapes, spelt as PostgreSQL spells it."""
    shape = f"ST_GeomFromWKB({_quoted(column)})"
    found = _rows(
        cursor,
        f"SELECT DISTINCT substr(ST_GeometryType({shape}), 4), ST_Zmflag({shape}) FROM {_STAGING} "
        f"WHERE {_quoted(column)} IS NOT NULL",
    )
    if len(flags := {flag for _, flag in found}) != 1:
        return "geometry"
    kind = (found[0][0] if len(found) == 1 else "Geometry") + ("", "M", "Z", "ZM")[flags.pop()]
    return f"geometry({kind},{srid})" if srid else f"geometry({kind})"


def _empty(cursor: Any, table: str, new: list[_Column]) -> bool:
    """Leave an empty table of these columns, and say whether it is new.

    One that has them already is kept, with its views and indexes. A new one gets the old's grants.
    """
    declared = [f"{_quoted(column.name)} {column.declared}" for column in new]
    if declared == [f"{_quoted(old.name)} {old.declared}" for old in _columns(cursor, table)]:
        cursor.execute(f"TRUNCATE {table}")
        return False
    grants = _rows(cursor, _GRANTS, table)
    cursor.execute(f"DROP TABLE IF EXISTS {table}")
    cursor.execute(f"CREATE TABLE {table} ({', '.join(declared)})")
    for (grant,) in grants:
        cursor.execute(grant)
    return True
