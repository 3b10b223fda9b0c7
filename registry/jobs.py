"""The queue of jobs, which train models and score maps.

A worker claims a job with a lease and renews it. Every later write names the attempt that it
belongs to, and does nothing unless that attempt still holds the lease.

A large job may be split into shares. Each is a job that any worker can claim, but is never listed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from . import aliases, blobs, tables, versions
from .blobs import Blob
from .database import Database
from .errors import Conflict, Full, Invalid, Missing
from .names import check_any_name, check_text
from .schema import Now, jobs

UNFINISHED = ("queued", "running")
STATES = (*UNFINISHED, "succeeded", "failed", "cancelled")

_UNFINISHED = jobs.c.state.in_(UNFINISHED)
_LAPSED = jobs.c.lease_until <= Now()
_IS_WHOLE = jobs.c.parent.is_(None)


@dataclass(frozen=True)
class Job:
    id: int
    name: str
    request_id: str | None
    fingerprint: str
    task: dict[str, Any]
    data_hash: str
    test_hash: str | None
    state: str
    stage: str
    progress: float
    attempt: int
    losses: int
    worker: str | None
    lease_until: float
    version: int | None
    error: dict[str, Any] | None
    created: datetime
    started: datetime | None
    finished: datetime | None
    parent: int | None
    result: Any


@dataclass(frozen=True)
class Submission:
    name: str
    task: dict[str, Any]
    data: Blob | None
    test: Blob | None = None
    request_id: str = ""
    fingerprint: str = ""


class Gate(NamedTuple):
    """A decision about an alias, and the holder that it was made against (0 for none)."""

    alias: str
    holder: int
    promote: bool


class Statistics(NamedTuple):
    by_state: dict[str, int]
    longest_wait: float
    seconds: float  # that the jobs which succeeded took
    finished_within: list[int]


class LeaseLost(Conflict):
    def __init__(self, job: Job) -> None:
        super().__init__("LEASE_LOST", f"Job {job.id} was cancelled, or its lease ran out.")


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def submit(self, new: Submission, max_queued: int | None = None, reserve: float = 0) -> Job:
        """For `reserve` seconds, only a claim that names the job can take it."""
        queued = sa.select(sa.func.count()).where(jobs.c.state == "queued", _IS_WHOLE)
        with self._database.write() as connection:
            if first := _repeated(connection, new.request_id, new.fingerprint):
                return first
            if max_queued is not None and connection.execute(queued).scalar_one() >= max_queued:
                raise Full(
                    "QUEUE_FULL",
                    f"{max_queued:,} jobs are already waiting. Try later, or add workers.",
                )
            for blob in filter(None, (new.data, new.test)):
                blobs.put(connection, blob)
            row = jobs.insert().values(
                name=check_any_name(new.name),
                request_id=new.request_id or None,
                fingerprint=new.fingerprint,
                task=new.task,
                data_hash=new.data.checksum if new.data else "",
                test_hash=new.test.checksum if new.test else None,
                lease_until=Now() + reserve if reserve else 0,
            )
            return _all(connection, row.returning(jobs))[0]

    def repeated(self, request_id: str, fingerprint: str) -> Job | None:
        """The job that an earlier request with this id made."""
        with self._database.read() as connection:
            return _repeated(connection, request_id, fingerprint)

    def get(self, job_id: int) -> Job:
        with self._database.read() as connection:
            return _get(connection, job_id)

    def page(self, limit: int, name: str = "", state: str = "", before: int = 0) -> list[Job]:
        query = jobs.select().where(_IS_WHOLE).order_by(jobs.c.id.desc()).limit(limit)
        if state and state not in STATES:
            raise Invalid("INVALID_INPUT", f"A job's state is one of {', '.join(STATES)}.")
        if state:
            query = query.filter_by(state=state)
        if name:
            query = query.filter_by(name=check_any_name(name))
        if before:
            query = query.where(jobs.c.id < before)
        with self._database.read() as connection:
            return _all(connection, query)

    def claim(
        self, worker: str, lease: float, max_attempts: int, job_id: int | None = None
    ) -> Job | None:
        """The oldest job that nobody holds, or else only the one named."""
        free = _UNFINISHED & _LAPSED
        if job_id is not None:
            free = (jobs.c.id == job_id) & (free | (jobs.c.state == "queued"))
        oldest = jobs.select().where(free).order_by(jobs.c.id).limit(1)
        with self._database.read() as connection:  # idle workers take no lock
            if not _all(connection, oldest):
                return None
        with self._database.write() as connection:
            # A renewal is not an exclusive write, so on PostgreSQL the row must be locked too.
            while found := _all(connection, oldest.with_for_update(skip_locked=True)):
                job = found[0]
                losses = job.losses + (job.state == "running")
                if losses >= max_attempts:
                    _finish(connection, job, "failed", error=_gave_up(losses))
                    continue
                change = jobs.update().where(jobs.c.id == job.id)
                change = change.values(
                    state="running",
                    attempt=job.attempt + 1,
                    losses=losses,
                    worker=worker,
                    lease_until=Now() + lease,
                    started=Now(),
                )
                return _all(connection, change.returning(jobs))[0]
        return None

    def renew(self, job: Job, lease: float, stage: str, progress: float) -> None:
        change = jobs.update().where(_held(job))
        change = change.values(lease_until=Now() + lease, stage=stage, progress=progress)
        with self._database.write(exclusive=False) as connection:
            if not connection.execute(change).rowcount:
                raise LeaseLost(job)

    def release(self, worker: str, lost: bool) -> None:
        """Frees a stopped worker's job at once. Only a lost worker uses up an attempt."""
        change = jobs.update().filter_by(worker=worker, state="running")
        change = change.values(state="queued", lease_until=0, losses=jobs.c.losses + int(lost))
        with self._database.write() as connection:
            connection.execute(change)

    def publish(
        self, job: Job, model: Blob, details: versions.Details, gate: Gate | None = None
    ) -> int:
        """Stores the version, moves the alias and finishes the job: all, or nothing."""
        with self._database.write() as connection:
            _require_lease(connection, job)
            number = versions.insert(connection, job.name, model, job.data_hash, details)
            if gate:
                aliases.require_holder(connection, job.name, gate.alias, gate.holder)
            if gate and gate.promote:
                aliases.move(connection, job.name, gate.alias, "promote", number, f"job {job.id}")
            _finish(connection, job, "succeeded", version=number, progress=1)
        return number

    def split(self, job: Job, count: int) -> list[Job]:
        """The job's shares, in order. The first call makes them, numbered by their `share`."""
        with self._database.write(announce=False) as connection:
            _require_lease(connection, job)
            if not _shares(connection, job):
                same = {"name": job.name, "fingerprint": "", "data_hash": "", "lease_until": 0}
                for share in range(count):
                    task = {"share": share, "of": count}
                    connection.execute(jobs.insert().values(parent=job.id, task=task, **same))
            return _shares(connection, job)

    def shares(self, job: Job) -> list[Job]:
        with self._database.read() as connection:
            return _shares(connection, job)

    def add_pieces(self, job: Job, new: Iterable[Blob]) -> None:
        """Store pieces of a table, which are kept until the whole job has finished."""
        with self._database.write(announce=False) as connection:
            _require_lease(connection, job)
            blobs.put_pieces(connection, f"job {job.parent or job.id}", new)

    def finish_share(self, job: Job, result: Any) -> None:
        with self._database.write(announce=False) as connection:
            _require_lease(connection, job)
            _finish(connection, job, "succeeded", result=result, progress=1)

    def publish_table(self, job: Job, table: tables.NewTable) -> None:
        """Stores the version and finishes the job: both, or neither."""
        with self._database.write() as connection:
            _require_lease(connection, job)
            number = tables.insert(connection, job.name, table)
            _finish(connection, job, "succeeded", version=number, progress=1)

    def fail(self, job: Job, error: dict[str, Any]) -> None:
        with self._database.write() as connection:
            _require_lease(connection, job)
            _finish(connection, job, "failed", error=error)

    def cancel(self, job_id: int) -> Job:
        """A job that has finished stays as it is."""
        with self._database.write() as connection:
            job = _get(connection, job_id)
            if job.state in UNFINISHED:
                _finish(connection, job, "cancelled")
            return _get(connection, job_id)

    def statistics(self, bounds: Sequence[float], scoring: bool = False) -> Statistics:
        """Of the jobs that train, or else of those that score.

        `finished_within` counts the jobs that succeeded within each bound, in seconds.
        """
        kind = _IS_WHOLE & (jobs.c.name.contains(":") if scoring else ~jobs.c.name.contains(":"))
        created, started, finished = (
            sa.type_coerce(jobs.c[name], sa.Double) for name in ("created", "started", "finished")
        )
        seconds = finished - started
        states = sa.select(jobs.c.state, sa.func.count()).group_by(jobs.c.state)
        waiting = sa.select(Now() - sa.func.min(created)).where(_UNFINISHED, _LAPSED)
        within = [sa.func.count().filter(seconds <= bound) for bound in bounds]
        times = sa.select(sa.func.sum(seconds), *within).where(jobs.c.state == "succeeded")
        states, waiting, times = states.where(kind), waiting.where(kind), times.where(kind)
        with self._database.read() as connection:
            by_state = dict.fromkeys(STATES, 0)
            by_state.update((state, count) for state, count in connection.execute(states))
            total, *counts = connection.execute(times).one()
            return Statistics(by_state, connection.scalar(waiting) or 0, total or 0, counts)


def _all(connection: sa.Connection, statement: sa.Executable) -> list[Job]:
    return [Job(**row._asdict()) for row in connection.execute(statement)]


def _get(connection: sa.Connection, job_id: int) -> Job:
    found = _all(connection, jobs.select().where(jobs.c.id == job_id))
    if not found:
        raise Missing("JOB_NOT_FOUND", f"There is no job {job_id}. See `elver jobs list`.")
    return found[0]


def _shares(connection: sa.Connection, job: Job) -> list[Job]:
    return _all(connection, jobs.select().filter_by(parent=job.id).order_by(jobs.c.id))


def _repeated(connection: sa.Connection, request_id: str, fingerprint: str) -> Job | None:
    check_text(request_id, "a request id", 200)
    found = _all(connection, jobs.select().filter_by(request_id=request_id))
    if found and found[0].fingerprint != fingerprint:
        raise Invalid(
            "REQUEST_ID_REUSED",
            f"Request id {request_id!r} belongs to job {found[0].id}, which had another name, "
            "other data or other settings. Give this request an id of its own.",
        )
    return found[0] if found else None


def _held(job: Job) -> sa.ColumnElement[bool]:
    same = sa.and_(jobs.c.id == job.id, jobs.c.attempt == job.attempt)
    return sa.and_(same, jobs.c.state == "running", ~_LAPSED)


def _require_lease(connection: sa.Connection, job: Job) -> None:
    if not _all(connection, jobs.select().where(_held(job))):
        raise LeaseLost(job)


def _finish(connection: sa.Connection, job: Job, state: str, **outcome: Any) -> None:
    change = jobs.update().where(jobs.c.id == job.id)
    connection.execute(change.values(state=state, stage="", finished=Now(), **outcome))
    # The shares' rows stay, or SQLite would give their ids to new jobs while workers hold them.
    shares = jobs.update().filter_by(parent=job.id)
    connection.execute(shares.where(_UNFINISHED).values(state="cancelled", finished=Now()))
    connection.execute(shares.values(result=None))
    blobs.drop_unused(connection, job.data_hash, job.test_hash)
    blobs.release(connection, f"job {job.id}")


def _gave_up(losses: int) -> dict[str, str]:
    return {
        "code": "ABORTED",
        "reason": "WORKER_LOST",
        "message": f"The job lost its worker {losses} times. The usual cause is too little "
        "memory: see the workers' logs, or try fewer rows, trees or refits.",
    }
