"""The one place where an exception becomes a status code, a stable reason and a message."""

import logging

from ..engine.errors import DamagedModelError, InputError, NoSkillError
from ..proto.tables import TableError
from ..registry import errors as registry

log = logging.getLogger(__name__)

# gRPC replaces a status of more than 8 KiB. The text travels twice, and is percent-encoded.
_MESSAGE_BYTES = 1_500


class Refusal(Exception):
    """`code` is the name of a gRPC status code."""

    def __init__(self, code: str, reason: str, message: str) -> None:
        text = message.encode(errors="replace")
        if len(text) > _MESSAGE_BYTES:  # the end says what to do next, so the middle goes
            half = _MESSAGE_BYTES // 2
            text = text[:half] + b" ... " + text[-half:]
        self.code, self.reason, self.message = code, reason, text.decode(errors="ignore")
        super().__init__(self.message)


_REGISTRY_CODES = {
    registry.Invalid: "INVALID_ARGUMENT",
    registry.Missing: "NOT_FOUND",
    registry.Conflict: "FAILED_PRECONDITION",
    registry.Full: "RESOURCE_EXHAUSTED",
    registry.Damaged: "DATA_LOSS",
    registry.Unreachable: "UNAVAILABLE",
}
_OTHERS = {
    InputError: ("INVALID_ARGUMENT", "INVALID_INPUT"),
    TableError: ("INVALID_ARGUMENT", "INVALID_TABLE"),
    NoSkillError: ("FAILED_PRECONDITION", "NO_SKILL"),
    DamagedModelError: ("DATA_LOSS", "DAMAGED"),
}


def describe(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    for kind, code in _REGISTRY_CODES.items():
        if isinstance(error, kind):
            return Refusal(code, error.reason, str(error))
    for other, (code, reason) in _OTHERS.items():
        if isinstance(error, other):
            return Refusal(code, reason, str(error))
    if isinstance(error, MemoryError):
        advice = "There is not enough memory. Use fewer rows, trees or refits."
        return Refusal("RESOURCE_EXHAUSTED", "OUT_OF_MEMORY", advice)
    # An unforeseen error's own text may quote survey data.
    log.error("unexpected error", exc_info=error)
    return Refusal(
        "INTERNAL",
        "INTERNAL",
        f"Elver failed unexpectedly ({type(error).__name__}). Please report it, with the "
        "server's log or, with no server, what the command prints under ELVER_DEBUG=1.",
    )


def too_large(message: str) -> Refusal:
    return Refusal("RESOURCE_EXHAUSTED", "TOO_LARGE", message)
