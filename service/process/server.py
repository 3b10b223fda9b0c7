"""The server, from start to stop."""

import ipaddress
import logging
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import grpc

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
from ..handlers.calls import rpcs_of
from ..handlers.core import Core
from ..handlers.inference import Inference
from ..workers.supervisor import Supervisor
from .exporting import export
from .follower import Follower
from .links import answers_within
from .preloading import load_aliases
from .siblings import Siblings, unshared_ports

if TYPE_CHECKING:
    from ..http.site import Pages

log = logging.getLogger(__name__)

SERVICE = elver_pb2.DESCRIPTOR.services_by_name["Elver"]
FOLLOW_SECONDS = 0.25
REGISTRY_PATIENCE = 15.0  # seconds that a call with no deadline waits for a silent database
_TRIM_SECONDS = 5.0
_SWEEP_SECONDS = 1.0
_SPARE_THREADS = 32  # beyond those that admitted calls can hold, for refusing the rest
_MOST_UNSEEN = 8_192
_LARGEST_MESSAGE_MB = 2047


class Server:
    """Listens once it is entered, and is SERVING once that has returned."""

    def __init__(self, config: ServerConfig, pages: "Pages | None" = None) -> None:
        self._config, self._pages = config, pages
        self._ready = threading.Event()
        self._stopping = threading.Event()
        self._http, self._siblings = ExitStack(), Siblings()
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
        self._siblings.signal()
        stopped = self._grpc.stop(self._config.grace)
        self._http.close()
        stopped.wait()
        self._siblings.join(self._config.grace + 1)
        self._started.close()
        log.info("stopped")

    def _start(self, stack: ExitStack) -> None:
        self._assemble(stack)
        if (config := self._config).processes > 1:
            port, http_port = unshared_ports(config.host, config.port, config.http_port)
            self._config = config = replace(config, port=port, http_port=http_port)
        self._open(stack)
        self.metrics_port = export(self._gate.metrics.exposed, self._siblings, config, stack)
        warm()  # first, so that only one process compiles
        stack.callback(self._siblings.signal)
        arguments = config, self._pages, log.getEffectiveLevel()
        self._siblings.start(config.processes - 1, arguments, {"changed": self._cache.catch_up})
        self._load_aliases()
        self._siblings.wait_until_ready()
        stack.callback(Supervisor(self._registry, config).stop)
        self._ready.set()
        self._standard.set_serving(True)
        about = {
            "address": self.address,
            "url": self.url or None,
            "metrics_port": self.metrics_port,
            "tls": bool(config.tls_cert),
            "open": self._gate.access.is_open,
        }
        log.info("serving", extra=about)

    def _assemble(self, stack: ExitStack) -> None:
        config = self._config
        if config.max_message_mb > _LARGEST_MESSAGE_MB:
            raise InvalidInput(
                "gRPC cannot carry a message of 2 GiB or more, and a large table goes in several.",
                "Give at most {max_message_mb}.",
                max_message_mb=_LARGEST_MESSAGE_MB,
            )
        self._registry = registry = Registry(config.registry, REGISTRY_PATIENCE)
        stack.callback(registry.close)
        access = Access(registry)
        _check_exposure(config, access)
        self._cache = cache = ModelCache(registry, config.cache_mb * MIB, self._tell_of_change)
        follower = Follower(registry, cache, access)
        metrics = Metrics(registry, cache, follower.registry_is_up)
        stack.callback(self._stopping.set)
        self._repeat(follower.look_for_changes, FOLLOW_SECONDS)
        self._repeat(follower.load_changes, FOLLOW_SECONDS / 5)  # no query unless there are some
        self._repeat(self._admission.close_idle, _SWEEP_SECONDS)
        self._repeat(cache.trim, _TRIM_SECONDS)

        self._gate = Gate(access, metrics, self._admission, config.max_message_mb * MIB)
        self._core = Core(
            registry,
            cache,
            max_upload=config.max_upload_mb * MIB,
            max_queued=config.max_queued,
            observe=metrics.count_prediction,
        )
        self._of_inference = rpcs_of(Inference(cache, metrics.count_prediction, self._ready))

    def _open(self, stack: ExitStack) -> None:
        config = self._config
        self._grpc, poller = self._build()
        self.address = _listen(self._grpc, config)
        self._grpc.start()
        poller.start(self._stopping)
        stack.callback(lambda: self._grpc.stop(0).wait())
        if config.http_port is not None:
            from ..http.site import serving_http  # loads the code for maps

            site = serving_http(config, self._gate, self._core, self._of_inference, self._pages)
            self.url = self._http.enter_context(site)
            stack.callback(self._http.close)

    def _load_aliases(self) -> None:
        load_aliases(self._registry, self._cache, self._core)

    def _tell_of_change(self) -> None:
        answers_within(REGISTRY_PATIENCE, self._siblings.ask("changed"))

    def _build(self) -> tuple[grpc.Server, Poller]:
        config, gate = self._config, self._gate
        threads = ThreadPoolExecutor(self._admission.seats + _SPARE_THREADS, "rpc")
        server = grpc.server(
            threads,
            options=[
                ("grpc.so_reuseport", int(config.processes > 1)),
                ("grpc.max_receive_message_length", config.max_message_mb * MIB),
                ("grpc.per_message_decompression", 0),  # `Parser` does it, in the call's turn
                # Calls that gRPC holds before they are seen here. It cancels more, uncounted.
                ("grpc.server.max_pending_requests", _MOST_UNSEEN),
                ("grpc.server.max_pending_requests_hard_limit", _MOST_UNSEEN),
                ("grpc.keepalive_time_ms", 60_000),  # frees the places of callers who vanish
                ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
            ],
        )
        gateway = Gateway(gate, poller := Poller(server, gate, threads))
        gateway.add(server, SERVICE, self._core.rpcs)
        gateway.add(server, inference.SERVICE, self._of_inference)
        self._standard.add_to(server, gateway)
        return server, poller

    def _repeat(self, step: Callable[[], None], seconds: float) -> None:
        def run() -> None:
            while not self._stopping.wait(seconds):
                step()

        threading.Thread(target=run, name=step.__name__, daemon=True).start()


def warm() -> None:
    """Compile or load the kernels that answering needs."""
    warmup.warm(training=False)
    parsing.warm()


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
