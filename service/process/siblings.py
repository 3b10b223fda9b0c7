"""A server's further processes. Each is a replica that shares the first one's ports.

The first also runs the jobs, exports every process's metrics, and passes on word of changes.
"""

import logging
import socket
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from typing import Any

from ...engine.errors import InvalidInput
from .links import Answers, Link

log = logging.getLogger(__name__)

_RESTART_SECONDS = 1.0


class Siblings:
    """As the first process sees them. One that dies is started again."""

    def __init__(self) -> None:
        self._running: dict[subprocess.Popen[bytes], Link] = {}
        self._keepers: list[threading.Thread] = []
        self._starting, self._stopping = threading.Lock(), threading.Event()

    def start(self, count: int, arguments: tuple[Any, ...], answers: Answers) -> None:
        """Each is given its number, from 2, and `arguments`."""
        for number in range(2, count + 2):
            process = self._spawn(number, arguments, answers)
            keeping = process, number, arguments, answers
            self._keepers.append(threading.Thread(target=self._keep, args=keeping, daemon=True))
            self._keepers[-1].start()

    def ask(self, question: str) -> list[Future[Any]]:
        return [link.ask(question) for link in self._running.copy().values()]

    def wait_until_ready(self) -> None:
        asked = self.ask("ready")
        if len(asked) < len(self._keepers) or any(future.exception() for future in asked):
            raise OSError("One of the server's processes could not start. Its log says why.")

    def signal(self) -> None:
        """Tell them to finish their calls and stop."""
        with self._starting:
            self._stopping.set()
            for process in self._running.copy():
                process.terminate()

    def join(self, seconds: float) -> None:
        """Any that is left ends when this process does."""
        for keeper in self._keepers:
            keeper.join(seconds)

    def _keep(self, process: "subprocess.Popen[bytes]", *arguments: Any) -> None:
        while True:
            status = process.wait()
            self._running.pop(process, None)
            if self._stopping.wait(_RESTART_SECONDS):
                return
            log.error("serving process died", extra={"status": status})
            with self._starting, suppress(OSError):  # then it is tried again
                if not self._stopping.is_set():
                    process = self._spawn(*arguments)

    def _spawn(
        self, number: int, arguments: tuple[Any, ...], answers: Answers
    ) -> "subprocess.Popen[bytes]":
        (asking, asked), (answering, answered) = Pipe(), Pipe()
        with asked, answered:
            ends = answered.fileno(), asked.fileno()
            command = [sys.executable, "-P", "-m", f"{__package__}.sibling", *map(str, ends)]
            # In its own group, so that a terminal's Ctrl-C reaches only the first.
            process = subprocess.Popen(command, pass_fds=ends, process_group=0)
            asking.send((number, *arguments))
        self._running[process] = link = Link(asking, answering)
        link.answer(answers, process.kill)
        log.info("serving process started", extra={"child": process.pid})
        return process


def unshared_ports(host: str, port: int, http_port: int | None) -> tuple[int, int | None]:
    """Ports that nobody has. Unchecked, two listeners that each share theirs would mix calls."""
    if sys.platform != "linux":
        raise InvalidInput(
            "Only Linux spreads a port's connections over processes.", "Leave out {processes}."
        )
    with ExitStack() as probes:

        def free(number: int) -> int:
            family, *_, address = socket.getaddrinfo(host, number, type=socket.SOCK_STREAM)[0]
            try:
                probe = probes.enter_context(socket.create_server(address, family=family))
            except OSError as error:
                raise OSError(f"Cannot listen on {host}:{number}: {error.strerror}.") from None
            return int(probe.getsockname()[1])

        return free(port), None if http_port is None else free(http_port)
