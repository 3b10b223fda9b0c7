"""The dendritic connectivity index (Cote et al. 2009), and what removing each barrier would add.

Barriers cut the main paths into sections, which form a tree for each basin. Section `k` is the one
just above barrier `k`, and the basins' lowest sections follow those.

One pass down that tree and one up give the habitat that reaches each barrier from above, A, and
from below, B. Removing a barrier of passability p adds 2(1 - p)AB.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Floats, Ints
from ..engine.runtime.kernels import kernel
from .barriers import Barriers
from .graph import NONE, Links, as_rows, from_sources
from .network import RiverNetwork


@dataclass(frozen=True)
class Connectivity:
    """Indices run from 0 to 100, and are NaN in a basin with no habitat."""

    # For each basin:
    outlets: Ints  # its last row
    habitat: Floats
    potamodromous: Floats  # the chance of getting from one place to another, both at random
    diadromous: Floats  # the chance of getting from the outlet to a place at random
    # For each barrier:
    basins: Ints  # a position in those above
    habitat_above: Floats  # as far as the next barriers
    gain_potamodromous: Floats  # in its own basin's index, if it alone is removed
    gain_diadromous: Floats

    bypasses: int  # side channels that join two sections, which the indices do not follow


class _Sections(NamedTuple):
    habitat: Floats  # of each section
    below: Ints  # for each barrier, the section below it
    bypasses: int


def connectivity(network: RiverNetwork, barriers: Barriers, habitat: Floats) -> Connectivity:
    """`habitat` is each segment's amount, in any unit, spread evenly along it. NaN is none."""
    count, outlets = len(barriers), network.outlets
    sections = _cut(network, barriers, habitat)
    order = from_sources(Links(as_rows(np.arange(count)), sections.below), len(sections.habitat))
    order = as_rows(order[order < count])
    passability = np.array(barriers.passability, np.float64)

    from_above = sections.habitat.copy()
    _gather_down(order, sections.below, passability, from_above)
    from_anywhere, from_below = from_above.copy(), np.zeros(count)
    to_outlet = np.ones(len(from_above))
    basins = as_rows(np.arange(len(from_above)) - count)
    _spread_up(order, sections.below, passability, from_anywhere, from_below, to_outlet, basins)

    totals = _sums(basins, sections.habitat, len(outlets))
    pairs = _sums(basins, sections.habitat * from_anywhere, len(outlets))
    divisors = np.where(totals > 0, totals, np.nan)
    of_basin = divisors[basins[:count]]
    opened = 100 * (1 - passability) * from_above[:count] / of_basin
    return Connectivity(
        outlets=outlets,
        habitat=totals,
        potamodromous=100 * (pairs / divisors**2),
        diadromous=100 * (from_above[count:] / divisors),
        basins=basins[:count],
        habitat_above=sections.habitat[:count],
        gain_potamodromous=2 * opened * from_below / of_basin,
        gain_diadromous=opened * to_outlet[sections.below],
        bypasses=sections.bypasses,
    )


def _cut(network: RiverNetwork, barriers: Barriers, habitat: Floats) -> _Sections:
    count, outlets = len(barriers), network.outlets
    amounts = np.nan_to_num(habitat)
    amounts[network.repeats] = 0

    # The barriers of each segment in turn, from its top to its foot.
    rows = network.same_as[barriers.rows]
    in_turn = as_rows(np.lexsort((barriers.places, rows)))
    rows, places = rows[in_turn], np.array(barriers.places[in_turn], np.float64)
    starts = as_rows(np.r_[0, np.cumsum(np.bincount(rows, minlength=len(network)))])
    is_first = np.arange(count) == starts[rows]
    is_last = np.arange(count) == starts[rows + 1] - 1

    at_foot = np.zeros(len(network), np.int32)  # the section that each segment ends in
    at_foot[outlets] = count + np.arange(len(outlets))
    _find_sections(
        network.order, network.next_down, network.joins_at, starts, places, in_turn, at_foot
    )
    below = np.empty(count, np.int32)
    below[in_turn] = np.where(is_last, at_foot[rows], np.roll(in_turn, -1))

    above_barrier = amounts[rows] * (places - np.where(is_first, 0, np.roll(places, 1)))
    amounts[rows[is_last]] *= 1 - places[is_last]
    in_section = _sums(at_foot, amounts, count + len(outlets))
    in_section[in_turn] += above_barrier

    at_top = at_foot.copy()
    at_top[rows[is_first]] = in_turn[is_first]
    left, entered = network.side_links
    in_one_basin = network.catchment[left] == network.catchment[entered]
    bypasses = np.count_nonzero(in_one_basin & (at_foot[left] != at_top[entered]))
    return _Sections(in_section, below, int(bypasses))


def _sums(keys: Ints, amounts: Floats, count: int) -> Floats:
    return np.asarray(np.bincount(keys, amounts, count), np.float64)


@kernel
def _find_sections(
    order: Ints,
    next_down: Ints,
    joins_at: Floats,
    starts: Ints,
    places: Floats,
    barriers: Ints,
    at_foot: Ints,
) -> None:
    for row in order[::-1]:
        below = next_down[row]
        if below == NONE:
            continue
        start, end = starts[below], starts[below + 1]
        met = start + np.searchsorted(places[start:end], joins_at[row])
        at_foot[row] = barriers[met] if met < end else at_foot[below]


@kernel
def _gather_down(order: Ints, below: Ints, passability: Floats, reach: Floats) -> None:
    """Each section's habitat takes in what can get to it from upstream."""
    for barrier in order:
        reach[below[barrier]] += passability[barrier] * reach[barrier]


@kernel
def _spread_up(
    order: Ints,
    below: Ints,
    passability: Floats,
    reach: Floats,
    from_below: Floats,
    to_outlet: Floats,
    basins: Ints,
) -> None:
    """`reach` takes in what can get to each section through the barrier at its foot."""
    for barrier in order[::-1]:
        lower, share = below[barrier], passability[barrier]
        from_below[barrier] = max(reach[lower] - share * reach[barrier], 0.0)
        reach[barrier] += share * from_below[barrier]
        to_outlet[barrier] = share * to_outlet[lower]
        basins[barrier] = basins[lower]
