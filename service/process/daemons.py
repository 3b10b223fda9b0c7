"""A server or a worker as a whole process, which runs until it is signalled."""

import gc
import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from ...registry.registry import Registry
from .. import logs
from ..config import ServerConfig, WorkerConfig
from ..workers.supervisor import Supervisor

if TYPE_CHECKING:
    from ..http.site import Pages
    from .server import Server

log = logging.getLogger(__name__)


def serve(
    config: ServerConfig, announce: Callable[[list[str]], None], level: int, pages: "Pages | None"
) -> None:
    """`announce` is given the address for gRPC, and then any for HTTP."""

    def make() -> "Server":
        from .server import Server  # a worker's supervisor needs neither gRPC nor the engine

        return Server(config, pages)

    run_server(make, level, announce)


def run_server(
    make: Callable[[], "Server"], level: int, announce: Callable[[list[str]], None] | None = None
) -> None:
    wait = _begin(level)
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # its own lines are not JSON
    with make() as server:
        gc.freeze()  # or collections walk all of numba's objects, in the middle of a prediction
        if announce:
            announce([server.address, *filter(None, [server.url])])
        wait()
    os._exit(0)  # the grace period is over: do not wait for a thread that is still computing


def work(config: WorkerConfig) -> None:
    wait = _begin()
    with closing(Registry(config.registry)) as registry:
        supervisor = Supervisor(registry, config)
        log.info("working")
        wait()
        supervisor.stop()
    log.info("stopped")


def _begin(level: int = logging.INFO) -> Callable[[], None]:
    """Returns a function that waits for SIGTERM or SIGINT. A second Ctrl-C stops at once."""
    logs.configure(level)
    received = []

    def note(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def wait() -> None:
        while not received:
            time.sleep(0.2)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, note)
    return wait
