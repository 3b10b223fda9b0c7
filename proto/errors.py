"""Errors as they travel: a status code, a reason, a message, and their parts as metadata."""

import copy
import json

from ..engine.errors import Cell, ElverError
from . import elver_pb2 as pb

# gRPC replaces a status of more than 8 KiB. The text travels three times, once percent-encoded.
_PROBLEM_BYTES, _VALUES_BYTES = 800, 400


def as_failure(error: ElverError) -> pb.Failure:
    error, text = copy.copy(error), error.problem.encode(errors="replace")
    if len(text) > _PROBLEM_BYTES:  # the end says what to do next, so the middle goes
        text = text[: _PROBLEM_BYTES // 2] + b" ... " + text[-_PROBLEM_BYTES // 2 :]
    error.problem = text.decode(errors="ignore")
    if len(json.dumps(error.values)) > _VALUES_BYTES:
        error.values = {}
    parts = {"problem": error.problem}
    if error.advice:
        parts["settings"] = ",".join(error.settings)
        parts |= {"advice": error.advice, "values": json.dumps(error.values)}
    if error.at:
        parts |= {"column": error.at.column[:80], "row": str(error.at.row)}
    return pb.Failure(code=error.code, reason=error.reason, message=str(error), metadata=parts)


def from_failure(failure: pb.Failure, kind: type[ElverError] = ElverError) -> ElverError:
    parts = dict(failure.metadata)
    at = Cell(parts["column"], int(parts["row"])) if "row" in parts else None
    problem, values = parts.get("problem", failure.message), json.loads(parts.get("values", "{}"))
    error = kind(problem, parts.get("advice", ""), at=at, **values)
    return error.because(failure.reason, failure.code)
