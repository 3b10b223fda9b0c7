"""Messages as plain Python values."""

from datetime import UTC
from typing import Any

from google.protobuf.message import Message
from google.protobuf.struct_pb2 import ListValue, Struct, Value
from google.protobuf.timestamp_pb2 import Timestamp


def plain(item: Any) -> Any:
    """A message becomes a dict of its fields, with None for those that are unset.

    JSON on the wire has one kind of number and no order of keys, so whole numbers come back as
    ints and keys come back sorted.
    """
    if isinstance(item, Value):
        kind = item.WhichOneof("kind")
        if kind == "number_value":
            number = item.number_value
            return int(number) if number.is_integer() and abs(number) <= 2**53 else number
        return None if kind in (None, "null_value") else plain(getattr(item, kind))
    if isinstance(item, str | bytes | int | float):
        return item
    if isinstance(item, Struct):
        return plain(item.fields)
    if isinstance(item, ListValue):
        return plain(item.values)
    if isinstance(item, Timestamp):
        return item.ToDatetime(UTC)
    if isinstance(item, Message):
        return {
            field.name: None
            if field.has_presence and not item.HasField(field.name)
            else plain(getattr(item, field.name))
            for field in item.DESCRIPTOR.fields
        }
    if hasattr(item, "keys"):
        return {key: plain(item[key]) for key in sorted(item)}
    return [plain(element) for element in item]
