"""Lets a call in, and turns what goes wrong into a failure that is counted and logged."""

import logging
import traceback
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from ...proto import elver_pb2 as pb
from ...proto.errors import as_failure
from ..errors import describe, refusal
from ..handlers.calls import Caller, LaneName, Scope
from .access import ANONYMOUS, Access
from .admission import Admission, Context, Ticket
from .metrics import Metrics

log = logging.getLogger(__name__)

# To hand a prediction of this size to another thread takes longer than to answer it.
SMALL_BYTES = 32 << 10


@dataclass(frozen=True)
class Gate:
    access: Access
    metrics: Metrics
    admission: Admission
    max_message: int

    def admit(self, scope: Scope | None, lane: LaneName, context: Context) -> tuple[Caller, Ticket]:
        """Raise unless the caller has `scope`. The call begins when it enters its ticket."""
        ticket, name, held = self.admission.ticket(lane, context), ANONYMOUS, "admin"
        if scope and not self.access.is_open:
            token = self.access.identify(context.invocation_metadata())
            name, held = token.name, token.scope
        caller = Caller(
            name, context.is_active, ticket.standing_aside, ticket.hold, held, ticket.clock
        )
        caller.require(scope or "predict")
        return caller, ticket

    def failure(self, name: str, error: Exception, context: Context) -> pb.Failure:
        # gRPC keeps some errors in a cycle, and with them whatever their frames had received.
        traceback.clear_frames(error.__traceback__)
        if isinstance(error, DecodeError):
            advice = "The message cannot be parsed. Generate the client from this server's .proto."
            error = refusal("INVALID_ARGUMENT", "MALFORMED_MESSAGE", advice)
        failure = as_failure(describe(error))
        self.metrics.count_error(name, failure.code)
        if failure.reason not in ("OVERLOADED", "CALLER_GONE"):  # these come in floods
            # Not the message, which may quote a survey value.
            about = {"rpc": name, "code": failure.code, "reason": failure.reason}
            log.info("call refused", extra={**about, "peer": context.peer()})
        return failure
