"""The service in the caller's own process. It opens no port and starts no process."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ..proto import elver_pb2 as pb
from ..proto.tables import Table
from ..service.errors import describe
from ..service.local import LocalService
from .errors import from_status, job_error
from .results import Prediction
from .transport import Progress


@contextmanager
def _translated() -> Iterator[None]:
    """Raises what a server would have made of an error."""
    try:
        yield
    except Exception as error:
        raise from_status(**vars(describe(error))) from error


class Embedded:
    def __init__(self, url: str | None) -> None:
        with _translated():
            self._service = LocalService(url)

    def call(self, rpc: str, request: Any) -> Any:
        with _translated():
            return self._service.call(rpc, request)

    def download(self, rpc: str, request: Any) -> bytes:
        return b"".join(chunk.data for chunk in self.call(rpc, request))

    def predict(self, header: pb.PredictRequest, table: Table) -> Prediction:
        return next(self.predict_stream(header, [table]))

    def predict_stream(
        self, header: pb.PredictRequest, batches: Iterable[Table]
    ) -> Iterator[Prediction]:
        """The arrays go to the engine as they are, without becoming messages."""
        with _translated():
            scorer = self._service.scorer(header)
        for batch in batches:
            with _translated():
                output = scorer.score(batch)
            yield Prediction(scorer.version.name, scorer.version.version, output)

    def finish(self, job_id: int, progress: Progress | None) -> pb.Version:
        asked = pb.JobRequest(id=job_id)
        while True:
            with _translated():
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
