"""The RPCs that train models. All that can be refused is refused before a job exists."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...engine import limits
from ...engine.errors import InvalidInput
from ...engine.settings import Settings
from ...engine.training.retraining import changed, require_members, retraining_settings
from ...proto import elver_pb2 as pb
from ...proto.provenance import Provenance
from ...proto.references import require_model
from ...proto.values import plain
from ...registry.blobs import Blob
from ...registry.jobs import Job, Submission
from ...registry.names import Ref, check_alias, check_name
from ...registry.registry import Registry
from .. import datasets
from ..summaries import summary_of
from . import uploads
from .calls import Caller, rpc
from .jobs import Jobs, fingerprint_of, storable


@dataclass
class Trainings:
    _registry: Registry
    _jobs: Jobs
    _max_upload: float

    @rpc("train", "training")
    def Train(self, request: pb.TrainRequest, caller: Caller) -> pb.Job:
        job, wait = self._accept(iter([request]), caller)
        del request  # so that the table is not held during the wait
        return self._jobs.answer(job, wait, caller)

    @rpc("train", "training")
    def TrainStream(self, requests: Iterator[pb.TrainRequest], caller: Caller) -> pb.Job:
        # Two steps, so that the table is not held during the wait.
        job, wait = self._accept(requests, caller)
        return self._jobs.answer(job, wait, caller)

    @rpc("train", "training")
    def Average(self, request: pb.AverageRequest, caller: Caller) -> pb.Job:
        fingerprint = fingerprint_of(check_name(request.name), request.models[:], request.combine)
        job = self._registry.jobs.repeated(request.request_id, fingerprint)
        if job is None:
            job = self._jobs.submit(self._averaging(request, fingerprint), caller)
        return self._jobs.answer(job, request.wait, caller)

    def _accept(self, requests: Iterator[pb.TrainRequest], caller: Caller) -> tuple[Job, bool]:
        from ...engine import fit  # these load compiled code
        from ...engine.assess import promotion

        request, (table, test) = uploads.receive(
            requests, caller, self._max_upload, "columns", "test_columns"
        )
        name = check_name(request.name or (request.retrain and Ref.parse(request.retrain).name))
        given = storable(plain(request.settings), "settings")
        task = {
            "promote": request.promote and check_alias(request.promote),
            "test_response": request.test_response,
        }
        data, test_data = datasets.to_blob(table), datasets.to_blob(test) if test else None
        # Of the request as it was made: by the time it is repeated, `retrain` may mean its result.
        hashes = data.checksum, test_data and test_data.checksum
        fingerprint = fingerprint_of(name, request.retrain, given, task, hashes)
        if first := self._registry.jobs.repeated(request.request_id, fingerprint):
            return first, request.wait

        provenance = Provenance.of(storable(plain(request.provenance), "provenance"))
        if request.retrain:
            earlier = self._registry.versions.get(require_model(request.retrain))
            summary = require_members(summary_of(self._registry, earlier))
            settings = changed(retraining_settings(summary), given)
            provenance = provenance.with_(retrained_from=earlier.ref)
        else:
            settings = Settings.read(given)
        if request.promote:
            self._registry.aliases.check_new(name, request.promote)
        fit.check(table, settings)
        promotion.check(request.promote, settings, test, request.test_response)
        whole = {**task, "settings": settings.to_json(), "provenance": provenance}
        new = Submission(name, whole, data, test_data, request.request_id, fingerprint)
        return self._jobs.submit(new, caller), request.wait

    def _averaging(self, request: pb.AverageRequest, fingerprint: str) -> Submission:
        if not 2 <= len(request.models) <= limits.MAX_MEMBERS:
            raise InvalidInput(f"Name from 2 to {limits.MAX_MEMBERS} versions to average.")
        members = [self._registry.versions.get(require_model(ref)) for ref in request.models]
        refs = [member.ref for member in members]
        if len(set(refs)) < len(refs):
            raise InvalidInput(f"A version is named twice among {', '.join(refs)}. Name each once.")
        response = summary_of(self._registry, members[0]).response
        Settings.read({"response": response, "kind": "average", "combine": request.combine or None})
        # It keeps the first member's table, and so the record of where that came from.
        origin = Provenance.of(members[0].provenance)
        origin = origin.with_(members=refs, command=None, retrained_from=None, imported_from=None)
        task = {"members": refs, "combine": request.combine, "provenance": origin}
        data = Blob.of(self._registry.versions.read(members[0].data_hash))
        return Submission(request.name, task, data, None, request.request_id, fingerprint)
