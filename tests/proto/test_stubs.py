import ast
import re
import subprocess
import tomllib
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from packaging.requirements import Requirement
from packaging.version import Version

from elver.proto import elver_pb2_grpc
from elver.proto.generate import HERE, generate
from tests.servers import program

ROOT = Path(__file__).parents[2]


def test_the_stubs_match_the_proto_files(tmp_path):
    generate(tmp_path)

    def schema(folder):
        """Not the whole file, which also names the version of its generator."""
        literal = re.search(r"AddSerializedFile\((.*)\)\n", (folder / "elver_pb2.py").read_text())
        return FileDescriptorProto.FromString(ast.literal_eval(literal[1]))

    def calls(folder):
        return set(re.findall(r"'/elver\.v1.*'", (folder / "elver_pb2_grpc.py").read_text()))

    advice = "run `python -m elver.proto.generate`"
    assert (schema(tmp_path), calls(tmp_path)) == (schema(HERE), calls(HERE)), advice
    descriptors = [(folder / "inference.binpb").read_bytes() for folder in (tmp_path, HERE)]
    assert descriptors[0] == descriptors[1], advice


def test_the_declared_floors_can_load_the_stubs():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    floors = {r.name: spec.version for r in map(Requirement, declared) for spec in r.specifier}
    generator = re.search(r"Protobuf Python Version: (\S+)", (HERE / "elver_pb2.py").read_text())
    assert Version(floors["protobuf"]) >= Version(generator[1])
    assert Version(floors["grpcio"]) >= Version(elver_pb2_grpc.GRPC_GENERATED_VERSION)


def test_buf_finds_no_fault():
    done = subprocess.run([program("buf"), "lint"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
