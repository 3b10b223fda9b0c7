"""Waiting for the database in short steps, so that no wait outlasts its caller."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..engine.runtime.interruption import checkpoint
from .errors import Unreachable

STEP_SECONDS = 0.1


class Wait:
    """One wait, of at most `patience` seconds."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._give_up = time.monotonic() + patience

    def check(self) -> None:
        """Raises unless another step is worth taking."""
        checkpoint()
        if time.monotonic() >= self._give_up:
            raise Unreachable(
                "REGISTRY_UNAVAILABLE",
                f"The registry has not answered for {self._patience:g} s. Check that it is "
                "running and that no other program has it locked, and try again.",
            )


@contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    """For a lock whose present holder may itself be waiting for the database."""
    while not lock.acquire(timeout=STEP_SECONDS):
        checkpoint()
    try:
        yield
    finally:
        lock.release()
