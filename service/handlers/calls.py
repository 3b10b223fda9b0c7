"""How a method becomes an RPC. Nothing here knows how the call arrived."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Literal, NamedTuple, TypeVar

from google.protobuf.message import Message

from ...engine.errors import InvalidInput
from ...registry.tokens import SCOPES
from ..errors import caller_gone, refusal

# Calls are admitted by lane, so that a crowd in one leaves room in the others.
LaneName = Literal[
    "predict",
    "stream",
    "analysis",
    "training",
    "transfer",
    "maps",
    "watch",
    "control",
    "other",
    "probe",
    "reflection",
]
Scope = Literal["predict", "read", "train", "admin"]
Method = TypeVar("Method", bound=Callable[..., Any])
Item = TypeVar("Item")
Reply = TypeVar("Reply", bound=Message)

_PAGE_SIZE, _LARGEST_PAGE = 50, 500


@dataclass
class Clock:
    """When a call's latest message arrived, and how much of the time since was not its own work."""

    arrived: float = field(default_factory=perf_counter)
    queued: float = 0.0
    loading: float = 0.0


class NeedsThread(Exception):
    """A call that was tried on a thread which others share must start again on its own."""


class Caller(NamedTuple):
    name: str
    is_active: Callable[[], bool] = lambda: True
    # A block in which the call waits for a job or a model, and leaves its place to others.
    standing_aside: Callable[[], AbstractContextManager[None]] = nullcontext
    # Declares the bytes of upload that the call now has, and refuses if there is no room for them.
    hold: Callable[[int], None] = lambda size: None
    scope: str = SCOPES[-1]
    clock: Clock | None = None
    shares_thread: bool = False

    def sharing_thread(self) -> "Caller":
        return self._replace(shares_thread=True)

    def before_slow_work(self) -> None:
        if self.shares_thread:
            raise NeedsThread

    def may(self, scope: str) -> bool:
        return scope == "predict" or SCOPES.index(self.scope) >= SCOPES.index(scope)

    def require(self, scope: str) -> None:
        if not self.may(scope):
            lacking = (
                f"This needs a token with the {scope} scope, and {self.name} has {self.scope}."
            )
            raise refusal("PERMISSION_DENIED", "WRONG_SCOPE", lacking)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Stand aside while something is read into the cache."""
        self.before_slow_work()
        with self.standing_aside():
            started = perf_counter()
            yield
            if self.clock:
                self.clock.loading += perf_counter() - started

    def check(self) -> None:
        """Stops work whose deadline has passed, or whose caller has gone."""
        if not self.is_active():
            raise caller_gone()


NOBODY = Caller("")  # for work that has no call to keep waiting


class Rpc(NamedTuple):
    handle: Callable[[Any, Caller], Any]
    scope: Scope | None
    lane: LaneName


def rpc(scope: Scope | None, lane: LaneName = "other") -> Callable[[Method], Method]:
    """Marks a method, named as in the .proto file, with the token scope that it needs."""

    def mark(method: Method) -> Method:
        vars(method)["rpc"] = scope, lane
        return method

    return mark


def rpcs_of(*servicers: object) -> dict[str, Rpc]:
    return {
        name: Rpc(method, *method.rpc)
        for servicer in servicers
        for name, method in inspect.getmembers(servicer, lambda member: hasattr(member, "rpc"))
    }


def first_of(requests: Iterator[Item]) -> Item:
    for request in requests:
        return request
    raise InvalidInput("The call held no message. Send at least one.")


def page_size(asked: int) -> int:
    return min(asked, _LARGEST_PAGE) if asked > 0 else _PAGE_SIZE


def as_message(kind: type[Reply], record: object) -> Reply:
    """Each of the message's fields takes the record's attribute of the same name."""
    return kind(**{field.name: getattr(record, field.name) for field in kind.DESCRIPTOR.fields})
