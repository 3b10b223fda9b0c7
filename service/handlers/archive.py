"""A stored version to and from the file that `proto.archive` describes."""

import io
import json
import zipfile
from typing import Any, NamedTuple

from ...proto import archive as packing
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
    """Closes `packed` once it has been read, to free its memory."""
    try:
        manifest, model, data = _read(packed)
    # zipfile raises a different error for nearly every field that can be wrong.
    except Exception as error:
        raise refusal(
            "INVALID_ARGUMENT",
            "INVALID_EXPORT",
            "This is not a complete file from `elver export`, or it is from a newer Elver. "
            "Export it again.",
        ) from error
    datasets.from_bytes(data.data)
    carried = {key: manifest[key] for key in _CARRIED}
    if manifest["version"]:
        carried["provenance"]["imported_from"] = f"{manifest['name']}:{manifest['version']}"
    details = Details(summary=read_model(model.data).summary, **carried)
    return Imported(manifest["name"], model, data, details)


def _read(packed: io.BytesIO) -> tuple[dict[str, Any], Blob, Blob]:
    with packed, zipfile.ZipFile(packed) as archive:
        # Nothing is compressed, so nothing unpacks to more than was uploaded.
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("compressed")
        manifest = json.loads(archive.read("manifest.json"))
        model, data = Blob.of(archive.read("model")), Blob.of(archive.read("data"))
    kinds = {"name": str, "version": int, **_CARRIED}
    sound = (
        manifest["format"] == packing.FORMAT
        and (manifest["checksum"], manifest["data_hash"]) == (model.checksum, data.checksum)
        and all(isinstance(manifest[key], kind) for key, kind in kinds.items())
        and all(isinstance(value, str) for value in manifest["tags"].values())
        and manifest["elver_version"].isprintable()
        and len(json.dumps(manifest, allow_nan=False, ensure_ascii=False).encode())
        <= _MANIFEST_BYTES
    )
    if not sound:
        raise ValueError("the manifest does not fit")
    return manifest, model, data
