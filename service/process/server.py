"""The gRPC server, from start to stop."""

import ipaddress
import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import grpc
import prometheus_client
from google.protobuf import descriptor_pool, duration_pb2, empty_pb2, struct_pb2, timestamp_pb2
from google.rpc import error_details_pb2
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from ...engine import warmup
from ...engine.errors import InvalidInput
from ...engine.runtime import kernels
from ...proto import elver_pb2, inference
from ...registry.registry import Registry
from ..config import MIB, ServerConfig
from ..grpc.access import Access
from ..grpc.gateway import Gateway
from ..grpc.metrics import Metrics
from ..handlers.cache import ModelCache
from ..handlers.calls import Lane, rpcs_of
from ..handlers.core import Core
from ..handlers.inference import Inference
from ..workers.supervisor import Supervisor

log = logging.getLogger(__name__)

SERVICE = elver_pb2.DESCRIPTOR.services_by_name["Elver"]
FOLLOW_SECONDS = 0.25
# Beyond those that admitted calls can hold: for health checks, reflection and refusals.
_SPARE_THREADS = 32


class Server:
    """Listens once it is entered, and is SERVING once that has returned."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self._ready = threading.Event()
        self._stopping = threading.Event()
        self._health = health.HealthServicer()
        self.address = ""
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
        self._health.enter_graceful_shutdown()
        self._grpc.stop(self._config.grace).wait()
        self._started.close()
        log.info("stopped")

    def _start(self, stack: ExitStack) -> None:
        config = self._config
        registry = Registry(config.registry)
        stack.callback(registry.close)
        access = Access(registry)
        _check_exposure(config, access)
        cache = ModelCache(registry, config.cache_mb * MIB)
        metrics = Metrics(registry, cache)

        self._set_health(health_pb2.HealthCheckResponse.NOT_SERVING)
        self._grpc = self._build(registry, cache, access, metrics)
        self.address = _listen(self._grpc, config)
        self._grpc.start()
        stack.callback(lambda: self._grpc.stop(0).wait())
        if config.metrics_port is not None:
            self.metrics_port = _export(metrics, config.metrics_host, config.metrics_port, stack)

        arguments = registry, cache, access, metrics
        threading.Thread(target=self._follow, args=arguments, name="follower", daemon=True).start()
        stack.callback(self._stopping.set)
        if kernels.is_cold(training=False):
            log.info("compiling the kernels, which is done once")
        warmup.warm(training=False)
        stack.callback(Supervisor(registry, config).stop)
        self._ready.set()
        self._set_health(health_pb2.HealthCheckResponse.SERVING)
        about = {"address": self.address, "metrics_port": self.metrics_port}
        log.info("serving", extra={**about, "tls": bool(config.tls_cert), "open": access.is_open})

    def _build(
        self, registry: Registry, cache: ModelCache, access: Access, metrics: Metrics
    ) -> grpc.Server:
        config = self._config
        most = config.max_predictions
        lanes: dict[Lane, int] = {
            "predict": most,
            "stream": most,
            "analysis": 8,
            "other": 64,
            "probe": 8,
        }
        server = grpc.server(
            ThreadPoolExecutor(sum(lanes.values()) + _SPARE_THREADS, thread_name_prefix="rpc"),
            options=[
                ("grpc.so_reuseport", 0),  # or a second server would silently share the port
                ("grpc.max_receive_message_length", config.max_message_mb * MIB),
                ("grpc.keepalive_time_ms", 60_000),  # frees the places of callers who vanish
                ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
            ],
        )
        core = Core(
            registry,
            cache,
            max_upload=config.max_upload_mb * MIB,
            max_queued=config.max_queued,
            observe=metrics.count_prediction,
        )
        gateway = Gateway(access, metrics, lanes)
        gateway.add(server, SERVICE, core.rpcs)
        protocol = Inference(cache, metrics.count_prediction, self._ready)
        gateway.add(server, inference.SERVICE, rpcs_of(protocol))
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        names = [SERVICE.full_name, inference.SERVICE.full_name, health.SERVICE_NAME]
        reflection.enable_server_reflection([*names, reflection.SERVICE_NAME], server, _schema())
        return server

    def _set_health(self, status: int) -> None:
        for name in ("", SERVICE.full_name, inference.SERVICE.full_name):
            self._health.set(name, status)

    def _follow(
        self, registry: Registry, cache: ModelCache, access: Access, metrics: Metrics
    ) -> None:
        """Keeps tokens and references current. While the database is away, both stand."""
        is_up, seen = metrics.registry_is_up, None
        while not self._stopping.wait(FOLLOW_SECONDS):
            try:
                count = registry.database.change_count()
                if count != seen:
                    access.refresh()
                    seen = count
                cache.refresh(count)
            except Exception:
                if is_up.is_set():
                    log.exception("registry unavailable; serving from the cache")
                is_up.clear()
            else:
                if not is_up.is_set():
                    log.info("registry is back")
                is_up.set()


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


def _schema() -> descriptor_pool.DescriptorPool:
    """For reflection. The default pool cannot hold our copy of the inference protocol."""
    pool = descriptor_pool.DescriptorPool()
    pool.Add(inference.FILE)
    standard = (duration_pb2, empty_pb2, struct_pb2, timestamp_pb2, error_details_pb2)
    for module in (*standard, elver_pb2, health_pb2, reflection_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    return pool
