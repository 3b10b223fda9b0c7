"""Compressed messages, which the server inflates itself, when it is the call's turn."""

import gzip
import zlib

import grpc
import numpy as np
import pytest
from google.protobuf.message import DecodeError
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2

from elver.proto import elver_pb2 as pb
from elver.proto import inference
from elver.service.gate import parsing
from tests.servers import eventually

from .helpers import fails, in_process, predict_request, stub_for, values_of, with_table
from .test_crowds import held_at

GZIP = grpc.Compression.Gzip


def zeros(size):
    return with_table(pb.PredictRequest(model="eel"), {"unused": np.zeros(size // 8)})


@pytest.mark.parametrize("compression", [GZIP, grpc.Compression.Deflate])
def test_a_compressed_call_gets_the_same_answer(local, sqlite, compression):
    request = predict_request()
    with in_process(sqlite) as server, stub_for(server) as stub:
        replies = [stub.Predict(request, compression=compression)]
        replies += stub.PredictStream(iter([request] * 2), compression=compression)
        plain = values_of(stub.Predict(request))
    np.testing.assert_array_equal([values_of(reply) for reply in replies], [plain] * 3)


def test_a_crowd_of_large_ones_is_inflated_two_at_a_time(local, sqlite, monkeypatch):
    request = zeros(5 << 20)
    with in_process(sqlite) as server, stub_for(server) as stub:
        stub.Predict(predict_request())
        lane = server._admission._lanes["predict"]
        with held_at(monkeypatch, parsing.Parser, "count") as inflated:
            calls = [stub.Predict.future(request, compression=GZIP) for _ in range(5)]
            eventually(lambda: len(inflated) >= 2 and lane.aside.qsize() <= lane.size.aside - 3)
            assert len(inflated) == 2
            assert stub.Predict(predict_request(), compression=GZIP).version == 1
        assert {call.code().name for call in calls} == {"INVALID_ARGUMENT"}
        assert len(inflated) == 5


def test_the_limit_on_a_message_holds_once_it_is_inflated(local, sqlite):
    with in_process(sqlite, max_message_mb=5) as server, stub_for(server) as stub:
        with fails("TOO_LARGE", "5,120 KiB"):
            stub.Predict(zeros(5 << 20), compression=GZIP)
        with grpc.insecure_channel(server.address) as channel, fails("TOO_LARGE", "256 KiB"):
            request = health_pb2.HealthCheckRequest(service="x" * 300_000)
            health_pb2_grpc.HealthStub(channel).Check(request, compression=GZIP)


@pytest.mark.parametrize("level", range(10))
@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_every_level_is_read_and_damage_is_refused(compress, level):
    parser, request = parsing.Parser(pb.PredictRequest.DESCRIPTOR, 1 << 20), predict_request()
    data = compress(request.SerializeToString(), level)
    assert parser.parse(data, pytest.fail) == request
    for damaged in (data[:-1], data + b"\0", data[:50] + bytes(9) + data[59:]):
        with pytest.raises(DecodeError):
            parser.parse(damaged, pytest.fail)


def test_no_request_begins_as_a_compressed_one_does():
    files = (
        pb.DESCRIPTOR,
        inference.SERVICE.file,
        health_pb2.DESCRIPTOR,
        reflection_pb2.DESCRIPTOR,
    )
    methods = [m for file in files for s in file.services_by_name.values() for m in s.methods]
    assert max(field.number for m in methods for field in m.input_type.fields) < 0x78 >> 3
