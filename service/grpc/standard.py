"""gRPC's health and reflection services, admitted like any other although they need no token."""

from collections.abc import Iterator, Sequence
from typing import Any

import grpc
from google.protobuf import descriptor_pool, duration_pb2, empty_pb2, struct_pb2, timestamp_pb2
from google.rpc import error_details_pb2
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from ...proto import elver_pb2, inference
from ..errors import refusal
from ..handlers.calls import Caller, rpc, rpcs_of
from .gateway import Gateway

_HEALTH = health_pb2.DESCRIPTOR.services_by_name["Health"]
_REFLECTION = reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"]
_Status = health_pb2.HealthCheckResponse


class StandardServices:
    def __init__(self, names: Sequence[str]) -> None:
        """`names` are the server's own services. All have the same health."""
        self._checked = ("", *names)
        self._watchers = health.HealthServicer()
        listed = [*names, _HEALTH.full_name, _REFLECTION.full_name]
        self._reflection = reflection.ReflectionServicer(listed, _schema())
        self.set_serving(False)

    def add_to(self, server: grpc.Server, gateway: Gateway) -> None:
        for service in (_HEALTH, _REFLECTION):
            gateway.add(server, service, rpcs_of(self))
        gateway.add_subscription(server, _HEALTH.methods_by_name["Watch"], self._watchers.Watch)

    def set_serving(self, is_serving: bool) -> None:
        self._status = _Status.SERVING if is_serving else _Status.NOT_SERVING
        for name in self._checked:
            self._watchers.set(name, self._status)

    @rpc(None, "probe")
    def Check(self, request: Any, caller: Caller) -> Any:
        # Not the library's, which shares a lock with watchers who may be slow to read.
        if request.service not in self._checked:
            raise refusal("NOT_FOUND", "SERVICE_NOT_FOUND", "Leave `service` empty.")
        return _Status(status=self._status)

    @rpc(None, "reflection")
    def ServerReflectionInfo(self, requests: Iterator[Any], caller: Caller) -> Any:
        return self._reflection.ServerReflectionInfo(requests, None)


def _schema() -> descriptor_pool.DescriptorPool:
    """The default pool cannot hold our copy of the inference protocol."""
    pool = descriptor_pool.DescriptorPool()
    pool.Add(inference.FILE)
    standard = (duration_pb2, empty_pb2, struct_pb2, timestamp_pb2, error_details_pb2)
    for module in (*standard, elver_pb2, health_pb2, reflection_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    return pool
