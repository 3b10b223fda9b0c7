"""Takes one-message predictions straight from gRPC's core.

grpcio's own server spends several times as long on handing a call to a thread as a few rows take to
score. Here small calls take turns on the thread that polls for them, and only others get their own.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from grpc._cython import cygrpc  # type: ignore[attr-defined]

from ...engine.runtime.interruption import guard
from ..gate.gate import SMALL_BYTES, Gate
from ..gate.parsing import Parser
from ..handlers.calls import Caller, NeedsThread, Rpc, first_of
from .statuses import as_status

_MOST_WAITING = 2_048  # small calls, which meanwhile have neither a seat nor a thread
_EVENTS_BETWEEN_TURNS = 64  # so that a flood of new calls cannot hold up those that wait
_EVENTS_OF_A_CALL = 4  # it arrives, is read, is answered and ends
_IDLE_SECONDS = 1.0


class Poller:
    """Methods are added before the server starts, and `start` is called after."""

    def __init__(self, server: grpc.Server, gate: Gate, threads: Executor) -> None:
        self.gate, self.threads = gate, threads
        self.waiting: deque[_Call] = deque()
        self._server, self._events = vars(server)["_cy_server"], cygrpc.CompletionQueue()
        self._server.register_completion_queue(self._events)
        self._methods: dict[str, Callable[[Any], _Call]] = {}

    def add(self, method: MethodDescriptor, rpc: Rpc, parser: Parser) -> None:
        path = f"/{method.containing_service.full_name}/{method.name}"
        self._server.register_method(path)
        self._methods[path] = partial(_Call, self, method.name, rpc, parser)

    def start(self, stopped: threading.Event) -> None:
        """It polls until `stopped` is set, which must wait for the server's last call to end."""
        for path in self._methods:
            self._expect(path)
        threading.Thread(target=self._poll, args=[stopped], name="poller", daemon=True).start()

    def _expect(self, path: str) -> None:
        arrived = partial(self._arrived, path)
        self._server.request_registered_call(self._events, self._events, path, arrived)

    def _arrived(self, path: str, event: Any) -> None:
        if event.success:
            with suppress(ValueError):  # the server is stopping
                self._expect(path)
            self._methods[path](event).begin()

    def _poll(self, stopped: threading.Event) -> None:
        """What has arrived is taken in between turns, so that latency counts the wait."""
        while not stopped.is_set():
            taken = 0
            while taken < _EVENTS_BETWEEN_TURNS and self._take_event():
                taken += 1
            # In proportion, or a crowd of large calls would leave the small ones few turns.
            for _ in range(min(len(self.waiting), 1 + taken // _EVENTS_OF_A_CALL)):
                self.waiting.popleft().take_turn()

    def _take_event(self) -> bool:
        event = self._events.poll(0 if self.waiting else time.time() + _IDLE_SECONDS)
        if event.tag:
            event.tag(event)
        return bool(event.tag)


class _Call:
    """One call, which is also its own context for the gate."""

    def __init__(self, poller: Poller, name: str, rpc: Rpc, parser: Parser, event: Any) -> None:
        self._poller, self._name, self._rpc, self._parser = poller, name, rpc, parser
        self._call, self._metadata = event.call, event.invocation_metadata
        self._has_ended = self._has_waited = False

    def is_active(self) -> bool:
        return not self._has_ended

    def invocation_metadata(self) -> Any:
        return self._metadata

    def peer(self) -> str:
        return str(self._call.peer().decode())

    def cancel(self) -> None:
        self._call.cancel()

    def begin(self) -> None:
        self._call.start_server_batch([cygrpc.ReceiveCloseOnServerOperation(0)], self._ended)
        self._step(self._admit)

    def take_turn(self) -> None:
        if self._has_waited:
            self._ticket.clock.queued = time.perf_counter() - self._ticket.clock.arrived
        self._step(self._hurry)

    def _step(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:
            status = as_status(self._poller.gate.failure(self._name, error, self))
            self._finish(status.trailing_metadata, status.code, status.details)

    def _admit(self, may_wait: bool = False) -> None:
        gate, rpc = self._poller.gate, self._rpc
        if not may_wait and gate.access.must_look_up(self._metadata):
            self._poller.threads.submit(self._step, partial(self._admit, may_wait=True))
            return
        self._caller, self._ticket = gate.admit(rpc.scope, rpc.lane, self)
        self._ticket.sit()
        self._call.start_server_batch([cygrpc.ReceiveMessageOperation(0)], self._received)

    def _received(self, event: Any) -> None:
        self._ticket.leave()
        self._data, waiting = event.batch_operations[0].message(), self._poller.waiting
        if len(self._data or b"") <= SMALL_BYTES and len(waiting) < _MOST_WAITING:
            self._has_waited = bool(waiting)
            waiting.append(self)
        else:
            self._step(self._hand_over)

    def _hurry(self) -> None:
        caller = self._caller.sharing_thread()
        try:
            self._answer(caller, caller.before_slow_work)
        except NeedsThread:
            self._hand_over()

    def _hand_over(self) -> None:
        self._ticket.sit()
        self._ticket.stop_resting()
        answer = partial(self._answer, self._caller, self._ticket.wait_to_decode)
        self._poller.threads.submit(self._step, answer)

    def _answer(self, caller: Caller, before_heavy: Callable[[], None]) -> None:
        guarded = guard.set(caller.check)
        try:
            caller.check()
            self._ticket.work()
            data = first_of(iter(() if self._data is None else [self._data]))
            reply = self._rpc.handle(self._parser.parse(data, before_heavy), caller)
            sending = cygrpc.SendMessageOperation(reply.SerializeToString(), 0)
        finally:
            self._ticket.leave()
            guard.reset(guarded)
        self._finish((), grpc.StatusCode.OK, "", sending)

    def _finish(self, trailers: Any, code: grpc.StatusCode, text: str, *sending: Any) -> None:
        status = cygrpc.SendStatusFromServerOperation(trailers, code.value[0], text.encode(), 0)
        head = cygrpc.SendInitialMetadataOperation(None, 0)
        self._call.start_server_batch([head, *sending, status], _ignore)
        # The last two refer back to this call, which would then wait for the collector of cycles.
        for name in ("_data", "_caller", "_ticket"):
            vars(self).pop(name, None)

    def _ended(self, event: Any) -> None:
        self._has_ended = True


def _ignore(event: Any) -> None:
    pass
