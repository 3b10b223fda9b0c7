"""Telling a user who waits that kernels are being compiled, whichever they are."""

import logging
import math
import time

from numba.core import event

NOTICE = "Compiling code for this machine. That takes some seconds, and only once."
_SECONDS_BETWEEN_NOTICES = 120  # with no compiling, after which more of it is news again


class _Watch(event.Listener):  # type: ignore[misc]
    """numba compiles under one lock, and tells its listeners only of what it finds in no cache."""

    def __init__(self) -> None:
        self.depth, self._ended = 0, -math.inf

    def on_start(self, started: event.Event) -> None:
        if not _is_ours(started):
            return
        if not self.depth and time.monotonic() > self._ended + _SECONDS_BETWEEN_NOTICES:
            logging.getLogger(__name__).warning(NOTICE)
        self.depth += 1

    def on_end(self, ended: event.Event) -> None:
        if _is_ours(ended):
            self.depth, self._ended = self.depth - 1, time.monotonic()


def _is_ours(compilation: event.Event) -> bool:
    module: str = compilation.data["dispatcher"].py_func.__module__ or ""
    return module.partition(".")[0] == __name__.partition(".")[0]


_WATCH = _Watch()


def announce_compilations() -> None:
    event.register("numba:compile", _WATCH)


def is_compiling() -> bool:
    return _WATCH.depth > 0
