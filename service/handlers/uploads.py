"""Tables as they arrive, in one message or several."""

import itertools
from collections.abc import Collection, Iterator
from typing import TypeVar

from ...engine import limits
from ...engine.data.table import Table, Text, concatenate, row_count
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
            raise InvalidInput("A table in several messages needs total_rows in the first.")
        for field, received in zip(fields, parts, strict=True):
            if part := decode(getattr(request, field)):
                received.append(part)
                rows += row_count(part)
                size += _footprint(part)
        if max(rows, expected or 0) > limits.MAX_TRAINING_ROWS:
            raise InvalidInput(
                f"A table has at most {limits.MAX_TRAINING_ROWS:,} rows. Send fewer."
            )
        check_upload(size, max_bytes)
    # To a server, a cancelled stream can look like one that ended.
    caller.check()
    if expected not in (None, rows):
        raise InvalidInput(
            f"{rows:,} rows arrived, but total_rows is {expected:,}. Send them again."
        )
    return first, [concatenate(received) for received in parts]


def check_upload(size: int, max_bytes: float) -> None:
    if size > max_bytes:
        raise too_large(
            f"This server takes uploads of up to {max_bytes / MIB:,.0f} MiB. "
            "Send fewer rows or columns, or start it with a larger --max-upload-mb."
        )


def _footprint(table: Table) -> int:
    labels = sum(len(column.labels) for column in table.values() if isinstance(column, Text))
    return sum(column.nbytes for column in table.values()) + _OBJECT_BYTES * (len(table) + labels)
