"""From a file's columns to the ones a model reads."""

from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa

from ..client import to_columns
from ..engine.arrays import Column
from ..engine.columns import find_column, require_column


def renamed(names: Sequence[str], rename: Mapping[str, str]) -> dict[str, str]:
    """The file's name for each column, by the name that it goes by after `--rename`."""
    new = {require_column(old, names, "--rename"): name for old, name in rename.items()}
    replaced = set(found(new.values(), names))
    return {new.get(name, name): name for name in names if name in new or name not in replaced}


def found(names: Iterable[str], available: Sequence[str]) -> list[str]:
    matches = (find_column(name, available) for name in names)
    return [match for match in matches if match is not None]


def model_columns(table: pa.Table | pa.RecordBatch) -> dict[str, Column]:
    """Single precision is read as the decimal it prints as: 18.3, and not 18.2999992.

    A cut between 18.2 and 18.4 would otherwise part a raster's cell from the same in a table.
    """
    for index, column in enumerate(table.schema):
        if column.type == pa.float32():
            decimals = table.column(index).cast(pa.string()).cast(pa.float64())
            table = table.set_column(index, column.name, decimals)
    return dict(to_columns(table))
