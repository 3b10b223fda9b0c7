"""A network and its barriers, into a file's record and back, exactly.

Segments go by their ids, so that the record holds for a copy that is sorted or cut down.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...engine.arrays import Ints
from ...gis.records import FileRecord
from ...gis.records.network import NetworkRecord, StoredBarriers, StoredLinks
from ...river.barriers import Barriers
from ...river.graph import NONE, Links, as_rows, rows_where
from ...river.network import RiverNetwork
from .columns import SegmentIds, amounts_of, numbers_of


@dataclass(frozen=True)
class NamedBarriers:
    ids: list[str]
    barriers: Barriers


def links_to_store(network: RiverNetwork, ids: SegmentIds) -> StoredLinks:
    """Record what the id of the next segment does not say of the links."""
    below = network.next_down
    ambiguous = rows_where((below != NONE) & (ids.first_rows[below] != below))
    part_way, repeats = rows_where(network.joins_at > 0), network.repeats
    mostly_upstream = bool(network.drawn_upstream.mean() > 0.5)
    shares = np.zeros(0) if network.outside is None else network.outside
    fed = rows_where(shares != 0)

    def pairs(one: Ints, other: Ints) -> list[list[str]]:
        return [ids.labels(one), ids.labels(other)]

    return StoredLinks(
        side=pairs(*network.side_links),
        to_repeated_id=pairs(ambiguous, below[ambiguous]),
        repeats=pairs(repeats, network.same_as[repeats]),
        part_way=[ids.labels(part_way), network.joins_at[part_way].tolist()],
        drawn_upstream=mostly_upstream,
        drawn_otherwise=ids.labels(rows_where(network.drawn_upstream != mostly_upstream)),
        coast=ids.labels(network.coast),
        outside=[ids.labels(fed), [None if np.isnan(x) else x for x in shares[fed].tolist()]],
        runs_on=network.runs_on,
    )


def stored_network(
    ids: SegmentIds, columns: Mapping[str, pa.Array], record: NetworkRecord, links: StoredLinks
) -> RiverNetwork:
    def pairs(ends: list[list[str]]) -> Links:
        one, other = ends or ([], [])
        both = ids.rows_labelled([*one, *other])
        found = Links(both[: len(one)], both[len(one) :])
        return found.take((found.upper != NONE) & (found.lower != NONE))

    count = len(ids.values)
    next_down, same_as = ids.rows_of(columns[record.next_down]), np.arange(count, dtype=np.int32)
    exact, repeats = pairs(links.to_repeated_id), pairs(links.repeats)
    next_down[exact.upper] = exact.lower
    same_as[repeats.upper], next_down[repeats.upper] = repeats.lower, NONE

    # One more place, at the end, takes whatever is said of a segment that is no longer there.
    joins_at, upstream = np.zeros(count + 1), np.full(count + 1, links.drawn_upstream)
    labels, places = links.part_way or ([], [])
    joins_at[ids.rows_labelled(labels)] = places
    upstream[ids.rows_labelled(links.drawn_otherwise or [])] ^= True
    network = RiverNetwork(
        next_down,
        numbers_of(columns[record.length_km], record.length_km),
        side_links=Links(*map(as_rows, np.unique(np.stack(pairs(links.side)), axis=1))),
        area=amounts_of(columns[record.area], record.area) if record.area else None,
        joins_at=joins_at[:count],
        same_as=same_as,
        drawn_upstream=upstream[:count],
    )
    coast = ids.rows_labelled(links.coast or [])
    network.coast, network.runs_on = coast[coast != NONE], links.runs_on
    labels, shares = links.outside or ([], [])
    if labels:
        outside = np.zeros(count + 1)
        outside[ids.rows_labelled(labels)] = np.array(shares, float)
        network.outside = outside[:count]
    return network


def barriers_to_store(named: NamedBarriers, ids: SegmentIds) -> StoredBarriers:
    return StoredBarriers(
        id=named.ids,
        segment=ids.labels(named.barriers.rows),
        place=named.barriers.places.tolist(),
        passability=named.barriers.passability.tolist(),
    )


def stored_barriers(record: FileRecord, ids: SegmentIds) -> NamedBarriers | None:
    """Read the barriers in a file's record. None if its network was built without any."""
    if not (stored := record.barriers):
        return None
    places, passability = np.array(stored.place, float), np.array(stored.passability, float)
    barriers = Barriers(ids.rows_labelled(stored.segment), places, passability)
    here = rows_where(barriers.rows != NONE)
    return NamedBarriers([stored.id[position] for position in here], barriers.take(here))
