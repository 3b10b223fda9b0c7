"""What a Score job is to do, with every reference settled when it was accepted."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from ...engine.arrays import Json
from ...engine.data.table import Table, row_count, take
from ...engine.errors import InvalidInput
from ...engine.model.model import Model
from ...engine.model.options import PredictOptions
from ...engine.records import Record
from ...engine.storage import loads
from ...registry.registry import Registry
from ...scoring.models import scored_models
from ...scoring.options import ScoreOptions
from ...scoring.table_plan import NO_FUTURE, Future, TablePlan
from ..references import as_result
from .contents import Contents


class ScoreTask(Record):
    table: str  # a numbered version
    models: list[list[str]]  # for each reference: itself, and then the versions that it meant
    references: dict[str, dict[str, str]]  # as in a map's record
    options: Json
    future: str | None  # its name; its values are the job's data
    by: str
    notices: list[str]
    inputs: str  # a fingerprint of all that decides the map


@dataclass(frozen=True)
class Planned:
    contents: Contents
    plan: TablePlan
    future: Future


def planned(registry: Registry, task: ScoreTask, new_values: Table) -> Planned:
    """Raise if the models cannot score the table. No model is loaded until it is asked."""
    versions = registry.versions
    load: Callable[[str], Model] = functools.cache(lambda ref: loads(fetch(ref)))

    def fetch(ref: str) -> bytes:
        return versions.read(versions.get(ref).checksum)

    def predict(ref: str, table: Table, options: PredictOptions, first_row: int) -> Table:
        return load(ref).predict(table, options, first_row)

    named = {ref: [as_result(versions.get(x)) for x in meant] for ref, *meant in task.models}
    contents = Contents.read(registry, versions.get(task.table))
    source, record = contents.source(registry), contents.read_record(registry)
    plan = TablePlan(
        scored_models(named, predict, fetch), ScoreOptions(**task.options), source, record
    )
    if not task.future:
        return Planned(contents, plan, NO_FUTURE)
    if new_values and row_count(new_values) != source.rows:
        raise InvalidInput(f"A future needs a row for each of the table's {source.rows:,}.")
    future = Future(task.future, list(new_values), lambda rows: take(new_values, rows))
    return Planned(contents, plan, future)
