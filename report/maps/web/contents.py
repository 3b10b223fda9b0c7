"""What the page's script is given: shapes, a class for each row in each layer, and values."""

from collections.abc import Sequence

import numpy as np

from ....engine.arrays import Array, Floats, Json
from ....engine.data.columns import as_numbers
from ....engine.data.table import Table
from ....gis.styling.themes import Theme, extrapolated
from ....scoring.totals import totals_of
from ..barriers import Dams
from ..extent import Extent
from ..layout import relative_sizes
from ..scored import Marks, Scored
from ..sites import SITE_CLASSES, Surveyed
from .menus import Group, about_map, groups_of, top_rows
from .packing import pack_column, pack_integers
from .thinning import Shown, simplified

_UNITS_ACROSS = 1 << 20  # positions are whole numbers: a metre apart on a map of 1,000 km
_MOST_VERTICES = 1_000_000


class Contents:
    def __init__(self, scored: Scored, first: Theme, id: str | None) -> None:
        """Choose what the page holds. `first` is the theme that it opens with."""
        self._scored, self._first, self._id = scored, first, id
        self._about = about_map(scored.record, scored.names)
        self._groups = groups_of(scored.record, scored.names, scored.models) or [Group("", "", [])]
        if not any(self._is_first(theme) for group in self._groups for theme in group.themes):
            self._groups[0].themes.append(first)
        file = scored.data, scored.layer
        self._totals = {x.ref: totals_of(*file, x.checksum) for x in scored.models if x.ref}
        themes = [theme for group in self._groups for theme in group.themes]
        names = [*self._about["describing"], *(name for x in themes for name in x.read_columns)]
        for model in scored.models:
            for part in (model.inputs, model.in_scenario, model.contributions):
                names += filter(None, part.values())
        self._texts = list(filter(None, (id, self._about["nameColumn"])))
        self._shown = list(dict.fromkeys([*names, *self._texts]))
        self.columns = [*self._shown, *filter(None, [scored.width])]  # to read

    def to_json(
        self, shown: Shown, extent: Extent, sites: Surveyed | None, barriers: Dams | None
    ) -> Json:
        marks, table = shown.marks, shown.marks.table()
        plane = _Plane(extent)
        halos = {theme.flags for group in self._groups for theme in group.themes}
        flagged = {flags: _flagged(flags, table) for flags in sorted(halos)}
        distinct = list(dict.fromkeys(flagged.values()))  # most layers share theirs
        groups = [
            group.to_json()
            | {
                "layers": [
                    self._layer(group, x, table) | {"outside": distinct.index(flagged[x.flags])}
                    for x in group.themes
                ],
                "sites": sites and pack_integers(sites.classes([*filter(None, [group.model])])),
                "totals": tally and tally.claims() | {"groups": None},
            }
            for group in self._groups
            for tally in [group.model and self._totals.get(group.model.ref)]
        ]
        packed = {x: pack_column(marks.columns.select([x]), x in self._texts) for x in self._shown}
        return self._about | {
            "thinning": shown.note,
            "shapes": plane.shapes(simplified(marks, _MOST_VERTICES)),
            "sizes": pack_integers(np.round(2 * self._sizes(shown, table))),
            "extent": plane.positions(np.array([extent.low, extent.high])).tolist(),
            "metresInUnit": extent.units.metres and extent.units.metres / plane.scale,
            "cell": extent.cell
            and (np.maximum(extent.cell, shown.block) * plane.stretch * plane.scale).tolist(),
            "groups": groups,
            "outside": distinct,
            "columns": packed,
            "idName": self._id,
            "among": None if shown.is_whole else len(shown.orders),
            "sites": plane.positions(sites.places).tolist() if sites else [],
            "siteClasses": [[number, *look] for number, look in SITE_CLASSES.items()],
            "barriers": _barriers(barriers, plane) if barriers else [],
        }

    def _is_first(self, theme: Theme) -> bool:
        return (type(theme), theme.columns) == (type(self._first), self._first.columns)

    def _layer(self, group: Group, theme: Theme, table: Table) -> Json:
        is_first, legend = self._is_first(theme), theme.legend(table)
        return theme.to_json() | {
            **vars(legend),
            "title": self._first.title if is_first else theme.title,
            "classes": pack_integers(legend.classify(theme.values(table))),
            "isFirst": is_first,
            "top": top_rows(group, theme, table, lambda rows: [{"row": x} for x in rows.tolist()]),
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
