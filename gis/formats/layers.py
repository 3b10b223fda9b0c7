"""GeoPackage, shapefile and FlatGeobuf layers in and out, and any other layer in, through GDAL."""

import json
import re
import shutil
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import CRSError, DataLayerError, DataSourceError

from ...engine.arrays import Json
from ...engine.errors import InvalidInput
from ..cells import typed
from ..geometry import Geometry, geometry_of, required_geometry, shapes_of, with_geometry
from ..output import beside, complete, peek, raising_behind, record_beside
from ..source import ASCENDING, FEATURE_ID, Source, Target, batch_rows, choose_layer, free_name
from ..styling.qgis import STYLE_TABLE, store_styles

_SHAPEFILE = "ESRI Shapefile"
_SHAPEFILE_NAME_BYTES = 10
_MEASURED = r"Measured .* Original type '(.*?)'"
# GDAL has none of these types, and would round the first to a double.
_TYPES = {pa.uint64(): pa.int64(), pa.string_view(): pa.string(), pa.null(): pa.string()}
_OPTIONS = {
    _SHAPEFILE: {"RESIZE": "YES"},
    "FlatGeobuf": {"SPATIAL_INDEX": "NO"},  # an index would reorder the rows
}


# GDAL's quicker reader of FlatGeobuf returns a damaged array where a geometry is null.
pyogrio.set_gdal_config_options({"OGR_FLATGEOBUF_STREAM_BASE_IMPL": True})
# Untrue of a layer read as Arrow, which keeps its measures.
warnings.filterwarnings("ignore", _MEASURED)


@contextmanager
def open_layer(path: Path, layer: str | None, setting: str) -> Iterator[Source]:
    with _refusing(f"{path} cannot be read", "Export it again."):
        info = _layer_info(path, _chosen(path, layer, setting))
        id_name = _feature_id(path, info)
        options = {"layer": info["layer_name"], "use_pyarrow": True, "return_fids": bool(id_name)}
        if info["driver"] == _SHAPEFILE and info["encoding"] != "UTF-8":
            options["encoding"] = info["encoding"]
        with pyogrio.open_arrow(path, **options) as (_, reader):
            schema = reader.schema
    if id_name:
        order = ASCENDING if info["fid_column"] else b"any"
        schema = schema.set(0, pa.field(id_name, pa.int64(), metadata={FEATURE_ID: order}))
    if info["geometry_type"]:
        column = info["geometry_name"] or "wkb_geometry"
        schema = schema.set(schema.get_field_index(column), pa.field(column, pa.binary()))
        schema = with_geometry(schema, Geometry(column, info["geometry_type"], info["crs"]))

    def read(wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with (
            _refusing(f"{path} cannot be read", "Export it again."),
            # Lines weigh more than numbers.
            pyogrio.open_arrow(path, batch_size=batch_rows(len(schema) + 100), **options) as opened,
        ):
            yield from (batch.rename_columns(schema.names) for batch in opened[1])

    yield Source(schema, info["features"], read)


def write_geopackage(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    """Adds a layer, or replaces one that Elver wrote. The file's other layers are kept."""
    layer, before = target.layer or target.path.stem, _state(target.path)
    with complete(target.path) as path:
        if target.path.exists():
            _check_replaceable(target.path, layer)
            shutil.copy(target.path, path)
        store_styles(path, layer, _write(path, "GPKG", target, batches))
        if _state(target.path) != before:
            raise RuntimeError(f"{target.path} was changed during scoring. Run the command again.")


def write_shapefile(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    if target.path.suffix != ".shp":
        raise InvalidInput(f"Write the ending of {target.path} as .shp, in lower case.")
    with complete(target.path) as path:
        record_beside(path, _write(path, _SHAPEFILE, target, batches))
        for stale in (".prj", ".qix", ".sbn", ".sbx"):
            target.path.with_suffix(stale).unlink(missing_ok=True)


def write_flatgeobuf(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    with complete(target.path) as path:
        _write(path, "FlatGeobuf", target, map(_flat_if_mixed, batches))


def stored_record(path: Path, layer: str | None) -> Json:
    notes = pyogrio.read_info(path, layer=_chosen(path, layer, "layer"))["layer_metadata"] or {}
    record: Json = json.loads(notes.get("elver", "{}"))
    return record


def _write(path: Path, driver: str, target: Target, batches: Iterable[pa.RecordBatch]) -> Json:
    schema, rest = peek(map(typed, batches))
    geometry = geometry_of(schema) if driver == "GPKG" else required_geometry(schema)
    # These formats take names that differ only in case for one column.
    taken: set[str] = set()
    width = _SHAPEFILE_NAME_BYTES if driver == _SHAPEFILE else None
    names = {name: free_name(name or "row", taken, width) for name in schema.names}
    shape = geometry and names[geometry.column]
    renamed = {old: new for old, new in names.items() if new not in (old, shape)}
    if renamed:
        pairs = ", ".join(f"{old or 'the first column'} as {new}" for old, new in renamed.items())
        target.notices.append(f"To fit the format, wrote {pairs}.")
    record = {**target.record, **({"written_as": renamed} if renamed else {})}

    stored = pa.schema(
        f.with_name(names[f.name]).with_type(_TYPES.get(f.type, f.type)) for f in schema
    )
    options = _OPTIONS.get(driver, {})
    if driver == "GPKG":
        ids = [names[f.name] for f in schema if (f.metadata or {}).get(FEATURE_ID) == ASCENDING]
        options = {"FID": ids[0] if ids else free_name("fid", taken), "GEOMETRY_NAME": shape or ""}
    with (
        _refusing(f"{target.path} cannot hold this table", "Write .gpkg or .parquet instead."),
        raising_behind(batch.rename_columns(stored.names).cast(stored) for batch in rest) as rows,
        warnings.catch_warnings(record=True) as complaints,
    ):
        warnings.simplefilter("always", RuntimeWarning)
        pyogrio.write_arrow(
            rows,
            path,
            target.layer or target.path.stem,
            driver,
            geometry_name=shape,
            geometry_type=geometry and geometry.kind,
            crs=geometry and geometry.crs,
            encoding="UTF-8",
            layer_metadata={"elver": json.dumps(record)} if target.record else None,
            layer_options=options,
        )
        for complaint in complaints:
            if re.search("truncated|not successfully written", str(complaint.message)):
                raise DataLayerError(complaint.message)
    target.notices.extend(dict.fromkeys(str(complaint.message) for complaint in complaints[:5]))
    return record


def _chosen(path: Path, layer: str | None, setting: str) -> str:
    names = [name for name, _ in pyogrio.list_layers(path) if name != STYLE_TABLE]
    return choose_layer(path, names, layer, setting)


def _layer_info(path: Path, layer: str) -> Json:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        info: Json = pyogrio.read_info(path, layer=layer, force_feature_count=True)
    for warning in caught:  # the only place where pyogrio tells a measured layer's own type
        if measured := re.match(_MEASURED, str(warning.message)):
            info["geometry_type"] = measured[1]
    if info["driver"] == _SHAPEFILE and info["geometry_type"]:
        # A shapefile of lines may mix single and multiple ones, which other formats must be told.
        query = 'SELECT DISTINCT OGR_GEOMETRY FROM "{}"'.format(layer.replace('"', '\\"'))
        kinds = pyogrio.read_arrow(path, sql=query)[1][0].to_pylist()
        if {"MULTILINESTRING", "MULTIPOLYGON"} & set(kinds):
            info["geometry_type"] = "Unknown"
    return info


def _feature_id(path: Path, info: Json) -> str | None:
    """The name for the layer's row numbers, where they are stored and not already a column."""
    name: str = info["fid_column"]
    if info["driver"] == "GeoJSON" and not name:
        first = pyogrio.read_bounds(path, max_features=100)[0].tolist()
        name = "" if first == list(range(len(first))) else "id"
    return name if name and name not in info["fields"] else None


def _flat_if_mixed(batch: pa.RecordBatch) -> pa.RecordBatch:
    """GDAL would drop the heights and measures of a FlatGeobuf layer of mixed kinds unasked."""
    geometry = required_geometry(batch.schema)
    if geometry.kind == "Unknown":
        shapes = shapes_of(batch[geometry.column])
        if (shapely.get_coordinate_dimension(shapes) > 2).any():
            raise InvalidInput(
                "FlatGeobuf would lose this layer's heights or measures. Write .gpkg."
            )
    return batch


def _check_replaceable(path: Path, layer: str) -> None:
    if beside(path, "-wal").exists():
        raise InvalidInput(
            f"{path} is open in another program.", "Close it, or choose another {output}."
        )
    with _refusing(f"{path} exists and cannot be read", "Remove it, or choose another {output}."):
        for name, _ in pyogrio.list_layers(path):
            if name.lower() == layer.lower() and not stored_record(path, name):
                raise InvalidInput(
                    f"{path} already has a layer {name!r} that Elver did not write.",
                    "Choose another name with {output_layer}, or another {output}.",
                )


def _state(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


@contextmanager
def _refusing(problem: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (CRSError, DataLayerError, DataSourceError, pa.ArrowInvalid) as error:
        raise InvalidInput(f"{problem} ({error}).", advice) from None
