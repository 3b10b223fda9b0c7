"""Tables in and out, by their address or their file's ending. A format is a row in `_FORMATS`."""

import pkgutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..engine.errors import InvalidInput
from ..proto.references import TABLE, is_table
from .addresses import Store, current_registry, is_address
from .cells import typed
from .coded import with_codes
from .formats import frames
from .output import FINISHED, beside
from .records import NO_RECORD, FileRecord, parse_record
from .source import UNNAMED, Data, Source, Target, is_marked, path_of

# Openers and writers go by name, since each module loads a large library.
_TEXT, _WORKBOOK = "delimited:open_text", "workbooks:open_workbook"
_PARQUET, _LAYER = "parquet:open_parquet", "layers:open_layer"
_FORMATS: dict[str, tuple[str, str | None]] = {
    ".csv": (_TEXT, "delimited:write_csv"),
    ".tsv": (_TEXT, None),
    ".tab": (_TEXT, None),
    ".txt": (_TEXT, None),
    ".gz": (_TEXT, None),
    ".xlsx": (_WORKBOOK, None),
    ".xls": (_WORKBOOK, None),
    ".ods": (_WORKBOOK, None),
    ".zip": ("archives:open_zip", None),
    ".xml": ("archives:open_darwin_core", None),
    ".parquet": (_PARQUET, "parquet:write_parquet"),
    ".geoparquet": (_PARQUET, "parquet:write_parquet"),
    ".pq": (_PARQUET, "parquet:write_parquet"),
    ".gpkg": (_LAYER, "layer_writing:write_geopackage"),
    ".shp": (_LAYER, "layer_writing:write_shapefile"),
    ".fgb": (_LAYER, "layer_writing:write_flatgeobuf"),
    ".geojson": (_LAYER, "geojson:write_geojson"),
    ".dbf": (_LAYER, None),
    ".gdb": (_LAYER, None),
}
_GRIDS = (".tif", ".tiff", ".asc", ".img", ".grd", ".bil", ".vrt", ".nc", ".nc4")


def grid_files(data: Data) -> list[Path]:
    """The raster that `data` is, or those that its folder holds. Empty for a table."""
    if not (path := path_of(data)):
        return []
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file for file in files if file.suffix.lower() in _GRIDS and file.name[0] != "."]


@contextmanager
def open_table(data: Data, layer: str | None = None, setting: str = "layer") -> Iterator[Source]:
    """Open a file or frame. `setting` is the one that an error suggests for choosing a layer."""
    if is_address(data):
        with _store(data).open_table(data) as source:
            if not source.rows:
                raise InvalidInput(f"{data} has no rows.")
            yield source
        return
    if not (path := path_of(data)):
        yield frames.open_frame(data)
        return
    if (path / "meta.xml").is_file():  # a Darwin Core archive that has been unpacked
        path /= "meta.xml"
    suffix = path.suffix.lower()
    if not path.exists():
        raise InvalidInput(f"{path} does not exist. Check the path.")
    if suffix not in _FORMATS and not path.is_dir():
        raise InvalidInput(
            f"Elver cannot read {path} as a table. Use one of {', '.join(_FORMATS)}."
        )
    opener, _ = _FORMATS.get(suffix, _FORMATS[".parquet"])
    with _function(opener)(path, layer, setting) as source:
        if not source.rows:
            raise InvalidInput(f"{path} has no rows. Check that it was saved or exported in full.")
        yield source


def read_table(data: Data, layer: str | None = None) -> pa.Table:
    """The whole table, with numbers as numbers and any geometry as WKB."""
    with open_table(data, layer) as source:
        return pa.Table.from_batches(map(typed, source.batches()))


def read_record(data: Data, layer: str | None = None) -> FileRecord:
    """How Elver made a file or frame. Empty if it has no record."""
    if is_address(data):
        return _store(data).read_record(data)
    if not (path := path_of(data)):
        return parse_record(frames.stored_record(data), "the data frame")
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".csv", ".shp", ".geojson"):
        apart = path / FINISHED if path.is_dir() else beside(path, ".json")
        return parse_record(apart.read_bytes(), apart) if apart.exists() else NO_RECORD
    stored = None
    if suffix in _GRIDS:
        stored = _function("rasters:stored_record")(path)
    elif suffix in (".gpkg", ".fgb"):
        stored = _function("layers:stored_record")(path, layer)
    elif suffix in (".parquet", ".geoparquet", ".pq"):
        stored = (_function("parquet:footer")(path).metadata or {}).get(b"elver")
    return parse_record(stored, path) if stored else NO_RECORD


def write_table(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    if target.address:
        _store(target.address).write_table(target, map(as_it_came, batches))
        return
    _, writer = _FORMATS.get(target.path.suffix.lower(), ("", None))
    if writer is None:
        if str(target.path).startswith(TABLE):
            raise InvalidInput("A stored table's name cannot be all digits.", "Change {output}.")
        endings = ", ".join(suffix for suffix, (_, writer) in _FORMATS.items() if writer)
        raise InvalidInput(f"Elver cannot write a table to {target.path}. Use one of {endings}.")
    _function(writer)(target, map(as_it_came, batches))


def as_it_came(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Put codes back in place of their names, and blank a first column's made-up name."""
    batch = with_codes(batch)
    fields = [field.with_name("") if is_marked(field, UNNAMED) else field for field in batch.schema]
    schema = pa.schema(fields, batch.schema.metadata)
    return pa.RecordBatch.from_arrays(batch.columns, schema=schema)


def _store(address: str) -> Store:
    if is_table(address):
        return current_registry()
    module: Store = _function("s3" if address.startswith("s3") else "postgis")
    return module


def _function(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.formats.{name}")
