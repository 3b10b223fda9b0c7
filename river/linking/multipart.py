"""Rows whose line is in parts: one with a stray part far off, or a whole dissolved river."""

from typing import NamedTuple

import numpy as np

from ...engine.arrays import Array, Flags, Floats, Ints
from ..geometry.lines import Lines
from ..geometry.nearest import LineIndex
from ..graph import NONE, as_rows
from .junctions import NEAR_METRES, TOUCHING_METRES

_CONSIDERED = 8
_MOST_STRAYS = 5  # at each end of a line


class _Parts(NamedTuple):
    """The parts of the rows that have several, in order."""

    lines: Lines
    rows: Ints
    is_first: Flags
    gaps: Floats  # metres from the part before, or 0
    totals: Floats  # metres of the whole row
    meets: Flags  # (parts, 2): whether each end meets another row's line


def rows_in_parts(lines: Lines) -> Ints:
    return as_rows(
        np.unique(np.searchsorted(lines.starts, np.flatnonzero(lines.jumps), "right") - 1)
    )


def without_strays(lines: Lines) -> tuple[Lines, Ints]:
    """Drops each outer part that lies apart and touches nothing. Also the rows that had one."""
    changed = np.zeros(0, np.int32)
    index = LineIndex(lines) if lines.jumps.any() else None
    for _ in range(_MOST_STRAYS):
        if index is None or not lines.jumps.any():
            break
        parts = _parts(lines, index)
        metres, is_last = parts.lines.metres, np.roll(parts.is_first, -1)
        gaps = np.where(is_last, parts.gaps, np.roll(parts.gaps, -1))
        # Where the rest already ends on another line, that end is the real one.
        complete = np.where(is_last, np.roll(parts.meets[:, 1], 1), np.roll(parts.meets[:, 0], -1))
        stray = (parts.is_first | is_last) & ~parts.meets.any(axis=1)
        is_far = gaps > parts.totals
        is_rest_joined = np.bincount(parts.rows, parts.meets.any(axis=1))[parts.rows] > 0
        stray &= (is_far & (is_rest_joined | (metres < parts.totals / 2))) | (
            complete & (gaps > np.maximum(metres, NEAR_METRES))
        )
        if not stray.any():
            break
        changed = np.union1d(changed, parts.rows[stray])
        in_parts = np.zeros(len(lines), bool)
        in_parts[parts.rows] = True
        kept = np.ones(len(lines.vertices), bool)
        kept[np.repeat(in_parts, np.diff(lines.starts))] = np.repeat(
            ~stray, np.diff(parts.lines.starts)
        )
        lines = lines.keeping(kept)
    return lines, changed


def dissolved_rows(index: LineIndex) -> Ints:
    """The rows that are several streams: their parts branch, or are scattered over the network."""
    if not index.lines.jumps.any():
        return np.zeros(0, np.int32)
    parts = _parts(index.lines, index)
    metres = parts.lines.metres
    is_long = metres > NEAR_METRES
    nearby = LineIndex(parts.lines, is_long).nearest(
        _ends(parts.lines), _CONSIDERED, TOUCHING_METRES
    )
    part = np.arange(len(nearby.rows))[:, None] // 2
    sibling = (nearby.rows != NONE) & (nearby.rows != part) & is_long[part]
    sibling &= parts.rows[nearby.rows] == parts.rows[part]
    from_end = np.minimum(nearby.shares, 1 - nearby.shares) * metres[nearby.rows]
    forks = (sibling.sum(axis=1) > 1) | (sibling & (from_end > NEAR_METRES)).any(axis=1)

    def by_row(values: Array) -> Array:
        return np.bincount(parts.rows, values)[parts.rows]

    beside_gap = (parts.gaps > NEAR_METRES) & (parts.meets[:, 0] | np.roll(parts.meets[:, 1], 1))
    scattered = (by_row(beside_gap) > 0) & (by_row(parts.gaps) > parts.totals / 2)
    return as_rows(np.unique(parts.rows[scattered | forks.reshape(-1, 2).any(axis=1)]))


def _ends(lines: Lines) -> Floats:
    return lines.ends.reshape(-1, 2)


def _parts(lines: Lines, index: LineIndex) -> _Parts:
    rows = rows_in_parts(lines)
    whole = lines.take(rows)
    firsts = np.union1d(whole.starts[:-1], np.flatnonzero(whole.jumps))
    parts = Lines(
        whole.vertices,
        np.r_[firsts, len(whole.vertices)],
        np.zeros_like(whole.jumps),
        np.full((len(firsts), 2), np.nan),
        lines.crs,
    )
    is_first = ~whole.jumps[firsts]
    rows = rows[np.cumsum(is_first) - 1]
    gaps = lines.metres_apart(np.roll(parts.ends[:, 1], 1, axis=0), parts.ends[:, 0]) * ~is_first
    nearby = index.nearest(_ends(parts), _CONSIDERED, NEAR_METRES).rows
    meets = ((nearby != NONE) & (nearby != np.repeat(rows, 2)[:, None])).any(axis=1)
    return _Parts(parts, rows, is_first, gaps, lines.metres[rows], meets.reshape(-1, 2))
