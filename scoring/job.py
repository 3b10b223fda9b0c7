"""Scores a file or a data frame of any size and format, a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ..engine.arrays import Progress
from ..engine.data.columns import find_column
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..engine.options import listed
from ..gis.extending import collected, frame_like
from ..gis.output import refuse_overwriting
from ..gis.points import with_points
from ..gis.records import NO_RECORD
from ..gis.records.network import NetworkRecord
from ..gis.source import Data, Frame, Source, Target, path_of, split_path
from ..gis.tables import grid_files, open_table, write_table
from ..networks.record import (
    carried_record,
    has_built_columns,
    matching_columns,
    network_record,
    renamed_record,
)
from .batch import BatchScorer, ScoredModel, is_community, planner_for, run_record, segment_ids
from .groups import totals_path, write_totals
from .options import FormatFlags, ScoreOptions
from .repeats import repeated_rows
from .results import ModelTotals, ScoreResult
from .richness import why_no_richness
from .scenarios.changes import table_changes
from .scenarios.planning import refuse_replaced_sources
from .tables import scored_batches
from .totals import Tally


def score_data(
    models: Sequence[ScoredModel],
    data: Data,
    output: Path | str | None,
    future: Data,
    options: ScoreOptions,
    form: FormatFlags,
    progress: Progress,
) -> ScoreResult | Frame:
    """Write `output` and give its record, or else give the scored table."""
    for model in models:
        model.provenance.require_readable(model.ref)
    target = Target(Path(output or ""), form.output_layer, run_record(models, options))
    if is_community(models) and (reason := why_no_richness(models, options)):
        target.notices.append(reason)
    elif is_community(models) and not any(model.provenance.census for model in models):
        target.notices.append(
            "Richness leaves out any species with no model, as these versions do not record "
            "which there were. Train the community again to count them."
        )
    for model in models:
        target.notices.extend(f"{model.ref}: {text}" for text in model.summary.cautions)
    path, grids = path_of(data), grid_files(data)
    refuse_overwriting(output, data, split_path(future, 2)[0])
    if output is None and (grids or form.dask):
        raise InvalidInput(advice="A raster, or work on Dask, is scored to files. Give {output}.")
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
                carried = carried_record(path, None)
                network = network_record(carried, source.schema.names)
            options = _for_network(options, models, network, source.schema.names)
            target.record = run_record(models, options)
        tallies = score_partitions(
            path, form.dask, target, models, options, network, carried, progress
        )
    else:
        form.allow("a table", "layer", "output_layer", "xy", "crs")
        if not (path or output):
            form.allow("a data frame that is returned")
        with _table_scorer(data, future, form, target, models, options) as (source, scorer):
            batches = _checked(scored_batches(source, scorer, target, progress), scorer, target)
            if output is None:
                table = collected(batches)
                return frame_like(data, source, table, _result(target, scorer.tallies))
            write_table(target, batches)
        tallies = scorer.tallies
    result = replace(_result(target, tallies), output=str(output), links=None, barriers=None)
    result = replace(result, bounded={})
    if totals:
        write_totals(totals, result)
    return replace(result, totals_file=str(totals) if totals else None)


@contextmanager
def _table_scorer(
    data: Data,
    future: Data,
    form: FormatFlags,
    target: Target,
    models: Sequence[ScoredModel],
    options: ScoreOptions,
) -> Iterator[tuple[Source, BatchScorer]]:
    with open_table(data, form.layer) as source:
        target.notices.extend(source.notices)
        if form.xy or form.crs:
            source = with_points(source, listed(form.xy or ()), form.crs)
        carried = carried_record(data, form.layer)
        network = network_record(carried, source.schema.names)
        options = _for_network(options, models, network, source.schema.names)
        planner = planner_for(models, options, source.schema, network)
        with table_changes(planner, options, future, source, carried, options.rename) as changes:
            target.record = replace(
                changes.scenario.added_to(run_record(models, options)),
                network=carried.network,
                links=carried.links,
                barriers=carried.barriers,
            )
            ids = segment_ids(models, options)
            repeats = repeated_rows([source], carried, ids) if options.length else None
            yield source, BatchScorer(models, options, source.schema, changes, repeats)


def _checked(
    batches: Iterator[pa.RecordBatch], scorer: BatchScorer, target: Target
) -> Iterator[pa.RecordBatch]:
    """Yield the batches, and then let the scorer finish."""
    yield from batches
    scorer.finish(target)


def _for_network(
    options: ScoreOptions,
    models: Sequence[ScoredModel],
    network: NetworkRecord | None,
    names: Sequence[str],
) -> ScoreOptions:
    """Add to the options the network's lengths, and the renames that match each model's recipes."""
    if network is None:
        has_lengths = has_built_columns(names) and not find_column("length_km", options.rename)
        if has_lengths and not options.length:
            return replace(options, length="length_km", length_unit="km")
        return options
    refuse_replaced_sources(network.recipes, options.rename, models)
    columns = [*network.bookkeeping, *(recipe.column for recipe in network.recipes)]
    renames = {find_column(old, columns) or old: new for old, new in options.rename.items()}
    network = renamed_record(network, renames)
    for model in models:
        # A column that the user supplies from elsewhere is the user's choice.
        supplied = [*options.set, *(new for old, new in renames.items() if old not in columns)]
        inputs = model.inputs_besides(supplied)
        renames |= matching_columns(model.provenance.recipes, inputs, network.recipes, model.ref)
    if not options.length:
        options = replace(options, length=network.length_km, length_unit="km")
    return replace(options, rename=renames)


def _result(target: Target, tallies: Sequence[Tally]) -> ScoreResult:
    """Give the target's notices to the user, and add them and the totals to its record."""
    notify(*target.notices)
    pairs = zip(target.record.models, tallies, strict=True)
    models = [ModelTotals(**vars(model), **vars(tally.claims())) for model, tally in pairs]
    return ScoreResult(**vars(replace(target.record, models=models)), notices=target.notices)
