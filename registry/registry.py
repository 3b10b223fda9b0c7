"""The registry's one entry point."""

from .aliases import Aliases
from .database import Database
from .jobs import Jobs
from .tokens import Tokens
from .versions import Versions


class Registry:
    """Safe to share between threads. Methods return frozen records, and hold nothing open."""

    def __init__(self, url: str) -> None:
        self.database = Database(url)
        self.database.require_current()
        self.versions = Versions(self.database)
        self.aliases = Aliases(self.database)
        self.jobs = Jobs(self.database)
        self.tokens = Tokens(self.database)

    def close(self) -> None:
        self.database.close()
