"""The RPCs that follow and cancel jobs, and how the calls that make one queue it and wait."""

import hashlib
import json
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...engine.errors import InvalidInput
from ...proto import elver_pb2 as pb
from ...proto.errors import from_failure
from ...registry.errors import Unreachable
from ...registry.jobs import UNFINISHED, Job, Submission
from ...registry.registry import Registry
from ..errors import refusal
from .cache import ModelCache
from .calls import Caller, Clock, as_message, page_size, rpc

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.1
_MOST_LOOKS_A_SECOND = 50  # by all watchers together, so that a crowd does not slow predictions


@dataclass
class Jobs:
    _registry: Registry
    _cache: ModelCache
    _max_queued: int | None
    _reserve: float
    _watchers: set[object] = field(default_factory=set)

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

    def submit(self, new: Submission, caller: Caller) -> Job:
        caller.check()
        job = self._registry.jobs.submit(new, self._max_queued, self._reserve)
        log.info("job accepted", extra={"job": job.id, "model": job.name, "caller": caller.name})
        return job

    def answer(self, job: Job, wait: bool, caller: Caller) -> pb.Job:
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
        arrived = (caller.clock or Clock()).arrived  # a short job is looked at more often
        self._watchers.add(watcher)
        try:
            with caller.standing_aside():
                while found == job:
                    pause = min(_WATCH_SECONDS, (time.perf_counter() - arrived) / 5)
                    time.sleep(max(pause, len(self._watchers) / _MOST_LOOKS_A_SECOND))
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


def storable(value: dict[str, Any], role: str) -> dict[str, Any]:
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        raise InvalidInput(
            f"`{role}` holds NaN or infinity. Write it as text, or omit it."
        ) from None
    return value


def fingerprint_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
