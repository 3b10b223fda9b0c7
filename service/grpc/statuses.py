"""A failure as gRPC carries it."""

import grpc
from google.protobuf import any_pb2
from google.rpc import status_pb2
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

from ...proto import elver_pb2 as pb


def as_status(failure: pb.Failure) -> grpc.Status:
    detail = any_pb2.Any()
    detail.Pack(ErrorInfo(reason=failure.reason, domain="elver", metadata=failure.metadata))
    code = grpc.StatusCode[failure.code].value[0]
    message = status_pb2.Status(code=code, message=failure.message, details=[detail])
    status: grpc.Status = rpc_status.to_status(message)
    return status
