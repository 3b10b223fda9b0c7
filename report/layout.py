"""From a scored file to what a map draws: the shapes themselves, or pixels that average them.

Pixels keep the memory and the picture of one size, however large the network. They are also the
honest choice, as overlapping lines would show only the one drawn last.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyproj

from ..engine.arrays import Array, Floats
from ..engine.errors import InvalidInput
from ..gis.source import name_of
from .scored import Marks, Scored

_MOST_SHAPES = 30_000
_PIXELS = 1_100  # along the longer side
_STEPS_AT_ONCE = 4_000_000
_METRES_PER_DEGREE = 111_195
_WIDEST_SCALED_DEGREES = 15  # across a continent, no one scale holds


class Ground(NamedTuple):
    aspect: float  # of a unit of y to a unit of x
    metres: float | None  # in a unit of x, if that is known


@dataclass(frozen=True)
class Layout:
    low: Floats  # the corners
    high: Floats
    ground: Ground
    noun: str  # what a row is
    counts: Counter[str]  # of all rows, and of those outside the training range
    values: dict[str, Floats]  # for each row of `shapes` or, without those, images
    shapes: Marks | None
    averaged: bool = False


@dataclass
class _Survey:
    """What one reading of the file finds."""

    counts: Counter[str] = field(default_factory=Counter)
    corners: list[Floats] = field(default_factory=list)  # x, y, and x as degrees from 0 to 360
    kept: list[Marks] = field(default_factory=list)  # while there are few enough to draw
    has_lines: bool = False
    cell: tuple[float, float] | None = None
    crs: str | None = None

    def add(self, marks: Marks) -> None:
        self.counts["all"] += len(marks.values["prediction"])
        self.counts["outside"] += int(np.sum(marks.values.get("outside", 0)))
        self.kept = [*self.kept, marks] if self.counts["all"] <= _MOST_SHAPES else []
        self.has_lines |= bool(marks.joined.any())
        if not len(marks.vertices):
            return
        if not self.corners:
            self.cell, self.crs = marks.cell or _lattice(marks), marks.crs
        places = np.column_stack([marks.vertices, marks.vertices[:, 0] % 360])
        self.corners += [places.min(axis=0), places.max(axis=0)]


def lay_out(scored: Scored) -> Layout:
    """Reads the file once for its extent and, if it is to be pixels, once more."""
    survey = _Survey()
    for marks in scored.batches():
        survey.add(marks)
    if not survey.corners:
        raise InvalidInput(
            f"No row of {name_of(scored.data)} has a position, so there is nothing to map."
        )
    crs, cell, counts = pyproj.CRS(survey.crs) if survey.crs else None, survey.cell, survey.counts
    # A network that straddles the 180th meridian is drawn in one piece.
    usual, _, wrapped = np.ptp(survey.corners, axis=0)
    wrap = crs and crs.is_geographic and wrapped < usual - 90
    low, high = (end(survey.corners, axis=0)[[2 if wrap else 0, 1]] for end in (np.min, np.max))
    ground = _ground(crs, low[1], high[1])

    def placed(marks: Marks) -> Marks:
        if wrap:
            marks.vertices[:, 0] %= 360
        return marks

    noun = "segments" if survey.has_lines else "cells" if cell else "points"
    if survey.kept and not cell:
        shapes = _together([placed(marks) for marks in survey.kept])
        return Layout(low, high, ground, noun, counts, shapes.values, shapes)
    span = high - low
    if cell:
        low, span = low - np.array(cell) / 2, span + cell
        pixel = np.array(cell) * math.ceil(max(span / cell) / _PIXELS)
    else:
        across = _PIXELS if survey.has_lines else min(_PIXELS, math.sqrt(counts["all"]))
        pixel = np.array([1, 1 / ground.aspect]) * (max(span * (1, ground.aspect)) or 1) / across
    size = np.maximum(np.ceil(span / pixel - 1e-6), 1).astype(np.int64)
    images = _average(map(placed, scored.batches()), low, pixel, size)
    return Layout(low, low + size * pixel, ground, noun, counts, images, None, tuple(pixel) != cell)


def _ground(crs: pyproj.CRS | None, south: float, north: float) -> Ground:
    if crs and crs.is_geographic:
        squeeze = math.cos(math.radians((south + north) / 2))
        local = north - south < _WIDEST_SCALED_DEGREES
        return Ground(1 / squeeze, _METRES_PER_DEGREE * squeeze if local else None)
    if not (crs and crs.is_projected) or "Pseudo-Mercator" in crs.name:
        return Ground(1.0, None)  # Mercator's metres are true only at the equator
    return Ground(1.0, crs.axis_info[0].unit_conversion_factor)


def _lattice(marks: Marks) -> tuple[float, float] | None:
    """The spacing of points that are the centres of a grid's cells."""
    if marks.joined.any():
        return None
    gaps = [np.diff(np.unique(axis)) for axis in marks.vertices.T]
    for gap in gaps:
        if not 0 < len(gap) < len(marks.vertices) / 3:
            return None
        if not np.allclose(gap / gap.min(), np.round(gap / gap.min()), atol=0.01):
            return None
    return float(gaps[0].min()), float(gaps[1].min())


def _together(batches: list[Marks]) -> Marks:
    firsts = np.cumsum([0, *(len(marks.values["prediction"]) for marks in batches)])
    return batches[0]._replace(
        vertices=np.concatenate([marks.vertices for marks in batches]),
        rows=np.concatenate([m.rows + first for m, first in zip(batches, firsts, strict=False)]),
        joined=np.concatenate([marks.joined for marks in batches]),
        values={key: np.concatenate([m.values[key] for m in batches]) for key in batches[0].values},
    )


def _average(
    batches: Iterator[Marks], low: Floats, pixel: Floats, size: Array
) -> dict[str, Floats]:
    """Images from the bottom row up, NaN where nothing lies."""
    totals: dict[str, Floats] = {}
    for marks in batches:
        for places, rows in _along((marks.vertices - low) / pixel, marks):
            x, y = np.clip(places.astype(np.int64), 0, size - 1).T
            index = y * size[0] + x
            for key in marks.values.keys() - {"width"}:
                values = marks.values[key][rows]
                known = np.isfinite(values)
                total, count = totals.setdefault(key, np.zeros((2, size.prod())))
                np.add.at(total, index[known], values[known])
                np.add.at(count, index[known], 1.0)
    with np.errstate(invalid="ignore"):
        return {key: (total / count).reshape(size[::-1]) for key, (total, count) in totals.items()}


def _along(places: Floats, marks: Marks) -> Iterator[tuple[Floats, Array]]:
    """Every vertex, and places at most a pixel apart along the lines, each with its row."""
    moves = np.diff(places, axis=0, append=places[-1:]) * marks.joined[:, None]
    steps = np.abs(moves).max(axis=1, initial=0).astype(np.int64) + 1
    ends = np.searchsorted(steps.cumsum(), np.arange(_STEPS_AT_ONCE, steps.sum(), _STEPS_AT_ONCE))
    for part in np.split(np.arange(len(steps)), ends):
        own = steps[part]
        vertex = np.repeat(part, own)
        taken = np.arange(len(vertex)) - np.repeat(own.cumsum() - own, own)
        yield places[vertex] + moves[vertex] * (taken / steps[vertex])[:, None], marks.rows[vertex]
