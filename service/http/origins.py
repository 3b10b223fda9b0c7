"""Which pages may call the server.

A browser lets any page send requests, and a page whose own name has been pointed at this machine
may read the answers too. With no token to stop either, `Origin` and `Host` must.
"""

import ipaddress
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from ...engine.errors import InvalidInput
from ..errors import refusal

_PREFLIGHT = {
    "access-control-allow-methods": "GET, POST",
    "access-control-allow-headers": "authorization, content-type, connect-protocol-version, "
    "connect-timeout-ms, inference-header-content-length, if-none-match",
    "access-control-max-age": "600",
}


class Origins:
    def __init__(self, named: Iterable[str], host: str) -> None:
        self._named = {origin.lower().rstrip("/") for origin in named}
        for origin in self._named:
            url = urlsplit(origin)
            if url.scheme not in ("http", "https") or not url.hostname or url.path or "*" in origin:
                advice = "Write it as {http_origin}."
                example = "https://maps.example.org"
                raise InvalidInput(f"{origin!r:.80} is not an origin.", advice, http_origin=example)
        self._hosts = {"localhost", "127.0.0.1", host.lower()}
        self._hosts.update(str(urlsplit(origin).hostname) for origin in self._named)

    def check(self, headers: Mapping[str, str], is_open: bool) -> dict[str, str]:
        """Raise if the request is another site's. Give the headers that let a named one read."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if is_open and not self._is_ours(host):
            raise refusal(
                "PERMISSION_DENIED",
                "FOREIGN_HOST",
                "This server has no tokens, so it answers only to localhost, to an IP address, and "
                "to the hosts of --http-origin.",
            )
        if origin is None or origin.lower().partition("://")[2] == host != "":
            return {}
        if origin.lower() not in self._named:
            advice = "Pages of another origin may call only if it is named with --http-origin."
            raise refusal("PERMISSION_DENIED", "FOREIGN_ORIGIN", advice)
        return {"access-control-allow-origin": origin} | _PREFLIGHT

    def _is_ours(self, host: str) -> bool:
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            return name in self._hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
