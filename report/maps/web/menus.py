"""What the page and the console both show: species, their layers, and a layer's top rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ....engine.arrays import Array, Floats, Json
from ....engine.data.columns import found_columns
from ....engine.data.table import Table, Text, take
from ....engine.model.options import outside_counts
from ....gis.records import FileRecord
from ....gis.styling.legends import HALO
from ....gis.styling.scores import ModelScores, about_columns, richness_themes
from ....gis.styling.themes import Change, Difference, Extrapolation, Labels, Theme, extrapolated
from ..captions import conditions, unmodelled

_NAMES = ("name", "gnis_name", "river")
# Besides those, the scores and the predictors, a click shows only these. Others may be private.
_DESCRIBING = ("catchment", "strahler", "length_km")
_TOP = 10


class Group(NamedTuple):
    """An entry in the menu of species."""

    key: str  # in a link
    name: str
    themes: list[Theme]
    model: ModelScores | None = None

    def to_json(self) -> Json:
        layers = [theme.to_json() for theme in self.themes]
        model = self.model and vars(self.model) | {"layout": None, "title": self.model.title}
        return {"key": self.key, "name": self.name, "layers": layers, "model": model}


def groups_of(
    record: FileRecord, available: Collection[str], models: Sequence[ModelScores]
) -> list[Group]:
    """A group for each model, with any for richness, or for the difference between two."""
    titles, groups = [model.title for model in models], []
    for model in models:
        is_shared = titles.count(model.title) > 1
        names = (model.ref, model.ref) if is_shared else (model.name, model.title)
        groups.append(Group(*names, [*model.themes.values()], model))
    if richness := richness_themes(record, available):
        return [Group("*", "All species", [*richness.values()]), *groups]
    if len(models) == 2 and len({(x.species, x.quantity) for x in models}) == 1:
        first, second = models
        title = f"{first.quantity}: {second.ref} less {first.ref}"
        pair = second.columns["prediction"], first.columns["prediction"]
        flags = first.flags("outside") + second.flags("outside")
        groups.append(Group("-", "Difference", [Difference("Change", title, pair, flags=flags)]))
    return groups


def about_map(record: FileRecord, available: Collection[str]) -> Json:
    """What holds for every species and layer."""
    return {
        "conditions": f"{conditions(record)} {unmodelled(record)}".strip(),
        "about": about_columns(record),
        "describing": found_columns(_DESCRIBING, available),
        "nameColumn": next(iter(found_columns(_NAMES, available)), None),
        "halo": HALO,
    }


def top_rows(group: Group, theme: Theme, table: Table, name: Callable[[Array], list[Json]]) -> Json:
    """Lists of a layer's leading rows, by heading. `name` says which some rows are."""
    lists = {}
    for heading, values, sign in _rankings(group, theme, table):
        rows = np.flatnonzero(np.isfinite(values))
        if len(rows) > _TOP:
            rows = np.sort(rows[np.argpartition(-sign * values[rows], _TOP)[:_TOP]])
        rows = rows[np.argsort(-sign * values[rows], kind="stable")]
        outside = np.broadcast_to(extrapolated(take(table, rows), theme.flags), len(rows))
        entries = zip(name(rows), values[rows].tolist(), outside.tolist(), strict=True)
        lists[heading] = [row | {"value": x, "outside": beyond} for row, x, beyond in entries]
    return lists


def _rankings(group: Group, theme: Theme, table: Table) -> Iterator[tuple[str, Floats, int]]:
    """Yield a heading, the values (NaN for no candidate), and 1 if the highest lead or else -1."""
    if isinstance(theme, Extrapolation):
        column = table[theme.columns[0]]
        counts = outside_counts(column) if isinstance(column, Text) else column
        yield "Most predictors outside the range", np.where(counts > 0, counts, np.nan), 1
    elif isinstance(theme, Difference | Change):
        values = moved = theme.values(table)
        words = {"falls": -1, "rises": 1}
        if isinstance(theme, Change) and group.model:
            values, words = (
                group.model.themes["difference"].values(table),
                {"losses": -1, "gains": 1},
            )
            moved = np.asarray(table[theme.columns[1]])
        is_claimed = extrapolated(table, theme.flags or theme.columns[2:]) == 0
        for word, sign in words.items():
            yield f"Largest {word}", np.where(is_claimed & (sign * moved > 0), values, np.nan), sign
    elif not isinstance(theme, Labels):
        yield "Highest", theme.values(table), 1
