"""Serves /metrics, for one process or for all of a server's."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import prometheus_client
from prometheus_client import CollectorRegistry, Metric
from prometheus_client.core import GaugeMetricFamily

from ..config import ServerConfig
from .links import answers_within
from .siblings import Siblings

_SCRAPE_SECONDS = 2.0  # after which a process is left out


@dataclass(eq=False)
class _EveryProcess:
    _first: CollectorRegistry
    _siblings: Siblings
    _count: int

    def collect(self) -> Iterator[Metric]:
        asked = self._siblings.ask("metrics")
        first = labelled(self._first, 1) if self._count > 1 else self._first.collect()
        answers = [first, *answers_within(_SCRAPE_SECONDS, asked)]
        missing, joined = self._count - len(answers), dict[str, Metric]()
        yield GaugeMetricFamily("elver_processes_missing", "Those that are dead or stuck.", missing)
        for families in answers:
            for family in families:
                if (whole := joined.setdefault(family.name, family)) is not family:
                    whole.samples += family.samples
        yield from joined.values()


def labelled(metrics: CollectorRegistry, process: int) -> list[Metric]:
    """Not summed, since a total would fall whenever one process started again."""
    label, families = {"process": str(process)}, list(map(copy.copy, metrics.collect()))
    for family in families:
        family.samples = [x._replace(labels=x.labels | label) for x in family.samples]
    return families


def export(
    metrics: CollectorRegistry, siblings: Siblings, config: ServerConfig, stack: ExitStack
) -> int | None:
    """Give the port, if there is to be one."""
    host, port = config.metrics_host, config.metrics_port
    if port is None:
        return None
    exposed = CollectorRegistry()
    exposed.register(_EveryProcess(metrics, siblings, config.processes))
    try:
        exporter, _ = prometheus_client.start_http_server(port, host, exposed)
    except OSError as error:
        raise OSError(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
            "Choose another port with --metrics-port."
        ) from None
    stack.callback(exporter.server_close)
    stack.callback(exporter.shutdown)
    return exporter.server_port
