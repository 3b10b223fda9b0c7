"""Where a network's barriers lie on its map."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ...engine.arrays import Flags, Floats
from ...gis.records import FileRecord
from ...gis.records.network import StoredBarriers, StoredLinks
from ...gis.styling.scores import kept_column
from ...gis.tables import grid_files, open_table
from .extent import Extent
from .scored import Scored

_LOOKS = {False: ("Barrier", "#1f2937"), True: ("Barrier removed", "#ffffff")}


class Dams(NamedTuple):
    ids: list[str]
    places: Floats  # x and y, as `Extent.placed` gives them
    is_removed: Flags

    def kinds(self) -> Iterator[tuple[str, str, Flags]]:
        """Yield the label, the colour and the flags of those that stand, and those removed."""
        for is_removed, look in _LOOKS.items():
            if (chosen := self.is_removed == is_removed).any():
                yield *look, chosen


def barriers_on_map(scored: Scored, extent: Extent) -> Dams | None:
    """The barriers in a network's record, with those that its scenario removes. None if none."""
    record = scored.record
    if not (record.network and record.barriers and record.links) or grid_files(scored.data):
        return None
    if not (id := kept_column(record, record.network.id, scored.names)):
        return None
    removed = removed_barriers(record)
    return placed_on_map(scored, extent, id, record.barriers, record.links, removed)


def removed_barriers(record: FileRecord) -> set[str]:
    named = {x.strip() for given in record.remove_barrier for x in (given, *given.split(","))}
    ids = {*record.barriers.id} if record.barriers else set()
    return ids if "all" in named - ids else named


def shares_along(barriers: StoredBarriers, links: StoredLinks) -> Floats:
    """How far each barrier is along its line, as that is drawn."""
    is_reversed = np.isin(barriers.segment, links.drawn_otherwise or []) ^ links.drawn_upstream
    return np.where(is_reversed, 1 - np.array(barriers.place), barriers.place)


def placed_on_map(
    scored: Scored,
    extent: Extent,
    id: str,
    barriers: StoredBarriers,
    links: StoredLinks,
    removed: Collection[str] = (),
) -> Dams | None:
    """Put each barrier at its place along its segment, whose id is in the column `id`."""
    from ...networks.reading.columns import SegmentIds, whole_column  # loads compiled code

    with open_table(scored.data, scored.layer) as source:
        rows = SegmentIds(id, whole_column(source, id)).rows_labelled(barriers.segment)
    along = shares_along(barriers, links)
    places, done = np.full((len(rows), 2), np.nan), 0
    for marks in scored.batches([id]):
        vertices = extent.placed(marks.vertices)
        steps = np.hypot(*(np.diff(vertices, axis=0) * (1, extent.units.aspect)).T)
        # A gap between lines counts as any small step, which keeps the distances rising.
        distances = np.cumsum(np.r_[0, np.where(marks.joined[:-1], steps, 1e-6)])
        first, end = (np.searchsorted(marks.rows, rows - done, side) for side in ("left", "right"))
        if (here := first < end).any():
            start, stop = distances[first[here]], distances[end[here] - 1]
            wanted = start + along[here] * (stop - start)
            places[here] = np.transpose([np.interp(wanted, distances, x) for x in vertices.T])
        done += len(marks.columns)
    shown = np.flatnonzero(np.isfinite(places[:, 0]))
    ids, removed = [barriers.id[position] for position in shown], set(removed)
    return Dams(ids, places[shown], np.array([x in removed for x in ids])) if ids else None
