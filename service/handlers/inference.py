"""The Open Inference Protocol (KServe v2), as a translation to and from Elver's tables."""

import importlib.metadata
import itertools
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...engine.data.table import Column, Table, Text, row_count
from ...engine.errors import InvalidInput, InvalidTable
from ...engine.model.options import PLAIN, PredictOptions
from ...proto import tables
from ...proto.inference import message
from ...registry.errors import Missing
from .. import datasets
from . import uploads
from .cache import ModelCache
from .calls import Caller, rpc
from .predictions import Observer, Predictor

# Each numeric datatype's raw form, and its field in InferTensorContents.
_NUMERIC = {
    "BOOL": ("?", "bool_contents"),
    **{f"INT{bits}": (f"<i{bits // 8}", "int_contents") for bits in (8, 16, 32)},
    **{f"UINT{bits}": (f"<u{bits // 8}", "uint_contents") for bits in (8, 16, 32)},
    "INT64": ("<i8", "int64_contents"),
    "UINT64": ("<u8", "uint64_contents"),
    "FP16": ("<f2", "fp32_contents"),
    "FP32": ("<f4", "fp32_contents"),
    "FP64": ("<f8", "fp64_contents"),
}


@dataclass
class Inference:
    _cache: ModelCache
    _observe: Observer
    _ready: threading.Event

    @rpc(None, "probe")
    def ServerLive(self, request: Any, caller: Caller) -> Any:
        return message("ServerLiveResponse", live=True)

    @rpc(None, "probe")
    def ServerReady(self, request: Any, caller: Caller) -> Any:
        return message("ServerReadyResponse", ready=self._ready.is_set())

    @rpc("predict", "predict")
    def ServerMetadata(self, request: Any, caller: Caller) -> Any:
        version = importlib.metadata.version("elver")
        return message("ServerMetadataResponse", name="elver", version=version)

    @rpc("predict", "predict")
    def ModelReady(self, request: Any, caller: Caller) -> Any:
        try:
            self._cache.get(_ref(request.name, request.version), caller)
        except Missing:
            return message("ModelReadyResponse", ready=False)
        return message("ModelReadyResponse", ready=True)

    @rpc("predict", "predict")
    def ModelMetadata(self, request: Any, caller: Caller) -> Any:
        loaded = self._cache.get(_ref(request.name, request.version), caller)
        model, nothing = loaded.model, np.empty(0)
        inputs = {name: name in model.summary.levels for name in model.summary.inputs}
        scored = model.predict(dict.fromkeys(model.inputs, nothing))
        outputs = {name: isinstance(column, Text) for name, column in scored.items()}
        return message(
            "ModelMetadataResponse",
            name=loaded.version.name,
            versions=[str(loaded.version.version)],
            platform="elver",
            inputs=[_tensor(name, is_text, -1) for name, is_text in inputs.items()],
            outputs=[_tensor(name, is_text, -1) for name, is_text in outputs.items()],
        )

    @rpc("predict", "predict")
    def ModelInfer(self, request: Any, caller: Caller) -> Any:
        loaded = self._cache.get(_ref(request.model_name, request.model_version), caller)
        scale = request.parameters["scale"].string_param
        predictor = Predictor(loaded, PredictOptions(scale=scale) if scale else PLAIN)
        output = predictor.predict_message(_table(request), caller)
        wanted = list(dict.fromkeys(asked.name for asked in request.outputs)) or list(output)
        if unknown := [name for name in wanted if name not in output]:
            raise InvalidInput(f"There is no output {unknown[0]!r:.80}, only {', '.join(output)}.")
        name, rows = loaded.version.name, row_count(output)
        response = message(
            "ModelInferResponse",
            model_name=name,
            model_version=str(loaded.version.version),
            id=request.id,
            parameters={"weak": {"bool_param": True}} if predictor.is_weak else {},
            outputs=[_tensor(key, isinstance(output[key], Text), rows) for key in wanted],
        )
        # Replies take the request's form: tritonclient sends and reads only raw contents.
        for tensor in response.outputs:
            column = output[tensor.name]
            if request.raw_input_contents:
                response.raw_output_contents.append(_raw(column))
            elif isinstance(column, Text):
                tensor.contents.bytes_contents.extend(map(str.encode, column.tolist()))
            else:
                tensor.contents.fp64_contents.extend(column.tolist())
        self._observe("ModelInfer", predictor, rows, caller)
        return response


def _ref(name: str, version: str) -> str:
    return f"{name}{':' if version.isdecimal() else '@'}{version}" if version else name


def _tensor(name: str, is_text: bool, rows: int) -> dict[str, Any]:
    return {"name": name, "datatype": "BYTES" if is_text else "FP64", "shape": [rows]}


def _table(request: Any) -> Table:
    raw = request.raw_input_contents
    datasets.check_width(len(request.inputs))
    if raw and len(raw) != len(request.inputs):
        raise InvalidTable("raw_input_contents needs one entry for each input.")
    texts = [tensor for tensor in request.inputs if tensor.datatype == "BYTES" and tensor.shape]
    uploads.check_items("strings", sum(max(tensor.shape[0], 0) for tensor in texts))
    table: dict[str, Column] = {}
    for index, tensor in enumerate(request.inputs):
        name, shape = tensor.name, tensor.shape[:3]
        if name in table or not shape or shape[1:] not in ([], [1]):
            raise InvalidTable(
                f"Input {name!r:.80} is repeated or has shape {shape}. Send each predictor once, "
                "as an input of its own name, with shape [rows] or [rows, 1]."
            )
        try:
            table[name] = _column(tensor, raw[index] if raw else None)
        except (KeyError, ValueError, OverflowError):
            raise InvalidTable(
                f"Input {name!r:.80} cannot be read as {tensor.datatype!r:.20}. "
                f"Send UTF-8 text as BYTES, or numbers as one of {', '.join(_NUMERIC)}."
            ) from None
        if len(table[name]) != math.prod(shape):
            raise InvalidTable(
                f"Input {name!r:.80} does not hold the {shape[0]:,} values it claims."
            )
    row_count(table)
    return table


def _column(tensor: Any, raw: bytes | None) -> Column:
    if tensor.datatype == "BYTES":
        items = tensor.contents.bytes_contents if raw is None else _items(raw)
        # One more than it claims is enough to refuse it.
        return Text.of(item.decode() for item in itertools.islice(items, tensor.shape[0] + 1))
    dtype, field = _NUMERIC[tensor.datatype]
    if raw is None:
        values = tables.as_array(getattr(tensor.contents, field), dtype)
    else:
        values = np.frombuffer(raw, dtype)
    numbers = values.astype(np.float64, copy=False)
    if values.dtype.kind in "iu" and (np.abs(numbers) >= tables.EXACT_INTEGERS).any():
        return Text.of(map(str, values.tolist()))
    return numbers


def _items(raw: bytes) -> Iterator[bytes]:
    """Raw BYTES are each preceded by their length, in four little-endian bytes."""
    end = 0
    while end < len(raw):
        start = end + 4
        end = start + int.from_bytes(raw[end:start], "little")
        if end > len(raw):
            raise ValueError("cut short")
        yield raw[start:end]


def _raw(column: Column) -> bytes:
    if not isinstance(column, Text):
        return column.astype("<f8", copy=False).tobytes()
    labels = map(str.encode, [*column.labels, ""])
    items = [len(label).to_bytes(4, "little") + label for label in labels]
    return b"".join([items[code] for code in column.codes.tolist()])
