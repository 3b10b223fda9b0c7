"""`elver serve --processes` is one server to its callers, and to whoever runs it."""

import json
import urllib.request
from contextlib import ExitStack

import psutil
import pytest

from elver.client import connect
from elver.service.process.siblings import unshared_ports
from tests.servers import PATIENCE, Served, eventually, free_port, is_listening

from .helpers import QUICK, ROW, SURVEYS

CONNECTIONS = 24  # all of which reach one of two processes once in eight million times


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    with connect(f"sqlite:///{folder}/elver.db") as local:
        local.train("eel", SURVEYS, **QUICK), local.train("eel", SURVEYS, **QUICK)
        local.promote("eel:1", "champion")
    with serving(folder, "--http-port", 0) as server:
        yield server


def serving(folder, *flags):
    return Served(folder, None, "--processes", 2, "--workers", 0, *flags)


def sibling_of(server, count=1):
    return psutil.Process(server.wait_for("serving process started", count)["child"])


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def rows_by_process(server):
    return [server.metric("elver_rows_scored_total", process=number) for number in "12"]


def predict_as_json(server):
    columns = [{"name": k, "strings" if k == "cover" else "numbers": x} for k, x in ROW.items()]
    body = json.dumps({"model": "eel", "columns": columns}).encode()
    request = urllib.request.Request(
        f"{server.url}/elver.v1.Elver/Predict", body, {"content-type": "application/json"}
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=PATIENCE) as reply:
        return json.load(reply)["columns"][0]["numbers"][0]


def predict_by_grpc(server):
    with server.connect(patience=0) as client:
        return client.predict("eel", ROW).values[0]


@pytest.mark.parametrize("predict", [predict_by_grpc, predict_as_json])
def test_every_process_answers_alike_and_is_counted(pair, predict):
    before = rows_by_process(pair)
    assert len({predict(pair) for _ in range(CONNECTIONS)}) == 1
    gained = [now - then for now, then in zip(rows_by_process(pair), before, strict=True)]
    assert sum(gained) == CONNECTIONS and all(gained)


def test_each_has_loaded_the_aliases_before_the_server_is_ready(pair):
    assert all(pair.metric("elver_cache_models", process=number) for number in "12")


def test_a_change_through_any_process_shows_in_the_next_answer_of_all(pair):
    with ExitStack() as stack:
        clients = [stack.enter_context(pair.connect()) for _ in range(CONNECTIONS)]
        assert {client.predict("eel@champion", ROW).version for client in clients} == {1}
        for turn, admin in enumerate(clients[:12]):
            admin.promote(f"eel:{(version := 2 - turn % 2)}", "champion")
            assert {client.predict("eel@champion", ROW).version for client in clients} == {version}


def test_no_other_listener_can_share_the_ports(pair):
    port, http_port = (int(address.rpartition(":")[2]) for address in (pair.address, pair.url))
    for wanted in ((port, None), (0, http_port), (free_port(),) * 2):
        with pytest.raises(OSError, match="in use"):
            unshared_ports("127.0.0.1", *wanted)


def test_a_paused_process_does_not_stop_the_metrics_and_a_dead_one_is_replaced(pair):
    sibling_of(pair).suspend()
    assert pair.metric("elver_processes_missing") == 1
    sibling_of(pair).kill()
    assert pair.wait_for("serving process died")["status"] == -9
    eventually(lambda: predict_by_grpc(pair) and rows_by_process(pair)[1])
    assert pair.metric("elver_processes_missing") == 0


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_no_process_outlives_the_server(tmp_path, ending):
    with serving(tmp_path) as server:
        sibling, port = sibling_of(server), int(server.address.rpartition(":")[2])
        assert not getattr(server, ending)()
        eventually(lambda: has_ended(sibling) and not is_listening(port))
        assert not server.events("serving process died")
        assert len(server.events("stopped")) == (2 if ending == "stop" else 0)
