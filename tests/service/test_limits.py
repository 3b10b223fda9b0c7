"""Requests past each limit, against a server that has little memory to spare."""

import itertools
import resource

import grpc
import numpy as np
import psutil
import pytest
from google.protobuf import wrappers_pb2
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

from elver.client import connect, to_columns
from elver.engine import limits
from elver.engine.data.table import Text
from elver.proto import elver_pb2 as pb
from elver.proto import inference
from elver.service.gate import wire
from elver.service.gate.parsing import Parser
from tests.servers import Served

from .helpers import QUICK, ROW, SURVEYS, fails, in_process, stub_for, values_of, with_table

SPARE_BYTES = 400 << 20


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    flags = ("--workers", 0, "--max-upload-mb", 40, "--max-queued", 1)
    with Served(tmp_path_factory.mktemp("capped"), None, *flags) as server:
        with connect(server.registry) as local:
            local.train("eel", SURVEYS, **QUICK)
        process = psutil.Process(server.process.pid)
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + SPARE_BYTES,) * 2)
        yield server


@pytest.fixture
def stub(capped):
    with stub_for(capped) as stub:
        yield stub
    with capped.connect() as client:
        assert client.predict("eel", ROW).version == 1
        assert list(client.jobs("refused")) == []


def training(table=SURVEYS, total_rows=None, **settings):
    request = pb.TrainRequest(name="refused", settings=QUICK | settings, total_rows=total_rows)
    return with_table(request, table)


def test_too_many_rows_are_refused_before_they_are_sent(stub):
    with fails("INVALID_INPUT", f"{limits.MAX_TRAINING_ROWS:,} rows"):
        stub.Train(training(total_rows=limits.MAX_TRAINING_ROWS + 1))


@pytest.mark.parametrize("columns", [limits.MAX_COLUMNS + 1, 16_000_000])
def test_too_many_columns(capped, stub, columns):
    with grpc.insecure_channel(capped.address) as channel:
        for name in ("Train", "Predict"):
            with fails("INVALID_INPUT", "2,000 columns"):
                channel.unary_unary(f"/elver.v1.Elver/{name}")(b"\n\3eel" + b"\x12\0" * columns)


def test_options_are_bounded_and_a_large_malformed_message_is_refused(capped, stub):
    with fails("INVALID_INPUT", "256 KiB"):
        stub.Predict(pb.PredictRequest(model="eel", first_row=300, set={"a": [0] * 100_000}))
    with grpc.insecure_channel(capped.address) as channel, fails("MALFORMED_MESSAGE"):
        channel.unary_unary("/elver.v1.Elver/Predict")(b"\xff" * 1_000_000)


def test_too_many_levels(stub):
    classes = Text.of(f"class {i % (limits.MAX_LEVELS + 1)}" for i in range(9000))
    with fails("INVALID_INPUT", "1,024"):
        stub.Train(training({"cover": classes, "y": np.arange(9000.0) % 2}, categorical="cover"))


@pytest.mark.parametrize(
    "settings",
    [
        {"trees": limits.MAX_TREES + 1},
        {"tree_complexity": limits.MAX_TREE_COMPLEXITY + 1},
        {"folds": limits.MAX_FOLDS + 1},
        {"bootstrap": limits.MAX_BOOTSTRAP + 1},
        {"exclude": "x" * 300_000},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_settings_past_their_limits(stub, settings):
    with fails("INVALID_INPUT"):
        stub.Train(training(**settings))


def test_an_endless_upload_is_cut_off(stub):
    piece = training({"y": np.zeros(100_000)}, total_rows=limits.MAX_TRAINING_ROWS)
    with fails("TOO_LARGE", "--max-upload-mb"):
        stub.TrainStream(itertools.repeat(piece, 1000))
    with fails("TOO_LARGE", "--max-upload-mb"):
        stub.ImportVersion(itertools.repeat(pb.ImportRequest(data=bytes(1 << 20)), 1000))


def test_one_message_is_bounded(stub):
    call = stub.Train.future(training({"y": np.zeros(5_000_000)}))
    assert call.code().name == "RESOURCE_EXHAUSTED"


def test_set_cannot_multiply_a_small_request(stub):
    fixed = {"a": 1, "b": 1, "noise": 1}
    rows = {"cover": Text(np.zeros(4_000_001, np.int32), ["bush"])}
    with fails("TOO_LARGE", "4,000,000 rows"):
        stub.Predict(with_table(pb.PredictRequest(model="eel", set=fixed), rows))
    with fails("TOO_LARGE"):
        stub.Evaluate(iter([with_table(pb.EvaluateRequest(model="eel", set=fixed), rows)]))


def test_the_queue_is_bounded(capped):
    with capped.connect() as client:
        job = client.submit("queued", SURVEYS, **QUICK)
        with fails("QUEUE_FULL"):
            client.submit("queued", SURVEYS, **QUICK)
        assert capped.metric("elver_queue_depth") == 1
        client.cancel(job.id)


def field(number, payload):
    """A length-delimited field, as it is on the wire."""
    return bytes([number << 3 | 2]) + wrappers_pb2.BytesValue(value=payload).SerializeToString()[1:]


PREDICT, INFER = "elver.v1.Elver/Predict", "inference.GRPCInferenceService/ModelInfer"
# Each is a method, the fields that lead inwards, and the two bytes that are repeated there.
SWELLING = {
    "labels": (PREDICT, [2], b"\x32\0", "500,000 labels"),
    "strings": (PREDICT, [2], b"\x1a\0", "2,000,000 strings"),
    "extras": (PREDICT, [], b"\x32\0", "256 KiB"),
    "a tensor's parameters": (INFER, [5], b"\x22\0", "256 KiB"),
    "a tensor's shape": (INFER, [5, 3], b"\1\1", "256 KiB"),
    "a tensor's strings": (INFER, [5, 5], b"\x42\0", "2,000,000 strings"),
    "a tensor's integers": (INFER, [5, 5, 3], b"\1\1", "8,000,000 integers"),
}


@pytest.mark.parametrize("case", SWELLING)
def test_a_small_compressed_message_cannot_swell(capped, stub, case):
    method, path, item, limit = SWELLING[case]
    data = item * 8_000_000
    for number in reversed(path):
        data = field(number, data)
    with (
        grpc.insecure_channel(capped.address) as channel,
        pytest.raises(grpc.RpcError, match=limit),
    ):
        channel.unary_unary(f"/{method}")(b"\n\3eel" + data, compression=grpc.Compression.Gzip)


@pytest.mark.parametrize(("claimed", "cause"), [(1, "does not hold"), (7_000_000, "2,000,000")])
def test_raw_strings_are_bounded(capped, stub, claimed, cause):
    tensor = {"name": "cover", "datatype": "BYTES", "shape": [claimed]}
    request = inference.message(
        "ModelInferRequest",
        model_name="eel",
        inputs=[tensor],
        raw_input_contents=[bytes(28_000_000)],
    )
    with (
        grpc.insecure_channel(capped.address) as channel,
        pytest.raises(grpc.RpcError, match=cause),
    ):
        channel.unary_unary(f"/{INFER}")(request.SerializeToString())


def test_a_message_at_the_limits_is_scored(stub):
    rows = 200_000
    request = pb.PredictRequest(model="eel", packed=True, set={"b": -1, "noise": 0})
    request.columns.add(name="a", numbers=np.linspace(0, 1, rows).tolist())
    request.columns.add(name="cover", strings=["bush"] * rows)
    with_table(request, {"site": Text(np.zeros(rows, np.int32), list(map(str, range(500_000))))})
    last = with_table(pb.PredictRequest(model="eel"), to_columns(ROW | {"a": [1.0]}))
    assert values_of(stub.Predict(request))[-1] == values_of(stub.Predict(last))[0]


@given(
    st.lists(st.tuples(*[st.lists(st.text(max_size=200), max_size=5)] * 2), max_size=4), st.data()
)
def test_the_count_before_parsing_agrees_with_protobuf(columns, data):
    request = pb.TrainRequest(test_columns=[{"labels": a, "strings": b} for a, b in columns])
    sent, parser = request.SerializeToString(), Parser(pb.TrainRequest.DESCRIPTOR, 1 << 20)
    sent = sent[: data.draw(st.just(len(sent)) | st.integers(0, len(sent)))]
    try:
        parsed = pb.TrainRequest.FromString(sent).test_columns
    except DecodeError:
        with pytest.raises(DecodeError):
            parser.count(sent)
        return
    totals = parser.count(sent)
    assert totals[wire.COLUMNS] == len(parsed)
    assert totals[wire.LABELS] == sum(len(column.labels) for column in parsed)
    assert totals[wire.STRINGS] == sum(len(column.strings) for column in parsed)


def test_a_message_limit_beyond_grpcs_own_is_named(sqlite):
    with fails("INVALID_INPUT", "2 GiB.*2047"), in_process(sqlite, max_message_mb=2048):
        pass
    with in_process(sqlite, max_message_mb=2047) as server, connect(server.address) as client:
        assert client.list() == []
