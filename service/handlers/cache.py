"""What is loaded, such as models and networks, and which of them each reference means."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from ...engine.errors import DamagedModelError, InvalidInput
from ...proto.references import require_model
from ...registry.errors import Damaged, Missing, Unreachable
from ...registry.registry import Registry
from ...registry.versions import Version
from ...registry.waiting import holding
from .calls import NOBODY, Caller

if TYPE_CHECKING:
    from ...engine.model.model import Model

log = logging.getLogger(__name__)

# Of what is made from models and networks, only the most recently used is made again unasked.
_MOST_FOLLOWED = 16
_LEAST_SHARED = 1 / 8  # of the cache, beside one thing that fills it


class Part(Protocol):
    @property
    def nbytes(self) -> int: ...


class Held(Protocol):
    used: float

    @property
    def parts(self) -> Iterable[Part]:
        """What takes its memory. Others may have the same parts, which count once."""


Value = TypeVar("Value", bound=Held)
# Gives what a key means now, which is the value that it is given if that still holds.
LookUp = Callable[[Any], Value]


@dataclass(eq=False)
class Loaded:
    version: Version
    model: "Model"
    used: float = field(default_factory=time.monotonic)
    network = None  # the stored table that it holds, as others in the cache do

    @property
    def parts(self) -> Iterable[Part]:
        return [self.model]


class _Pointer(NamedTuple):
    value: Any
    look_up: LookUp[Any]
    change_count: int  # the registry's, from before the reference was looked up


def read_model(data: bytes) -> "Model":
    from ...engine.storage import loads  # numba is slow to import, and listing does without it

    return loads(data)


class ModelCache:
    """A hit takes no lock and makes no query. `refresh` is what follows the registry."""

    def __init__(
        self, registry: Registry, capacity: int, tell_others: Callable[[], object] = lambda: None
    ) -> None:
        self._registry, self._tell_others = registry, tell_others
        self._capacity = capacity
        self._pointers: dict[Hashable, _Pointer] = {}
        self._editing = threading.Lock()
        self._loading = threading.Lock()  # a crowd of misses loads a model once
        self._refreshing = threading.Lock()  # so that no pointer moves backwards
        self.loads = 0
        self.evictions = 0

    def get(self, ref: str, caller: Caller = NOBODY) -> Loaded:
        loaded = self.hit(ref)
        if not isinstance(loaded, Loaded):
            loaded = self.fill(require_model(ref), self._model_named(ref), caller)
        return loaded

    def hit(self, key: Hashable) -> Any:
        """What is held under this key, or None."""
        if (pointer := self._pointers.get(key)) is None:
            return None
        pointer.value.used = time.monotonic()
        return pointer.value

    def fill(self, key: Hashable, look_up: LookUp[Value], caller: Caller) -> Value:
        """After a miss: hold what `look_up` gives, and call it again when the registry changes."""
        with caller.loading():
            count = self._registry.database.change_count()
            value = look_up(None)
            value.used = time.monotonic()
            self._point(key, _Pointer(value, look_up, count), replace=False)
        return value

    def load(self, version: Version) -> Loaded:
        if cached := self._cached(version):
            return cached
        with holding(self._loading):
            if cached := self._cached(version):
                return cached
            model = read_model(self._registry.versions.read(version.checksum))
            self.loads += 1
            loaded = Loaded(version, model)
            # Also by number, which is how a stream that lost its connection asks again.
            self._point(version.ref, _Pointer(loaded, self._model_named(version.ref), -1))
            return loaded

    def refresh(self, count: int | None = None) -> None:
        """Each reference keeps its old version until the new one has loaded."""
        if not self._pointers:
            return
        with holding(self._refreshing):
            count = self._registry.database.change_count() if count is None else count
            behind = [(k, x) for k, x in self._pointers.copy().items() if x.change_count != count]
            followed, standing = 0, self._standing(behind)
            for key, old in sorted(behind, key=lambda item: -item[1].value.used):
                followed += not isinstance(key, str)
                if not isinstance(key, str) and followed > _MOST_FOLLOWED:
                    self._forget(key)
                elif key in standing and key in self._pointers:
                    self._point(key, old._replace(change_count=count))
                elif key in self._pointers:
                    self._follow(key, old._replace(change_count=count))

    def catch_up(self, alone: bool = False) -> None:
        """After a change that has been made for good, so that its caller sees it at once."""
        try:
            self.refresh()
        except Unreachable:
            log.warning("registry unavailable; the cache will follow later")
        if not alone:
            self._tell_others()

    def held(self) -> list[Any]:
        pointers = self._pointers.copy().values()
        return list({id(pointer.value): pointer.value for pointer in pointers}.values())

    def room(self) -> int:
        """The bytes that are free."""
        return self._capacity - bytes_of(self.held())

    def make_room(self, keep: Held) -> None:
        """Call this when `keep` has grown."""
        with self._editing:
            self._evict(keep)

    def trim(self) -> None:
        """Models grow as large batches make them build tables."""
        if self.room() < 0 and (held := self.held()):
            self.make_room(max(held, key=lambda value: value.used))

    def _model_named(self, ref: str) -> LookUp[Loaded]:
        return lambda _: self.load(self._registry.versions.get(ref))

    def _standing(self, pointers: Iterable[tuple[Hashable, _Pointer]]) -> set[Hashable]:
        """The keys that name a model by a number which it still has. One query tells them all."""
        held = {key: x.value.version for key, x in pointers if isinstance(x.value, Loaded)}
        numbered = [version for key, version in held.items() if key == version.ref]
        if not numbered:
            return set()
        stored = self._registry.versions.checksums([version.name for version in numbered])
        return {x.ref for x in numbered if stored.get(x.name, {}).get(x.version) == x.checksum}

    def _follow(self, key: Hashable, pointer: _Pointer) -> None:
        try:
            self._point(key, pointer._replace(value=pointer.look_up(pointer.value)))
        except (Missing, InvalidInput):  # the next caller is told why
            self._forget(key)
        except (Damaged, DamagedModelError):
            about = {"model": key} if isinstance(key, str) else {}
            log.error("new version is damaged; keeping the old", extra=about)
            self._point(key, pointer)

    def _forget(self, key: Hashable) -> None:
        with self._editing:
            self._pointers.pop(key, None)

    def _cached(self, version: Version) -> Loaded | None:
        pointer = self._pointers.get(version.ref)
        same = pointer and pointer.value.version.checksum == version.checksum
        return pointer.value if pointer and same else None

    def _point(self, key: Hashable, pointer: _Pointer, replace: bool = True) -> None:
        with self._editing:
            old = self._pointers.get(key)
            if old and not replace:
                return
            self._pointers[key] = pointer
            if not old or old.value is not pointer.value:
                self._evict(keep=pointer.value)

    def _evict(self, keep: Held) -> None:
        """Least recently used first. What is larger than the whole cache is held nearly alone."""
        kept = {id(part): part.nbytes for part in keep.parts}
        room = max(self._capacity - sum(kept.values()), self._capacity * _LEAST_SHARED)
        evicted, is_full = set(), False
        for value in sorted(self.held(), key=lambda value: -value.used):
            others = {id(part): part.nbytes for part in value.parts if id(part) not in kept}
            is_full = is_full or sum(others.values()) > room
            if is_full and others:
                evicted.add(id(value))
            else:
                kept, room = kept | others, room - sum(others.values())
        if evicted:
            self.evictions += len(evicted)
            self._pointers = {k: x for k, x in self._pointers.items() if id(x.value) not in evicted}


def bytes_of(held: Iterable[Held]) -> int:
    return sum({id(part): part.nbytes for value in held for part in value.parts}.values())
