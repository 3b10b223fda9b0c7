"""A layer's lines as one array of vertices, a tenth of the size of as many shapely objects."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from shapely import GeometryType

from ...engine.arrays import Array, Flags, Floats, Ints
from ...engine.errors import InvalidInput
from ...engine.runtime.kernels import kernel, subkernel
from ...engine.runtime.threads import parallel_map, spans
from ..graph import as_rows
from .ground import Ground, ground_of, metres_between
from .parts import in_order_drawn, lines_within

BATCH = 65_536
_LOWEST_LAND = -500  # metres. Anything lower is a code for an unknown height.
_LINE_TYPES = (GeometryType.LINESTRING, GeometryType.MULTILINESTRING, GeometryType.POINT)


@dataclass(frozen=True)
class Lines:
    """Row `r` is `vertices[starts[r]:starts[r + 1]]`, which may be one point or none.

    A share of a line is a distance along it as drawn, from 0 at its first vertex to 1 at its last.
    """

    vertices: Floats  # (vertices, 2), in the units of `crs`
    starts: Array
    jumps: Flags  # for each vertex, whether it begins a further part of its line
    end_heights: Floats  # (rows, 2): of the first and last vertex, or NaN
    crs: str | None

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def drawn(self) -> Flags:
        return np.asarray(np.diff(self.starts) > 0)

    @cached_property
    def ends(self) -> Floats:
        """(rows, 2, 2): the first and last vertex, or NaN."""
        ends = np.full((len(self), 2, 2), np.nan)
        ends[self.drawn, 0] = self.vertices[self.starts[:-1][self.drawn]]
        ends[self.drawn, 1] = self.vertices[self.starts[1:][self.drawn] - 1]
        return ends

    @cached_property
    def boxes(self) -> Floats:
        """(rows, 4): west, south, east and north. A row with no line has an inside-out box."""
        boxes = np.empty((len(self), 4))
        _find_boxes(self.vertices, self.starts, boxes)
        return boxes

    @cached_property
    def bounds(self) -> tuple[float, float, float, float]:
        west, south, east, north = self.boxes.T
        return float(west.min()), float(south.min()), float(east.max()), float(north.max())

    @cached_property
    def ground(self) -> Ground:
        ground = ground_of(self.crs, self.bounds)
        beyond_poles = max(-self.bounds[1], self.bounds[3]) > ground.full_circle / 4
        if beyond_poles or np.isnan(ground.factors).any():
            raise InvalidInput(
                "The lines' coordinates are not possible in the coordinate system that their file "
                "names. Assign the right one in a GIS."
            )
        return ground

    @cached_property
    def metres(self) -> Floats:
        """The length of each on the ground, ignoring heights, or NaN."""
        metres, ground = np.empty(len(self)), self.ground

        def measure(span: slice) -> None:
            _measure(ground, self.vertices, self.jumps, self.starts[span.start :], metres[span])

        parallel_map(measure, spans(len(self), BATCH))
        return np.where(self.drawn, metres, np.nan)

    @cached_property
    def falls(self) -> Floats:
        """How much lower each line's last vertex is than its first, or NaN."""
        return np.asarray(self.end_heights[:, 0] - self.end_heights[:, 1])

    def take(self, rows: Ints) -> "Lines":
        sizes = self.starts[rows + 1] - self.starts[rows]
        starts = np.r_[0, np.cumsum(sizes)]
        chosen = np.repeat(self.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
        heights = self.end_heights[rows]
        return Lines(self.vertices[chosen], starts, self.jumps[chosen], heights, self.crs)

    def keeping(self, kept: Flags) -> "Lines":
        """With only the `kept` vertices, which are whole parts."""
        starts, jumps = np.r_[0, np.cumsum(kept)][self.starts], self.jumps[kept]
        jumps[starts[:-1][np.diff(starts) > 0]] = False
        ends = np.column_stack([self.starts[:-1], self.starts[1:] - 1])
        heights = np.where(kept.take(ends, mode="clip"), self.end_heights, np.nan)
        return Lines(self.vertices[kept], starts, jumps, heights, self.crs)

    def geometries(self) -> Array:
        """As shapely's points and lines, or None."""
        sizes = np.diff(self.starts)
        shapes = np.full(len(self), None, object)
        shapes[sizes == 1] = shapely.points(self.ends[sizes == 1, 0])
        owners = np.repeat(np.arange(len(self)), sizes)
        in_line = sizes[owners] > 1
        begins = (self.jumps | (np.diff(owners, prepend=-1) > 0))[in_line]
        if begins.any():
            parts = shapely.linestrings(self.vertices[in_line], indices=np.cumsum(begins) - 1)
            shapely.multilinestrings(parts, indices=owners[in_line][begins], out=shapes)
        return shapes

    def points_at(self, rows: Ints, shares: Floats) -> Floats:
        """(points, 2). It is quickest with the points of each line together, and in order."""
        points = np.full((len(rows), 2), np.nan)
        along = shares * self.metres[rows]
        _walk(self.ground, self.vertices, self.jumps, self.starts, as_rows(rows), along, points)
        return points

    def metres_apart(self, points: Floats, others: Floats) -> Floats:
        """Between pairs of nearby points, each (points, 2)."""
        metres = np.empty(len(points))
        _apart(self.ground, np.ascontiguousarray(points), np.ascontiguousarray(others), metres)
        return metres


class Part(NamedTuple):
    """Some rows of `Lines`."""

    vertices: Floats
    sizes: Array
    jumps: Flags
    end_heights: Floats


def lines_of(parts: Iterable[Part], crs: str | None) -> Lines:
    vertices, others = bytearray(), []  # which grows in place, so that they are held only once
    for part in parts:
        vertices += part.vertices.data.cast("B") if len(part.vertices) else b""
        others.append(part[1:])
    sizes, jumps, heights = map(np.concatenate, zip(*others, strict=True))
    starts = np.r_[0, np.cumsum(sizes)]
    return Lines(np.frombuffer(vertices).reshape(-1, 2), starts, jumps, heights, crs)


def plain_part(coordinates: Floats, sizes: Array) -> Part:
    """From lines in one piece each, with `sizes` vertices."""
    return _part(coordinates, sizes, np.zeros(len(coordinates), bool))


def shapely_part(geometries: Array) -> Part:
    """One that is no line and no point counts as missing."""
    geometries = geometries.copy()
    for row in np.flatnonzero(shapely.get_type_id(geometries) == GeometryType.GEOMETRYCOLLECTION):
        geometries[row] = lines_within(geometries[row])
    geometries[~np.isin(shapely.get_type_id(geometries), _LINE_TYPES)] = None
    several = np.flatnonzero(shapely.get_num_geometries(geometries) > 1)
    for directed in (True, False):  # parts that touch are one line, in whatever order they come
        merged = shapely.line_merge(geometries[several], directed=directed)
        whole = shapely.get_num_geometries(merged) == 1
        geometries[several[whole]], several = merged[whole], several[~whole]
    for row in several:
        geometries[row] = in_order_drawn(geometries[row])

    has_heights = bool(shapely.has_z(geometries).any())
    coordinates, owners = shapely.get_coordinates(
        geometries, include_z=has_heights, return_index=True
    )
    if not np.isfinite(coordinates[:, :2]).all():
        geometries[owners[~np.isfinite(coordinates[:, :2]).all(axis=1)]] = None
        return shapely_part(geometries)
    sizes = np.bincount(owners, minlength=len(geometries))
    starts = np.cumsum(sizes) - sizes

    jumps = np.zeros(len(coordinates), bool)
    part_sizes = shapely.get_num_coordinates(shapely.get_parts(geometries[several]))
    in_parts = np.flatnonzero(np.isin(owners, several))
    jumps[in_parts[np.cumsum(part_sizes) - part_sizes]] = True
    jumps[starts[several]] = False
    return _part(coordinates, sizes, jumps)


def _part(coordinates: Floats, sizes: Array, jumps: Flags) -> Part:
    heights = np.full((len(sizes), 2), np.nan)
    if coordinates.shape[1] > 2:
        drawn, starts = sizes > 0, np.cumsum(sizes) - sizes
        heights[drawn] = coordinates[np.column_stack([starts, starts + sizes - 1])[drawn], 2]
        heights[heights < _LOWEST_LAND] = np.nan
    return Part(np.ascontiguousarray(coordinates[:, :2]), sizes, jumps, heights)


@subkernel
def step_metres(ground: Ground, vertices: Floats, jumps: Flags, to: int) -> float:
    """From the vertex before."""
    if jumps[to]:
        return 0.0
    x, y = vertices[to - 1, 0], vertices[to - 1, 1]
    return metres_between(ground, x, y, vertices[to, 0], vertices[to, 1])


@kernel
def _find_boxes(vertices: Floats, starts: Array, boxes: Floats) -> None:
    for row in range(len(boxes)):
        for axis in range(2):
            low, high = np.inf, -np.inf
            for vertex in range(starts[row], starts[row + 1]):
                low, high = min(low, vertices[vertex, axis]), max(high, vertices[vertex, axis])
            boxes[row, axis], boxes[row, axis + 2] = low, high


@kernel
def _measure(ground: Ground, vertices: Floats, jumps: Flags, starts: Array, metres: Floats) -> None:
    for row in range(len(metres)):
        total = 0.0
        for vertex in range(starts[row] + 1, starts[row + 1]):
            total += step_metres(ground, vertices, jumps, vertex)
        metres[row] = total


@kernel
def _apart(ground: Ground, points: Floats, others: Floats, metres: Floats) -> None:
    for pair in range(len(metres)):
        x, y, to_x, to_y = points[pair, 0], points[pair, 1], others[pair, 0], others[pair, 1]
        known = not np.isnan(x + y + to_x + to_y)
        metres[pair] = metres_between(ground, x, y, to_x, to_y) if known else np.nan


@kernel
def _walk(
    ground: Ground,
    vertices: Floats,
    jumps: Flags,
    starts: Array,
    rows: Ints,
    along: Floats,
    points: Floats,
) -> None:
    vertex, walked, step = 0, 0.0, 0.0  # `step` is the length of the one that ends at `vertex`
    for point, row in enumerate(rows):
        if starts[row] == starts[row + 1]:
            continue
        if point == 0 or row != rows[point - 1] or along[point] < along[point - 1]:
            vertex, walked, step = starts[row], 0.0, 0.0
        while walked < along[point] and vertex + 1 < starts[row + 1]:
            vertex += 1
            step = step_metres(ground, vertices, jumps, vertex)
            walked += step
        back = max(walked - along[point], 0.0) / step if step > 0 else 0.0
        before = max(vertex - 1, starts[row])
        for axis in range(2):
            here = vertices[vertex, axis]
            points[point, axis] = here + back * (vertices[before, axis] - here)
