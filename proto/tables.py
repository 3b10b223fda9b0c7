"""Tables to and from Column messages."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from google.protobuf.internal.containers import RepeatedCompositeFieldContainer
from numpy.typing import NDArray

from . import elver_pb2 as pb

# The engine's own types, which this layer may not import. Text is codes into labels; -1 is missing.
Text: TypeAlias = tuple[NDArray[np.int32], Sequence[str]]
Column: TypeAlias = NDArray[np.float64] | Text
Table: TypeAlias = Mapping[str, Column]

# Well under the 4 MiB that gRPC accepts by default.
CHUNK_BYTES = 1 << 20
# Past this a float cannot hold every integer, so such a column travels as text.
EXACT_INTEGERS = 2**53

_NUMBER = np.dtype("<f8")
_CODE = np.dtype("<i4")


class TableError(ValueError):
    """A table is malformed."""


def length(column: Column) -> int:
    return len(column[0] if isinstance(column, tuple) else column)


def row_count(table: Table) -> int:
    return length(next(iter(table.values()))) if table else 0


def check_lengths(table: Table) -> None:
    rows = row_count(table)
    for name, column in table.items():
        if len(column[0] if isinstance(column, tuple) else column) != rows:
            raise TableError(
                f"Column {name!r:.80} has {length(column):,} rows, but {next(iter(table))!r:.80} "
                f"has {rows:,}. Give every column one value for each row."
            )


def as_text(strings: Iterable[str | None]) -> Text:
    positions: dict[str, int] = {}
    codes = [positions.setdefault(string, len(positions)) if string else -1 for string in strings]
    return np.array(codes, _CODE), list(positions)


def as_strings(text: Text) -> list[str]:
    codes, labels = text
    return [labels[code] if code >= 0 else "" for code in codes.tolist()]


def check_codes(name: str, codes: NDArray[Any], labels: Sequence[str]) -> None:
    # argmin has a tenth of min's overhead, which counts in a one-row prediction.
    if len(codes) and not (codes[codes.argmin()] >= -1 and codes[codes.argmax()] < len(labels)):
        raise TableError(
            f"Column {name!r:.80} has a code outside its {len(labels):,} labels. "
            "Number them from 0, and use -1 for missing."
        )


def decode(messages: Iterable[pb.Column]) -> dict[str, Column]:
    """Packed columns come back as read-only arrays."""
    table: dict[str, Column] = {}
    for message in messages:
        name = message.name
        if name in table:
            raise TableError(f"Column {name!r:.80} is given twice. Keep one of them.")
        table[name] = _decode(name, message)
    check_lengths(table)
    return table


def _decode(name: str, message: pb.Column) -> Column:
    numbers, strings = message.numbers, message.strings
    packed, codes = message.packed_numbers, message.packed_codes
    if bool(numbers) + bool(strings) + bool(packed) + bool(codes) > 1:
        raise TableError(
            f"Column {name!r:.80} comes in two forms. "
            "Fill only one of numbers, strings, packed_numbers and packed_codes."
        )
    if numbers:
        return np.array(numbers[:])
    if strings:
        return as_text(strings)
    if len(packed) % _NUMBER.itemsize or len(codes) % _CODE.itemsize:
        raise TableError(
            f"Column {name!r:.80} ends part-way through a value. "
            "Pack numbers in 8 bytes each and codes in 4."
        )
    if not codes:
        return np.frombuffer(packed, _NUMBER)
    text = np.frombuffer(codes, _CODE), message.labels[:]
    check_codes(name, *text)
    return text


def encode(
    table: Table, into: RepeatedCompositeFieldContainer[pb.Column], packed: bool = True
) -> None:
    """Fills a message's field in place, which saves a copy of each column."""
    for name, column in table.items():
        if not isinstance(column, tuple):
            if packed:
                into.add(name=name, packed_numbers=column.astype(_NUMBER, copy=False).tobytes())
            else:
                into.add(name=name, numbers=column.tolist())
        elif packed:
            codes = column[0].astype(_CODE, copy=False).tobytes()
            into.add(name=name, packed_codes=codes, labels=column[1])
        else:
            into.add(name=name, strings=as_strings(column))


def take(table: Table, rows: slice | NDArray[Any]) -> dict[str, Column]:
    """Some rows, without the labels of the rest where those would outnumber the rows."""
    taken: dict[str, Column] = {}
    for name, column in table.items():
        if isinstance(column, tuple):
            text = column[0][rows], column[1]
            taken[name] = in_label_order(text) if len(text[1]) > len(text[0]) else text
        else:
            taken[name] = column[rows]
    return taken


def in_label_order(text: Text) -> Text:
    """The one way to write these values: only the labels in use, each once, sorted."""
    used, positions = np.unique(text[0], return_inverse=True)
    names = as_strings((used, text[1]))
    labels = sorted(set(names) - {""})
    codes = {label: code for code, label in enumerate(labels)}
    return np.array([codes.get(name, -1) for name in names], _CODE)[positions], labels


def split(table: Table) -> list[Table]:
    """Runs of rows that fill about CHUNK_BYTES each; at least one, even of an empty table."""
    rows = row_count(table)
    size = sum(map(byte_count, table.values()))
    if size <= CHUNK_BYTES or rows <= 1:
        return [table]
    step = max(1, rows * CHUNK_BYTES // size)
    return [take(table, slice(start, start + step)) for start in range(0, rows, step)]


def byte_count(column: Column) -> int:
    if isinstance(column, tuple):
        return column[0].nbytes + sum(map(len, column[1]))
    return column.nbytes


def concatenate(parts: Sequence[Table]) -> Table:
    parts = [part for part in parts if row_count(part)] or parts[:1]
    if len(parts) <= 1:
        return parts[0] if parts else {}
    if any(part.keys() != parts[0].keys() for part in parts):
        raise TableError("The messages of one table name different columns. Send all in each.")
    return {name: _join(name, [part[name] for part in parts]) for name in parts[0]}


def _join(name: str, parts: list[Column]) -> Column:
    numbers = [part for part in parts if not isinstance(part, tuple)]
    texts = [part for part in parts if isinstance(part, tuple)]
    if numbers and texts:
        raise TableError(
            f"Column {name!r:.80} is numbers in one message and text in another. Use one form."
        )
    if numbers:
        return np.concatenate(numbers)
    positions: dict[str, int] = {}
    joined = []
    for codes, labels in texts:
        moved = [positions.setdefault(label, len(positions)) for label in labels]
        joined.append(np.array([*moved, -1], _CODE)[codes])
    return np.concatenate(joined), list(positions)
