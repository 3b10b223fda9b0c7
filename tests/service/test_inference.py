"""The Open Inference Protocol, through NVIDIA's own client."""

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from .helpers import ROW, SURVEYS, fails

ARRAYS = {
    "a": SURVEYS["a"] * 3,
    "b": SURVEYS["b"].astype(np.float32),
    "noise": SURVEYS["noise"].astype(np.int16),
    "cover": np.array(SURVEYS["cover"].tolist(), object),
}


@pytest.fixture
def inference(served):
    with triton.InferenceServerClient(served.address) as client:
        yield client


def inputs_of(arrays):
    return [
        triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(
            array
        )
        for name, array in arrays.items()
    ]


def test_tritonclient_gets_the_same_predictions(served, inference):
    with served.connect() as client:
        ours, link = client.predict("eel", ARRAYS), client.predict("eel", ARRAYS, scale="link")
    result = inference.infer("eel", inputs_of(ARRAYS), request_id="7")
    np.testing.assert_array_equal(result.as_numpy("prediction"), ours.values)
    outside = [item.decode() for item in result.as_numpy("outside")]
    assert outside == ours.columns["outside"].tolist()
    assert "a" in outside
    assert (result.get_response().model_version, result.get_response().id) == ("1", "7")

    tall = inputs_of({name: array[:, None] for name, array in ARRAYS.items()})
    only = [triton.InferRequestedOutput("prediction")]
    result = inference.infer("eel", tall, "1", only, parameters={"scale": "link"})
    np.testing.assert_array_equal(result.as_numpy("prediction"), link.values)
    assert result.as_numpy("outside") is None


def test_readiness_and_metadata(inference):
    assert inference.is_server_live() and inference.is_server_ready()
    assert inference.get_server_metadata().name == "elver"
    assert [inference.is_model_ready("eel", version) for version in ("", "1", "2", "x")] == [
        True,
        True,
        False,
        False,
    ]
    metadata = inference.get_model_metadata("eel")
    assert [(tensor.name, tensor.datatype) for tensor in [*metadata.inputs, *metadata.outputs]] == [
        *[("a", "FP64"), ("b", "FP64"), ("noise", "FP64"), ("cover", "BYTES")],
        *[("prediction", "FP64"), ("outside", "BYTES"), ("missing", "FP64")],
    ]


def test_a_matrix_is_refused_because_columns_bind_by_name(inference):
    with pytest.raises(InferenceServerException, match="input of its own name"):
        inference.infer("eel", inputs_of({"x": np.zeros((3, 4))}))


def test_typed_contents_get_a_typed_reply_and_bad_tensors_are_named(served):
    def tensor(name, datatype="FP64", rows=1, **contents):
        return {"name": name, "datatype": datatype, "shape": [rows], "contents": contents}

    def infer(inputs, raw=()):
        request = service_pb2.ModelInferRequest(
            model_name="eel", inputs=inputs, raw_input_contents=raw
        )
        with grpc.insecure_channel(served.address) as channel:
            return service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request)

    numbers = [tensor(name, fp64_contents=ROW[name]) for name in ("a", "b", "noise")]
    reply = infer([*numbers, tensor("cover", "BYTES", bytes_contents=[b"bush"])])
    with served.connect() as client:
        assert reply.outputs[0].contents.fp64_contents == client.predict("eel", ROW).values.tolist()

    for given, raw in [
        (tensor("a", rows=2), bytes(8)),
        (tensor("a"), bytes(7)),
        (tensor("a", "BF16"), bytes(2)),
        (tensor("a", "BYTES"), b"\x09\0\0\0short"),
        (tensor("a", "BYTES"), b"\1\0\0\0\xff"),
    ]:
        with fails("INVALID_TABLE", "Input 'a'"):
            infer([given], [raw])
