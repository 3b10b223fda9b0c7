"""Columns that points and lines both have, and that say which stream a point is on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.arrays import Array, Ints
from ...engine.data.columns import find_column
from ...engine.errors import InvalidInput
from ...gis.cells import is_text, trimmed
from ...gis.source import Source
from ...river.graph import NONE
from .columns import codes_of, whole_column

_LEAST_AGREEMENT = 0.8  # a column that matches a nearby line less often only shares a name


@dataclass
class StreamKeys:
    """Counts, for each point and each line near it, the keys in which they agree."""

    points: Source | pa.Table
    lines: Source
    coordinates: Sequence[str]
    used: list[str] = field(default_factory=list)  # the keys that told some lines apart

    def __call__(self, nearby: Ints) -> Array:
        shared, found = np.zeros(nearby.shape, np.int32), nearby != NONE
        for name in self.points.schema.names:
            column = find_column(name, self.lines.schema.names)
            if column is None or name in self.coordinates:
                continue
            stated = _keys(self.points, name)
            if stated is None or (mapped := _keys(self.lines, column)) is None:
                continue
            of_points, of_lines = codes_of(stated, mapped.take(np.maximum(nearby, 0).ravel()))
            known = (of_points != NONE) & found[:, 0]
            agree = found & known[:, None] & (of_lines.reshape(nearby.shape) == of_points[:, None])
            matched = agree.any(axis=1)
            if matched.sum() >= _LEAST_AGREEMENT * known.sum() and (agree != found)[matched].any():
                shared += agree
                self.used.append(name)
        return shared


def _keys(table: Source | pa.Table, name: str) -> pa.Array | None:
    """Read a column of stream keys. None if it holds neither words nor whole numbers."""
    kind = table.schema.field(name).type
    if not (is_text(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return None
    try:
        values = whole_column(table, name) if isinstance(table, Source) else table[name]
    except InvalidInput:  # numbers whose separators are in doubt
        return None
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    if is_text(values.type):
        return trimmed(values.cast(pa.string()))
    if pa.types.is_floating(values.type) and pc.any(pc.less(pc.floor(values), values)).as_py():
        return None
    return values
