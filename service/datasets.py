"""Tables as they are stored."""

import io
import itertools
from collections.abc import Iterable

from google.protobuf import proto
from google.protobuf.message import DecodeError

from ..engine import limits
from ..engine.data.table import Table
from ..engine.errors import InvalidInput, InvalidTable
from ..proto import elver_pb2 as pb
from ..proto import tables
from ..proto.archive import table_bytes
from ..registry.blobs import Blob
from ..registry.registry import Registry


def to_blob(table: Table) -> Blob:
    return Blob.of(table_bytes(table))


def from_bytes(data: bytes) -> Table:
    try:
        return tables.decode(_columns(io.BytesIO(data)))
    except (DecodeError, ValueError, OverflowError) as error:
        raise InvalidTable("The stored training data cannot be read. Export it again.") from error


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
        raise InvalidInput(
            f"A table has at most {limits.MAX_COLUMNS:,} columns, and this has {columns:,}. "
            "Send only those that the model needs."
        )
