"""Loads what the aliases point to before a server is ready, so that no first caller waits."""

import logging
from typing import TYPE_CHECKING

from ...engine.errors import ElverError
from ...proto.references import is_table
from ...registry.errors import RegistryError, Unreachable
from ...registry.registry import Registry
from ..handlers.cache import ModelCache
from ..handlers.calls import NOBODY
from ..handlers.core import Core

if TYPE_CHECKING:
    from ...gis.source import Source

log = logging.getLogger(__name__)

_INDEX_BYTES_A_LINE = 90  # beside its vertices


def load_aliases(registry: Registry, cache: ModelCache, core: Core) -> None:
    """Models and then tables' lines, the latest promoted first, until the cache is full."""
    room, largest = cache.room(), 0
    for ref in sorted(registry.aliases.all(), key=is_table):
        try:
            if is_table(ref):
                table = core.predictions.plans().networks.get(ref, NOBODY)
                if 0 < _line_bytes(table.table.source) < room:
                    table.table.points()
                room = cache.room()
            elif room >= largest:
                largest = max(largest, size := cache.get(ref).model.nbytes)
                room -= size
        except Unreachable:
            return
        except (ElverError, RegistryError) as error:
            log.warning("alias not loaded", extra={"model": ref, "reason": error.reason})


def _line_bytes(source: "Source") -> float:
    """What a table's lines will take, judged by its first batch. Zero if it has none."""
    from ...gis.geometry import geometry_of  # a server of models alone does without Arrow

    geometry = geometry_of(source.schema)
    first = next(source.batches([geometry.column]), None) if geometry else None
    return source.rows * (first.nbytes / first.num_rows + _INDEX_BYTES_A_LINE) if first else 0
