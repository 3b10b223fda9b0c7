"""Parses requests, after refusing those that would swell in memory.

Two bytes on the wire make an empty column or a label of a hundred bytes, and compression hides
even those, so a message within the size limit could take gigabytes before anything was counted.
"""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from google.protobuf import empty_pb2, message_factory
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError

from ...engine import limits
from ...engine.arrays import Array
from ...engine.errors import InvalidInput
from ..config import MIB
from ..errors import too_large
from ..handlers.uploads import check_items
from . import wire

MAX_OTHER_BYTES = 256 << 10

_MOST_COLUMN_FIELDS = 4 * limits.MAX_COLUMNS
_HEAVY_BYTES, _HEAVY_ITEMS = 4 * MIB, 200_000
_FIELD_NUMBERS = 16
# How gzip and deflate begin. No request does: as tags, they are no wire type and an unused field.
_COMPRESSED = (b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
_EITHER_HEADER = zlib.MAX_WBITS + 32

_FIELDS = {
    wire.COLUMNS: "columns test_columns inputs raw_input_contents",
    wire.BULK: "data record numbers packed_numbers packed_codes "
    "contents fp32_contents fp64_contents",
    wire.LABELS: "labels",
    wire.STRINGS: "strings bytes_contents",
    wire.INTEGERS: "bool_contents int_contents int64_contents uint_contents uint64_contents",
}
_ROLES = {name: role for role, names in _FIELDS.items() for name in names.split()}


class Parser:
    def __init__(self, kind: Descriptor, max_bytes: int) -> None:
        self._parse = message_factory.GetMessageClass(kind).FromString
        self._roles, self._inner = _layout(kind)
        holds_bulk = (self._roles != wire.OTHER).any()
        self.max_bytes = max_bytes if holds_bulk else MAX_OTHER_BYTES

    def parse(self, data: bytes, before_heavy: Callable[[], None]) -> Any:
        """`before_heavy` is called first for a message that is within the limits, but costly."""
        if data.startswith(_COMPRESSED):
            data = self._decompress(data, before_heavy)
        if len(data) > MAX_OTHER_BYTES:
            totals = self.check(data)
            items = totals[wire.LABELS] + totals[wire.STRINGS] + totals[wire.INTEGERS]
            if len(data) > _HEAVY_BYTES or items > _HEAVY_ITEMS:
                before_heavy()
        return self._parse(data)

    def check(self, data: bytes) -> list[int]:
        """Count what a message holds, and raise if that is too much."""
        _check(totals := self.count(data))
        return totals

    def count(self, data: bytes) -> list[int]:
        totals = np.zeros(wire.ROLE_COUNT, np.int64)
        stack = np.empty((len(self._roles), 2), np.int64)
        if not wire.tally(np.frombuffer(data, np.uint8), self._roles, self._inner, stack, totals):
            raise DecodeError("a field runs past the end of its message")
        return list(totals.tolist())

    def _decompress(self, data: bytes, before_heavy: Callable[[], None]) -> bytes:
        """Left to gRPC, every swollen message is copied on the one thread that all calls need."""
        whole = _inflate(data, min(_HEAVY_BYTES, self.max_bytes))
        if whole is None and self.max_bytes > _HEAVY_BYTES:
            before_heavy()
            whole = _inflate(data, self.max_bytes)
        if whole is None:
            raise too_large(
                f"Uncompressed, this message may hold {self.max_bytes >> 10:,} KiB. "
                "Send less, or send a large table through a stream."
            )
        return whole


def warm() -> None:
    """Compiles the kernel before any caller waits for it."""
    Parser(empty_pb2.Empty.DESCRIPTOR, 0).count(b"")


def _inflate(data: bytes, most: int) -> bytes | None:
    """None if that would make more than `most` bytes."""
    stream = zlib.decompressobj(_EITHER_HEADER)
    try:
        whole = stream.decompress(data, most + 1)
    except zlib.error as error:
        raise DecodeError("the compressed message is damaged") from error
    if len(whole) > most:
        return None
    if not stream.eof or stream.unused_data:
        raise DecodeError("the compressed message ends in the wrong place")
    return whole


def _check(totals: list[int]) -> None:
    if totals[wire.COLUMNS] > _MOST_COLUMN_FIELDS:
        raise InvalidInput(f"A table has at most {limits.MAX_COLUMNS:,} columns. Send fewer.")
    if totals[wire.OTHER] > MAX_OTHER_BYTES:
        raise InvalidInput(
            f"Apart from its table, a request may hold {MAX_OTHER_BYTES >> 10} KiB. "
            "Shorten its settings and options."
        )
    check_items("labels", totals[wire.LABELS])
    check_items("strings", totals[wire.STRINGS])
    check_items("integers", totals[wire.INTEGERS])


def _layout(outermost: Descriptor) -> tuple[Array, Array]:
    """The `roles` and `inner` that `wire.tally` takes."""
    kinds, roles, inner = [outermost], [], []
    for kind in kinds:  # which grows, as types are found inside
        roles.append([wire.OTHER] * _FIELD_NUMBERS)
        inner.append([0] * _FIELD_NUMBERS)
        for field in kind.fields:
            if field.name == "name" and kind is not outermost:  # a column's is part of the table
                roles[-1][field.number] = wire.BULK
            elif field.name in _ROLES:
                roles[-1][field.number] = _ROLES[field.name]
                if field.message_type:
                    inner[-1][field.number] = len(kinds)
                    kinds.append(field.message_type)
    return np.array(roles, np.int64), np.array(inner, np.int64)
