"""Dicts and data frames as the columns that Elver works on."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..engine.data.coordinates import coordinate_pairs
from ..engine.data.table import Column, Text, row_count
from ..engine.errors import InvalidTable
from .tables import EXACT_INTEGERS


def to_columns(data: Any) -> dict[str, Column]:
    """From a dict of arrays, lists or (codes, labels) pairs, or a pandas, polars or Arrow table.

    Geometry, binary and nested columns are left out. Contiguous float64 arrays are not copied.
    """
    table: dict[str, Column] = {}
    for key, values in _named(data):
        name = str(key)
        if name in table:
            raise InvalidTable(f"Two columns are called {name!r}. Rename or drop one.")
        if (column := _column(name, values)) is not None:
            table[name] = column
    row_count(table)
    return table


def factors_in(data: Any) -> list[str]:
    """The columns that are held as categories, and so are classes even if they are numbers."""
    if not (isinstance(data, Mapping) or hasattr(data, "columns")):
        return []
    return [str(name) for name, values in _named(data) if _is_category(values)]


def places_in(data: Any) -> dict[str, Column]:
    """The middle of each shape of a GeoDataFrame, as columns from which spatial folds are made."""
    bounds = getattr(getattr(data, "geometry", None), "bounds", None)
    if bounds is None or any(coordinate_pairs([*map(str, data.columns)])):
        return {}
    x, y = np.asarray(bounds).reshape(-1, 2, 2).mean(axis=1).T.copy()
    return {"centroid_x": x, "centroid_y": y}


def with_plain_categories(values: Any) -> Any:
    """The intervals that `pandas.cut` makes become their text."""
    categories = getattr(getattr(values, "dtype", None), "categories", None)
    return values.map(str, na_action="ignore") if hasattr(categories, "closed") else values


def _is_category(values: Any) -> bool:
    is_arrow = str(getattr(values, "type", "")).startswith("dictionary")
    return is_arrow or hasattr(getattr(values, "dtype", None), "categories")


def _named(data: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
        return list(data.items())  # pandas too: its Arrow form would add the index as a column
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):  # not one column or row
        import pyarrow as pa

        table = pa.table(data)
        return zip(table.column_names, table.columns, strict=True)
    raise InvalidTable(
        f"A {type(data).__name__} is not a table. "
        "Pass a dict of named columns, or a pandas, polars or Arrow table."
    )


def _column(name: str, values: Any) -> Column | None:
    if isinstance(values, Text):
        return values.checked(name)
    if isinstance(values, tuple) and len(values) == 2 and np.ndim(values[0]) == 1:
        text = Text(np.asarray(values[0]), [str(label) for label in values[1]]).checked(name)
        return Text(text.codes.astype(np.int32, copy=False), text.labels)
    if isinstance(values, list | tuple):
        kinds = set(map(type, values))
        if kinds <= {float}:
            return np.array(values, np.float64)
        if kinds <= {str, type(None)}:
            return Text.of(values)
    elif np.isscalar(values) or values is None or getattr(values, "ndim", 1) != 1:
        raise InvalidTable(f"Column {name!r} must be a list or a flat array, with a value a row.")
    elif isinstance(dtype := getattr(values, "dtype", None), np.dtype) and dtype.kind in "fbiu":
        floats = np.ascontiguousarray(values, np.float64)
        is_exact = dtype.kind in "fb" or (np.abs(floats) < EXACT_INTEGERS).all()
        if is_exact and not np.ma.is_masked(values):
            return floats
    return _through_arrow(values)


def _through_arrow(values: Any) -> Column | None:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            values = pa.array(with_plain_categories(values), from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            return _mixed(list(values))
    kind = values.type
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
        if kind == pa.string_view():  # polars' categories, which Arrow cannot unpack as they are
            kind, values = pa.string(), values.cast(pa.dictionary(pa.int32(), pa.string()))
        values = values.cast(kind)
    numeric = pa.types.is_floating(kind) or kind in (pa.bool_(), pa.null())
    if pa.types.is_integer(kind):
        ends = pc.min_max(values).as_py().values()
        numeric = all(abs(end or 0) < EXACT_INTEGERS for end in ends)
    if numeric:
        return np.asarray(values.cast(pa.float64()).to_numpy(zero_copy_only=False))
    textual = kind in (pa.string(), pa.large_string(), pa.string_view())
    spelt = (pa.types.is_integer, pa.types.is_decimal, pa.types.is_temporal)
    if not textual and not any(test(kind) for test in spelt):
        return None
    text = values.cast(pa.large_string()).dictionary_encode()
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    return Text(text.indices.fill_null(-1).to_numpy(), text.dictionary.to_pylist())


def _mixed(values: list[Any]) -> Column | None:
    """Numbers among words travel as text, so that the engine can name the stray one."""
    if not any(isinstance(value, str | numbers.Number) for value in values):
        return None
    return Text.of(str(v) if isinstance(v, str | numbers.Number) else None for v in values)
