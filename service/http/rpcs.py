"""Every unary RPC at its own path, in protobuf's JSON or binary form, as Connect has it."""

import functools
import json
import math
from collections.abc import Mapping
from typing import Any

from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message

from ...engine.arrays import Json
from ...proto import elver_pb2 as pb
from ..errors import refusal, too_large
from ..gate.parsing import MAX_OTHER_BYTES, Parser
from ..handlers.calls import Caller, Rpc
from .routes import JSON, Reply, Request, Route, as_json

_PROTO = "application/proto"
# Each takes a hundred bytes when it is parsed, and as few as two to send.
_MOST_CONTAINERS, _MOST_STRINGS = 100_000, 2_000_000
_PLAIN_COLUMN = {"name", "numbers", "strings"}
_NOT_FINITE = {math.inf: "Infinity", -math.inf: "-Infinity"}


def rpc_routes(
    service: ServiceDescriptor, rpcs: Mapping[str, Rpc], max_message: int
) -> list[Route]:
    routes = []
    for method in (x for x in service.methods if not (x.client_streaming or x.server_streaming)):
        rpc, parser = rpcs[method.name], Parser(method.input_type, max_message)
        handle = functools.partial(_answer, method, rpc, parser)
        place = "POST", f"/{service.full_name}/{method.name}", rpc.scope, rpc.lane
        about = f"The RPC {method.name}."
        routes.append(Route(*place, handle, method.name, about, max_body=parser.max_bytes))
    return routes


def read_json(request: Request, body: bytes) -> Json:
    """Parse an object, after refusing one that would swell in memory."""
    if request.headers.get("content-encoding", "identity") != "identity":
        raise refusal("UNIMPLEMENTED", "WRONG_MEDIA_TYPE", "Send JSON uncompressed, or use gRPC.")
    if len(body) > MAX_OTHER_BYTES:
        containers = body.count(b"{") + body.count(b"[")
        if containers > _MOST_CONTAINERS or body.count(b'"') > 2 * _MOST_STRINGS:
            raise too_large("The request has too many parts. Send flat lists, and fewer rows.")
        request.before_heavy()
    try:
        if isinstance(parsed := json.loads(body or b"{}"), dict):
            return parsed
    except (ValueError, RecursionError) as error:
        raise _malformed(error) from None
    raise _malformed("it is no object")


def _answer(
    method: MethodDescriptor, rpc: Rpc, parser: Parser, request: Request, caller: Caller
) -> Reply:
    media = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media == _PROTO:
        reply = rpc.handle(parser.parse(request.body, request.before_heavy), caller)
        return Reply(reply.SerializeToString(), _PROTO)
    if media != JSON:
        advice = f"Send the header Content-Type: {JSON}."
        raise refusal("INVALID_ARGUMENT", "WRONG_MEDIA_TYPE", advice)
    message = message_factory.GetMessageClass(method.input_type)()
    try:
        _fill(message, read_json(request, request.body))
    except (json_format.ParseError, TypeError, ValueError, OverflowError) as error:
        raise _malformed(error) from None
    if len(request.body) > MAX_OTHER_BYTES:
        parser.check(message.SerializeToString())
    return as_json(_to_json(rpc.handle(message, caller)))


def _fill(message: Any, fields: Json) -> None:
    """As `ParseDict`, which takes ten times as long over a table's plain columns."""
    if hasattr(message, "columns") and isinstance(columns := fields.get("columns"), list):
        try:
            if all(
                x.keys() <= _PLAIN_COLUMN and type(x.get("strings", [])) is list for x in columns
            ):
                for column in columns:
                    message.columns.add(**column)
                del fields["columns"]
        except (AttributeError, TypeError, ValueError):  # such as for "NaN"
            del message.columns[:]
    if fields.keys() == {"model"} and hasattr(message, "model") and type(fields["model"]) is str:
        message.model = fields["model"]
    else:
        json_format.ParseDict(fields, message)


def _to_json(reply: Message) -> Json:
    if not isinstance(reply, pb.PredictResponse) or any(x.packed_numbers for x in reply.columns):
        return json_format.MessageToDict(reply)
    columns = [_column_json(column) for column in reply.columns]
    del reply.columns[:]
    return json_format.MessageToDict(reply) | {"columns": columns}


def _column_json(column: pb.Column) -> Json:
    if not (numbers := column.numbers[:]):
        return {"name": column.name, "strings": column.strings[:]}
    if math.isfinite(sum(numbers)):
        return {"name": column.name, "numbers": numbers}
    spelt = [x if math.isfinite(x) else _NOT_FINITE.get(x, "NaN") for x in numbers]
    return {"name": column.name, "numbers": spelt}


def _malformed(cause: object) -> Exception:
    problem = f"The request's JSON cannot be read: {cause!s:.300}"
    return refusal("INVALID_ARGUMENT", "MALFORMED_MESSAGE", problem)
