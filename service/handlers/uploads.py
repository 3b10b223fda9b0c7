"""Tables as they arrive, in one message or several."""

import itertools
from collections.abc import Collection, Iterator
from typing import TypeVar

from ...engine import limits
from ...engine.data.table import Column, Table, Text, concatenate, row_count
from ...engine.errors import InvalidInput
from ...proto import elver_pb2 as pb
from ...proto import tables
from ..config import MIB
from ..datasets import check_width
from ..errors import too_large
from .calls import Caller, first_of

Upload = TypeVar("Upload", pb.TrainRequest, pb.EvaluateRequest)

# What holding a label or a message's column costs, beyond its bytes on the wire.
_OBJECT_BYTES = 100
# In one message. Each takes many times more memory decoded than sent.
_MOST_ITEMS = {"labels": 500_000, "strings": 2_000_000, "integers": 8_000_000}


def check_items(kind: str, count: int) -> None:
    if count > _MOST_ITEMS[kind]:
        raise too_large(
            f"A message holds at most {_MOST_ITEMS[kind]:,} {kind}, and this has {count:,}. "
            "Send smaller messages, with only the columns that the model needs."
        )


def decode(columns: Collection[pb.Column]) -> dict[str, Column]:
    check_width(len(columns))
    return tables.decode(columns)


def receive(
    requests: Iterator[Upload], caller: Caller, max_bytes: float, *fields: str
) -> tuple[Upload, list[Table]]:
    """The first message, and for each field the table that all the messages make together."""
    first = first_of(requests)
    expected = first.total_rows if first.HasField("total_rows") else None
    parts: list[list[dict[str, Column]]] = [[] for _ in fields]
    rows = size = 0
    for request in itertools.chain([first], requests):
        if request is not first and expected is None:
            raise InvalidInput("A table in several messages needs total_rows in the first.")
        for field, received in zip(fields, parts, strict=True):
            if part := decode(getattr(request, field)):
                received.append(part)
                rows += row_count(part)
                size += footprint(part)
        if max(rows, expected or 0) > limits.MAX_TRAINING_ROWS:
            raise InvalidInput(
                f"A table has at most {limits.MAX_TRAINING_ROWS:,} rows. Send fewer."
            )
        admit(size, caller, max_bytes)
    # To a server, a cancelled stream can look like one that ended.
    caller.check()
    if expected not in (None, rows):
        raise InvalidInput(
            f"{rows:,} rows arrived, but total_rows is {expected:,}. Send them again."
        )
    return first, [_join(received) for received in parts]


def _join(parts: list[dict[str, Column]]) -> Table:
    """Empties the parts as it goes, so that the table is never held twice."""
    parts = [part for part in parts if row_count(part)] or parts[:1]
    if len(parts) <= 1 or any(part.keys() != parts[0].keys() for part in parts):
        return concatenate(parts)  # which refuses parts that differ
    return {
        name: concatenate([{name: part.pop(name)} for part in parts])[name]
        for name in list(parts[0])
    }


def admit(size: int, caller: Caller, max_bytes: float) -> None:
    """The caller's upload has grown to `size` bytes."""
    if size > max_bytes:
        raise too_large(
            f"This server takes uploads of up to {max_bytes / MIB:,.0f} MiB. "
            "Send fewer rows or columns, or start it with a larger --max-upload-mb."
        )
    caller.hold(size)


def footprint(table: Table) -> int:
    labels = sum(len(column.labels) for column in table.values() if isinstance(column, Text))
    return sum(column.nbytes for column in table.values()) + _OBJECT_BYTES * (len(table) + labels)
