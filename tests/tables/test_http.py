"""The service over HTTP: RPCs, the inference protocol, and who may call."""

import base64
import http.client
import json
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest
import tritonclient.http as triton
from google.protobuf import json_format
from google.rpc.error_details_pb2 import ErrorInfo

from elver.client import connect
from elver.gis.tables import read_table
from elver.proto import elver_pb2 as pb
from elver.proto import tables
from elver.proto.columns import to_columns
from elver.registry.registry import Registry
from elver.service.handlers import cache
from elver.service.http import listener
from tests.servers import Served, eventually
from tests.service.helpers import fails, in_process
from tests.service.test_access import certified  # noqa: F401

from .helpers import Web

PLACE = {"model": "eel", "network": "river", "columns": [{"name": "segment", "numbers": [5, -1]}]}


def test_http_is_off_unless_asked_for(registry):
    with in_process(registry) as server:
        assert not server.url


def test_json_gives_what_grpc_does(web, local):
    rows = to_columns(read_table("rivers.gpkg")[:20].drop_columns("geom"))
    rows["temp"] = np.r_[np.nan, rows["temp"][1:]]
    for packed in (False, True):
        request = pb.PredictRequest(model="bounded", extras=["presence"], packed=packed)
        tables.encode(rows, request.columns, packed)
        expected = local.transport.call("Predict", request)
        answer = web.rpc("Predict", json_format.MessageToDict(request)).json
        assert json_format.ParseDict(answer, pb.PredictResponse()) == expected
    binary = web.send(
        "POST",
        "/elver.v1.Elver/Predict",
        request.SerializeToString(),
        **{"content-type": "application/proto"},
    )
    assert pb.PredictResponse.FromString(binary.body) == expected
    at_places = {x["name"]: x for x in web.rpc("Predict", PLACE).json["columns"]}
    assert at_places["prediction"]["numbers"][1] == "NaN"
    assert at_places["place_note"]["strings"] == ["", "unknown id"]


def test_every_unary_rpc_has_a_path_in_the_openapi_document(web):
    methods = pb.DESCRIPTOR.services_by_name["Elver"].methods
    paths = web.get("/openapi.json").json["paths"]
    for method in methods:
        is_unary = not (method.client_streaming or method.server_streaming)
        assert (f"/elver.v1.Elver/{method.name}" in paths) == is_unary
        assert (web.rpc(method.name, {}).json.get("reason") != "PATH_NOT_FOUND") == is_unary
    assert [x["name"] for x in paths["/at/{map}"]["get"]["parameters"]][:3] == ["map", "lon", "lat"]
    assert web.rpc("Promote", {"model": "eel:1", "alias": "live"}).json["version"] == 1


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ({"model": "trout"}, 404, "MODEL_NOT_FOUND"),
        ({**PLACE, "shift": {"depth": 1}}, 400, "INVALID_INPUT"),
        ({"modle": "eel"}, 400, "MALFORMED_MESSAGE"),
        ({"model": "eel", "columns": [{"name": "a", "numbers": ["x"]}]}, 400, "MALFORMED_MESSAGE"),
        ({"model": "eel", "columns": [{"name": "a", "strings": "ab"}]}, 400, "MALFORMED_MESSAGE"),
        ({"model": "eel", "columns": [3]}, 400, "MALFORMED_MESSAGE"),
        ({"model": "eel", "columns": [{}] * 200_000}, 413, "TOO_LARGE"),
        ({"model": "e" * 300_000}, 400, "INVALID_INPUT"),
        ([], 400, "MALFORMED_MESSAGE"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_keep_their_reasons(web, body, status, reason):
    answer = web.rpc("Predict", body)
    (detail,) = answer.json["details"]
    info = ErrorInfo.FromString(base64.b64decode(detail["value"] + "=="))
    assert (answer.status, answer.json["reason"], info.reason) == (status, reason, reason)


@pytest.mark.parametrize("binary", [True, False])
def test_tritons_client_predicts(web, local, binary):
    rows, summary = read_table("rivers.gpkg")[:7], local.get("eel").summary
    inputs = []
    for name in summary.inputs:
        is_text = name in summary.levels
        values = np.array(rows[name].to_pylist(), object if is_text else float)
        inputs.append(triton.InferInput(name, [7], "BYTES" if is_text else "FP64"))
        inputs[-1].set_data_from_numpy(values, binary_data=binary)
    with triton.InferenceServerClient(web.address) as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("eel", "1") and not client.is_model_ready("trout")
        assert [x["name"] for x in client.get_model_metadata("eel")["inputs"]] == summary.inputs
        answer = client.infer("eel", inputs)
        assert list(answer.as_numpy("prediction")) == list(local.predict("eel", rows).values)
        assert len(answer.as_numpy("outside")) == 7
        with pytest.raises(triton.InferenceServerException, match="The model needs"):
            client.infer("eel", inputs[1:])


def test_another_site_can_neither_read_nor_change_anything(registry, local):
    friend = "https://maps.example.org"
    with in_process(registry, http_port=0, http_origin=(friend,)) as server:
        web, port = Web(server.url), server.url.rpartition(":")[2]
        promotion = {"model": "eel:1", "alias": "live"}
        for headers in (
            {"origin": "https://other.example"},
            {"origin": "null"},
            {"origin": "http://127.0.0.1:1"},
            {"origin": f"{friend}.other.example"},
            {"host": f"other.example:{port}"},
            {"host": f"other.example:{port}", "origin": f"http://other.example:{port}"},
            {"host": f"127.0.0.1.other.example:{port}"},
        ):
            for answer in (
                web.rpc("Promote", promotion, **headers),
                web.get("/tiles/river.json", **headers),
                web.send("OPTIONS", "/elver.v1.Elver/Promote", **headers),
            ):
                assert answer.status == 403, headers
                assert "access-control-allow-origin" not in answer.headers
        as_a_form = web.send(
            "POST",
            "/elver.v1.Elver/Promote",
            json.dumps(promotion),
            **{"content-type": "text/plain"},
        )
        assert (as_a_form.status, web.get("/elver.v1.Elver/Promote").status) == (415, 405)
        assert local.history("eel") == []
        assert web.get("/tiles/river.json").headers["cross-origin-resource-policy"] == "same-origin"
        for origin, shared in ((server.url, None), (friend, friend)):
            answer = web.rpc("Predict", PLACE, origin=origin)
            assert (answer.status, answer.headers["access-control-allow-origin"]) == (200, shared)
    with (
        fails("INVALID_INPUT", "not an origin"),
        in_process(registry, http_port=0, http_origin=("*",)),
    ):
        pass


def test_scopes_tls_metrics_and_logs_are_those_of_grpc(registry, tmp_path, certified):  # noqa: F811
    key, cert = certified
    with closing(Registry(registry)) as opened:
        tokens = {scope: opened.tokens.create(scope, scope) for scope in ("predict", "read")}
    flags = ("--workers", 0, "--http-port", 0, "--tls-cert", cert, "--tls-key", key)
    with Served(tmp_path, registry, *flags) as server:
        web = Web(server.url, ssl.create_default_context(cafile=cert))
        as_ = {scope: {"authorization": f"Bearer {token}"} for scope, token in tokens.items()}
        assert web.get("/v2/health/ready").status == 200
        assert web.rpc("Predict", PLACE).status == 401
        assert web.rpc("Predict", PLACE, authorization="Bearer elver_wrong").status == 401
        assert web.get(f"/tiles/river.json?token={tokens['read']}").status == 401
        assert web.rpc("Predict", PLACE, **as_["predict"]).status == 200
        for path in ("/tiles/river.json", "/tiles/river:1/0/0/0.mvt", "/at/river?id=1"):
            assert web.get(path, **as_["predict"]).status == 403
            assert web.get(path, **as_["read"]).headers["cache-control"].startswith("private")
        assert web.rpc("Promote", {"model": "eel", "alias": "a"}, **as_["read"]).status == 403
        assert server.metric("elver_predict_latency_seconds_count", model="eel", rpc="Predict") == 1
        assert server.metric("elver_http_seconds_count", route="Predict", status="401") == 2
        assert server.stop() == 0
    assert "elver_" not in server.log.read_text().replace("elver_pb2", "")


def test_stalled_and_oversized_requests_do_not_stop_health_or_predict(registry, monkeypatch):
    def stalled(sent):
        caller = stack.enter_context(socket.create_connection(web.address.split(":")))
        caller.sendall(sent)
        return caller

    def is_closed(caller):
        caller.settimeout(10)
        try:
            return caller.recv(1) == b""
        except ConnectionError:
            return True

    monkeypatch.setattr(listener, "MOST_CONNECTIONS", 40)
    head = b"POST /elver.v1.Elver/Predict HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n"
    with in_process(registry, http_port=0, max_predictions=2) as server, ExitStack() as stack:
        web = Web(server.url)
        first = stalled(b"")
        for _ in range(40):
            stalled(b"GET /v2/hea"), stalled(head % 1000 + b"{")
        assert is_closed(first)
        assert web.get("/v2/health/live").status == web.rpc("Predict", PLACE).status == 200
        with connect(server.address) as client:
            assert client.predict("eel", {"segment": [5]}, network="river").version == 1

        refused = http.client.HTTPResponse(stalled(head % 10**10))
        refused.begin()
        assert refused.status == 413
        endless = stalled(b"GET / HTTP/1.1\r\n")
        with pytest.raises(ConnectionError):
            for _ in range(10_000):
                endless.sendall(b"x: " + b"y" * 8000 + b"\r\n")
        monkeypatch.setattr(listener, "IDLE_SECONDS", 0.1)
        assert eventually(lambda: is_closed(stalled(b"GET")), 10)


def test_a_small_predict_that_must_load_its_model_keeps_nobody_waiting(web, monkeypatch):
    is_loading, may_finish = threading.Event(), threading.Event()

    def read_model(data, read=cache.read_model):
        is_loading.set()
        may_finish.wait(60)
        return read(data)

    monkeypatch.setattr(cache, "read_model", read_model)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(web.rpc, "Predict", {"model": "eel"})
        assert is_loading.wait(60)
        assert web.get("/v2/health/live").status == 200 and not answer.done()
        may_finish.set()
        assert answer.result().json["reason"].startswith("INVALID")
