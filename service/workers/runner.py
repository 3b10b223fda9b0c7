"""Runs one claimed job, under its lease, and publishes the result."""

import dataclasses
import importlib.metadata
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from ...engine.arrays import Progress
from ...engine.assess import promotion
from ...engine.assess.matching import Contender
from ...engine.assess.results import Promotion
from ...engine.data.table import Table
from ...engine.fit import average_models, train
from ...engine.model.model import Model
from ...engine.runtime.compiling import is_compiling
from ...engine.settings import Settings
from ...engine.storage import dumps, loads
from ...proto.errors import as_failure
from ...proto.values import plain
from ...registry.blobs import Blob
from ...registry.errors import Conflict, Full, Missing, Unreachable
from ...registry.jobs import Gate, Job, LeaseLost
from ...registry.registry import Registry
from ...registry.versions import Details
from .. import datasets
from ..errors import describe
from ..summaries import summary_of

log = logging.getLogger(__name__)

# Also how soon progress shows, and how soon a cancellation is noticed.
_RENEW_SECONDS = 0.25


class _Lease:
    """Renews a job's lease from a thread, and stops the work once the lease has gone."""

    def __init__(self, registry: Registry, job: Job, seconds: float, show: Progress | None) -> None:
        self._registry, self._job, self._seconds, self._show = registry, job, seconds, show
        self._latest = "Starting", 0.0
        self._lost = False
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._renew, name="lease", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()

    def progress(self, stage: str, share: float) -> None:
        if self._lost:
            raise LeaseLost(self._job)
        self._latest = stage, float(share)
        if self._show:
            self._show(stage, share)

    def patiently(self, step: Callable[[], object], *passing: type[Exception]) -> None:
        """Sits out errors that may pass, for as long as the lease might last."""
        give_up = time.monotonic() + self._seconds
        while time.monotonic() < give_up:
            with suppress(*passing):
                step()
                return
            time.sleep(_RENEW_SECONDS)
        step()

    def _renew(self) -> None:
        while not self._lost and not self._done.wait(_RENEW_SECONDS):
            latest = ("Compiling the engine, only once", 0.0) if is_compiling() else self._latest
            try:
                self._registry.jobs.renew(self._job, self._seconds, *latest)
            except LeaseLost:
                self._lost = True
            except (Unreachable, Full):
                continue


def run(
    registry: Registry,
    job: Job,
    lease_seconds: float,
    show: Progress | None = None,
    waits_for_room: bool = True,
) -> Exception | None:
    """Returns what made the job fail, if anything did.

    An unreachable registry raises instead, and leaves the job for another attempt.
    `waits_for_room` gives a full disk time to be cleared, where nobody is watching to be told.
    """
    passing = (Unreachable, Full) if waits_for_room else (Unreachable,)
    about = {"job": job.id, "model": job.name, "attempt": job.attempt}
    log.info("job started", extra=about)
    with _Lease(registry, job, lease_seconds, show) as lease:
        try:
            table = datasets.load(registry, job.data_hash)
            model = _fit(registry, job, table, lease.progress)
            lease.progress("Storing", 1)
            lease.patiently(lambda: _publish(registry, job, model, table), *passing)
        except LeaseLost:
            log.warning("job cancelled, or its lease lost", extra=about)
        except Unreachable:
            raise
        except Exception as error:
            failure = plain(as_failure(describe(error)))
            log.warning("job failed", extra={**about, "reason": failure["reason"]})
            with suppress(LeaseLost):
                lease.patiently(lambda: registry.jobs.fail(job, failure), *passing)
            return error
        else:
            log.info("job succeeded", extra=about)
    return None


def _fit(registry: Registry, job: Job, table: Table, progress: Progress) -> Model:
    if "members" not in job.task:
        return train(table, Settings.read(job.task["settings"]), progress)
    members = {}
    for version in map(registry.versions.get, job.task["members"]):
        model = loads(registry.versions.read(version.checksum))
        members[version.ref] = dataclasses.replace(model, summary=summary_of(registry, version))
    return average_models(members, table, job.task["combine"] or None)


def _publish(registry: Registry, job: Job, model: Model, table: Table) -> None:
    stored = Blob.of(dumps(model))
    alias = job.task.get("promote")
    while True:
        gate, decision = _judge(registry, job, alias, model, table) if alias else (None, None)
        details = Details(
            elver_version=importlib.metadata.version("elver"),
            summary=model.summary,
            provenance=job.task["provenance"],
            promotion=decision,
        )
        try:
            registry.jobs.publish(job, stored, details, gate)
            return
        except Conflict as conflict:
            if conflict.reason != "ALIAS_MOVED":  # if it did, judge against the new holder
                raise


def _judge(
    registry: Registry, job: Job, alias: str, model: Model, table: Table
) -> tuple[Gate, Promotion]:
    try:
        holder = registry.versions.get(f"{job.name}@{alias}")
    except Missing:
        verdict = promotion.Verdict(True, "No version held the alias.")
        return Gate(alias, 0, True), Promotion(alias=alias, holder=None, **vars(verdict))
    old = loads(registry.versions.read(holder.checksum))
    verdict = promotion.judge(
        Contender(model, table),
        Contender(old, datasets.load(registry, holder.data_hash)),
        datasets.load(registry, job.test_hash) if job.test_hash else None,
        job.task["test_response"] or None,
    )
    decision = Promotion(alias=alias, holder=holder.version, **vars(verdict))
    return Gate(alias, holder.version, verdict.promoted), decision
