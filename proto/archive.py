"""A version as one file: a zip of a manifest, the model's bytes and its training data."""

import hashlib
import io
import json
import zipfile

from google.protobuf import proto

from ..engine.arrays import Json
from ..engine.data.table import Table, Text
from . import elver_pb2 as pb
from . import tables

FORMAT = 1


def table_bytes(table: Table) -> bytes:
    """Length-prefixed Column messages. Equal tables give equal bytes, however they were sent."""
    stored = io.BytesIO()
    for name, column in table.items():
        holder = pb.TrainRequest()
        settled = column.in_label_order() if isinstance(column, Text) else column
        tables.encode({name: settled}, holder.columns)
        proto.serialize_length_prefixed(holder.columns[0], stored)
    return stored.getvalue()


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
