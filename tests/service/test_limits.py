"""Requests past each limit, against a server that has little memory to spare."""

import itertools
import resource

import grpc
import numpy as np
import psutil
import pytest

from elver.client import connect
from elver.engine import limits
from elver.engine.data.table import Text
from elver.proto import elver_pb2 as pb
from tests.servers import Served

from .helpers import QUICK, ROW, SURVEYS, fails, stub_for, with_table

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
