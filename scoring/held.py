"""A table that is kept in memory to answer for places, though only as far as it is needed."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import pyarrow as pa

from ..engine.data.table import Column
from ..engine.errors import InvalidInput
from ..gis.geometry import geometry_of
from ..gis.records import FileRecord
from ..gis.records.network import NetworkRecord
from ..gis.source import Source, one_ahead
from ..networks.locating import IdIndex, PointIndex
from ..networks.options import RiverFlags
from ..networks.reading.columns import read_lines
from ..networks.reading.river import River, read_river
from ..networks.record import network_record
from ..proto.columns import to_columns

Made = TypeVar("Made")


class Keep(Protocol):
    def __call__(self, what: Hashable, columns: Sequence[str], make: Callable[[], Made], /) -> Made:
        """Give what `make` does, which depends only on these columns and the river's record."""


@dataclass(frozen=True)
class HeldTable:
    source: Source
    record: FileRecord
    keep: Keep

    @property
    def network(self) -> NetworkRecord | None:
        return network_record(self.record, self.source.schema.names)

    def column(self, name: str) -> Column:
        def read() -> Column:
            if not (columns := to_columns(self._whole(name))):
                raise InvalidInput(f"The column {name!r:.80} holds neither numbers nor text.")
            return columns[name]

        return self.keep("column", [name], read)

    def ids(self, name: str) -> IdIndex:
        return self.keep("ids", [name], lambda: IdIndex(self._whole(name)[name].combine_chunks()))

    def river(self) -> River:
        network = self.network
        links = [network.id, network.next_down, network.length_km, network.area] if network else []
        return self.keep(
            "river",
            list(filter(None, links)) or self.source.schema.names,
            lambda: read_river(self.source, self.record, RiverFlags()),
        )

    def points(self) -> PointIndex:
        """Index the lines. Raise if there are none, or if they cannot be placed on the earth."""
        geometry = geometry_of(self.source.schema)
        if not (geometry and geometry.crs):
            lacking = "coordinate system" if geometry else "geometry"
            raise InvalidInput(
                f"The table has no {lacking}, so it cannot answer for a point. Ask by id."
            ).because("NO_GEOMETRY")
        recipes = network.recipes if (network := self.network) else []
        sizes = [recipe.column for recipe in recipes if recipe.rule == "upstream_km"][-1:]
        sizes = [name for name in sizes if name in self.source.schema.names]

        def index() -> PointIndex:
            ahead = Source(
                self.source.schema, self.source.rows, lambda x: one_ahead(self.source.read(x))
            )
            if (lines := read_lines(ahead)) is None:
                raise InvalidInput("The table has no lines or points, so ask by id.")
            coast = self.river().coast if self.record.links and self.record.links.coast else None
            return PointIndex(lines, coast, *map(self.column, sizes))

        return self.keep("points", [geometry.column, *sizes], index)

    def _whole(self, name: str) -> pa.Table:
        return pa.Table.from_batches(self.source.batches([name]))
