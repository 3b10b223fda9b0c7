"""A network from its lines alone."""

import numpy as np

from ...engine.arrays import Flags, Floats, Ints
from ...engine.errors import InvalidInput
from ..geometry.nearest import LineIndex
from ..graph import NONE, Links, as_rows, group, pieces, rows_where
from ..network import RiverNetwork
from . import assembly, junctions
from .assembly import SIDE_ONLY, UNMARKED, Candidates, Linked
from .direction import Reaches, find_flow
from .faults import Fault, Finding, finding
from .junctions import Junctions
from .multipart import dissolved_rows

_GAP_METRES = 100  # an outlet this near another basin's line is worth a look
_FEWEST_TO_TELL = 10
_MOST_DISSOLVED = 0.02  # of the river's length


def link_by_lines(
    index: LineIndex,
    length_km: Floats,
    area: Floats | None,
    outlets: Ints,
    land: Floats | None = None,
) -> Linked:
    """`outlets` are the rows that the user says are outlets, if any.

    `land` is (rows, 2): the heights at each line's ends in an elevation model.
    """
    lines, count = index.lines, len(index.lines)
    dissolved = _refuse_dissolved(index)
    nodes = junctions.exact_nodes(lines)
    same_as = junctions.repeated_lines(lines, nodes, length_km)
    is_first = same_as == np.arange(count)
    nodes[~is_first] = NONE
    if not is_first.all():
        index = LineIndex(lines, is_first)

    meeting = junctions.mended(index, nodes)

    reaches, rows, weights, ends = _reaches(meeting, index)
    if not len(rows):
        raise InvalidInput("The file has no lines.", "Name its link columns with {topology}.")
    heights = None if land is None else land.ravel()[ends]
    flow = find_flow(reaches, _last_reaches(reaches, rows, same_as[outlets]), heights)

    def by_line(flags: Flags) -> Flags:
        return np.asarray(np.bincount(rows, weights * flags, count) > 0.5)

    drawn_upstream = by_line(flow.drawn_upstream)
    possible = _candidates(meeting, drawn_upstream)
    if count >= _FEWEST_TO_TELL and not len(possible.ranks):
        raise InvalidInput(
            f"None of the {count:,} lines meets another.", "Name link columns with {topology}."
        )
    linked = assembly.assemble(possible, length_km, area, same_as)
    network, (cut,) = linked.network, linked.findings
    # A repeat may be drawn the other way from its original.
    opposite = (lines.ends[:, 0] != lines.ends[same_as, 0]).any(axis=1) & ~is_first
    network.drawn_upstream = drawn_upstream[same_as] ^ opposite
    looped = by_line(flow.looped) | ((lines.metres > 0) & is_first & (nodes[:, 0] == nodes[:, 1]))
    findings = (
        *meeting.findings,
        finding(Fault.dissolved, dissolved),
        finding(Fault.reversed, rows_where(by_line(flow.turned) & ~looped)),
        finding(Fault.loop, np.union1d(cut.rows, rows_where(looped))),
        *_doubtful_outlets(network, index),
        *assembly.common_findings(network, lines),
    )
    return Linked(network, findings, linked.chosen_paths, flow.evidence)


def _refuse_dissolved(index: LineIndex) -> Ints:
    """Raises if much of the river is in rows of several streams, and gives those rows if not."""
    rows, metres = dissolved_rows(index), index.lines.metres
    if metres[rows].sum() > _MOST_DISSOLVED * np.nansum(metres):
        raise InvalidInput(
            f"Row {rows[metres[rows].argmax()] + 1:,} holds several streams as the parts of one "
            "line, so it has no one place in the river.",
            "Split the parts into rows of their own: with Multipart to Singleparts in QGIS, or "
            "explode() in GeoPandas.",
        )
    return rows


def _reaches(meeting: Junctions, index: LineIndex) -> tuple[Reaches, Ints, Floats, Ints]:
    """Also each one's row and its share of that line, and each node's end. A ring is left out.

    Reaches and nodes are numbered afresh across the map, which makes walks three times as quick.
    """
    first, last = meeting.nodes.T
    is_cut = np.zeros(len(first), bool)
    is_cut[meeting.side_rows] = True
    whole, cut = index.rows[((first != last) & ~is_cut)[index.rows]], rows_where(is_cut)
    rows = np.r_[cut, meeting.side_rows, cut]
    shares = np.r_[np.zeros(len(cut)), meeting.side_shares, np.ones(len(cut))]
    order = np.lexsort((shares, rows))
    rows, stops = rows[order], np.r_[first[cut], meeting.side_nodes, last[cut]][order]
    within = (rows[:-1] == rows[1:]) & (stops[:-1] != stops[1:])
    weights = np.r_[np.ones(len(whole)), np.diff(shares[order])[within]]

    ends = np.r_[meeting.nodes[whole], np.column_stack([stops[:-1], stops[1:]])[within]].ravel()
    numbers = np.empty(meeting.nodes.size, np.int32)
    numbers[ends] = np.arange(len(ends))
    nodes = ends[numbers[ends] == np.arange(len(ends))]
    numbers[nodes] = np.arange(len(nodes))
    heights, points = index.lines.end_heights.ravel(), index.lines.ends.reshape(-1, 2)
    reaches = Reaches(numbers[ends[::2]], numbers[ends[1::2]], heights[nodes], points[nodes])
    return reaches, np.r_[whole, rows[:-1][within]], weights, nodes


def _last_reaches(reaches: Reaches, rows: Ints, outlets: Ints) -> Ints:
    """Of each outlet's line, the reach at a free end. With two such, the last as drawn."""
    if not len(outlets):
        return outlets
    free = np.bincount(np.r_[reaches.first, reaches.last]) == 1
    chosen = rows_where(np.isin(rows, outlets))
    chosen = chosen[np.argsort((free[reaches.first] | free[reaches.last])[chosen], kind="stable")]
    return as_rows(np.array(list(dict(zip(rows[chosen], chosen, strict=True)).values())))


def _candidates(meeting: Junctions, drawn_upstream: Flags) -> Candidates:
    first, last = meeting.nodes.T
    tops, feet = np.where(drawn_upstream, last, first), np.where(drawn_upstream, first, last)
    tops[tops == feet] = NONE  # a ring drains into its node, and takes nothing from it
    possible = assembly.candidates(assembly.links_at_nodes(feet, tops), UNMARKED)
    if not len(meeting.side_rows):
        return possible
    rows, shares = meeting.side_rows, meeting.side_shares
    places = np.where(drawn_upstream[rows], 1 - shares, shares)
    passing = group(meeting.side_nodes, meeting.nodes.size)
    arriving, met = passing.matches(feet)
    leaving, left = passing.matches(tops)
    possible = possible.plus(assembly.candidates(Links(arriving, rows[met]), UNMARKED, places[met]))
    possible = possible.plus(assembly.candidates(Links(rows[left], leaving), SIDE_ONLY))
    return possible.take(possible.links.upper != possible.links.lower)


def _doubtful_outlets(network: RiverNetwork, index: LineIndex) -> list[Finding]:
    outlets = network.outlets
    outlets = outlets[np.argsort(-np.nan_to_num(network.upstream_km[outlets]), kind="stable")]
    foot = np.where(network.drawn_upstream[outlets], 0, 1)
    piece = pieces(network.links, len(network))
    extra = np.ones(len(outlets), bool)
    extra[np.unique(piece[outlets], return_index=True)[1]] = False
    nearby = index.nearest(index.lines.ends[outlets, foot], 4, _GAP_METRES).rows
    near = ((nearby != NONE) & (piece[nearby] != piece[outlets, None])).any(axis=1)
    near[:1] = False  # the largest river has to end somewhere
    return [
        finding(Fault.extra_outlet, outlets[extra], foot[extra].astype(float)),
        finding(Fault.gap, outlets[near], foot[near].astype(float)),
    ]
