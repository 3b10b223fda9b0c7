"""Reads the record that `network` wrote, and compares its recipes. It loads no compiled code."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ..engine.data.columns import find_column
from ..engine.errors import InvalidInput
from ..gis.records import FileRecord
from ..gis.records.network import NetworkRecord
from ..gis.source import Data
from ..gis.tables import read_record
from ..proto.provenance import Recipe

BARRIER_COLUMNS = ("barriers_below", "passability_below")


def network_record(record: FileRecord, columns: Sequence[str]) -> NetworkRecord | None:
    """The network in a file's record, with the file's names for its columns. None if none."""
    stored = record.network and renamed_record(record.network, record.written_as)
    if not stored or not {stored.id, stored.next_down, stored.length_km} <= set(columns):
        return None
    return replace(
        stored,
        area=stored.area if stored.area in columns else None,
        bookkeeping=[name for name in stored.bookkeeping if name in columns],
    )


def has_built_columns(columns: Sequence[str]) -> bool:
    """Whether `network` wrote a table, which still shows after a GIS has dropped its record."""
    return {"next_down", "catchment", "length_km", "to_outlet_km"} <= set(columns) and not any(
        name in columns for name in ("next_down_2", "length_km_2")
    )


def renamed_record(stored: NetworkRecord, names: Mapping[str, str]) -> NetworkRecord:
    def now(name: str) -> str:
        return names.get(name, name)

    def renamed(recipe: Recipe) -> Recipe:
        source = recipe.derived_from and now(recipe.derived_from)
        return replace(recipe, column=now(recipe.column), derived_from=source)

    return NetworkRecord(
        id=now(stored.id),
        next_down=now(stored.next_down),
        catchment=now(stored.catchment),
        length_km=now(stored.length_km),
        area=stored.area and now(stored.area),
        bookkeeping=[*map(now, stored.bookkeeping)],
        recipes=[*map(renamed, stored.recipes)],
        land=stored.land,
    )


def carried_record(data: Data, layer: str | None) -> FileRecord:
    return carried_part(read_record(data, layer))


def carried_part(record: FileRecord) -> FileRecord:
    """The part of a network's record that stays true of a copy with more columns."""
    network = record.network and renamed_record(record.network, record.written_as)
    return FileRecord(network=network, links=record.links, barriers=record.barriers)


def columns_in(recipes: Sequence[Recipe]) -> list[str]:
    """The columns that the recipes read or make."""
    return [*dict.fromkeys(x for each in recipes for x in (each.derived_from, each.column) if x)]


def affected(recipes: Sequence[Recipe], changed: Collection[str], barriers: bool) -> list[Recipe]:
    """The recipes to work out again, in order, after the `changed` columns or barriers change."""
    stale, found = set(changed), []
    for recipe in recipes:
        follows = recipe.derived_from in stale or (barriers and recipe.rule in BARRIER_COLUMNS)
        if follows and recipe.column not in changed:
            stale.add(recipe.column)
            found.append(recipe)
    return found


def described(recipe: Recipe, recipes: Sequence[Recipe]) -> str:
    """Spell out a recipe, without any sampled file, so that like columns compare equal."""
    sampled_as = f" ({recipe.sampled_as})" if recipe.sampled_as else ""
    if recipe.derived_from is None:
        return recipe.rule + sampled_as
    earlier = next((other for other in recipes if other.column == recipe.derived_from), None)
    of = recipe.derived_from.lower() if earlier is None else earlier.name.lower()
    if earlier is not None and earlier.derived_from is not None:
        of = f"({described(earlier, recipes)})"
    return f"{recipe.rule}:{of}{sampled_as}" + (f" by {recipe.weights}" if recipe.weights else "")


def matching_columns(
    trained: Sequence[Recipe], inputs: Iterable[str], here: Sequence[Recipe], ref: str
) -> dict[str, str]:
    """The renames that give a model the columns that were made as its own were.

    Refuses a network that made a column of the same name in another way.
    """
    theirs = {recipe.column: recipe for recipe in trained}
    latest = {recipe.name: recipe for recipe in here}
    by_column = {recipe.column: recipe for recipe in here}
    renames = {}
    for name in inputs:
        if name not in theirs:
            continue
        wanted = described(theirs[name], trained)
        found = [
            known[key]
            for known, spelling in ((by_column, name), (latest, theirs[name].name))
            if (key := find_column(spelling, known))
        ]
        same = [recipe for recipe in found if described(recipe, here) == wanted]
        if found and not same:
            raise InvalidInput(
                f"{ref} was trained with {name} made as {wanted}, but this network made it as "
                f"{described(found[0], here)}. Build the network with the same recipe, or train "
                "on this one."
            )
        if same and same[0].column != name:
            renames[same[0].column] = name
    return renames
