"""A version as one file: a zip of a manifest, the model's bytes and its training data."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator

import numpy as np

from ..engine.arrays import Json
from ..engine.data.table import Column, Table, Text
from . import elver_pb2 as pb
from .tables import CODE, NUMBER

FORMAT = 1

_LENGTH_DELIMITED = 2  # protobuf's wire type


def table_bytes(table: Table) -> bytes:
    return b"".join(table_pieces(table))


def table_pieces(table: Table) -> Iterator[bytes | memoryview]:
    """Length-prefixed Column messages. Equal tables give equal bytes, however they were sent."""
    for name, column in table.items():
        pieces = _column_pieces(name, column)
        yield _varint(sum(map(len, pieces)))
        yield from pieces


def _column_pieces(name: str, column: Column) -> list[bytes | memoryview]:
    """What protobuf would write, but with a view of the values where it would make three copies."""
    if isinstance(column, Text):
        text = column.in_label_order()
        field, values = pb.Column.PACKED_CODES_FIELD_NUMBER, np.ascontiguousarray(text.codes, CODE)
        labels = text.labels
    else:
        field, values = pb.Column.PACKED_NUMBERS_FIELD_NUMBER, np.ascontiguousarray(column, NUMBER)
        labels = []
    key = _varint(field << 3 | _LENGTH_DELIMITED) + _varint(values.nbytes) if len(values) else b""
    before, after = pb.Column(name=name), pb.Column(labels=labels)
    return [before.SerializeToString(), key, values.view(np.uint8).data, after.SerializeToString()]


def _varint(number: int) -> bytes:
    """Seven bits a byte, lowest first. The eighth says that more follow."""
    rest = number >> 7
    return bytes([number & 0x7F | 0x80]) + _varint(rest) if rest else bytes([number])


def pack(name: str, version: int, model: bytes, data: bytes, carried: Json) -> bytes:
    """`version` is 0 for a model that no registry has held."""
    checksum, data_hash = (hashlib.sha256(content).hexdigest() for content in (model, data))
    manifest = {"format": FORMAT, "name": name, "version": version}
    manifest |= {"checksum": checksum, "data_hash": data_hash, **carried}
    members = {"manifest.json": json.dumps(manifest).encode(), "model": model, "data": data}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for member, content in members.items():
            archive.writestr(zipfile.ZipInfo(member), content)  # undated, so exports are identical
    return packed.getvalue()
