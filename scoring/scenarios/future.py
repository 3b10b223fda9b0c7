"""New values for some columns, from a table joined by id or from grids sampled along the lines."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...engine.arrays import Flags
from ...engine.data.columns import as_text, canonical_label, found_columns, quoted, require_column
from ...engine.data.table import Column, Text, take
from ...engine.errors import InvalidInput
from ...engine.notices import notify
from ...gis.cells import typed
from ...gis.records import FileRecord
from ...gis.source import Data, Source, name_of, split_path
from ...gis.tables import grid_files, open_table
from ...networks.predictors.evidence import CLASS, MEAN, split_nodata
from ...proto.columns import to_columns
from ...proto.provenance import SAMPLE_CLASS, SAMPLE_MEAN, Recipe
from .joining import joined
from .planning import Planner
from .scenario import Values, is_blank

_ROUNDING = 1e-12


@contextmanager
def open_future(
    future: Data, source: Source, record: FileRecord, planner: Planner
) -> Iterator[tuple[list[str], Values]]:
    """Open a future, and yield the columns in which it differs from `source`, and its values."""
    data, layer, nodata = split_future(future)
    with ExitStack() as opened:
        if grid_files(data):
            values = _sampled(data, layer, nodata, source, record, planner)
        else:
            sheet = next(iter(layer), None)
            new = opened.enter_context(open_table(data, sheet, "future:FILE:LAYER"))
            values = opened.enter_context(joined(new, future_name(future), source, planner))
        yield _differing(values, source, future_name(future)), values


def split_future(future: Data) -> tuple[Data, list[str], list[float] | None]:
    """The file, any layer or band, and any no-data values, from `FILE[:NAME][:nodata=V]`."""
    data, names = split_path(future, 2)
    return data, *split_nodata(names)


def future_name(future: Data) -> str:
    data, layer, _ = split_future(future)
    return ":".join([name_of(data), *layer])


def _differing(values: Values, source: Source, name: str) -> list[str]:
    columns = list(values(slice(0, 1)))
    differs, blanks, done = set(), dict.fromkeys(columns, 0), 0
    for batch in source.batches(columns):
        today, then = to_columns(typed(batch)), values(slice(done, done + batch.num_rows))
        done += batch.num_rows
        for column in columns:
            blank = is_blank(then[column])
            blanks[column] += int(np.count_nonzero(blank & ~is_blank(today[column])))
            if column not in differs and (~blank & ~_same(then[column], today[column])).any():
                differs.add(column)
    for column in columns:
        if blanks[column] and column in differs:
            notify(f"{name} has no {column} for {blanks[column]:,} rows, which keep their own.")
    if not differs:
        notify(f"{name} has no value of {quoted(columns)} that differs from today's.")
    return [column for column in columns if column in differs]


def _same(one: Column, other: Column) -> Flags:
    if not (isinstance(one, Text) or isinstance(other, Text)):
        return np.asarray(np.isclose(one, other, _ROUNDING, 0))
    labels = (
        text.by_row(map(canonical_label, text.labels), "") for text in map(as_text, (one, other))
    )
    return np.asarray(np.equal(*labels))


def matching_bands(
    bands: Collection[str], only: Sequence[str], planner: Planner, name: str
) -> dict[str, str]:
    """The band for each column: that of its name, or of the grid that it was sampled from.

    `only` holds any band that was named with the file.
    """
    bands = [require_column(band, bands, "future") for band in only] or bands
    wanted = planner.changeable
    originals, sources = {}, {}
    for recipe in planner.recipes:
        if recipe.rule in (SAMPLE_MEAN, SAMPLE_CLASS) and recipe.column in wanted:
            file, _, band = str(recipe.source).partition(":")
            originals[recipe.column] = band or Path(file).stem
            sources[recipe.column] = recipe.source if recipe.share or recipe.over else recipe.column
    matches = {
        column: band
        for column in wanted
        for band in found_columns([column, originals.get(column, column)], bands)[:1]
    }
    # Several shares may come from one grid of land cover, and all of them change with it.
    for column, band in list(matches.items()):
        alike = [other for other in originals if sources[other] == sources.get(column)]
        matches = dict.fromkeys(alike, band) | matches
    if not matches and len(bands) == len(set(sources.values())) == 1:
        matches = dict.fromkeys(originals, next(iter(bands)))
        notify(f"{name} is taken for {' and '.join(originals)}, as no other grid was sampled.")
    if not matches:
        raise InvalidInput(
            f"{name} has {quoted(bands)}, and the columns that count are {quoted(wanted)}.",
            "Name each band or file of {future} after its column.",
        )
    if spare := [band for band in bands if band not in matches.values()]:
        notify(f"No predictor comes from {quoted(spare)} of {name}.")
    return matches


def _sampled(
    future: Data,
    only: Sequence[str],
    nodata: list[float] | None,
    source: Source,
    record: FileRecord,
    planner: Planner,
) -> Values:
    from ...gis.formats.rasters import open_bands
    from ...networks.predictors.land import sampler_of
    from ...networks.predictors.sampling import Places, Sample, sampled
    from ...networks.reading.columns import read_lines
    from ...river.geometry.nearest import LineIndex

    with open_bands(grid_files(future), {}) as bands:
        matches = matching_bands(bands, only, planner, name_of(future))
    shapes = read_lines(source)
    if shapes is None:
        raise InvalidInput(
            "The table has no lines or points on which to read a grid.",
            "Name its coordinates with {xy:X,Y} and {crs}, or give {future} a table.",
        )
    along_lines = Places(shapes, LineIndex(shapes).rows)
    sampler = cache(partial(sampler_of, source, record, future))
    classes = [*planner.classes, *(planner.network.classes if planner.network else ())]
    today = {recipe.column: recipe for recipe in planner.recipes}
    columns = {}
    for name, band in matches.items():
        summary = CLASS if name in classes else MEAN
        recipe = today.get(name) or Recipe(name=name, column=name, rule=SAMPLE_MEAN)
        missing = recipe.nodata if nodata is None else nodata
        sample = Sample(future, None, band, summary, nodata=missing, share=recipe.share)
        if recipe.over:
            columns[name] = sampler().sample(recipe, sample).values
        else:
            columns[name] = sampled(name, sample, along_lines).values
    table = to_columns(pa.table(columns))
    return lambda rows: take(table, rows)
