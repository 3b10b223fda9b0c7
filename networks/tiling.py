"""Which of a network's lines a map tile shows, and where. The largest rivers come first.

Each zoom has one least size, set by its fullest tile, so that a river does not stop at an edge.
"""

import numpy as np
import pyproj

from ..engine.arrays import Array, Floats, Ints
from ..engine.runtime.kernels import kernel
from ..gis.vector_tiles import EXTENT, MARGIN, Lattice, Shapes, drawn
from ..river.geometry.nearest import BRANCHES, LineIndex

# Elver's name for stream order, then those of NHDPlus, 3DHP, HydroRIVERS, TauDEM and others.
ORDER_COLUMNS = ("strahler", "StreamOrde", "streamorder", "ORD_STRA", "strmOrder", "stream_order")
_SAMPLE = 100_000  # lines, by which the fullest tile is judged
_NODES = 33  # along each side of a lattice. Between them, a projection is straight to a unit.
_HEADROOM = 0.8  # large rivers lie together, more than the sample shows
_MOST_ZOOM = 24
_MOST_LATITUDE = 85.0511287798


class Tiler:
    def __init__(self, index: LineIndex, sizes: Floats | None) -> None:
        """`sizes` ranks the lines, such as by the river upstream. Else their extents do."""
        self._lines, self._tree = lines, tree = index.lines, index.tree
        random, system = np.random.default_rng(0), pyproj.CRS(lines.crs).to_2d()
        self._is_geographic = system.is_geographic
        to_degrees = pyproj.Transformer.from_crs(system, "EPSG:4326", always_xy=True)
        self._to_degrees = to_degrees.transform
        self._from_degrees = pyproj.Transformer.from_crs(
            "EPSG:4326", system, always_xy=True
        ).transform
        west, south, east, north = to_degrees.transform_bounds(*lines.bounds, densify_pts=64)
        self.bounds = west, south, east + 360 * (east < west), north  # east may pass 180

        # Equal sizes, such as stream orders, are parted by chance, the same in every tile.
        if sizes is None:
            known = np.hypot(
                *(tree.boxes[: len(tree.rows), 2:] - tree.boxes[: len(tree.rows), :2]).T
            )
        else:
            known = np.nan_to_num(sizes[tree.rows]).clip(0)
        self._sizes = np.empty(len(tree.boxes), np.float32)  # the largest under each box
        leaves = self._sizes[: len(known)]
        leaves[:] = (known + 1e-6) * (1 + random.random(len(known), np.float32) / 100)
        for lower, start, end in zip(tree.levels, tree.levels[1:], tree.levels[2:], strict=False):
            firsts = np.arange(0, start - lower, BRANCHES)
            self._sizes[start:end] = np.maximum.reduceat(self._sizes[lower:start], firsts)

        sample = slice(0, len(leaves), len(leaves) // _SAMPLE + 1)
        self._sampled_sizes = np.sort(self._sizes[sample])[::-1]
        self._world = np.column_stack(_on_world(*self._to_degrees(*tree.boxes[sample, :2].T)))
        self._fullest: dict[int, float] = {}

    @property
    def nbytes(self) -> int:
        return self._sizes.nbytes + self._sampled_sizes.nbytes + self._world.nbytes

    def zoom_of_all(self, most: int) -> int:
        """The first zoom at which tiles of `most` lines show every one."""
        return next((z for z in range(_MOST_ZOOM) if not self._least(z, most)), _MOST_ZOOM)

    def shapes(self, z: int, x: int, y: int, most: int) -> Shapes:
        """Up to `most` lines of a tile, the largest first."""
        tree, found, lines = self._tree, np.empty(len(self._tree.rows), np.int32), self._lines
        if (box := self._box(z, x, y)) is not None:
            stack = np.empty((len(tree.levels) * BRANCHES, 2), np.int64)
            least = self._least(z, most)
            found = found[: _search(tree.boxes, tree.levels, self._sizes, box, least, stack, found)]
        if box is None or not len(found):
            return Shapes(found[:0], found[:0], found[:0])
        found = found[np.argsort(-self._sizes[found])[:most]]
        lattice = self._lattice(tree.boxes[found], z, x, y)
        return drawn(tree.rows[found], lines.vertices, lines.starts, lines.jumps, lattice)

    def _least(self, z: int, most: int) -> float:
        """The least size that shows at a zoom."""
        if z not in self._fullest:
            tiles = np.nan_to_num(self._world % 1 * 2**z).astype(np.int64)
            counts = np.unique(tiles[:, 0] << 32 | tiles[:, 1], return_counts=True)[1]
            self._fullest[z] = counts.max() / len(tiles)
        share = _HEADROOM * most / (self._fullest[z] * len(self._tree.rows))
        return float(self._sampled_sizes[int(share * len(self._world))]) if share < 1 else 0.0

    def _box(self, z: int, x: int, y: int) -> Floats | None:
        """The part of the tile that the lines may reach, in their own coordinates."""
        ends = np.array([-MARGIN / EXTENT, 1 + MARGIN / EXTENT])
        lons = (x + ends) / 2**z * 360 - 180
        lats = np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * (y + ends[::-1]) / 2**z))))
        west, south, east, north = np.add(self.bounds, [-1e-3, -1e-3, 1e-3, 1e-3])
        lons += 360 * (lons[1] < west and lons[0] + 360 < east)
        if lons[1] < west or lons[0] > east or lats[1] < south or lats[0] > north:
            return None
        low, high = np.clip(np.column_stack([lons, lats]), (west, south), (east, north))
        sides = np.linspace(low, high, 9).T
        lon, lat = np.meshgrid(sides[0], sides[1])
        corners = np.array(self._from_degrees(lon, lat)).reshape(2, -1)
        if not (corners := corners[:, np.isfinite(corners).all(axis=0)]).size:
            return None
        low, high = corners.min(axis=1), corners.max(axis=1)
        return np.concatenate([low - (high - low) / 100, high + (high - low) / 100])

    def _lattice(self, boxes: Floats, z: int, x: int, y: int) -> Lattice:
        low = boxes[:, :2].min(axis=0)
        cell = np.maximum(boxes[:, 2:].max(axis=0) - low, 1e-6) / (_NODES - 1)
        nodes = low + np.moveaxis(np.indices((_NODES, _NODES)), 0, -1) * cell
        across, down = _on_world(*self._to_degrees(nodes[..., 0], nodes[..., 1]))
        middle = across[_NODES // 2, _NODES // 2]
        if not self._is_geographic:  # keeps a river whole across the 180th meridian
            across -= np.round(across - middle)
        across -= np.round(middle - (x + 0.5) / 2**z)
        units = (np.stack([across, down], axis=-1) * 2**z - (x, y)) * EXTENT
        return Lattice(units, *low, *cell)


def _on_world(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """Web Mercator, from 0 to 1 eastward and southward."""
    radians = np.radians(np.clip(lat, -_MOST_LATITUDE, _MOST_LATITUDE))
    return np.where(np.isfinite(lon), lon, np.nan) / 360 + 0.5, 0.5 - np.arcsinh(
        np.tan(radians)
    ) / 2 / np.pi


@kernel
def _search(
    boxes: Floats, levels: Array, sizes: Array, box: Floats, least: float, stack: Array, found: Ints
) -> int:
    """List the lines that touch `box` and are large enough, by their places in the tree."""
    stack[0, 0], stack[0, 1] = len(levels) - 2, 0
    waiting, count = 1, 0
    while waiting:
        waiting -= 1
        level, position = stack[waiting, 0], stack[waiting, 1]
        at = levels[level] + position
        is_apart = boxes[at, 0] > box[2] or boxes[at, 2] < box[0]
        if sizes[at] < least or is_apart or boxes[at, 1] > box[3] or boxes[at, 3] < box[1]:
            continue
        if level == 0:
            found[count], count = position, count + 1
            continue
        end = min((position + 1) * BRANCHES, levels[level] - levels[level - 1])
        for child in range(position * BRANCHES, end):
            stack[waiting, 0], stack[waiting, 1] = level - 1, child
            waiting += 1
    return count
