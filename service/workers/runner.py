"""Claims a job, runs it under its lease, and records why it failed if it did."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ...engine.arrays import Progress
from ...proto.errors import as_failure
from ...proto.references import is_table
from ...proto.values import plain
from ...registry.errors import Unreachable
from ...registry.jobs import Job, LeaseLost
from ...registry.registry import Registry
from ..errors import describe
from .lease import Lease, Terms

log = logging.getLogger(__name__)

Work = Callable[[Job, Lease], None]


@dataclass(frozen=True)
class Runner:
    registry: Registry
    worker: str
    terms: Terms

    def claim(self, job_id: int | None = None) -> Job | None:
        return self.registry.jobs.claim(self.worker, *self.terms[:2], job_id)

    def run(
        self, job: Job, show: Progress | None = None, work: Work | None = None
    ) -> Exception | None:
        """Returns what made the job fail, if anything did.

        An unreachable registry raises instead, and leaves the job for another attempt.
        """
        about = {"job": job.parent or job.id, "model": job.name, "attempt": job.attempt}
        noun = "share" if job.parent else "job"
        log.info(f"{noun} started", extra=about)
        with Lease(self.registry, job, self.terms, show) as lease:
            try:
                (work or self._work)(job, lease)
            except LeaseLost:
                log.warning(f"{noun} cancelled, or its lease lost", extra=about)
            except Unreachable:
                raise
            except Exception as error:
                failure = plain(as_failure(describe(error)))
                log.warning(f"{noun} failed", extra={**about, "reason": failure["reason"]})
                with suppress(LeaseLost):
                    lease.patiently(lambda: self.registry.jobs.fail(job, failure))
                return error
            else:
                log.info(f"{noun} succeeded", extra=about)
        return None

    def _work(self, job: Job, lease: Lease) -> None:
        # Each kind of job loads only its own code.
        if is_table(job.name):
            from .mapping import score_map

            score_map(self.registry, job, lease, self._attempt)
        else:
            from .training import train_model

            train_model(self.registry, job, lease)

    def _attempt(self, job_id: int, show: Progress, work: Work) -> bool:
        """Run a share of the job in hand, unless another worker has it."""
        if share := self.claim(job_id):
            self.run(share, show, work)
        return share is not None
