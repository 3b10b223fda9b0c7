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

from ...engine.arrays import Array, Floats, Ints
from ...engine.data.columns import find_column, holds_words, quoted, require_column
from ...engine.errors import InvalidInput
from ...engine.notices import notify
from ...gis.cells import is_text
from ...gis.geometry import geometry_of, layer_columns, shapes_of
from ...gis.source import Data, name_of, path_of, split_path
from ...gis.tables import grid_files, open_table
from ...proto.columns import to_columns
from ...river.geometry import overlay
from ...river.geometry.lines import Lines
from ...river.geometry.overlay import Crossings
from ...river.graph import group
from ..reading.columns import cells_of, numbers_of, whole_columns, without_sentinels
from ..reading.points import reprojected
from .evidence import (
    CLASS,
    MEAN,
    NODATA_CODES,
    Evidence,
    split_nodata,
    summary_for,
    untagged_nodata,
)

if TYPE_CHECKING:
    from ...gis.formats.rasters import Band

_LINES_AT_ONCE = 20_000
_TILE = 1024
# A raster is judged by the cells under some of the lines, and by patches round a few of those.
_JUDGED_LINES, _JUDGED_PATCHES, _PATCH_RADIUS = 500, 8, 64


@dataclass(frozen=True)
class Sample:
    data: Data
    layer: str | None
    column: str | None  # or band
    summary: str | None  # `MEAN` or `CLASS`, where the evidence is not to decide
    is_derived_from: bool = False
    nodata: list[float] | None = None  # values that were stated to mean missing


def parse_sample(given: Any) -> Sample:
    """Parse `FILE[[:LAYER]:COL][:mean|class][:nodata=V,V]`, or a tuple of the same parts."""
    data, names = split_path(given, 4)
    names, nodata = split_nodata(names)
    summary = names.pop() if names and names[-1] in (MEAN, CLASS) else None
    column = names.pop() if names else None
    return Sample(data, names.pop() if names else None, column, summary, nodata=nodata)


def sampled(name: str, sample: Sample, lines: Lines, order: Ints) -> tuple[pa.Array, bool]:
    """Sample a layer along the lines, in `order`. Give the column, and whether it is classes."""
    if files := grid_files(sample.data):
        values, summary = _from_raster(name, sample, files, lines, order)
    else:
        with cells_of(sample.data):
            values, summary = _from_polygons(name, sample, lines, order)
    if values.null_count == len(values):
        raise InvalidInput(
            f"{name_of(sample.data)} has no value on any line. Check that it covers them, and that "
            "both files name the right coordinate system."
        )
    return values, summary == CLASS


def _settled(name: str, sample: Sample, evidence: Evidence) -> str:
    """Choose `MEAN` or `CLASS` from the evidence, or raise to ask the user which."""
    if summary := summary_for(evidence, sample.is_derived_from):
        return summary
    low, high = evidence.values[[0, -1]]
    parts = path_of(sample.data) or "FILE", sample.layer, sample.column, MEAN
    raise InvalidInput(
        f"{name_of(sample.data)} holds whole numbers from {low:.0f} to {high:.0f}, which may be "
        "measurements or the codes of classes.",
        "For measurements, give {sample}. For classes, end it with :class instead"
        + (", and derive nothing from it." if sample.is_derived_from else "."),
        sample={name: ":".join(str(part) for part in parts if part)},
    )


def _summarised(
    sample: Sample,
    summary: str,
    crossed: Callable[[Lines], tuple[Crossings, Floats]],
    lines: Lines,
    order: Ints,
) -> pa.Array:
    """Each line's mean or commonest value. `crossed` gives lines' stretches, and their values."""
    along = overlay.mean_along if summary == MEAN else overlay.commonest_along
    found = np.full(len(lines), np.nan)
    codes, low, high = set(), np.inf, -np.inf
    for rows, part in _batches(lines, order):
        crossings, values = crossed(part)
        found[rows] = along(crossings, values, len(rows))
        is_code = np.isin(values, NODATA_CODES)
        codes |= set(np.unique(values[is_code]).tolist())
        low = np.fmin.reduce(values[~is_code], initial=low)
        high = np.fmax.reduce(values[~is_code], initial=high)
    if summary == MEAN and sample.nodata is None and (stray := untagged_nodata(codes, low, high)):
        listed = ",".join(f"{code:.0f}" for code in stray)
        raise InvalidInput(
            f"{name_of(sample.data)} has {listed}, which often stands for no data, beside values "
            f"from {low:g} to {high:g}.",
            f"If it does, add :nodata={listed} after the file's name. If not, add :nodata=none.",
        )
    column = pa.array(found, from_pandas=True)
    return column.cast(pa.int64()) if summary == CLASS and not (found % 1 > 0).any() else column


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
) -> tuple[pa.Array, str]:
    from ...gis.formats.rasters import open_bands

    with open_bands(files, {}) as bands:
        keys = {band.variable: key for key, band in bands.items()} if len(bands) == 1 else {}
        keys |= {str(number): key for number, key in enumerate(bands, 1)}
        key = keys.get(str(sample.column)) or _chosen(name, sample, list(bands))
        band = bands[key]
        band.markers = sample.nodata or ()
        if not band.grid.crs and lines.crs:
            notify(f"{name_of(sample.data)} has no coordinate system; the lines' is assumed.")

        def crossed(part: Lines) -> tuple[Crossings, Floats]:
            crossings = _cells_crossed(band, part)
            return crossings, _cell_values(band, crossings.targets)

        if not (summary := sample.summary):
            summary = _settled(name, sample, _raster_evidence(band, [name, key], lines, order))
        values = _summarised(sample, summary, crossed, lines, order)
        if band.labels and summary == CLASS:
            values = band.column(np.ma.masked_invalid(values.to_numpy(zero_copy_only=False)))
        return values, summary


def _cells_crossed(band: "Band", lines: Lines) -> Crossings:
    from ...gis.formats.rasters import columns_round_globe

    grid = band.grid
    x, y = reprojected(lines.vertices, lines.crs, grid.crs and grid.crs.to_wkt()).T
    with np.errstate(invalid="ignore"):
        pixels = np.array(~grid.transform).reshape(3, 3)[:2] @ np.stack([x, y, np.ones(len(x))])
    if turn := columns_round_globe(grid):
        return overlay.cells_crossed_on_globe(lines, lines.ground, pixels.T, grid.shape, turn)
    return overlay.cells_crossed(lines, lines.ground, np.ascontiguousarray(pixels.T), grid.shape)


def _raster_evidence(band: "Band", names: list[str], lines: Lines, order: Ints) -> Evidence:
    from rasterio.enums import ColorInterp
    from rasterio.windows import Window

    grid, index = band.grid, band.index
    spread = lines.take(order[:: -(-len(order) // _JUDGED_LINES)])
    values, pairs = np.zeros(0), [np.zeros((2, 0))]
    # The other lines are needed only where the raster lies under very few of them.
    for part in itertools.chain([spread], (part for _, part in _batches(lines, order))):
        cells = np.unique(_cells_crossed(band, part).targets)
        under = _cell_values(band, cells)
        cells, values = cells[~np.isnan(under)], np.union1d(values, under)
        for cell in cells[:: len(cells) // _JUDGED_PATCHES + 1]:
            top, left = np.maximum(np.subtract(divmod(cell, grid.width), _PATCH_RADIUS), 0)
            window = Window(left, top, 2 * _PATCH_RADIUS, 2 * _PATCH_RADIUS).crop(*grid.shape)
            patch = without_sentinels(np.ma.filled(band.read(window).astype(np.float64), np.nan))
            values = np.union1d(values, patch)
            pairs.append(np.stack([patch[:, 1:].ravel(), patch[:, :-1].ravel()]))
        if len(values := values[~np.isnan(values)]) > 1:
            break
    neighbours, colours = np.hstack(pairs), None
    if grid.colorinterp[index] == ColorInterp.palette:
        colours = np.array(list(grid.colormap(index + 1).values()), np.float64)[:, :3]
    units = (grid.units[index] or "").lower()
    return Evidence(
        values,
        names,
        is_float=np.dtype(grid.dtypes[index]).kind == "f",
        has_units=grid.scales[index] != 1 or units not in ("", "1", "-", "none", "class"),
        labelled=band.labels or (),
        colours=colours,
        neighbours=neighbours[:, ~np.isnan(neighbours).any(axis=0)],
    )


def _cell_values(band: "Band", cells: Array) -> Floats:
    """Read the values of some raster cells, from only the tiles that have any."""
    from rasterio.windows import Window

    width = band.grid.width
    rows, columns = np.divmod(cells, width)
    across = -(-width // _TILE)
    tiles, numbers = np.unique(rows // _TILE * across + columns // _TILE, return_inverse=True)
    starts, members = group(numbers.astype(np.int32), len(tiles))
    values = np.empty(len(cells))
    for start, end in itertools.pairwise(starts):
        tile = members[start:end]
        top, left = rows[tile].min(), columns[tile].min()
        window = Window(left, top, columns[tile].max() - left + 1, rows[tile].max() - top + 1)
        block = band.read(window)[rows[tile] - top, columns[tile] - left]
        values[tile] = np.ma.filled(block.astype(np.float64), np.nan)
    return without_sentinels(values)


def _from_polygons(name: str, sample: Sample, lines: Lines, order: Ints) -> tuple[pa.Array, str]:
    with open_table(sample.data, sample.layer, "sample:NAME=FILE:LAYER:COL") as source:
        notify(*source.notices)
        geometry = geometry_of(source.schema)
        if geometry is None:
            raise InvalidInput(f"{name_of(sample.data)} is no raster, and has no polygons.")
        of_layer = layer_columns(source.schema)
        attributes = [each for each in source.schema.names if each not in of_layer]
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
    if is_text(table[column].type) and holds_words(to_columns({column: table[column]})[column]):
        if summary == MEAN:
            raise InvalidInput(f"{column} holds words, which have no mean.", "Correct {sample}.")
        labels, summary = pc.unique(table[column]).drop_null().sort(), CLASS
        values = numbers_of(pc.index_in(table[column], labels), column)
    else:
        values = numbers_of(table[column], column)
        values = np.where(np.isin(values, sample.nodata or ()), np.nan, values)
        is_float = pa.types.is_floating(table[column].type)
        evidence = Evidence(np.unique(values[~np.isnan(values)]), [name, column], is_float)
        summary = summary or _settled(name, sample, evidence)
    tree = shapely.STRtree(shapes)

    def crossed(part: Lines) -> tuple[Crossings, Floats]:
        crossings = overlay.polygons_crossed(part, tree)
        return crossings, values[crossings.targets]

    found = _summarised(sample, summary, crossed, lines, order)
    return found if labels is None else labels.take(found), summary
