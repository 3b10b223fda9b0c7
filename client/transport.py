"""How a client reaches the service."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any, Protocol

from ..engine.arrays import Progress
from ..engine.data.table import Table
from ..proto import elver_pb2 as pb
from ..proto.results import Prediction


class Transport(Protocol):
    """Every method raises ElverError."""

    def call(self, rpc: str, request: Any) -> Any:
        """An RPC with one reply. For an upload, `request` is an iterator of messages."""

    def chunks(self, rpc: str, request: Any) -> Generator[bytes, None, None]:
        """An RPC that replies with chunks."""

    def predict(self, header: pb.PredictRequest, table: Table) -> Prediction: ...

    def predict_stream(
        self, header: pb.PredictRequest, batches: Iterable[Table]
    ) -> Iterator[Prediction]: ...

    def finish(self, job_id: int, progress: Progress | None) -> pb.Version:
        """Returns the job's version once it has one."""

    def close(self) -> None: ...
