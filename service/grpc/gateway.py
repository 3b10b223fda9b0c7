"""What stands between gRPC and an RPC's method: access, admission, and errors as statuses."""

import logging
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import grpc
from google.protobuf import any_pb2
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from ...proto.errors import as_failure
from ..errors import describe, refusal
from ..handlers.calls import Caller, Lane, Rpc, first_of
from .access import ANONYMOUS, Access
from .metrics import Metrics
from .parsing import parser

log = logging.getLogger(__name__)

Context = grpc.ServicerContext


class Gateway:
    def __init__(self, access: Access, metrics: Metrics, lanes: Mapping[Lane, int]) -> None:
        self._access = access
        self._metrics = metrics
        # A place is taken by popping and given back by appending. Both are atomic, and far
        # quicker than a semaphore.
        self._places = {lane: deque([None] * size) for lane, size in lanes.items()}

    def add(self, server: grpc.Server, service: ServiceDescriptor, rpcs: Mapping[str, Rpc]) -> None:
        handlers = {m.name: self._handler(m, rpcs[m.name]) for m in service.methods}
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service.full_name, handlers)]
        )

    def _handler(self, method: MethodDescriptor, rpc: Rpc) -> "grpc.RpcMethodHandler[Any, Any]":
        """Takes every request as a stream, which is the same on the wire, so that a call is
        refused before its message is read."""
        parse = parser(method.input_type)
        places, is_upload = self._places[rpc.lane], method.client_streaming
        self._metrics.expect_errors(method.name)

        def start(received: Iterator[bytes], caller: Caller) -> Any:
            if is_upload:
                return rpc.handle(map(parse, received), caller)
            return rpc.handle(parse(first_of(received)), caller)

        def reply_once(received: Iterator[bytes], context: Context) -> bytes:
            try:
                caller = self._admit(rpc, context)
                try:
                    reply: bytes = start(received, caller).SerializeToString()
                    return reply
                finally:
                    places.append(None)
            except Exception as error:
                self._refuse(method.name, error, context)

        def reply_in_turn(received: Iterator[bytes], context: Context) -> Iterator[bytes]:
            try:
                caller = self._admit(rpc, context)
                try:
                    for reply in start(received, caller):
                        yield reply.SerializeToString()
                finally:
                    places.append(None)
            except Exception as error:
                self._refuse(method.name, error, context)

        if method.server_streaming:
            return grpc.stream_stream_rpc_method_handler(reply_in_turn)
        return grpc.stream_unary_rpc_method_handler(reply_once)

    def _admit(self, rpc: Rpc, context: Context) -> Caller:
        name = ANONYMOUS
        if rpc.scope and not self._access.is_open:
            name = self._access.identify(context.invocation_metadata(), rpc.scope)
        try:
            self._places[rpc.lane].pop()
        except IndexError:
            advice = "The server is at its limit of calls at once. Try again shortly."
            raise refusal("RESOURCE_EXHAUSTED", "OVERLOADED", advice) from None
        return Caller(name, context.is_active)

    def _refuse(self, name: str, error: Exception, context: Context) -> NoReturn:
        if isinstance(error, grpc.RpcError):
            error = refusal("CANCELLED", "CALLER_GONE", "The call was cancelled or timed out.")
        elif isinstance(error, DecodeError):
            advice = "The message cannot be parsed. Generate the client from this server's .proto."
            error = refusal("INVALID_ARGUMENT", "MALFORMED_MESSAGE", advice)
        failure = as_failure(describe(error))
        self._metrics.count_error(name, failure.code)
        if failure.reason not in ("OVERLOADED", "CALLER_GONE"):  # these come in floods
            # Not the message, which may quote a survey value.
            about = {"rpc": name, "code": failure.code, "reason": failure.reason}
            log.info("call refused", extra={**about, "peer": context.peer()})
        detail = any_pb2.Any()
        detail.Pack(
            error_details_pb2.ErrorInfo(
                reason=failure.reason, domain="elver", metadata=failure.metadata
            )
        )
        code = grpc.StatusCode[failure.code].value[0]
        status = status_pb2.Status(code=code, message=failure.message, details=[detail])
        context.abort_with_status(rpc_status.to_status(status))
