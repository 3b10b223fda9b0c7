"""How the processes of one server put questions to each other."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

log = logging.getLogger(__name__)

Answers = Mapping[str, Callable[[], Any]]


class Link:
    """One end of two private pipes: one for its own questions, and one for the other end's."""

    def __init__(self, asking: Connection, answering: Connection) -> None:
        self._asking, self._answering = asking, answering
        self._asker = ThreadPoolExecutor(1, "link")  # so no late answer is taken for another's

    def ask(self, question: str) -> Future[Any]:
        def exchange() -> Any:
            self._asking.send(question)
            return self._asking.recv()

        return self._asker.submit(exchange)

    def answer(self, answers: Answers, when_gone: Callable[[], object]) -> None:
        """Answer on a thread, until the other process has ended."""

        def run() -> None:
            with suppress(EOFError, OSError):
                while True:
                    self._answering.send(_outcome(answers[self._answering.recv()]))
            when_gone()

        threading.Thread(target=run, name="link", daemon=True).start()


def answers_within(seconds: float, asked: Iterable[Future[Any]]) -> list[Any]:
    """Those that come in time, from processes that are still there."""
    done, late = wait(asked, seconds)
    for future in late:
        future.cancel()
    return [future.result() for future in done if not future.exception() and future.result()]


def _outcome(answer: Callable[[], Any]) -> Any:
    try:
        return answer()
    except Exception:
        log.exception("another process's question could not be answered")
        return None
