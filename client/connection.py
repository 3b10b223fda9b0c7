"""A channel to a server: its TLS and token, its errors, and waiting for it to come back."""

import os
import re
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import grpc

from ..engine.errors import ElverError, InvalidInput
from ..proto.elver_pb2 import Failure
from ..proto.elver_pb2_grpc import ElverStub
from .errors import Unavailable, client_error

Result = TypeVar("Result")

_LOOPBACK = re.compile(
    r"(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])(:\d+)?",  # 0.0.0.0 leads here too
    re.IGNORECASE,
)
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),  # an explanation can be large
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.use_local_subchannel_pool", 1),  # a new client does not inherit another's back-off
]


class Connection:
    def __init__(
        self, target: str, token: str | None, ca_file: str | Path | None, patience: float
    ) -> None:
        scheme, _, self._address = target.rpartition("://")
        if token and not re.fullmatch(r"[!-~]+", token):
            raise InvalidInput("The token holds a space or an odd character. Copy it again.")
        is_local = bool(_LOOPBACK.fullmatch(self._address))
        # Left to itself, gRPC sends even a call to this machine through `http_proxy`.
        options = [*_OPTIONS, ("grpc.enable_http_proxy", int(not is_local))]
        if scheme == "grpcs" or (ca_file and not scheme):
            roots = Path(ca_file).read_bytes() if ca_file else _system_certificates()
            trusted = grpc.ssl_channel_credentials(roots)
            self._channel = grpc.secure_channel(self._address, trusted, options)
        elif token and not scheme and not is_local:
            raise InvalidInput(
                f"A token is not sent to {self._address} without TLS. Write "
                f"grpcs://{self._address} for the system's certificates, or grpc://{self._address} "
                "if you trust the network.",
                "Or give {ca_file}.",
            ).because("PLAINTEXT_TOKEN")
        else:
            self._channel = grpc.insecure_channel(self._address, options)
        self._stub = ElverStub(self._channel)
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        self._patience = patience
        self.answers = 0

    def start(self, rpc: str, request: Any, timeout: float | None = None) -> Any:
        """Raises grpc.RpcError, as does iterating over a stream that it returns."""
        return getattr(self._stub, rpc)(request, timeout, self._metadata)

    def patiently(self, step: Callable[[], Result], timeout: float | None = None) -> Result:
        """Repeats a step that is safe to repeat while the server is away or overloaded.

        A server that has never answered is not waited for: its address is probably wrong.
        """
        patience = self._patience if timeout is None else min(self._patience, timeout)
        answers, give_up, pause = -1, 0.0, 0.0
        while True:
            try:
                return step()
            except Unavailable as error:
                if self.answers != answers:
                    answers, give_up, pause = self.answers, time.monotonic() + patience, 0.05
                if time.monotonic() >= give_up or (not answers and error.reason == "UNREACHABLE"):
                    raise
            time.sleep(pause)
            pause = min(2 * pause, 1)

    def translate(self, error: Any) -> ElverError:
        from google.rpc.error_details_pb2 import ErrorInfo
        from grpc_status import rpc_status

        code, text, info = error.code().name, error.details(), ErrorInfo()
        status = rpc_status.from_call(error)
        if status and any(detail.Unpack(info) for detail in status.details):
            failure = Failure(code=code, reason=info.reason, message=text, metadata=info.metadata)
            return client_error(failure)
        # What is left comes from gRPC itself. A server that stops cancels its calls.
        if code in ("UNAVAILABLE", "CANCELLED"):
            advice = "Check the address, that `elver serve` is running, and whether it uses TLS."
            message = f"The server at {self._address} does not answer. {advice} ({text})"
            return Unavailable(message).because("UNREACHABLE", "UNAVAILABLE")
        if code == "DEADLINE_EXCEEDED":
            text = f"The server at {self._address} did not answer in time. Raise the timeout."
        return client_error(Failure(code=code, reason=code, message=text))

    def close(self) -> None:
        self._channel.close()


def _system_certificates() -> bytes | None:
    """As PEM. None leaves gRPC to those that it was told of, or else to its own bundle."""
    if os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"):
        return None
    context = ssl.create_default_context()
    if folder := ssl.get_default_verify_paths().capath:  # OpenSSL would read these only on demand
        for path in Path(folder).glob("????????.[0-9]"):
            with suppress(OSError):
                context.load_verify_locations(path)
    certificates = context.get_ca_certs(binary_form=True)
    return "".join(map(ssl.DER_cert_to_PEM_cert, certificates)).encode() or None
