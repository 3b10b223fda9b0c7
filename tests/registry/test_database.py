import contextvars
import os
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from elver.engine.errors import ElverError
from elver.engine.runtime.interruption import guard
from elver.registry import schema
from elver.registry.database import Database
from elver.registry.registry import Registry
from elver.registry.tokens import digest
from tests.servers import free_port, pgbouncer, postgres_cluster

from .helpers import add, at_once, execute, refused, stored

OPEN_TOGETHER = """
import sys, alembic.command
from elver.registry.registry import Registry
print(flush=True)
sys.stdin.read()
Registry(sys.argv[1]).tokens.create(sys.argv[2], "predict")
"""


def test_the_migrations_make_the_declared_tables(registry):
    with registry.database.read() as connection:
        options = {"version_table": schema.REVISION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, schema.metadata) == []


def test_several_processes_open_a_new_registry_at_once(url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", OPEN_TOGETHER, url]
    processes = [subprocess.Popen([*command, f"t{i}"], **pipes) for i in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 4
    assert len(Registry(url).tokens.all()) == 4


@pytest.mark.parametrize(
    ("revision", "reason", "advice"),
    [("9999", "SCHEMA_TOO_NEW", "newer Elver"), ("0000", "SCHEMA_TOO_OLD", "elver db upgrade")],
)
def test_another_schema_is_refused(registry, url, revision, reason, advice):
    execute(registry, f"UPDATE {schema.REVISION_TABLE} SET version_num = '{revision}'")
    with refused(reason, advice):
        Registry(url)


def test_a_full_disk_changes_nothing(registry, url):
    add(registry)
    if url.startswith("sqlite"):
        execute(registry, "PRAGMA max_page_count = 100")
    else:  # the server's own error for a full disk, raised as the version's last row is written
        execute(
            registry,
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; "
            "END'; CREATE TRIGGER no_room AFTER INSERT ON versions EXECUTE FUNCTION no_room()",
        )
    with refused("STORAGE_FULL", "Free some disk space"):
        add(registry, model=os.urandom(1 << 20))
    assert stored(registry) == [b"data", b"model"]
    with registry.database.read() as connection:
        assert connection.scalar(sa.select(schema.models.c.last_version)) == 1


def test_tokens_are_stored_hashed_and_stay_listed_once_revoked(registry):
    secret = registry.tokens.create("mapper", "predict")
    registry.tokens.revoke("mapper")
    (token,) = registry.tokens.all()
    assert (token.digest, token.revoked is None) == (digest(secret), False)
    assert secret not in repr(token)
    with refused("TOKEN_EXISTS"):
        registry.tokens.create("mapper", "admin")
    with refused("TOKEN_NOT_FOUND"):
        registry.tokens.revoke("nobody")
    with refused("INVALID_INPUT", "predict, read, train, admin"):
        registry.tokens.create("other", "root")


def test_a_sqlite_file_is_private_and_forgets_deleted_surveys(tmp_path):
    path = tmp_path / "elver.db"
    registry = Registry(f"sqlite:///{path}")
    add(registry, data=b"where the eels are")
    registry.versions.delete("eel:1")
    assert path.stat().st_mode & 0o077 == 0
    assert b"where the eels are" not in path.read_bytes()


@pytest.mark.parametrize(
    "text", ["elver.db", "sqlite://", "mysql://x/y", "sqlite:////no/such/x.db"]
)
def test_unusable_urls_are_refused(text):
    with refused("INVALID_REGISTRY"):
        Registry(text)


def test_another_kind_of_file_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "surveys.csv"
    path.write_text("site,present\n" * 100)
    with refused("REGISTRY_DAMAGED"):
        Registry(f"sqlite:///{path}")
    assert path.read_text() == "site,present\n" * 100


def test_an_absent_server_is_reported_without_the_password():
    with refused("REGISTRY_UNAVAILABLE", "^(?!.*hunter2)"):
        Registry(f"postgresql://elver:hunter2@127.0.0.1:{free_port()}/elver")


def test_it_works_behind_a_pooler_but_is_not_backed_up_through_one(postgres, tmp_path):
    with pgbouncer(postgres.new_database()) as url, closing(Registry(url)) as registry:
        at_once(4, lambda _: [add(registry) for _ in range(10)])
        registry.versions.delete("eel:1")
        with refused("BACKUP_FAILED", "pooler"):
            registry.database.back_up(tmp_path / "copy")
        assert len(registry.versions.page(100)) == 39


def test_of_several_hosts_the_one_that_takes_writes_is_used(postgres, tmp_path):
    with postgres_cluster() as other:
        one, two = (urlsplit(cluster.new_database()) for cluster in (postgres, other))
        with psycopg.connect(two._replace(path="/postgres").geturl(), autocommit=True) as standby:
            standby.execute(f"ALTER DATABASE {two.path[1:]} RENAME TO spare")
            standby.execute(f"CREATE DATABASE {one.path[1:]}")
            standby.execute("ALTER ROLE elver SET default_transaction_read_only = on")
        url = f"postgresql://elver:a,b@127.0.0.1:{two.port},127.0.0.1:{one.port}{one.path}"
        with closing(Registry(url)) as registry:
            add(registry)
        other.stop()
        try:
            with closing(Registry(url)) as registry:
                assert add(registry).version == 2 and "a,b" not in registry.database.location
                registry.database.back_up(tmp_path / "copy")
        finally:
            other.start()


def test_the_missing_postgres_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with refused("MISSING_EXTRA", r"\[postgres\]"):
        Registry("postgresql://elver@127.0.0.1/elver")


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr("sqlite3.sqlite_version", "3.31.1")
    with refused("INVALID_REGISTRY", "SQLite 3.31.1, and Elver needs 3.35"):
        Registry(f"sqlite:///{tmp_path}/elver.db")


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf8_is_named(postgres, encoding):
    url = postgres.new_database(f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    with refused("INVALID_REGISTRY", f"encoding is {encoding}"):
        Registry(url)


def test_another_programs_table_is_named_and_left_alone(url):
    with closing(Database(url)) as database:
        with database.write(exclusive=False) as connection:
            connection.exec_driver_sql("CREATE TABLE jobs (title TEXT)")
        with refused("INVALID_REGISTRY", "table called jobs"):
            Registry(url)
        with database.read() as connection:
            assert sa.inspect(connection).get_table_names() == ["jobs"]


def test_a_silent_database_is_given_up_on_and_used_again_afterwards(registry, url, freeze):
    add(registry)
    with closing(Registry(url, patience=1)) as hasty:
        with freeze(), refused("REGISTRY_UNAVAILABLE", "has not answered for 1 s"):
            hasty.versions.get("eel")
        assert hasty.versions.get("eel").version == 1


def test_a_change_whose_caller_has_gone_is_not_made(registry, freeze):
    def gone():
        raise ElverError("gone")

    def promote():
        guard.set(gone)
        registry.aliases.promote("eel", "champion", "me")

    add(registry)
    with freeze(), pytest.raises(ElverError, match="gone"):
        contextvars.copy_context().run(promote)
    with pytest.raises(ElverError, match="gone"):
        contextvars.copy_context().run(promote)
    assert registry.versions.get("eel").aliases == []
