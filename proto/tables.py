"""Tables to and from Column messages."""

from collections.abc import Iterable, Sequence

import numpy as np
from google.protobuf.internal.containers import RepeatedCompositeFieldContainer
from numpy.typing import DTypeLike

from ..engine.arrays import Array
from ..engine.data.table import Column, Table, Text, row_count, take
from ..engine.errors import InvalidTable
from . import elver_pb2 as pb

# Well under the 4 MiB that gRPC accepts by default.
CHUNK_BYTES = 1 << 20
# Past this a float cannot hold every integer, so such a column travels as text.
EXACT_INTEGERS = 2**53

NUMBER = np.dtype("<f8")
CODE = np.dtype("<i4")
_VALUES_AT_ONCE = 1 << 16


def decode(messages: Iterable[pb.Column]) -> dict[str, Column]:
    """Packed columns come back as read-only arrays."""
    table: dict[str, Column] = {}
    for message in messages:
        name = message.name
        if name in table:
            raise InvalidTable(f"Column {name!r:.80} is given twice. Keep one of them.")
        table[name] = _decode(name, message)
    row_count(table)
    return table


def _decode(name: str, message: pb.Column) -> Column:
    numbers, strings = message.numbers, message.strings
    packed, codes = message.packed_numbers, message.packed_codes
    if not (numbers or strings or codes or len(packed) % NUMBER.itemsize):  # the commonest, first
        return np.frombuffer(packed, NUMBER)
    if bool(numbers) + bool(strings) + bool(packed) + bool(codes) > 1:
        raise InvalidTable(
            f"Column {name!r:.80} comes in two forms. "
            "Fill only one of numbers, strings, packed_numbers and packed_codes."
        )
    if numbers:
        return as_array(numbers, NUMBER)
    if strings:
        return Text.of(strings)
    if len(packed) % NUMBER.itemsize or len(codes) % CODE.itemsize:
        raise InvalidTable(
            f"Column {name!r:.80} ends part-way through a value. "
            "Pack numbers in 8 bytes each and codes in 4."
        )
    return Text(np.frombuffer(codes, CODE), message.labels[:]).checked(name)


def as_array(values: Sequence[float], dtype: DTypeLike) -> Array:
    """A repeated field. A long one goes in runs, since each value becomes an object on the way."""
    if len(values) <= _VALUES_AT_ONCE:
        return np.array(values[:], dtype)
    starts = range(0, len(values), _VALUES_AT_ONCE)
    return np.concatenate([np.array(values[at : at + _VALUES_AT_ONCE], dtype) for at in starts])


def encode(
    table: Table, into: RepeatedCompositeFieldContainer[pb.Column], packed: bool = True
) -> None:
    """Fills a message's field in place, which saves a copy of each column."""
    for name, column in table.items():
        if not isinstance(column, Text):
            if packed:
                into.add(name=name, packed_numbers=column.astype(NUMBER, copy=False).tobytes())
            else:
                into.add(name=name, numbers=column.tolist())
        elif packed:
            codes = column.codes.astype(CODE, copy=False).tobytes()
            into.add(name=name, packed_codes=codes, labels=column.labels)
        else:
            into.add(name=name, strings=column.tolist())


def split(table: Table, least_rows: int = 1) -> list[Table]:
    """Runs of rows that fill about CHUNK_BYTES each; at least one, even of an empty table.

    To have `least_rows`, a run may be up to three times as large.
    """
    rows = row_count(table)
    size = sum(column.nbytes for column in table.values())
    fitting = rows * CHUNK_BYTES // max(size, 1)
    step = max(1, fitting, min(least_rows, 3 * fitting))
    if rows <= step:
        return [table]
    return [take(table, slice(start, start + step)) for start in range(0, rows, step)]
