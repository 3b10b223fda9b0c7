"""Callers that open a call and then keep the server waiting."""

import queue
from contextlib import contextmanager

import grpc

REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
# One method for each way in which a call is admitted.
METHODS = [
    REFLECTION,
    "/grpc.health.v1.Health/Check",
    "/grpc.health.v1.Health/Watch",
    "/inference.GRPCInferenceService/ServerLive",
    *(
        f"/elver.v1.Elver/{name}"
        for name in [
            "Predict",
            "PredictStream",
            "Evaluate",
            "TrainStream",
            "StoreTable",
            "WatchJob",
            "Rollback",
            "GetJob",
        ]
    ),
]


@contextmanager
def stalled(address, method, count, first=None, timeout=None):
    """Yields `count` open calls, which send the message `first` or nothing, and no more."""

    def messages():
        if first is not None:
            yield first.SerializeToString()
        over.get()

    over = queue.SimpleQueue()
    with grpc.insecure_channel(address) as channel:
        calls = [channel.stream_stream(method)(messages(), timeout) for _ in range(count)]
        try:
            yield calls
        finally:
            for call in calls:
                call.cancel()
                over.put(None)


def ended(calls):
    return sum(call.done() for call in calls)
