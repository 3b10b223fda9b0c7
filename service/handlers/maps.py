"""A stored table as a map: its tiles, scored again under a scenario if asked, and its segments."""

import json
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import shapely

from ...engine.arrays import Array, Ints, Json
from ...engine.data.columns import require_column
from ...engine.data.table import Column, Table, Text
from ...engine.errors import InvalidInput
from ...gis import vector_tiles
from ...gis.cells import is_text
from ...gis.geometry import geometry_of, layer_columns, shapes_of
from ...gis.styling.scores import added_column
from ...networks.locating import Located, distance_limit
from ...networks.reading.points import reprojected
from ...proto.references import TABLE, is_table
from ...proto.results import PLACE_NOTE
from ...registry.names import Ref
from ...scoring.batch import WHOLE
from ...scoring.options import read_shift
from ..errors import refusal
from .cache import Part
from .calls import NOBODY, Caller
from .networks import LoadedTable
from .places import Plan, Plans

TILE_BYTES = 490_000
# What a feature usually takes, by which to guess how many fit: itself, a float and anything else.
_FEATURE_BYTES, _FLOAT_BYTES, _OTHER_BYTES = 34, 10, 3
_LEAST_MAXZOOM = 14  # at which a unit is half a metre


class Maps:
    def __init__(self, plans: Plans) -> None:
        self.plans = plans

    def view(
        self,
        ref: str,
        columns: Sequence[str] | None,
        model: str | None,
        scenario: Json,
        caller: Caller,
    ) -> "View":
        """With a `model` or a `scenario`, its scores are made on demand."""
        loaded = self.plans.networks.get(TABLE + ref.removeprefix(TABLE), caller)
        caller.require(loaded.scope)
        is_fixed = Ref.parse(TABLE + ref.removeprefix(TABLE)).number is not None and not model
        plan = None
        if model or scenario:
            if not loaded.table.id:
                raise InvalidInput("Only a table with segment ids is scored on demand.")
            asked = _asked(loaded, columns, model, scenario)
            plan = self.plans.for_asked(asked, [loaded.table.id], caller)
        return View(self.plans, loaded, columns, plan, is_fixed, caller)


def _asked(
    loaded: LoadedTable, columns: Sequence[str] | None, model: str | None, scenario: Json
) -> Json:
    """A map's own models and options, beneath those that are given."""
    record = loaded.table.record
    if record.future:
        raise InvalidInput(
            "This map was scored with a file's future, so it cannot be scored again."
        )
    kept = ("scale", "threshold", "remove_barrier", "rename")
    asked = {key: record[key] for key in kept if key in record}
    for key in ("set", "shift", "where"):
        asked[key] = {**record.get(key, {}), **scenario.get(key, {})}
    asked["shift"] = {name: read_shift(name, change) for name, change in asked["shift"].items()}
    asked |= {key: scenario[key] for key in scenario.keys() & {"remove_barrier", "extras"}}
    asked["network"] = loaded.version.ref
    if model:
        return asked | {"model": model}
    meant = {
        ref: list(versions) for ref, versions in record.references.items() if not is_table(ref)
    }
    if not meant:
        raise InvalidInput("The table has no models of its own. Name some with model=.")
    if record.community and columns and not any(name.startswith("richness") for name in columns):
        # Only the species that are drawn need be scored.
        def is_drawn(ref: str) -> bool:
            return any(name.startswith(ref.partition(":")[0] + "_") for name in columns)

        some = {ref: [*filter(is_drawn, versions)] for ref, versions in meant.items()}
        meant = some if any(some.values()) else meant
    return asked | {"meant": meant}


@dataclass(eq=False)
class _Group:
    """A group of a table's rows, with all of their columns."""

    rows: pa.RecordBatch
    used: float = field(default_factory=time.monotonic)
    network = None

    @property
    def parts(self) -> Iterable[Part]:
        return [self.rows]


@dataclass(frozen=True)
class View:
    plans: Plans
    loaded: LoadedTable
    columns: Sequence[str] | None  # to carry beside the id; None for the scores
    plan: Plan | None
    is_fixed: bool  # whether its reference can never mean anything else
    caller: Caller

    @property
    def checksums(self) -> list[str]:
        versions = [self.loaded.version, *(self.plan.versions if self.plan else ())]
        return [f"{version.ref} {version.checksum}" for version in versions]

    def fields(self) -> dict[str, str]:
        columns = self.values(np.zeros(1, np.int32))
        return {k: "String" if isinstance(x, Text) else "Number" for k, x in columns.items()}

    def extent(self) -> Json:
        """TileJSON's bounds, centre and zooms, and `extent`, which may pass 180 degrees east."""
        with self.caller.loading():
            tiler = self.loaded.table.tiler()
        west, south, east, north = extent = tiler.bounds
        zoom = min(max(int(math.log2(360 / max(east - west, north - south, 1e-4))), 0), 14)
        return {
            "name": self.loaded.version.ref.removeprefix(TABLE),
            "bounds": [-180, south, 180, north] if east > 180 else extent,
            "extent": extent,
            "center": [((west + east) / 2 + 180) % 360 - 180, (south + north) / 2, zoom],
            "minzoom": 0,
            "maxzoom": max(tiler.zoom_of_all(self._most()), _LEAST_MAXZOOM),
        }

    def tile(self, layer: str, z: int, x: int, y: int, wait_for_turn: Callable[[], None]) -> bytes:
        with self.caller.loading():
            tiler, most = self.loaded.table.tiler(), self._most()
        wait_for_turn()
        shapes = tiler.shapes(z, x, y, most)
        columns = self.values(shapes.rows) if len(shapes.rows) else {}
        while len(tile := vector_tiles.encode(layer, shapes, columns)) > TILE_BYTES:
            count = int(0.98 * len(shapes.rows) * TILE_BYTES / len(tile))
            shapes, columns = shapes.first(count), {k: x[:count] for k, x in columns.items()}
        return tile

    def values(self, rows: Ints) -> dict[str, Array | Text]:
        """The view's columns at some rows. Scores that are made on demand replace stored ones."""
        table, scored = self.loaded.table, self.scores(rows)
        names, id = table.source.schema.names, [table.id] if table.id else []
        if self.columns is not None:
            known = [*scored, *names]
            wanted = [
                require_column(name, dict.fromkeys(known), "columns") for name in self.columns
            ]
        elif scored or table.record.added:
            added = (added_column(table.record, name, names) for name in table.record.added or ())
            wanted = list(scored or filter(None, added))
        else:
            schema = table.source.schema
            wanted = [
                x.name for x in schema if x.name not in layer_columns(schema) and _is_plain(x.type)
            ]
        return {x: scored[x] if x in scored else table.compact(x)[rows] for x in [*id, *wanted]}

    def scores(self, rows: Ints) -> Table:
        """What the plan predicts for some rows. Empty if there is none."""
        if not (self.plan and (id := self.loaded.table.id)):
            return {}
        answer, _ = self.plan.scorer.predict({id: self.loaded.table.column(id)[rows]}, 0)
        return {k: _as_whole(k, x) for k, x in answer.items() if k not in (id, PLACE_NOTE)}

    def feature_by_id(self, id: str) -> Json:
        if not (table := self.loaded.table).id:
            raise InvalidInput("The table has no segment ids. Ask by lon and lat.")
        with self.caller.loading():
            return self._feature(table.ids(table.id).find(Text.of([id])))

    def feature_near(self, lon: float, lat: float, within: float | None) -> Json:
        with self.caller.loading():
            points = self.loaded.table.points()
            return self._feature(
                points.find(np.array([lon]), np.array([lat]), distance_limit(within))
            )

    def _most(self) -> int:
        """About how many features fit in a tile."""
        columns = self.values(np.zeros(1, np.int32)).values()
        floats = sum(not isinstance(x, Text) and x.dtype.kind == "f" for x in columns)
        others = len(columns) - floats
        return TILE_BYTES // (_FEATURE_BYTES + _FLOAT_BYTES * floats + _OTHER_BYTES * others)

    def _feature(self, located: Located) -> Json:
        if located.notes:
            note = located.notes.tolist()[0]
            raise refusal("NOT_FOUND", "SEGMENT_NOT_FOUND", f"There is no segment: {note}.")
        row, geometry = self._row(int(located.rows[0])), None
        if shape := geometry_of(row.schema):
            lines = shapely.force_2d(shapes_of(row[shape.column])[0])
            in_degrees = shapely.transform(
                lines, lambda xy: reprojected(xy, shape.crs, "EPSG:4326")
            )
            geometry = json.loads(shapely.to_geojson(in_degrees)) if shape.crs and lines else None
            row = row.drop_columns([shape.column])
        # JSON has no NaN and no dates.
        as_text = json.dumps(row.to_pylist()[0], default=str)
        properties = json.loads(as_text, parse_constant=lambda _: None)
        if located.metres is not None:
            properties.setdefault("snap_m", float(located.metres[0]))
        feature = {"type": "Feature", "geometry": geometry, "properties": properties}
        feature["table"] = self.loaded.version.ref.removeprefix(TABLE)
        return feature | ({"id": properties[id]} if (id := self.loaded.table.id) else {})

    def _row(self, row: int) -> pa.RecordBatch:
        contents, networks = self.loaded.contents, self.plans.networks
        ends = np.cumsum([group.rows for group in contents.groups])
        number = int(ends.searchsorted(row, "right"))

        def read(held: _Group | None) -> _Group:
            source = contents.source(networks.registry, slice(number, number + 1))
            return held or _Group(next(source.batches()))

        key = self.loaded.version.checksum, number
        group: _Group = networks.cache.hit(key) or networks.cache.fill(key, read, NOBODY)
        return group.rows.slice(row - (ends[number] - contents.groups[number].rows), 1)


def _is_plain(kind: pa.DataType) -> bool:
    return is_text(kind) or pa.types.is_primitive(kind)


def _as_whole(name: str, column: Column) -> Column:
    return (
        column.astype(np.int32)
        if name.endswith(WHOLE) and isinstance(column, np.ndarray)
        else column
    )
