"""One-row Predict under load, by gRPC and as JSON, against MLServer with LightGBM.

The client is nghttp2's h2load, which takes about a tenth of a core. It keeps 16 connections busy,
on the same cores as the server. Elver is run as one process, and with one for each core. So is
MLServer, and its better figure counts. Each figure is the median of turns of two seconds.
"""

import json
import re
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from elver.client import to_columns
from elver.engine.runtime.threads import thread_count
from elver.proto import elver_pb2 as pb
from elver.proto import tables
from tests.servers import Served

from .harness import Row, shared, sized
from .serving_peers import EEL, INFER, mlserver, mlserver_release

PREDICT = "/elver.v1.Elver/Predict"
TARGETS = {"gRPC": 3, "JSON": 2}


def run() -> Iterator[Row]:
    if not shutil.which("h2load"):
        yield Row("`Predict` under load", "h2load: absent")
        return
    surveys = pd.read_csv(shared() / "data/anguilla/train.csv").drop(columns="Site")
    row = surveys.drop(columns="Angaus")[:1]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = {
            count: stack.enter_context(Served(folder, None, "--http-port", 0, "--processes", count))
            for count in sorted({1, thread_count()})
        }
        with servers[1].connect() as client:
            client.train("eel", surveys, folds=0, **EEL)
        message = pb.PredictRequest(model="eel", packed=True)
        tables.encode(to_columns(row), message.columns)
        columns = [
            {"name": name, "strings" if name == "Method" else "numbers": values}
            for name, values in row.to_dict("list").items()
        ]
        loads: dict[tuple[str, int | str], list[str]] = {}
        for count, server in servers.items():
            loads["gRPC", count] = _grpc(folder, server.address, PREDICT, message)
            loads["JSON", count] = _json(folder, server.url + PREDICT, model="eel", columns=columns)
        release = mlserver_release()
        for workers in (0, thread_count()) if release else ():
            peer = stack.enter_context(mlserver(folder / str(workers), surveys, 1, workers))
            name = f"MLServer {release}, {workers} workers"
            tensor = {"name": "x", "datatype": "FP64", "shape": peer.matrix[:1].shape}
            inputs = [tensor | {"data": peer.matrix[0].tolist()}]
            loads["gRPC", name] = _grpc(folder, peer.address, INFER, peer.request(1))
            loads["JSON", name] = _json(folder, f"{peer.url}/v2/models/eel/infer", inputs=inputs)
        turns = [{key: _rate(load) for key, load in loads.items()} for _ in range(sized(5, 1))]
        for server in servers.values():
            cut_off = server.metric("elver_errors_total", code="CANCELLED")  # at the end of a turn
            assert server.metric("elver_errors_total") == cut_off
    rates = {key: statistics.median(turn[key] for turn in turns) for key in loads}
    for way, target in TARGETS.items():
        peers = ((x, key[1]) for key, x in rates.items() if key[0] == way and key[1] not in servers)
        theirs, name = max(peers, default=(0, ""))
        for count in servers:
            ours, against = rates[way, count], ("MLServer: absent", "", f"{target}x")
            if theirs:
                ratio = ours / theirs
                against = (f"{name}: {theirs:,.0f}", f"{ratio:.2f}x", f"{target}x", ratio >= target)
            work = f"`Predict` under load, one row, {way}, `--processes {count}`"
            yield Row(work, f"{ours:,.0f} calls/s", *against)


def _grpc(folder: Path, address: str, method: str, message: Any) -> list[str]:
    framed = message.ByteSize().to_bytes(5, "big") + message.SerializeToString()
    headers = ["-H", "content-type: application/grpc", "-H", "te: trailers"]
    return [*headers, *_body(folder, framed), f"http://{address}{method}"]


def _json(folder: Path, url: str, **body: Any) -> list[str]:
    headers = ["--h1", "-H", "content-type: application/json"]
    return [*headers, *_body(folder, json.dumps(body).encode()), url]


def _body(folder: Path, data: bytes) -> list[str]:
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write(data)
    return ["--data", file.name]


def _rate(load: list[str]) -> float:
    length = sized(["--duration", "2", "--warm-up-time", "300ms"], ["--requests", "32"])
    said = subprocess.check_output(["h2load", "--clients", "16", *length, *load], text=True)
    # A failed gRPC call has the status 200, but no data.
    assert " 0 failed" in said and "(0) data" not in said, said
    return float(re.findall(r"([\d.]+) req/s", said)[0])
