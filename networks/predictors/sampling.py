"""A value for each segment from a raster or polygons, along its line or over some land."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from ...engine.arrays import Array, Flags, Floats, Ints
from ...engine.data.columns import (
    canonical_label,
    find_column,
    holds_words,
    quoted,
    read_number,
    require_column,
)
from ...engine.errors import InvalidInput
from ...engine.notices import notify
from ...engine.options import listed
from ...gis.cells import is_text
from ...gis.formats.rasters import Band, open_bands
from ...gis.source import Data, name_of, path_of, split_path
from ...gis.tables import grid_files
from ...proto.columns import to_columns
from ...river.geometry import overlay
from ...river.geometry.lines import Lines
from ...river.geometry.overlay import Crossings
from ...river.graph import group, rows_where
from ..reading.columns import cells_of, numbers_of, without_sentinels
from .evidence import CLASS, MEAN, Evidence, StrayCodes, split_nodata, summary_for
from .grids import Grid, painted, resampled
from .polygons import on_map, read_polygons
from .zones import Zones, split_for, summarise

_LINE, _SHARE = "line", "share="
_LINES_AT_ONCE = 20_000
_TILE = 1024
_FIRST_WORD = 10**12  # words are numbered from here, so that none is taken for a code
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
    share: list[str] | None = None  # the classes whose share is wanted, by code or name
    keeps_to_line: bool = False


class Places(NamedTuple):
    """Where a layer is read: over the zones, or along the lines if there are none."""

    lines: Lines
    order: Ints  # of the lines, in which those near each other come together
    zones: Zones | None = None


class Sampled(NamedTuple):
    values: pa.Array
    is_class: bool
    lacking: Flags  # whether a segment's zone has too little of the layer to get a value
    band: str | None = None  # the one that was read, if the raster has several


class _Layer(NamedTuple):
    """The two ways to read a raster or polygons."""

    crossed: Callable[[Lines], tuple[Crossings, Floats]]  # lines' stretches, and their values
    on_grid: Callable[[Grid], Floats]
    grid: Grid | None
    labels: Mapping[float, str]  # the names of any classes


def parse_sample(given: Any) -> Sample:
    """Parse `FILE[[:LAYER]:COL][:mean|class|share=A,B][:line][:nodata=V,V]`, or such a tuple."""
    data, names = split_path(given, 5)
    names, nodata = split_nodata(names)
    summary, share = None, None
    shares = [name.removeprefix(_SHARE) for name in names if name.startswith(_SHARE)]
    names = [name for name in names if not name.startswith(_SHARE)]
    if keeps_to_line := names[-1:] == [_LINE]:
        names.pop()
    if shares:
        summary, share = MEAN, listed(",".join(shares))
    elif names and names[-1] in (MEAN, CLASS):
        summary = names.pop()
    if share is not None and not all(share):
        raise InvalidInput(advice="After share=, name the classes, as in share=41,42.")
    column, layer = (names.pop() if names else None for _ in range(2))
    return Sample(data, layer, column, summary, False, nodata, share, keeps_to_line)


def sampled(name: str, sample: Sample, places: Places) -> Sampled:
    if files := grid_files(sample.data):
        found = _from_raster(name, sample, files, places)
    else:
        with cells_of(sample.data):
            found = _from_polygons(name, sample, places)
    if found.values.null_count == len(found.values):
        raise InvalidInput(
            f"{name_of(sample.data)} has no value on any line. Check that it covers them, and that "
            "both files name the right coordinate system."
        )
    return found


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


def _summarised(sample: Sample, summary: str, layer: _Layer, places: Places) -> Sampled:
    """Each segment's mean, share or commonest value."""
    lines, order, zones = places
    codes, strays = _share_codes(sample, layer.labels), StrayCodes()
    found, lacking = np.full(len(lines), np.nan), np.zeros(len(lines), bool)

    def counted(values: Floats) -> Floats:
        """Note any stray codes, and turn classes into 1 and 0 for a share."""
        strays.see(values)
        return np.where(np.isfinite(values), np.isin(values, codes), values) if codes else values

    if zones:
        split = split_for(zones, layer.grid, name_of(sample.data))
        found, km2, lacking = summarise(zones, layer.on_grid, split, summary == CLASS, counted)
        order = order[km2[order] == 0]  # a line too short to have land of its own
    along = overlay.mean_along if summary == MEAN else overlay.commonest_along
    for rows, part in _batches(lines, order):
        crossings, values = layer.crossed(part)
        found[rows] = along(crossings, counted(values), len(rows))
    if summary == MEAN and sample.nodata is None:
        strays.refuse(name_of(sample.data), [*codes, *(layer.labels if codes else ())])
    if codes and not (found > 0).any():
        notify(f"None of the land in {name_of(sample.data)} is {' or '.join(sample.share or ())}.")
    column = pa.array(found, from_pandas=True)
    is_whole = summary == CLASS and not (found % 1 > 0).any()
    return Sampled(column.cast(pa.int64()) if is_whole else column, summary == CLASS, lacking)


def _share_codes(sample: Sample, labels: Mapping[float, str]) -> Sequence[float]:
    """The values that stand for the classes of a share, which are given by name or by number."""
    codes = []
    for given in sample.share or ():
        named = [x for x, label in labels.items() if _spelling(label) == _spelling(given)]
        number = read_number(given)
        if not (named := named or ([] if number is None else [number])):
            raise InvalidInput(
                f"{name_of(sample.data)} has no class {given!r:.80}. Its classes are "
                f"{quoted(list(labels.values())) or 'numbers with no names'}.",
                "Correct share= in {sample}.",
            )
        codes += named
    return codes


def _spelling(label: str) -> str:
    return canonical_label(label).casefold()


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


def _from_raster(name: str, sample: Sample, files: list[Path], places: Places) -> Sampled:
    lines, order, _ = places
    with open_bands(files, {}) as bands:
        keys = {band.variable: key for key, band in bands.items()} if len(bands) == 1 else {}
        keys |= {str(number): key for number, key in enumerate(bands, 1)}
        key = keys.get(str(sample.column)) or _chosen(name, sample, list(bands))
        band = bands[key]
        band.markers = sample.nodata or ()
        if not band.grid.crs and lines.crs:
            notify(f"{name_of(sample.data)} has no coordinate system; the lines' is assumed.")
        grid = Grid.of(band, lines.crs)

        def crossed(part: Lines) -> tuple[Crossings, Floats]:
            crossings = grid.crossed_by(part)
            return crossings, _cell_values(band, crossings.targets)

        if not (summary := sample.summary):
            summary = _settled(name, sample, _raster_evidence(band, [name, key], lines, order))
        layer = _Layer(crossed, lambda part: resampled(band, grid, part), grid, band.labels or {})
        found = _summarised(sample, summary, layer, places)
        found = found._replace(band=key if len(bands) > 1 else None)
        if band.labels and summary == CLASS:
            codes = np.ma.masked_invalid(found.values.to_numpy(zero_copy_only=False))
            return found._replace(values=band.column(codes))
        return found


def _raster_evidence(band: Band, names: list[str], lines: Lines, order: Ints) -> Evidence:
    grid, index = band.grid, band.index
    spread = lines.take(order[:: -(-len(order) // _JUDGED_LINES)])
    values, pairs = np.zeros(0), [np.zeros((2, 0))]
    # The other lines are needed only where the raster lies under very few of them.
    for part in itertools.chain([spread], (part for _, part in _batches(lines, order))):
        cells = np.unique(Grid.of(band, lines.crs).crossed_by(part).targets)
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


def _cell_values(band: Band, cells: Array) -> Floats:
    """Read the values of some raster cells, from only the tiles that have any."""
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


def _from_polygons(name: str, sample: Sample, places: Places) -> Sampled:
    shapes, crs, column, cells = read_polygons(
        sample.data, sample.layer, "sample:NAME=FILE:LAYER:COL", partial(_chosen, name, sample)
    )
    labels, summary = None, sample.summary
    if is_text(cells.type) and holds_words(to_columns({column: cells})[column]):
        if summary == MEAN and not sample.share:
            raise InvalidInput(f"{column} holds words, which have no mean.", "Correct {sample}.")
        labels, summary = pc.unique(cells).drop_null().sort(), summary or CLASS
        values = numbers_of(pc.index_in(cells, labels), column) + _FIRST_WORD
    else:
        values = numbers_of(cells, column)
        values = np.where(np.isin(values, sample.nodata or ()), np.nan, values)
        is_float = pa.types.is_floating(cells.type)
        evidence = Evidence(np.unique(values[~np.isnan(values)]), [name, column], is_float)
        summary = summary or _settled(name, sample, evidence)
    # Land in no polygon has no data, or for a share with `nodata=none` is of some other class.
    values = np.append(values, -_FIRST_WORD if sample.share and sample.nodata == [] else np.nan)

    @cache
    def tree(to: str | None) -> shapely.STRtree:
        moved = on_map(shapes, crs or places.lines.crs, to)
        shapely.prepare(moved)
        return shapely.STRtree(moved)

    def crossed(part: Lines) -> tuple[Crossings, Floats]:
        rows, targets, weights = overlay.polygons_crossed(part, tree(part.crs))
        left = (part.drawn - np.bincount(rows, weights, len(part))).round(9)
        bare = rows_where(left > 0)
        targets = np.r_[targets, np.full(len(bare), len(shapes))]
        return Crossings(np.r_[rows, bare], targets, np.r_[weights, left[bare]]), values[targets]

    def on_grid(grid: Grid) -> Floats:
        return values[painted(tree(grid.crs), grid)]

    words = {float(at): str(word) for at, word in enumerate(labels or (), _FIRST_WORD)}
    found = _summarised(sample, summary, _Layer(crossed, on_grid, None, words), places)
    if labels is None or sample.share:
        return found
    return found._replace(values=labels.take(pc.subtract(found.values, _FIRST_WORD)))
