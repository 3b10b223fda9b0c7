"""Loaded models, and which of them each reference means."""

import logging
import threading
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ...engine.errors import DamagedModelError
from ...registry.errors import Damaged, Missing, Unreachable
from ...registry.registry import Registry
from ...registry.versions import Version
from ...registry.waiting import holding
from .calls import NOBODY, Caller

if TYPE_CHECKING:
    from ...engine.model.model import Model

log = logging.getLogger(__name__)


@dataclass
class Loaded:
    version: Version
    model: "Model"
    used: float = field(default_factory=time.monotonic)


class _Pointer(NamedTuple):
    loaded: Loaded
    change_count: int  # the registry's, from before the reference was looked up


def read_model(data: bytes) -> "Model":
    from ...engine.storage import loads  # numba is slow to import, and listing does without it

    return loads(data)


class ModelCache:
    """A hit takes no lock and makes no query. `refresh` is what follows the registry."""

    def __init__(self, registry: Registry, capacity: int) -> None:
        self._registry = registry
        self._capacity = capacity
        self._pointers: dict[str, _Pointer] = {}
        self._editing = threading.Lock()
        self._loading = threading.Lock()  # a crowd of misses loads a model once
        self._refreshing = threading.Lock()  # so that no pointer moves backwards
        self.loads = 0
        self.evictions = 0

    def get(self, ref: str, caller: Caller = NOBODY) -> Loaded:
        pointer = self._pointers.get(ref)
        if pointer is None:
            with caller.standing_aside():
                pointer = self._look_up(ref, self._registry.database.change_count())
                self._point(ref, pointer, replace=False)
        pointer.loaded.used = time.monotonic()
        return pointer.loaded

    def refresh(self, count: int | None = None) -> None:
        """Each reference keeps its old version until the new one has loaded."""
        if not self._pointers:
            return
        with holding(self._refreshing):
            count = self._registry.database.change_count() if count is None else count
            for ref, old in self._pointers.copy().items():
                if old.change_count == count or ref not in self._pointers:
                    continue
                try:
                    self._point(ref, self._look_up(ref, count))
                except Missing:
                    with self._editing:
                        self._pointers.pop(ref, None)
                except (Damaged, DamagedModelError):
                    log.error("new version is damaged; keeping the old", extra={"model": ref})
                    self._point(ref, old._replace(change_count=count))

    def catch_up(self) -> None:
        """After a change that has been made for good, so that its caller sees it at once."""
        try:
            self.refresh()
        except Unreachable:
            log.warning("registry unavailable; the cache will follow later")

    def held(self) -> list[Loaded]:
        pointers = self._pointers.copy().values()
        return list({id(pointer.loaded): pointer.loaded for pointer in pointers}.values())

    def _look_up(self, ref: str, count: int) -> _Pointer:
        version = self._registry.versions.get(ref)
        if cached := self._cached(version):
            return _Pointer(cached, count)
        with holding(self._loading):
            if cached := self._cached(version):
                return _Pointer(cached, count)
            model = read_model(self._registry.versions.read(version.checksum))
            model.prepare()
            self.loads += 1
            pointer = _Pointer(Loaded(version, model), count)
            # Also by number, which is how a stream that lost its connection asks again.
            self._point(version.ref, pointer)
            return pointer

    def _cached(self, version: Version) -> Loaded | None:
        pointer = self._pointers.get(version.ref)
        same = pointer and pointer.loaded.version.checksum == version.checksum
        return pointer.loaded if pointer and same else None

    def _point(self, ref: str, pointer: _Pointer, replace: bool = True) -> None:
        with self._editing:
            old = self._pointers.get(ref)
            if old and not replace:
                return
            self._pointers[ref] = pointer
            if not old or old.loaded is not pointer.loaded:
                self._evict(keep=pointer.loaded)

    def _evict(self, keep: Loaded) -> None:
        """Least recently used first. A model larger than the whole cache is held alone."""
        held = sorted(self.held(), key=lambda loaded: loaded.used)
        excess = sum(loaded.model.nbytes for loaded in held) - self._capacity
        for loaded in held:
            if excess > 0 and loaded is not keep:
                excess -= loaded.model.nbytes
                self.evictions += 1
                self._pointers = {r: p for r, p in self._pointers.items() if p.loaded is not loaded}
