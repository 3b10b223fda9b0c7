"""Which way water flows along lines that have no link columns.

Most layers are drawn one way throughout, which heights or the shape of the network reveal: a river
has many sources and one mouth. Then each dead end is judged: a mouth stays, and a slip is turned.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...engine.arrays import Array, Flags, Floats, Ints
from ...engine.errors import InvalidInput
from ...engine.runtime.kernels import kernel
from ..graph import (
    NONE,
    Groups,
    Links,
    as_rows,
    first_of_each,
    from_sources,
    group,
    loop_sizes,
    pieces,
    rows_where,
)
from .dead_ends import DeadEnds, alignment, are_mouths, headings

_CLEAR_LEAD = 3  # the votes by which a basin may differ from the rest of its file
_LEAST_LEAD = 2  # one fork may be a river's, so it takes two to say that a file is drawn upstream
_LONGEST_STUB = 4  # in usual lines
_STRAIGHT_ON = 0.94  # the cosine of 20 degrees
_MOST_ROUNDS = 5
_DISORDER = 0.2  # with dead ends at this share of its nodes, the drawing says nothing of the flow
_FEWEST_IN_DISORDER = 10
_CLEAR_FALL = 2  # metres in an elevation model, which is more than its noise


class Reaches(NamedTuple):
    """Lines as drawn, cut wherever another meets them part-way."""

    first: Ints  # nodes
    last: Ints
    heights: Floats  # of each node, or NaN
    points: Floats  # (nodes, 2)


@dataclass(frozen=True)
class Flow:
    """Each array has a value for each reach."""

    drawn_upstream: Flags
    turned: Flags  # against the rest of its basin
    looped: Flags  # turned to open a loop
    evidence: str  # heights, land, shape, outlet or drawing


class _Flooded(NamedTuple):
    turned: Flags  # for each reach. The rest are for each node.
    run: Ints  # how many reaches in a row were turned, just below it
    descent: Ints  # how far downstream of its outlet the drawing puts it, in reaches
    fork: Ints  # the node where that run begins
    outlet: Ints


def find_flow(reaches: Reaches, outlet_reaches: Ints, land: Floats | None = None) -> Flow:
    """`outlet_reaches` are those that the user says are outlets.

    `land` has each node's height in an elevation model, for where nothing else tells.
    """
    count = len(reaches.heights)
    leaders = pieces(Links(reaches.first, reaches.last), count)
    basin = np.cumsum(leaders == np.arange(count))[leaders] - 1
    relief = _has_relief(reaches, basin)
    by_heights, by_shape = _votes(reaches, basin, relief)
    votes = by_heights + by_shape
    clear = (by_heights != 0) | (abs(votes) >= _CLEAR_LEAD)
    usually_upstream = votes.sum() <= (-1 if relief.any() else -_LEAST_LEAD)
    upstream = np.where(clear, votes < 0, usually_upstream)[basin[reaches.first]]
    links = _oriented(Links(reaches.first, reaches.last), upstream)

    named = _named_outlets(links, count, outlet_reaches)
    lowest = named[:0]
    if land is not None:
        is_settled = relief | np.isin(np.arange(len(votes)), basin[named])
        lowest = _lowest_ends(links, basin, land, ~clear, abs(votes.sum()) >= _LEAST_LEAD)
        lowest = lowest[~is_settled[basin[lowest]]]
    is_named, named = len(named) > 0, np.r_[named, lowest]
    _refuse_disorder(links, basin, relief | np.isin(np.arange(len(votes)), basin[named]))
    turned, outlets = _drained(reaches, links, basin, relief[basin], named)
    looped = loop_sizes(_oriented(links, turned), count, outlets) > 0
    if looped.any():
        looped &= ~(_falls(reaches, _oriented(links, turned)) > 0)  # such a loop is cut instead
        # A loop that only the turning made is no fault of the lines.
        made = looped & np.isin(links.upper, from_sources(links, count))
        turned, looped = turned ^ made, looped & ~made
    evidence = {
        "outlet": is_named,
        "land": 2 * np.isin(basin, basin[lowest]).sum() > count,
        "heights": abs(by_heights).sum() > abs(by_shape).sum() or relief.all(),
        "shape": by_shape.any(),
        "drawing": True,
    }
    return Flow(upstream ^ turned ^ looped, turned, looped, max(evidence, key=evidence.__getitem__))


def _oriented(links: Links, turned: Flags) -> Links:
    upper, lower = links
    return Links(np.where(turned, lower, upper), np.where(turned, upper, lower))


def _falls(reaches: Reaches, links: Links) -> Floats:
    return np.asarray(reaches.heights[links.upper] - reaches.heights[links.lower])


def _has_relief(reaches: Reaches, basin: Array) -> Flags:
    """Whether each basin has heights worth trusting. Many layers have only zeros."""
    sloping = abs(reaches.heights[reaches.first] - reaches.heights[reaches.last]) > 0
    owners = basin[reaches.first]
    return np.asarray(np.bincount(owners, sloping) > 0.25 * np.bincount(owners))


def _votes(reaches: Reaches, basin: Array, relief: Flags) -> tuple[Floats, Floats]:
    """For each basin, the lead of downstream drawing: by its heights, or else by its junctions."""
    first, last, heights, _ = reaches
    falling = np.bincount(basin[first], np.nan_to_num(np.sign(heights[first] - heights[last])))
    by_heights = np.where(relief, falling, 0)
    leaving, arriving = (np.bincount(ends, minlength=len(heights)) for ends in (first, last))
    # A shared source looks like a shared mouth that is drawn upstream, so neither has a vote.
    by_shape = np.bincount(basin, np.sign(arriving - leaving) * (arriving * leaving > 0))
    return by_heights, np.where(by_heights == 0, by_shape, 0)


def _named_outlets(links: Links, count: int, reaches: Ints) -> Ints:
    """The node at which each of these reaches leaves the network."""
    leaving, arriving = (np.bincount(ends, minlength=count) for ends in links)
    tops, feet = links.take(reaches)
    free = leaving + arriving == 1
    nodes = np.where(free[tops] & ~free[feet], tops, feet)
    if (~free[nodes] & (leaving[nodes] > 0)).any():
        raise InvalidInput(
            "Other lines go on from both ends of that outlet.",
            "With {outlet}, name the last line of a river.",
        )
    return nodes


def _lowest_ends(
    links: Links, basin: Array, heights: Floats, unclear: Flags, has_habit: bool
) -> Ints:
    """The outlets, by the land's heights, of the basins whose drawing does not show them.

    Those are drawn both ways, or have `unclear` junctions. If the file `has_habit` of drawing one
    way, it takes a clear fall to say that a basin is drawn the other.
    """
    leaving, arriving = (np.bincount(ends, minlength=len(basin)) for ends in links)
    free, sink = leaving + arriving == 1, leaving == 0
    levels = np.where(free | sink, np.nan_to_num(heights, nan=np.inf), np.inf)
    # A dead end in a hollow has to be clearly the lowest, as rivers seldom share a mouth.
    lowest = first_of_each(basin, levels + _CLEAR_FALL * ~free, ~sink)
    with np.errstate(invalid="ignore"):
        above = np.where(sink, levels - levels[lowest][basin], np.inf)
    least_above = above[first_of_each(basin, above)]
    sinks, sizes = np.bincount(basin, sink), np.bincount(basin)
    perched = np.bincount(basin, np.isfinite(above) & (above > _CLEAR_FALL))
    is_disordered = (sinks > 1) & (sinks > _DISORDER * sizes)
    is_disordered |= (perched >= _FEWEST_IN_DISORDER) & (perched > _DISORDER / 4 * sizes)
    is_uphill = unclear & (least_above > _CLEAR_FALL * has_habit)
    chosen = np.isfinite(least_above) & (is_disordered | is_uphill)
    # A river may have further mouths, to which it falls most of the way.
    falls = heights[links.upper] - heights[links.lower]
    mouths = links.lower[free[links.lower] & (falls > _CLEAR_FALL + 2 * above[links.lower])]
    return as_rows(np.union1d(lowest[chosen], mouths[chosen[basin[mouths]]]))


def _drained(
    reaches: Reaches, links: Links, basin: Array, relief: Flags, named: Ints
) -> tuple[Flags, Ints]:
    """Which reaches to turn so that all of them drain, and the nodes that they drain to."""
    count, size, points = len(basin), len(links.upper), reaches.points
    leaving, arriving = (np.bincount(ends, minlength=count) for ends in links)
    free, sink = leaving + arriving == 1, leaving == 0
    sound = (np.bincount(basin, sink * (2.0 - free)) == 1)[basin]  # one sink, at a free end
    if sound.all() and sink[named].all():
        return np.zeros(size, bool), rows_where(sink)

    touching = group(np.r_[links.upper, links.lower], count)

    def flood(outlets: Ints) -> _Flooded:
        flooded = _Flooded(np.zeros(size, bool), *np.full((4, count), NONE, np.int32))
        _flood(outlets, touching, links, flooded, np.empty((2, max(size, count)), np.int32))
        return flooded

    def flow_at(nodes: Ints, arrives: bool) -> Floats:
        """The sum of the headings of the reaches that arrive at each node, or that leave it."""
        at, ends = touching.matches(nodes)
        wanted = (ends >= size) == arrives
        upper, lower = links.take(ends[wanted] % size)
        steps = headings(points[lower] - points[upper])
        return np.column_stack([np.bincount(at[wanted], axis, len(nodes)) for axis in steps.T])

    # A basin's outlet is its lowest end, or else the one that needs fewest reaches turned, or
    # else the one that the river runs straightest to.
    eligible = sink | (free & relief & ~sound)
    eligible |= (np.bincount(basin, sink) == 0)[basin]
    nodes = rows_where(eligible)
    descent = flood(nodes[first_of_each(basin[nodes])]).descent[nodes]
    level = np.where(relief[nodes], np.nan_to_num(reaches.heights[nodes], nan=np.inf), 0)
    above = np.arange(count, dtype=np.int32)
    above[links.lower] = links.upper
    ahead = alignment(points[nodes] - points[above[nodes]], flow_at(above[nodes], True))
    outlets = nodes[first_of_each(basin[nodes], level, -descent, -ahead)]
    shared_mouths = np.count_nonzero(arriving[outlets] > 1)

    # Rivers reach a shared mouth from the land. A last line that meets the river head-on is
    # therefore its mouth, drawn backwards, unless it is long enough to be a river.
    falls = _falls(reaches, links)
    stubs = links.take(free[links.upper] & sink[links.lower] & ~(falls > 0))
    stubs = stubs.take((arriving[stubs.lower] == 2) & ~relief[stubs.lower])
    sample = links.take(np.arange(0, size, size // 1000 + 1))
    usual = float(np.median(np.hypot(*(points[sample.upper] - points[sample.lower]).T)))
    stubs = stubs.take(
        np.hypot(*(points[stubs.upper] - points[stubs.lower]).T) < _LONGEST_STUB * usual
    )
    step = headings(points[stubs.upper] - points[stubs.lower])
    stubs = stubs.take(alignment(step, flow_at(stubs.lower, True) + step) > _STRAIGHT_ON)
    stubs = stubs.take(np.bincount(stubs.lower, minlength=count)[stubs.lower] == 1)
    moved = np.arange(count, dtype=np.int32)
    moved[stubs.lower] = stubs.upper
    outlets = np.r_[named, moved[outlets[~np.isin(basin[outlets], basin[named])]]]

    flooded, undecided = flood(outlets), ~np.isin(basin, basin[named])
    ends = rows_where(undecided & sink & (flooded.run > 0) & ~np.isin(moved, outlets))
    if len(ends):
        forks = flooded.fork[ends]
        drains_to = flood(rows_where(sink)).outlet[links.lower[flooded.turned]]
        needed = np.bincount(drains_to[drains_to != NONE], minlength=count)[ends]
        arm = points[ends] - points[forks]
        fall = reaches.heights[forks] - reaches.heights[ends]
        dead_ends = DeadEnds(
            lines=np.maximum(flooded.run[ends], needed),
            fall=np.where(relief[ends], fall, np.maximum(fall, 0)),
            is_fed=arriving[forks] > 0,
            is_shared=arriving[ends] > 1,
            arm=arm,
            to_mouth=points[flooded.outlet[ends]] - points[forks],
            inflow=flow_at(forks, True),
            onward=flow_at(forks, False) - headings(arm),
            meeting=flow_at(ends, True) - headings(arm),
        )
        outlets = np.r_[outlets, ends[are_mouths(dead_ends, size, usual, int(shared_mouths))]]
        flooded = flood(outlets)
    # Nothing is turned to run uphill: the river ends at the foot of such reaches.
    for _ in range(_MOST_ROUNDS):
        uphill = links.take(flooded.turned & (falls > 0) & undecided[links.upper])
        if not len(uphill.lower):
            break
        outlets = np.r_[outlets, np.setdiff1d(uphill.lower, uphill.upper)]
        flooded = flood(outlets)
    return flooded.turned & ~((falls > 0) & undecided[links.upper]), outlets


def _refuse_disorder(links: Links, basin: Array, settled: Flags) -> None:
    sinks = np.bincount(links.upper, minlength=len(basin)) == 0
    counts, sizes = np.bincount(basin, sinks), np.bincount(basin)
    disordered = ~settled & (counts >= _FEWEST_IN_DISORDER) & (counts > _DISORDER * sizes)
    if sizes[disordered].sum() > 0.05 * len(basin):
        raise InvalidInput(
            "The lines are drawn in both directions and have no heights, so nothing tells which "
            "way the water flows.",
            "Name the last line of each river with {outlet}.",
        )


@kernel
def _flood(outlets: Ints, touching: Groups, links: Links, flooded: _Flooded, queues: Ints) -> None:
    """Rises from the outlets, and turns a reach only when there is no other way on."""
    turned, run, descent, fork, outlet = flooded
    reached, blocked = queues[0], queues[1]
    reaches, done, found, tried, waiting = len(turned), 0, 0, 0, 0
    for node in outlets:
        if run[node] == NONE:
            run[node], descent[node], reached[found] = 0, 0, node
            outlet[node] = node
            found += 1
    while done < found or tried < waiting:
        if done == found:
            reach = blocked[tried]
            tried += 1
            top, foot = links.upper[reach], links.lower[reach]
            if run[foot] == NONE:
                turned[reach], fork[foot] = True, fork[top] if run[top] else top
                run[foot], descent[foot], reached[found] = run[top] + 1, descent[top] + 1, foot
                outlet[foot] = outlet[top]
                found += 1
            continue
        node = reached[done]
        done += 1
        for end in touching.members[touching.starts[node] : touching.starts[node + 1]]:
            if end < reaches:
                blocked[waiting] = end
                waiting += 1
            elif run[links.upper[end - reaches]] == NONE:
                top = links.upper[end - reaches]
                run[top], descent[top], reached[found] = 0, descent[node] - 1, top
                outlet[top] = outlet[node]
                found += 1
