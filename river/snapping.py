"""Putting points on the river: on the nearest line, at the nearest place along it."""

import enum
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..engine.arrays import Array, Flags, Floats, Ints
from .geometry.nearest import LineIndex
from .graph import NONE
from .network import RiverNetwork

_CONSIDERED = 4
_EQUALLY_NEAR_METRES = 0.01
_ON_CONFLUENCE_METRES = 1.0
# Another river is about as near if it is no more than this much further, or a quarter further.
_ABOUT_AS_NEAR_METRES, _ABOUT_AS_NEAR_RATIO = 5.0, 1.25


class Note(enum.IntEnum):
    CLEAR = 0
    CONFLUENCE = 1
    TWO_RIVERS = 2
    TOO_FAR = 3
    NO_COORDINATES = 4


@dataclass(frozen=True)
class Snapped:
    """Each array has a value for each point."""

    rows: Ints  # its segment, or `NONE`
    places: Floats  # from 0 at the segment's top to 1 at its foot, or NaN
    metres: Floats  # to the line, even if that is too far; NaN with no coordinates
    notes: Array  # of `Note`
    rivals: Ints  # the other segment, where the note is `TWO_RIVERS`
    by_key: Flags  # whether its stream's key ruled out a line that is about as near


# From the rows of the lines about as near to each point, or `NONE`, to how many keys each shares.
SharedKeys = Callable[[Ints], Array]


def snap(
    network: RiverNetwork,
    index: LineIndex,
    points: Floats,
    within: float,
    shared_keys: SharedKeys | None = None,
) -> Snapped:
    """`points` is (points, 2), in the lines' coordinates, and `within` is in metres.

    Of lines that are about as near, those that share most keys with the point are preferred. Of
    those that are equally near, as at a confluence, the one with most river upstream is taken.
    """
    nearby, each = index.nearest(points, _CONSIDERED), np.arange(len(points))
    found, least = nearby.rows != NONE, nearby.metres[:, :1]
    candidates = network.same_as[nearby.rows]
    close = np.maximum(least + _ABOUT_AS_NEAR_METRES, least * _ABOUT_AS_NEAR_RATIO)
    contenders = preferred = found & (nearby.metres <= close)
    if shared_keys and contenders[:, 1].any():
        in_reach = contenders & (nearby.metres <= within)
        shared = shared_keys(np.where(in_reach, nearby.rows, NONE))
        preferred = contenders & (shared == shared.max(axis=1, keepdims=True))
    nearest = np.where(preferred, nearby.metres, np.inf).min(axis=1, keepdims=True)
    tied = preferred & (nearby.metres <= nearest + _EQUALLY_NEAR_METRES)
    choice = np.where(tied, np.nan_to_num(network.upstream_km)[candidates], -1).argmax(axis=1)
    rows, metres = candidates[each, choice], nearby.metres[each, choice]
    shares = nearby.shares[each, choice]
    places = np.where(network.drawn_upstream[nearby.rows[each, choice]], 1 - shares, shares)

    others = found & (candidates != rows[:, None])
    # The next line up or down the same river is no rival, unless it joins or is joined part-way.
    above = (network.next_down[candidates] == rows[:, None]) & (network.joins_at[candidates] == 0)
    below = (candidates == network.next_down[rows, None]) & (network.joins_at[rows, None] == 0)
    rival = others & ~above & ~below & preferred
    meeting = others & (nearby.metres <= least + _ON_CONFLUENCE_METRES)
    at_end = np.minimum(shares, 1 - shares) * index.lines.metres[rows] <= _ON_CONFLUENCE_METRES

    notes = np.select(
        [~found[:, 0], metres > within, at_end & (meeting.sum(axis=1) > 1), rival.any(axis=1)],
        [Note.NO_COORDINATES, Note.TOO_FAR, Note.CONFLUENCE, Note.TWO_RIVERS],
        Note.CLEAR,
    )
    placed = notes < Note.TOO_FAR
    return Snapped(
        np.where(placed, rows, NONE),
        np.where(placed, places, np.nan),
        np.where(found[:, 0], metres, np.nan),
        notes,
        np.where(notes == Note.TWO_RIVERS, candidates[each, rival.argmax(axis=1)], NONE),
        placed & (preferred != contenders).any(axis=1),
    )


def nearest_segments(
    index: LineIndex, points: Floats, within: float, upstream_km: Floats | None
) -> tuple[Ints, Floats]:
    """Only the segment that `snap` would choose, or `NONE`, and the metres to it, or NaN."""
    nearby = index.nearest(points, _CONSIDERED, within, along=False)
    rows, metres = nearby.rows[:, 0], nearby.metres[:, 0]
    tied = nearby.metres < nearby.metres[:, :1] + _EQUALLY_NEAR_METRES
    if upstream_km is not None and tied[:, 1].any():
        choice = np.where(tied, np.nan_to_num(upstream_km[nearby.rows]), -1).argmax(axis=1)
        rows = nearby.rows[np.arange(len(rows)), choice]
    return rows, np.where(rows == NONE, np.nan, metres)
