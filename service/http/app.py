"""The ASGI application: it admits a request, reads its body, and runs its route on a thread."""

import asyncio
import base64
import gzip
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import perf_counter
from typing import Any
from urllib.parse import parse_qs

from google.rpc.error_details_pb2 import ErrorInfo

from ...engine.runtime.interruption import guard
from ...proto import elver_pb2 as pb
from ..errors import caller_gone, refusal, too_large
from ..gate.admission import Ticket
from ..gate.gate import SMALL_BYTES, Gate
from ..handlers.calls import Caller, NeedsThread
from .listener import TRANSPORT
from .origins import Origins
from .routes import Reply, Request, Route, as_json

Receive = Callable[[], Awaitable[Mapping[str, Any]]]

# As the Connect protocol has them.
_STATUS = {"INVALID_ARGUMENT": 400, "FAILED_PRECONDITION": 400, "UNAUTHENTICATED": 401}
_STATUS |= {"PERMISSION_DENIED": 403, "NOT_FOUND": 404, "ABORTED": 409, "RESOURCE_EXHAUSTED": 429}
_STATUS |= {"CANCELLED": 499, "UNIMPLEMENTED": 501, "UNAVAILABLE": 503, "DEADLINE_EXCEEDED": 504}
_STATUS_BY_REASON = {"WRONG_METHOD": 405, "TOO_LARGE": 413, "WRONG_MEDIA_TYPE": 415}
_ALWAYS = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "vary": "Origin, Accept-Encoding",
    "x-content-type-options": "nosniff",
}
_COUNTED_BYTES = 64 << 10  # a larger body takes from the memory for uploads
_WORTH_COMPRESSING = 2 << 10
_TURNS_AT_ONCE = 4  # with one, looking for new requests would take a fifth of the time


class _Context:
    """One request, as the gate sees a call."""

    def __init__(self, scope: Mapping[str, Any]) -> None:
        self.headers = {k.decode("latin-1"): x.decode("latin-1") for k, x in scope["headers"]}
        self._transport, self._client = scope[TRANSPORT], scope["client"]
        self._loop, self.started = asyncio.get_running_loop(), perf_counter()
        limit = self.headers.get("connect-timeout-ms", "")[:10]
        self._deadline = self.started + (int(limit) / 1000 if limit.isdecimal() else math.inf)

    def is_late(self) -> bool:
        return perf_counter() > self._deadline

    def is_active(self) -> bool:
        return not (self._transport.is_closing() or self.is_late())

    def invocation_metadata(self) -> Iterable[tuple[str, str]]:
        return self.headers.items()

    def peer(self) -> str:
        return "{}:{}".format(*self._client or ("", ""))

    def cancel(self) -> None:
        self._loop.call_soon_threadsafe(self._transport.abort)


class App:
    def __init__(self, gate: Gate, routes: Sequence[Route], origins: Origins) -> None:
        self._gate, self._origins = gate, origins
        self._fixed = {route.path: route for route in routes if "{" not in route.path}
        self._patterned = [route for route in routes if "{" in route.path]
        self._threads = ThreadPoolExecutor(gate.admission.seats, thread_name_prefix="http")
        self._turn = asyncio.Semaphore(_TURNS_AT_ONCE)

    async def __call__(self, scope: Mapping[str, Any], receive: Receive, send: Any) -> None:
        context, name, shared = _Context(scope), "unknown", {}
        try:
            shared = self._origins.check(context.headers, self._gate.access.is_open)
            if scope["method"] == "OPTIONS":
                reply = Reply(b"", status=204)
            else:
                route, parts = self._find(scope["method"], scope["path"])
                name = route.name
                reply = await self._call(route, parts, scope, context, receive)
        except Exception as error:
            late = refusal("DEADLINE_EXCEEDED", "DEADLINE_EXCEEDED", "The time was up.")
            reply = _refused(
                self._gate.failure(name, late if context.is_late() else error, context)
            )
        headers = {**_ALWAYS, "content-type": reply.type, **shared, **reply.headers}
        if reply.status not in (204, 304):
            headers["content-length"] = str(len(reply.body))
        listed = [(key.encode(), value.encode("latin-1")) for key, value in headers.items()]
        await send({"type": "http.response.start", "status": reply.status, "headers": listed})
        await send({"type": "http.response.body", "body": reply.body})
        self._gate.metrics.count_request(name, reply.status, perf_counter() - context.started)

    def _find(self, method: str, path: str) -> tuple[Route, Mapping[str, str]]:
        route, parts = self._fixed.get(path), {}
        for other in () if route else self._patterned:
            if found := other.pattern.fullmatch(path):
                route, parts = other, found.groupdict()
                break
        if route is None:
            advice = "There is no such path. /openapi.json lists them; streams need gRPC."
            raise refusal("NOT_FOUND", "PATH_NOT_FOUND", advice)
        if route.method != method.replace("HEAD", "GET"):
            raise refusal("UNIMPLEMENTED", "WRONG_METHOD", f"This path takes {route.method}.")
        return route, parts

    async def _call(
        self,
        route: Route,
        parts: Mapping[str, str],
        scope: Mapping[str, Any],
        context: _Context,
        receive: Receive,
    ) -> Reply:
        gate, in_thread = self._gate, asyncio.get_running_loop().run_in_executor
        if route.scope and gate.access.must_look_up(context.invocation_metadata()):
            await in_thread(None, gate.access.identify, context.invocation_metadata())
        caller, ticket = gate.admit(route.scope, route.lane, context)
        with ticket:
            body = await _read(receive, route.max_body, context, ticket)
            asked = scope["query_string"].decode("latin-1")
            query = parse_qs(asked, keep_blank_values=True) if asked else {}
            origin = f"{scope['scheme']}://{context.headers.get('host', '')}"
            request = Request(parts, query, context.headers, body, origin, ticket.wait_to_decode)
            if route.lane == "predict" and len(body) <= SMALL_BYTES:
                ticket.leave()
                with suppress(NeedsThread):
                    return await self._in_turn(route, request, caller.sharing_thread(), ticket)
                ticket.leave()
                ticket.sit()
            return await in_thread(self._threads, _run, route, request, caller, ticket)

    async def _in_turn(
        self, route: Route, request: Request, caller: Caller, ticket: Ticket
    ) -> Reply:
        """The loop reads what has arrived before each turn, so that latency counts the wait."""
        must_wait = self._turn.locked()
        async with self._turn:
            await asyncio.sleep(0)
        if must_wait:
            ticket.clock.queued = perf_counter() - ticket.clock.arrived
        return _run(route, request._replace(before_heavy=caller.before_slow_work), caller, ticket)


async def _read(receive: Receive, most: int, context: _Context, ticket: Ticket) -> bytes:
    declared, parts, size = int(context.headers.get("content-length", 0)), [], 0
    while max(declared, size) <= most:
        ticket.rest()
        if (event := await receive())["type"] != "http.request":
            raise caller_gone()
        parts.append(event["body"])
        if (size := size + len(event["body"])) > _COUNTED_BYTES:
            ticket.hold(size)
        if not event["more_body"] and size <= most:
            return b"".join(parts)
    raise too_large(f"This request may have {most:,} bytes. Send a large table through gRPC.")


def _run(route: Route, request: Request, caller: Caller, ticket: Ticket) -> Reply:
    guarded = guard.set(caller.check)
    try:
        ticket.work()
        reply = route.handle(request, caller)
    finally:
        guard.reset(guarded)
    if len(reply.body) > _WORTH_COMPRESSING and "gzip" in request.headers.get(
        "accept-encoding", ""
    ):
        headers = {**reply.headers, "content-encoding": "gzip"}
        return reply._replace(body=gzip.compress(reply.body, 1, mtime=0), headers=headers)
    return reply


def _refused(failure: pb.Failure) -> Reply:
    """An error as Connect has it, with `reason`, and with `error` for the inference protocol."""
    info = ErrorInfo(reason=failure.reason, domain="elver", metadata=failure.metadata)
    detail = {
        "type": info.DESCRIPTOR.full_name,
        "value": base64.b64encode(info.SerializeToString()).decode().rstrip("="),
        "debug": {"reason": info.reason, "domain": info.domain, "metadata": dict(info.metadata)},
    }
    code = failure.code.lower().replace("cancelled", "canceled")
    said = {"code": code, "message": failure.message, "reason": failure.reason}
    status = _STATUS_BY_REASON.get(failure.reason) or _STATUS.get(failure.code, 500)
    headers = {"www-authenticate": "Bearer"} if status == 401 else {}
    reply = as_json({**said, "details": [detail], "error": failure.message})
    return reply._replace(status=status, headers=headers)
