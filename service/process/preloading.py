"""Loads what the aliases point to before a server is ready, so that no first caller waits."""

import logging

from ...engine.errors import ElverError
from ...proto.references import is_table
from ...registry.errors import RegistryError, Unreachable
from ...registry.registry import Registry
from ..handlers.cache import ModelCache
from ..handlers.calls import NOBODY
from ..handlers.core import Core

log = logging.getLogger(__name__)

_BYTES_A_LINE = 260  # with ten vertices, and their index


def load_aliases(registry: Registry, cache: ModelCache, core: Core) -> None:
    """Models and then tables' lines, the latest promoted first, until the cache is full."""
    room, largest = cache.room(), 0
    for ref in sorted(registry.aliases.all(), key=is_table):
        try:
            if is_table(ref):
                table = core.predictions.plans().networks.get(ref, NOBODY)
                if (
                    table.version.summary.get("geometry")
                    and _BYTES_A_LINE * table.contents.rows < room
                ):
                    table.table.points()
                room = cache.room()
            elif room >= largest:
                largest = max(largest, size := cache.get(ref).model.nbytes)
                room -= size
        except Unreachable:
            return
        except (ElverError, RegistryError) as error:
            log.warning("alias not loaded", extra={"model": ref, "reason": error.reason})
