"""Parquet and GeoParquet, as one file or as a folder of partitions."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ...engine.errors import InvalidInput
from ..cells import is_text, typed
from ..geometry import geometry_of, straightened, unmeasured, with_geometry
from ..output import complete, peek
from ..source import Source, Target, batch_rows
from . import geoparquet
from .pieces import whole_path

SUFFIXES = (".parquet", ".geoparquet", ".pq")
System: TypeAlias = Any  # a file system of pyarrow's, or None for this machine's
_READ_BYTES = 1 << 20
_ENCODED_AT_ONCE = 16_384


def partitions(path: Path) -> list[Path]:
    return in_order(filter(Path.is_file, path.rglob("*")), path)


def in_order(found: Iterable[Path], root: Path) -> list[Path]:
    """A folder's Parquet files, with part 2 before part 10, and pieces in their file's place."""
    files = [
        file
        for file in found
        if file.suffix.lower() in SUFFIXES
        and not any(part.startswith((".", "_")) for part in file.relative_to(root).parts)
    ]
    return sorted(
        files, key=lambda file: ([(len(part), part) for part in whole_path(file).parts], file.name)
    )


def folder_values(file: Path, root: Path, system: System = None) -> dict[str, str | None]:
    """The columns that the file leaves to its folders' names, such as `region=north`."""
    pairs = (unquote(part).partition("=") for part in file.relative_to(root).parts[:-1])
    stored = footer(file, system).schema.to_arrow_schema().names
    return {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else value
        for key, sign, value in pairs
        if sign and key not in stored
    }


@contextmanager
def open_parquet(path: Path, layer: str | None, setting: str) -> Iterator[Source]:
    yield from_files(partitions(path) if path.is_dir() else [path], path)


def from_files(
    files: list[Path], root: Path, row_groups: range | None = None, system: System = None
) -> Source:
    """Open Parquet files as one table, or some `row_groups` of one file."""
    if not files:
        raise InvalidInput(f"{root} holds no Parquet files or grids. Name a file instead.")
    schemas, rows = [], 0
    for file in files:
        with _opened(file, system) as opened:
            stored, groups = _schema(opened), row_groups or range(opened.num_row_groups)
            rows += sum(opened.metadata.row_group(group).num_rows for group in groups)
        implied = [(key, pa.string()) for key in folder_values(file, root, system)]
        schemas.append(pa.schema([*stored, *implied], stored.metadata))
        if set(schemas[-1].names) != set(schemas[0].names):
            raise InvalidInput(
                f"{file} has other columns than {files[0]}. Keep one table a folder."
            )
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InvalidInput(f"{root} is not one table ({error}). Export it again.") from None
    geo = geoparquet.merged(dict(zip(files, schemas, strict=True)))
    geometry, encoding = geoparquet.declared_geometry(geo)
    if geometry:
        if encoding != "WKB":
            as_wkb = pa.field(geometry.column, pa.binary())
            schema = schema.set(schema.get_field_index(geometry.column), as_wkb)
            geo["columns"][geometry.column]["encoding"] = "WKB"
        schema = with_geometry(schema, geometry)
        schema = schema.with_metadata({**(schema.metadata or {}), b"geo": json.dumps(geo)})

    def read(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for file in files:
            with _opened(file, system) as opened:
                implied = folder_values(file, root, system)
                stored = [name for name in names if name not in implied]
                size = batch_rows(len(names))
                # One thread, since scoring and writing have the cores.
                for batch in opened.iter_batches(size, row_groups, stored, use_threads=False):
                    for key, value in implied.items():
                        repeated = pa.repeat(pa.scalar(value, pa.string()), batch.num_rows)
                        batch = batch.append_column(key, repeated)
                    if geometry and encoding != "WKB" and geometry.column in stored:
                        wkb = geoparquet.as_wkb(batch[geometry.column], encoding)
                        batch = batch.set_column(stored.index(geometry.column), as_wkb, wkb)
                    yield batch

    return Source(schema, rows, read)


def refuse_mixed_crs(files: list[Path]) -> None:
    schemas = {}
    for file in files:
        with _opened(file) as opened:
            schemas[file] = _schema(opened)
    geoparquet.merged(schemas)


def write_parquet(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    schema, rest = peek(straightened(typed(batch), target.notices) for batch in batches)
    metadata = {k: v for k, v in (schema.metadata or {}).items() if k != b"elver"}
    geometry = geometry_of(schema)
    if geometry and b"geo" not in metadata:
        metadata[b"geo"] = json.dumps(geoparquet.description(geometry))
    if json.loads(metadata.get(b"geo", "{}")).get("version", "1") < "2":  # which first allows them
        rest = (unmeasured(batch, target.notices) for batch in rest)
    # Hashing measurements for a dictionary would take longer than scoring them.
    repeated = [column.name for column in schema if is_text(column.type)]
    options = {"use_dictionary": repeated, "write_batch_size": _ENCODED_AT_ONCE}
    with (
        complete(target.path) as path,
        pq.ParquetWriter(path, schema.with_metadata(metadata), **options) as writer,
    ):
        for batch in rest:
            writer.write_batch(batch)
        writer.add_key_value_metadata({"elver": json.dumps(target.record)})


def footer(file: Path, system: System = None) -> pq.FileMetaData:
    with _opened(file, system) as opened:
        return opened.metadata


@contextmanager
def _opened(file: Path, system: System = None) -> Iterator[pq.ParquetFile]:
    try:
        # With a buffer, a row group of any size is read a piece at a time.
        options = {"filesystem": system, "buffer_size": _READ_BYTES, "pre_buffer": False}
        with pq.ParquetFile(file.as_posix() if system else file, **options) as opened:
            yield opened
    except (pa.ArrowException, OSError) as error:
        raise InvalidInput(
            f"{file} cannot be read as Parquet ({error}). Export it again."
        ) from None


def _schema(opened: pq.ParquetFile) -> pa.Schema:
    """A file's schema, with GeoParquet's description, which some writers leave out of it."""
    schema, geo = opened.schema_arrow, (opened.metadata.metadata or {}).get(b"geo")
    return schema.with_metadata({**(schema.metadata or {}), b"geo": geo}) if geo else schema
