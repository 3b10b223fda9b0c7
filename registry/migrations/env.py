"""Run by Alembic, inside the locked transaction that `Database.upgrade` opens."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
