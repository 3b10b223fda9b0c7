"""What a client raises, the same from a server and from an embedded registry."""

from ..proto import elver_pb2 as pb


class ElverError(Exception):
    """`code` is the name of a gRPC status code, and `reason` is finer and as stable."""

    def __init__(self, message: str, reason: str = "UNKNOWN", code: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.reason = reason
        self.code = code


class InvalidInput(ElverError):
    """The data, a name or a setting is wrong."""

    def __init__(
        self, message: str, reason: str = "INVALID_INPUT", code: str = "INVALID_ARGUMENT"
    ) -> None:
        super().__init__(message, reason, code)


class NotFound(ElverError):
    """There is no such model, version, alias or job."""


class Denied(ElverError):
    """The token is absent, wrong, revoked or too narrow."""


class Unavailable(ElverError):
    """The server or its database is away or overloaded. The same call may work later."""


_BY_CODE = {
    "INVALID_ARGUMENT": InvalidInput,
    "NOT_FOUND": NotFound,
    "UNAUTHENTICATED": Denied,
    "PERMISSION_DENIED": Denied,
    "UNAVAILABLE": Unavailable,
}
_BY_REASON = {"TOO_LARGE": InvalidInput, "OVERLOADED": Unavailable}


def from_status(code: str, reason: str, message: str) -> ElverError:
    return (_BY_REASON.get(reason) or _BY_CODE.get(code, ElverError))(message, reason, code)


def job_error(job: pb.Job) -> ElverError:
    """For a job that has finished without a version."""
    if job.state == "failed":
        return from_status(job.error.code, job.error.reason, job.error.message)
    again = " To run it again, give it a new request id." if job.request_id else ""
    return ElverError(f"Job {job.id} was cancelled.{again}", "JOB_CANCELLED", "CANCELLED")
