"""The one place where an exception gets its status code and stable reason."""

import logging

from ..engine.errors import ElverError
from ..registry import errors as registry

log = logging.getLogger(__name__)

_REGISTRY_CODES = {
    registry.Invalid: "INVALID_ARGUMENT",
    registry.Missing: "NOT_FOUND",
    registry.Conflict: "FAILED_PRECONDITION",
    registry.Full: "RESOURCE_EXHAUSTED",
    registry.Damaged: "DATA_LOSS",
    registry.Unreachable: "UNAVAILABLE",
}


def refusal(code: str, reason: str, message: str) -> ElverError:
    return ElverError(message).because(reason, code)


def describe(error: Exception) -> ElverError:
    if isinstance(error, ElverError):
        return error
    for kind, code in _REGISTRY_CODES.items():
        if isinstance(error, kind):
            return refusal(code, error.reason, str(error))
    if isinstance(error, MemoryError):
        advice = "There is not enough memory. Use fewer rows, trees or refits."
        return refusal("RESOURCE_EXHAUSTED", "OUT_OF_MEMORY", advice)
    # An unforeseen error's own text may quote survey data.
    log.error("unexpected error", exc_info=error)
    return refusal(
        "INTERNAL",
        "INTERNAL",
        f"Elver failed unexpectedly ({type(error).__name__}). Please report it, with the "
        "server's log or, with no server, what the command prints under ELVER_DEBUG=1.",
    )


def too_large(message: str) -> ElverError:
    return refusal("RESOURCE_EXHAUSTED", "TOO_LARGE", message)


def caller_gone() -> ElverError:
    return refusal("CANCELLED", "CALLER_GONE", "The call was cancelled or timed out.")
