"""How a method becomes a path. A route's function blocks, on a thread of its own."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ...engine.errors import InvalidInput
from ..handlers.calls import Caller, LaneName, Method, Scope

JSON = "application/json"
_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


class Request(NamedTuple):
    path: Mapping[str, str]  # the parts that the route names in braces
    query: Mapping[str, list[str]]
    headers: Mapping[str, str]  # by their names in lower case
    body: bytes
    origin: str  # of this server, as the caller reached it
    before_heavy: Callable[[], None]  # waits for a turn at costly work

    def text(self, name: str) -> str | None:
        return self.query[name][-1] if name in self.query else None

    def number(self, name: str) -> float | None:
        try:
            return None if (text := self.text(name)) is None else float(text)
        except ValueError:
            raise InvalidInput(f"{name} must be a number.") from None


class Reply(NamedTuple):
    body: bytes
    type: str = JSON
    status: int = 200
    headers: Mapping[str, str] = {}


def as_json(value: Any, type: str = JSON) -> Reply:
    return Reply(_encode(value).encode(), type)


@dataclass(frozen=True)
class Route:
    method: str
    path: str  # such as /at/{map}
    scope: Scope | None
    lane: LaneName
    handle: Callable[[Request, Caller], Reply]
    name: str  # in metrics and logs
    about: str = ""
    query: Mapping[str, str] = field(default_factory=dict)  # each parameter's meaning
    max_body: int = 0  # in bytes
    gives: str = JSON

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(self.path)))


def route(
    method: str, *paths: str, scope: Scope | None, lane: LaneName = "other", **others: Any
) -> Callable[[Method], Method]:
    """Mark a method that takes a `Request` and a `Caller`. Its docstring goes to OpenAPI."""

    def mark(function: Method) -> Method:
        vars(function)["routes"] = [(method, path, scope, lane) for path in paths], others
        return function

    return mark


def routes_of(*servicers: object) -> list[Route]:
    return [
        Route(
            verb, path, scope, lane, method, name, inspect.getdoc(method) or "", **method.routes[1]
        )
        for servicer in servicers
        for name, method in inspect.getmembers(servicer, lambda member: hasattr(member, "routes"))
        for verb, path, scope, lane in method.routes[0]
    ]
