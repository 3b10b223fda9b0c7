"""The service in the caller's own process. It opens no port and starts no process."""

import getpass
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..proto import elver_pb2 as pb
from ..proto.tables import Table
from ..registry.jobs import UNFINISHED
from ..registry.registry import Registry
from ..service.cache import ModelCache
from ..service.calls import Caller
from ..service.config import MIB, ServerConfig
from ..service.core import Core
from ..service.errors import describe
from .errors import ElverError, from_status, job_error
from .results import Prediction
from .transport import Progress


@contextmanager
def translated() -> Iterator[None]:
    """Raises what a server would have made of an error."""
    try:
        yield
    except ElverError:
        raise
    except Exception as error:
        raise from_status(**vars(describe(error))) from error


class Embedded:
    def __init__(self, url: str | None) -> None:
        self._config = config = ServerConfig(registry=url) if url else ServerConfig()
        with translated():
            self._registry = Registry(config.registry)
        self._cache = ModelCache(self._registry, config.cache_mb * MIB)
        self._core = Core(self._registry, self._cache, reserve=config.lease)
        self._caller = Caller("local")
        with suppress(KeyError, OSError):  # a container's user may have no name
            self._caller = Caller(getpass.getuser())

    def call(self, rpc: str, request: Any) -> Any:
        with translated():
            self._cache.refresh()
            return self._core.rpcs[rpc].handle(request, self._caller)

    def download(self, rpc: str, request: Any) -> bytes:
        return b"".join(chunk.data for chunk in self.call(rpc, request))

    def predict(self, header: pb.PredictRequest, table: Table) -> Prediction:
        return next(self.predict_stream(header, [table]))

    def predict_stream(
        self, header: pb.PredictRequest, batches: Iterable[Table]
    ) -> Iterator[Prediction]:
        """The arrays go to the engine as they are, without becoming messages."""
        with translated():
            self._cache.refresh()
            scorer = self._core.predictions.scorer(header)
        for batch in batches:
            with translated():
                output = scorer.score(batch)
            yield Prediction(scorer.version.name, scorer.version.version, output)

    def finish(self, job_id: int, progress: Progress | None) -> pb.Version:
        """Runs this job and no other, unless a worker elsewhere already has it."""
        cause = None
        while (job := self.call("GetJob", pb.JobRequest(id=job_id))).state in UNFINISHED:
            cause = self._attempt(job, progress)
        if job.state != "succeeded":
            raise job_error(job) from cause
        request = pb.VersionRequest(model=f"{job.name}:{job.version}")
        version: pb.Version = self.call("GetVersion", request)
        return version

    def _attempt(self, job: pb.Job, progress: Progress | None) -> Exception | None:
        from ..service.runner import run  # loads the training code

        jobs, config, worker = self._registry.jobs, self._config, uuid.uuid4().hex
        try:
            with translated():
                if claimed := jobs.claim(worker, config.lease, config.max_attempts, job.id):
                    return run(self._registry, claimed, config.lease, progress)
        except KeyboardInterrupt:
            jobs.release(worker, lost=False)
            raise
        if progress:
            progress(job.stage or "Waiting for another process", job.progress)
        time.sleep(0.1)
        return None

    def close(self) -> None:
        self._registry.close()
