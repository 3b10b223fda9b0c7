"""The Open Inference Protocol's messages.

They live in a pool of their own, because tritonclient, KServe and MLServer each put a package
called `inference` in the default one, and two copies there clash.
"""

from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_DESCRIPTORS = resources.files(__package__).joinpath("inference.binpb").read_bytes()

FILE = descriptor_pb2.FileDescriptorSet.FromString(_DESCRIPTORS).file[0]
_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(FILE)
SERVICE = _POOL.FindServiceByName("inference.GRPCInferenceService")


def message(name: str, /, **fields: Any) -> Any:
    descriptor = _POOL.FindMessageTypeByName(f"inference.{name}")
    return message_factory.GetMessageClass(descriptor)(**fields)
