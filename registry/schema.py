"""The tables as they are today. A change here needs a migration, and a new REVISION."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

REVISION = "0002"
REVISION_TABLE = "schema_revision"


class Moment(sa.TypeDecorator[datetime]):
    """Stored as seconds since 1970, so that lease arithmetic is the same on every database."""

    impl = sa.Double
    cache_ok = True

    def process_result_value(self, value: float | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(value, UTC)


class Now(sa.FunctionElement[float]):
    """The database's clock: the only one that every worker shares."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(element: Now, compiler: Any, **options: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(element: Now, compiler: Any, **options: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


metadata = sa.MetaData()

# One row. Writers increment it first, which serialises them and tells replicas to look again.
changes = sa.Table(
    "changes",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("counter", sa.BigInteger, nullable=False),
)

# Models, training data and pieces of tables, by SHA-256. In parts, as no database takes over 1 GB.
blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("checksum", sa.Text, primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

# The pieces of tables that a version, job, upload or blob needs. An upload's lapse at `until`.
pieces = sa.Table(
    "pieces",
    metadata,
    sa.Column("holder", sa.Text, primary_key=True),
    sa.Column("checksum", sa.Text, primary_key=True, index=True),
    sa.Column("until", sa.Double, index=True),
)

# A row outlives its versions, so that no number is used twice. A table's name begins `registry:`.
models = sa.Table(
    "models",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("name", sa.Text, sa.ForeignKey("models.name"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("checksum", sa.Text, nullable=False, index=True),
    # Of a model's training data, or of all that went into a map.
    sa.Column("data_hash", sa.Text, nullable=False, index=True),
    sa.Column("created", Moment, nullable=False, default=Now()),
    sa.Column("elver_version", sa.Text, nullable=False),
    sa.Column("tags", sa.JSON, nullable=False),
    sa.Column("description", sa.Text, nullable=False),
    sa.Column("provenance", sa.JSON, nullable=False),
    sa.Column("summary", sa.JSON, nullable=False),
    sa.Column("promotion", sa.JSON),
)

# The numbered versions that a map rests on.
lineage = sa.Table(
    "lineage",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("source", sa.Text, primary_key=True, index=True),
    sa.ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"]),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("alias", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"]),
)

alias_moves = sa.Table(
    "alias_moves",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, index=True),
    sa.Column("alias", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("previous", sa.Integer),
    sa.Column("version", sa.Integer),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("created", Moment, nullable=False, default=Now()),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("request_id", sa.Text, unique=True),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("task", sa.JSON, nullable=False),
    sa.Column("data_hash", sa.Text, nullable=False),
    sa.Column("test_hash", sa.Text),
    sa.Column("state", sa.Text, nullable=False, default="queued", index=True),
    sa.Column("stage", sa.Text, nullable=False, default=""),
    sa.Column("progress", sa.Double, nullable=False, default=0),
    # Every claim increments `attempt`; only a worker that is lost increments `losses`.
    sa.Column("attempt", sa.Integer, nullable=False, default=0),
    sa.Column("losses", sa.Integer, nullable=False, default=0),
    sa.Column("worker", sa.Text),
    sa.Column("lease_until", sa.Double, nullable=False),
    sa.Column("version", sa.Integer),
    sa.Column("error", sa.JSON),
    sa.Column("created", Moment, nullable=False, default=Now()),
    sa.Column("started", Moment),
    sa.Column("finished", Moment),
    # A share of a large job is a job itself, whose result is kept until the whole has finished.
    sa.Column("parent", sa.Integer, index=True),
    sa.Column("result", sa.JSON),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("scope", sa.Text, nullable=False),
    sa.Column("created", Moment, nullable=False, default=Now()),
    sa.Column("revoked", Moment),
)
