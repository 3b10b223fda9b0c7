"""The settings of servers and workers, declared once. The command line's flags come from here."""

import dataclasses
import os
from dataclasses import dataclass
from typing import Any

MIB = 1 << 20


def default_registry() -> str:
    return os.environ.get("ELVER_REGISTRY") or "sqlite:///elver.db"


def _option(
    default: Any, text: str, least: int = 0, most: int | None = None, kind: type | None = None
) -> Any:
    """An option with no default and no `kind` names a file."""
    metadata = {"help": text, "kind": kind or type(default), "bounds": (least, most)}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class WorkerConfig:
    registry: str = dataclasses.field(default_factory=default_registry, repr=False)
    workers: int = _option(1, "Jobs to run at once, each in a process of its own.")
    nice: int = _option(19, "How far training gives way to other processes.", most=19)
    lease: float = _option(30.0, "Seconds before a silent worker's job goes to another.", least=1)
    max_attempts: int = _option(5, "Workers that a job may lose before it fails.", least=1)


@dataclass(frozen=True, kw_only=True)
class ServerConfig(WorkerConfig):
    host: str = _option("127.0.0.1", "The address to listen on.")
    port: int = _option(50051, "The gRPC port; 0 takes a free one.", most=65535)
    http_port: int | None = _option(
        None,
        "Also serve HTTP here: JSON, tiles and the console. 0 takes a free port.",
        most=65535,
        kind=int,
    )
    http_origin: tuple[str, ...] = _option((), "A site whose pages may call. It may be repeated.")
    metrics_host: str = _option("127.0.0.1", "The address for /metrics, which needs no token.")
    metrics_port: int | None = _option(
        9464, "The port for /metrics; 0 takes a free one.", most=65535
    )
    tls_cert: str | None = _option(None, "A PEM certificate chain. Turns TLS on.")
    tls_key: str | None = _option(None, "Its private key.")
    allow_anonymous: bool = _option(False, "Listen beyond loopback although there are no tokens.")
    processes: int = _option(
        1, "Processes that answer calls, each with its own cache and limits.", least=1, most=256
    )
    cache_mb: int = _option(1024, "Memory for loaded models and networks, in MiB.")
    max_predictions: int = _option(
        64, "Predict calls scored at once, and as many streams.", least=1
    )
    max_message_mb: int = _option(32, "The largest single message, in MiB.", least=4)
    max_upload_mb: int = _option(1024, "Tables and files being uploaded at once, in MiB.", least=1)
    max_queued: int = _option(100, "Jobs that may wait for a worker.", least=1)
    grace: float = _option(25.0, "Seconds that calls get to finish after SIGTERM.")
