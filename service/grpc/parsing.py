"""Parses requests, after refusing those that would swell in memory.

Two bytes on the wire make an empty column of a hundred bytes, so a message within the size limit
could take gigabytes before its columns were counted.
"""

from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError

from ...engine import limits
from ...engine.errors import InvalidInput

MAX_SMALL_FIELD_BYTES = 256 << 10

_BULK_FIELDS = ("columns", "test_columns", "data", "inputs", "raw_input_contents")
_MOST_FIELDS = 4 * limits.MAX_COLUMNS
_VARINT, _FIXED64, _LENGTH_DELIMITED, _FIXED32 = 0, 1, 2, 5


def parser(kind: Descriptor) -> Callable[[bytes], Any]:
    parse = message_factory.GetMessageClass(kind).FromString
    bulk = {field.number for field in kind.fields if field.name in _BULK_FIELDS}

    def checked(data: bytes) -> Any:
        if len(data) > MAX_SMALL_FIELD_BYTES:
            _check(data, bulk)
        return parse(data)

    return checked


def _check(data: bytes, bulk: set[int]) -> None:
    small = 0
    for count, (number, size) in enumerate(_fields(data), 1):
        if count > _MOST_FIELDS:
            raise InvalidInput(f"A table has at most {limits.MAX_COLUMNS:,} columns. Send fewer.")
        small += 0 if number in bulk else size
    if small > MAX_SMALL_FIELD_BYTES:
        raise InvalidInput(
            f"Apart from its table, a request may hold {MAX_SMALL_FIELD_BYTES >> 10} KiB. "
            "Shorten its settings and options."
        )


def _fields(data: bytes) -> Iterator[tuple[int, int]]:
    """The number and size of each outermost field."""
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        size = {_FIXED64: 8, _FIXED32: 4}.get(tag & 7, 0)
        if tag & 7 == _LENGTH_DELIMITED:
            size, at = _varint(data, at)
        elif tag & 7 == _VARINT:
            _, at = _varint(data, at)
        yield tag >> 3, size
        at += size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise DecodeError("unfinished varint")
