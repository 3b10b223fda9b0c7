"""Immutable numbered versions of models and of tables."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ..proto.references import TABLE, is_table
from . import blobs
from .blobs import Blob
from .database import Database
from .errors import Conflict, Invalid, Missing
from .names import Ref, check_any_name, check_name, check_text
from .schema import aliases, lineage, models, versions

MAX_TAGS = 100
_IS_TABLE = versions.c.name.contains(":")


@dataclass(frozen=True, kw_only=True)
class Details:
    """What is stored about a version, beside its bytes."""

    elver_version: str
    summary: dict[str, Any]
    provenance: dict[str, Any] = field(default_factory=dict)
    promotion: dict[str, Any] | None = None
    tags: dict[str, str] = field(default_factory=dict)
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class Version(Details):
    name: str
    version: int
    checksum: str
    data_hash: str
    created: datetime
    aliases: list[str]

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"


class Versions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, ref: str) -> Version:
        with self._database.read() as connection:
            return find(connection, ref)

    def page(
        self,
        limit: int | None,
        name: str = "",
        newest: bool = False,
        after: Ref | None = None,
        tables: bool = False,
    ) -> list[Version]:
        """The versions of `name`, or else of all models or all `tables`."""
        key = (versions.c.name, versions.c.version)
        query = versions.select().order_by(*key).limit(limit)
        if name:
            query = query.where(versions.c.name == check_any_name(name))
        else:
            query = query.where(_IS_TABLE if tables else ~_IS_TABLE)
        if newest:
            query = query.where(versions.c.version == _newest(versions.c.name))
        if after:
            query = query.where(sa.tuple_(*key) > (after.name, after.number or 0))
        with self._database.read() as connection:
            found = _records(connection, query)
            if name and not found and not after:
                raise _not_found(connection, Ref(name))
        return found

    def checksums(self, names: Collection[str]) -> dict[str, dict[int, str]]:
        """Those of every version of these models and tables, by name and number."""
        query = sa.select(versions.c.name, versions.c.version, versions.c.checksum)
        found: dict[str, dict[int, str]] = {}
        with self._database.read() as connection:
            for some in blobs.in_lists(names):
                for row in connection.execute(query.where(versions.c.name.in_(some))):
                    found.setdefault(row.name, {})[row.version] = row.checksum
        return found

    def read(self, checksum: str) -> bytes:
        """Model bytes, training data or a piece of a table, verified."""
        with self._database.read() as connection:
            return blobs.get(connection, checksum)

    def add(self, name: str, model: Blob, data: Blob, details: Details) -> Version:
        with self._database.write() as connection:
            blobs.put(connection, data)
            number = insert(connection, name, model, data.checksum, details)
            return find(connection, f"{name}:{number}")

    def annotate(self, ref: str, tags: Mapping[str, str], description: str | None) -> Version:
        with self._database.write() as connection:
            found = find(connection, ref)
            merged = {key: value for key, value in {**found.tags, **tags}.items() if value}
            text = found.description if description is None else description
            _check_notes(merged, text)
            change = versions.update().where(_is(found.name, found.version))
            connection.execute(change.values(tags=merged, description=text))
            return find(connection, found.ref)

    def delete(self, ref: str) -> None:
        if Ref.parse(ref).number is None:
            raise Invalid("INVALID_NAME", "Name the version to delete by its number, as in eel:3.")

        def remove(connection: sa.Connection) -> None:
            found = find(connection, ref)
            if found.aliases:
                raise Conflict(
                    "VERSION_IN_USE",
                    f"{found.name}@{found.aliases[0]} points to {ref}. "
                    "Move that alias with `elver promote`, or remove it with `elver unalias`.",
                )
            if resting := _resting_on(connection, found.ref):
                raise Conflict(
                    "VERSION_IN_USE",
                    f"The map {resting} was made from {ref}. Delete that map first.",
                )
            _remove(connection, found.name, found.version)

        self._database.delete(remove)

    def prune(self, name: str, keep: int, dry_run: bool = False) -> list[int]:
        if keep < 1:
            raise Invalid("INVALID_INPUT", "Pruning keeps at least one version: give keep >= 1.")
        numbers = sa.select(versions.c.version).where(versions.c.name == check_any_name(name))
        held = sa.select(aliases.c.version).where(aliases.c.name == name)

        def choose(connection: sa.Connection) -> list[int]:
            find(connection, name)
            older = connection.scalars(numbers.order_by(versions.c.version)).all()[:-keep]
            free = sorted(set(older) - set(connection.scalars(held)))
            return [number for number in free if not _resting_on(connection, f"{name}:{number}")]

        def remove(connection: sa.Connection) -> list[int]:
            doomed = choose(connection)
            for number in doomed:
                _remove(connection, name, number)
            blobs.release_abandoned(connection)
            return doomed

        if not dry_run:
            return self._database.delete(remove)
        with self._database.read() as connection:
            return choose(connection)


def find(connection: sa.Connection, text: str) -> Version:
    ref = Ref.parse(text)
    number: Any = ref.number or _newest(ref.name)
    if ref.alias:
        held = sa.select(aliases.c.version).filter_by(name=ref.name, alias=ref.alias)
        number = held.scalar_subquery()
    found = _records(connection, versions.select().where(_is(ref.name, number)))
    if not found:
        raise _not_found(connection, ref)
    return found[0]


def insert(
    connection: sa.Connection, name: str, model: Blob, data_hash: str, details: Details
) -> int:
    """Takes the model's next number, within the caller's exclusive transaction."""
    _check_notes(details.tags, details.description)
    count = models.update().where(models.c.name == check_any_name(name))
    count = count.values(last_version=models.c.last_version + 1)
    number: int | None = connection.scalar(count.returning(models.c.last_version))
    if number is None:
        number = 1
        connection.execute(models.insert().values(name=name, last_version=number))
    blobs.put(connection, model)
    row = {"name": name, "version": number, "checksum": model.checksum, "data_hash": data_hash}
    connection.execute(versions.insert().values(**row, **vars(details)))
    return number


def _is(name: str, number: Any) -> sa.ColumnElement[bool]:
    return sa.and_(versions.c.name == name, versions.c.version == number)


def _newest(name: Any) -> sa.ScalarSelect[int]:
    other = versions.alias()
    return sa.select(sa.func.max(other.c.version)).where(other.c.name == name).scalar_subquery()


def _records(connection: sa.Connection, query: sa.Select[Any]) -> list[Version]:
    rows = connection.execute(query).all()
    named = aliases.select().where(aliases.c.name.in_({row.name for row in rows}))
    held: dict[tuple[str, int], list[str]] = {}
    for row in connection.execute(named.order_by(aliases.c.alias)):
        held.setdefault((row.name, row.version), []).append(row.alias)
    return [Version(**row._asdict(), aliases=held.get((row.name, row.version), [])) for row in rows]


def _resting_on(connection: sa.Connection, ref: str) -> str | None:
    """A map that was made from this numbered version."""
    found = connection.execute(lineage.select().filter_by(source=ref).limit(1)).first()
    return f"{found.name}:{found.version}" if found else None


def _remove(connection: sa.Connection, name: str, number: int) -> None:
    connection.execute(lineage.delete().filter_by(name=name, version=number))
    delete = versions.delete().where(_is(name, number))
    hashes = connection.execute(delete.returning(versions.c.checksum, versions.c.data_hash)).one()
    blobs.drop_unused(connection, *hashes)
    blobs.release(connection, f"{name}:{number}")


def _check_notes(tags: Mapping[str, str], description: str) -> None:
    check_text(description, "a description", 10_000)
    if len(tags) > MAX_TAGS:
        raise Invalid("INVALID_INPUT", f"A version has at most {MAX_TAGS} tags. Remove some.")
    for key, value in tags.items():
        check_name(key, "a tag")
        check_text(value, "a tag's value", 1_000)


def _not_found(connection: sa.Connection, ref: Ref) -> Missing:
    names = connection.scalars(sa.select(versions.c.name).distinct()).all()
    if ref.name not in names and is_table(ref.name):
        # With no guess at the name, as a caller who may only predict must not learn the others.
        absent = f"There is no stored table called {ref.name.removeprefix(TABLE)}."
        return Missing("TABLE_NOT_FOUND", f"{absent} `elver list --tables` shows them.")
    if ref.name not in names:
        close = difflib.get_close_matches(ref.name, [x for x in names if not is_table(x)], 1)
        hint = (
            f"Did you mean {close[0]}?" if close else "`elver list` shows this registry's models."
        )
        return Missing("MODEL_NOT_FOUND", f"There is no model called {ref.name}. {hint}")
    hint = f"`elver list {ref.name}` shows its versions and aliases."
    if ref.alias:
        return Missing("ALIAS_NOT_FOUND", f"{ref.name} has no alias {ref.alias}. {hint}")
    return Missing("VERSION_NOT_FOUND", f"{ref.name} has no version {ref.number}. {hint}")
