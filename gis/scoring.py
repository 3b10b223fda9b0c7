"""Scores a file of any size and format, a batch at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..client import Client
from ..engine.arrays import Json, Progress
from ..engine.errors import InputError
from ..engine.settings import flag
from .batches import scored_batches
from .extras import require_extra
from .output import refuse_overwriting
from .points import with_points
from .scorer import ScoredModel, ScoreOptions, Scorer, run_record
from .source import Target
from .tables import grid_files, open_table, write_table
from .tally import Tally


@dataclass(frozen=True, kw_only=True)
class ScoreFiles:
    data: Path
    output: Path
    layer: str | None = None
    output_layer: str | None = None
    xy: str | None = None  # "EASTING,NORTHING", to make points from, in `crs`
    crs: str | None = None
    classes: Mapping[str, str] = field(default_factory=dict)  # a grid's "1:forest,2:pasture"
    dask: str | None = None


def score_file(
    client: Client,
    refs: Sequence[str],
    files: ScoreFiles,
    options: ScoreOptions,
    progress: Progress = lambda stage, share: None,
) -> Json:
    """Returns the output's record, with each model's tally and any notices."""
    refuse_overwriting(files.output, files.data)
    served = [ScoredModel.served(client, ref) for ref in refs]
    models = list({model.ref: model for model in served}.values())
    target = Target(files.output, files.output_layer, run_record(models, options))
    if grid_files(files.data):
        _refuse_unused(files, "a raster", "layer", "output_layer", "xy", "crs", "dask")
        require_extra("rasterio", "raster", "Scoring a raster")
        from .rasters import score_raster

        tallies = score_raster(files.data, files.classes, target, models, options, progress)
    elif files.dask or (files.data.is_dir() and not files.output.suffix):
        _refuse_unused(files, "partitions", "layer", "output_layer", "xy", "crs", "classes")
        from .partitions import score_partitions

        tallies = score_partitions(
            client, files.data, files.dask, target, models, options, progress
        )
    else:
        _refuse_unused(files, "a table", "classes")
        with open_table(files.data, files.layer) as source:
            target.notices.extend(source.notices)
            if files.xy or files.crs:
                source = with_points(source, files.xy, files.crs)
            scorer = Scorer(models, options, source.schema)
            write_table(target, scored_batches(source, scorer, target, progress))
        tallies = scorer.tallies
    return _outcome(target, tallies)


def _outcome(target: Target, tallies: Sequence[Tally]) -> Json:
    pairs = zip(target.record["models"], tallies, strict=True)
    models = [{**model, **vars(tally)} for model, tally in pairs]
    return {
        "output": str(target.path),
        **target.record,
        "models": models,
        "notices": target.notices,
    }


def _refuse_unused(files: ScoreFiles, what: str, *names: str) -> None:
    for name in names:
        if getattr(files, name):
            raise InputError(f"{flag(name)} does not apply to {what}. Leave it out.")
