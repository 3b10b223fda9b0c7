"""Scores a file, a data frame or a stored table with versions from a registry."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack, overload

from ..client import Client, Version, WeakModelWarning
from ..client.patterns import matching
from ..engine.arrays import Json
from ..engine.data.table import Table
from ..engine.errors import InvalidInput
from ..engine.model.options import EXTRAS, PredictOptions
from ..engine.notices import notify
from ..engine.options import Names, listed
from ..gis.addresses import current_registry, is_address
from ..gis.records import NO_RECORD
from ..gis.source import Data, Frame, Target, name_of
from ..gis.tables import open_table, read_record
from ..proto.references import is_table
from ..scoring.groups import totals_path, with_totals_file
from ..scoring.job import score_data
from ..scoring.models import ScoredModel, lineage_record, scored_models
from ..scoring.options import FormatFlags, ScoreOptions
from ..scoring.results import ScoreResult, as_returned
from ..scoring.scenarios.plans import planned_barriers
from ..scoring.table_plan import TablePlan
from .keywords import Score
from .session import Output, SameFrame, connected, take


@overload
def score(ref: Names, data: Data, output: Output, **options: Unpack[Score]) -> ScoreResult: ...
@overload
def score(
    ref: Names, data: SameFrame, output: None = None, **options: Unpack[Score]
) -> SameFrame: ...
@overload
def score(ref: Names, data: Data, output: None = None, **options: Unpack[Score]) -> Frame: ...
@connected
def score(
    ref: Names, data: Data, output: Output | None = None, **options: Unpack[Score]
) -> ScoreResult | Frame:
    """Adds the predictions of one version, or of several, to every row or cell of `data`.

    With `output`, writes that file and returns its record, with each model's totals. Without,
    returns a frame like `data`, or for a file an Arrow table, that holds the same record. From a
    stored table to a stored map, it is a job that the registry's workers do.
    """
    extras = tuple(name for name in EXTRAS if options.get(name))
    scoring, form = take(ScoreOptions, options, extras=extras), take(FormatFlags, options)
    if (plan := options.get("plan")) is not None:
        planned = planned_barriers(plan, read_record(data, form.layer))
        scoring = replace(scoring, remove_barrier=[*scoring.remove_barrier, *planned])
    client, future, progress = options["client"], options.get("future"), options["progress"]
    is_stored = is_address(data) and is_table(data)
    if is_stored and is_address(output) and is_table(output) and not (form.xy or form.crs):
        form.allow("a job, which Elver's own workers share")
        return _score_as_job(ref, data, output, scoring, options)
    if "request_id" in options:
        raise InvalidInput(advice="{request_id} is for a job: a stored table to a stored map.")
    named = {each: matching(client, each) for each in listed(ref)}
    references = {each: {x.ref: x.checksum for x in found} for each, found in named.items()}
    if is_stored:
        table = current_registry().version(data)
        references[data] = {table.ref: table.checksum}
    lineage = lineage_record(name_of(data), references)
    return score_data(
        _served(client, named), data, output, future, scoring, form, lineage, progress
    )


def _score_as_job(
    ref: Names, data: str, output: str, scoring: ScoreOptions, options: Score
) -> ScoreResult:
    client, new_values = options["client"], None
    target = Target.at(output, None, NO_RECORD)
    totals = totals_path(target, scoring.by) if scoring.by else None
    if (future := options.get("future")) is not None:  # read here, as a server opens no file
        models = _served(client, {each: matching(client, each) for each in listed(ref)})
        with open_table(data) as source:
            plan = TablePlan(models, scoring, source, read_record(data))
            with plan.open_future(future) as (name, columns, values):
                whole = values(slice(0, source.rows))
                new_values = str(name), {column: whole[column] for column in columns}
    request: Json = {"request_id": options.get("request_id"), "progress": options["progress"]}
    given = {key: value for key, value in vars(scoring).items() if value is not None}
    stored = client.score(ref, data, output, given, future=new_values, **request)
    result = ScoreResult.of(read_record(stored.ref))
    notify(*result.notices)
    return with_totals_file(as_returned(result, stored.ref), target, totals)


def _served(client: Client, named: Mapping[str, Sequence[Version]]) -> list[ScoredModel]:
    return scored_models(named, functools.partial(_predict_through, client), client.model_bytes)


def _predict_through(
    client: Client, ref: str, table: Table, options: PredictOptions, first_row: int
) -> Table:
    with warnings.catch_warnings(action="ignore", category=WeakModelWarning):  # `score` says it
        return client.predict(ref, table, first_row=first_row, **vars(options)).columns
