"""A stored version to and from the file that `proto.archive` describes."""

import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...proto import archive as packing
from ...proto.provenance import Provenance
from ...proto.tables import CHUNK_BYTES
from ...registry.blobs import Blob
from ...registry.versions import Details, Version
from .. import datasets
from ..errors import refusal
from .cache import read_model

# What the manifest carries over, and the type that each must have.
_CARRIED = {"elver_version": str, "provenance": dict, "tags": dict, "description": str}
_MANIFEST_BYTES = 1 << 20


class Imported(NamedTuple):
    name: str
    model: Blob
    data: Blob
    details: Details


def pack(version: Version, model: bytes, data: bytes) -> bytes:
    carried = {key: getattr(version, key) for key in _CARRIED}
    return packing.pack(version.name, version.version, model, data, carried)


def unpack(packed: io.BytesIO) -> Imported:
    """The training data stays in `packed`, which must be open until that has been stored."""
    try:
        archive = zipfile.ZipFile(packed)
        manifest, model, data = _read(archive)
    # zipfile raises a different error for nearly every field that can be wrong.
    except Exception as error:
        raise refusal(
            "INVALID_ARGUMENT",
            "INVALID_EXPORT",
            "This is not a complete file from `elver export`, or it is from a newer Elver. "
            "Export it again.",
        ) from error
    with archive.open("data") as member:
        datasets.check(member)
    carried = {key: manifest[key] for key in _CARRIED}
    if manifest["version"]:
        ref = f"{manifest['name']}:{manifest['version']}"
        carried["provenance"] = Provenance.of(carried["provenance"]).with_(imported_from=ref)
    details = Details(summary=read_model(model).summary, **carried)
    return Imported(manifest["name"], Blob.of(model), data, details)


def _read(archive: zipfile.ZipFile) -> tuple[dict[str, Any], bytes, Blob]:
    def read_data() -> Iterator[bytes]:
        with archive.open("data") as member:
            while chunk := member.read(CHUNK_BYTES):
                yield chunk

    # Nothing is compressed, so nothing unpacks to more than was uploaded.
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("compressed")
    manifest = json.loads(archive.read("manifest.json"))
    model, data = archive.read("model"), Blob.reading(read_data)
    kinds = {"name": str, "version": int, **_CARRIED}
    sound = (
        manifest["format"] == packing.FORMAT
        and manifest["checksum"] == Blob.of(model).checksum
        and manifest["data_hash"] == data.checksum
        and all(isinstance(manifest[key], kind) for key, kind in kinds.items())
        and all(isinstance(value, str) for value in manifest["tags"].values())
        and manifest["elver_version"].isprintable()
        and len(json.dumps(manifest, allow_nan=False, ensure_ascii=False).encode())
        <= _MANIFEST_BYTES
    )
    if not sound:
        raise ValueError("the manifest does not fit")
    return manifest, model, data
