"""Names such as `champion` that point to a version, and the history of their moves."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from .database import Database
from .errors import Conflict, Invalid
from .names import check_alias, check_any_name
from .schema import alias_moves, aliases, versions
from .versions import find

_MOVE = [column for column in alias_moves.c if column.name != "id"]


@dataclass(frozen=True)
class AliasMove:
    name: str
    alias: str
    action: str
    previous: int | None
    version: int | None
    actor: str
    created: datetime


class Aliases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def promote(self, ref: str, alias: str, actor: str, expected: int | None = None) -> AliasMove:
        """`expected` is the version that the alias must now point to, or 0 for none."""
        with self._database.write() as connection:
            found = find(connection, ref)
            if expected is not None:
                require_holder(connection, found.name, alias, expected)
            return move(connection, found.name, alias, "promote", found.version, actor)

    def rollback(self, name: str, alias: str, actor: str) -> AliasMove:
        """Each rollback goes one promotion further back, passing over deleted versions."""
        with self._database.write() as connection:
            holder = find(connection, f"{name}@{alias}").version
            kept = set(connection.scalars(sa.select(versions.c.version).filter_by(name=name)))
            for earlier in reversed(_holders(_history(connection, name, alias))):
                if earlier != holder and earlier in kept:
                    return move(connection, name, alias, "rollback", earlier, actor)
        raise Conflict(
            "NOTHING_TO_ROLL_BACK",
            f"No version that held {name}@{alias} before {name}:{holder} is left. "
            "Choose one with `elver promote`.",
        )

    def delete(self, name: str, alias: str, actor: str) -> AliasMove:
        with self._database.write() as connection:
            find(connection, f"{name}@{alias}")
            return move(connection, name, alias, "delete", None, actor)

    def all(self) -> list[str]:
        """Every alias, as NAME@ALIAS, with the one that was moved last first."""
        same = (alias_moves.c.name == aliases.c.name) & (alias_moves.c.alias == aliases.c.alias)
        moved = sa.select(sa.func.max(alias_moves.c.id)).where(same).scalar_subquery()
        with self._database.read() as connection:
            rows = connection.execute(aliases.select().order_by(moved.desc()))
            return [f"{row.name}@{row.alias}" for row in rows]

    def check_new(self, name: str, alias: str) -> None:
        """Refuses now what `move` would refuse later."""
        with self._database.read() as connection:
            _refuse_lookalike(connection, name, alias)

    def history(self, name: str, alias: str = "") -> list[AliasMove]:
        with self._database.read() as connection:
            moves = _history(connection, check_any_name(name), alias and check_alias(alias))
            if not moves:
                find(connection, f"{name}@{alias}" if alias else name)
        return moves


def require_holder(connection: sa.Connection, name: str, alias: str, expected: int) -> None:
    holder = _holder(connection, name, alias)
    if (holder or 0) != expected:
        now = f"points to version {holder}" if holder else "does not exist"
        raise Conflict(
            "ALIAS_MOVED",
            f"{name}@{alias} {now}, which is not what was expected. "
            f"See `elver history {name}` before trying again.",
        )


def move(
    connection: sa.Connection, name: str, alias: str, action: str, version: int | None, actor: str
) -> AliasMove:
    """Within the caller's exclusive transaction."""
    previous = _holder(connection, name, alias)
    _refuse_lookalike(connection, name, alias)
    connection.execute(aliases.delete().filter_by(name=name, alias=alias))
    if version:
        connection.execute(aliases.insert().values(name=name, alias=alias, version=version))
    record = alias_moves.insert().values(
        name=name, alias=alias, action=action, previous=previous, version=version, actor=actor
    )
    return AliasMove(**connection.execute(record.returning(*_MOVE)).one()._asdict())


def _refuse_lookalike(connection: sa.Connection, name: str, alias: str) -> None:
    """Promoting to `Champion` would leave production on `champion`, and look like success."""
    taken = connection.scalars(sa.select(aliases.c.alias).filter_by(name=name)).all()
    alike = [other for other in taken if other.casefold() == alias.casefold()]
    if alike and alias not in alike:
        raise Invalid(
            "INVALID_NAME",
            f"{name} already has the alias {alike[0]}, which differs from {alias} only in case. "
            f"Write {alike[0]}, or choose another name.",
        )


def _holder(connection: sa.Connection, name: str, alias: str) -> int | None:
    query = sa.select(aliases.c.version).filter_by(name=name, alias=check_alias(alias))
    return connection.execute(query).scalar()


def _history(connection: sa.Connection, name: str, alias: str) -> list[AliasMove]:
    query = sa.select(*_MOVE).filter_by(name=name).order_by(alias_moves.c.id)
    rows = connection.execute(query.filter_by(alias=alias) if alias else query)
    return [AliasMove(**row._asdict()) for row in rows]


def _holders(history: list[AliasMove]) -> list[int | None]:
    """The promotions that have not been undone, oldest first."""
    holders: list[int | None] = []
    for step in history:
        if step.action == "promote":
            holders.append(step.version)
        while step.action == "rollback" and holders[-1] != step.version:
            holders.pop()
    return holders
