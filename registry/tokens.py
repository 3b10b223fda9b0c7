"""Bearer tokens. Only a digest of each is stored."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from .database import Database
from .errors import Conflict, Invalid, Missing
from .names import check_name
from .schema import Now, tokens

# Each allows all that the ones before it do.
SCOPES = ("predict", "read", "train", "admin")


@dataclass(frozen=True)
class Token:
    name: str
    digest: str
    scope: str
    created: datetime
    revoked: datetime | None


def digest(secret: str) -> str:
    # A secret is 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, scope: str) -> str:
        """Returns the secret, which cannot be read again."""
        if scope not in SCOPES:
            raise Invalid("INVALID_INPUT", f"A token's scope is one of {', '.join(SCOPES)}.")
        check_name(name, "a token")
        secret = "elver_" + secrets.token_urlsafe(32)
        with self._database.write() as connection:
            if connection.scalar(sa.select(tokens.c.name).filter_by(name=name)):
                raise Conflict(
                    "TOKEN_EXISTS", f"A token called {name} was made before. Choose another name."
                )
            row = tokens.insert().values(name=name, digest=digest(secret), scope=scope)
            connection.execute(row)
        return secret

    def revoke(self, name: str) -> None:
        """The row stays, so that revoking the last token does not open the server to all."""
        change = tokens.update().filter_by(name=check_name(name, "a token"))
        with self._database.write() as connection:
            when = sa.func.coalesce(tokens.c.revoked, Now())
            if not connection.execute(change.values(revoked=when)).rowcount:
                raise Missing(
                    "TOKEN_NOT_FOUND", f"There is no token called {name}. See `elver tokens list`."
                )

    def all(self) -> list[Token]:
        with self._database.read() as connection:
            rows = connection.execute(tokens.select().order_by(tokens.c.name))
            return [Token(**row._asdict()) for row in rows]
