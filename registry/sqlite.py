"""A registry in one file."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import sqlalchemy as sa

from .errors import Invalid
from .waiting import STEP_SECONDS, Wait

NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE")

_OLDEST = (3, 35)  # the first with RETURNING
_PAGES_AT_ONCE = 4096


class SQLite:
    def __init__(self, url: sa.URL, patience: float) -> None:
        if sqlite3.sqlite_version_info < _OLDEST:
            raise Invalid(
                "INVALID_REGISTRY",
                f"This Python has SQLite {sqlite3.sqlite_version}, and Elver needs 3.35 or later. "
                "Use a Python from conda-forge, uv or python.org, or a PostgreSQL registry.",
            )
        self._patience = patience
        # The default rollback journal stays: WAL is unsafe on network drives, and with concurrent
        # writers up to SQLite 3.51.2.
        self.engine = sa.create_engine(
            url if "uri" in url.query else _with_private_file(url),
            hide_parameters=True,
            pool_timeout=STEP_SECONDS,
            connect_args={"timeout": STEP_SECONDS, "isolation_level": None},
        )
        sa.event.listen(self.engine, "connect", _configure)

    @contextmanager
    def transaction(self, connection: sa.Connection, writing: bool) -> Iterator[None]:
        """Takes its lock at the start, so that only its first and last steps can wait."""
        with connection.begin():
            if writing:
                self._run(connection, "BEGIN IMMEDIATE")
            else:
                self._run(connection, "BEGIN")
                self._run(connection, "PRAGMA schema_version")  # a read, which takes the lock
            yield
            self._run(connection, "COMMIT")

    def prepare_empty(self, connection: sa.Connection) -> None:
        # Takes effect only in a file with no tables, or at its next VACUUM.
        self._run(connection, "PRAGMA auto_vacuum = INCREMENTAL")

    def lock_for_migration(self, connection: sa.Connection) -> None:
        """A writer already has the file to itself."""

    @contextmanager
    def deleting_cheaply(self, connection: sa.Connection) -> Iterator[None]:
        # Overwriting what is deleted first copies all of it to the journal.
        self._run(connection, "PRAGMA secure_delete = FAST")
        try:
            yield
        finally:
            self._run(connection, "PRAGMA secure_delete = ON")

    def give_space_back(self, connection: sa.Connection) -> None:
        pages = _PAGES_AT_ONCE
        while pages and self._run(connection, "PRAGMA freelist_count") != [(0,)]:
            if self._run(connection, "PRAGMA auto_vacuum") == [(0,)]:
                # A file made by 0.1.0 must be written afresh, once, before it can shrink in place.
                self._run(connection, "PRAGMA auto_vacuum = INCREMENTAL")
                self._run(connection, "VACUUM")
                return
            try:
                with self.deleting_cheaply(connection):
                    self._run(connection, "BEGIN IMMEDIATE")
                    for _ in range(pages):  # Python's driver stops this statement after one page
                        self._run(connection, "PRAGMA incremental_vacuum(1)")
                    self._run(connection, "COMMIT")
                if pages == _PAGES_AT_ONCE:
                    time.sleep(STEP_SECONDS / 2)  # gives other connections a turn
                pages = min(2 * pages, _PAGES_AT_ONCE)
            except sqlite3.OperationalError as error:
                _driver(connection).rollback()
                if error.sqlite_errorname not in NO_ROOM:
                    raise
                pages //= 8  # fewer need a smaller journal

    def copy(self, connection: sa.Connection, path: Path) -> None:
        """Under one lock. A copy made in steps starts again at every write, and may never end."""
        with closing(sqlite3.connect(path)) as copy, self.transaction(connection, writing=False):
            copy.execute("PRAGMA journal_mode = OFF")
            copy.execute("PRAGMA synchronous = OFF")  # writers do not wait for the copy's disk
            _driver(connection).backup(copy)

    def _run(self, connection: sa.Connection, statement: str) -> list[Any]:
        """Tries again while another connection has the file locked."""
        wait = Wait(self._patience)
        while True:
            try:
                return _driver(connection).execute(statement).fetchall()
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise
            wait.check()


def _driver(connection: sa.Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def _configure(connection: sqlite3.Connection, record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")


def _with_private_file(url: sa.URL) -> sa.URL:
    path = Path(str(url.database)).absolute()  # the process may change folder later
    try:
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)  # it will hold survey records
    except OSError as error:
        raise Invalid(
            "INVALID_REGISTRY",
            f"The registry {path} cannot be created: {error.strerror}. "
            "Name another with --registry or ELVER_REGISTRY.",
        ) from error
    return url.set(database=str(path))
