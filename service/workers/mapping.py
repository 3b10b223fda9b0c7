"""A job that scores a stored table to a stored map. A large one is shared between workers.

The worker that has the job splits it, scores any share that no other has claimed, and puts the map
together. Shares that have finished outlive their workers.
"""

import functools
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ...engine.arrays import Progress
from ...engine.records import Record
from ...gis.extending import NewColumns
from ...gis.records import FileRecord
from ...gis.records.scores import Totals
from ...gis.source import Target, one_ahead
from ...proto.elver_pb2 import Failure
from ...proto.errors import from_failure
from ...registry.jobs import UNFINISHED, Job, LeaseLost
from ...registry.registry import Registry
from ...scoring.batch import BatchScorer
from ...scoring.models import cautions, lineage_record
from ...scoring.results import with_totals
from ...scoring.scenarios.scenario import require_chosen
from ...scoring.tables import as_arrow
from ...scoring.totals import Tally, with_bounds
from .. import datasets
from ..tables.contents import Contents, Group, record_pieces, to_piece
from ..tables.lineage import new_table
from ..tables.score_task import ScoreTask, planned
from .lease import Lease

SHARE_PREDICTIONS = 20_000_000  # some seconds of work, beside which starting a share is nothing
_MOST_SHARES = 64
_POLL_SECONDS = 0.1

# Claims a share and does some work under its lease. False if another worker has it.
Attempt = Callable[[int, Progress, Callable[[Job, Lease], None]], bool]


class _Scored(Record):
    """What a share made."""

    names: list[str]  # of the new columns
    types: list[str]
    pieces: list[list[str]]  # by group, and then by column
    tallies: list[Totals]
    rows_chosen: int


def score_map(registry: Registry, job: Job, lease: Lease, attempt: Attempt) -> None:
    if job.parent:
        _Mapping(registry, registry.jobs.get(job.parent)).score_share(job, lease)
        return
    task = ScoreTask.of(job.task)
    lineage = lineage_record(task.table, task.references)
    if earlier := registry.tables.made_from(job.name, task.inputs):
        contents = Contents.read(registry, earlier)
        record = FileRecord.of(contents.read_record(registry) | lineage)
    else:
        mapping = _Mapping(registry, job)
        contents, record = mapping.assembled(mapping.score_all(lease, attempt), lineage)
    lease.progress("Storing", 1)
    pieces = record_pieces(record)
    contents = replace(contents, record=[piece.checksum for piece in pieces])
    table = new_table(registry, contents, record, task.by, task.inputs)
    lease.patiently(lambda: registry.jobs.add_pieces(job, pieces))
    lease.patiently(lambda: registry.jobs.publish_table(job, table))


class _Mapping:
    def __init__(self, registry: Registry, job: Job) -> None:
        self._registry, self._job, self._task = registry, job, ScoreTask.of(job.task)
        new_values = datasets.load(registry, job.data_hash) if job.data_hash else {}
        found = planned(registry, self._task, new_values)
        self._network, self._plan, self._future = found.contents, found.plan, found.future

    @functools.cached_property
    def _scorer_from(self) -> Callable[[int], BatchScorer]:
        return self._plan.scorers(self._plan.changes(self._future))

    def score_all(self, lease: Lease, attempt: Attempt) -> list[_Scored]:
        predictions, jobs = self._network.rows * len(self._plan.models), self._registry.jobs
        count = min(predictions // SHARE_PREDICTIONS, len(self._network.groups), _MOST_SHARES)
        if count <= 1:
            return [self._score(self._job, slice(0, None), lease)]
        shares = jobs.split(self._job, count)

        def show(stage: str, of_share: float = 0.0) -> None:
            lease.progress(
                stage, min(sum(share.progress for share in shares) + of_share, count) / count
            )

        while any(share.state != "succeeded" for share in shares):
            for share in shares:
                if share.state == "failed":
                    raise from_failure(Failure(**share.error or {}))
            show("Scoring")  # which raises if the job has been cancelled
            free = (share.id for share in shares if share.state in UNFINISHED)
            if not any(attempt(id, show, self.score_share) for id in free):
                time.sleep(_POLL_SECONDS)
            shares = jobs.shares(self._job)
        if not all(share.result for share in shares):  # they go when the job is cancelled
            raise LeaseLost(self._job)
        return [_Scored.of(share.result) for share in shares]

    def score_share(self, share: Job, lease: Lease) -> None:
        number, count, groups = share.task["share"], share.task["of"], len(self._network.groups)
        which = slice(groups * number // count, groups * (number + 1) // count)
        scored = self._score(share, which, lease)
        lease.patiently(lambda: self._registry.jobs.finish_share(share, scored))

    def _score(self, job: Job, which: slice, lease: Lease) -> _Scored:
        """Score some groups of rows, while the next is read and the last is stored."""
        scorer = self._scorer_from(sum(x.rows for x in self._network.groups[: which.start]))
        source, count = (
            self._network.source(self._registry, which),
            len(self._network.groups[which]),
        )
        checksums = []
        with (
            closing(one_ahead(source.batches(list(scorer.columns.values())))) as read,
            closing(one_ahead(map(scorer.score, read))) as scored,
        ):
            for added in scored:
                columns = [as_arrow(column, coded=True) for column in added.values()]
                pieces = [to_piece(column) for column in columns]
                lease.patiently(functools.partial(self._registry.jobs.add_pieces, job, pieces))
                checksums.append([piece.checksum for piece in pieces])
                lease.progress("Scoring", len(checksums) / count)
        return _Scored(
            names=list(added),
            types=[str(getattr(column.type, "value_type", column.type)) for column in columns],
            pieces=checksums,
            tallies=[tally.sums() for tally in scorer.tallies],
            rows_chosen=scorer.rows_chosen,
        )

    def assembled(
        self, shares: Sequence[_Scored], lineage: FileRecord
    ) -> tuple[Contents, FileRecord]:
        """The network's columns and the new ones as one table, and its record."""
        plan, first = self._plan, shares[0]
        scenario, tallies = plan.scenario(self._future), [Tally() for _ in plan.models]
        require_chosen(scenario.where, sum(share.rows_chosen for share in shares))
        for share in shares:
            for tally, sums in zip(tallies, share.tallies, strict=True):
                tally.merge(sums)
        notices = [*self._task.notices, *cautions(plan.models, plan.options)]
        new = NewColumns(plan.source, notices.append)
        fields = map(
            pa.field, [*map(new.reserve, first.names)], map(pa.type_for_alias, first.types)
        )
        schema = pa.schema([*self._network.schema, *fields], self._network.schema.metadata)
        added = (pieces for share in shares for pieces in share.pieces)
        pairs = zip(self._network.groups, added, strict=True)
        groups = [Group(group.rows, [*group.pieces, *pieces]) for group, pieces in pairs]
        record = replace(plan.record(scenario, lineage), added=first.names, added_as=new.moved)
        target = Target(Path(), None, with_bounds(record, tallies), notices)
        return Contents(schema, groups, []), with_totals(target, tallies)
