"""pandas, GeoPandas, polars and Arrow tables. None of the first three is ever imported."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from ...engine.errors import InvalidInput, InvalidTable
from ...proto.columns import with_plain_categories
from ..geometry import Geometry, with_geometry
from ..records import FileRecord
from ..source import FEATURE_ID, Frame, Source, batch_rows


def open_frame(frame: Any) -> Source:
    try:
        table = _from_pandas(frame) if _is_pandas(frame) else _as_arrow(frame)
    except (pa.ArrowException, TypeError, ValueError, AttributeError) as error:
        raise InvalidTable(
            f"This {type(frame).__name__} is not a table ({error}). Give a path, or a pandas, "
            "GeoPandas, polars or Arrow table."
        ) from None
    if len(set(table.column_names)) < table.num_columns:
        raise InvalidTable("Two of the data frame's columns have one name. Rename or drop one.")
    if not table.num_rows:
        raise InvalidInput("The data frame has no rows.")

    def read(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        yield from table.select(names).to_batches(batch_rows(len(names)))

    return Source(table.schema, table.num_rows, read)


def extended(frame: Any, added: pa.Table, record: FileRecord) -> Frame:
    """A copy of the frame with more columns, row for row, and the record where it can hold one."""
    if _is_pandas(frame):
        copy = frame.copy()
        for name, column in zip(added.column_names, added.columns, strict=True):
            # pandas holds integers with gaps as floats, which would round a long id.
            is_long = column.type == pa.int64() and (pc.max(column).as_py() or 0) > 2**53
            values = column.to_pandas(integer_object_nulls=is_long)
            copy[name] = values.array  # by position: an index may repeat, or have gaps
        copy.attrs = {**frame.attrs, "elver": record}
        return cast(Frame, copy)
    if hasattr(frame, "hstack"):  # polars
        return cast(Frame, frame.hstack(type(frame)(added)))
    table = pa.table(frame)
    for field, values in zip(added.schema, added.columns, strict=True):
        table = table.append_column(field, values)
    return with_record(table, record)


def with_record(table: pa.Table, record: FileRecord) -> Frame:
    kept = {**(table.schema.metadata or {}), b"elver": json.dumps(record)}
    return cast(Frame, table.replace_schema_metadata(kept))


def stored_record(frame: Any) -> Any:
    """The JSON of a frame's record, or its text."""
    if isinstance(frame, pa.Table):
        return (frame.schema.metadata or {}).get(b"elver", {})
    return frame.attrs.get("elver", {}) if _is_pandas(frame) else {}


def _is_pandas(frame: Any) -> bool:
    return hasattr(frame, "iloc") and hasattr(frame, "columns")


def _as_arrow(frame: Any) -> pa.Table:
    # Asked for it so, polars avoids string views, which Arrow cannot filter.
    return frame.to_arrow() if hasattr(frame, "hstack") else pa.table(frame)


def _from_pandas(frame: Any) -> pa.Table:
    columns = [_pandas_column(values) for _, values in frame.items()]
    table = pa.table(columns, [str(name) for name in frame.columns])
    if isinstance(name := frame.index.name, str) and name not in table.column_names:
        ids = _pandas_column(frame.index.to_series())
        table = table.add_column(0, pa.field(name, ids.type, metadata={FEATURE_ID: b"any"}), ids)
    if not (column := getattr(frame, "active_geometry_name", None)):
        return table
    kinds = frame.geom_type.dropna().unique()
    kind = kinds[0] + (" Z" if frame.has_z.any() else "") if len(kinds) == 1 else "Unknown"
    geometry = Geometry(column, kind, frame.crs and frame.crs.to_wkt())
    return pa.table(table.columns, schema=with_geometry(table.schema, geometry))


def _pandas_column(values: Any) -> pa.Array:
    if values.dtype.name == "geometry":
        import shapely

        return pa.array(shapely.to_wkb(values.to_numpy(), flavor="iso"), pa.binary())
    try:
        return pa.array(with_plain_categories(values), from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers among words
        return pa.array(values.map(str, na_action="ignore"), pa.string(), from_pandas=True)
