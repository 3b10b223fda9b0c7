"""What the output of `network` says about itself. It loads no compiled code.

The file's record has the key `network`, which is small, and two that grow with the river: `links`,
for what the column `next_down` cannot say, and `barriers`.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ..engine.arrays import Json
from ..engine.data.columns import find_column
from ..engine.errors import InvalidInput
from ..engine.records import Record
from ..gis.source import Data
from ..gis.tables import read_record

BULKY_KEYS = ("links", "barriers")
BARRIER_COLUMNS = ("barriers_below", "passability_below")
SAMPLE_MEAN, SAMPLE_CLASS = "sample_mean", "sample_class"
_MEANINGS = {
    SAMPLE_MEAN: "mean along the line",
    SAMPLE_CLASS: "commonest class along the line",
    "to_outlet_km": "km from the segment's middle to the outlet",
    "upstream_km": "km of river upstream, with its own",
    "strahler": "stream order",
    "slope": "fall over length, from the line's heights",
    "barriers_below": "barriers on the way to the outlet",
    "passability_below": "the product of their passabilities",
}


class Recipe(Record):
    """How one column was made."""

    name: str  # as it was asked for
    column: str  # as the file has it, which differs where the name was taken
    rule: str  # one of `river.network.RULES`, a sample, or else the name of a standard column
    derived_from: str | None = None  # a column
    weights: str | None = None  # of a mean: area or length
    source: str | None = None  # the file that was sampled
    nodata: list[float] | None = None  # its values that were stated to mean missing
    strict: bool | None = None  # whether it is missing where too little of the river has values

    @property
    def in_words(self) -> str:
        if self.derived_from is None:
            return _MEANINGS[self.rule] + (f", from {self.source}" if self.source else "")
        weighted = f", weighted by {self.weights}" if self.weights else ""
        return f"{self.rule.replace('_', ' ')} of {self.derived_from}{weighted}"


class NetworkRecord(Record):
    id: str  # this and the next four are columns of the file
    next_down: str
    catchment: str
    length_km: str
    area: str | None
    bookkeeping: list[str]  # the columns that link or measure segments, and so predict nothing
    recipes: list[Recipe]  # each after those that it is derived from

    @property
    def classes(self) -> list[str]:
        return [recipe.column for recipe in self.recipes if recipe.rule == SAMPLE_CLASS]


def network_record(record: Json, columns: Sequence[str]) -> NetworkRecord | None:
    """From a file's record, under the names that its columns have. None if it is no network's."""
    if "network" not in record:
        return None
    stored = renamed_record(NetworkRecord.of(record["network"]), record.get("written_as", {}))
    if not {stored.id, stored.next_down, stored.length_km} <= set(columns):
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

    return NetworkRecord(
        id=now(stored.id),
        next_down=now(stored.next_down),
        catchment=now(stored.catchment),
        length_km=now(stored.length_km),
        area=stored.area and now(stored.area),
        bookkeeping=[*map(now, stored.bookkeeping)],
        recipes=[
            replace(
                recipe,
                column=now(recipe.column),
                derived_from=recipe.derived_from and now(recipe.derived_from),
            )
            for recipe in stored.recipes
        ],
    )


def carried_record(data: Data, layer: str | None) -> Json:
    """The part of a network's record that stays true of a copy with more columns."""
    record = read_record(data, layer)
    if "network" not in record:
        return {}
    stored = renamed_record(NetworkRecord.of(record["network"]), record.get("written_as", {}))
    return {"network": stored} | {key: record[key] for key in BULKY_KEYS if key in record}


def affected(recipes: Sequence[Recipe], changed: Collection[str], barriers: bool) -> list[Recipe]:
    """Those to work out again, in order, after the `changed` columns or the barriers change."""
    stale, found = set(changed), []
    for recipe in recipes:
        follows = recipe.derived_from in stale or (barriers and recipe.rule in BARRIER_COLUMNS)
        if follows and recipe.column not in changed:
            stale.add(recipe.column)
            found.append(recipe)
    return found


def stored_recipes(provenance: Json) -> list[Recipe]:
    """Those of the network that a version was trained on."""
    return [Recipe.of(recipe) for recipe in provenance.get("recipes", ())]


def described(recipe: Recipe, recipes: Sequence[Recipe]) -> str:
    """Equal for columns that mean the same. A sampled file may differ, as for a future climate."""
    if recipe.derived_from is None:
        return recipe.rule
    earlier = next((other for other in recipes if other.column == recipe.derived_from), None)
    of = recipe.derived_from.lower() if earlier is None else earlier.name.lower()
    if earlier is not None and earlier.derived_from is not None:
        of = f"({described(earlier, recipes)})"
    return f"{recipe.rule}:{of}" + (f" by {recipe.weights}" if recipe.weights else "")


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
