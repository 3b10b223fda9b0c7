"""A job that fits a model, judges it against any holder of an alias, and stores it."""

import dataclasses
import importlib.metadata

from ...engine.arrays import Progress
from ...engine.assess import promotion
from ...engine.assess.matching import Contender
from ...engine.assess.results import Promotion
from ...engine.data.table import Table
from ...engine.fit import average_models, train
from ...engine.model.model import Model
from ...engine.settings import Settings
from ...engine.storage import dumps, loads
from ...registry.blobs import Blob
from ...registry.errors import Conflict, Missing
from ...registry.jobs import Gate, Job
from ...registry.registry import Registry
from ...registry.versions import Details
from .. import datasets
from ..summaries import summary_of
from .lease import Lease


def train_model(registry: Registry, job: Job, lease: Lease) -> None:
    table = datasets.load(registry, job.data_hash)
    model = _fit(registry, job, table, lease.progress)
    lease.progress("Storing", 1)
    lease.patiently(lambda: _publish(registry, job, model, table))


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
