"""The Open Inference Protocol's REST form, as a translation to the messages of its gRPC form."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...engine.arrays import Json
from ...engine.errors import InvalidTable
from ...proto.inference import message
from ..errors import refusal
from ..handlers.calls import Caller, Rpc
from .routes import Reply, Request, Route, as_json, route, routes_of
from .rpcs import read_json

_MODEL = ("/v2/models/{name}", "/v2/models/{name}/versions/{version}")
_READY, _INFER = ([path + ending for path in _MODEL] for ending in ("/ready", "/infer"))


def inference_routes(rpcs: Mapping[str, Rpc], max_message: int) -> list[Route]:
    routes = routes_of(_Inference(rpcs))
    return [replace(x, max_body=max_message) if x.method == "POST" else x for x in routes]


class _Inference:
    def __init__(self, rpcs: Mapping[str, Rpc]) -> None:
        self._rpcs = rpcs

    @route("GET", "/v2/health/live", scope=None, lane="probe")
    def ServerLive(self, request: Request, caller: Caller) -> Reply:
        """Whether the server is running."""
        return as_json({"live": self._call("ServerLive", caller).live})

    @route("GET", "/v2/health/ready", scope=None, lane="probe")
    def ServerReady(self, request: Request, caller: Caller) -> Reply:
        """Whether the server is ready. The status is 503 until it is."""
        is_ready = self._call("ServerReady", caller).ready
        return as_json({"ready": is_ready})._replace(status=200 if is_ready else 503)

    @route("GET", "/v2", scope="predict", lane="predict")
    def ServerMetadata(self, request: Request, caller: Caller) -> Reply:
        """The server's name and version."""
        reply = self._call("ServerMetadata", caller)
        return as_json({"name": reply.name, "version": reply.version, "extensions": []})

    @route("GET", *_READY, scope="predict", lane="predict")
    def ModelReady(self, request: Request, caller: Caller) -> Reply:
        """Whether a model can predict. Its version is a number or an alias."""
        if not self._call("ModelReady", caller, **request.path).ready:
            raise refusal("NOT_FOUND", "MODEL_NOT_FOUND", "There is no such model or version.")
        return as_json({"name": request.path["name"], "ready": True})

    @route("GET", *_MODEL, scope="predict", lane="predict")
    def ModelMetadata(self, request: Request, caller: Caller) -> Reply:
        """A model's inputs and outputs."""
        reply = self._call("ModelMetadata", caller, **request.path)
        tensors = {key: [*map(_tensor, getattr(reply, key))] for key in ("inputs", "outputs")}
        about = {"name": reply.name, "versions": reply.versions[:], "platform": reply.platform}
        return as_json(about | tensors)

    @route("POST", *_INFER, scope="predict", lane="predict")
    def ModelInfer(self, request: Request, caller: Caller) -> Reply:
        """Predict. Each predictor is an input, in JSON or in Triton's binary form."""
        length = request.headers.get("inference-header-content-length", "")[:10]
        end = int(length) if length.isdecimal() else len(request.body)
        given = read_json(request, request.body[:end])
        names = {f"model_{key}": value for key, value in request.path.items()}
        try:
            asked = message("ModelInferRequest", **names, **_fields(given, request.body[end:]))
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            raise InvalidTable(
                "Each input needs a name, a datatype, a shape, and data of that type."
            ) from None
        reply = self._rpcs["ModelInfer"].handle(asked, caller)
        outputs = [_tensor(tensor) for tensor in reply.outputs]
        for output, raw in zip(outputs, reply.raw_output_contents, strict=False):
            output["parameters"] = {"binary_data_size": len(raw)}
        for output, tensor in zip(
            outputs, () if request.body[end:] else reply.outputs, strict=False
        ):
            output["data"] = _data(tensor.contents)
        answer = {"model_name": reply.model_name, "model_version": reply.model_version}
        answer |= {"id": reply.id} if reply.id else {}
        answer |= {"parameters": {"weak": True}} if reply.parameters else {}
        head = as_json(answer | {"outputs": outputs})
        if not reply.raw_output_contents:
            return head
        headers = {"inference-header-content-length": str(len(head.body))}
        body = b"".join([head.body, *reply.raw_output_contents])
        return Reply(body, "application/octet-stream", headers=headers)

    def _call(self, name: str, caller: Caller, /, **fields: str) -> Any:
        return self._rpcs[name].handle(message(f"{name}Request", **fields), caller)


def _fields(given: Json, binary: bytes) -> Json:
    """The fields of a request, whose inputs are all in its JSON, or all in the bytes after that."""
    inputs, raw, start = [], [], 0
    for tensor in given["inputs"]:
        inputs.append({key: tensor[key] for key in ("name", "datatype", "shape")})
        if binary:
            raw.append(binary[start : (start := start + tensor["parameters"]["binary_data_size"])])
        else:
            inputs[-1] |= _contents(tensor["datatype"], tensor["data"])
    scale = (given.get("parameters") or {}).get("scale", "")
    return {
        "id": given.get("id", ""),
        "inputs": inputs,
        "raw_input_contents": raw,
        "outputs": [{"name": output["name"]} for output in given.get("outputs") or ()],
        "parameters": {"scale": {"string_param": scale}},
    }


def _contents(datatype: str, values: list[Any]) -> Json:
    """Whatever its type, a number goes as a double or a long integer. JSON's null is missing."""
    if values and isinstance(values[0], list):
        values = [value for row in values for value in row]
    if datatype == "BYTES":
        return {"contents": {"bytes_contents": [(value or "").encode() for value in values]}}
    if datatype == "INT64" and None not in values:
        return {"contents": {"int64_contents": values}}
    numbers = [math.nan if value is None else value for value in values]
    return {"datatype": "FP64", "contents": {"fp64_contents": numbers}}


def _tensor(tensor: Any) -> Json:
    return {"name": tensor.name, "datatype": tensor.datatype, "shape": tensor.shape[:]}


def _data(contents: Any) -> list[Any]:
    numbers = [value if math.isfinite(value) else None for value in contents.fp64_contents]
    return numbers or [text.decode() for text in contents.bytes_contents]
