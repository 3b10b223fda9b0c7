"""What a client raises, the same from a server and from an embedded registry."""

from ..engine.errors import ElverError, InvalidInput, NoSkillError
from ..proto import elver_pb2 as pb
from ..proto.errors import from_failure


class NotFound(ElverError):
    """There is no such model, version, alias or job."""


class Denied(ElverError):
    """The token is absent, wrong, revoked or too narrow."""


class Unavailable(ElverError):
    """The server or its database is away or overloaded. The same call may work later."""


class WeakModelWarning(UserWarning):
    """The version that predicted did no better than chance on held-out sites."""


_BY_CODE: dict[str, type[ElverError]] = {
    "INVALID_ARGUMENT": InvalidInput,
    "NOT_FOUND": NotFound,
    "UNAUTHENTICATED": Denied,
    "PERMISSION_DENIED": Denied,
    "UNAVAILABLE": Unavailable,
}
_BY_REASON = {"TOO_LARGE": InvalidInput, "OVERLOADED": Unavailable, "NO_SKILL": NoSkillError}


def client_error(failure: pb.Failure) -> ElverError:
    kind = _BY_REASON.get(failure.reason) or _BY_CODE.get(failure.code, ElverError)
    return from_failure(failure, kind)


def job_error(job: pb.Job) -> ElverError:
    """For a job that has finished without a version."""
    if job.state == "failed":
        return client_error(job.error)
    again = " To run it again, give it a new request id." if job.request_id else ""
    return ElverError(f"Job {job.id} was cancelled.{again}").because("JOB_CANCELLED", "CANCELLED")
