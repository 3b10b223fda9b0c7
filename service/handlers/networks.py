"""Stored tables in the cache. Each reads a column, or indexes its lines, when first asked to."""

import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from ...engine.data.table import Text
from ...networks.tiling import Tiler
from ...proto.references import as_table
from ...registry.registry import Registry
from ...registry.versions import Version
from ...registry.waiting import holding
from ...scoring.held import HeldTable
from ..tables.contents import Contents
from ..tables.lineage import scope_to_read
from .cache import ModelCache, Part
from .calls import Caller

Made = TypeVar("Made")

_LABEL_BYTES = 70


@dataclass(eq=False)
class _Kept:
    value: Any

    @property
    def nbytes(self) -> int:
        """It grows, as a river works out what it is asked for."""
        if isinstance(self.value, Tiler):  # whose lines are those of the index of points
            return self.value.nbytes
        waiting, seen, size = [self.value], set(), 0
        while waiting:
            if id(item := waiting.pop()) not in seen:
                seen.add(id(item))
                if isinstance(item, Text):
                    size += item.codes.nbytes + _LABEL_BYTES * len(item.labels)
                elif isinstance(item, np.ndarray | pa.Array):
                    size += item.nbytes
                elif isinstance(item, tuple) or type(item).__module__.startswith("elver."):
                    waiting += item if isinstance(item, tuple) else vars(item).values()
        return size


class LoadedTable:
    def __init__(self, networks: "Networks", version: Version) -> None:
        self.version, self.scope, self.used = version, scope_to_read(version), time.monotonic()
        self.contents = contents = Contents.read(networks.registry, version)
        source, record = contents.source(networks.registry), contents.read_record(networks.registry)
        # Not a strong reference, or its memory would wait for the collector of cycles.
        keep = weakref.WeakMethod(self._keep)
        self.table = HeldTable(source, record, lambda *asked: keep()(*asked))  # type: ignore[misc]
        self._networks = networks
        self._making: dict[Hashable, threading.Lock] = {}
        self._kept: dict[Hashable, _Kept] = {}

    @property
    def network(self) -> "LoadedTable":
        return self

    @property
    def parts(self) -> Iterable[Part]:
        return list(self._kept.copy().values())

    def _keep(self, what: Hashable, columns: Sequence[str], make: Callable[[], Made]) -> Made:
        """Make something of these columns once, for every table that has the same pieces."""
        if (kept := self._kept.get(key := (what, *columns))) is None:
            with holding(self._making.setdefault(key, threading.Lock())):
                schema, groups = self.contents.schema, self.contents.groups
                positions = [schema.get_field_index(name) for name in columns]
                pieces = (group.pieces[at] for at in positions for group in groups)
                marks = (str(schema.field(at).metadata) for at in positions)
                same = what, self.contents.record[0], *marks, *pieces
                if (kept := self._networks.kept.get(same)) is None:
                    kept = self._networks.kept[same] = _Kept(make())
                self._kept[key] = kept
            self._networks.cache.make_room(self)
        made: Made = kept.value
        return made


class Networks:
    def __init__(self, registry: Registry, cache: ModelCache) -> None:
        self.registry, self.cache = registry, cache
        self.kept: weakref.WeakValueDictionary[Hashable, _Kept] = weakref.WeakValueDictionary()
        self._loaded: weakref.WeakValueDictionary[Hashable, LoadedTable] = (
            weakref.WeakValueDictionary()
        )
        self._loading = threading.Lock()

    def get(self, ref: str, caller: Caller) -> LoadedTable:
        ref = as_table(ref)
        found: LoadedTable | None = self.cache.hit(ref)
        return found or self.cache.fill(ref, lambda _: self.load(ref), caller)

    def load(self, ref: str) -> LoadedTable:
        """The version that `ref` means now."""
        version = self.registry.versions.get(as_table(ref))
        with holding(self._loading):
            if (loaded := self._loaded.get(key := (version.ref, version.checksum))) is None:
                loaded = self._loaded[key] = LoadedTable(self, version)
                self.cache.loads += 1
        return loaded
