"""Scores a raster, cell by cell, to a GeoTIFF."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ..engine.arrays import Array, Progress
from ..engine.data.columns import find_column, read_number
from ..engine.data.table import Column, Text
from ..engine.errors import InvalidInput
from ..engine.model.options import outside_counts
from ..gis.formats.rasters import Band, open_bands, write_raster
from ..gis.source import Data, Target, name_of
from ..gis.tables import grid_files
from ..proto.columns import to_columns
from .batch import BatchScorer
from .models import ScoredModel
from .options import ScoreOptions
from .scenarios.changes import Changes
from .scenarios.future import future_name, matching_bands, split_future
from .table_plan import planner_for
from .totals import Tally


def score_grids(
    files: Sequence[Path],
    classes: Mapping[str, str],
    future: Data,
    target: Target,
    models: Sequence[ScoredModel],
    options: ScoreOptions,
    progress: Progress,
) -> list[Tally]:
    def layers(cells: pa.RecordBatch) -> dict[str, Array]:
        """Score some cells as numbers: `outside` becomes a count, and other text is left out."""
        new_values.update(to_columns({name: cells[_future(name)] for name in new_bands}))
        return {
            name: outside_counts(column) if isinstance(column, Text) else column
            for name, column in scorer.score(cells).items()
            if name.endswith("outside") or not isinstance(column, Text)
        }

    new_values: dict[str, Column] = {}  # for the cells that are being scored
    with open_bands(files, classes) as bands, ExitStack() as opened:
        schema = pa.schema(band.field(name) for name, band in bands.items())
        planner, new_bands = planner_for(models, options, schema), {}
        if future is not None:
            grids, only, nodata = split_future(future)
            if not grid_files(grids):
                raise InvalidInput(advice="A raster's {future} is a raster, or a folder of grids.")
            given = opened.enter_context(open_bands(grid_files(grids), {}))
            matches = matching_bands(given, only, planner, name_of(grids))
            new_bands = {name: given[band] for name, band in matches.items()}
        scenario = planner.plan(options, list(new_bands), future and future_name(future))
        target.record = replace(scenario.added_to(target.record), classes=dict(classes))
        scorer = BatchScorer(models, options, schema, Changes(scenario, lambda rows: new_values))
        for model in models:
            _check_classes(model, bands, scorer.columns)
        for name, key in scorer.columns.items():
            bands[key].markers = _markers(models, name)
        read = {name: bands[name] for name in scorer.columns.values()}
        for name, band in new_bands.items():
            band.markers = _markers(models, name) if nodata is None else nodata
            if name in scorer.columns:
                band.labels = band.labels or bands[scorer.columns[name]].labels
            read[_future(name)] = band
        write_raster(target, read, layers, progress, scorer.inputs, lambda: scorer.finish(target))
    return scorer.tallies


def _future(name: str) -> str:
    return f"{name} (future)"


def _check_classes(model: ScoredModel, bands: Mapping[str, Band], read: Mapping[str, str]) -> None:
    for predictor, levels in model.summary.levels.items():
        band = read.get(find_column(predictor, read) or "")
        if band and not bands[band].labels and all(read_number(level) is None for level in levels):
            raise InvalidInput(
                f"The model knows {predictor} by name, and a grid holds only numbers.",
                "Say which is which with {classes}",
                classes={band: f"1:{levels[0]},2:..."},
            )


def _markers(models: Sequence[ScoredModel], name: str) -> list[float]:
    """The numbers that every model was told mean missing in this input."""
    told = [model.summary.settings.nodata or {} for model in models]
    each = [set(map(read_number, by.get(find_column(name, by) or "", ()))) for by in told]
    return [number for number in set.intersection(*each) if number is not None]
