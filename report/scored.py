"""A scored file, of lines, points or cells, read in batches for a map."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import shapely

from ..client import Version, to_columns
from ..engine.arrays import Array, Floats
from ..engine.data.columns import as_numbers, find_column, require_column
from ..engine.data.table import Text
from ..engine.errors import InvalidInput
from ..engine.model.options import outside_counts
from ..gis.cells import refuse_doubts, typed
from ..gis.geometry import geometry_of, shapes_of
from ..gis.source import Data, name_of, path_of
from ..gis.tables import grid_files, open_table, read_record
from .charts import Json

_SCORES = ("prediction", "lower", "upper", "outside")
_CELLS_AT_ONCE = 1 << 20


class Marks(NamedTuple):
    """Some rows of the file. A point or a cell is one vertex that is joined to nothing."""

    vertices: Floats  # x and y
    rows: Array  # that each vertex belongs to
    joined: Array  # whether a line runs from each vertex to the next
    values: dict[str, Floats]  # for each row: prediction, and any of interval, outside and width
    crs: str | None
    cell: tuple[float, float] | None = None  # a raster's


@dataclass(frozen=True)
class Scored:
    data: Data
    layer: str | None
    xy: str | None
    width: str | None
    record: Json  # how it was scored, if Elver's note of that is still with it
    columns: dict[str, str]  # the file's name for each of the scores

    @classmethod
    def of(
        cls,
        data: Data,
        version: Version | None = None,
        *,
        layer: str | None = None,
        xy: str | None = None,
        width: str | None = None,
    ) -> Self:
        """The scores of `version`, or of the file's first model. Refuses another model's file."""
        if (path := path_of(data)) and not path.exists():
            raise InvalidInput(f"{path} does not exist. Check the path.")
        if grid_files(data) and (layer or xy or width):
            raise InvalidInput(
                advice="{layer}, {xy} and {width} are not for a raster. Leave them out."
            )
        record = read_record(data, layer)
        prefix = _prefix(name_of(data), record.get("models", []), version)
        added = {
            name: record.get("added_as", {}).get(prefix + name, prefix + name) for name in _SCORES
        }
        columns = {name: record.get("written_as", {}).get(own, own) for name, own in added.items()}
        if version and not version.summary.settings.bootstrap:
            del columns["lower"], columns["upper"]  # any such columns are the network's own
        return cls(data, layer, xy, width, record, columns)

    def batches(self) -> Iterator[Marks]:
        return self._cells() if grid_files(self.data) else self._shapes()

    def _found(self, available: list[str]) -> dict[str, str]:
        found = {key: find_column(name, available) for key, name in self.columns.items()}
        if found["prediction"] is None:
            raise InvalidInput(
                f"{name_of(self.data)} has no column {self.columns['prediction']!r}. Give a "
                "file that `elver score` wrote."
            )
        return {key: name for key, name in found.items() if name}

    def _shapes(self) -> Iterator[Marks]:
        with open_table(self.data, self.layer) as source:
            names, geometry = source.schema.names, geometry_of(source.schema)
            wanted = self._found(names)
            if self.width:
                wanted["width"] = require_column(self.width, names, "width")
            if self.xy and self.xy.count(",") == 1:
                axes = (require_column(name, names, "xy") for name in self.xy.split(","))
                wanted |= dict(zip("xy", axes, strict=True))
                geometry = None
            elif self.xy or geometry is None:
                raise InvalidInput(
                    f"To map {name_of(self.data)} from two of its columns,",
                    "give {xy:EASTING,NORTHING}.",
                )
            refuse_doubts(pa.schema(map(source.schema.field, wanted.values())))
            for batch in source.batches(
                [*wanted.values(), *([geometry.column] if geometry else [])]
            ):
                table = to_columns(typed(batch.select(list(set(wanted.values())))))
                values = {
                    key: outside_counts(table[name])
                    if key == "outside" and isinstance(table[name], Text)
                    else as_numbers(table[name], name)
                    for key, name in wanted.items()
                }
                if geometry:
                    yield Marks(*_vertices(batch[geometry.column]), _to_map(values), geometry.crs)
                else:
                    yield Marks(*_points(values.pop("x"), values.pop("y")), _to_map(values), None)

    def _cells(self) -> Iterator[Marks]:
        import rasterio

        with rasterio.open(grid_files(self.data)[0]) as grid:
            bands = [name or "" for name in grid.descriptions]
            wanted = self._found(bands)
            indexes = [1 + bands.index(name) for name in wanted.values()]
            crs, height = grid.crs.to_wkt() if grid.crs else None, _CELLS_AT_ONCE // grid.width + 1
            for top in range(0, grid.height, height):
                window = (top, min(top + height, grid.height)), (0, grid.width)
                cells = grid.read(indexes, window=window, masked=True, out_dtype=float).filled(
                    np.nan
                )
                rows, columns = np.nonzero(np.isfinite(cells[0]))
                centres = [columns + 0.5, top + rows + 0.5, np.ones(len(rows))]
                x, y, _ = np.reshape(grid.transform, (3, 3)) @ centres
                values = dict(zip(wanted, cells[:, rows, columns], strict=True))
                yield Marks(*_points(x, y), _to_map(values), crs, grid.res)


def _prefix(file: str, models: list[Json], version: Version | None) -> str:
    """What the model's columns begin with, in a file that several models scored."""
    own = [model for model in models if version is None or model["checksum"] == version.checksum]
    if version and models and not own:
        makers = ", ".join(f"{model['name']}:{model['version']}" for model in models)
        raise InvalidInput(
            f"{file} was scored with {makers}, which is not this {version.ref}. Score it again, or "
            "report on that version."
        )
    if len(models) < 2:
        return ""
    name = own[0]["name"]
    shared = sum(model["name"] == name for model in models) > 1
    return f"{name}_{own[0]['version']}_" if shared else f"{name}_"


def _to_map(values: dict[str, Floats]) -> dict[str, Floats]:
    if "lower" in values and "upper" in values:
        values["interval"] = values["upper"] - values["lower"]
    if "outside" in values:
        values["outside"] = (values["outside"] > 0).astype(np.float64)
    return {key: column for key, column in values.items() if key not in ("lower", "upper")}


def _points(x: Floats, y: Floats) -> tuple[Floats, Array, Array]:
    rows = np.flatnonzero(np.isfinite(x + y))
    return np.column_stack([x, y])[rows], rows, np.zeros(len(rows), bool)


def _vertices(wkb: pa.Array) -> tuple[Floats, Array, Array]:
    shapes = shapes_of(wkb, on_invalid="ignore")
    parts, rows = shapely.get_parts(shapes, return_index=True)
    areas = shapely.get_dimensions(parts) == 2
    parts[areas] = shapely.point_on_surface(parts[areas])
    vertices, part = shapely.get_coordinates(parts, return_index=True)
    placed = np.isfinite(vertices).all(axis=1)
    vertices, part = vertices[placed], part[placed]
    return vertices, rows[part], np.diff(part, append=-1) == 0
