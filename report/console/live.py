"""A stored table as the console shows it: one species and layer, perhaps under a scenario."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...engine.arrays import Array, Floats, Json
from ...engine.data.columns import as_numbers, as_text, fold_case, found_columns, require_column
from ...engine.data.response import spell_presence
from ...engine.data.table import Table, Text
from ...gis.records import FileRecord
from ...gis.styling.scores import about_columns, model_scores, repeats_column
from ...gis.styling.themes import Amount, Change
from ...networks.reading.points import reprojected
from ...networks.tiling import ORDER_COLUMNS
from ...scoring.totals import Tally
from ...service import datasets
from ...service.handlers.calls import Caller
from ...service.handlers.maps import Maps
from ...service.http.maps import scenario_of
from ...service.http.routes import Request
from ..maps.barriers import removed_barriers, shares_along
from ..maps.web.menus import Group, about_map, groups_of, top_rows

_SAMPLE, _MOST_SCORED = 4_000, 30_000  # rows. Of a larger table, only a sample is scored at once.
_MOST_FOUND = 10


class LiveMap:
    PARTS = ("view", "top", "segment", "search", "spread", "barriers", "sites")

    def __init__(self, maps: Maps, request: Request, caller: Caller) -> None:
        self._maps, self._asked, self._caller = maps, request.text, caller
        self._view = maps.view(request.path["map"], None, None, {}, caller)
        self._table = table = self._view.loaded.table
        self._menu = self._choose(table.record, table.source.schema.names, self._asked("species"))
        extras = {"extras": ["contributions"]} if self._asked("why") else {}
        if (scenario := scenario_of(request) | extras) or self._asked("model"):
            self._score_again(scenario)

    def view(self) -> Json:
        """The menus, and the chosen layer's legend and totals."""
        (rows, km), model, network = self._sample(), self._group.model, self._table.network
        ends = self._group.themes[0], self._group.themes[-1]  # richness, and any baseline
        names = [*model.columns.values()] if model else [theme.columns[0] for theme in ends]
        table = self._read([*self._theme.read_columns, *names], rows)
        among = len(rows) if self._table.source.rows > _MOST_SCORED else None
        group = self._group.to_json() | {"among": among}
        stored = {x["checksum"]: x for x in self._record.get("models", ()) if "rows" in x}
        if model and model.checksum in stored:  # as `score` counted them
            group |= {"totals": stored[model.checksum] | {"groups": None}, "among": None}
        elif model and (km is not None or not among):
            tally = Tally(model.ref in (self._record.probabilities or ()))
            tally.add({key: table[name] for key, name in model.columns.items()}, km)
            group["totals"] = tally.claims()
        elif self._group.key == "*":
            group["richness"] = [np.average(np.asarray(table[x]), weights=km) for x in names]
        return about_map(self._record, self._names) | {
            **self._view.extent(),
            "groups": [each.to_json() for each in self._menu],
            "group": group,
            "layer": {"name": self._theme.name, **vars(self._theme.legend(table))},
            "idName": self._table.id,
            "order": next(iter(found_columns(ORDER_COLUMNS, self._names)), None),
            "numbers": self._numeric(),
            "recipes": network.recipes if network else [],
            "record": {key: self._table.record.get(key) for key in ("shift", "future")},
        }

    def top(self) -> Json:
        """The layer's leading segments. On demand in a large table, those of a sample."""
        theme, model, count = self._theme, self._group.model, self._table.source.rows
        is_sample = self._view.plan and count > _MOST_SCORED
        rows = np.unique(self._sample()[0]) if is_sample else np.arange(count)
        sizes = model.themes["difference"].columns if model and isinstance(theme, Change) else ()
        table = self._read([*theme.read_columns, *sizes], rows)
        lists = top_rows(self._group, theme, table, lambda found: self._named(rows[found]))
        return {"lists": lists, "among": len(rows) if is_sample else None}

    def segment(self) -> Json:
        """A GeoJSON Feature, with any scores that are made on demand."""
        feature = self._view.feature_by_id(id := self._asked("id") or "")
        for name, column in self._view.scores(self._rows(Text.of([id]))).items():
            (value,) = column.tolist()
            feature["properties"][name] = value if value == value else None  # JSON has no NaN
        return feature | {"group": self._group.to_json()}

    def search(self) -> list[Json]:
        """The segment with this id, or else the largest of each river whose name has the text."""
        rows, name = self._rows(Text.of([text := self._asked("text") or ""])), self._name_column
        if rows[0] >= 0 or not name:
            return self._named(rows[rows >= 0])
        names, sizes = as_text(self._table.column(name)), self._table.points().upstream_km
        fits = [x for x, label in enumerate(names.labels) if fold_case(text) in fold_case(label)]
        fits.sort(key=lambda code: len(names.labels[code]))
        rivers = (np.flatnonzero(names.codes == code) for code in fits[:_MOST_FOUND])
        largest = [river[0 if sizes is None else sizes[river].argmax()] for river in rivers]
        return self._named(np.array(largest, int))

    def spread(self) -> list[float]:
        """The 5th and 95th percentiles of a column, which suggest how far to shift it."""
        name = require_column(self._asked("column") or "", self._numeric(), "column")
        values = Amount("", "", (name,)).values(self._read([name], self._sample()[0]))
        return [*np.nan_to_num(np.nanpercentile(values, [5, 95]))]

    def barriers(self) -> list[Json]:
        if not ((barriers := self._record.barriers) and (links := self._record.links)):
            return []
        removed = removed_barriers(self._record)
        marks = [{"id": id, "isRemoved": id in removed} for id in barriers.id]
        rows = self._rows(Text.of(barriers.segment))
        return self._placed(marks, rows, shares_along(barriers, links))

    def sites(self) -> list[Json]:
        """The segments that the species' model was fitted to, if they are of this river."""
        self._caller.require("train")
        registry, model = self._maps.plans.networks.registry, self._group.model
        if not (model and model.about.id):
            return []
        version = registry.versions.get(model.ref)
        surveys = datasets.load(registry, version.data_hash)
        rows, response = self._rows(surveys[model.about.id]), model.about.response
        is_found = as_numbers(spell_presence(surveys[response]), response) > 0
        # Another river may have the same ids, but not the same values.
        here = self._read(found_columns(model.about.inputs, self._numeric())[:3], rows)
        pairs = [(np.asarray(x), surveys.get(name)) for name, x in here.items()]
        if not any(isinstance(y, np.ndarray) and np.isclose(x, y).mean() > 0.9 for x, y in pairs):
            return []
        if version.summary["settings"].get("balance"):  # its zeros may be background
            rows = np.where(is_found, rows, -1)
        marks = [{"isFound": found} for found in is_found.tolist()]
        return self._placed(marks, rows, np.full(len(rows), 0.5))

    def _choose(self, record: FileRecord, names: list[str], species: str | None) -> list[Group]:
        """Make the menu for a record and its columns, and find the chosen group and theme."""
        self._record, self._names, caption = record, names, about_columns(record).caption
        self._name_column = about_map(record, names)["nameColumn"]
        made = [recipe.column for recipe in record.network.recipes] if record.network else names
        numbers = found_columns(made, self._numeric()) or names[:1]
        plain = Group("", "", [Amount(caption(name), caption(name), (name,)) for name in numbers])
        menu = groups_of(record, names, model_scores(record, names)) or [plain]
        self._group = next((group for group in menu if group.key == species), menu[0])
        themes = self._group.themes
        self._theme = next((x for x in themes if x.name == self._asked("layer")), themes[0])
        return menu

    def _score_again(self, scenario: Json) -> None:
        """Of a community, only the chosen species is scored, and the menu stays the map's."""
        ref, model = self._view.loaded.version.ref, self._asked("model")
        columns = self._group.themes[0].columns
        self._view = view = self._maps.view(ref, columns, model, scenario, self._caller)
        assert view.plan
        scored = [*view.scores(np.zeros(1, np.int32))]
        record = replace(view.plan.scorer.record(), added=scored)
        species = self._asked("species") if model else self._group.key
        menu = self._choose(record, [*self._names, *scored], species)
        self._menu = menu if model else self._menu

    def _sample(self) -> tuple[Array, Floats | None]:
        """Rows, drawn by length if the table is large, and the kilometres that each stands for."""
        table, count, names = self._table, self._table.source.rows, self._table.source.schema.names
        length = table.network and table.network.length_km
        repeats = repeats_column(table.record, names)

        def draw() -> tuple[Array, Floats | None]:
            km = np.nan_to_num(np.asarray(table.column(length))) if length else np.ones(count)
            km = km * (np.asarray(table.compact(repeats)) == 0) if repeats else km
            rows, weights = np.flatnonzero(km), km[km != 0]
            if count > _MOST_SCORED:
                weights = np.full(_SAMPLE, km.sum() / _SAMPLE)
                steps = np.arange(_SAMPLE) + np.random.default_rng(0).random(_SAMPLE)
                rows = np.cumsum(km).searchsorted(steps * weights)
            return rows, weights if length else None

        return table.keep("sample", [length or names[0], *filter(None, [repeats])], draw)

    def _numeric(self) -> list[str]:
        kinds = (pa.types.is_floating, pa.types.is_integer)
        return [x.name for x in self._table.source.schema if any(kind(x.type) for kind in kinds)]

    def _read(self, names: Iterable[str], rows: Array) -> Table:
        scored = self._view.scores(rows)
        columns = {x: scored[x] if x in scored else self._table.compact(x)[rows] for x in names}
        return {k: x if isinstance(x, Text) else x.astype(np.float64) for k, x in columns.items()}

    def _rows(self, ids: Array | Text) -> Array:
        return self._table.ids(self._table.id or self._names[0]).find(ids).rows

    def _named(self, rows: Array) -> list[Json]:
        columns = filter(None, [self._table.id, self._name_column])
        cells = zip(*(as_text(self._table.column(x)[rows]).tolist() for x in columns), strict=True)
        return [dict(zip(("id", "name"), row, strict=False), key=row[0]) for row in cells]

    def _placed(self, marks: list[Json], rows: Array, shares: Floats) -> list[Json]:
        lines = self._table.points().lines
        kept = np.flatnonzero((rows >= 0) & lines.drawn[rows])
        places = reprojected(lines.points_at(rows[kept], shares[kept]), lines.crs, "EPSG:4326")
        return [marks[x] | {"at": at} for x, at in zip(kept, places.round(6).tolist(), strict=True)]
