"""A scored file, of lines, points or cells, read in batches for a map."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import shapely

from ...engine.arrays import Array, Flags, Floats
from ...engine.data.columns import as_numbers, as_text, holds_words, require_column
from ...engine.data.table import Table
from ...engine.errors import InvalidInput
from ...gis.cells import refuse_doubts, typed
from ...gis.geometry import geometry_of, plain_lines, projjson, shapes_of
from ...gis.records import FileRecord
from ...gis.source import Data, name_of, path_of
from ...gis.styling.legends import DISTINCT
from ...gis.styling.scores import ModelScores, added_column, model_scores, richness_themes
from ...gis.styling.themes import Amount, Labels, Theme
from ...gis.tables import grid_files, open_table, read_record
from ...proto.columns import to_columns
from ...proto.results import Version

_CELLS_AT_ONCE = 1 << 20


class Marks(NamedTuple):
    """Some rows of the file. A point or a cell is one vertex that is joined to nothing."""

    vertices: Floats  # x and y
    rows: Array  # that each vertex belongs to, in ascending order
    joined: Flags  # whether a line runs from each vertex to the next
    columns: pa.Table  # as the file has them
    crs: str | None
    cell: tuple[float, float] | None = None  # a raster's

    def table(self) -> Table:
        return to_columns(pa.Table.from_batches(map(typed, self.columns.to_batches())))

    def keeping(self, kept: Flags) -> "Marks":
        """Keep the rows that are flagged in `kept`."""
        is_kept = kept[self.rows]
        return self._replace(
            vertices=self.vertices[is_kept],
            rows=(np.cumsum(kept) - 1)[self.rows[is_kept]],
            joined=self.joined[is_kept],
            columns=self.columns.filter(kept),
        )


def together(batches: Sequence[Marks]) -> Marks:
    firsts = np.cumsum([0, *(len(marks.columns) for marks in batches)])
    return batches[0]._replace(
        vertices=np.concatenate([marks.vertices for marks in batches]),
        rows=np.concatenate([m.rows + first for m, first in zip(batches, firsts, strict=False)]),
        joined=np.concatenate([marks.joined for marks in batches]),
        columns=pa.concat_tables(marks.columns for marks in batches),
    )


@dataclass(frozen=True)
class Scored:
    data: Data
    layer: str | None
    xy: str | None
    crs: str | None  # of `xy`
    width: str | None
    record: FileRecord  # how it was scored, if Elver's note of that is still with it
    names: list[str]  # of its columns or bands, less any geometry
    models: list[ModelScores]

    @classmethod
    def of(
        cls,
        data: Data,
        version: Version | None = None,
        *,
        layer: str | None = None,
        xy: str | None = None,
        crs: str | None = None,
        width: str | None = None,
    ) -> Self:
        """Open the scores of `version`, or of all the models. Refuses another model's file."""
        if (path := path_of(data)) and not path.exists():
            raise InvalidInput(f"{path} does not exist. Check the path.")
        if crs:
            projjson(crs)
        if grids := grid_files(data):
            import rasterio

            if layer or xy or width:
                raise InvalidInput(
                    advice="{layer}, {xy} and {width} are not for a raster. Leave them out."
                )
            with rasterio.open(grids[0]) as grid:
                names = [name or f"band_{n}" for n, name in enumerate(grid.descriptions, 1)]
        else:
            with open_table(data, layer) as source:
                geometry = geometry_of(source.schema)
                names = [n for n in source.schema.names if not geometry or n != geometry.column]
        record = read_record(data, layer)
        models = model_scores(record, names)
        if version and record.models:
            _require_version(name_of(data), record, version)
            models = [model for model in models if model.checksum == version.checksum]
        width = width and require_column(width, names, "width")
        return cls(data, layer, xy, crs, width, record, names, models)

    @property
    def model(self) -> ModelScores:
        """The first model's scores."""
        if not self.models and "dci_diadromous" in self.record:
            raise InvalidInput(
                f"{name_of(self.data)} holds barriers without their river.",
                "To map both, run `elver connectivity` with {report}.",
                report="plan.html",
            )
        if not self.models:
            raise InvalidInput(
                f"{name_of(self.data)} has no column 'prediction'. Give a file that `elver score` "
                "wrote."
            )
        return self.models[0]

    @property
    def richness(self) -> dict[str, Theme]:
        return richness_themes(self.record, self.names)

    def theme(self, column: str | None) -> tuple[Theme, list[ModelScores]]:
        """How to colour by a column, or by default, and the models that the colours come from."""
        if column is None:
            if self.richness:
                return self.richness["richness"], self.models
            return self.model.themes["prediction"], [self.model]
        if len(self.models) == 1 and column not in self.names and column in self.model.themes:
            return self.model.themes[column], self.models
        name = require_column(column, self.names, "column")
        for key, theme in self.richness.items():
            if added_column(self.record, key, self.names) == name:
                return theme, self.models
        for model in self.models:
            for key, theme in model.themes.items():
                if model.columns.get(key) == name:
                    return theme, [model]
        added = (added_column(self.record, key, self.names) for key in self.record.added or ())
        is_a_score = bool(grid_files(self.data)) or name in added
        owners = [model for model in self.models if name in model.columns.values()]
        models = owners or (self.models if is_a_score else [])
        flags = tuple(flag for model in models for flag in model.flags("outside"))
        return replace(self._plain_theme(name), flags=flags), models

    def batches(self, columns: Sequence[str]) -> Iterator[Marks]:
        wanted = list(dict.fromkeys(columns))
        return self._cells(wanted) if grid_files(self.data) else self._shapes(wanted)

    def _plain_theme(self, name: str) -> Theme:
        title = self.models[0].about.caption(name) if self.models else name
        if grid_files(self.data):
            return Amount(title, title, (name,))
        counts: Counter[str] = Counter()
        has_words = False
        with open_table(self.data, self.layer) as source:
            refuse_doubts(source.schema, [name])
            for batch in source.batches([name]):
                if (column := to_columns(typed(batch)).get(name)) is None:
                    raise InvalidInput(
                        f"{name!r} holds neither numbers nor words.", "Choose another {column}."
                    )
                if not isinstance(column, np.ndarray):
                    has_words |= holds_words(column)
                    counts.update(filter(None, as_text(column).tolist()))
        if not has_words:
            return Amount(title, title, (name,))
        commonest = tuple(label for label, _ in counts.most_common(len(DISTINCT)))
        return Labels(title, title, (name,), commonest, len(counts) > len(commonest))

    def _shapes(self, wanted: list[str]) -> Iterator[Marks]:
        with open_table(self.data, self.layer) as source:
            numbers = {self.width, *(n for model in self.models for n in model.columns.values())}
            refuse_doubts(source.schema, (name for name in wanted if name in numbers))
            geometry = geometry_of(source.schema)
            if geometry and not self.xy:
                for batch in source.batches([*wanted, geometry.column]):
                    columns = pa.table(batch.select(wanted))
                    yield Marks(*_vertices(batch[geometry.column]), columns, geometry.crs)
                return
            if not self.xy or self.xy.count(",") != 1:
                raise InvalidInput(
                    f"To map {name_of(self.data)} from two of its columns,",
                    "give {xy:EASTING,NORTHING}.",
                )
            axes = [require_column(name, self.names, "xy") for name in self.xy.split(",")]
            refuse_doubts(source.schema, axes)
            for batch in source.batches([*wanted, *axes]):
                table = to_columns(typed(batch.select(list(set(axes)))))
                x, y = (as_numbers(table[name], name) for name in axes)
                yield Marks(*_points(x, y), pa.table(batch.select(wanted)), self.crs)

    def _cells(self, wanted: list[str]) -> Iterator[Marks]:
        """Yield the cells that have a value in the first of the wanted bands."""
        import rasterio

        with rasterio.open(grid_files(self.data)[0]) as grid:
            indexes = [1 + self.names.index(name) for name in wanted]
            crs, height = grid.crs.to_wkt() if grid.crs else None, _CELLS_AT_ONCE // grid.width + 1
            for top in range(0, grid.height, height):
                window = (top, min(top + height, grid.height)), (0, grid.width)
                masked = grid.read(indexes, window=window, masked=True, out_dtype=float)
                cells = masked.filled(np.nan)
                rows, columns = np.nonzero(np.isfinite(cells[0]))
                if len(rows):
                    centres = [columns + 0.5, top + rows + 0.5, np.ones(len(rows))]
                    x, y, _ = np.reshape(grid.transform, (3, 3)) @ centres
                    values = pa.table([band[rows, columns] for band in cells], wanted)
                    yield Marks(*_points(x, y), values, crs, grid.res)


def _require_version(file: str, record: FileRecord, version: Version) -> None:
    if all(model.checksum != version.checksum for model in record.models):
        makers = ", ".join(model.ref for model in record.models)
        raise InvalidInput(
            f"{file} was scored with {makers}, which is not this {version.ref}. Score it again, or "
            "report on that version."
        )


def _points(x: Floats, y: Floats) -> tuple[Floats, Array, Flags]:
    rows = np.flatnonzero(np.isfinite(x + y))
    return np.column_stack([x, y])[rows], rows, np.zeros(len(rows), bool)


def _vertices(wkb: pa.Array) -> tuple[Floats, Array, Flags]:
    if plain := plain_lines(wkb):
        rows = np.repeat(np.arange(len(wkb)), plain[1])
        return plain[0][:, :2], rows, np.append(rows[1:] == rows[:-1], False)
    shapes = shapes_of(wkb, on_invalid="ignore")
    parts, rows = shapely.get_parts(shapes, return_index=True)
    areas = shapely.get_dimensions(parts) == 2
    parts[areas] = shapely.point_on_surface(parts[areas])
    vertices, part = shapely.get_coordinates(parts, return_index=True)
    placed = np.isfinite(vertices).all(axis=1)
    vertices, part = vertices[placed], part[placed]
    return vertices, rows[part], np.diff(part, append=-1) == 0
