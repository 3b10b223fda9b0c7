"""The service over gRPC."""

import copy
import queue
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any, Self

import grpc

from ..engine.arrays import Progress
from ..engine.data.table import Table, Text, concatenate, row_count, take
from ..engine.errors import ElverError
from ..proto import elver_pb2 as pb
from ..proto import tables
from ..proto.results import Prediction
from .connection import Connection
from .errors import job_error

_PLACES_AT_ONCE = 2_048
_ROWS_WORTH_A_MESSAGE = 32_768  # for fewer, its fixed costs show


class Remote:
    def __init__(self, connection: Connection, timeout: float | None) -> None:
        self._connection = connection
        self._timeout = timeout

    def call(self, rpc: str, request: Any) -> Any:
        try:
            reply = self._connection.start(rpc, request, self._timeout)
        except grpc.RpcError as error:
            raise self._connection.translate(error) from None
        self._connection.answers += 1
        return reply

    def chunks(self, rpc: str, request: Any) -> Generator[bytes, None, None]:
        return (chunk.data for chunk in self._replies(rpc, request, self._timeout))

    def predict(self, header: pb.PredictRequest, table: Table) -> Prediction:
        pieces = _pieces(header, table)
        if len(pieces) > 1:
            with _Stream(self._connection, header, self._timeout) as stream:
                return stream.score(pieces)
        tables.encode(table, header.columns)
        reply = self._connection.patiently(lambda: self.call("Predict", header), self._timeout)
        return _prediction([reply])

    def predict_stream(
        self, header: pb.PredictRequest, batches: Iterable[Table]
    ) -> Iterator[Prediction]:
        with _Stream(self._connection, header, None) as stream:
            for batch in batches:
                yield stream.score(_pieces(header, batch))

    def finish(self, job_id: int, progress: Progress | None) -> pb.Version:
        def watch() -> pb.Version:
            job = pb.Job()
            for job in self._replies("WatchJob", pb.JobRequest(id=job_id), None):
                if progress:
                    progress(job.stage or job.state.capitalize(), job.progress)
            if job.state != "succeeded":
                raise job_error(job)
            request = pb.VersionRequest(model=f"{job.name}:{job.version}")
            version: pb.Version = self.call("GetVersion", request)
            return version

        return self._connection.patiently(watch)

    def close(self) -> None:
        self._connection.close()

    def _replies(self, rpc: str, request: Any, timeout: float | None) -> Iterator[Any]:
        call = self._connection.start(rpc, request, timeout)
        try:
            for reply in call:
                self._connection.answers += 1
                yield reply
        except grpc.RpcError as error:
            raise self._connection.translate(error) from None
        finally:
            call.cancel()


class _Stream:
    """A PredictStream call that is opened again, on the same version, if it drops."""

    def __init__(
        self, connection: Connection, header: pb.PredictRequest, timeout: float | None
    ) -> None:
        self._connection, self._header, self._timeout = connection, header, timeout
        self._outbox: queue.SimpleQueue[Table | None] = queue.SimpleQueue()
        self._call: Any = None
        self._models: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        if failure is None and self._call is not None:  # or the server would count a cancellation
            self._outbox.put(None)
            with suppress(grpc.RpcError):
                next(self._call, None)
        self._drop()

    def score(self, pieces: list[Table]) -> Prediction:
        pending, replies = deque(pieces), list[pb.PredictResponse]()
        self._connection.patiently(lambda: self._exchange(pending, replies), self._timeout)
        return _prediction(replies)

    def _drop(self) -> None:
        self._outbox.put(None)
        if self._call is not None:
            self._call.cancel()
        self._outbox, self._call = queue.SimpleQueue(), None

    def _keep_to(self, reply: pb.PredictResponse) -> None:
        """Ask for the same versions if the call has to be opened again."""
        self._models = self._models or reply.models[:]
        if self._models != reply.models[:]:  # a pattern cannot be asked for by number
            changed = f"The versions of {self._header.model} changed part-way. Score them again."
            raise ElverError(changed).because("ALIAS_MOVED", "FAILED_PRECONDITION")
        self._header.network = reply.network
        if reply.name:
            self._header.model = f"{reply.name}:{reply.version}"

    def _exchange(self, pending: deque[Table], replies: list[pb.PredictResponse]) -> None:
        if self._call is None:
            requests = _requests(copy.copy(self._header), self._outbox)
            self._call = self._connection.start("PredictStream", requests, self._timeout)
        for piece in pending:
            self._outbox.put(piece)
        try:
            while pending:
                replies.append(reply := next(self._call))
                self._connection.answers += 1
                self._keep_to(reply)
                self._header.first_row += row_count(pending.popleft())
        except grpc.RpcError as error:
            self._drop()
            raise self._connection.translate(error) from None


def _pieces(header: pb.PredictRequest, table: Table) -> list[Table]:
    """A place is a few bytes to ask for and many to answer, so those are split by rows."""
    if not (header.network or "*" in header.model or "," in header.model):
        return tables.split(table, _ROWS_WORTH_A_MESSAGE)
    if (rows := row_count(table)) <= _PLACES_AT_ONCE:
        return tables.split(table)
    runs = (slice(start, start + _PLACES_AT_ONCE) for start in range(0, rows, _PLACES_AT_ONCE))
    return [piece for run in runs for piece in tables.split(take(table, run))]


def _requests(
    request: pb.PredictRequest, outbox: queue.SimpleQueue[Table | None]
) -> Iterator[pb.PredictRequest]:
    """gRPC draws on this from its own thread, no faster than the server reads."""
    while (piece := outbox.get()) is not None:
        tables.encode(piece, request.columns)
        yield request
        request = pb.PredictRequest()


def _prediction(replies: list[pb.PredictResponse]) -> Prediction:
    table = concatenate([tables.decode(reply.columns) for reply in replies])
    if len(replies) == 1:  # as writable as what an embedded registry returns
        table = {k: v if isinstance(v, Text) else v.copy() for k, v in table.items()}
    return Prediction.of(replies[0], table)
