"""Models as bytes: JSON and arrays, never pickle.

The layout is a magic word, the format number, the length of the JSON and of the whole body, the
body compressed with zlib, and a SHA-256 of all that. The body is the JSON and then the arrays,
little-endian. An array is written as the first byte of every item, then the second, and so on,
which compresses far better.

Loading checks every index, since compiled code will trust it.
"""

import dataclasses
import hashlib
import json
import math
import struct
import zlib
from typing import Any, cast

import numpy as np

from . import limits
from .additive.draws import Draws
from .additive.terms import Additive
from .data.families import FAMILIES
from .data.schema import Schema, Variable
from .errors import DamagedModelError, InvalidInput
from .kinds.average.scorers import Adapted, Average
from .kinds.calibration import Calibrated
from .kinds.hurdle import Constant, Hurdle
from .model.bounds import Bounds
from .model.model import Model
from .model.scorer import Scorer, require
from .model.summary import Summary
from .trees.nodes import NODE, Trees
from .trees.packed import PACKED_NODE, PackedTrees
from .trees.scorers import AveragedTrees, BoostedTrees

# Earlier formats keep trees unpacked. Format 2 lacks held values; 1, bounds and calibration too.
FORMAT = 3
_MAGIC = b"ELVERMDL"
_HEADER = struct.Struct("<8sIQQ")
_DIGEST_SIZE = 32
_MOST_BYTES = 2 * limits.MAX_MODEL_NODES * NODE.itemsize
_DTYPES: dict[str, np.dtype[Any]] = {
    "f8": np.dtype("<f8"),
    "i4": np.dtype("<i4"),
    "u2": np.dtype("<u2"),
    "u1": np.dtype("u1"),
    "node": NODE,
    "packed": PACKED_NODE,
}
# The format's own names: a tag for each class, and a key for each of its fields in turn. These
# never change, so classes and fields can be renamed. A new field goes last, with a default.
_STORED: dict[str, tuple[type, str]] = {
    "Model": (
        Model,
        "schema scorer summary references held_out replicates bounds held_out_by_id draws catch",
    ),
    "Draws": (Draws, "shape predictors coefficients"),
    "Bounds": (Bounds, "error unit offset knots curve_errors"),
    "Schema": (Schema, "predictors response offset exact"),
    "Variable": (Variable, "name levels low high nodata held years"),
    "Trees": (Trees, "nodes starts level_sets"),
    "PackedTrees": (PackedTrees, "nodes weights starts level_sets unit"),
    "BoostedTrees": (BoostedTrees, "family trees constant"),
    "AveragedTrees": (AveragedTrees, "family trees"),
    "Additive": (Additive, "family constant starts knots coefficients extend"),
    "Constant": (Constant, "family value"),
    "Hurdle": (Hurdle, "family presence abundance least"),
    "Average": (Average, "family members weights vote"),
    "Adapted": (Adapted, "family inner predictors recodings"),
    "Calibrated": (Calibrated, "family inner intercept slope"),
}
_TAGS = {cls: tag for tag, (cls, _) in _STORED.items()}


def _field_names(tag: str) -> dict[str, str]:
    """Today's name for each stored key."""
    cls, keys = _STORED[tag]
    names = (field.name for field in dataclasses.fields(cls))
    return dict(zip(keys.split(), names, strict=True))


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
        if tag := _TAGS.get(type(value)):
            names = _field_names(tag).items()
            return {"record": tag, "fields": {k: describe(getattr(value, n)) for k, n in names}}
        return [describe(item) for item in value] if isinstance(value, tuple) else {"json": value}

    text = json.dumps(describe(model), allow_nan=False).encode()
    if len(text) + size > _MOST_BYTES:
        raise InvalidInput(
            f"The model is over {_MOST_BYTES >> 20} MiB. Use fewer or smaller trees."
        )
    header = _HEADER.pack(_MAGIC, FORMAT, len(text), len(text) + size)
    content = header + zlib.compress(b"".join([text, *blocks]), 1)
    return content + hashlib.sha256(content).digest()


def loads(data: bytes) -> Model:
    content = memoryview(data)[:-_DIGEST_SIZE]
    require(len(content) > _HEADER.size and data.startswith(_MAGIC), "it is not an Elver model")
    _, number, text_size, body_size = _HEADER.unpack_from(content)
    require(hashlib.sha256(content).digest() == data[-_DIGEST_SIZE:], "its checksum is wrong")
    if not 1 <= number <= FORMAT:
        raise DamagedModelError(
            f"The model is in format {number}, and this Elver reads up to {FORMAT}. Upgrade Elver."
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
        size = dtype.itemsize * math.prod(shape)
        raw = np.frombuffer(arrays, np.uint8, size, description["start"])
        return raw.reshape(dtype.itemsize, -1).T.flatten().view(dtype).reshape(shape)
    if "record" in description:
        tag, names = description["record"], _field_names(description["record"])
        fields = {names[key]: _build(item, arrays) for key, item in description["fields"].items()}
        if tag == "Model":
            fields["summary"] = Summary.of(fields["summary"])
        record = _STORED[tag][0](**fields)
        require(not isinstance(record, Scorer) or record.family in FAMILIES, "no such family")
        return PackedTrees.of(record) if tag == "Trees" else record
    require(not isinstance(description["json"], list), "a list is astray")
    return description["json"]


def _check(model: Model) -> None:
    schema = model.schema
    require(isinstance(model, Model) and isinstance(schema, Schema), "it is not a model")
    for variable in (*schema.predictors, schema.response, schema.offset or schema.response):
        texts = (variable.name, *variable.levels, *variable.nodata, variable.held or "")
        sound = all(isinstance(text, str) for text in texts)
        require(sound and variable.low <= variable.high, "a column's description is wrong")
    require(len(model.references) == len(schema.predictors) > 0, "its predictors do not match")
    held_out = [values for values in (model.held_out, model.held_out_by_id) if values is not None]
    for values in (*model.references, *held_out):
        require(values.dtype == np.float64 and values.ndim == 1, "an array has the wrong type")
    for scorer in (model.scorer, *model.replicates):
        require(isinstance(scorer, Scorer), "it has no fitted function")
        scorer.check(schema.level_counts)
    if model.bounds is not None:
        require(isinstance(model.bounds, Bounds), "its bounds are wrong")
        model.bounds.check(schema.level_counts)
    if model.draws is not None:
        require(isinstance(model.draws, Draws), "its draws are wrong")
        cast(Draws, model.draws).check(schema.level_counts)
    if model.catch is not None:
        _check(model.catch)
    summary = model.summary
    described = summary.predictors == schema.names and summary.family == model.scorer.family
    require(described and summary.settings.response, "its summary is wrong")
