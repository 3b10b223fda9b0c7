"""From all the ways that water could go to a checked network, with one main path and no loop."""

from dataclasses import dataclass, field

import numpy as np

from ...engine.arrays import Array, Flags, Floats, Ints
from ...engine.errors import InvalidInput
from ...engine.runtime.kernels import kernel
from ..geometry.lines import Lines
from ..graph import NONE, Groups, Links, as_rows, from_sources, group, loop_sizes, rows_where
from ..network import RiverNetwork
from .faults import Fault, Finding, finding
from .multipart import rows_in_parts

# A link's rank. The main path takes the lowest that a segment has, and never `SIDE_ONLY`.
MARKED_MAIN, UNMARKED, MARKED_SIDE, SIDE_ONLY = range(4)
_MOST_LINKS_A_SEGMENT = 20


@dataclass(frozen=True)
class Candidates:
    """Each array has a value for each link."""

    links: Links
    ranks: Array
    joins_at: Floats

    def take(self, chosen: Array) -> "Candidates":
        return Candidates(self.links.take(chosen), self.ranks[chosen], self.joins_at[chosen])

    def plus(self, other: "Candidates") -> "Candidates":
        ranks, places = np.r_[self.ranks, other.ranks], np.r_[self.joins_at, other.joins_at]
        return Candidates(self.links.plus(other.links), ranks, places)


@dataclass(frozen=True)
class Linked:
    network: RiverNetwork
    findings: tuple[Finding, ...]
    chosen_paths: int  # divergences at which the data marks no main path
    direction: str = "links"  # what told the direction of flow, or else a `Flow.evidence`
    open_ends: Ints = field(default_factory=lambda: np.zeros(0, np.int32))  # link to an absent id


def candidates(links: Links, rank: int, joins_at: Floats | None = None) -> Candidates:
    count = len(links.upper)
    places = np.zeros(count) if joins_at is None else joins_at
    return Candidates(links, np.full(count, rank, np.int8), places)


def links_at_nodes(feet: Ints, tops: Ints) -> Links:
    """From each segment to every other whose top is the node at its foot."""
    leaving = group(tops, int(max(tops.max(initial=0), feet.max(initial=0))) + 1)
    count = int(np.diff(leaving.starts)[feet[feet != NONE]].sum())
    if count > _MOST_LINKS_A_SEGMENT * len(feet) + 10_000:
        raise InvalidInput(
            f"{len(feet):,} segments would have {count:,} links between them, which no river has: "
            "hundreds of them begin and end at the same place."
        )
    links = Links(*leaving.matches(feet))
    return links.take(links.upper != links.lower)


def assemble(possible: Candidates, length_km: Floats, area: Floats | None, same_as: Ints) -> Linked:
    """Opens any loop, and chooses a main path wherever none is marked.

    That path leads to the outlet of the longest river, and by the shortest way.
    """
    count, cut = len(length_km), np.zeros(0, np.int32)
    order = from_sources(possible.links, count)
    if len(order) < count:
        possible, cut = _without_loops(possible, count)
        order = from_sources(possible.links, count)
    upper, lower = possible.links
    best = np.full(count, MARKED_SIDE, np.int8)
    np.minimum.at(best, upper, possible.ranks)
    eligible = rows_where(possible.ranks == best[upper])
    main = np.full(count, NONE, np.int32)
    main[upper[eligible]] = eligible

    undecided = np.unique(upper[eligible[lower[eligible] != lower[main[upper[eligible]]]]])
    if len(undecided):
        starts, members = group(upper[eligible], count)
        choices, km = Groups(starts, eligible[members]), np.nan_to_num(length_km)
        _choose(order, choices, lower, possible.joins_at, km, np.zeros((2, count)), main)

    next_down = np.append(lower, np.int32(NONE))[main]
    side_links = np.unique(np.stack(possible.links.take(next_down[upper] != lower)), axis=1)
    network = RiverNetwork(
        next_down,
        length_km,
        side_links=Links(*map(as_rows, side_links)),
        area=area,
        joins_at=np.append(possible.joins_at, 0)[main],
        same_as=same_as,
        order=order,
    )
    return Linked(network, (finding(Fault.loop, cut),), len(undecided))


def _without_loops(possible: Candidates, count: int) -> tuple[Candidates, Ints]:
    """Also the rows whose links were cut."""
    drains = np.zeros(count, bool)
    drains[possible.links.upper[possible.ranks != SIDE_ONLY]] = True
    sizes = loop_sizes(possible.links, count, rows_where(~drains))
    # A side channel that leaves a line and returns to the same one only looks like a loop.
    real = (sizes > 0) & (possible.ranks != SIDE_ONLY)
    if (largest := sizes[real].max(initial=0)) > max(count / 2, 2):
        raise InvalidInput(
            f"The network flows in a circle, through {largest:,} of its {count:,} segments."
        )
    return possible.take(sizes == 0), np.unique(possible.links.upper[real])


def common_findings(network: RiverNetwork, lines: Lines | None) -> list[Finding]:
    """Those that do not depend on where the links came from."""
    linked: Flags = np.zeros(len(network), bool)
    for rows in (*network.links, network.repeats):
        linked[rows] = True
    findings = [
        finding(Fault.repeated, network.repeats),
        finding(Fault.unconnected, rows_where(~linked & (len(network) > 1))),
        finding(Fault.no_length, rows_where(np.isnan(network.length_km))),
    ]
    if lines is not None:
        findings.append(finding(Fault.in_parts, rows_in_parts(lines)))
    return findings


@kernel
def _choose(
    order: Ints,
    choices: Groups,
    lower: Ints,
    joins_at: Floats,
    km: Floats,
    scratch: Floats,
    main: Ints,
) -> None:
    # `reach` is first the longest river down to each foot, and then that down to its outlet.
    reach, to_outlet = scratch[0], scratch[1]
    for row in order:
        reach[row] += km[row]
        for link in choices.members[choices.starts[row] : choices.starts[row + 1]]:
            reach[lower[link]] = max(reach[lower[link]], reach[row])
    for row in order[::-1]:
        for slot in range(choices.starts[row], choices.starts[row + 1]):
            link = choices.members[slot]
            below = lower[link]
            distance = to_outlet[below] + km[below] * (1 - joins_at[link])
            better = (-reach[below], distance) < (-reach[row], to_outlet[row])
            if slot == choices.starts[row] or better:
                main[row], reach[row], to_outlet[row] = link, reach[below], distance
