"""Connections, transactions and migrations: all that differs between SQLite and PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from . import schema
from .errors import Conflict, Damaged, Full, Invalid, RegistryError, Unreachable

_MIGRATION_LOCK = 0x656C766572  # "elver"
_alembic_lock = threading.Lock()  # its `op` and `context` are globals


class Database:
    def __init__(self, url: str) -> None:
        self._engine = _engine(url)
        self._is_sqlite = self._engine.dialect.name == "sqlite"
        self.location = str(self._engine.url.set(query={}))  # with any password hidden

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self, exclusive: bool = True) -> Iterator[sa.Connection]:
        """Exclusive writers run one at a time, so what one reads stays true until it commits."""
        # SQLite fails a read that turns into a write at once, whatever the timeout.
        with self._transaction("BEGIN IMMEDIATE") as connection:
            if exclusive:
                counter = schema.changes.c.counter
                connection.execute(schema.changes.update().values(counter=counter + 1))
            yield connection

    def change_count(self) -> int:
        with self.read() as connection:
            return int(connection.execute(sa.select(schema.changes.c.counter)).scalar_one())

    @contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                if self._is_sqlite:
                    connection.exec_driver_sql(sqlite_begin)
                yield connection
        except sa.exc.TimeoutError as error:
            raise Unreachable("REGISTRY_UNAVAILABLE", "The registry is busy. Try again.") from error
        except sa.exc.DBAPIError as error:
            known = _explain(error)
            if known is None:
                raise
            raise known from error

    def require_current(self) -> None:
        """Sets up an empty database. One with tables is changed only when the operator asks."""
        with self.read() as connection:
            found = _revision(connection)
        if found is None:
            self.upgrade()
        elif found != schema.REVISION:
            raise _wrong_revision(found)

    def upgrade(self) -> str | None:
        """Returns the revision that it started from."""
        from alembic import command, config  # slow to import, and seldom needed

        with _alembic_lock, self.write(exclusive=False) as connection:
            if not self._is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            found = _revision(connection)
            if found and found > schema.REVISION:
                raise _wrong_revision(found)
            settings = config.Config(
                attributes={"connection": connection, "version_table": schema.REVISION_TABLE}
            )
            folder = str(Path(__file__).with_name("migrations"))
            settings.set_main_option("script_location", folder.replace("%", "%%"))
            command.upgrade(settings, schema.REVISION)
        return found


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(schema.REVISION_TABLE):
        return None
    table = sa.table(schema.REVISION_TABLE, sa.column("version_num", sa.Text))
    return connection.execute(sa.select(table.c.version_num)).scalar()


def _wrong_revision(found: str) -> Conflict:
    states = f"The registry's schema is {found} and this Elver's is {schema.REVISION}."
    if found > schema.REVISION:
        return Conflict("SCHEMA_TOO_NEW", f"{states} Install a newer Elver.")
    return Conflict("SCHEMA_TOO_OLD", f"{states} Back it up, then run `elver db upgrade`.")


def _engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return _sqlite_engine(url)
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return _postgresql_engine(url)
    raise Invalid(
        "INVALID_REGISTRY",
        "The registry must be a URL such as sqlite:///elver.db or postgresql://user@host/elver.",
    )


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    if "uri" not in url.query:
        path = Path(str(url.database)).absolute()  # the process may change folder later
        url = url.set(database=str(path))
        try:
            with suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)  # it will hold survey records
        except OSError as error:
            raise Invalid(
                "INVALID_REGISTRY",
                f"The registry {path} cannot be created: {error.strerror}. "
                "Name another with --registry or ELVER_REGISTRY.",
            ) from error
    # The default rollback journal stays: WAL is unsafe on network drives, and with concurrent
    # writers up to SQLite 3.51.2.
    arguments = {"timeout": 60, "isolation_level": None}
    engine = sa.create_engine(url, hide_parameters=True, connect_args=arguments)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")

    return engine


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    # Notice a vanished host in seconds. The URL's own query wins.
    defaults = {"connect_timeout": "5", "tcp_user_timeout": "15000", "keepalives_idle": "5"}
    url = url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
    try:
        engine = sa.create_engine(
            url, hide_parameters=True, pool_pre_ping=True, isolation_level="READ COMMITTED"
        )
    except ImportError as error:
        raise Invalid(
            "MISSING_EXTRA",
            "A PostgreSQL registry needs Elver's `postgres` extra. "
            'From Elver\'s folder, run: pip install ".[postgres]"',
        ) from error

    @sa.event.listens_for(engine, "begin")
    def limit(connection: sa.Connection) -> None:
        # A frozen process must not keep the writers' lock.
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '30s'")

    return engine


def _explain(error: sa.exc.DBAPIError) -> RegistryError | None:
    code = getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None)
    cause = str(error.orig).partition("\n")[0]
    if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "53100"):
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
    if isinstance(error, sa.exc.OperationalError) or error.connection_invalidated:
        return Unreachable(
            "REGISTRY_UNAVAILABLE",
            f"The registry does not answer ({cause}). Check that it is running, and try again.",
        )
    return None
