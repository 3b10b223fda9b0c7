"""Tables as they are stored."""

import io
import itertools
from collections.abc import Iterable
from typing import IO, Any

from google.protobuf import proto
from google.protobuf.message import DecodeError

from ..engine import limits
from ..engine.data.table import Table, row_count
from ..engine.errors import InvalidInput, InvalidTable
from ..proto import elver_pb2 as pb
from ..proto import tables
from ..proto.archive import table_pieces
from ..registry.blobs import Blob
from ..registry.registry import Registry

_UNREADABLE = "The stored training data cannot be read. Export it again."
_LEAST_SHARED_ROWS, _MOST_SHARED_COLUMNS = 500, 200


def to_blob(table: Table) -> Blob:
    """Shares the table's numbers. Each column is a section, where that is worth its queries."""
    if row_count(table) >= _LEAST_SHARED_ROWS and 1 < len(table) <= _MOST_SHARED_COLUMNS:
        return Blob.joining([_whole({name: column}) for name, column in table.items()])
    return _whole(table)


def _whole(table: Table) -> Blob:
    pieces = list(table_pieces(table))
    return Blob.reading(lambda: pieces)


def load(registry: Registry, data_hash: str) -> Table:
    return tables.decode(_columns(io.BytesIO(registry.versions.read(data_hash))))


def check(stored: IO[bytes]) -> None:
    """Refuses what `load` would, but holds only one column at a time."""
    names, lengths = [], set()
    for message in _columns(stored):
        names.append(message.name)
        lengths.add(row_count(tables.decode([message])))
    if len(set(names)) < len(names) or len(lengths) > 1:
        raise InvalidTable(_UNREADABLE)


def _columns(stored: Any) -> Iterable[pb.Column]:
    for count in itertools.count(1):
        try:
            column = proto.parse_length_prefixed(pb.Column, stored)
        except (DecodeError, ValueError, OverflowError) as error:
            raise InvalidTable(_UNREADABLE) from error
        if column is None:
            return
        check_width(count)
        yield column


def check_width(columns: int) -> None:
    if columns > limits.MAX_COLUMNS:
        raise InvalidInput(
            f"A table has at most {limits.MAX_COLUMNS:,} columns, and this has {columns:,}. "
            "Send only those that the model needs."
        )
