"""Keeps a server's tokens and references current. While the database is away, both stand."""

import logging
import time

from ...registry.errors import Unreachable
from ...registry.registry import Registry
from ..gate.access import Access
from ..handlers.cache import ModelCache

log = logging.getLogger(__name__)

_SILENT_SECONDS = 2.0


class Follower:
    """Its two steps are repeated on separate threads, so that loading delays no revocation."""

    def __init__(self, registry: Registry, cache: ModelCache, access: Access) -> None:
        self._registry, self._cache, self._access = registry, cache, access
        self._change_count: int | None = None
        self._answered = time.monotonic()
        self._has_failed = False
        self._unloadable: int | None = None  # the change that was last logged as such

    def registry_is_up(self) -> bool:
        """A database that is paused or locked gives no error, only silence."""
        return not self._has_failed and time.monotonic() - self._answered < _SILENT_SECONDS

    def look_for_changes(self) -> None:
        try:
            count = self._registry.database.change_count()
            if count != self._change_count:
                self._access.refresh()
                self._change_count = count
        except Exception:
            if not self._has_failed:
                log.exception("registry unavailable; serving from the cache")
            self._has_failed = True
        else:
            if self._has_failed:
                log.info("registry is back")
            self._answered, self._has_failed = time.monotonic(), False

    def load_changes(self) -> None:
        count = self._change_count
        if count is None or not self.registry_is_up():
            return
        try:
            self._cache.refresh(count)
        except Unreachable:
            return
        except Exception:
            if count != self._unloadable:
                log.exception("a new version could not be loaded; keeping the old")
            self._unloadable = count
