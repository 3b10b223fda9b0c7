"""The network that surveys are joined to: its record, its recipes and its sub-catchments."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..engine.arrays import Array
from ..engine.notices import notify
from ..gis.records import FileRecord
from ..gis.records.network import NetworkRecord, StoredLinks
from ..gis.renaming import renamed, with_names
from ..gis.source import Data, Source
from ..gis.tables import open_table
from ..networks.record import carried_record, matching_columns, network_record, renamed_record
from ..proto.results import Version

if TYPE_CHECKING:
    from ..networks.reading.river import River

# With one sub-catchment to a fold, the folds would be as uneven as the confluences make them.
_SUBCATCHMENTS_PER_FOLD = 3


@dataclass
class SurveyedNetwork:
    source: Source
    record: NetworkRecord | None  # if `network` wrote it
    links: StoredLinks | None  # from the same record
    topology: str | Sequence[str] | None
    snaps: bool

    @cached_property
    def river(self) -> "River":
        from ..networks.options import RiverFlags
        from ..networks.reading.river import mention_faults, read_river

        record = FileRecord(network=self.record, links=self.links)
        river = read_river(self.source, record, RiverFlags(topology=self.topology), self.snaps)
        mention_faults(river)
        return river

    def subcatchment_labels(self, rows: Array, folds: int) -> pa.Array:
        """For surveys at `rows`, the id of the lowest segment of their sub-catchment."""
        network = self.river.network
        surveys = np.bincount(rows, minlength=len(network))
        lowest = network.subcatchments(surveys, _SUBCATCHMENTS_PER_FOLD * max(folds, 1))
        return pa.array(self.river.ids.labels(lowest[rows]), pa.string())


@contextmanager
def open_network(
    data: Data,
    layer: str | None,
    rename: Mapping[str, str],
    topology: str | Sequence[str] | None,
    snaps: bool,
    serving: Version | None,
) -> Iterator[SurveyedNetwork]:
    """Open the network, and raise if its columns were not made as those of `serving` were."""
    with open_table(data, layer, "network_layer") as source:
        notify(*source.notices)
        stored = carried_record(data, layer)
        record = network_record(stored, source.schema.names)

        def apply(rename: Mapping[str, str]) -> None:
            nonlocal source, record
            names = {old: new for new, old in renamed(source.schema.names, rename).items()}
            source, record = with_names(source, rename), record and renamed_record(record, names)

        apply(rename)
        if serving and record:
            trained, inputs = serving.provenance.recipes, serving.summary.inputs
            apply(matching_columns(trained, inputs, record.recipes, serving.ref))
        yield SurveyedNetwork(source, record, stored.links, topology, snaps)
