"""Predict over loopback, against an empty gRPC call and MLServer with LightGBM.

MLServer has no worker processes, access log or metrics, and takes 1.8 times as long for 1,000 rows
on one thread as on two. A call starts from a built message.
The empty call is to grpcio's own server.
"""

import functools
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import grpc
import numpy as np
import pandas as pd

from elver.client import Client, to_columns
from elver.engine.runtime.threads import thread_count
from elver.engine.storage import loads
from elver.proto import elver_pb2 as pb
from elver.proto import tables
from elver.proto.elver_pb2_grpc import ElverStub
from elver.service.config import ServerConfig
from tests.servers import Served, eventually, free_port

from .harness import (
    Call,
    Row,
    at_most,
    call_times,
    duration,
    median_calls,
    medians,
    shared,
    sized,
    versus,
)
from .serving_peers import EEL, channel_to, mlserver, mlserver_release

STREAM_ROWS = sized(2_400_000, 5_000)

EMPTY_SERVER = """
import concurrent.futures, sys, grpc
server = grpc.server(concurrent.futures.ThreadPoolExecutor(8))
methods = {"Call": grpc.unary_unary_rpc_method_handler(lambda request, context: b"")}
methods["Stream"] = grpc.stream_stream_rpc_method_handler(lambda sent, context: (b"" for _ in sent))
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Empty", methods)])
server.add_insecure_port(sys.argv[1])
server.start()
server.wait_for_termination()
"""


def run() -> Iterator[Row]:
    surveys = pd.read_csv(shared() / "data/anguilla/train.csv").drop(columns="Site")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(Served(folder, None, "--nice", ServerConfig.nice))
        client = stack.enter_context(server.connect())
        client.train("eel", surveys, folds=0, **EEL)
        stub = ElverStub(stack.enter_context(grpc.insecure_channel(server.address)))
        predictors = surveys.drop(columns="Angaus")
        yield from _latencies(client, stub, surveys, folder)
        yield from _stream(client, predictors)
        yield _while_training(client, _predict(stub, predictors[:1]), surveys)


def _latencies(
    client: Client, stub: ElverStub, surveys: pd.DataFrame, folder: Path
) -> Iterator[Row]:
    """Each call starts from a built message and ends with the reply parsed."""
    predictors = surveys.drop(columns="Angaus")
    one, every = to_columns(predictors[:1]), to_columns(predictors)
    model = loads(client.model_bytes("eel"))
    with _empty_server() as channel, ExitStack() as stack:
        empty = functools.partial(channel.unary_unary("/Empty/Call"), b"")
        calls = {"elver": _predict(stub, predictors[:1]), "empty": empty}
        calls["client"] = lambda: client.predict("eel", one)
        bulk = {"elver": _predict(stub, predictors), "empty": empty}
        bulk["engine"] = lambda: model.predict(every)
        peers = ["MLServer with LightGBM"]
        if release := mlserver_release():
            peers = []
            for threads in sorted({1, thread_count()}):
                peers.append(peer := f"MLServer {release} with LightGBM, threads={threads}")
                other = stack.enter_context(mlserver(folder / str(threads), surveys, threads))
                calls[peer], bulk[peer] = other.infer(1), other.infer(1000)
        single, thousand = median_calls(calls, 200), median_calls(bulk, 10)

    ours, best = single["elver"], min(peers, key=lambda peer: single.get(peer, 0))
    yield at_most("`Predict`, one row", ours, "empty gRPC call", single["empty"], 1.3)
    yield versus("`Predict`, one row", ours, best, single.get(best), 1)
    yield Row("`Predict`, one row, from arrays to arrays in Python", duration(single["client"]))
    for peer in peers:
        yield versus("`Predict`, 1,000 rows", thousand["elver"], peer, thousand.get(peer), 25)
    parts = f"an empty gRPC call {duration(thousand['empty'])}"
    yield Row("Of that", f"{parts}; the engine alone {duration(thousand['engine'])}")


def _stream(client: Client, predictors: pd.DataFrame) -> Iterator[Row]:
    table = distinct_rows(predictors, STREAM_ROWS)
    model = loads(client.model_bytes("eel"))
    runs = {"engine": lambda: model.predict(table), "stream": lambda: client.predict("eel", table)}
    assert np.array_equal(runs["engine"]()["prediction"], runs["stream"]().values)
    size, piece = sum(column.nbytes for column in table.values()), bytes(3 << 20)
    with _empty_server() as channel:
        carry = channel.stream_stream("/Empty/Stream")
        runs["carried"] = lambda: list(carry(iter([piece] * round(size / len(piece)))))
        seconds = medians(runs)
    ours, engine = (STREAM_ROWS / seconds[name] / 1e6 for name in ("stream", "engine"))
    work, ratio = f"`PredictStream`, {STREAM_ROWS:,} rows", ours / engine
    peer = f"the engine alone: {engine:.2f} M rows/s"
    yield Row(work, f"{ours:.2f} M rows/s", peer, f"{ratio:.2f}x", "0.6x", ratio >= 0.6)
    carried = STREAM_ROWS / seconds["carried"] / 1e6
    yield Row("gRPC carrying as many bytes one way, and nothing else", f"{carried:.2f} M rows/s")


def _while_training(client: Client, predict: Call, surveys: pd.DataFrame) -> Row:
    idle, busy = [], []
    for _ in range(sized(3, 1)):
        idle += call_times(predict, sized(2000, 20))
        job = client.submit("busy", surveys, bootstrap=1000, **EEL)
        eventually(lambda: client.job(job.id).progress > 0)  # noqa: B023
        busy += call_times(predict, sized(2000, 20))
        assert client.cancel(job.id).state == "cancelled", "the training ended too soon"
        time.sleep(sized(1.5, 0))
    ours, calm = (float(np.percentile(times, 99)) for times in (busy, idle))
    return at_most("`Predict` while training, 99th percentile", ours, "idle", calm, 3)


def distinct_rows(predictors: pd.DataFrame, rows: int) -> tables.Table:
    """Each column is drawn on its own from the surveys' values, so rows do not repeat."""
    random, table = np.random.default_rng(0), {}
    for name, column in to_columns(predictors).items():
        table |= tables.take({name: column}, random.integers(len(predictors), size=rows))
    return table


def _predict(stub: ElverStub, rows: pd.DataFrame) -> Call:
    request = pb.PredictRequest(model="eel", packed=True)
    tables.encode(to_columns(rows), request.columns)
    return lambda: stub.Predict(request)


def _empty_server() -> AbstractContextManager[grpc.Channel]:
    address = f"127.0.0.1:{free_port()}"
    return channel_to([sys.executable, "-c", EMPTY_SERVER, address], address)
