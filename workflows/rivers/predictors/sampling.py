"""A value for each line from a raster or polygons: the mean along it, or the commonest."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ....client import to_columns
from ....engine.arrays import Array, Floats, Ints
from ....engine.data.columns import find_column, holds_words, quoted, require_column
from ....engine.errors import InvalidInput
from ....gis.cells import is_text
from ....gis.geometry import geometry_of, shapes_of
from ....gis.source import FEATURE_ID, Data, is_marked, name_of, path_of
from ....gis.tables import grid_files, open_table
from ....river.geometry import overlay
from ....river.geometry.lines import Lines
from ....river.geometry.overlay import Crossings
from ....river.graph import group
from ...session import notify, split_path
from ..reading.columns import cells_of, numbers_of, whole_columns, without_sentinels
from ..reading.points import reprojected

if TYPE_CHECKING:
    from ....gis.formats.rasters import Band

MEAN, CLASS = "mean", "class"
_MOST_CLASSES = 25  # whole numbers with more values than this are measurements
_LINES_AT_ONCE = 20_000
_TILE = 1024


@dataclass(frozen=True)
class Sample:
    data: Data
    layer: str | None
    column: str | None  # or band
    summary: str | None  # `MEAN` or `CLASS`, where the values are not to decide
    is_derived_from: bool = False  # so that whole numbers are measurements, however few
    nodata: list[float] | None = None  # values that were stated to mean missing


def parse_sample(given: Any) -> Sample:
    """From `FILE[[:LAYER]:COL][:mean|class]`, or a tuple of those, whose file may be a frame."""
    data, names = split_path(given, 3)
    summary = names.pop() if names and names[-1] in (MEAN, CLASS) else None
    column = names.pop() if names else None
    return Sample(data, names.pop() if names else None, column, summary)


def sampled(name: str, sample: Sample, lines: Lines, order: Ints) -> tuple[pa.Array, bool]:
    """The column, and whether it holds classes. In `order`, the lines cross the map in turn."""
    if files := grid_files(sample.data):
        values, is_class = _from_raster(name, sample, files, lines, order)
    else:
        with cells_of(sample.data):
            values, is_class = _from_polygons(name, sample, lines, order)
    if values.null_count == len(values):
        raise InvalidInput(
            f"{name_of(sample.data)} has no value on any line. Check that it covers them, and that "
            "both files name the right coordinate system."
        )
    return values, is_class


class _Summaries:
    """Gathers both of each line's summaries, until the values show which one is meant."""

    def __init__(self, count: int, summary: str | None) -> None:
        self.means, self.commonest = np.full((2, count), np.nan)
        self.summary, self.classes = summary, np.zeros(0)

    def add(self, rows: Ints, crossings: Crossings, values: Floats) -> None:
        if self.summary is None:
            self.classes = np.union1d(self.classes, values[~np.isnan(values)])
            if len(self.classes) > _MOST_CLASSES:
                self.summary = MEAN
        if self.summary != CLASS:
            self.means[rows] = overlay.mean_along(crossings, values, len(rows))
        if self.summary != MEAN:
            self.commonest[rows] = overlay.commonest_along(crossings, values, len(rows))

    def column(self) -> tuple[pa.Array, bool]:
        if self.summary == MEAN:
            return pa.array(self.means, from_pandas=True), False
        codes = pa.array(self.commonest, from_pandas=True)
        whole = not (self.commonest % 1 > 0).any()
        return codes.cast(pa.int64()) if whole else codes, True


def _batches(lines: Lines, order: Ints) -> Iterator[tuple[Ints, Lines]]:
    for start in range(0, len(order), _LINES_AT_ONCE):
        rows = order[start : start + _LINES_AT_ONCE]
        yield rows, lines.take(rows)


def _chosen(name: str, sample: Sample, available: list[str]) -> str:
    if sample.column:
        return require_column(sample.column, available, "sample")
    if len(available) == 1:
        return available[0]
    if found := find_column(name, available):
        return found
    raise InvalidInput(
        f"{name_of(sample.data)} has {quoted(available) or 'no columns'}.",
        "Choose one, as in {sample}.",
        sample={name: f"{path_of(sample.data) or 'FILE'}:{next(iter(available), 'COL')}"},
    )


def _from_raster(
    name: str, sample: Sample, files: list[Path], lines: Lines, order: Ints
) -> tuple[pa.Array, bool]:
    from rasterio.enums import ColorInterp

    from ....gis.formats.rasters import open_bands

    with open_bands(files, {}) as bands:
        numbered = {str(number): key for number, key in enumerate(bands, 1)}
        band = bands[numbered.get(str(sample.column)) or _chosen(name, sample, list(bands))]
        grid, index = band.grid, band.index
        if not grid.crs and lines.crs:
            notify(f"{name_of(sample.data)} has no coordinate system; the lines' is assumed.")
        whole = np.dtype(grid.dtypes[index]).kind in "iu" and grid.scales[index] == 1
        may_be_codes = whole and not sample.is_derived_from
        is_class = band.labels or grid.colorinterp[index] == ColorInterp.palette
        summaries = _Summaries(
            len(lines), sample.summary or (CLASS if is_class else None if may_be_codes else MEAN)
        )
        to_pixels: Callable[[Array], Array] = np.array(~grid.transform).reshape(3, 3)[:2].__matmul__
        for rows, part in _batches(lines, order):
            x, y = reprojected(part.vertices, lines.crs, grid.crs and grid.crs.to_wkt()).T
            if grid.crs and grid.crs.is_geographic and grid.bounds.right > 180:
                x = np.where(x < grid.bounds.left, x + 360, x)  # a grid that runs from 0 to 360
            with np.errstate(invalid="ignore"):
                pixels = np.ascontiguousarray(to_pixels(np.stack([x, y, np.ones(len(x))])).T)
            crossings = overlay.cells_crossed(part, lines.ground, pixels, grid.shape)
            summaries.add(rows, crossings, _cell_values(band, crossings.targets))
        values, is_class = summaries.column()
        return band.column(
            np.ma.masked_invalid(summaries.commonest)
        ) if band.labels and is_class else values, is_class


def _cell_values(band: "Band", cells: Array) -> Floats:
    """Reads only the tiles that have any of the cells."""
    from rasterio.windows import Window

    width = band.grid.width
    rows, columns = np.divmod(cells, width)
    across = -(-width // _TILE)
    tiles, numbers = np.unique(rows // _TILE * across + columns // _TILE, return_inverse=True)
    starts, members = group(numbers.astype(np.int32), len(tiles))
    values = np.empty(len(cells))
    for start, end in itertools.pairwise(starts):
        own = members[start:end]
        top, left = rows[own].min(), columns[own].min()
        window = Window(left, top, columns[own].max() - left + 1, rows[own].max() - top + 1)
        block = band.read(window)[rows[own] - top, columns[own] - left]
        values[own] = np.ma.filled(block.astype(np.float64), np.nan)
    return without_sentinels(values)


def _from_polygons(name: str, sample: Sample, lines: Lines, order: Ints) -> tuple[pa.Array, bool]:
    with open_table(sample.data, sample.layer, "sample:NAME=FILE:LAYER:COL") as source:
        notify(*source.notices)
        geometry = geometry_of(source.schema)
        if geometry is None:
            raise InvalidInput(f"{name_of(sample.data)} is no raster, and has no polygons.")
        attributes = [
            own.name
            for own in source.schema
            if own.name != geometry.column and not is_marked(own, FEATURE_ID)
        ]
        column = _chosen(name, sample, attributes)
        table = whole_columns(source, [column, geometry.column])
    shapes = shapes_of(table[geometry.column], "ignore")
    shapes[shapely.get_dimensions(shapes) != 2] = None
    if shapely.is_missing(shapes).all():
        raise InvalidInput(f"{name_of(sample.data)} is no raster, and has no polygons.")
    if geometry.crs and lines.crs and geometry.crs != lines.crs:
        # A long straight edge is a curve in another coordinate system.
        west, south, east, north = shapely.total_bounds(shapes)
        shapes = shapely.segmentize(shapes, max(east - west, north - south) / 500)
        shapes = shapely.transform(shapes, lambda xy: reprojected(xy, geometry.crs, lines.crs))
        shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
    shapes = shapely.make_valid(shapes)
    shapely.prepare(shapes)

    labels, summary = None, sample.summary
    if is_text(table[column].type) and holds_words(
        to_columns(pa.table({column: table[column]}))[column]
    ):
        if summary == MEAN:
            raise InvalidInput(f"{column} holds words, which have no mean.", "Correct {sample}.")
        labels, summary = pc.unique(table[column]).drop_null().sort(), CLASS
        values = numbers_of(pc.index_in(table[column], labels), column)
    else:
        values = numbers_of(table[column], column)
        # Codes are whole numbers that many polygons share.
        is_coded = pa.types.is_integer(table[column].type) and 2 * len(np.unique(values)) <= len(
            values
        )
        summary = summary or (None if is_coded and not sample.is_derived_from else MEAN)
    summaries, tree = _Summaries(len(lines), summary), shapely.STRtree(shapes)
    for rows, part in _batches(lines, order):
        crossings = overlay.polygons_crossed(part, tree)
        summaries.add(rows, crossings, values[crossings.targets])
    found, is_class = summaries.column()
    return found if labels is None else labels.take(found), is_class
