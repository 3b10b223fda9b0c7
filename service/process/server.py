"""The server, from start to stop."""

import ipaddress
import logging
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

import grpc
import prometheus_client

from ...engine import warmup
from ...engine.errors import InvalidInput
from ...proto import elver_pb2, inference
from ...registry.registry import Registry
from ..config import MIB, ServerConfig
from ..gate import parsing
from ..gate.access import Access
from ..gate.admission import Admission, lane_sizes
from ..gate.gate import Gate
from ..gate.metrics import Metrics
from ..grpc.gateway import Gateway
from ..grpc.polled import Poller
from ..grpc.standard import StandardServices
from ..handlers.cache import ModelCache
from ..handlers.calls import Rpc, rpcs_of
from ..handlers.core import Core
from ..handlers.inference import Inference
from ..workers.supervisor import Supervisor
from .follower import Follower
from .preloading import load_aliases

if TYPE_CHECKING:
    from ..http.site import Pages

log = logging.getLogger(__name__)

SERVICE = elver_pb2.DESCRIPTOR.services_by_name["Elver"]
FOLLOW_SECONDS = 0.25
REGISTRY_PATIENCE = 15.0  # seconds that a call with no deadline waits for a silent database
_TRIM_SECONDS = 5.0
_SWEEP_SECONDS = 1.0
_SPARE_THREADS = 32  # beyond those that admitted calls can hold, for refusing the rest
_LARGEST_MESSAGE_MB = 2047


class Server:
    """Listens once it is entered, and is SERVING once that has returned."""

    def __init__(self, config: ServerConfig, pages: "Pages | None" = None) -> None:
        self._config, self._pages = config, pages
        self._ready = threading.Event()
        self._stopping = threading.Event()
        self._http = ExitStack()
        self._standard = StandardServices([SERVICE.full_name, inference.SERVICE.full_name])
        self._admission = Admission(lane_sizes(config.max_predictions), config.max_upload_mb * MIB)
        self.address = self.url = ""  # for gRPC, and for any HTTP
        self.metrics_port: int | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._start(stack)
            self._started = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        """Calls in progress get `grace` seconds, with the trainer still there to finish theirs."""
        log.info("stopping")
        self._ready.clear()
        self._standard.set_serving(False)
        stopped = self._grpc.stop(self._config.grace)
        self._http.close()
        stopped.wait()
        self._started.close()
        log.info("stopped")

    def _start(self, stack: ExitStack) -> None:
        config = self._config
        if config.max_message_mb > _LARGEST_MESSAGE_MB:
            raise InvalidInput(
                "gRPC cannot carry a message of 2 GiB or more, and a large table goes in several.",
                "Give at most {max_message_mb}.",
                max_message_mb=_LARGEST_MESSAGE_MB,
            )
        registry = Registry(config.registry, REGISTRY_PATIENCE)
        stack.callback(registry.close)
        access = Access(registry)
        _check_exposure(config, access)
        cache = ModelCache(registry, config.cache_mb * MIB)
        follower = Follower(registry, cache, access)
        metrics = Metrics(registry, cache, follower.registry_is_up)
        stack.callback(self._stopping.set)
        self._repeat(follower.look_for_changes, FOLLOW_SECONDS)
        self._repeat(follower.load_changes, FOLLOW_SECONDS / 5)  # no query unless there are some
        self._repeat(self._admission.close_idle, _SWEEP_SECONDS)
        self._repeat(cache.trim, _TRIM_SECONDS)

        gate = Gate(access, metrics, self._admission, config.max_message_mb * MIB)
        core = Core(
            registry,
            cache,
            max_upload=config.max_upload_mb * MIB,
            max_queued=config.max_queued,
            observe=metrics.count_prediction,
        )
        of_inference = rpcs_of(Inference(cache, metrics.count_prediction, self._ready))
        self._grpc, poller = self._build(gate, core, of_inference)
        self.address = _listen(self._grpc, config)
        self._grpc.start()
        poller.start(self._stopping)
        stack.callback(lambda: self._grpc.stop(0).wait())
        if config.metrics_port is not None:
            self.metrics_port = _export(metrics, config.metrics_host, config.metrics_port, stack)
        if config.http_port is not None:
            from ..http.site import serving_http  # loads the code for maps

            site = serving_http(config, gate, core, of_inference, self._pages)
            self.url = self._http.enter_context(site)
            stack.callback(self._http.close)

        warmup.warm(training=False)
        parsing.warm()
        load_aliases(registry, cache, core)
        stack.callback(Supervisor(registry, config).stop)
        self._ready.set()
        self._standard.set_serving(True)
        about = {
            "address": self.address,
            "url": self.url or None,
            "metrics_port": self.metrics_port,
        }
        log.info("serving", extra={**about, "tls": bool(config.tls_cert), "open": access.is_open})

    def _build(
        self, gate: Gate, core: Core, of_inference: dict[str, Rpc]
    ) -> tuple[grpc.Server, Poller]:
        config = self._config
        threads = ThreadPoolExecutor(self._admission.seats + _SPARE_THREADS, "rpc")
        server = grpc.server(
            threads,
            options=[
                ("grpc.so_reuseport", 0),  # or a second server would silently share the port
                ("grpc.max_receive_message_length", config.max_message_mb * MIB),
                ("grpc.per_message_decompression", 0),  # `Parser` does it, in the call's turn
                ("grpc.keepalive_time_ms", 60_000),  # frees the places of callers who vanish
                ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
            ],
        )
        gateway = Gateway(gate, poller := Poller(server, gate, threads))
        gateway.add(server, SERVICE, core.rpcs)
        gateway.add(server, inference.SERVICE, of_inference)
        self._standard.add_to(server, gateway)
        return server, poller

    def _repeat(self, step: Callable[[], None], seconds: float) -> None:
        def run() -> None:
            while not self._stopping.wait(seconds):
                step()

        threading.Thread(target=run, name=step.__name__, daemon=True).start()


def _check_exposure(config: ServerConfig, access: Access) -> None:
    if bool(config.tls_cert) != bool(config.tls_key):
        raise InvalidInput(advice="TLS needs both {tls_cert} and {tls_key}.")
    try:
        found = socket.getaddrinfo(config.host, None)
    except (OSError, UnicodeError):
        raise InvalidInput(f"{config.host!r} is not an address.", "Try {host:127.0.0.1}.") from None
    if all(ipaddress.ip_address(entry[4][0]).is_loopback for entry in found):
        return
    if access.is_open and not config.allow_anonymous:
        raise InvalidInput(
            f"Anyone who can reach {config.host} could read the survey records, because the "
            "registry has no tokens.",
            "Make one with `elver tokens create`, or pass {allow_anonymous}.",
        )
    if not config.tls_cert:
        log.warning("listening beyond loopback without TLS")


def _listen(server: grpc.Server, config: ServerConfig) -> str:
    host = f"[{config.host}]" if ":" in config.host else config.host
    wanted = f"{host}:{config.port}"
    try:
        if config.tls_cert and config.tls_key:
            pair = Path(config.tls_key).read_bytes(), Path(config.tls_cert).read_bytes()
            return f"{host}:{server.add_secure_port(wanted, grpc.ssl_server_credentials([pair]))}"
        return f"{host}:{server.add_insecure_port(wanted)}"
    except RuntimeError:
        keys = ", or the certificate and key are not a PEM pair" if config.tls_cert else ""
        raise OSError(
            f"Cannot listen on {wanted}: the port is in use{keys}. Choose another with --port."
        ) from None


def _export(metrics: Metrics, host: str, port: int, stack: ExitStack) -> int:
    try:
        exporter, _ = prometheus_client.start_http_server(port, host, metrics.exposed)
    except OSError as error:
        raise OSError(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
            "Choose another port with --metrics-port."
        ) from None
    stack.callback(exporter.server_close)
    stack.callback(exporter.shutdown)
    return exporter.server_port
