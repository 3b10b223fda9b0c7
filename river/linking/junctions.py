"""Where lines meet: at the same vertex, by a near miss, or part-way along one of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...engine.arrays import Array, Flags, Floats, Ints
from ...engine.runtime.kernels import kernel
from ...engine.runtime.threads import spans
from ..geometry.lines import Lines
from ..geometry.nearest import LineIndex
from ..graph import NONE, Links, first_of_each, pieces, rows_where
from .faults import Fault, Finding, finding

TOUCHING_METRES = 1.0  # any ends this close are joined
NEAR_METRES = 10.0  # and this close, if water would otherwise have nowhere to go
_ON_LINE_METRES = 0.01
_CONSIDERED = 8
_ENDS_AT_ONCE = 262_144
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Junctions:
    """A node's number is that of one of its ends: twice the row, and one more for a last vertex."""

    nodes: Ints  # (rows, 2): at each line's first and last vertex, or `NONE`
    # The nodes that lie part-way along a line, with its row and the share of it as drawn.
    side_nodes: Ints
    side_rows: Ints
    side_shares: Floats
    findings: tuple[Finding, ...]


class _Near(NamedTuple):
    """Pairs of a loose node and another line near it."""

    node: Ints
    row: Ints
    metres: Floats
    share: Floats
    end: Ints  # the node at that line's nearer end
    to_end: Floats  # metres


def exact_nodes(lines: Lines) -> Ints:
    """(rows, 2), numbered as in `Junctions`."""
    nodes = first_equal(lines.ends.reshape(-1, 2)).reshape(-1, 2)
    nodes[~lines.drawn] = NONE
    return nodes


def first_equal(values: Floats) -> Ints:
    """For each row of a matrix, the first row that is equal to it."""
    bits = (values + 0.0).view(np.uint64)  # adding 0 makes one of 0.0 and -0.0
    table = np.full(2 ** (int(len(values) * 1.5).bit_length() + 1), NONE, np.int32)
    firsts = np.empty(len(values), np.int32)
    _look_up(np.ascontiguousarray(bits), table, firsts)
    return firsts


def repeated_lines(lines: Lines, nodes: Ints, length_km: Floats) -> Ints:
    """For each row, the first that has the same line and length, whichever way it is drawn."""
    same_as = np.arange(len(lines), dtype=np.int32)
    by_ends = first_equal(np.sort(nodes, axis=1).astype(np.float64))
    rows = rows_where((np.bincount(by_ends)[by_ends] > 1) & lines.drawn)
    shapes = np.column_stack([by_ends[rows], lines.boxes[rows], length_km[rows].round(6)])
    same_as[rows] = rows[first_equal(shapes)]
    return same_as


def mended(index: LineIndex, nodes: Ints) -> Junctions:
    """Joins each loose end to the end that it could be meant to meet, or else to a line's side."""
    is_sink, is_loose = _loose_nodes(nodes)
    loose = rows_where(is_loose)
    parts = [_near(index, nodes, loose[span]) for span in spans(len(loose) or 1, _ENDS_AT_ONCE)]
    near = _Near(*map(np.concatenate, zip(*parts, strict=True)))
    # The free end of a short line is near the junction at its other end, and means nothing by it.
    reach = np.minimum(index.lines.metres[near.node // 2] / 4, NEAR_METRES)

    # Two sources may be near each other, or two mouths. A foot near a top is a miss.
    head_to_tail = is_sink[near.node] != is_sink[near.end]
    beside = (near.to_end > 3 * near.metres) & ~is_loose[near.end]
    meant = (near.to_end <= TOUCHING_METRES) | (head_to_tail & ~beside)
    by_end = rows_where(meant & (near.to_end < reach))
    by_end = by_end[first_of_each(near.node[by_end], ~head_to_tail[by_end], near.to_end[by_end])]
    missed = near.node[by_end]
    missed_by_foot = is_sink[missed]
    merged = pieces(Links(missed, near.end[by_end]), nodes.size)
    nodes = np.where(nodes == NONE, NONE, merged[nodes])

    by_side = rows_where((near.metres < reach) & (near.to_end > TOUCHING_METRES))
    node, row = merged[near.node[by_side]], near.row[by_side]
    if len(by_side):
        is_sink, is_loose = _loose_nodes(nodes)
        piece = pieces(Links(*nodes[nodes[:, 0] != NONE].T), nodes.size)
        # It takes less to believe in a junction where water would otherwise have nowhere to go.
        reasons = is_sink[node].astype(int) + (piece[node] != piece[nodes[row, 0]])
        limit = np.array([_ON_LINE_METRES, TOUCHING_METRES, NEAR_METRES])[reasons]
        mouth_by_mouth = is_sink[merged[near.end[by_side]]] & (near.to_end[by_side] < NEAR_METRES)
        limit[mouth_by_mouth] = _ON_LINE_METRES
        other_line = (nodes[row] != node[:, None]).all(axis=1)
        by_side = by_side[is_loose[node] & other_line & (near.metres[by_side] <= limit)]
        by_side = by_side[first_of_each(merged[near.node[by_side]], near.metres[by_side])]

    # Two loose ends find each other, and are one fault.
    missed, sides = missed[first_of_each(merged[missed], ~missed_by_foot)], near.node[by_side]
    findings = (
        finding(Fault.near_miss, missed // 2, missed % 2.0),
        finding(Fault.part_way, sides // 2, sides % 2.0),
    )
    return Junctions(nodes, merged[sides], near.row[by_side], near.share[by_side], findings)


def _loose_nodes(nodes: Ints) -> tuple[Flags, Flags]:
    """For each node, whether water cannot leave it, and whether it is that or a source."""
    drawn = nodes[:, 0] != NONE
    leaving, arriving = (np.bincount(ends[drawn], minlength=nodes.size) for ends in nodes.T)
    # Most free ends are sources. If they are mostly last vertices, the lines are drawn upstream.
    free = leaving + arriving == 1
    if np.count_nonzero(arriving[free]) > np.count_nonzero(leaving[free]):
        leaving, arriving = arriving, leaving
    return (leaving == 0) & (arriving > 0), (leaving == 0) != (arriving == 0)


def _near(index: LineIndex, nodes: Ints, loose: Ints) -> _Near:
    points = index.lines.ends.reshape(-1, 2)
    nearby = index.nearest(points[loose], _CONSIDERED, NEAR_METRES)
    point, rank = np.nonzero(nearby.rows != NONE)
    others = (nodes[nearby.rows[point, rank]] != loose[point, None]).all(axis=1)
    point, rank = point[others], rank[others]
    node, row, share = loose[point], nearby.rows[point, rank], nearby.shares[point, rank]
    end = nodes[row, (share > 0.5).astype(int)]
    to_end = index.lines.metres_apart(points[node], points[end])
    return _Near(node, row, nearby.metres[point, rank], share, end, to_end)


@kernel
def _look_up(bits: Array, table: Ints, firsts: Ints) -> None:
    for row in range(len(bits)):
        mixed = np.uint64(0)
        for column in range(bits.shape[1]):
            mixed = (mixed ^ bits[row, column]) * _MIXER
            mixed ^= mixed >> np.uint64(32)
        slot = np.int64((mixed * _MIXER) >> np.uint64(32)) & (len(table) - 1)
        while table[slot] != NONE:
            equal = True
            for column in range(bits.shape[1]):
                equal &= bits[row, column] == bits[table[slot], column]
            if equal:
                break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] == NONE:
            table[slot] = row
        firsts[row] = table[slot]
