"""A channel to a server: its TLS and token, its errors, and waiting for it to come back."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import grpc

from ..engine.errors import ElverError, InvalidInput
from ..proto.elver_pb2 import Failure
from ..proto.elver_pb2_grpc import ElverStub
from .errors import Unavailable, client_error

Result = TypeVar("Result")

_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")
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
        if scheme == "grpcs" or (ca_file and not scheme):
            trusted = grpc.ssl_channel_credentials(Path(ca_file).read_bytes() if ca_file else None)
            self._channel = grpc.secure_channel(self._address, trusted, _OPTIONS)
        elif token and not scheme and not _LOOPBACK.fullmatch(self._address):
            raise InvalidInput(
                f"A token is not sent to {self._address} without TLS. Write "
                f"grpcs://{self._address} for the system's certificates, or grpc://{self._address} "
                "if you trust the network.",
                "Or give {ca_file}.",
            ).because("PLAINTEXT_TOKEN")
        else:
            self._channel = grpc.insecure_channel(self._address, _OPTIONS)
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
            return client_error(
                Failure(code=code, reason=info.reason, message=text, metadata=info.metadata)
            )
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
