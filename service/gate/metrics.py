"""Prometheus metrics. Labels name only models and tables that exist, never what a caller typed."""

import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from time import perf_counter

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from ...engine.data.columns import as_text
from ...proto.references import as_table
from ...registry.errors import RegistryError
from ...registry.registry import Registry
from ..handlers.cache import Loaded, ModelCache, bytes_of
from ..handlers.calls import Caller, Clock
from ..handlers.predictions import Predicting

_LATENCY_BUCKETS = [
    round(step * 10.0**power, 5) for power in range(-4, 1) for step in (1, 2.5, 5)
] + [10]
_JOB_BUCKETS = (1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 14400)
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
        self._latency = self._histogram(
            "latency", "Time from a message's arrival to its answer.", "model", "rpc"
        )
        self._loading = self._histogram("loading", "Of that, any wait for the cache.", "rpc")
        self._queued = self._histogram("queue", "Of that, any wait for a turn.", "rpc")
        self._rows = self._counter("rows_scored", "Rows scored.", "model", "version")
        self._outside = self._counter(
            "rows_outside",
            "Rows scored that had a predictor beyond its training range, or an unseen level.",
            "model",
            "version",
        )
        self._places = self._counter("places", "Places asked for.", "network", "by")
        self._misses = self._counter("places_missed", "Those with no segment.", "network", "by")
        self._errors = self._counter("errors", "Failed calls.", "rpc", "code")
        requests = Histogram(
            "elver_http_seconds",
            "Time from an HTTP request's headers to its answer.",
            ["route", "status"],
            buckets=_LATENCY_BUCKETS,
            registry=exposed,
        )
        # `labels` is slow, beside a one-row prediction.
        self._of_route = functools.cache(requests.labels)
        self._of_version: dict[tuple[str, int, str], tuple[Histogram, Counter, Counter]] = {}
        self._of_network: dict[tuple[str, str], tuple[Counter, Counter]] = {}
        ProcessCollector(namespace="elver", registry=exposed)

    def count_prediction(self, rpc: str, predictor: Predicting, rows: int, caller: Caller) -> None:
        clock, scored = caller.clock or Clock(), sum(len(batch[0]) for batch in predictor.outside)
        seconds = perf_counter() - clock.arrived
        for position, version in enumerate(predictor.versions):
            key = version.name, version.version, rpc
            latency, counted, outside = self._of_version.get(key) or self._label_version(*key)
            latency.observe(seconds)
            counted.inc(scored)
            for batch in predictor.outside:
                if any((flags := as_text(batch[position])).labels):
                    outside.inc(int(flags.by_row(map(bool, flags.labels), False).sum()))
        if clock.loading:
            self._loading.labels(rpc).observe(clock.loading)
        if clock.queued:
            self._queued.labels(rpc).observe(clock.queued)
        if predictor.network:
            place = predictor.network.partition(":")[0], predictor.located_by
            places, misses = self._of_network.get(place) or self._label_network(*place)
            places.inc(rows)
            if scored < rows:
                misses.inc(rows - scored)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._of_route(route, status).observe(seconds)

    def expect_errors(self, rpc: str) -> None:
        """Prometheus misses a series' first increment unless it has seen it at zero."""
        for code in ("INTERNAL", "DATA_LOSS"):
            self._errors.labels(rpc, code)

    def count_error(self, rpc: str, code: str) -> None:
        self._errors.labels(rpc, code).inc()

    def collect(self) -> Iterator[Metric]:
        cache, held = self._cache, self._cache.held()
        tables = {id(table): table for value in held if (table := value.network)}.values()
        for name, text, value in (
            ("bytes", "Memory that the cache takes.", bytes_of(held)),
            ("models", "Versions that are loaded.", sum(isinstance(x, Loaded) for x in held)),
            ("networks", "Stored tables that are loaded.", len(tables)),
            ("network_bytes", "Memory that those take.", bytes_of(tables)),
        ):
            yield GaugeMetricFamily(f"elver_cache_{name}", text, value)
        yield CounterMetricFamily("elver_cache_loads", "Versions read in.", cache.loads)
        yield CounterMetricFamily("elver_cache_evictions", "Versions pushed out.", cache.evictions)
        if self._registry_is_up():
            if self._reading is None or self._reading.done():
                self._reading = self._reader.submit(self._read_registry)
            wait([self._reading], _SCRAPE_SECONDS)
        is_up = self._registry_is_up()
        yield from self._job_metrics if is_up else []
        yield GaugeMetricFamily("elver_registry_up", "1 if the database answers.", int(is_up))

    def _histogram(self, name: str, text: str, *labels: str) -> Histogram:
        name = f"elver_predict_{name}_seconds"
        return Histogram(name, text, labels, buckets=_LATENCY_BUCKETS, registry=self.exposed)

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"elver_{name}", text, labels, registry=self.exposed)

    def _label_version(
        self, name: str, number: int, rpc: str
    ) -> tuple[Histogram, Counter, Counter]:
        with self._relabelling:
            counters = self._rows.labels(name, number), self._outside.labels(name, number)
            self._of_version[name, number, rpc] = series = (
                self._latency.labels(name, rpc),
                *counters,
            )
        return series

    def _label_network(self, name: str, by: str) -> tuple[Counter, Counter]:
        with self._relabelling:
            series = self._places.labels(name, by), self._misses.labels(name, by)
            self._of_network[name, by] = series
        return series

    def _read_registry(self) -> None:
        versions, networks = list(self._of_version), list(self._of_network)
        with suppress(RegistryError):
            self._job_metrics = list(self._jobs())
            names = [key[0] for key in versions] + [as_table(place[0]) for place in networks]
            stored = self._registry.versions.checksums(names)
            with self._relabelling:
                for name, number, rpc in versions:
                    if number not in stored.get(name, ()):
                        del self._of_version[name, number, rpc]
                        self._rows.remove(name, number)
                        self._outside.remove(name, number)
                    if name not in stored:
                        self._latency.remove(name, rpc)
                for name, by in (place for place in networks if as_table(place[0]) not in stored):
                    del self._of_network[name, by]
                    self._places.remove(name, by)
                    self._misses.remove(name, by)

    def _jobs(self) -> Iterator[Metric]:
        """Read from the registry, so they cover every worker and are the same on each replica."""
        statistics = self._registry.jobs.statistics
        kinds = {"train": statistics(_JOB_BUCKETS), "score": statistics(_JOB_BUCKETS, scoring=True)}
        jobs = GaugeMetricFamily("elver_jobs", "Jobs of every kind, by state.", labels=["state"])
        scoring = GaugeMetricFamily("elver_score_jobs", "Those that score.", labels=["state"])
        for state, count in kinds["score"].by_state.items():
            jobs.add_metric([state], count + kinds["train"].by_state[state])
            scoring.add_metric([state], count)
        yield from (jobs, scoring)
        depth = sum(found.by_state["queued"] for found in kinds.values())
        yield GaugeMetricFamily("elver_queue_depth", "Jobs that wait.", depth)
        wait = max(found.longest_wait for found in kinds.values())
        yield GaugeMetricFamily(
            "elver_queue_wait_seconds", "Age of the oldest job with no worker.", wait
        )
        bounds = [*(str(float(bound)) for bound in _JOB_BUCKETS), "+Inf"]
        for name, found in zip(("training", "scoring"), kinds.values(), strict=True):
            counts = [*found.finished_within, found.by_state["succeeded"]]
            yield HistogramMetricFamily(
                f"elver_{name}_seconds",
                "Time that jobs which succeeded took to run.",
                buckets=list(zip(bounds, counts, strict=True)),
                sum_value=found.seconds,
            )
