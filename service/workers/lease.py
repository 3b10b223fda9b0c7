"""A claimed job's lease, and sitting out a registry that is away."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

from ...engine.arrays import Progress
from ...engine.runtime.compiling import is_compiling
from ...registry.errors import Full, Unreachable
from ...registry.jobs import Job, LeaseLost
from ...registry.registry import Registry

# Also how soon progress shows, and how soon a cancellation is noticed.
_RENEW_SECONDS = 0.25


class Terms(NamedTuple):
    lease: float  # seconds
    max_attempts: int
    waits_for_room: bool = True  # gives a full disk time to be cleared, where nobody is watching


class Lease:
    """Renews a job's lease from a thread, and stops the work once the lease has gone."""

    def __init__(self, registry: Registry, job: Job, terms: Terms, show: Progress | None) -> None:
        self._registry, self._job, self._seconds, self._show = registry, job, terms.lease, show
        self._passing = (Unreachable, Full) if terms.waits_for_room else (Unreachable,)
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

    def patiently(self, step: Callable[[], object]) -> None:
        """Sits out errors that may pass, for as long as the lease might last."""
        give_up = time.monotonic() + self._seconds
        while time.monotonic() < give_up:
            with suppress(*self._passing):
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
