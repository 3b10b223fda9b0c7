"""What the page's script is given: shapes, a class for each row in each layer, and values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....engine.arrays import Array, Floats, Json
from ....engine.data.columns import as_numbers, found_columns
from ....engine.data.table import Table
from ....gis.styling.legends import HALO
from ....gis.styling.scores import ModelScores, kept_column, scenario_in_words
from ....gis.styling.themes import Classes, Theme, extrapolated
from ..barriers import Dams
from ..extent import Extent
from ..layout import relative_sizes
from ..scored import Marks, Scored
from ..sites import SITE_CLASSES, Surveyed
from .packing import pack_column, pack_integers
from .thinning import Shown, simplified

_UNITS_ACROSS = 1 << 20  # positions are whole numbers: a metre apart on a map of 1,000 km
_MOST_VERTICES = 1_000_000
# Besides the scores and predictors, a click shows only these. Other columns may be private.
_DESCRIBING = ("name", "gnis_name", "river", "catchment", "strahler", "length_km")
_SCORE_LABELS = {
    "lower": "Lower bound",
    "upper": "Upper bound",
    "baseline": "Baseline",
    "outside": "Predictors outside the training range",
    "baseline_outside": "Outside it in the baseline",
}
_IF_EMPTY = {_SCORE_LABELS[key]: "none" for key in ("outside", "baseline_outside")}


@dataclass(frozen=True)
class _Group:
    """An entry in the page's menu of species. Each dict gives a column by its label."""

    name: str
    themes: list[Theme]
    scores: dict[str, str]
    predictors: dict[str, str]
    models: Sequence[ModelScores]  # whose sites it shows
    contributions: dict[str, str]


class Contents:
    def __init__(self, scored: Scored, first: Theme, id: str | None) -> None:
        """Choose what the page holds. `first` is the theme that it opens with."""
        self._scored, self._first, self._id = scored, first, id
        self._groups = [self._of_model(model) for model in scored.models]
        if richness := scored.richness:
            scores = {model.ref: model.columns["prediction"] for model in scored.models}
            scores = {richness["richness"].title: richness["richness"].columns[0], **scores}
            self._groups.insert(0, _Group("All species", [*richness.values()], scores, {}, [], {}))
        self._groups = self._groups or [_Group("", [], {}, {}, [], {})]
        self._describing = {name: name for name in found_columns(_DESCRIBING, scored.names)}
        if not any(self._is_first(theme) for group in self._groups for theme in group.themes):
            self._groups[0].themes.append(first)
            self._describing[first.title] = first.columns[0]

    @property
    def columns(self) -> list[str]:
        """The columns to read."""
        names = [*self._first.read_columns, *self._describing.values()]
        for group in self._groups:
            names += [name for theme in group.themes for name in theme.read_columns]
            for part in (group.scores, group.predictors, group.contributions):
                names += part.values()
        return list(dict.fromkeys([*names, *filter(None, (self._id, self._scored.width))]))

    def to_json(
        self, shown: Shown, extent: Extent, sites: Surveyed | None, barriers: Dams | None
    ) -> Json:
        marks, table = shown.marks, shown.marks.table()
        plane = _Plane(extent)
        cells: dict[str, Json] = {}

        def listed(columns: dict[str, str], decimals: int | None = None) -> list[Json]:
            for name in columns.values():
                if name not in cells:
                    cells[name] = pack_column(marks.columns.select([name]), decimals=decimals)
            return [
                {"label": label, "column": [*cells].index(name), "ifEmpty": _IF_EMPTY.get(label)}
                for label, name in columns.items()
            ]

        halos = {theme.flags for group in self._groups for theme in group.themes}
        flagged = {flags: _flagged(flags, table) for flags in sorted(halos)}
        distinct = list(dict.fromkeys(flagged.values()))  # most layers share theirs
        groups = [
            {
                "name": group.name,
                "layers": [
                    self._layer(theme, table) | {"outside": distinct.index(flagged[theme.flags])}
                    for theme in group.themes
                ],
                "sites": sites and pack_integers(sites.classes(group.models)),
                "scores": listed(group.scores),
                "predictors": listed(group.predictors),
                "contributions": listed(group.contributions, _decimals(group, table)),
                "contributionScale": _contribution_scale(group, table),
            }
            for group in self._groups
        ]
        return {
            "shapes": plane.shapes(simplified(marks, _MOST_VERTICES)),
            "sizes": pack_integers(np.round(2 * self._sizes(shown, table))),
            "extent": plane.positions(np.array([extent.low, extent.high])).tolist(),
            "metresInUnit": extent.units.metres and extent.units.metres / plane.scale,
            "cell": extent.cell
            and (np.maximum(extent.cell, shown.block) * plane.stretch * plane.scale).tolist(),
            "groups": groups,
            "halo": HALO,
            "outside": distinct,
            "describing": listed(self._describing),
            "columns": list(cells.values()),
            "ids": self._id and pack_column(marks.columns.select([self._id]), exact=True),
            "idName": self._id,
            "isScenario": bool(scenario_in_words(self._scored.record)),
            "isThinned": not shown.is_whole,
            "sites": plane.positions(sites.places).tolist() if sites else [],
            "siteClasses": [[number, *look] for number, look in SITE_CLASSES.items()],
            "barriers": _barriers(barriers, plane) if barriers else [],
        }

    def _of_model(self, model: ModelScores) -> _Group:
        themes, about = model.themes, model.about
        record, available = self._scored.record, self._scored.names
        labels = {"prediction": themes["prediction"].title, **_SCORE_LABELS}
        file_names = {new: old for old, new in record.rename.items()}
        predictors = {
            about.caption(name): kept_column(record, file_names.get(name, name), available)
            for name in about.inputs
        }
        return _Group(
            model.ref,
            list(themes.values()),
            {label: model.columns[key] for key, label in labels.items() if key in model.columns},
            {label: column for label, column in predictors.items() if column},
            [model],
            {about.labels.get(name, name): column for name, column in model.contributions.items()},
        )

    def _is_first(self, theme: Theme) -> bool:
        return (type(theme), theme.columns) == (type(self._first), self._first.columns)

    def _layer(self, theme: Theme, table: Table) -> Json:
        is_first = self._is_first(theme)
        legend = theme.legend(table)
        return {
            "name": theme.name,
            "title": self._first.title if is_first else theme.title,
            "labels": list(legend.labels),
            "colours": list(legend.colours),
            "classes": pack_integers(legend.classify(theme.values(table))),
            "isFirst": is_first,
            "isRamp": not isinstance(theme, Classes),
        }

    def _sizes(self, shown: Shown, table: Table) -> Floats:
        if width := self._scored.width:
            return relative_sizes(as_numbers(table[width], width))
        above_least = shown.orders - shown.orders.min()
        return np.asarray(1 + 2 * above_least / max(above_least.max(), 4))


class _Plane:
    """Whole-numbered positions, with y running down as on a screen."""

    def __init__(self, extent: Extent) -> None:
        self._extent = extent
        self.stretch = np.array([1, extent.units.aspect])
        self.scale = _UNITS_ACROSS / (((extent.high - extent.low) * self.stretch).max() or 1)

    def positions(self, vertices: Floats) -> Array:
        corner = self._extent.low[0], self._extent.high[1]
        units = (vertices - corner) * self.stretch * (1, -1) * self.scale
        return np.asarray(np.round(units), np.int64)

    def shapes(self, marks: Marks) -> Json:
        """Pack the shapes as parts, each of which is one unbroken line or one point."""
        x, y = np.diff(self.positions(self._extent.placed(marks.vertices)), axis=0, prepend=0).T
        ends = np.flatnonzero(~marks.joined)
        return {
            "xSteps": pack_integers(x),
            "ySteps": pack_integers(y),
            "partLengths": pack_integers(np.diff(ends, prepend=-1)),
            "partRowSteps": pack_integers(np.diff(marks.rows[ends], prepend=0)),
        }


def _barriers(barriers: Dams, plane: _Plane) -> list[Json]:
    ids, places = np.array(barriers.ids), plane.positions(barriers.places)
    return [
        {"label": label, "colour": colour, "ids": ids[x].tolist(), "places": places[x].tolist()}
        for label, colour, x in barriers.kinds()
    ]


def _flagged(flags: Sequence[str], table: Table) -> str | None:
    outside = extrapolated(table, flags)
    return pack_integers(outside) if outside.any() else None


def _contributions(group: _Group, table: Table) -> Floats:
    return np.array([as_numbers(table[name], name) for name in group.contributions.values()])


def _decimals(group: _Group, table: Table) -> int:
    """The decimals to keep, the same for all contributions as they are added together."""
    largest = np.nan_to_num(np.abs(_contributions(group, table))).max(initial=0)
    return max(3 - math.floor(math.log10(largest or 1)), 0)


def _contribution_scale(group: _Group, table: Table) -> str | None:
    """Name the scale of contributions, which is the one that the model adds on."""
    if not group.contributions:
        return None
    total, prediction = _contributions(group, table).sum(axis=0), group.themes[0].values(table)
    return "prediction" if np.allclose(total, prediction, atol=1e-4, equal_nan=True) else "link"
