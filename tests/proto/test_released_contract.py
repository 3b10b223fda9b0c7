"""Programs built on a released contract keep working."""

from pathlib import Path

import grpc_tools
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_tools import protoc

from elver.proto import elver_pb2 as pb

RELEASED = Path(__file__).parents[1] / "releases/0.1.0"


def test_the_released_messages_and_methods_are_unchanged(tmp_path):
    standard, output = Path(grpc_tools.__file__).with_name("_proto"), tmp_path / "released"
    assert not protoc.main(["", f"-I{RELEASED}", f"-I{standard}", f"-o{output}", "elver.proto"])
    (then,) = FileDescriptorSet.FromString(output.read_bytes()).file
    now = FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)

    def parts(file):
        methods = {
            (m.name, m.input_type, m.output_type, m.client_streaming, m.server_streaming)
            for m in file.service[0].method
        }
        fields = {
            (m.name, f.name, f.number, f.type, f.type_name, f.label)
            for m in file.message_type
            for f in m.field
        }
        return methods | fields

    assert parts(then) <= parts(now)
