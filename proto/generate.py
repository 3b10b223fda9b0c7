"""Writes the stubs from the .proto files: `python -m elver.proto.generate`."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
KINDS = ("python", "grpc_python", "mypy", "mypy_grpc")


def generate(folder: Path) -> None:
    # The folder is given the name it installs under, which the stubs import each other by.
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path=elver/proto={HERE}"]
    plugins = {**os.environ, "PATH": sysconfig.get_path("scripts")}
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [f"--{kind}_out={scratch}" for kind in KINDS]
        subprocess.run([*protoc, *outputs, "elver/proto/elver.proto"], check=True, env=plugins)
        shutil.copytree(Path(scratch, "elver", "proto"), folder, dirs_exist_ok=True)
    descriptors = f"--descriptor_set_out={folder / 'inference.binpb'}"
    subprocess.run([*protoc, descriptors, "elver/proto/inference.proto"], check=True)


if __name__ == "__main__":
    generate(HERE)
