"""Who is calling, and whether they may."""

import threading
from collections.abc import Iterable
from contextlib import suppress

from ...registry.errors import Unreachable
from ...registry.registry import Registry
from ...registry.tokens import Token, digest
from ..errors import refusal

ANONYMOUS = "anonymous"

Metadata = Iterable[tuple[str, str | bytes]]


class Access:
    """Answers from memory. Once the registry has ever had a token, every call needs one."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._tokens: dict[str, Token] = {}
        self._refreshing = threading.Lock()
        self.is_open = True
        self.refresh()

    def refresh(self, timeout: float = -1) -> None:
        if not self._refreshing.acquire(timeout=timeout):
            return
        try:
            self._tokens = {token.digest: token for token in self._registry.tokens.all()}
            # Never open again, even if a backup from before the first token is restored.
            self.is_open = self.is_open and not self._tokens
        finally:
            self._refreshing.release()

    def must_look_up(self, metadata: Metadata) -> bool:
        """Whether `identify` would ask the registry."""
        return not self.is_open and _digest_in(metadata) not in self._tokens

    def identify(self, metadata: Metadata) -> Token:
        key = _digest_in(metadata)
        if key not in self._tokens:  # it may have been made a moment ago
            with suppress(Unreachable):
                self.refresh(timeout=0.05)
        token = self._tokens.get(key)
        if token is None or token.revoked:
            raise refusal(
                "UNAUTHENTICATED",
                "BAD_TOKEN",
                "The token is unknown or revoked. Ask for a new one from `elver tokens create`.",
            )
        return token


def _digest_in(metadata: Metadata) -> str:
    header = next((value for key, value in metadata if key == "authorization"), "")
    kind, _, secret = str(header).partition(" ")
    if kind.lower() != "bearer":
        raise refusal(
            "UNAUTHENTICATED",
            "NO_TOKEN",
            "A token is needed. Set ELVER_TOKEN, or send `authorization: Bearer TOKEN`.",
        )
    return digest(secret.strip())
