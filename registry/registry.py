"""The registry's one entry point."""

from .aliases import Aliases
from .database import PATIENCE, Database
from .jobs import Jobs
from .tables import Tables
from .tokens import Tokens
from .versions import Versions


class Registry:
    """Safe to share between threads. Methods return frozen records, and hold nothing open."""

    def __init__(self, url: str, patience: float = PATIENCE) -> None:
        self.database = Database(url, patience)
        self.database.require_current()
        self.versions = Versions(self.database)
        self.tables = Tables(self.database)
        self.aliases = Aliases(self.database)
        self.jobs = Jobs(self.database)
        self.tokens = Tokens(self.database)

    def close(self) -> None:
        self.database.close()
