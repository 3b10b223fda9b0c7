"""Models as bytes: JSON and arrays, never pickle.

The layout is a magic word, the format number, the length of the JSON and of the whole body, the
body compressed with zlib, and a SHA-256 of all that. The body is the JSON and then the arrays,
little-endian. An array is written as the first byte of every item, then the second, and so on,
which compresses far better.
"""

import dataclasses
import hashlib
import json
import math
import struct
import zlib
from typing import Any

import numpy as np

from . import (
    kinds,  # noqa: F401 (defines every scorer)
    limits,
)
from .errors import DamagedModelError, InputError
from .families import FAMILIES
from .model import Model
from .schema import Schema, Variable
from .scorer import Scorer, require
from .trees.nodes import NODE, Trees

FORMAT = 1
_MAGIC = b"ELVERMDL"
_HEADER = struct.Struct("<8sIQQ")
_DIGEST_SIZE = 32
_MOST_BYTES = 2 * limits.MAX_MODEL_NODES * NODE.itemsize
_DTYPES: dict[str, np.dtype[Any]] = {
    "f8": np.dtype("<f8"),
    "i4": np.dtype("<i4"),
    "u1": np.dtype("u1"),
    "node": NODE,
}
_RECORDS = {cls.__name__: cls for cls in (Model, Schema, Variable, Trees)} | Scorer.by_name


def dumps(model: Model) -> bytes:
    blocks: list[bytes] = []
    size = 0

    def describe(value: Any) -> Any:
        nonlocal size
        if isinstance(value, np.ndarray):
            dtype = next(name for name, known in _DTYPES.items() if known == value.dtype)
            start = size
            blocks.append(value.ravel().view(np.uint8).reshape(-1, value.itemsize).T.tobytes())
            size += value.nbytes
            return {"array": dtype, "shape": value.shape, "start": start}
        if dataclasses.is_dataclass(value):
            fields = {f.name: describe(getattr(value, f.name)) for f in dataclasses.fields(value)}
            return {"record": type(value).__name__, "fields": fields}
        return [describe(item) for item in value] if isinstance(value, tuple) else {"json": value}

    text = json.dumps(describe(model), allow_nan=False).encode()
    if len(text) + size > _MOST_BYTES:
        raise InputError(f"The model is over {_MOST_BYTES >> 20} MiB. Use fewer or smaller trees.")
    header = _HEADER.pack(_MAGIC, FORMAT, len(text), len(text) + size)
    content = header + zlib.compress(b"".join([text, *blocks]), 1)
    return content + hashlib.sha256(content).digest()


def loads(data: bytes) -> Model:
    content = memoryview(data)[:-_DIGEST_SIZE]
    require(len(content) > _HEADER.size and data.startswith(_MAGIC), "it is not an Elver model")
    _, number, text_size, body_size = _HEADER.unpack_from(content)
    require(hashlib.sha256(content).digest() == data[-_DIGEST_SIZE:], "its checksum is wrong")
    if number != FORMAT:
        raise DamagedModelError(
            f"The model is in format {number}, and this Elver reads {FORMAT}. Upgrade Elver."
        )
    require(0 < body_size <= _MOST_BYTES, "its size is wrong")
    try:
        body = zlib.decompressobj().decompress(content[_HEADER.size :], body_size)
        description = json.loads(body[:text_size], parse_constant=lambda _: require(0, "a NaN"))
        model: Model = _build(description, memoryview(body)[text_size:])
        _check(model)
    except (
        zlib.error,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise DamagedModelError(
            "The model is damaged: its parts do not fit together. Restore it from a backup."
        ) from error
    return model


def _build(description: Any, arrays: memoryview) -> Any:
    if isinstance(description, list):
        return tuple(_build(item, arrays) for item in description)
    if "array" in description:
        dtype, shape = _DTYPES[description["array"]], description["shape"]
        raw = np.frombuffer(
            arrays, np.uint8, dtype.itemsize * math.prod(shape), description["start"]
        )
        return raw.reshape(dtype.itemsize, -1).T.flatten().view(dtype).reshape(shape)
    if "record" in description:
        fields = {name: _build(item, arrays) for name, item in description["fields"].items()}
        record = _RECORDS[description["record"]](**fields)
        require(not isinstance(record, Scorer) or record.family in FAMILIES, "no such family")
        return record
    require(not isinstance(description["json"], list), "a list is astray")
    return description["json"]


def _check(model: Model) -> None:
    schema = model.schema
    require(isinstance(model, Model) and isinstance(schema, Schema), "it is not a model")
    for variable in (*schema.predictors, schema.response, schema.offset or schema.response):
        texts = (variable.name, *variable.levels, *variable.nodata)
        sound = all(isinstance(text, str) for text in texts)
        require(sound and variable.low <= variable.high, "a column's description is wrong")
    require(len(model.references) == len(schema.predictors) > 0, "its predictors do not match")
    held_out = () if model.held_out is None else (model.held_out,)
    for values in (*model.references, *held_out):
        require(values.dtype == np.float64 and values.ndim == 1, "an array has the wrong type")
    for scorer in (model.scorer, *model.replicates):
        require(isinstance(scorer, Scorer), "it has no fitted function")
        scorer.check(schema.level_counts)
    summary = model.summary
    described = summary["predictors"] == schema.names and summary["family"] == model.scorer.family
    require(described and 0 < summary["settings"]["interval"] <= 100, "its summary is wrong")
    require(isinstance(summary["thresholds"] or {}, dict), "its thresholds are wrong")
