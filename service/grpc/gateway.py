"""What stands between gRPC and an RPC's method: access, admission, and errors as statuses."""

import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor

from ...engine.runtime.interruption import guard
from ..errors import caller_gone
from ..gate.admission import Ticket
from ..gate.gate import Gate
from ..gate.parsing import Parser
from ..handlers.calls import Caller, Clock, Rpc, first_of
from .polled import Poller
from .statuses import as_status

Context = grpc.ServicerContext
# Given a request, the context, and a function that sends a reply at any later time.
Subscribe = Callable[[Any, Context, Callable[[Any], None]], object]


@dataclass
class Gateway:
    """Takes every request as a stream, which is the same on the wire, so that no message is
    waited for or read before its call has been admitted."""

    _gate: Gate
    _poller: Poller

    def add(self, server: grpc.Server, service: ServiceDescriptor, rpcs: Mapping[str, Rpc]) -> None:
        handlers = {}
        for method in (x for x in service.methods if x.name in rpcs):
            rpc, parser = rpcs[method.name], Parser(method.input_type, self._gate.max_message)
            self._gate.metrics.expect_errors(method.name)
            if rpc.lane == "predict":
                self._poller.add(method, rpc, parser)
            else:
                handlers[method.name] = self._handler(method, rpc, parser)
        generic = grpc.method_handlers_generic_handler(service.full_name, handlers)
        server.add_generic_rpc_handlers([generic])

    def add_subscription(
        self, server: grpc.Server, method: MethodDescriptor, subscribe: Subscribe
    ) -> None:
        """For a call that needs no token and, once it has subscribed, no thread."""
        parser = Parser(method.input_type, self._gate.max_message)

        def start(received: Iterator[bytes], context: Context, send: Callable[[Any], None]) -> None:
            try:
                with self._gate.admission.ticket("probe", context) as ticket:
                    request = first_of(_Requests(received, parser, ticket))
                    ticket.rest()  # the first reply may have to wait for its reader
                    subscribe(request, context, send)
            except Exception as error:
                self._refuse(method.name, error, context)

        vars(start)["experimental_non_blocking"] = True  # as in gRPC's own health service
        behaviour: Any = start
        handler: grpc.RpcMethodHandler[Any, Any] = grpc.stream_stream_rpc_method_handler(
            behaviour, response_serializer=lambda reply: reply.SerializeToString()
        )
        service = method.containing_service.full_name
        generic = grpc.method_handlers_generic_handler(service, {method.name: handler})
        server.add_generic_rpc_handlers([generic])

    def _handler(
        self, method: MethodDescriptor, rpc: Rpc, parser: Parser
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        is_upload = method.client_streaming

        def start(received: Iterator[bytes], caller: Caller, ticket: Ticket) -> Any:
            requests = _Requests(received, parser, ticket)
            return rpc.handle(requests if is_upload else first_of(requests), caller)

        def reply_once(received: Iterator[bytes], context: Context) -> bytes:
            try:
                caller, ticket = self._gate.admit(rpc.scope, rpc.lane, context)
                guarded = guard.set(caller.check)
                with ticket:
                    reply: bytes = start(received, caller, ticket).SerializeToString()
                guard.reset(guarded)  # or the call is in a cycle, and waits for the collector
                return reply
            except Exception as error:
                self._refuse(method.name, error, context)

        def reply_in_turn(received: Iterator[bytes], context: Context) -> Iterator[bytes]:
            try:
                caller, ticket = self._gate.admit(rpc.scope, rpc.lane, context)
                guard.set(caller.check)  # gRPC gives each call context variables of its own
                with ticket:
                    for reply in start(received, caller, ticket):
                        data = reply.SerializeToString()
                        ticket.rest()
                        yield data
                        ticket.work()
            except Exception as error:
                self._refuse(method.name, error, context)

        if method.server_streaming:
            return grpc.stream_stream_rpc_method_handler(reply_in_turn)
        return grpc.stream_unary_rpc_method_handler(reply_once)

    def _refuse(self, name: str, error: Exception, context: Context) -> NoReturn:
        if isinstance(error, grpc.RpcError):
            traceback.clear_frames(error.__traceback__)
            error = caller_gone()
        context.abort_with_status(as_status(self._gate.failure(name, error, context)))


class _Requests(Iterator[Any]):
    """A call's messages. It holds no place while it waits for one, and none is kept here."""

    def __init__(self, received: Iterator[bytes], parser: Parser, ticket: Ticket) -> None:
        self._received, self._parser, self._ticket = received, parser, ticket
        self._is_first = True

    def __next__(self) -> Any:
        self._ticket.rest()
        data = next(self._received, None)
        if not self._is_first:  # the first is timed from the start of its call
            vars(self._ticket.clock).update(vars(Clock()))
        self._is_first = False
        self._ticket.work()
        if data is None:
            self._ticket.check_open()
            raise StopIteration
        return self._parser.parse(data, self._ticket.wait_to_decode)
