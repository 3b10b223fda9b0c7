"""Which calls are let in, and what each may hold while it waits.

Every open call has a thread, and a *seat* in its lane. The server has a thread for every seat, so
a crowd in one lane never delays another. A call has one of the lane's *places* only while it
works: not while it waits for its caller, a job or a model. When the seats are full, a new call
takes the seat of the one that has waited longest for its caller.
"""

import logging
import math
import queue
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from time import monotonic, perf_counter
from typing import Any, NamedTuple, Protocol, Self

from ...engine.errors import ElverError
from ...engine.runtime.interruption import checkpoint
from ..errors import caller_gone, refusal
from ..handlers.calls import Clock, LaneName

log = logging.getLogger(__name__)

IDLE_SECONDS = 300.0
IDLE_SECONDS_WITHOUT_TOKEN = 10.0
# An upload that has paused for this long gives up its memory to one that needs it.
STALLED_UPLOAD_SECONDS = 5.0

_HEAVY_AT_ONCE = 2
_STEP_SECONDS = 0.1
_LOG_EVERY_SECONDS = 10.0


class Context(Protocol):
    """A call, as its transport knows it."""

    def is_active(self) -> bool: ...
    def invocation_metadata(self) -> Any: ...
    def peer(self) -> str: ...
    def cancel(self) -> object: ...


class Size(NamedTuple):
    places: int
    seats: int
    aside: int  # of the seats, those whose calls may be waiting for a job or a model
    idle_seconds: float


def lane_sizes(max_predictions: int) -> dict[LaneName, Size]:
    scoring = Size(max_predictions, 2 * max_predictions + 64, max_predictions, IDLE_SECONDS)
    return {
        "predict": scoring,
        "stream": scoring,
        "analysis": Size(8, 32, 8, IDLE_SECONDS),
        # Any of these may wait, so that none is refused after its job has been accepted.
        "training": Size(64, 128, 128, IDLE_SECONDS),
        "transfer": Size(8, 32, 0, IDLE_SECONDS),
        "maps": Size(96, 128, 96, IDLE_SECONDS),
        "watch": Size(128, 128, 128, IDLE_SECONDS),
        "control": Size(64, 64, 0, IDLE_SECONDS),
        "other": Size(64, 96, 0, IDLE_SECONDS),
        "probe": Size(128, 128, 0, IDLE_SECONDS_WITHOUT_TOKEN),
        "reflection": Size(32, 32, 0, IDLE_SECONDS_WITHOUT_TOKEN),
    }


class Lane:
    def __init__(self, name: str, size: Size) -> None:
        self.name, self.size = name, size
        self.seated: set[Ticket] = set()
        self.places = _permits(size.places)
        self.aside = _permits(size.aside)
        self.heavy = _permits(_HEAVY_AT_ONCE)
        self._seating = threading.Lock()
        self._logged: dict[str, float] = {}

    def seat(self, ticket: "Ticket") -> None:
        if self.places.empty():
            raise self.overloaded()
        with self._seating:
            if len(self.seated) >= self.size.seats:
                idlest = min(self.seated.copy(), key=lambda seated: seated.idle_since)
                if idlest.idle_since == math.inf:
                    raise self.overloaded()
                idlest.close("idle call closed to make room")
            self.seated.add(ticket)

    def overloaded(self, limit: str = "calls at once") -> ElverError:
        self.note(f"at the limit of {limit}")
        advice = f"The server is at its limit of {limit}. Try again shortly."
        return refusal("RESOURCE_EXHAUSTED", "OVERLOADED", advice)

    def note(self, event: str, **about: str) -> None:
        """These come in floods, so each is logged only now and then."""
        if monotonic() - self._logged.get(event, -math.inf) > _LOG_EVERY_SECONDS:
            self._logged[event] = monotonic()
            log.warning(event, extra={"lane": self.name, **about})


class UploadMemory:
    """The bytes of all the uploads in progress."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._held: dict[Ticket, int] = {}
        self._lock = threading.Lock()

    def hold(self, ticket: "Ticket", size: int) -> bool:
        """Whether there is room for this call to have `size` bytes in all."""
        with self._lock:
            self._held.pop(ticket, None)
            if not size:
                return True
            for other in sorted(self._held, key=lambda holder: holder.idle_since):
                if not self._has_room(size) and other.idle_for() > STALLED_UPLOAD_SECONDS:
                    other.close("stalled upload closed to make room")
                    del self._held[other]
            if self._has_room(size):
                self._held[ticket] = size
            return ticket in self._held

    def _has_room(self, size: int) -> bool:
        return sum(self._held.values()) + size <= self._capacity


class Ticket:
    """One call's seat, from entering a `with` block to leaving it. Used by the call's thread."""

    def __init__(self, lane: Lane, memory: UploadMemory, context: Context) -> None:
        self._lane, self._memory, self._context = lane, memory, context
        self.idle_since = monotonic()  # infinite unless it is waiting for its caller
        self._has_place = self._has_begun = self._is_heavy = self._has_upload = False
        self._is_closed = False
        self.clock = Clock()

    def __enter__(self) -> Self:
        self.sit()
        return self

    def __exit__(self, *exception: object) -> None:
        self.leave()

    def sit(self) -> None:
        self._lane.seat(self)

    def leave(self) -> None:
        self._give_place_back()
        self._lane.seated.discard(self)
        if self._has_upload:
            self.hold(0)

    def rest(self) -> None:
        """The call is about to wait for its caller to send or to read."""
        self._give_place_back()
        self.idle_since = monotonic()

    def stop_resting(self) -> None:
        self.idle_since = math.inf

    def work(self) -> None:
        """A new call that finds no place is refused. One that has begun waits its turn."""
        self.stop_resting()
        if self._has_begun:
            self._queue_for(self._lane.places)
        else:
            self._take(self._lane.places)
        self._has_place = self._has_begun = True

    @contextmanager
    def standing_aside(self) -> Iterator[None]:
        self._take(self._lane.aside)
        try:
            self._give_place_back()
            yield
            self.work()
        finally:
            self._lane.aside.put(None)

    def wait_to_decode(self) -> None:
        """For a message that takes far more memory decoded than sent. Few are decoded at once."""
        if self._is_heavy:
            return
        may_wait = self._lane.heavy.empty() and self._lane.size.aside
        with self.standing_aside() if may_wait else nullcontext():
            self._queue_for(self._lane.heavy)
            self._is_heavy = True

    def hold(self, size: int) -> None:
        self._has_upload = True
        if not self._memory.hold(self, size):
            raise self._lane.overloaded("memory for uploads")

    def idle_for(self) -> float:
        return monotonic() - self.idle_since

    def close(self, event: str) -> None:
        """From any thread. The call's own wakes with an error, and leaves."""
        self._lane.seated.discard(self)
        self._lane.note(event, peer=self._context.peer())
        self._is_closed = True
        self._context.cancel()

    def check_open(self) -> None:
        """To its thread, a call that was closed can look like one whose caller has finished."""
        if self._is_closed:
            raise caller_gone()

    def _queue_for(self, permits: "queue.SimpleQueue[None]") -> None:
        started, must_wait = perf_counter(), permits.empty()
        _wait_for(permits)
        self.clock.queued += must_wait * (perf_counter() - started)

    def _take(self, permits: "queue.SimpleQueue[None]") -> None:
        try:
            permits.get_nowait()
        except queue.Empty:
            raise self._lane.overloaded() from None

    def _give_place_back(self) -> None:
        if self._has_place:
            self._has_place = False
            self._lane.places.put(None)
        if self._is_heavy:
            self._is_heavy = False
            self._lane.heavy.put(None)


class Admission:
    def __init__(self, sizes: Mapping[LaneName, Size], max_upload: int) -> None:
        self._lanes = {name: Lane(name, size) for name, size in sizes.items()}
        self._memory = UploadMemory(max_upload)
        self.seats = sum(size.seats for size in sizes.values())

    def ticket(self, lane: LaneName, context: Context) -> Ticket:
        return Ticket(self._lanes[lane], self._memory, context)

    def close_idle(self) -> None:
        for lane in self._lanes.values():
            for ticket in lane.seated.copy():
                if ticket.idle_for() > lane.size.idle_seconds:
                    ticket.close("idle call closed")


def _permits(count: int) -> "queue.SimpleQueue[None]":
    """A semaphore, but far quicker than `threading`'s, which is written in Python."""
    permits: queue.SimpleQueue[None] = queue.SimpleQueue()
    for _ in range(count):
        permits.put(None)
    return permits


def _wait_for(permits: "queue.SimpleQueue[None]") -> None:
    while True:
        with suppress(queue.Empty):
            return permits.get(timeout=_STEP_SECONDS)
        checkpoint()
