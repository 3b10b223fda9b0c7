"""The service for a caller in the same process, who runs their own jobs."""

import getpass
import uuid
from contextlib import suppress
from typing import Any

from ...engine.arrays import Progress
from ...proto import elver_pb2 as pb
from ...registry.registry import Registry
from ..config import MIB, ServerConfig
from ..handlers.cache import ModelCache
from ..handlers.calls import Caller
from ..handlers.core import Core
from ..handlers.predictions import Predicting


class LocalService:
    """No thread follows the registry, so each call first looks for changes."""

    def __init__(self, url: str | None) -> None:
        self._config = config = ServerConfig(registry=url) if url else ServerConfig()
        self._registry = Registry(config.registry)
        self._cache = ModelCache(self._registry, config.cache_mb * MIB)
        self._core = Core(self._registry, self._cache, reserve=config.lease)
        self._caller = Caller("local")
        with suppress(KeyError, OSError):  # a container's user may have no name
            self._caller = Caller(getpass.getuser())

    def call(self, rpc: str, request: Any) -> Any:
        self._cache.refresh()
        return self._core.rpcs[rpc].handle(request, self._caller)

    def predictor(self, request: pb.PredictRequest) -> Predicting:
        self._cache.refresh()
        return self._core.predictions.predictor(request)

    def attempt(self, job_id: int, progress: Progress | None) -> Exception | None:
        """Runs this job and no other, unless a worker has it. Returns what made it fail."""
        from ..workers.lease import Terms  # these load compiled code
        from ..workers.runner import Runner

        terms = Terms(self._config.lease, self._config.max_attempts, waits_for_room=False)
        runner = Runner(self._registry, uuid.uuid4().hex, terms)
        try:
            return runner.run(job, progress) if (job := runner.claim(job_id)) else None
        except KeyboardInterrupt:
            self._registry.jobs.release(runner.worker, lost=False)
            raise

    def close(self) -> None:
        self._registry.close()
