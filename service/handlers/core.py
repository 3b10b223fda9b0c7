"""Every RPC of elver.v1.Elver over one registry. A server and an embedded client both call this."""

import math

from ...registry.registry import Registry
from .cache import ModelCache
from .calls import rpcs_of
from .catalogue import Catalogue
from .jobs import Jobs
from .predictions import Observer, Predictions
from .scorings import Scorings
from .tables import Tables
from .trainings import Trainings


class Core:
    def __init__(
        self,
        registry: Registry,
        cache: ModelCache,
        *,
        max_upload: float = math.inf,
        max_queued: int | None = None,
        reserve: float = 0,
        observe: Observer = lambda *observation: None,
    ) -> None:
        """`reserve` keeps new jobs from workers for some seconds, for a caller who runs its own."""
        self.predictions = Predictions(registry, cache, max_upload, observe)
        jobs = Jobs(registry, cache, max_queued, reserve)
        self.rpcs = rpcs_of(
            self.predictions,
            jobs,
            Trainings(registry, jobs, max_upload),
            Scorings(registry, jobs, max_upload),
            Catalogue(registry, cache, max_upload),
            Tables(registry, cache, max_upload),
        )
