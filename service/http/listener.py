"""uvicorn on a thread, with limits on connections that send nothing, or send for ever."""

import asyncio
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, cast

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..config import ServerConfig

TRANSPORT = "elver.transport"  # the key of a request's connection in its scope
MOST_CONNECTIONS = 512
IDLE_SECONDS = 60.0
_HEADER_BYTES = 64 << 10


class _OneWrite:
    """A transport that holds back the head of an answer until its body, to save a system call."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        else:
            self._transport.writelines([self._head, data])


class _Connection(HttpToolsProtocol):
    """When there are too many, a new one takes the place of the one that has been idle longest."""

    # Those that wait for their caller, by when they last heard from it, the oldest first.
    idle: ClassVar[dict["_Connection", float]]
    _header_bytes: int | None = 0  # None while a body is arriving

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait()
        if len(self.connections) > MOST_CONNECTIONS:
            next(iter(self.idle)).drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self.idle.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self in self.idle:
            self._wait()
        if self._header_bytes is not None:
            if self._header_bytes > _HEADER_BYTES:
                self.drop()
                return
            self._header_bytes += len(data)
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        cast(dict[str, Any], self.scope)[TRANSPORT] = self.transport
        super().on_headers_complete()
        if self.cycle and self.scope["method"] != "HEAD":  # which has no body
            self.cycle.transport = cast(asyncio.Transport, _OneWrite(self.transport))

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        if not self.cycle.response_complete:
            self.idle.pop(self, None)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if self in self.connections:
            self._wait()
        super().on_response_complete()

    def drop(self) -> None:
        self.idle.pop(self, None)
        self.transport.abort()

    def _wait(self) -> None:
        self.idle.pop(self, None)
        self.idle[self] = time.monotonic()


@contextmanager
def listening(app: Any, config: ServerConfig) -> Iterator[int]:
    """Serve `app` and yield the port. At the end, requests get `grace` seconds to finish."""
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        listener = socket.create_server(
            (config.host, config.http_port), family=family, reuse_port=config.processes > 1
        )
    except OSError as error:
        raise OSError(
            f"Cannot serve HTTP on {config.host}:{config.http_port}: {error.strerror}. "
            "Choose another port with --http-port."
        ) from None
    idle: dict[_Connection, float] = {}

    async def drop_idle() -> None:
        while idle and time.monotonic() - next(iter(idle.values())) > IDLE_SECONDS:
            next(iter(idle)).drop()

    settings = uvicorn.Config(
        app,
        http=type("Connection", (_Connection,), {"idle": idle}),
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        log_level="error",  # lesser lines come in floods
        access_log=False,
        server_header=False,
        ssl_certfile=config.tls_cert,
        ssl_keyfile=config.tls_key,
        timeout_keep_alive=int(IDLE_SECONDS),
        timeout_graceful_shutdown=int(config.grace),
        callback_notify=drop_idle,
        timeout_notify=0,
    )
    settings.load()
    server = uvicorn.Server(settings)
    thread = threading.Thread(target=server.run, args=[[listener]], name="http", daemon=True)
    with listener:
        port = listener.getsockname()[1]
        thread.start()
        try:
            yield port
        finally:
            server.should_exit = True
            thread.join()
