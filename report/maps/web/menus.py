"""What the page and the console both show: species, their layers, and a layer's top rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ....engine.arrays import Array, Floats, Json
from ....engine.data.table import Table
from ....engine.model.options import outside_counts
from ....gis.records import FileRecord
from ....gis.styling.legends import HALO
from ....gis.styling.scores import ModelScores, kept_column, richness_themes
from ....gis.styling.themes import Change, Difference, Extrapolation, Labels, Theme, extrapolated

NAMES = ("name", "gnis_name", "river")  # the columns that may have a river's name
SCRIPTS = ("elements.js", "address.js", "totals.js", "details.js", "atlas.js")
_TOP = 10
_SCORE_LABELS = {
    "lower": "Lower bound",
    "upper": "Upper bound",
    "baseline": "As things stand",
    "outside": "Outside the training range",
    "baseline_outside": "Outside it as things stand",
}


@dataclass(frozen=True)
class Group:
    """An entry in the menu of species."""

    key: str  # in a link
    name: str
    themes: list[Theme]
    scores: list[tuple[str, str]]  # a label and a column
    model: ModelScores | None = None

    def predictors(self, record: FileRecord, available: Collection[str]) -> list[Json]:
        """Each one's label and unit, and the columns of its values and its contribution."""
        if not (model := self.model):
            return []
        file_names = {new: old for old, new in record.rename.items()}
        return [
            {
                "name": name,
                "label": model.about.labels.get(name, name),
                "unit": model.about.units.get(name),
                "column": kept_column(record, file_names.get(name, name), available),
                "scenario": model.in_scenario.get(name),
                "contribution": model.contributions.get(name),
            }
            for name in model.about.inputs
        ]

    def to_json(self, record: FileRecord, available: Collection[str]) -> Json:
        return {
            "key": self.key,
            "name": self.name,
            "scores": self.scores,
            "predictors": self.predictors(record, available),
            "threshold": self.model and self.model.threshold,
        }

    def ranking(self, theme: Theme) -> Theme:
        """The theme whose values rank the rows of `theme`."""
        is_change = isinstance(theme, Change) and self.model
        return self.model.themes["difference"] if is_change and self.model else theme

    def top(self, theme: Theme, table: Table, describe: Callable[[Array], list[Json]]) -> Json:
        """Lists of a layer's leading rows, by heading. `describe` says which some rows are."""
        lists = {}
        for heading, values, sign in _rankings(theme, self.ranking(theme), table):
            rows = np.flatnonzero(np.isfinite(values))
            if len(rows) > _TOP:
                rows = np.sort(rows[np.argpartition(-sign * values[rows], _TOP)[:_TOP]])
            rows = rows[np.argsort(-sign * values[rows], kind="stable")]
            flags = {name: table[name][rows] for name in theme.flags}
            outside = np.broadcast_to(extrapolated(flags, theme.flags), len(rows)).tolist()
            entries = zip(describe(rows), values[rows].tolist(), outside, strict=True)
            lists[heading] = [row | {"value": x, "outside": far} for row, x, far in entries]
        return lists


def groups_of(
    record: FileRecord, available: Collection[str], models: Sequence[ModelScores]
) -> list[Group]:
    """A group for each model, after any for richness, or for the difference between two."""
    titles = [model.title for model in models]
    names = [f"{x.title} ({x.ref})" if titles.count(x.title) > 1 else x.title for x in models]
    groups = []
    for model, name in zip(models, names, strict=True):
        labels = {"prediction": model.quantity, **_SCORE_LABELS}
        scores = [(text, model.columns[x]) for x, text in labels.items() if x in model.columns]
        key = model.name if [x.name for x in models].count(model.name) == 1 else model.ref
        groups.append(Group(key, name, [*model.themes.values()], scores, model))
    each = [(group.name, group.scores[0][1]) for group in groups]
    if richness := richness_themes(record, available):
        scores = [(richness["richness"].title, richness["richness"].columns[0]), *each]
        return [Group("*", "All species", [*richness.values()], scores), *groups]
    if len(models) == 2 and len({(x.species, x.quantity) for x in models}) == 1:
        first, second = models
        title, pair = f"{first.quantity}: {second.ref} less {first.ref}", (each[1][1], each[0][1])
        flags = first.flags("outside") + second.flags("outside")
        theme = Difference("Difference", title, pair, flags=flags)
        groups.append(Group("-", "Difference between the two", [theme], each))
    return groups


def layer_json(theme: Theme, table: Table) -> Json:
    """A theme and its legend, for these rows."""
    about = {"name": theme.name, "title": theme.title, "kind": type(theme).__name__, "halo": HALO}
    return about | vars(theme.legend(table)) | {"columns": theme.columns, "flags": theme.flags}


def _rankings(theme: Theme, by: Theme, table: Table) -> Iterator[tuple[str, Floats, int]]:
    """Yield a heading, the values (NaN for no candidate), and 1 if the highest lead or else -1."""
    if isinstance(theme, Extrapolation):
        column = table[theme.columns[0]]
        counts = column if isinstance(column, np.ndarray) else outside_counts(column)
        yield "Most predictors outside the range", np.where(counts > 0, counts, np.nan), 1
    elif isinstance(by, Difference):
        is_claimed, values = extrapolated(table, by.flags) == 0, by.values(table)
        moved = np.asarray(table[theme.columns[1]]) if by is not theme else values
        words = ("falls", "rises") if by is theme else ("losses", "gains")
        for word, sign in zip(words, (-1, 1), strict=True):
            yield f"Largest {word}", np.where(is_claimed & (sign * moved > 0), values, np.nan), sign
    elif not isinstance(theme, Labels):
        yield "Highest", theme.values(table), 1
