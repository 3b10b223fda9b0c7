"""Connections, transactions, migrations and backups."""

import logging
import os
import re
import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

import sqlalchemy as sa

from ..engine.runtime.interruption import checkpoint
from . import schema
from .backend import Backend
from .errors import Conflict, Damaged, Full, Invalid, RegistryError, Unreachable
from .sqlite import NO_ROOM, SQLite
from .waiting import Wait

Result = TypeVar("Result")

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())

PATIENCE = 60.0

_SEVERAL_HOSTS = re.compile(r"(postgres[\w+]*://(?:[^/]*@)?)([^/?@]*,[^/?@]*)((?:[/?][^@]*)?)")
_BACKUP_SIGNATURES = (b"SQLite format 3\0", b"PGDMP")
_alembic_lock = threading.Lock()  # its `op` and `context` are globals


class Database:
    """Each wait for it ends after `patience` seconds, or sooner if the work is interrupted."""

    def __init__(self, url: str, patience: float = PATIENCE) -> None:
        self._backend = _backend(url, patience)
        self._patience = patience
        found = self._backend.engine.url
        place = {key: value for key, value in found.query.items() if key in ("host", "port")}
        self.location = unquote(str(found.set(query=place)))  # with any password hidden

    def close(self) -> None:
        self._backend.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._connection() as connection, self._backend.transaction(connection, False):
            yield connection

    @contextmanager
    def write(self, exclusive: bool = True, announce: bool = True) -> Iterator[sa.Connection]:
        """Exclusive writers run one at a time, so what one reads stays true until it commits.

        They also tell servers to look for changes, unless `announce` is false.
        """
        with self._connection() as connection, self._backend.transaction(connection, True):
            if exclusive:
                counter = schema.changes.c.counter
                connection.execute(schema.changes.update().values(counter=counter + int(announce)))
            yield connection
            checkpoint()  # a caller who has given up may well ask again

    def delete(self, remove: Callable[[sa.Connection], Result]) -> Result:
        """Runs `remove` as an exclusive write, even on a disk that is nearly full."""

        def attempt(cheaply: bool) -> Result:
            with (
                self.write() as connection,
                self._backend.deleting_cheaply(connection) if cheaply else nullcontext(),
            ):
                return remove(connection)

        try:
            result = attempt(cheaply=False)
        except Full:
            result = attempt(cheaply=True)
        try:
            with self._connection() as connection:
                self._backend.give_space_back(connection)
        except RegistryError as error:  # the rows have gone, and new ones will use their space
            log.warning("space not given back", extra={"reason": error.reason})
        return result

    def change_count(self) -> int:
        with self.read() as connection:
            return int(connection.execute(sa.select(schema.changes.c.counter)).scalar_one())

    def require_current(self) -> None:
        """Sets up an empty database. One with tables is changed only when the operator asks."""
        found = self._revision()
        if found is None:
            self.upgrade()
        elif found != schema.REVISION:
            raise _wrong_revision(found)

    def upgrade(self) -> str | None:
        """Returns the revision that it started from."""
        from alembic import command, config  # slow to import, and seldom needed

        if self._revision() is None:
            with self._connection() as connection:
                self._backend.prepare_empty(connection)
        with _alembic_lock, self.write(exclusive=False) as connection:
            self._backend.lock_for_migration(connection)
            found = _revision(connection)
            if found is None:
                _refuse_taken_names(connection)
            elif found > schema.REVISION:
                raise _wrong_revision(found)
            settings = config.Config(
                attributes={"connection": connection, "version_table": schema.REVISION_TABLE}
            )
            folder = str(Path(__file__).with_name("migrations"))
            settings.set_main_option("script_location", folder.replace("%", "%%"))
            command.upgrade(settings, schema.REVISION)
        return found

    def back_up(self, path: Path) -> None:
        """A copy from one moment, which replaces an earlier one only once it is complete."""
        if self._revision() is None:
            raise Invalid(
                "INVALID_REGISTRY",
                f"There is no registry at {self.location}. "
                "Name it with --registry or ELVER_REGISTRY.",
            )
        self._refuse_to_overwrite(path)
        # Readable by its owner alone, as it will hold survey records.
        descriptor, name = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
        partial = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as file, self._connection() as connection:
                self._backend.copy(connection, partial)
                os.fsync(file.fileno())
            partial.replace(path)
        except Full as error:
            advice = f"There is no room for {path}. Free some disk space, or choose another disk."
            raise Full(error.reason, advice) from error
        finally:
            partial.unlink(missing_ok=True)

    def _refuse_to_overwrite(self, path: Path) -> None:
        if not path.parent.is_dir():
            raise Invalid("INVALID_INPUT", f"There is no folder {path.parent}. Make it first.")
        if not path.exists():
            return
        own = Path(self._backend.engine.url.database or "")
        if own.exists() and own.samefile(path):
            raise Invalid("INVALID_INPUT", f"{path} is the registry itself. Choose another name.")
        with path.open("rb") as file:
            header = file.read(72)
        # GeoPackages are SQLite files too, which name their application in bytes 68 to 71.
        is_foreign = header.startswith(b"SQLite") and any(header[68:])
        if header and (is_foreign or not header.startswith(_BACKUP_SIGNATURES)):
            raise Invalid("INVALID_INPUT", f"{path} is not an earlier backup. Choose another name.")

    def _revision(self) -> str | None:
        with self.read() as connection:
            return _revision(connection)

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with self._from_pool() as connection:
                yield connection
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            known = _explain(error)
            if known is None:
                raise
            raise known from error

    def _from_pool(self) -> sa.Connection:
        wait = Wait(self._patience)
        while True:
            try:
                return self._backend.engine.connect()
            except sa.exc.TimeoutError:
                wait.check()


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(schema.REVISION_TABLE):
        return None
    table = sa.table(schema.REVISION_TABLE, sa.column("version_num", sa.Text))
    return connection.execute(sa.select(table.c.version_num)).scalar()


def _refuse_taken_names(connection: sa.Connection) -> None:
    if taken := sorted(set(sa.inspect(connection).get_table_names()) & set(schema.metadata.tables)):
        raise Invalid(
            "INVALID_REGISTRY",
            f"The database already has a table called {taken[0]}, which is not Elver's. "
            "Give the registry a database of its own.",
        )


def _wrong_revision(found: str) -> Conflict:
    states = f"The registry's schema is {found} and this Elver's is {schema.REVISION}."
    if found > schema.REVISION:
        return Conflict("SCHEMA_TOO_NEW", f"{states} Install a newer Elver.")
    return Conflict("SCHEMA_TOO_OLD", f"{states} Back it up, then run `elver db upgrade`.")


def _parsed(text: str) -> sa.URL:
    """SQLAlchemy takes libpq's `one:5432,two:5433` only as a query of hosts and ports."""
    if not (found := _SEVERAL_HOSTS.fullmatch(text)):
        return sa.make_url(text)
    addresses = [sa.make_url(f"postgresql://{address}") for address in found[2].split(",")]
    hosts = ",".join(unquote(address.host or "") for address in addresses)
    ports = ",".join(str(address.port or "") for address in addresses)
    return sa.make_url(found[1] + found[3]).update_query_dict({"host": hosts, "port": ports})


def _backend(text: str, patience: float) -> Backend:
    try:
        url = _parsed(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return SQLite(url, patience)
    if url.drivername not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise Invalid(
            "INVALID_REGISTRY",
            "The registry must be a URL such as sqlite:///elver.db or postgresql://user@host/elver.",
        )
    try:
        from .postgresql import PostgreSQL

        return PostgreSQL(url, patience)
    except ImportError as error:
        raise Invalid(
            "MISSING_EXTRA",
            "A PostgreSQL registry needs Elver's `postgres` extra. "
            'From Elver\'s folder, run: pip install ".[postgres]"',
        ) from error


def _explain(error: sa.exc.DBAPIError | sqlite3.Error) -> RegistryError | None:
    original = getattr(error, "orig", error)
    code = getattr(original, "sqlite_errorname", None) or getattr(original, "sqlstate", None)
    cause = str(original).partition("\n")[0]
    if code in (*NO_ROOM, "53100"):
        return Full(
            "STORAGE_FULL",
            f"The registry could not be written ({cause}), and is unchanged. "
            "Free some disk space, or remove old versions with `elver prune`.",
        )
    if code in ("SQLITE_CORRUPT", "SQLITE_NOTADB", "XX001"):
        return Damaged(
            "REGISTRY_DAMAGED",
            f"The registry cannot be read ({cause}). Check its URL, or restore a backup.",
        )
    if code in ("SQLITE_READONLY", "SQLITE_READONLY_DIRECTORY", "25006", "42501"):
        return Conflict(
            "REGISTRY_READ_ONLY", f"The registry refused ({cause}). Check this user's permissions."
        )
    is_operational = isinstance(error, sa.exc.OperationalError | sqlite3.OperationalError)
    if is_operational or getattr(error, "connection_invalidated", False):
        return Unreachable(
            "REGISTRY_UNAVAILABLE",
            f"The registry does not answer ({cause}). Check that it is running, and try again.",
        )
    return None
