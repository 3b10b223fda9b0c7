"""Scores a raster, cell by cell, to a GeoTIFF."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from ...engine.arrays import Array, Progress
from ...engine.data.columns import find_column, read_number
from ...engine.data.table import Text
from ...engine.errors import InvalidInput
from ...engine.model.options import outside_counts
from ...gis.formats.rasters import Band, open_bands, write_raster
from ...gis.source import Target
from .batch import BatchScorer, ScoredModel, ScoreOptions
from .tally import Tally


def score_grids(
    files: Sequence[Path],
    classes: Mapping[str, str],
    target: Target,
    models: Sequence[ScoredModel],
    options: ScoreOptions,
    progress: Progress,
) -> list[Tally]:
    def layers(cells: pa.RecordBatch) -> dict[str, Array]:
        """A grid holds only numbers: `outside` becomes a count, and other text is left out."""
        return {
            name: outside_counts(column) if isinstance(column, Text) else column
            for name, column in scorer.score(cells).items()
            if name.endswith("outside") or not isinstance(column, Text)
        }

    if classes:
        target.record["classes"] = dict(classes)
    with open_bands(files, classes) as bands:
        scorer = BatchScorer(models, options, pa.schema((name, pa.float64()) for name in bands))
        for model in models:
            _check_classes(model, bands, scorer.columns)
        write_raster(
            target, {name: bands[name] for name in scorer.columns.values()}, layers, progress
        )
    return scorer.tallies


def _check_classes(model: ScoredModel, bands: Mapping[str, Band], read: Mapping[str, str]) -> None:
    for predictor, levels in model.summary.levels.items():
        band = read.get(find_column(predictor, read) or "")
        if band and not bands[band].labels and all(read_number(level) is None for level in levels):
            raise InvalidInput(
                f"The model knows {predictor} by name, and a grid holds only numbers.",
                "Say which is which with {classes}",
                classes={band: f"1:{levels[0]},2:..."},
            )
