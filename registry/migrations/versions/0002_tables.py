"""Stored tables: their pieces, what a map rests on, and jobs that workers share."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "pieces",
        sa.Column("holder", sa.Text, primary_key=True),
        sa.Column("checksum", sa.Text, primary_key=True, index=True),
        sa.Column("until", sa.Double, index=True),
    )
    op.create_table(
        "lineage",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("source", sa.Text, primary_key=True, index=True),
        sa.ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"]),
    )
    op.add_column("jobs", sa.Column("parent", sa.Integer))
    op.add_column("jobs", sa.Column("result", sa.JSON))
    op.create_index("ix_jobs_parent", "jobs", ["parent"])
