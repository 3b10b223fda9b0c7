"""Scores a file or a data frame of any size and format, a batch at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from ..engine.arrays import Progress
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..engine.options import listed
from ..gis.extending import collected, frame_like
from ..gis.output import refuse_overwriting
from ..gis.points import with_points
from ..gis.records import NO_RECORD, FileRecord
from ..gis.source import Data, Frame, Target, is_frame, path_of, split_path
from ..gis.tables import grid_files, open_table, read_record, write_table
from ..proto.references import is_table
from .batch import BatchScorer
from .groups import totals_path, with_totals_file
from .models import ScoredModel, cautions, run_record
from .options import FormatFlags, ScoreOptions
from .results import ScoreResult, as_returned, with_totals
from .table_plan import TablePlan, with_lineage
from .tables import scored_batches


def score_data(
    models: Sequence[ScoredModel],
    data: Data,
    output: Path | str | None,
    future: Data,
    options: ScoreOptions,
    form: FormatFlags,
    lineage: FileRecord,
    progress: Progress,
) -> ScoreResult | Frame:
    """Write `output` and give its record, or else give the scored table."""
    record = with_lineage(run_record(models, options), lineage)
    target = Target.at(output or "", form.output_layer, record)
    target.notices += cautions(models, options)
    path, grids = path_of(data), grid_files(data)
    refuse_overwriting(output, data, split_path(future, 2)[0])
    if (output is None or target.address) and (grids or form.dask):
        advice = "A raster, or work on Dask, is scored to files. Give one as {output}."
        raise InvalidInput(advice=advice)
    totals = totals_path(target, options.by) if output and options.by else None
    if grids:
        form.allow("a raster", "classes")
        from .grids import score_grids

        tallies = score_grids(grids, form.classes, future, target, models, options, progress)
    elif path and output and (form.dask or (path.is_dir() and not target.path.suffix)):
        form.allow("partitions", "dask")
        if future is not None:
            raise InvalidInput(advice="With {future}, score to one file, and not to partitions.")
        from .partitions import score_partitions

        network, carried = None, NO_RECORD
        if path.is_file():
            with open_table(path) as source:
                plan = TablePlan(models, options, source, read_record(path))
            options, network, carried = plan.options, plan.network, plan.carried
            target.record = with_lineage(run_record(models, options), lineage)
        tallies = score_partitions(
            path, form.dask, target, models, options, network, carried, progress
        )
    else:
        form.allow("a table", "layer", "output_layer", "xy", "crs")
        if is_frame(data) and not output:
            form.allow("a data frame that is returned")
        with open_table(data, form.layer) as source:
            target.notices.extend(source.notices)
            if form.xy or form.crs:
                source = with_points(source, listed(form.xy or ()), form.crs)
            plan = TablePlan(models, options, source, read_record(data, form.layer))
            with plan.open_future(future) as opened:
                changes = plan.changes(opened)
                target.record, scorer = (
                    plan.record(changes.scenario, lineage),
                    plan.scorers(changes)(0),
                )
                batches = _checked(scored_batches(source, scorer, target, progress), scorer, target)
                if output is None:
                    table = collected(batches)
                    notify(*target.notices)
                    return frame_like(data, source, table, with_totals(target, scorer.tallies))
                write_table(target, batches)
        tallies = scorer.tallies
    notify(*target.notices)
    result = as_returned(with_totals(target, tallies), str(output))
    return with_totals_file(result, target, totals)


def _checked(
    batches: Iterator[pa.RecordBatch], scorer: BatchScorer, target: Target
) -> Iterator[pa.RecordBatch]:
    """Yield the batches, and then let the scorer finish. A stored map keeps its totals."""
    yield from batches
    scorer.finish(target)
    if is_table(target.address or ""):
        target.record = with_totals(target, scorer.tallies)
