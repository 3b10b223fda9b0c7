"""Stored tables. Each is a version whose bytes list its pieces, which are blobs too.

Pieces go in a few at a time, so that no transaction is long. Until the version exists, they are
held for the upload or the job that stores them. Versions with a column in common share its pieces.
"""

import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from dataclasses import dataclass

import sqlalchemy as sa

from . import blobs, versions
from .blobs import Blob
from .database import Database
from .errors import Conflict, RegistryError
from .schema import Now, lineage, pieces
from .schema import versions as stored

_ABANDONED_SECONDS = 3600.0  # after which an upload's pieces are taken for a killed process's


@dataclass(frozen=True)
class NewTable:
    contents: Blob  # lists the pieces
    pieces: Collection[str]
    fingerprint: str  # of the inputs that made it, or empty
    details: versions.Details
    sources: Collection[str] = ()  # numbered versions, which then cannot be deleted before it


class Upload:
    def __init__(self, database: Database) -> None:
        self._database, self.holder = database, f"upload {uuid.uuid4().hex}"

    def add(self, new: Iterable[Blob]) -> None:
        with self._database.write(announce=False) as connection:
            blobs.put_pieces(connection, self.holder, new)
            renewal = pieces.update().filter_by(holder=self.holder)
            connection.execute(renewal.values(until=Now() + _ABANDONED_SECONDS))

    def finish(self, name: str, table: NewTable) -> versions.Version:
        with self._database.write() as connection:
            number = insert(connection, name, table)
            blobs.release(connection, self.holder)
            return versions.find(connection, f"{name}:{number}")


class Tables:
    def __init__(self, database: Database) -> None:
        self._database = database

    @contextmanager
    def upload(self) -> Iterator[Upload]:
        """Begin an upload. If the block raises, its pieces are removed."""
        with self._database.write(announce=False) as connection:
            blobs.release_abandoned(connection)
        upload = Upload(self._database)
        try:
            yield upload
        except BaseException:
            # In a new context, as this one's caller may have gone, which would stop any write.
            with suppress(RegistryError):
                Context().run(self._database.delete, lambda at: blobs.release(at, upload.holder))
            raise

    def made_from(self, name: str, fingerprint: str) -> versions.Version | None:
        """The newest version of `name` that those inputs made."""
        newest = sa.select(sa.func.max(stored.c.version))
        with self._database.read() as connection:
            number = connection.scalar(newest.filter_by(name=name, data_hash=fingerprint))
            return versions.find(connection, f"{name}:{number}") if number else None


def insert(connection: sa.Connection, name: str, table: NewTable) -> int:
    """Store the next version, in the caller's exclusive transaction.

    If the same inputs made the newest version, that one's number is given instead.
    """
    newest = sa.select(stored.c.version, stored.c.data_hash).filter_by(name=name)
    last = connection.execute(newest.order_by(stored.c.version.desc()).limit(1)).first()
    if last and table.fingerprint and last.data_hash == table.fingerprint:
        return int(last.version)
    for source in table.sources:
        versions.find(connection, source)
    if not blobs.are_stored(connection, table.pieces):
        raise Conflict("UPLOAD_EXPIRED", "Part of the table has been cleared away. Send it again.")
    number = versions.insert(connection, name, table.contents, table.fingerprint, table.details)
    blobs.hold(connection, f"{name}:{number}", table.pieces)
    for source in set(table.sources):
        connection.execute(lineage.insert().values(name=name, version=number, source=source))
    return number
