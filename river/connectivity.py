"""The dendritic connectivity index (Cote et al. 2009), and what removing each barrier would add.

Barriers cut the main paths into sections, which form a tree for each basin. Section `k` is the one
just above barrier `k`, and the basins' lowest sections follow those.

One pass down that tree and one up give the habitat that reaches each barrier from above, A, and
from below, B. Removing a barrier of passability p adds 2(1 - p)AB.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array, Floats, Ints
from ..engine.runtime.kernels import kernel
from .barriers import Barriers
from .graph import NONE, Links, as_rows, from_sources
from .network import RiverNetwork

_MOST_IN_SERIES = 20


class Flows(NamedTuple):
    """What can get to each section, from where."""

    from_above: Floats  # its own habitat, and what can reach it from upstream
    from_anywhere: Floats
    from_below: Floats  # for each barrier, the habitat that can reach its downstream side
    to_outlet: Floats  # the chance of getting there
    basins: Ints


@dataclass(frozen=True)
class Sections:
    """The tree that barriers cut a river into."""

    habitat: Floats  # of each section
    below: Ints  # for each barrier, the section below it
    passability: Floats
    order: Ints  # the barriers, each before those below it

    @classmethod
    def of(cls, habitat: Floats, below: Ints, passability: Floats) -> "Sections":
        count = len(below)
        order = from_sources(Links(as_rows(np.arange(count)), below), len(habitat))
        return cls(habitat, below, np.array(passability, np.float64), as_rows(order[order < count]))

    def fixing(self, barriers: Array | list[int]) -> "Sections":
        passability = self.passability.copy()
        passability[barriers] = 1
        return replace(self, passability=passability)

    @cached_property
    def flows(self) -> Flows:
        tree, above = (self.order, self.below, self.passability), self.habitat.copy()
        _gather_down(*tree, above)
        anywhere, from_below, to_outlet = (
            above.copy(),
            np.zeros(len(self.below)),
            np.ones(len(above)),
        )
        basins = as_rows(np.arange(len(above)) - len(self.below))
        _spread_up(*tree, anywhere, from_below, to_outlet, basins)
        return Flows(above, anywhere, from_below, to_outlet, basins)

    @cached_property
    def basin_habitat(self) -> Floats:
        return _sums(self.flows.basins, self.habitat, len(self.habitat) - len(self.below))

    def connected(self, migration: str) -> Floats:
        """Each basin's habitat times its index, as a share."""
        flows, totals = self.flows, self.basin_habitat
        if migration == "diadromous":
            return flows.from_above[len(self.below) :]
        pairs = _sums(flows.basins, self.habitat * flows.from_anywhere, len(totals))
        return pairs / np.where(totals > 0, totals, 1)

    def worth(self, migration: str) -> Floats:
        """For each barrier, what `connected` gains for a unit of habitat that gets past it."""
        if migration == "diadromous":
            return self.flows.to_outlet[self.below]
        totals = self.basin_habitat[self.flows.basins[self.below]]
        return 2 * self.flows.from_below / np.where(totals > 0, totals, 1)

    def runs(self, tops: Ints, counts: Ints) -> Array:
        """List each run in turn, from its lowest barrier up to its top, without the open ones."""
        ends, members = np.cumsum(counts), np.empty(counts.sum(), np.int32)
        starts, at, is_member = ends - counts, tops, np.ones(len(tops), bool)
        while len(at):
            ends = ends - is_member
            members[ends[is_member]] = at[is_member]
            goes_on = ends > starts
            starts, ends, at = starts[goes_on], ends[goes_on], self.below[at[goes_on]]
            is_member = self.passability[at] < 1
        return members

    def gains(self, migration: str) -> Floats:
        """What `connected` gains if each barrier alone is removed."""
        opened = (1 - self.passability) * self.flows.from_above[: len(self.below)]
        return opened * self.worth(migration)


class Series(NamedTuple):
    """For each barrier, the best run of barriers through it, one above another."""

    tops: Ints  # the run's highest barrier
    counts: Ints  # how many it has
    gains: Floats  # as `Sections.gains`
    # Its gain for each removal or, if that is less, what the highest adds to the others. So a
    # barrier that opens little takes no credit from a good one below it.
    merits: Floats


def series(sections: Sections, migration: str) -> Series:
    """Find the barriers in series, which gain little unless they are removed together."""
    count, above, worth = len(sections.below), sections.flows.from_above, sections.worth(migration)
    gains, counts = sections.gains(migration), np.ones(count, np.int32)
    merits, shorter, path = gains.copy(), np.zeros(len(above)), []
    # First, the best run down from each barrier. All the runs grow by one at a time.
    tops: Array = np.arange(count)
    at = tops
    total, removed, let_in = np.zeros((3, count))
    for _ in range(_MOST_IN_SERIES):
        shut = 1 - sections.passability[at]
        total, removed = total + shut * (above[at] + let_in) * worth[at], removed + (shut > 0)
        merit = np.minimum(total / np.maximum(removed, 1), total - shorter[sections.below[tops]])
        better = (merit > merits[tops] + 1e-9 * total) & (sections.passability[tops] < 1)
        top = tops[better]
        merits[top], gains[top], counts[top] = merit[better], total[better], removed[better]
        path.append((tops[shut > 0], at[shut > 0], removed[shut > 0]))
        shorter[tops], let_in, at = total, let_in + shut * above[at], sections.below[at]
        goes_on = at < count
        tops, at = tops[goes_on], at[goes_on]
        total, removed, let_in = total[goes_on], removed[goes_on], let_in[goes_on]
    # Then each barrier takes the best of the runs that it is in.
    runs, members, places = map(np.concatenate, zip(*path, strict=True))
    runs, members = (x[places <= counts[runs]] for x in (runs, members))
    chosen, rising = np.arange(count, dtype=np.int32), np.lexsort((runs == members, merits[runs]))
    chosen[members[rising]] = runs[rising]
    return Series(chosen, counts[chosen], gains[chosen], merits[chosen])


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
    sections: Sections
    section_of: Ints  # for each row, the section that its middle is in


def connectivity(network: RiverNetwork, barriers: Barriers, habitat: Floats) -> Connectivity:
    """`habitat` is each segment's amount, in any unit, spread evenly along it. NaN is none."""
    sections, section_of, bypasses = _cut(network, barriers, habitat)
    totals, basins = sections.basin_habitat, sections.flows.basins[: len(barriers)]
    divisors = np.where(totals > 0, totals, np.nan)
    return Connectivity(
        outlets=network.outlets,
        habitat=totals,
        potamodromous=100 * (sections.connected("potamodromous") / divisors),
        diadromous=100 * (sections.connected("diadromous") / divisors),
        basins=basins,
        habitat_above=sections.habitat[: len(barriers)],
        gain_potamodromous=100 * sections.gains("potamodromous") / divisors[basins],
        gain_diadromous=100 * sections.gains("diadromous") / divisors[basins],
        bypasses=bypasses,
        sections=sections,
        section_of=section_of,
    )


def _cut(network: RiverNetwork, barriers: Barriers, habitat: Floats) -> tuple[Sections, Ints, int]:
    """Give the sections, the one at each row's middle, and the number of bypasses."""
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
    at_middle, lower_half = at_foot.copy(), np.flatnonzero(places > 0.5)[::-1]
    at_middle[rows[lower_half]] = in_turn[lower_half]  # of which the highest is written last
    sections = Sections.of(in_section, below, barriers.passability)
    return sections, at_middle[network.same_as], int(bypasses)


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
        met, end = starts[below], starts[below + 1]
        while met < end and places[met] < joins_at[row]:
            met += 1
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
