"""Tables as they are uploaded, and as they are stored."""

import io
import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from google.protobuf import proto
from google.protobuf.message import DecodeError

from ..engine import limits
from ..engine.errors import InputError
from ..proto import elver_pb2 as pb
from ..proto import tables
from ..proto.tables import Table, TableError
from ..registry.blobs import Blob
from ..registry.registry import Registry
from .calls import Caller, first_of
from .config import MIB
from .errors import too_large

Upload = TypeVar("Upload", pb.TrainRequest, pb.EvaluateRequest)

# What holding a label or a message's column costs, beyond its bytes on the wire.
_OBJECT_BYTES = 100


def decode(columns: Collection[pb.Column]) -> Table:
    check_width(len(columns))
    return tables.decode(columns)


def receive(
    requests: Iterator[Upload], caller: Caller, max_bytes: float, *fields: str
) -> tuple[Upload, list[Table]]:
    """The first message, and for each field the table that all the messages make together."""
    first = first_of(requests)
    expected = first.total_rows if first.HasField("total_rows") else None
    parts: list[list[Table]] = [[] for _ in fields]
    rows = size = 0
    for request in itertools.chain([first], requests):
        if request is not first and expected is None:
            raise InputError("A table in several messages needs total_rows in the first.")
        for field, received in zip(fields, parts, strict=True):
            if part := decode(getattr(request, field)):
                received.append(part)
                rows += tables.row_count(part)
                size += _footprint(part)
        if max(rows, expected or 0) > limits.MAX_TRAINING_ROWS:
            raise InputError(f"A table has at most {limits.MAX_TRAINING_ROWS:,} rows. Send fewer.")
        check_upload(size, max_bytes)
    # To a server, a cancelled stream can look like one that ended.
    caller.check()
    if expected not in (None, rows):
        raise InputError(f"{rows:,} rows arrived, but total_rows is {expected:,}. Send them again.")
    return first, [tables.concatenate(received) for received in parts]


def check_upload(size: int, max_bytes: float) -> None:
    if size > max_bytes:
        raise too_large(
            f"This server takes uploads of up to {max_bytes / MIB:,.0f} MiB. "
            "Send fewer rows or columns, or start it with a larger --max-upload-mb."
        )


def to_blob(table: Table) -> Blob:
    """Length-prefixed Column messages. Equal tables give equal bytes, however they were sent."""
    stored = io.BytesIO()
    for name, column in table.items():
        holder = pb.TrainRequest()
        settled = tables.in_label_order(column) if isinstance(column, tuple) else column
        tables.encode({name: settled}, holder.columns)
        proto.serialize_length_prefixed(holder.columns[0], stored)
    return Blob.of(stored.getvalue())


def from_bytes(data: bytes) -> Table:
    try:
        return tables.decode(_columns(io.BytesIO(data)))
    except (DecodeError, ValueError, OverflowError) as error:
        raise TableError("The stored training data cannot be read. Export it again.") from error


def load(registry: Registry, data_hash: str) -> Table:
    return from_bytes(registry.versions.read(data_hash))


def _columns(stored: io.BytesIO) -> Iterable[pb.Column]:
    for count in itertools.count(1):
        column = proto.parse_length_prefixed(pb.Column, stored)
        if column is None:
            return
        check_width(count)
        yield column


def check_width(columns: int) -> None:
    if columns > limits.MAX_COLUMNS:
        raise InputError(
            f"A table has at most {limits.MAX_COLUMNS:,} columns, and this has {columns:,}. "
            "Send only those that the model needs."
        )


def _footprint(table: Table) -> int:
    labels = sum(len(column[1]) for column in table.values() if isinstance(column, tuple))
    return sum(map(tables.byte_count, table.values())) + _OBJECT_BYTES * (len(table) + labels)
