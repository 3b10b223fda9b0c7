"""A network from the links that a table holds, checked against its lines if it has any."""

from dataclasses import dataclass, field

import numpy as np

from ...engine.arrays import Flags, Floats, Ints
from ...engine.errors import InvalidInput
from ..geometry.lines import Lines
from ..geometry.nearest import LineIndex
from ..graph import NONE, Links, first_of_each, rows_where
from ..network import RiverNetwork
from . import assembly
from .assembly import MARKED_MAIN, MARKED_SIDE, SIDE_ONLY, UNMARKED, Candidates, Linked
from .drawing import link_by_lines
from .faults import Fault, Finding, finding
from .junctions import NEAR_METRES, TOUCHING_METRES, exact_nodes

_FAR_METRES = 500  # lines that stop at the shore of a lake are linked across it, but most are not


@dataclass(frozen=True)
class Keys:
    """Two columns' values as numbers from 0, equal where the values are, or `NONE`.

    A segment drains to those whose `segment` is its `downstream`. They may be ids of segments, or
    of the nodes at a segment's top and foot.
    """

    segment: Ints
    downstream: Ints


@dataclass(frozen=True)
class LinkColumns:
    keys: Keys
    same_as: Ints  # as in `RiverNetwork`
    further: list[Keys] = field(default_factory=list)  # links that may add side channels
    outlets: Flags | None = None  # these end, whatever they are linked to
    side_channels: Flags | None = None


def link_by_columns(
    columns: LinkColumns, length_km: Floats, area: Floats | None, lines: Lines | None
) -> Linked:
    """Refuses links that cannot be those of a river."""
    segment, downstream = columns.keys.segment, columns.keys.downstream
    ends = downstream == segment
    if columns.outlets is not None:
        ends |= columns.outlets
    dangling = ~ends & (downstream != NONE) & ~np.isin(downstream, segment, kind="table")
    _refuse_impossible(columns.keys, ends, dangling)

    possible = _candidates(columns, lines)
    if lines is not None and (lines.drawn & (segment == NONE)).any():
        possible = possible.plus(_by_geometry(columns, lines, length_km, possible))
    linked = assembly.assemble(possible, length_km, area, columns.same_as)
    network, findings = linked.network, list(linked.findings)
    dangling &= network.next_down == NONE
    if dangling.sum() > 1 or len(network.outlets) > 1:  # one river may simply run off the map
        findings.append(finding(Fault.dangling, rows_where(dangling)))
    if lines is not None:
        network, misfits = _fitted_to_lines(network, lines)
        findings += misfits
    findings += assembly.common_findings(network, lines)
    return Linked(network, tuple(findings), linked.chosen_paths, open_ends=rows_where(dangling))


def _refuse_impossible(keys: Keys, ends: Flags, dangling: Flags) -> None:
    named = ~ends & (keys.downstream != NONE)
    matched = int((named & ~dangling).sum())
    if np.count_nonzero(keys.segment != NONE) > 1 and (not matched or matched < dangling.sum() - 1):
        raise InvalidInput(
            f"Only {matched:,} of {int(named.sum()) or len(ends):,} links lead to another "
            "segment of the file."
        )
    owners, targets = (
        np.count_nonzero(np.bincount(column[column != NONE]))
        for column in (keys.segment, keys.downstream[~ends])
    )
    # Rivers join far more often than they divide, so fewer segments are drained to than exist.
    if targets > owners:
        raise InvalidInput(
            f"The columns seem to be swapped: the first has {owners:,} different values and the "
            f"second {targets:,}, so rivers would divide where they should join."
        )


def _candidates(columns: LinkColumns, lines: Lines | None) -> Candidates:
    same_as, sides = columns.same_as, columns.side_channels
    is_first = same_as == np.arange(len(same_as))

    def linked(keys: Keys) -> Links:
        feet = np.where(keys.downstream == keys.segment, NONE, keys.downstream)
        return assembly.links_at_nodes(feet, np.where(is_first, keys.segment, NONE))

    links = linked(columns.keys)
    possible = assembly.candidates(links, MARKED_MAIN)
    # A segment listed again with another link is a divergence, whose first row has the main path.
    possible.ranks[~is_first[links.upper]] = UNMARKED
    if sides is not None:
        possible.ranks[sides[links.lower]] = MARKED_SIDE
    known = np.full(len(same_as), NONE, np.int32)
    known[links.upper] = links.lower
    for further in map(linked, columns.further):
        new = further.take(known[further.upper] != further.lower)
        possible = possible.plus(assembly.candidates(new, SIDE_ONLY))
    if sides is not None and lines is not None and not columns.further:
        tops, feet = exact_nodes(lines).T
        touching = linked(Keys(np.where(sides, tops, NONE), feet))
        possible = possible.plus(assembly.candidates(touching, SIDE_ONLY))

    upper, lower = same_as[possible.links.upper], possible.links.lower
    kept = upper != lower
    if columns.outlets is not None:
        kept &= ~columns.outlets[upper]
    return Candidates(Links(upper, lower), possible.ranks, possible.joins_at).take(kept)


def _by_geometry(
    columns: LinkColumns, lines: Lines, length_km: Floats, known: Candidates
) -> Candidates:
    """The links into and out of the lines that the columns leave out."""
    try:
        drawn = link_by_lines(LineIndex(lines), length_km, None, np.zeros(0, np.int32)).network
    except InvalidInput:  # the drawing does not tell, and the check will name them as unconnected
        return known.take(np.zeros(0, np.int32))
    upper, lower = links = drawn.links
    is_main = drawn.next_down[upper] == lower
    is_unkeyed, drains = columns.keys.segment == NONE, np.zeros(len(lines), bool)
    drains[known.links.upper] = True
    wanted = is_unkeyed[upper] | is_unkeyed[lower]
    wanted &= (columns.same_as[upper] == upper) & (columns.same_as[lower] == lower)
    if columns.outlets is not None:
        wanted &= ~columns.outlets[upper]
    ranks = np.where(is_main & ~drains[upper], UNMARKED, SIDE_ONLY).astype(np.int8)
    return Candidates(links, ranks, drawn.joins_at[upper] * is_main).take(wanted)


def _fitted_to_lines(network: RiverNetwork, lines: Lines) -> tuple[RiverNetwork, list[Finding]]:
    """Finds which way each line is drawn, and where it meets the next."""
    upper = rows_where((network.next_down != NONE) & lines.drawn & lines.drawn[network.next_down])
    lower = network.next_down[upper]
    if not len(upper):
        return network, []
    # Column `2 * a + b` is from the upper line's end `a` to the lower's end `b`.
    ends = ((lines.ends[upper, a], lines.ends[lower, b]) for a in (0, 1) for b in (0, 1))
    apart = np.column_stack([lines.metres_apart(*pair) for pair in ends])
    nearest = apart.argmin(axis=1)
    mostly_upstream = bool((nearest == 1).sum() > (nearest == 2).sum())
    usual = 1 if mostly_upstream else 2
    misses = apart.min(axis=1)
    nearest[apart[:, usual] <= misses + TOUCHING_METRES] = usual
    foot_shares, entry_shares = (nearest // 2).astype(float), (nearest % 2).astype(float)

    loose = rows_where(misses > TOUCHING_METRES)
    if len(loose):
        metres, end, share = _onto_lines(lines, upper[loose], lower[loose])
        on_side = metres < np.minimum(misses[loose] / 3, NEAR_METRES)
        loose = loose[on_side]
        misses[loose], foot_shares[loose] = metres[on_side], end[on_side]
        entry_shares[loose] = share[on_side]
    far = int((misses > np.minimum(_FAR_METRES, lines.metres[upper] / 2 + NEAR_METRES)).sum())
    if far > len(upper) / 2:
        raise InvalidInput(
            f"{far:,} of {len(upper):,} links lead to a line that is nowhere near their own."
        )

    drawn_upstream = np.full(len(network), mostly_upstream)
    at_ends = (entry_shares % 1 == 0) & (misses <= NEAR_METRES)
    drawn_upstream[lower[at_ends]] = entry_shares[at_ends] == 1
    drawn_upstream[upper] = foot_shares == 0
    joins_at = np.zeros(len(network))
    shares = entry_shares[loose]
    joins_at[upper[loose]] = np.where(drawn_upstream[lower[loose]], 1 - shares, shares)
    fitted = RiverNetwork(
        network.next_down,
        network.length_km,
        side_links=network.side_links,
        area=network.area,
        joins_at=joins_at,
        same_as=network.same_as,
        drawn_upstream=drawn_upstream,
        order=network.order,
    )
    gaps = misses > NEAR_METRES
    return fitted, [
        finding(Fault.part_way, upper[loose], foot_shares[loose]),
        finding(Fault.gap, upper[gaps], foot_shares[gaps]),
        finding(Fault.reversed, rows_where(drawn_upstream != mostly_upstream)),
    ]


def _onto_lines(lines: Lines, upper: Ints, lower: Ints) -> tuple[Floats, Floats, Floats]:
    """How far each upper line is from its lower one, by which end, and where along the lower."""
    chosen = np.zeros(len(lines), bool)
    chosen[lower] = True
    nearby = LineIndex(lines, chosen).nearest(lines.ends[upper].reshape(-1, 2), 4, NEAR_METRES)
    metres = np.where(nearby.rows == np.repeat(lower, 2)[:, None], nearby.metres, np.inf).ravel()
    best = first_of_each(np.arange(len(metres)) // 8, metres)
    return metres[best], (best // 4 % 2).astype(float), nearby.shares.ravel()[best]
