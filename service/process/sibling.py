"""One of a server's further processes, which `siblings` starts with its ends of a link."""

import logging
import os
import sys
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any

from ..config import ServerConfig
from .daemons import run_server
from .exporting import labelled
from .links import Answers, Link, answers_within
from .server import REGISTRY_PATIENCE, Server, warm


class _Sibling(Server):
    """It listens only once it is ready, since the others may already be answering."""

    def __init__(self, config: ServerConfig, pages: Any, number: int, link: Link) -> None:
        super().__init__(config, pages)
        self._number, self._link = number, link

    def _start(self, stack: ExitStack) -> None:
        self._assemble(stack)
        answers: Answers = {
            "ready": self._ready.wait,
            "changed": lambda: self._cache.catch_up(alone=True),
            "metrics": lambda: labelled(self._gate.metrics.exposed, self._number),
        }
        self._link.answer(answers, when_gone=lambda: os._exit(1))
        warm()
        self._load_aliases()
        self._standard.set_serving(True)
        self._open(stack)
        self._ready.set()

    def _tell_of_change(self) -> None:
        answers_within(REGISTRY_PATIENCE, [self._link.ask("changed")])


if __name__ == "__main__":
    asking, answering = (Connection(int(end)) for end in sys.argv[1:])
    number, config, pages, level = answering.recv()  # not as arguments, which any user can read
    try:
        run_server(lambda: _Sibling(config, pages, number, Link(asking, answering)), level)
    except Exception:
        logging.getLogger(__spec__.name).exception("serving process failed")
        os._exit(1)
