"""A real server on loopback, and the faults that `faults` and `crowds` put it through.

Each fault is a context manager, and lasts as long as its block.
"""

import os
import resource
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc

from elver.client import connect
from elver.proto import elver_pb2 as pb
from elver.proto.elver_pb2_grpc import ElverStub
from tests.engine.tables import simulated
from tests.servers import PATIENCE, Served, free_port, locked, postgres_cluster
from tests.service.helpers import ENDLESS, QUICK, SURVEYS, with_table
from tests.service.stalling import stalled

DATABASES = ("SQLite", "PostgreSQL")


class Rig:
    """`eel` has two versions, which are cached. `slow` takes seconds to explain."""

    def __init__(self, stack: ExitStack, database: str, *flags: object) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.cluster = stack.enter_context(postgres_cluster()) if database != "SQLite" else None
        self.url = self.cluster.new_database() if self.cluster else f"sqlite:///{self.folder}/db"
        self.local = stack.enter_context(connect(self.url))
        refs = [self.local.train("eel", SURVEYS, seed=seed, **QUICK).ref for seed in (1, 2)]
        self.expected = {ref: self.local.predict(ref, SURVEYS).values for ref in refs}
        self.local.train("slow", simulated(5000), **QUICK | {"trees": 3000})

        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self._flags = ("--port", port, "--nice", os.nice(0), *flags)
        self._connections = stack.enter_context(ExitStack())
        self._start()

    def _start(self) -> None:
        enter = self._connections.enter_context
        self.server = enter(Served(self.folder, self.url, *self._flags))
        # With no patience, the client hides no failure by trying again.
        self.client = enter(connect(self.address, patience=0, timeout=PATIENCE))
        self._channel = enter(grpc.insecure_channel(self.address, _OWN_CONNECTION))
        self.stub = ElverStub(self._channel)
        for ref in self.expected:
            self.client.predict(ref, SURVEYS)

    def kill_server(self) -> None:
        self.server.kill()
        self._connections.close()
        self._start()

    def kill_trainer(self) -> None:
        for trainer in psutil.Process(self.server.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                trainer.send_signal(signal.SIGKILL)

    def endless_job(self, request_id: str) -> int:
        return self.client.submit("endless", SURVEYS, request_id=request_id, **ENDLESS).id

    def stalled_callers(self, method: str, count: int):
        return stalled(self.address, method, count)

    @contextmanager
    def paused_database(self, callers: int) -> Iterator[None]:
        """Meanwhile, callers with a short deadline ask for a model that is not loaded."""
        request = with_table(pb.PredictRequest(model="eel@unloaded"), SURVEYS)
        with (
            self.cluster.paused() if self.cluster else locked(self.url),
            _cancelled_after([self.stub.Predict.future(request, 0.5) for _ in range(callers)]),
        ):
            yield

    @contextmanager
    def full_disk(self) -> Iterator[None]:
        """The SQLite file cannot grow, as the server and its trainer see it."""
        server = psutil.Process(self.server.process.pid)

        def limit(size: int) -> None:
            for process in (server, *server.children()):
                with suppress(psutil.NoSuchProcess):
                    process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        limit((self.folder / "db").stat().st_size)
        try:
            yield
        finally:
            limit(resource.RLIM_INFINITY)

    def waiting_callers(self, request_id: str, count: int):
        """`Train` calls that wait for the endless job with this id."""
        request = pb.TrainRequest(
            name="endless", settings=ENDLESS, wait=True, request_id=request_id
        )
        with_table(request, SURVEYS)
        return _cancelled_after([self.stub.Train.future(request) for _ in range(count)])

    def abandoned_explanations(self, count: int, deadline: float):
        request = pb.ExplainRequest(model="slow", request={"parts": ["permutation"]})
        return _cancelled_after([self.stub.Explain.future(request, deadline) for _ in range(count)])

    def swelling_messages(self, count: int):
        """Each has 8 million labels in a column that the model does not use."""
        call = self._channel.unary_unary("/elver.v1.Elver/Predict")
        gzip = grpc.Compression.Gzip
        return _cancelled_after([call.future(_SWELLING, compression=gzip) for _ in range(count)])


def is_healthy(address: str) -> bool:
    """On a new connection, as a probe asks."""
    with grpc.insecure_channel(address, _OWN_CONNECTION) as channel:
        call = health_pb2_grpc.HealthStub(channel).Check.future(
            health_pb2.HealthCheckRequest(), PATIENCE
        )
        return not call.exception() and call.result().status == call.result().SERVING


@contextmanager
def _cancelled_after(calls: list[grpc.Future]) -> Iterator[list[grpc.Future]]:
    try:
        yield calls
    finally:
        for call in calls:
            call.cancel()


_OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1)]
# The model's name, then a column of 32,000,000 bytes: its tag, its length, and the labels.
_SWELLING = b"\n\5eel:1" + b"\x12\x80\x90\xa1\x0f" + b"\x32\2ab" * 8_000_000
