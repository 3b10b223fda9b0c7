"""Keeps training processes running, and frees the job of one that dies.

They are fresh interpreters: gRPC does not survive a fork, and multiprocessing would run the
caller's script again.
"""

import dataclasses
import json
import logging
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

from ...registry.errors import RegistryError
from ...registry.registry import Registry
from ..config import WorkerConfig

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.1
_SHORTEST_LIFE = 1.0  # a process that cannot start is not tried more often than this


class Supervisor:
    def __init__(self, registry: Registry, config: WorkerConfig) -> None:
        self._registry = registry
        self._config = config
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._supervise, name="supervisor", daemon=True)
            for _ in range(config.workers)
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """A job in hand goes back to the queue, and loses no attempt."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _supervise(self) -> None:
        while not self._stopping.is_set():
            worker = f"{socket.gethostname()}-{uuid.uuid4().hex[:12]}"
            started = time.monotonic()
            try:
                self._run(worker)
                self._registry.jobs.release(worker, lost=not self._stopping.is_set())
            except (OSError, RegistryError):  # the lease will free its job
                log.exception("training process could not be started or cleared away")
            self._stopping.wait(started + _SHORTEST_LIFE - time.monotonic())

    def _run(self, worker: str) -> None:
        fields = {f.name: getattr(self._config, f.name) for f in dataclasses.fields(WorkerConfig)}
        command = [sys.executable, "-P", "-m", f"{__package__}.worker", worker]
        command.append(str(log.getEffectiveLevel()))  # it says as much as this process does
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True
        ) as process:
            try:
                _give_way(process.pid, self._config.nice)
                assert process.stdin
                # Not as arguments, where any user could read the database's password.
                process.stdin.write(json.dumps(fields).encode() + b"\n")
                log.info("training process started", extra={"child": process.pid})
                while process.poll() is None and not self._stopping.wait(_CHECK_SECONDS):
                    pass
                if not self._stopping.is_set():
                    log.error("training process died", extra={"status": process.returncode})
            finally:
                process.kill()


def _give_way(pid: int, nice: int) -> None:
    """Before the process starts any thread, since each has a priority of its own."""
    if hasattr(os, "setpriority"):
        os.setpriority(os.PRIO_PROCESS, pid, max(nice, os.getpriority(os.PRIO_PROCESS, 0)))
    # Linux shares cores among sessions first, by a niceness of their own. It accepts one change
    # of that every tenth of a second. With this, predictions wait far less than with nice alone.
    for _ in range(20):
        try:
            Path(f"/proc/{pid}/autogroup").write_text(str(nice))
            return
        except BlockingIOError:
            time.sleep(_CHECK_SECONDS)
        except OSError:  # there are no such groups here
            return
