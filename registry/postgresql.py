"""A registry on a PostgreSQL server. Importing this needs the `postgres` extra."""

import os
import subprocess
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
import sqlalchemy as sa

from ..engine.errors import ElverError
from .errors import Conflict, Invalid, Unreachable
from .waiting import STEP_SECONDS, Wait

_MIGRATION_LOCK = 0x656C766572  # "elver"
# Notice a vanished host in seconds. The URL's own query wins.
_DEFAULTS = {
    "connect_timeout": "5",
    "tcp_user_timeout": "15000",
    "keepalives_idle": "5",
    "client_encoding": "utf8",
}


class PostgreSQL:
    def __init__(self, url: sa.URL, patience: float) -> None:
        url = url.set(drivername="postgresql+psycopg", query={**_DEFAULTS, **url.query})
        if "," in _libpq_options(url).get("host", ""):  # some of which may be standbys
            url = url.set(query={"target_session_attrs": "read-write", **url.query})
        self.engine = sa.create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=True,
            pool_timeout=STEP_SECONDS,
            isolation_level="READ COMMITTED",
        )

        @sa.event.listens_for(self.engine, "do_connect")
        def connect(dialect: Any, record: Any, arguments: Any, options: Any) -> _Connection:
            # Behind a pooler, a statement prepared in one transaction is gone by the next.
            connection = _Connection.connect(*arguments, **options, prepare_threshold=None)
            connection.patience = patience
            return connection

        @sa.event.listens_for(self.engine, "handle_error")
        def discard_if_given_up(context: Any) -> None:
            if isinstance(context.original_exception, Unreachable | ElverError):
                context.is_disconnect, context.invalidate_pool_on_disconnect = True, False

    @contextmanager
    def transaction(self, connection: sa.Connection, writing: bool) -> Iterator[None]:
        with connection.begin():
            # A frozen process must not keep the writers' lock.
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '30s'")
            yield

    def prepare_empty(self, connection: sa.Connection) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise Invalid(
                "INVALID_REGISTRY",
                f"The database's encoding is {encoding}, which cannot hold every name. Make one "
                "with `createdb --encoding UTF8 --locale C --template template0 elver`.",
            )

    def lock_for_migration(self, connection: sa.Connection) -> None:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))

    def deleting_cheaply(self, connection: sa.Connection) -> AbstractContextManager[None]:
        return nullcontext()

    def give_space_back(self, connection: sa.Connection) -> None:
        # Not FULL, which would lock out every reader, and needs room for a second copy.
        connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM blobs")

    def copy(self, connection: sa.Connection, path: Path) -> None:
        if self._is_pooled(connection):
            raise Conflict(
                "BACKUP_FAILED",
                "pg_dump needs a session of its own, which a pooler in transaction mode does not "
                "give. Back up with the URL of PostgreSQL itself.",
            )
        # Any user can read a command's arguments, so the password goes in its environment.
        options = _libpq_options(self.engine.url)
        password = options.pop("password", None)
        source = f"postgresql://?{urlencode(options, quote_via=quote)}"
        command = ["pg_dump", "--format=custom", "--no-password", f"--file={path}", source]
        environment = os.environ | ({"PGPASSWORD": password} if password else {})
        try:
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
        except FileNotFoundError:
            advice = "Backing up PostgreSQL needs its pg_dump on PATH. Install postgresql-client."
            raise Conflict("BACKUP_FAILED", advice) from None
        if done.returncode:
            raise Conflict("BACKUP_FAILED", f"No backup was made. {done.stderr.strip()}")

    def _is_pooled(self, connection: sa.Connection) -> bool:
        """Whether a connection changes its server process, or shares it with another."""

        def process(asked: sa.Connection) -> int:
            with asked.begin():
                return int(asked.execute(sa.select(sa.func.pg_backend_pid())).scalar_one())

        with self.engine.connect() as other:
            ours, theirs = ({process(asked) for _ in range(3)} for asked in (connection, other))
        return len(ours) > 1 or len(theirs) > 1 or ours == theirs


def _libpq_options(url: sa.URL) -> dict[str, str]:
    _, options = url.get_dialect()().create_connect_args(url)
    return {key: str(value) for key, value in options.items()}


class _Connection(psycopg.Connection[Any]):
    """Hangs up on a server that is silent. No timeout of libpq's covers one that is paused."""

    patience: float

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes an exchange ten times a second, saying whether the socket is ready."""
        wait, is_ready = Wait(self.patience), None
        while True:
            try:
                is_ready = yield exchange.send(is_ready)
            except StopIteration as finished:
                return finished.value
            if is_ready:
                wait = Wait(self.patience)
                continue
            try:
                wait.check()
            except Exception:
                self.pgconn.finish()
                raise
