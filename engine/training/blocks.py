"""Spatial blocks: neighbouring sites, which cross-validation holds out together."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Array, Floats

_FEWEST_ACROSS, _HALVINGS = 6, 7
_CELLS_ACROSS_A_BLOCK = 8  # sites within about one such cell of each other are a cluster
_FEWEST_BLOCKS = 4
_FINEST = 1 << 20  # blocks across, past which sites are as good as in one spot


def spatial_blocks(xy: Floats) -> list[Array]:
    """Each site's block in ever finer square grids. `xy` is (sites, 2), and NaN gives block -1.

    A cluster of sites that is no wider than the first grid's blocks is never divided. The list is
    empty if the sites are in too few places to be held out by place.
    """
    known = np.isfinite(xy.sum(axis=1))
    if not known.any():
        return []
    shares, across = _in_unit_square(xy[known]), _FEWEST_ACROSS
    while across < _FINEST:
        anchors = _gathered(shares, across)
        sizes = np.unique(_cells(anchors, across), return_counts=True)[1]
        if len(sizes) >= _FEWEST_BLOCKS and 2 * sizes.max() <= len(shares):
            grids = np.full((_HALVINGS, len(xy)), -1)
            for halvings, blocks in enumerate(grids):
                blocks[known] = _cells(anchors, across << halvings)
            return list(grids)
        across *= 2
    return []


def coarsest_usable(regions: Sequence[Array], present: Array, folds: int) -> Array:
    """The largest regions among which the rows `present` can be shared out between folds."""
    wanted = min(folds, max(2, len(present) // 3))
    for labels in regions:
        counts = np.unique(labels[present], return_counts=True)[1]
        if len(counts) >= wanted and 2 * counts.max(initial=0) <= len(present) + 1:
            return labels
    return regions[-1]


def joined(groups: Array, sets: Array) -> Array:
    """For each row, the lowest group that it is tied to through any chain of groups and sets."""
    parent = np.arange(groups.max() + 1)
    while True:
        roots, lowest = parent[groups], np.full(sets.max() + 1, len(parent))
        np.minimum.at(lowest, sets, roots)
        if np.array_equal(lowest[sets], roots):
            return np.asarray(roots)
        np.minimum.at(parent, roots, lowest[sets])
        while not np.array_equal(parent, parent[parent]):
            parent = parent[parent]


def _in_unit_square(xy: Floats) -> Floats:
    """Coordinates from 0 to just under 1, with a step as long on the ground in both directions."""
    x, y = xy.T
    if np.abs(x).max() <= 360 and np.abs(y).max() <= 90:  # degrees
        x = min(x, x % 360, key=np.ptp) * max(math.cos(math.radians(np.median(y))), 0.2)
    offsets = np.column_stack([x - x.min(), y - y.min()])
    return np.asarray(offsets / (offsets.max() * (1 + 1e-9) or 1))


def _cells(shares: Floats, across: int) -> Array:
    column, row = (shares * across).astype(np.int64).T
    return np.asarray(row * across + column)


def _gathered(shares: Floats, across: int) -> Floats:
    """The sites, with those of each cluster that would fit in a block moved to its middle."""
    fine = across * _CELLS_ACROSS_A_BLOCK
    cells, cell_of = np.unique(_cells(shares, fine), return_inverse=True)
    corners, clusters = np.stack(np.divmod(cells, fine)[::-1], axis=1), np.arange(len(cells))
    # Two cells touch if they share a square of four cells, and squares lie in four ways.
    for shift in itertools.product((0, 1), repeat=2):
        squares = ((corners + shift) // 2) @ (1, fine)
        clusters = joined(clusters, np.unique(squares, return_inverse=True)[1])
    low, high = np.full(corners.shape, fine), np.zeros_like(corners)
    np.minimum.at(low, clusters, corners)
    np.maximum.at(high, clusters, corners)
    cluster_of = clusters[cell_of]
    is_small = (high - low < _CELLS_ACROSS_A_BLOCK).all(axis=1)
    middles = (low + high + 1) / (2 * fine)
    return np.where(is_small[cluster_of, None], middles[cluster_of], shares)
