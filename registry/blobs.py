"""Model bytes and training data, each stored once under its SHA-256."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa

from .errors import Damaged
from .schema import blobs, jobs, versions

_PART_BYTES = 4 << 20


@dataclass(frozen=True)
class Blob:
    """Hashed when it is made, so that no transaction waits for that."""

    data: bytes
    checksum: str

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(data, hashlib.sha256(data).hexdigest())


def put(connection: sa.Connection, blob: Blob) -> None:
    """Storing the same bytes again mends a damaged copy."""
    stored = hashlib.sha256()
    for data in _parts(connection, blob.checksum):
        stored.update(data)
    if stored.hexdigest() == blob.checksum:
        return
    connection.execute(blobs.delete().where(blobs.c.checksum == blob.checksum))
    for part, start in enumerate(range(0, len(blob.data), _PART_BYTES)):
        data = blob.data[start : start + _PART_BYTES]
        connection.execute(blobs.insert(), {"checksum": blob.checksum, "part": part, "data": data})


def get(connection: sa.Connection, checksum: str) -> bytes:
    blob = Blob.of(b"".join(_parts(connection, checksum)))
    if blob.checksum != checksum:
        raise Damaged(
            "DAMAGED",
            f"Stored bytes no longer match their checksum {checksum[:12]}. "
            "Restore the registry from a backup, import an exported copy, or train again.",
        )
    return blob.data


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
