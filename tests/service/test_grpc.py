"""The server as other programs see it."""

import json
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from elver.client import ElverError, Unavailable, connect
from elver.engine import warmup
from elver.proto import elver_pb2 as pb
from elver.proto import tables
from elver.proto.generate import HERE
from elver.registry.registry import Registry
from elver.service.handlers.cache import ModelCache
from elver.service.handlers.calls import Caller
from elver.service.handlers.core import Core
from tests.engine.tables import simulated
from tests.servers import fetch, free_port, program

from .helpers import (
    QUICK,
    ROW,
    SURVEYS,
    assert_same,
    fails,
    in_process,
    predict_request,
    stub_for,
    values_of,
    with_table,
)


def health_of(address):
    with grpc.insecure_channel(address) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), 60)
    return reply.ServingStatus.Name(reply.status)


def test_grpcurl_predicts_by_reflection_and_the_metrics_show_it(served):
    def grpcurl(*arguments):
        command = [program("grpcurl"), "-plaintext", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    request = """{"model": "eel", "set": {"noise": 0}, "columns": [{"name": "a", "numbers": [99]},
        {"name": "b", "numbers": ["NaN"]}, {"name": "cover", "strings": ["bush"]}]}"""
    names = ("predict_latency_seconds_count", "rows_scored_total", "rows_outside_total")
    before = [served.metric(f"elver_{name}", model="eel") for name in names]
    reply = json.loads(grpcurl("-d", request, served.address, "elver.v1.Elver/Predict").stdout)
    assert [served.metric(f"elver_{name}", model="eel") - 1 for name in names] == before

    with served.connect() as client:
        expected = client.predict("eel", ROW | {"a": [99], "b": [None]}).values.tolist()
    assert reply == {
        "name": "eel",
        "version": 1,
        "columns": [
            {"name": "prediction", "numbers": expected},
            {"name": "outside", "strings": ["a"]},
            {"name": "missing", "numbers": [1]},
        ],
    }
    assert "ModelInfer" in grpcurl(served.address, "describe").stdout
    refusal = grpcurl("-d", '{"model": "absent"}', served.address, "elver.v1.Elver/Predict")
    assert '"reason": "MODEL_NOT_FOUND"' in refusal.stderr
    assert served.metric("elver_errors_total", rpc="Predict", code="NOT_FOUND") >= 1
    assert served.metric("elver_predict_latency_seconds_count", model="absent") == 0
    assert served.metric("elver_training_seconds_count") >= 1


def test_a_node_client_trains_and_predicts(served):
    node = program("node")
    modules = "require('@grpc/grpc-js'); require('@grpc/proto-loader')"
    if subprocess.run([node, "-e", modules], capture_output=True).returncode:
        pytest.skip("@grpc/grpc-js and @grpc/proto-loader are not on NODE_PATH")
    command = [node, Path(__file__).with_name("client.js"), HERE / "elver.proto", served.address]
    printed = json.loads(subprocess.check_output(command))
    with served.connect() as client:
        low, high = client.predict("node", {"depth": [1, 9]}).values
    assert printed == {"values": [low, high], "code": "NOT_FOUND"}
    assert low < high


def test_one_call_trains_on_over_4_mib_and_a_failed_job_is_an_error(served):
    large = pb.TrainRequest(name="waited", settings=QUICK | {"trees": 1}, wait=True)
    noise = pb.TrainRequest(name="waited", settings={"response": "y"}, wait=True)
    with stub_for(served) as stub:
        job = stub.Train(with_table(large, simulated(150_000)))
        assert (job.state, job.version) == ("succeeded", 1)
        assert stub.Predict(predict_request("waited")).version == 1
        with fails("NO_SKILL"):
            stub.Train(with_table(noise, {"x": np.arange(200.0) % 2, "y": np.arange(200) // 2 % 2}))


def test_a_broken_upload_trains_nothing(served):
    def first(**fields):
        return with_table(pb.TrainRequest(name="broken", settings=QUICK, **fields), SURVEYS)

    with stub_for(served) as stub:
        with fails("INVALID_INPUT", "300 rows arrived"):
            stub.TrainStream(iter([first(total_rows=600)]))
        with fails("INVALID_INPUT", "needs total_rows"):
            stub.TrainStream(iter([first(), first()]))
        with fails("INVALID_INPUT", "no message"):
            stub.TrainStream(iter([]))
        assert not stub.ListJobs(pb.ListJobsRequest(name="broken")).jobs


def test_a_stream_may_repeat_its_options_but_not_change_them(served):
    requests = [predict_request(scale="link"), predict_request(""), predict_request(scale="link")]
    with stub_for(served) as stub:
        replies = stub.PredictStream(iter([*requests, predict_request("eel:1")]))
        assert len({values_of(next(replies)).tobytes() for _ in requests}) == 1
        with fails("INVALID_INPUT", "Open another stream"):
            next(replies)


def test_a_long_error_keeps_its_code_and_its_advice(local, sqlite):
    wide = {f"{'ā' * 70}{i}": SURVEYS["a"] + i for i in range(30)}
    local.train("wide", wide | {"y": SURVEYS["y"]}, **QUICK)
    with (
        in_process(sqlite) as server,
        stub_for(server) as stub,
        fails("INVALID_INPUT", "one value, use set="),
    ):
        stub.Predict(predict_request("wide"))


def test_an_unforeseen_error_tells_the_caller_nothing(local, sqlite, monkeypatch):
    def broken(*arguments):
        raise KeyError("easting 1823456")

    monkeypatch.setattr("elver.engine.model.model.Model.predict", broken)
    monkeypatch.setattr(warmup, "warm", lambda training: None)
    with in_process(sqlite) as server, stub_for(server) as stub, fails("INTERNAL", "^(?!.*18234)"):
        stub.Predict(predict_request())


def test_streams_give_their_places_back_however_they_end(local, sqlite):
    with in_process(sqlite, max_predictions=1) as server, connect(server.address) as client:
        for _ in range(5):
            assert len(list(client.predict_stream("eel", [ROW] * 2))) == 2
        assert 'code="CANCELLED"' not in fetch(f"http://127.0.0.1:{server.metrics_port}/metrics")
        for _ in range(5):
            abandoned = client.predict_stream("eel", [simulated(100_000)] * 2)
            next(abandoned), abandoned.close()
            with fails("INVALID_INPUT"):
                list(client.predict_stream("eel", [ROW | {"a": ["deep"]}]))


def test_a_large_message_is_scored_only_while_its_caller_waits(local, sqlite):
    registry, large = Registry(sqlite), simulated(150_000)
    request = with_table(pb.PredictRequest(model="eel", packed=True), large)
    predict = Core(registry, ModelCache(registry, 1 << 30)).predictions.Predict
    reply = predict(request, Caller("patient"))
    assert_same(tables.decode(reply.columns), local.predict("eel", large).columns)
    with pytest.raises(ElverError, match="timed out"):
        predict(request, Caller("hasty", iter([True, False]).__next__))


def test_a_job_outlives_the_deadline_of_its_wait(sqlite):
    request = with_table(pb.TrainRequest(name="eel", settings=QUICK, request_id="a"), SURVEYS)
    with in_process(sqlite) as server, stub_for(server) as stub, connect(sqlite) as local:
        job = stub.Train(request)
        request.wait = True
        assert stub.Train.future(request, 0.2).code().name == "DEADLINE_EXCEEDED"
        local.wait(job.id)
        assert stub.Train(request).version == 1


def test_health_waits_for_the_kernels(sqlite, monkeypatch):
    address, seen = f"127.0.0.1:{free_port()}", []
    monkeypatch.setattr(warmup, "warm", lambda training: seen.append(health_of(address)))
    with in_process(sqlite, port=int(address.partition(":")[2])):
        assert [*seen, health_of(address)] == ["NOT_SERVING", "SERVING"]


def test_a_port_is_never_shared(sqlite):
    port = free_port()
    with in_process(sqlite, port=port) as server:
        with pytest.raises(OSError, match="--port"), in_process(sqlite, port=port):
            pass
        taken = server.metrics_port
        with pytest.raises(OSError, match="--metrics-port"), in_process(sqlite, metrics_port=taken):
            pass


def test_a_wrong_address_is_not_waited_for():
    client = connect(f"127.0.0.1:{free_port()}", patience=1e6)
    with client, pytest.raises(Unavailable, match="elver serve"):
        client.predict("eel", ROW)
