import threading
from contextlib import contextmanager

import grpc
import numpy as np
import pytest
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

from elver.client import ElverError
from elver.engine.data.table import Text, concatenate
from elver.proto import elver_pb2 as pb
from elver.proto import tables
from elver.proto.elver_pb2_grpc import ElverStub
from elver.service.config import ServerConfig
from elver.service.process.server import Server
from tests.engine.tables import simulated

SURVEYS = simulated(300)
QUICK = {"response": "y", "trees": 20, "learning_rate": 0.1, "folds": 0}
# Far longer than any test waits, in steps that each end quickly.
ENDLESS = {"response": "y", "trees": 1500, "folds": 0, "bootstrap": 1000}
ROW = {"a": [0.5], "b": [-1.0], "noise": [0.0], "cover": ["bush"]}


def in_process(url, **config):
    """Starts at once, where a test needs neither signals nor a trainer."""
    return Server(
        ServerConfig(**{"registry": url, "port": 0, "metrics_port": 0, "workers": 0} | config)
    )


@contextmanager
def stub_for(server):
    """A generated client with default settings, as another program would have."""
    with grpc.insecure_channel(server.address) as channel:
        yield ElverStub(channel)


def with_table(message, table):
    tables.encode(table, message.columns)
    return message


def predict_request(model="eel", **fields):
    return with_table(pb.PredictRequest(model=model, **fields), SURVEYS)


def large_request():
    """One that is scored on a thread of its own."""
    return with_table(pb.PredictRequest(model="eel"), concatenate([SURVEYS] * 4))


def values_of(reply):
    return tables.decode(reply.columns)["prediction"]


def status_of(error):
    """The code and the reason."""
    info, status = ErrorInfo(), rpc_status.from_call(error)
    if status:
        status.details[0].Unpack(info)
    return error.code().name, info.reason


@contextmanager
def fails(reason, match=None):
    """For Elver's client and for a bare stub alike."""
    with pytest.raises((ElverError, grpc.RpcError), match=match) as caught:
        yield
    error = caught.value
    assert (error.reason if isinstance(error, ElverError) else status_of(error)[1]) == reason


@contextmanager
def steady_load(clients, ref):
    """Yields a list that fills with every answer or error, from a thread for each client."""
    answers, stop = [], threading.Event()

    def ask(client):
        while not stop.wait(0.002):
            try:
                answers.append(client.predict(ref, SURVEYS))
            except ElverError as error:
                answers.append(error)

    threads = [threading.Thread(target=ask, args=[client]) for client in clients]
    for thread in threads:
        thread.start()
    try:
        yield answers
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def assert_same(table, other):
    assert list(table) == list(other)
    for name, column in table.items():
        if isinstance(column, Text):
            assert column.tolist() == other[name].tolist()
        else:
            np.testing.assert_array_equal(column, other[name])
