"""A table that is kept in memory to answer for places, though only as far as it is needed."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Protocol, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa

from ..engine.arrays import Array
from ..engine.data.columns import found_columns
from ..engine.data.table import Column, Text
from ..engine.errors import InvalidInput
from ..gis.geometry import geometry_of
from ..gis.records import FileRecord
from ..gis.records.network import NetworkRecord
from ..gis.source import Source
from ..networks.locating import IdIndex, PointIndex
from ..networks.options import RiverFlags
from ..networks.reading.columns import read_lines
from ..networks.reading.river import River, read_river
from ..networks.record import network_record
from ..networks.tiling import ORDER_COLUMNS, Tiler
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
    # The columns that scenarios have derived again, for as long as any still has them.
    derived: WeakValueDictionary[Hashable, Array] = field(default_factory=WeakValueDictionary)

    @cached_property
    def network(self) -> NetworkRecord | None:
        return network_record(self.record, self.source.schema.names)

    @cached_property
    def id(self) -> str | None:
        """The column of segment ids: the network's, or the one that its models were trained on."""
        if self.network:
            return self.network.id
        trained = (model.about.id for model in self.record.models if model.about and model.about.id)
        return next(
            iter(found_columns([*trained, "segment", "id"], self.source.schema.names)), None
        )

    def compact(self, name: str) -> Array | Text:
        """A column in as little memory as drawing it needs: floats are in single precision."""

        def read() -> Array | Text:
            column, kind = self._read(name), self.source.schema.field(name).type
            if isinstance(column, Text):
                return Text(_narrowed(column.codes), column.labels)
            is_whole = (pa.types.is_integer(kind) or name == self.id) and not np.any(
                column % 1 != 0
            )
            return _narrowed(column) if is_whole else column.astype(np.float32)

        return self.keep("compact", [name], read)

    def column(self, name: str) -> Column:
        return self.keep("column", [name], lambda: self._read(name))

    def ids(self, name: str) -> IdIndex:
        return self.keep("ids", [name], lambda: IdIndex(self._whole(name)[name].combine_chunks()))

    @cached_property
    def link_columns(self) -> list[str]:
        if not (network := self.network):
            return list(self.source.schema.names)
        return [network.id, network.next_down, network.length_km, *filter(None, [network.area])]

    def river(self) -> River:
        read = partial(read_river, self.source, self.record, RiverFlags())
        return self.keep("river", self.link_columns, read)

    def points(self) -> PointIndex:
        """Index the lines. Raise if there are none, or if they cannot be placed on the earth."""
        geometry, sizes = self._placing

        def index() -> PointIndex:
            if (lines := read_lines(self.source)) is None:
                raise InvalidInput("The table has no lines or points, so ask by id.")
            coast = self.river().coast if self.record.links and self.record.links.coast else None
            return PointIndex(lines, coast, *map(self.column, sizes))

        return self.keep("points", [geometry, *sizes], index)

    def tiler(self) -> Tiler:
        geometry, sizes = self._placing
        ranks = sizes or found_columns(ORDER_COLUMNS, self.source.schema.names)[:1]

        def make() -> Tiler:
            values = next(map(self.column, ranks), None)
            return Tiler(index, None if isinstance(values, Text) else values)

        index = self.points().index
        return self.keep("tiles", [geometry, *ranks], make)

    @cached_property
    def _placing(self) -> tuple[str, list[str]]:
        """The column of geometry, and any that has the length of river upstream."""
        geometry, names = geometry_of(self.source.schema), self.source.schema.names
        if not (geometry and geometry.crs):
            lacking = "coordinate system" if geometry else "geometry"
            raise InvalidInput(
                f"The table has no {lacking}, so it has no place on a map. Ask by id."
            ).because("NO_GEOMETRY")
        recipes = self.network.recipes if self.network else []
        sizes = [recipe.column for recipe in recipes if recipe.rule == "upstream_km"][-1:]
        return geometry.column, [name for name in sizes if name in names]

    def _read(self, name: str) -> Column:
        if not (columns := to_columns(self._whole(name))):
            raise InvalidInput(f"The column {name!r:.80} holds neither numbers nor text.")
        return columns[name]

    def _whole(self, name: str) -> pa.Table:
        return pa.Table.from_batches(self.source.batches([name]))


def _narrowed(whole: Array) -> Array:
    return whole.astype(np.min_scalar_type(-1 - int(abs(whole).max())))
