"""All that differs between SQLite and PostgreSQL."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

import sqlalchemy as sa


class Backend(Protocol):
    engine: sa.Engine

    def transaction(self, connection: sa.Connection, writing: bool) -> AbstractContextManager[None]:
        """Commits unless the block raises."""

    def prepare_empty(self, connection: sa.Connection) -> None:
        """Outside any transaction, before the first tables are made."""

    def lock_for_migration(self, connection: sa.Connection) -> None: ...

    def deleting_cheaply(self, connection: sa.Connection) -> AbstractContextManager[None]:
        """Within it, deleting rows needs as little free space as it can."""

    def give_space_back(self, connection: sa.Connection) -> None:
        """Outside any transaction, after rows have been deleted."""

    def copy(self, connection: sa.Connection, path: Path) -> None:
        """Writes the database as it stands at one moment, to an empty file."""
