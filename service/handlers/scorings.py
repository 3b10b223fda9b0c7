"""The RPCs that score a stored table to a map. What can be refused is, before a job exists."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from ...engine.arrays import Json
from ...engine.data.table import Table
from ...engine.errors import InvalidInput
from ...engine.options import refuse_unknown
from ...proto import elver_pb2 as pb
from ...proto.references import as_table, is_pattern
from ...proto.values import plain
from ...registry.blobs import Blob
from ...registry.jobs import Job, Submission
from ...registry.names import Ref, check_table_name, check_text
from ...registry.registry import Registry
from .. import datasets
from ..references import checksums_of, models_named
from . import uploads
from .calls import Caller, rpc
from .jobs import Jobs, fingerprint_of, storable


@dataclass
class Scorings:
    _registry: Registry
    _jobs: Jobs
    _max_upload: float

    @rpc("train", "training")
    def Score(self, request: pb.ScoreRequest, caller: Caller) -> pb.Job:
        return self._jobs.answer(*self._accept(iter([request]), caller), caller)

    @rpc("train", "training")
    def ScoreStream(self, requests: Iterator[pb.ScoreRequest], caller: Caller) -> pb.Job:
        return self._jobs.answer(*self._accept(requests, caller), caller)

    def _accept(self, requests: Iterator[pb.ScoreRequest], caller: Caller) -> tuple[Job, bool]:
        request, (future,) = uploads.receive(requests, caller, self._max_upload, "columns")
        name, options = check_table_name(as_table(request.name)), _options(request)
        data = datasets.to_blob(future) if future else None
        asked = name, request.model, as_table(request.network), options, data and data.checksum
        fingerprint = fingerprint_of(*asked)
        if job := self._registry.jobs.repeated(request.request_id, fingerprint):
            return job, request.wait
        if Ref.parse(as_table(request.network)).name == name:
            raise InvalidInput(f"{name} is the table to be scored.", "Choose another {output}.")
        task = self._task(request, options, future, data, caller)
        new = Submission(name, task, data, None, request.request_id, fingerprint)
        return self._jobs.submit(new, caller), request.wait

    def _task(
        self, request: pb.ScoreRequest, options: Json, future: Table, data: Blob | None, by: Caller
    ) -> Json:
        from ...gis.records import release  # these load Arrow and compiled code
        from ...scoring.batch import BatchScorer
        from ...scoring.scenarios.changes import Changes
        from ..tables.score_task import ScoreTask, planned

        named, notices = models_named(self._registry, request.model)
        table = self._registry.versions.get(network := as_table(request.network))
        models = [(is_pattern(ref), x.ref, x.checksum) for ref in named for x in named[ref]]
        future_name = check_text(request.future, "a future's name", 500) or (data and "a table")
        inputs = models, table.ref, table.checksum, options, future_name, data and data.checksum
        task = ScoreTask(
            table=table.ref,
            models=[[ref, *(version.ref for version in named[ref])] for ref in named],
            references=checksums_of({network: [table], **named}),
            options=options,
            future=future_name or None,
            by=by.name,
            notices=notices,
            inputs=fingerprint_of(release(), *inputs),
        )
        job = planned(self._registry, task, future)
        plan = job.plan
        BatchScorer(
            plan.models, plan.options, plan.source.schema, Changes(plan.scenario(job.future))
        )
        return task


def _options(request: pb.ScoreRequest) -> Json:
    """Check the options, and spell them in one way, so that equal ones make the same map."""
    from ...gis.records import FileRecord
    from ...scoring.options import ScoreOptions

    given = storable(plain(request.options), "options")
    refuse_unknown(given, ScoreOptions.__dataclass_fields__)
    if wrong := FileRecord.of(given).malformed:
        raise InvalidInput(f"The option {wrong[0]} has the wrong type.")
    given["extras"] = tuple(given.get("extras", ()))
    options = ScoreOptions(**given)
    return {key: x for key, x in dataclasses.asdict(options).items() if x not in (None, {}, ())}
