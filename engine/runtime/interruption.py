"""How long work learns that nobody is waiting for it any more.

It calls `checkpoint()`, which raises once its caller has gone. `parallel_map` does so before every
item.
"""

from collections.abc import Callable
from contextvars import ContextVar

# Raises if the work in hand is no longer wanted. A server sets it for each call.
guard: ContextVar[Callable[[], None]] = ContextVar("guard", default=lambda: None)


def checkpoint() -> None:
    """Call this between steps, wherever it is safe to stop."""
    guard.get()()
