"""The training process that `supervisor` starts: it claims jobs and runs them, one at a time."""

import json
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from .. import logs
from ..config import WorkerConfig

log = logging.getLogger(__spec__.name)

_IDLE_SECONDS = 0.2
_EAGER_SECONDS = 0.01  # just after a job, since a caller often has another
_OUTAGE_SECONDS = 1.0


def main() -> None:
    # systemd signals every process of a service. The supervisor decides when this one stops.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with suppress(OSError):  # short of memory, Linux should kill this rather than the server
        Path("/proc/self/oom_score_adj").write_text("1000")
    worker, level = sys.argv[1:]
    logs.configure(int(level))
    config = WorkerConfig(**json.loads(sys.stdin.readline()))
    threading.Thread(target=_exit_with_supervisor, args=[_take_stdin()], daemon=True).start()
    try:
        _work(worker, config)
    except Exception:
        log.exception("training process failed")
        sys.exit(1)


def _take_stdin() -> int:
    """On Windows, a library cannot load while another thread waits on standard input."""
    pipe = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    return pipe


def _exit_with_supervisor(pipe: int) -> None:
    os.read(pipe, 1)  # returns when the pipe's other end closes
    os._exit(1)


def _work(worker: str, config: WorkerConfig) -> None:
    from ...registry.errors import Full, Unreachable
    from ...registry.registry import Registry
    from . import training  # noqa: F401, so that the first job does not wait for it
    from .lease import Terms
    from .runner import Runner

    runner = Runner(Registry(config.registry), worker, Terms(config.lease, config.max_attempts))
    pause = _IDLE_SECONDS
    while True:
        try:
            if job := runner.claim():
                runner.run(job)
                pause = _EAGER_SECONDS
            else:
                time.sleep(pause)
                pause = min(1.25 * pause, _IDLE_SECONDS)
        except (Unreachable, Full) as error:
            log.warning("registry unavailable", extra={"reason": error.reason})
            time.sleep(_OUTAGE_SECONDS)


if __name__ == "__main__":
    main()
