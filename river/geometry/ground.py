"""How far a step in a map's coordinates is on the ground, whatever the coordinate system.

Lengths and distances come from the map's scale on a grid, so nothing is reprojected to be measured.
"""

import functools
from typing import NamedTuple

import numpy as np
import pyproj

from ...engine.arrays import Floats
from ...engine.runtime.kernels import subkernel

_CELL_METRES = 10_000
_MOST_CELLS = 400
_EARTH_RADIUS = 6_371_000


class Ground(NamedTuple):
    """A step (dx, dy) is the root of `xx dx² + 2 xy dx dy + yy dy²` metres long.

    The three factors change slowly across a map, so they are worked out on a grid. That is as
    good as the geodesic between each pair of vertices, to about one part in a million for a
    country, and fifty times as quick.
    """

    factors: Floats  # (columns, rows, 3): xx, xy and yy
    west: float
    south: float
    cell_width: float
    cell_height: float
    full_circle: float  # the width of the world in degrees, or infinity for a projected map


def ground_of(crs: str | None, bounds: tuple[float, float, float, float]) -> Ground:
    """For a map's west, south, east and north. With no `crs`, its units are taken for metres."""
    system = pyproj.CRS(crs) if crs else None
    unit = system.axis_info[0].unit_conversion_factor if system and system.axis_info else 1.0
    geod = system.get_geod() if system else None
    if system is None or geod is None:
        return Ground(np.tile([unit**2, 0, unit**2], (2, 2, 1)), 0.0, 0.0, 1.0, 1.0, np.inf)

    step = 10 / (unit * _EARTH_RADIUS if system.is_geographic else unit)  # about ten metres
    west, south, east, north = bounds
    axes = []
    for low, high in ((west, east), (south, north)):
        cells = min(int((high - low) / step * 10 / _CELL_METRES) + 1, _MOST_CELLS)
        axes.append(np.linspace(low, max(high, low + step), cells + 1))
    x, y = np.meshgrid(*axes, indexing="ij")
    to_degrees = _to_degrees(crs).transform

    def squared(dx: float, dy: float) -> Floats:
        ends = *to_degrees(x - dx, y - dy), *to_degrees(x + dx, y + dy)
        return np.asarray((geod.inv(*ends)[2] / (2 * step)) ** 2)

    xx, yy = squared(step, 0), squared(0, step)
    factors = np.stack([xx, (squared(step, step) - xx - yy) / 2, yy], axis=-1)
    # The corners of a wide map may be off the edge of the world.
    known = np.isfinite(factors).all(axis=-1)
    factors[~known] = np.median(factors[known], axis=0) if known.any() else np.nan
    width, height = (float(axis[1] - axis[0]) for axis in axes)
    circle = 2 * np.pi / unit if system.is_geographic else np.inf
    return Ground(factors, float(west), float(south), width, height, circle)


@functools.lru_cache(16)
def _to_degrees(crs: str) -> pyproj.Transformer:
    """Kept, since making one takes longer than measuring a small network."""
    system = pyproj.CRS(crs)
    degrees = pyproj.crs.GeographicCRS(datum=system.geodetic_crs.datum)  # type: ignore[union-attr]
    return pyproj.Transformer.from_crs(system.to_2d(), degrees, always_xy=True)


@subkernel
def factors_at(ground: Ground, x: float, y: float) -> tuple[float, float, float]:
    grid = ground.factors
    across = min(max((x - ground.west) / ground.cell_width, 0.0), grid.shape[0] - 1.000001)
    up = min(max((y - ground.south) / ground.cell_height, 0.0), grid.shape[1] - 1.000001)
    column, row = int(across), int(up)
    xx = xy = yy = 0.0
    for right in range(2):
        for above in range(2):
            weight = abs(1 - right - (across - column)) * abs(1 - above - (up - row))
            xx += weight * grid[column + right, row + above, 0]
            xy += weight * grid[column + right, row + above, 1]
            yy += weight * grid[column + right, row + above, 2]
    return xx, xy, yy


@subkernel
def metres_between(ground: Ground, x: float, y: float, to_x: float, to_y: float) -> float:
    dx, dy = to_x - x, to_y - y
    if abs(dx) > ground.full_circle / 2:  # across the 180th meridian
        dx = np.sign(dx) * (abs(dx) - ground.full_circle)
    xx, xy, yy = factors_at(ground, x + dx / 2, y + dy / 2)
    return np.sqrt(xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy)  # type: ignore[no-any-return]
