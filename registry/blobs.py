"""Model bytes and training data, each stored once under its SHA-256."""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa

from .errors import Damaged
from .schema import blobs, jobs, versions

_PART_BYTES = 4 << 20

Pieces = Iterable[bytes | memoryview]


@dataclass(frozen=True)
class Blob:
    """Hashed when it is made, so that no transaction waits for that."""

    read: Callable[[], Pieces]  # from the start each time, so that they need no copy of their own
    checksum: str

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls.reading(lambda: [data])

    @classmethod
    def reading(cls, read: Callable[[], Pieces]) -> Self:
        return cls(read, _checksum(read()))


def put(connection: sa.Connection, blob: Blob) -> None:
    """Storing the same bytes again mends a damaged copy."""
    if _checksum(_parts(connection, blob.checksum)) == blob.checksum:
        return
    connection.execute(blobs.delete().where(blobs.c.checksum == blob.checksum))
    for part, data in enumerate(_in_parts(blob.read())):
        connection.execute(blobs.insert(), {"checksum": blob.checksum, "part": part, "data": data})


def get(connection: sa.Connection, checksum: str) -> bytes:
    joined = io.BytesIO()
    joined.writelines(_parts(connection, checksum))
    data = joined.getvalue()
    if _checksum([data]) != checksum:
        raise Damaged(
            "DAMAGED",
            f"Stored bytes no longer match their checksum {checksum[:12]}. "
            "Restore the registry from a backup, import an exported copy, or train again.",
        )
    return data


def drop_unused(connection: sa.Connection, *checksums: str | None) -> None:
    """Survey records are kept only while a version or an unfinished job needs them."""
    unfinished = jobs.c.state.in_(("queued", "running"))
    for checksum in set(checksums) - {None}:
        in_version = (versions.c.checksum == checksum) | (versions.c.data_hash == checksum)
        in_job = unfinished & ((jobs.c.data_hash == checksum) | (jobs.c.test_hash == checksum))
        used = sa.exists().where(in_version) | sa.exists().where(in_job)
        connection.execute(blobs.delete().where(blobs.c.checksum == checksum, ~used))


def _parts(connection: sa.Connection, checksum: str) -> Iterable[bytes]:
    data = sa.cast(blobs.c.data, sa.LargeBinary)  # SQLite lets a damaged cell hold any type
    query = sa.select(data).where(blobs.c.checksum == checksum).order_by(blobs.c.part)
    return connection.scalars(query)


def _checksum(pieces: Pieces) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def _in_parts(pieces: Pieces) -> Iterator[bytes]:
    """The same bytes, in runs of `_PART_BYTES`."""
    part = bytearray()
    for piece in pieces:
        rest = memoryview(piece)
        while rest:
            room = _PART_BYTES - len(part)
            part += rest[:room]
            rest = rest[room:]
            if len(part) == _PART_BYTES:
                yield bytes(part)
                part.clear()
    if part:
        yield bytes(part)
