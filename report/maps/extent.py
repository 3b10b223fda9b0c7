"""The ground that a map covers, and the scale of its coordinates."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyproj

from ...engine.arrays import Floats
from ...engine.errors import InvalidInput
from .scored import Marks

_METRES_PER_DEGREE = 111_195
_WIDEST_SCALED_DEGREES = 15  # across a continent, no one scale holds


class MapUnits(NamedTuple):
    aspect: float  # of a unit of y to a unit of x
    metres: float | None  # in a unit of x, if that is known


@dataclass(frozen=True)
class Extent:
    low: Floats  # the corners
    high: Floats
    units: MapUnits
    crs: str | None
    wraps: bool  # over the 180th meridian, and so has degrees east from 0 to 360
    cell: tuple[float, float] | None  # the size of one, if the rows are a grid's
    noun: str  # what a row is

    def placed(self, vertices: Floats) -> Floats:
        return np.column_stack([vertices[:, 0] % 360, vertices[:, 1]]) if self.wraps else vertices


@dataclass
class ExtentFinder:
    """Finds a map's extent from a file's rows, a batch at a time."""

    corners: list[Floats] = field(default_factory=list)  # x, y, and x as degrees from 0 to 360
    has_lines: bool = False
    cell: tuple[float, float] | None = None
    crs: str | None = None

    def add(self, marks: Marks) -> None:
        self.has_lines |= bool(marks.joined.any())
        if not len(marks.vertices):
            return
        if not self.corners:
            self.cell, self.crs = marks.cell or _lattice(marks), marks.crs
        places = [*marks.vertices.T, marks.vertices[:, 0] % 360]
        self.corners += [np.array([end(axis) for axis in places]) for end in (np.min, np.max)]

    def extent(self, file: str) -> Extent:
        if not self.corners:
            raise InvalidInput(f"No row of {file} has a position, so there is nothing to map.")
        crs = pyproj.CRS(self.crs) if self.crs else None
        usual, _, wrapped = np.ptp(self.corners, axis=0)
        wraps = bool(crs and crs.is_geographic and wrapped < usual - 90)
        low, high = (end(self.corners, axis=0)[[2 if wraps else 0, 1]] for end in (np.min, np.max))
        noun = "segments" if self.has_lines else "cells" if self.cell else "points"
        return Extent(low, high, _map_units(crs, low[1], high[1]), self.crs, wraps, self.cell, noun)


def _map_units(crs: pyproj.CRS | None, south: float, north: float) -> MapUnits:
    if crs and crs.is_geographic:
        squeeze = math.cos(math.radians((south + north) / 2))
        local = north - south < _WIDEST_SCALED_DEGREES
        return MapUnits(1 / squeeze, _METRES_PER_DEGREE * squeeze if local else None)
    if not (crs and crs.is_projected) or "Pseudo-Mercator" in crs.name:
        return MapUnits(1.0, None)  # Mercator's metres are true only at the equator
    return MapUnits(1.0, crs.axis_info[0].unit_conversion_factor)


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
