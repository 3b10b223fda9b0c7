"""Prometheus metrics. Labels name only models that exist, never what a caller typed."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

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
_SCRAPE_SECONDS = 0.75  # after which a scrape gets the figures for jobs that were read last


class Metrics:
    def __init__(
        self, registry: Registry, cache: ModelCache, registry_is_up: Callable[[], bool]
    ) -> None:
        self._registry = registry
        self._cache = cache
        self._registry_is_up = registry_is_up
        # The registry is read on another thread, so that a scrape need not wait for it.
        self._reader = ThreadPoolExecutor(1, "metrics")
        self._reading: Future[None] | None = None
        self._job_metrics: list[Metric] = []
        self._relabelling = threading.Lock()
        self.exposed = exposed = CollectorRegistry()
        exposed.register(self)  # first, so that deleted models are forgotten before they are listed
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

    def count_prediction(self, rpc: str, model: str, output: Table, seconds: float) -> None:
        # `labels` is slow, beside a one-row prediction.
        latency, rows, outside = self._labelled.get((model, rpc)) or self._label(model, rpc)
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
        if self._registry_is_up():
            if self._reading is None or self._reading.done():
                self._reading = self._reader.submit(self._read_registry)
            wait([self._reading], _SCRAPE_SECONDS)
        is_up = self._registry_is_up()
        yield from self._job_metrics if is_up else []
        yield GaugeMetricFamily("elver_registry_up", "1 if the database answers.", int(is_up))

    def _label(self, model: str, rpc: str) -> tuple[Histogram, Counter, Counter]:
        with self._relabelling:
            counters = self._rows.labels(model), self._outside.labels(model)
            self._labelled[model, rpc] = series = self._latency.labels(model, rpc), *counters
        return series

    def _read_registry(self) -> None:
        labelled = {model for model, _ in self._labelled.copy()}
        with suppress(RegistryError):
            self._job_metrics = list(self._jobs())
            for model in labelled - self._registry.versions.names():
                self._forget(model)

    def _forget(self, model: str) -> None:
        with self._relabelling:
            for key in [key for key in self._labelled if key[0] == model]:
                del self._labelled[key]
                self._latency.remove(*key)
            self._rows.remove(model)
            self._outside.remove(model)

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
