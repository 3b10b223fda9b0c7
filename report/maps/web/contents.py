"""What the page's script is given: shapes, a class for each row in each layer, and values."""

from collections.abc import Sequence

import numpy as np

from ....engine.arrays import Array, Floats, Json
from ....engine.data.columns import as_numbers, found_columns
from ....engine.data.table import Table
from ....gis.source import name_of
from ....gis.styling.scores import about_columns
from ....gis.styling.themes import Theme, extrapolated
from ....scoring.totals import totals_of
from ..barriers import Dams
from ..captions import describing, headings
from ..extent import Extent
from ..layout import relative_sizes
from ..scored import Marks, Scored
from ..sites import SITE_CLASSES, Surveyed
from .menus import NAMES, Group, groups_of, layer_json
from .packing import pack_column, pack_integers
from .thinning import Shown, simplified

_UNITS_ACROSS = 1 << 20  # positions are whole numbers: a metre apart on a map of 1,000 km
_MOST_VERTICES = 1_000_000
_CONTRIBUTION_DIGITS = 3


class Contents:
    def __init__(self, scored: Scored, first: Theme, id: str | None) -> None:
        """Choose what the page holds. `first` is the theme that it opens with."""
        self._scored, self._first, self._id = scored, first, id
        record, names = scored.record, scored.names
        self.headings = headings(record, scored.models, name_of(scored.data))
        self._groups = groups = groups_of(record, names, scored.models) or [Group("", "", [], [])]
        self._describing = describing(about_columns(record), names)
        self._name = next(iter(found_columns(NAMES, names)), None)
        if not any(self._is_first(theme) for group in groups for theme in group.themes):
            groups[0].themes.append(first)
            self._describing.append((first.title, first.columns[0]))
        self._menus = [group.to_json(record, names) | self._totals(group) for group in groups]
        predictors = [predictor for menu in self._menus for predictor in menu["predictors"]]
        pairs = [*self._describing, *(pair for group in groups for pair in group.scores)]
        values = (x[key] for x in predictors for key in ("column", "scenario"))
        self._values = [*filter(None, [*(name for _, name in pairs), *values])]
        self._contributions = [*filter(None, (x["contribution"] for x in predictors))]

    @property
    def columns(self) -> list[str]:
        """The columns to read."""
        themes = [self._first, *(theme for group in self._groups for theme in group.themes)]
        names = [*(name for theme in themes for name in theme.read_columns), *self._values]
        others = filter(None, (self._id, self._name, self._scored.width))
        return list(dict.fromkeys([*names, *self._contributions, *others]))

    def to_json(
        self, shown: Shown, extent: Extent, sites: Surveyed | None, barriers: Dams | None
    ) -> Json:
        marks, table = shown.marks, shown.marks.table()
        plane = _Plane(extent)

        def packed(name: str | None, digits: int | None) -> Json | None:
            return pack_column(marks.columns.select([name]), digits) if name else None

        halos = {theme.flags for group in self._groups for theme in group.themes}
        flagged = {flags: _flagged(flags, table) for flags in sorted(halos)}
        distinct = list(dict.fromkeys(flagged.values()))  # most layers share theirs
        groups = [
            menu
            | {
                "layers": [
                    self._layer(group, x, table) | {"outside": distinct.index(flagged[x.flags])}
                    for x in group.themes
                ],
                "sites": sites and pack_integers(sites.classes([*filter(None, [group.model])])),
            }
            for group, menu in zip(self._groups, self._menus, strict=True)
        ]
        return self.headings | {
            "notices": [*self.headings["notices"], *filter(None, [shown.note])],
            "shapes": plane.shapes(simplified(marks, _MOST_VERTICES)),
            "sizes": pack_integers(np.round(2 * self._sizes(shown, table))),
            "extent": plane.positions(np.array([extent.low, extent.high])).tolist(),
            "metresInUnit": extent.units.metres and extent.units.metres / plane.scale,
            "cell": extent.cell
            and (np.maximum(extent.cell, shown.block) * plane.stretch * plane.scale).tolist(),
            "groups": groups,
            "outside": distinct,
            "describing": self._describing,
            "columns": {name: packed(name, 4) for name in dict.fromkeys(self._values)}
            | {name: packed(name, _CONTRIBUTION_DIGITS) for name in self._contributions},
            "ids": packed(self._id, None),
            "names": packed(self._name, None),
            "idName": self._id,
            "among": None if shown.is_whole else len(shown.orders),
            "sites": plane.positions(sites.places).tolist() if sites else [],
            "siteClasses": [[number, *look] for number, look in SITE_CLASSES.items()],
            "barriers": _barriers(barriers, plane) if barriers else [],
        }

    def _totals(self, group: Group) -> Json:
        if not ((model := group.model) and model.ref):
            return {}
        tally = totals_of(self._scored.data, self._scored.layer, model.checksum)
        return {"totals": tally.claims() | {"groups": None}}

    def _is_first(self, theme: Theme) -> bool:
        return (type(theme), theme.columns) == (type(self._first), self._first.columns)

    def _layer(self, group: Group, theme: Theme, table: Table) -> Json:
        is_first = self._is_first(theme)
        return layer_json(theme, table) | {
            "title": self._first.title if is_first else theme.title,
            "classes": pack_integers(theme.legend(table).classify(theme.values(table))),
            "isFirst": is_first,
            "top": group.top(theme, table, lambda rows: [{"row": x} for x in rows.tolist()]),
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
