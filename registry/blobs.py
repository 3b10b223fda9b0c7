"""Model bytes, training data and pieces of tables, each stored once under its SHA-256.

A blob that comes in sections, as training data comes in columns, is stored as a list of them. So
the species of a community share all but their own responses.
"""

import hashlib
import io
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa

from .errors import Damaged
from .schema import Now, blobs, jobs, pieces, versions

SECTIONS_OF = "blob "  # with a checksum, the holder of that blob's sections

_PART_BYTES = 4 << 20
_NAMED_AT_ONCE = 500
_LISTING = -1  # the number of a part that holds the digests of sections
_DIGEST_BYTES = 32

Runs = Iterable[bytes | memoryview]


@dataclass(frozen=True)
class Blob:
    """Hashed when it is made, so that no transaction waits for that."""

    read: Callable[[], Runs]  # from the start each time, so that they need no copy of their own
    checksum: str
    sections: Sequence["Blob"] = ()

    @classmethod
    def of(cls, data: bytes | memoryview) -> Self:
        return cls.reading(lambda: [data])

    @classmethod
    def reading(cls, read: Callable[[], Runs]) -> Self:
        return cls(read, _checksum(read()))

    @classmethod
    def joining(cls, sections: Sequence["Blob"]) -> Self:
        """Two or more sections, one after another."""

        def read() -> Runs:
            return (run for section in sections for run in section.read())

        return cls(read, _checksum(read()), sections)


def put(connection: sa.Connection, blob: Blob) -> None:
    """Storing the same bytes again mends a damaged copy."""
    if _checksum(_parts(connection, blob.checksum)) == blob.checksum:
        return
    connection.execute(blobs.delete().where(blobs.c.checksum == blob.checksum))
    parts: Iterable[tuple[int, bytes]] = enumerate(_in_parts(blob.read()))
    if blob.sections:
        put_pieces(connection, SECTIONS_OF + blob.checksum, blob.sections)
        parts = [(_LISTING, bytes.fromhex("".join(each.checksum for each in blob.sections)))]
    for part, data in parts:
        connection.execute(blobs.insert(), {"checksum": blob.checksum, "part": part, "data": data})


def get(connection: sa.Connection, checksum: str) -> bytes:
    parts = _parts(connection, checksum)
    joined = io.BytesIO(next(parts, b""))  # which copies nothing, unless more follow
    joined.seek(0, io.SEEK_END)
    joined.writelines(parts)
    data = joined.getvalue()
    if _checksum([data]) != checksum:
        raise Damaged(
            "DAMAGED",
            f"Stored bytes no longer match their checksum {checksum[:12]}. "
            "Restore the registry from a backup, import an exported copy, or train again.",
        )
    return data


def put_pieces(connection: sa.Connection, holder: str, new: Iterable[Blob]) -> None:
    distinct = {blob.checksum: blob for blob in new}
    for blob in distinct.values():
        put(connection, blob)
    hold(connection, holder, distinct)


def hold(connection: sa.Connection, holder: str, checksums: Iterable[str]) -> None:
    """Keep these pieces until `holder` is released."""
    held = connection.scalars(sa.select(pieces.c.checksum).filter_by(holder=holder))
    if rows := [{"holder": holder, "checksum": each} for each in set(checksums) - set(held)]:
        connection.execute(pieces.insert(), rows)


def release(connection: sa.Connection, holder: str) -> None:
    freed = pieces.delete().filter_by(holder=holder).returning(pieces.c.checksum)
    drop_unused(connection, *connection.scalars(freed))


def release_abandoned(connection: sa.Connection) -> None:
    """Remove the pieces of uploads whose process was killed."""
    lapsed = sa.select(pieces.c.holder).where(pieces.c.until < Now()).distinct()
    for holder in connection.scalars(lapsed).all():
        release(connection, holder)


def are_stored(connection: sa.Connection, checksums: Collection[str]) -> bool:
    count = sa.select(sa.func.count()).where(blobs.c.part == 0)
    return all(
        connection.scalar(count.where(blobs.c.checksum.in_(some))) == len(some)
        for some in in_lists(checksums)
    )


def drop_unused(connection: sa.Connection, *checksums: str | None) -> None:
    """Survey records are kept only while a version or an unfinished job needs them."""
    blob, unfinished = blobs.c.checksum, jobs.c.state.in_(("queued", "running"))
    uses = (
        pieces.c.checksum == blob,
        versions.c.checksum == blob,
        versions.c.data_hash == blob,
        unfinished & ((jobs.c.data_hash == blob) | (jobs.c.test_hash == blob)),
    )
    unused = blobs.delete().where(*(~sa.exists().where(use) for use in uses))
    for some in in_lists(filter(None, checksums)):
        dropped = connection.execute(unused.where(blob.in_(some)).returning(blob, blobs.c.part))
        for listed in [checksum for checksum, part in dropped if part == _LISTING]:
            release(connection, SECTIONS_OF + listed)


def in_lists(keys: Iterable[str]) -> Iterator[list[str]]:
    """The distinct ones, in lists that are short enough for a query."""
    distinct = sorted(set(keys))
    for start in range(0, len(distinct), _NAMED_AT_ONCE):
        yield distinct[start : start + _NAMED_AT_ONCE]


def _parts(connection: sa.Connection, checksum: str) -> Iterator[bytes]:
    data = sa.cast(blobs.c.data, sa.LargeBinary)  # SQLite lets a damaged cell hold any type
    query = sa.select(data, blobs.c.part).order_by(blobs.c.part)
    for stored, part in connection.execute(query.where(blobs.c.checksum == checksum)):
        if part != _LISTING:
            yield stored
            continue
        for start in range(0, len(stored), _DIGEST_BYTES):
            section = stored[start : start + _DIGEST_BYTES].hex()
            yield from connection.scalars(query.where(blobs.c.checksum == section))


def _checksum(runs: Runs) -> str:
    digest = hashlib.sha256()
    for run in runs:
        digest.update(run)
    return digest.hexdigest()


def _in_parts(runs: Runs) -> Iterator[bytes]:
    """The same bytes, in parts of `_PART_BYTES`."""
    part = bytearray()
    for run in runs:
        rest = memoryview(run)
        while rest:
            room = _PART_BYTES - len(part)
            part += rest[:room]
            rest = rest[room:]
            if len(part) == _PART_BYTES:
                yield bytes(part)
                part.clear()
    if part:
        yield bytes(part)
