"""A stored table as the console shows it: one species and layer, perhaps under a scenario."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa

from ...engine.arrays import Array, Floats, Ints, Json
from ...engine.data.columns import as_text, fold_case, found_columns
from ...engine.data.table import Table, Text
from ...gis.styling.legends import round_step
from ...gis.styling.scores import about_columns, model_scores, repeats_column
from ...gis.styling.themes import Amount
from ...networks.reading.points import reprojected
from ...networks.tiling import ORDER_COLUMNS
from ...scoring.totals import Tally
from ...service import datasets
from ...service.handlers.calls import Caller
from ...service.handlers.maps import Maps
from ...service.http.maps import scenario_of
from ...service.http.routes import Request
from ..maps.barriers import removed_barriers, shares_along
from ..maps.captions import describing, headings
from ..maps.web.menus import NAMES, Group, groups_of, layer_json

_SAMPLE, _MOST_SCORED = 4_000, 30_000  # rows. Of a larger table, only a sample is scored at once.
_MOST_FOUND = 10


class LiveMap:
    PARTS = ("view", "top", "segment", "search", "barriers", "sites")

    def __init__(self, maps: Maps, request: Request, caller: Caller) -> None:
        self._maps, self._request, self._caller = maps, request, caller
        self._view = maps.view(request.path["map"], None, None, {}, caller)
        self._table = table = self._view.loaded.table
        self._record, self._names = table.record, table.source.schema.names
        self._model, self._scenario = request.text("model"), scenario_of(request)
        self._choose()
        self._groups, self._all = self._menu, self._models
        if self._model or self._scenario:
            self._score_again({})
        if self._model:
            self._groups, self._all = self._menu, self._models

    def view(self) -> Json:
        """The menus, and the chosen layer's legend and totals."""
        group, rows = self._group, self._sample[0]
        about = group.model.about if group.model else about_columns(self._record)
        return (
            headings(self._record, self._all, self._view.loaded.version.name[9:])
            | {
                "species": [{"key": each.key, "name": each.name} for each in self._groups],
                "group": group.to_json(self._record, self._names) | self._totals(),
                "layers": [theme.name for theme in group.themes],
                "layer": layer_json(self._theme, self._read(self._theme.read_columns, rows)),
                "describing": describing(about, self._names),
                "idName": self._table.id,
                "order": next(iter(found_columns(ORDER_COLUMNS, self._names)), None),
                "hasNames": bool(found_columns(NAMES, self._names)),
                "hasBarriers": bool(self._record.barriers),
                "isPoints": "Point" in self._view.loaded.version.summary["geometry"],
                "slider": self._slider(rows),
                "canShowSites": bool(group.model and self._caller.may("train")),
            }
            | self._view.extent()
        )

    def top(self) -> Json:
        """The layer's leading segments. On demand in a large table, those of a sample."""
        theme, count = self._theme, self._table.source.rows
        rows = self._sample[0] if self._view.plan else np.arange(count, dtype=np.int32)
        table = self._read([*theme.read_columns, *self._group.ranking(theme).read_columns], rows)
        lists = self._group.top(theme, table, lambda found: self._described(rows[found]))
        return {"lists": lists, "among": len(rows) if len(rows) < count else None}

    def segment(self) -> Json:
        """A GeoJSON Feature with the scores and, if its models can be asked, their reasons."""
        feature, table = self._view.feature_by_id(id := self._request.text("id") or ""), self._table
        model = self._group.model
        if model and (self._view.plan or not model.contributions) and self._can_score:
            self._score_again({"extras": ["contributions"]})
        scores = self._view.scores(table.ids(str(table.id)).find(Text.of([id])).rows)
        for name, column in scores.items():
            (value,) = column.tolist()
            feature["properties"][name] = value if value == value else None
        name = next((feature["properties"][x] for x in found_columns(NAMES, self._names)), None)
        return feature | {"name": name, "group": self._group.to_json(self._record, self._names)}

    def search(self) -> list[Json]:
        """The segment with this id, or else the largest of each river whose name has the text."""
        table, text = self._table, (self._request.text("text") or "").strip()
        if (rows := table.ids(str(table.id)).find(Text.of([text])).rows)[0] >= 0:
            return self._described(rows)
        found = []
        for name in found_columns(NAMES, self._names)[:1]:
            column = as_text(self._read([name])[name])
            fits = [
                x for x, label in enumerate(column.labels) if fold_case(text) in fold_case(label)
            ]
            for code in sorted(fits, key=lambda x: len(column.labels[x]))[:_MOST_FOUND]:
                rows, sizes = np.flatnonzero(column.codes == code), table.points().upstream_km
                found += list(rows[[0 if sizes is None else sizes[rows].argmax()]])
        return self._described(np.array(found, np.int32))

    def barriers(self) -> list[Json]:
        record = self._record
        if not (record.barriers and record.links and self._table.id):
            return []
        shares, removed = shares_along(record.barriers, record.links), removed_barriers(record)
        rows = self._table.ids(self._table.id).find(Text.of(record.barriers.segment)).rows
        marks = [{"id": id, "isRemoved": id in removed} for id in record.barriers.id]
        return self._placed(rows, shares, marks)

    def sites(self) -> list[Json]:
        """The segments that the species' model was fitted to, if they are of this river."""
        self._caller.require("train")
        registry, model = self._maps.plans.networks.registry, self._group.model
        if not (model and model.about.id and self._table.id and self._can_score):
            return []
        version = registry.versions.get(model.ref)
        surveys = datasets.load(registry, version.data_hash)
        rows = self._table.ids(self._table.id).find(surveys[model.about.id]).rows
        for name in self._numeric(model.about.inputs)[:3]:  # another river may have the same ids
            if np.isclose(self._read([name], rows)[name], surveys[name]).mean() > 0.9:
                is_found = np.greater(surveys[model.about.response], 0)
                if version.summary["settings"].get("balance"):  # its zeros are no surveys
                    rows = np.where(is_found, rows, -1)
                marks = [{"isFound": found} for found in is_found.tolist()]
                return self._placed(rows, np.full(len(rows), 0.5), marks)
        return []

    def _choose(self) -> None:
        """Make the menu for the present record and columns, and find the request's choices."""
        self._models = model_scores(self._record, self._names)
        self._menu = groups_of(self._record, self._names, self._models) or [self._plain_group()]
        species, layer = self._request.text("species"), self._request.text("layer")
        self._group = group = next((x for x in self._menu if x.key == species), self._menu[0])
        self._theme = next((x for x in group.themes if x.name == layer), group.themes[0])

    def _plain_group(self) -> Group:
        about, network = about_columns(self._record), self._table.network
        names = [x.column for x in network.recipes] if network else self._names
        names = self._numeric(names) or self._numeric(self._names)
        themes = [Amount(about.caption(name), about.caption(name), (name,)) for name in names]
        return Group("", "", [*themes], [(x.title, x.columns[0]) for x in themes])

    def _score_again(self, extras: Json) -> None:
        columns = self._group.themes[0].columns
        ref, scenario = self._view.loaded.version.ref, self._scenario | extras
        self._view = view = self._maps.view(ref, columns, self._model, scenario, self._caller)
        assert view.plan
        self._record = view.plan.scorer.record()
        self._names = [*self._table.source.schema.names, *view.scores(np.zeros(1, np.int32))]
        self._choose()

    @property
    def _can_score(self) -> bool:
        """Whether the models are this registry's, and the scenario can be made again."""
        known = self._view.loaded.version.summary.get("surveys") or ()
        has_models = self._model or (self._all and all(x.ref in known for x in self._all))
        return bool(has_models and self._table.id and not self._record.future)

    @cached_property
    def _sample(self) -> tuple[Ints, Floats | None]:
        """Rows, by length if the table is large, and the kilometres that each stands for."""
        table, count = self._table, self._table.source.rows
        repeats = repeats_column(table.record, table.source.schema.names)
        length = table.network.length_km if table.network else None

        def draw() -> tuple[Ints, Floats | None]:
            sizes = np.nan_to_num(np.asarray(table.column(length))) if length else np.ones(count)
            sizes = sizes * (np.asarray(table.compact(repeats)) == 0) if repeats else sizes
            if count <= _MOST_SCORED:
                rows = np.flatnonzero(sizes)
                return rows.astype(np.int32), sizes[rows] if length else None
            step = (ends := np.cumsum(sizes))[-1] / _SAMPLE
            marks = (np.arange(_SAMPLE) + np.random.default_rng(0).random(_SAMPLE)) * step
            return ends.searchsorted(marks).astype(np.int32), np.full(
                _SAMPLE, step
            ) if length else None

        return (
            table.keep("sample", [str(table.id), *filter(None, [length, repeats])], draw)
            if table.id
            else draw()
        )

    def _totals(self) -> Json:
        """The totals that `score` stored, or else those of the sample."""
        (rows, km), model = self._sample, self._group.model
        among = len(rows) if self._table.source.rows > _MOST_SCORED else None
        if not model:
            richness = [x for x in self._group.themes if type(x) is Amount and self._all]
            values = {x.name: x.values(self._read(x.columns, rows)) for x in richness}
            return {
                "means": [(k, np.average(x, weights=km)) for k, x in values.items()],
                "among": among,
            }
        stored = next(x for x in self._record.models if x.ref == model.ref)
        if "rows" in stored or (among and km is None):
            return {"totals": stored if "rows" in stored else None}
        tally, table = (
            Tally(model.ref in (self._record.probabilities or ())),
            self._read(model.columns.values(), rows),
        )
        tally.add({key: table[name] for key, name in model.columns.items()}, km)
        return {"totals": tally.claims(), "among": among}

    def _slider(self, rows: Ints) -> Json | None:
        """The columns that a scenario may shift, and a reach that suits the chosen one."""
        if not self._can_score:
            return None
        network, about = self._table.network, self._all[0].about
        made = {x.column: x for x in network.recipes} if network else {}
        names = [name for model in self._all for name in model.about.inputs]
        names = [made[x].derived_from or x if x in made else x for x in names]
        names = [x for x in self._numeric(names) if x not in made or made[x].source]
        if not names:
            return None
        stored = self._table.record.shift
        wanted = [*self._scenario.get("shift", ()), self._request.text("vary"), *stored]
        name = next(
            x for x in [*wanted, *(x for x in names if "temp" in x.lower()), *names] if x in names
        )
        values = np.nan_to_num(Amount("", "", (name,)).values(self._read([name], rows)), nan=np.nan)
        spread = float(np.nanstd(values)) if np.isfinite(values).any() else 0
        is_relative = (
            isinstance(stored[name], str)
            if name in stored
            else bool(np.nanmin(values) >= 0 and 2 * spread > np.nanmean(values))
        )
        return {
            "columns": [(x, about.labels.get(x, x)) for x in names],
            "column": name,
            "unit": "%" if is_relative else about.units.get(name, ""),
            "reach": 50 if is_relative else round_step(spread or 1),
            "stored": stored.get(name, 0),
        }

    def _numeric(self, names: Iterable[str]) -> list[str]:
        schema = self._table.source.schema
        types = {x: schema.field(x).type for x in found_columns(names, schema.names)}
        return [
            x
            for x, kind in types.items()
            if pa.types.is_floating(kind) or pa.types.is_integer(kind)
        ]

    def _read(self, names: Iterable[str], rows: Ints | slice = slice(None)) -> Table:
        scored = {} if isinstance(rows, slice) else self._scores(rows)
        columns = {x: scored[x] if x in scored else self._table.compact(x)[rows] for x in names}
        return {k: x if isinstance(x, Text) else x.astype(np.float64) for k, x in columns.items()}

    def _scores(self, rows: Ints) -> Table:
        return self._sample_scores if rows is self._sample[0] else self._view.scores(rows)

    @cached_property
    def _sample_scores(self) -> Table:
        return self._view.scores(self._sample[0])

    def _described(self, rows: Array) -> list[Json]:
        columns = [str(self._table.id), *found_columns(NAMES, self._names)[:1]]
        cells = [as_text(self._table.column(name)[rows]).tolist() for name in columns]
        keys = ("key", "id", "name")
        return [dict(zip(keys, row, strict=False)) for row in zip(cells[0], *cells, strict=True)]

    def _placed(self, rows: Ints, shares: Floats, marks: list[Json]) -> list[Json]:
        lines = self._table.points().lines
        kept = np.flatnonzero((rows >= 0) & lines.drawn[rows])
        places = reprojected(lines.points_at(rows[kept], shares[kept]), lines.crs, "EPSG:4326")
        return [marks[x] | {"at": at} for x, at in zip(kept, places.round(6).tolist(), strict=True)]
