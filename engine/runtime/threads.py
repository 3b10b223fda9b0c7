"""The one thread pool that every kernel runs from.

numba's `parallel=True` is avoided: its default threading layer aborts when two requests enter it
at once.
"""

import contextvars
import functools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

from ..errors import InvalidInput
from .interruption import checkpoint

Item = TypeVar("Item")
Result = TypeVar("Result")

_POOL_NAME = "elver-engine"


def cpu_allowance(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores this process may use: its affinity, capped by a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if (cgroup / names[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            allowed = math.ceil(int(quota) / int(period)) if quota.isdigit() else sys.maxsize
            return min(cores or 1, allowed)
    return cores or 1


@functools.cache
def thread_count() -> int:
    given = os.environ.get("ELVER_THREADS")
    if not given:
        return cpu_allowance()
    if not given.isdigit() or int(given) < 1:
        raise InvalidInput(f"ELVER_THREADS must be a whole number from 1, not {given!r}.")
    return int(given)


def free_threads() -> int:
    """How many threads the caller may spread over: one, if it is a pool thread already."""
    return 1 if threading.current_thread().name.startswith(_POOL_NAME) else thread_count()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), thread_name_prefix=_POOL_NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def parallel_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    done: Callable[[float], None] = lambda share: None,
) -> list[Result]:
    """Results in order. `done` hears the share finished, on the caller's thread."""

    def step(item: Item) -> Result:
        checkpoint()
        return work(item)

    queue = list(items)
    spread = len(queue) > 1 and free_threads() > 1
    futures = []
    if spread:  # in the caller's context, so that what interrupts it interrupts them
        futures = [_pool().submit(contextvars.copy_context().run, step, item) for item in queue]
    results = []
    try:
        for index, item in enumerate(queue):
            results.append(futures[index].result() if spread else step(item))
            done(len(results) / len(queue))
    except BaseException:
        wait([future for future in futures if not future.cancel()])
        raise
    return results


def spans(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
