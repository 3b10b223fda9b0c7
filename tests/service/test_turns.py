"""Small predictions take turns on one thread, by gRPC and by HTTP."""

import threading
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import grpc
import pytest

from elver.client import to_columns
from elver.proto import elver_pb2 as pb
from elver.service.grpc import polled
from elver.service.handlers.predictions import Predictor
from tests.servers import PATIENCE, eventually

from .helpers import (
    ROW,
    in_process,
    large_request,
    predict_request,
    status_of,
    stub_for,
    with_table,
)
from .test_crowds import held_at

PAUSE = 0.01


def one_row(**fields):
    return with_table(pb.PredictRequest(model="eel", **fields), to_columns(ROW))


@pytest.fixture
def server(local, sqlite):
    with in_process(sqlite, http_port=0) as server:
        with stub_for(server) as stub:
            stub.Predict(predict_request())  # which loads the model
        yield server


@pytest.fixture
def scorings(monkeypatch):
    """Makes each prediction take a while, and lists the threads that it is made on."""
    threads, original = [], Predictor._predict

    def slowly(*arguments):
        threads.append(threading.current_thread().name)
        time.sleep(PAUSE)
        return original(*arguments)

    monkeypatch.setattr(Predictor, "_predict", slowly)
    return threads


def sample(server, name, **labels):
    return server._gate.metrics.exposed.get_sample_value(f"elver_{name}", labels) or 0


def crowd_by_grpc(server, count, monkeypatch):
    """None is answered until all have been sent."""
    with stub_for(server) as stub:
        with held_at(monkeypatch, Predictor, "_predict"):
            calls = [stub.Predict.future(one_row()) for _ in range(count)]
            stub.GetVersion(pb.VersionRequest(model="eel"))
        return [call.result().version for call in calls]


def crowd_by_http(server, count, monkeypatch):
    with ExitStack() as stack:
        address, body = server.url.removeprefix("http://"), one_row().SerializeToString()
        callers = [stack.enter_context(closing(HTTPConnection(address))) for _ in range(count)]
        for caller in callers:  # so that the server has accepted each connection
            caller.request("GET", "/v2/health/live")
            caller.getresponse().read()
        with held_at(monkeypatch, Predictor, "_predict"):
            for caller in callers:
                headers = {"content-type": "application/proto"}
                caller.request("POST", "/elver.v1.Elver/Predict", body, headers)
        return [pb.PredictResponse.FromString(x.getresponse().read()).version for x in callers]


@pytest.mark.parametrize("crowd", [crowd_by_grpc, crowd_by_http])
def test_latency_counts_the_wait_for_a_turn(server, scorings, crowd, monkeypatch):
    assert crowd(server, 40, monkeypatch) == [1] * 40 and len(set(scorings)) == 1
    # One by one, they would take 40 pauses in all. Arriving together they take 820.
    waited = sample(server, "predict_queue_seconds_sum", rpc="Predict")
    latency = sample(server, "predict_latency_seconds_sum", model="eel", rpc="Predict")
    assert 80 * PAUSE < waited < latency


@pytest.mark.parametrize(("crowd", "count"), [(crowd_by_grpc, 1_800), (crowd_by_http, 400)])
def test_more_small_calls_than_have_seats_are_all_answered(server, crowd, count, monkeypatch):
    assert crowd(server, count, monkeypatch) == [1] * count


def test_slow_work_gets_a_thread_of_its_own(server, scorings):
    with stub_for(server) as stub:
        for request in (one_row(), one_row(extras=["contributions"]), large_request()):
            stub.Predict(request)
    assert [name.partition("_")[0] for name in scorings] == ["poller", "rpc", "rpc"]


def test_a_call_whose_deadline_passes_in_the_queue_is_not_scored(server, scorings):
    with stub_for(server) as stub:
        stub.Predict(one_row())
        calls = [stub.Predict.future(one_row(), 20 * PAUSE) for _ in range(200)]
        assert "DEADLINE_EXCEEDED" in {call.code().name for call in calls}
        assert stub.Predict(one_row()).version == 1
    assert len(scorings) < 100


def test_a_call_with_no_message_is_told_so(server):
    with grpc.insecure_channel(server.address) as channel:
        call = channel.stream_unary("/elver.v1.Elver/Predict").future(iter(()), PATIENCE)
        assert status_of(call)[0] == "INVALID_ARGUMENT" and "no message" in call.details()


def test_calls_that_wait_are_answered_before_the_server_stops(local, sqlite, scorings, monkeypatch):
    before, begun, begin = set(threading.enumerate()), [], polled._Call.begin
    monkeypatch.setattr(polled._Call, "begin", lambda call: begun.append(begin(call)))
    with ExitStack() as stack:
        with in_process(sqlite) as server:
            stub = stack.enter_context(stub_for(server))
            stub.Predict(one_row())
            calls = [stub.Predict.future(one_row()) for _ in range(60)]
            eventually(lambda: len(begun) == 61)
        assert {call.result().version for call in calls} == {1}
    eventually(lambda: "poller" not in {x.name for x in set(threading.enumerate()) - before})
