"""The service in the caller's own process. It opens no port and starts no process."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ..engine.arrays import Progress
from ..engine.data.table import Table
from ..proto import elver_pb2 as pb
from ..proto.errors import as_failure
from ..proto.results import Prediction
from ..service.errors import describe
from ..service.process.local import LocalService
from .errors import client_error, job_error


@contextmanager
def translated_errors() -> Iterator[None]:
    """Raises what a server would have made of an error."""
    try:
        yield
    except Exception as error:
        raise client_error(as_failure(describe(error))) from error


class Embedded:
    def __init__(self, url: str | None) -> None:
        with translated_errors():
            self._service = LocalService(url)

    def call(self, rpc: str, request: Any) -> Any:
        with translated_errors():
            return self._service.call(rpc, request)

    def chunks(self, rpc: str, request: Any) -> Generator[bytes, None, None]:
        with translated_errors():
            yield from (chunk.data for chunk in self._service.call(rpc, request))

    def predict(self, header: pb.PredictRequest, table: Table) -> Prediction:
        return next(self.predict_stream(header, [table]))

    def predict_stream(
        self, header: pb.PredictRequest, batches: Iterable[Table]
    ) -> Iterator[Prediction]:
        """The arrays go to the engine as they are, without becoming messages."""
        with translated_errors():
            predictor = self._service.predictor(header)
        for batch in batches:
            with translated_errors():
                output = predictor.predict(batch)
            yield Prediction.of(predictor.reply(), output)

    def finish(self, job_id: int, progress: Progress | None) -> pb.Version:
        asked = pb.JobRequest(id=job_id)
        while True:
            with translated_errors():
                cause = self._service.attempt(job_id, progress)
            if (job := self.call("GetJob", asked)).HasField("finished"):
                break
            if progress:  # another process has it
                progress(job.stage, job.progress)
            time.sleep(0.1)
        if job.state != "succeeded":
            raise job_error(job) from cause
        request = pb.VersionRequest(model=f"{job.name}:{job.version}")
        version: pb.Version = self.call("GetVersion", request)
        return version

    def close(self) -> None:
        self._service.close()
