"""Prometheus metrics. Labels name only models that exist, never what a caller typed."""

import threading
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from ...engine.data.columns import as_text
from ...engine.data.table import Table
from ...registry.errors import RegistryError
from ...registry.registry import Registry
from ..handlers.cache import ModelCache

_LATENCY_BUCKETS = [step * 10.0**power for power in range(-4, 1) for step in (1, 2.5, 5)] + [10]
_TRAINING_BUCKETS = (1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 14400)


class Metrics:
    def __init__(self, registry: Registry, cache: ModelCache) -> None:
        self._registry = registry
        self._cache = cache
        self.registry_is_up = threading.Event()
        self.registry_is_up.set()
        self.exposed = exposed = CollectorRegistry()
        self._latency = Histogram(
            "elver_predict_latency_seconds",
            "Time to read, score and answer one message.",
            ["model", "rpc"],
            buckets=[round(bound, 5) for bound in _LATENCY_BUCKETS],
            registry=exposed,
        )
        self._rows = Counter("elver_rows_scored", "Rows scored.", ["model"], registry=exposed)
        self._outside = Counter(
            "elver_rows_outside",
            "Rows scored that had a predictor beyond its training range, or an unseen level.",
            ["model"],
            registry=exposed,
        )
        self._errors = Counter("elver_errors", "Failed calls.", ["rpc", "code"], registry=exposed)
        self._labelled: dict[tuple[str, str], tuple[Histogram, Counter, Counter]] = {}
        ProcessCollector(namespace="elver", registry=exposed)
        exposed.register(self)

    def count_prediction(self, rpc: str, model: str, output: Table, seconds: float) -> None:
        if (model, rpc) not in self._labelled:  # `labels` is slow, beside a one-row prediction
            series = self._rows.labels(model), self._outside.labels(model)
            self._labelled[model, rpc] = self._latency.labels(model, rpc), *series
        latency, rows, outside = self._labelled[model, rpc]
        flags = as_text(output["outside"])
        latency.observe(seconds)
        rows.inc(len(flags))
        if any(flags.labels):
            outside.inc(int(flags.by_row(map(bool, flags.labels), False).sum()))

    def expect_errors(self, rpc: str) -> None:
        """Prometheus misses a series' first increment unless it has seen it at zero."""
        for code in ("INTERNAL", "DATA_LOSS"):
            self._errors.labels(rpc, code)

    def count_error(self, rpc: str, code: str) -> None:
        self._errors.labels(rpc, code).inc()

    def collect(self) -> Iterator[Metric]:
        cache, held = self._cache, self._cache.held()
        size = sum(loaded.model.nbytes for loaded in held)
        yield GaugeMetricFamily("elver_cache_bytes", "Memory that loaded models take.", size)
        yield GaugeMetricFamily("elver_cache_models", "Versions that are loaded.", len(held))
        yield CounterMetricFamily("elver_cache_loads", "Versions read in.", cache.loads)
        yield CounterMetricFamily("elver_cache_evictions", "Versions pushed out.", cache.evictions)
        try:
            # A scrape must not wait for a database that is known to be away.
            jobs = list(self._jobs()) if self.registry_is_up.is_set() else []
        except RegistryError:
            jobs = []
        yield from jobs
        yield GaugeMetricFamily("elver_registry_up", "1 if the database answers.", int(bool(jobs)))

    def _jobs(self) -> Iterator[Metric]:
        """Read from the registry, so they cover every worker and are the same on each replica."""
        found = self._registry.jobs.statistics(_TRAINING_BUCKETS)
        jobs = GaugeMetricFamily("elver_jobs", "Jobs, by state.", labels=["state"])
        for state, count in found.by_state.items():
            jobs.add_metric([state], count)
        yield jobs
        yield GaugeMetricFamily("elver_queue_depth", "Jobs that wait.", found.by_state["queued"])
        yield GaugeMetricFamily(
            "elver_queue_wait_seconds", "Age of the oldest job with no worker.", found.longest_wait
        )
        counts = [*found.trained_within, found.by_state["succeeded"]]
        bounds = [*(str(float(bound)) for bound in _TRAINING_BUCKETS), "+Inf"]
        yield HistogramMetricFamily(
            "elver_training_seconds",
            "Time that jobs which succeeded took to run.",
            buckets=list(zip(bounds, counts, strict=True)),
            sum_value=found.training_seconds,
        )
