"""The RPCs that make and follow jobs. All that can be refused is refused before a job exists."""

import hashlib
import json
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...engine import limits
from ...engine.errors import InvalidInput
from ...engine.settings import Settings
from ...engine.training.retraining import changed, require_members, retraining_settings
from ...proto import elver_pb2 as pb
from ...proto.errors import from_failure
from ...proto.provenance import Provenance
from ...proto.values import plain
from ...registry.blobs import Blob
from ...registry.errors import Unreachable
from ...registry.jobs import UNFINISHED, Job, Submission
from ...registry.names import Ref, check_alias, check_name
from ...registry.registry import Registry
from .. import datasets
from ..errors import refusal
from ..summaries import summary_of
from . import uploads
from .cache import ModelCache
from .calls import Caller, as_message, page_size, rpc

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.1
_MOST_LOOKS_A_SECOND = 50  # by all watchers together, so that a crowd does not slow predictions


@dataclass
class Trainings:
    _registry: Registry
    _cache: ModelCache
    _max_upload: float
    _max_queued: int | None
    _reserve: float
    _watchers: set[object] = field(default_factory=set)

    @rpc("train", "training")
    def Train(self, request: pb.TrainRequest, caller: Caller) -> pb.Job:
        job, wait = self._accept(iter([request]), caller)
        del request  # so that the table is not held during the wait
        return self._answer(job, wait, caller)

    @rpc("train", "training")
    def TrainStream(self, requests: Iterator[pb.TrainRequest], caller: Caller) -> pb.Job:
        # Two steps, so that the table is not held during the wait.
        job, wait = self._accept(requests, caller)
        return self._answer(job, wait, caller)

    @rpc("train", "training")
    def Average(self, request: pb.AverageRequest, caller: Caller) -> pb.Job:
        fingerprint = _fingerprint(check_name(request.name), request.models[:], request.combine)
        job = self._registry.jobs.repeated(request.request_id, fingerprint)
        if job is None:
            job = self._submit(self._averaging(request, fingerprint), caller)
        return self._answer(job, request.wait, caller)

    @rpc("train")
    def GetJob(self, request: pb.JobRequest, caller: Caller) -> pb.Job:
        return self._message(self._registry.jobs.get(request.id))

    @rpc("train", "watch")
    def WatchJob(self, request: pb.JobRequest, caller: Caller) -> Iterator[pb.Job]:
        return self._watch(self._registry.jobs.get(request.id), caller)

    @rpc("train", "control")
    def CancelJob(self, request: pb.JobRequest, caller: Caller) -> pb.Job:
        return self._message(self._registry.jobs.cancel(request.id))

    @rpc("train")
    def ListJobs(self, request: pb.ListJobsRequest, caller: Caller) -> pb.ListJobsResponse:
        token, size = request.page_token or "0", page_size(request.page_size)
        if not (token.isdecimal() and len(token) < 10):
            raise InvalidInput("page_token must be the next_page_token of an earlier page.")
        jobs = self._registry.jobs.page(size + 1, request.name, request.state, int(token))
        return pb.ListJobsResponse(
            jobs=[as_message(pb.Job, job) for job in jobs[:size]],
            next_page_token=str(jobs[size - 1].id) if len(jobs) > size else "",
        )

    def _accept(self, requests: Iterator[pb.TrainRequest], caller: Caller) -> tuple[Job, bool]:
        from ...engine import fit  # these load compiled code
        from ...engine.assess import promotion

        request, (table, test) = uploads.receive(
            requests, caller, self._max_upload, "columns", "test_columns"
        )
        name = check_name(request.name or (request.retrain and Ref.parse(request.retrain).name))
        given = _storable(plain(request.settings), "settings")
        task = {
            "promote": request.promote and check_alias(request.promote),
            "test_response": request.test_response,
        }
        data, test_data = datasets.to_blob(table), datasets.to_blob(test) if test else None
        # Of the request as it was made: by the time it is repeated, `retrain` may mean its result.
        hashes = data.checksum, test_data and test_data.checksum
        fingerprint = _fingerprint(name, request.retrain, given, task, hashes)
        if first := self._registry.jobs.repeated(request.request_id, fingerprint):
            return first, request.wait

        provenance = Provenance.of(_storable(plain(request.provenance), "provenance"))
        if request.retrain:
            earlier = self._registry.versions.get(request.retrain)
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
        return self._submit(new, caller), request.wait

    def _averaging(self, request: pb.AverageRequest, fingerprint: str) -> Submission:
        if not 2 <= len(request.models) <= limits.MAX_MEMBERS:
            raise InvalidInput(f"Name from 2 to {limits.MAX_MEMBERS} versions to average.")
        members = [self._registry.versions.get(ref) for ref in request.models]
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

    def _submit(self, new: Submission, caller: Caller) -> Job:
        caller.check()
        job = self._registry.jobs.submit(new, self._max_queued, self._reserve)
        log.info("job accepted", extra={"job": job.id, "model": job.name, "caller": caller.name})
        return job

    def _answer(self, job: Job, wait: bool, caller: Caller) -> pb.Job:
        if not wait:
            return self._message(job)
        caller.hold(0)
        while job.state in UNFINISHED:
            job = self._changed(job, caller)
        last = self._message(job)
        if last.state == "cancelled":
            raise refusal("CANCELLED", "JOB_CANCELLED", f"Job {last.id} was cancelled.")
        if last.state == "failed":
            raise from_failure(last.error)
        return last

    def _watch(self, job: Job, caller: Caller) -> Iterator[pb.Job]:
        sent = None
        while True:
            message = self._message(job)
            if message != sent:
                yield (sent := message)
            if job.state not in UNFINISHED:
                return
            job = self._changed(job, caller)

    def _changed(self, job: Job, caller: Caller) -> Job:
        """Waits until the job is no longer as given."""
        found, watcher = job, object()
        self._watchers.add(watcher)
        try:
            with caller.standing_aside():
                while found == job:
                    time.sleep(max(_WATCH_SECONDS, len(self._watchers) / _MOST_LOOKS_A_SECOND))
                    caller.check()
                    with suppress(Unreachable):  # the job outlasts a restart of the database
                        found = self._registry.jobs.get(job.id)
        finally:
            self._watchers.remove(watcher)
        return found

    def _message(self, job: Job) -> pb.Job:
        if job.state == "succeeded":
            self._cache.catch_up()
        return as_message(pb.Job, job)


def _storable(value: dict[str, Any], role: str) -> dict[str, Any]:
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        raise InvalidInput(
            f"`{role}` holds NaN or infinity. Write it as text, or omit it."
        ) from None
    return value


def _fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
