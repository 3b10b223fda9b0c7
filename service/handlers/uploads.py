"""Tables as they arrive, in one message or several."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import TypeVar

import numpy as np

from ...engine import limits
from ...engine.data.table import Column, Table, Text, concatenate, row_count, take
from ...engine.errors import InvalidInput
from ...proto import elver_pb2 as pb
from ...proto import tables
from ..config import MIB
from ..datasets import check_width
from ..errors import too_large
from .calls import Caller, first_of

Upload = TypeVar("Upload", pb.TrainRequest, pb.EvaluateRequest, pb.ScoreRequest)

# What holding a label or a message's column costs, beyond its bytes on the wire.
_OBJECT_BYTES = 100
# What checking or evaluating a table takes beside the table itself, as measured.
_WORKING_BYTES_A_ROW, _WORKING_BYTES_A_TEXT_CELL = 100, 12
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
    arriving = [_Arriving() for _ in fields]
    rows = size = working = 0
    for request in itertools.chain([first], requests):
        if request is not first and expected is None:
            raise InvalidInput("A table in several messages needs total_rows in the first.")
        for field, table in zip(fields, arriving, strict=True):
            if part := decode(getattr(request, field)):
                table.add(part)
                rows += row_count(part)
                size += footprint(part)
                working += working_bytes(part)
        if max(rows, expected or 0) > limits.MAX_TRAINING_ROWS:
            raise InvalidInput(
                f"A table has at most {limits.MAX_TRAINING_ROWS:,} rows. Send fewer."
            )
        admit(size, caller, max_bytes, working)
    # To a server, a cancelled stream can look like one that ended.
    caller.check()
    if expected not in (None, rows):
        raise InvalidInput(
            f"{rows:,} rows arrived, but total_rows is {expected:,}. Send them again."
        )
    return first, [table.whole() for table in arriving]


class _Arriving:
    """A table that comes in parts. Each column of numbers grows in place, to be held only once."""

    def __init__(self) -> None:
        self._first_row: Table = {}
        self._numbers: dict[str, bytearray] = defaultdict(bytearray)
        self._texts: list[Table] = []

    def add(self, part: Table) -> None:
        # Joining them refuses a part whose columns differ from those before.
        rows = [self._first_row, take(part, slice(1))] if self._first_row else [part]
        self._first_row = take(concatenate(rows), slice(1))
        texts = {}
        for name, column in part.items():
            if isinstance(column, Text):
                texts[name] = column
            else:
                self._numbers[name].extend(column.data)
        self._texts.append(texts)

    def whole(self) -> Table:
        numbers = {name: np.frombuffer(data, tables.NUMBER) for name, data in self._numbers.items()}
        columns = {**numbers, **concatenate(self._texts)}
        return {name: columns[name] for name in self._first_row}


def admit(size: int, caller: Caller, max_bytes: float, working: int = 0) -> None:
    """The caller's upload has grown to `size` bytes, and using it will take `working` more.

    Those count against other uploads, but one that is alone is judged by its size.
    """
    if size > max_bytes:
        raise too_large(
            f"This server takes uploads of up to {max_bytes / MIB:,.0f} MiB. "
            "Send fewer rows or columns, or start it with a larger --max-upload-mb."
        )
    caller.hold(int(min(size + working, max_bytes)))


def working_bytes(table: Table) -> int:
    texts = sum(isinstance(column, Text) for column in table.values())
    return row_count(table) * (_WORKING_BYTES_A_ROW + _WORKING_BYTES_A_TEXT_CELL * texts)


def footprint(table: Table) -> int:
    labels = sum(len(column.labels) for column in table.values() if isinstance(column, Text))
    return sum(column.nbytes for column in table.values()) + _OBJECT_BYTES * (len(table) + labels)
