"""The registry's records as messages."""

from typing import TypeVar

from google.protobuf.message import Message

Reply = TypeVar("Reply", bound=Message)


def as_message(kind: type[Reply], record: object) -> Reply:
    """Each of the message's fields takes the record's attribute of the same name."""
    return kind(**{field.name: getattr(record, field.name) for field in kind.DESCRIPTOR.fields})
