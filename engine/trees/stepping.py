"""Scoring a few rows: each row walks many trees at once, of one model or of many."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core.cgutils import false_bit
from numba.extending import intrinsic

from ..arrays import Array, Floats
from ..runtime.intrinsics import call, prefetch
from ..runtime.kernels import kernel, subkernel
from .packed import PACKED_NODE, PackedTrees

_TREES_AT_ONCE = 256  # the nodes that they have reached stay in the nearest cache
_STEPS_BETWEEN_SIFTS = 3


class Stepper:
    """Sums each of some sets of trees. Its kernel finds them by address, so none is copied."""

    def __init__(self, sets: Sequence[PackedTrees]) -> None:
        self._sets = sets  # which keeps the addresses good
        self._units = np.array([trees.unit for trees in sets])
        arrays = [(trees.nodes, trees.starts, trees.level_sets) for trees in sets]
        assert all(array.flags.c_contiguous for three in arrays for array in three)
        places = [[x for a in three for x in (a.ctypes.data, *a.shape)] for three in arrays]
        self._places = np.array(places, np.int64)

    def __reduce__(self) -> Any:
        return Stepper, (self._sets,)  # a copy has other addresses

    def sums(self, matrix: Floats) -> Floats:
        """(sets, rows)."""
        sums = np.empty((len(self._units), matrix.shape[1]))
        room, values = np.empty(2 * _TREES_AT_ONCE, np.uint32), np.empty(len(matrix) + 1)
        _sum_sets(self._places, self._units, matrix, values, room, sums)
        return sums


def _array_at(typing: Any, address: Any, shape: Any, dtype: Any) -> Any:
    kind = types.Array(dtype.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        array.data, array.shape = builder.inttoptr(args[0], array.data.type), args[1]
        return array._getvalue()

    return kind(types.int64, shape, dtype), emit


def _rarely(typing: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call(builder, "llvm.expect.i1", false_bit.type, args[0], false_bit)

    return types.boolean(types.boolean), emit


# The condition, with a hint to lay out the code for its being false.
rarely: Callable[[bool], bool] = intrinsic(_rarely)
# As numba's `carray`, which needs its runtime. The array has no strides: index it, never slice it.
array_at: Callable[[int, tuple[int, ...], Any], Array] = intrinsic(_array_at)


@subkernel
def side_for(node: Any, sets: Array, value: float) -> int:
    """How far past the left child a value goes."""
    if rarely(value != value):
        return int(node["missing"])
    if rarely(node["by_level"]):
        return int(1 - (sets[int(node["number"]), int(value) >> 3] >> (int(value) & 7) & 1))
    return int(value >= node["number"])


@subkernel
def _find_leaves(nodes: Array, sets: Array, values: Floats, reached: Array, leaves: Array) -> None:
    """Every tree takes a step in turn, so that none waits for memory or for a guess at a branch.

    A leaf reads the first of `values`, which is below every number, and so steps to itself.
    """
    walking = len(leaves)
    while walking:
        for _ in range(_STEPS_BETWEEN_SIFTS):
            for tree in range(walking):
                node = nodes[reached[tree]]
                value = values[np.uint64(node["predictor"] + 1)]
                child = reached[tree] + node["left"] + side_for(node, sets, value)
                prefetch(nodes, child)
                reached[tree] = child
        kept, ended = 0, len(leaves) - walking
        for tree in range(walking):
            reached[np.uint64(kept)] = leaves[np.uint64(ended + tree - kept)] = at = reached[tree]
            kept += nodes[at]["left"] != 0
        walking = kept


@kernel
def _sum_sets(
    places: Array, units: Floats, matrix: Floats, values: Floats, room: Array, sums: Floats
) -> None:
    values[0] = -np.inf
    for number in range(len(places)):
        place, scale = places[number], 1 / units[number]
        nodes = array_at(place[0], (place[1],), PACKED_NODE)
        starts = array_at(place[2], (place[3],), np.uint32)
        sets = array_at(place[4], (place[5], place[6]), np.uint8)
        for row in range(matrix.shape[1]):
            for predictor in range(len(matrix)):
                values[predictor + 1] = matrix[predictor, row]
            total = 0
            for first in range(0, len(starts) - 1, _TREES_AT_ONCE):
                leaves = room[_TREES_AT_ONCE:][: len(starts) - 1 - first]
                for tree in range(len(leaves)):
                    room[tree] = starts[np.uint64(first + tree)]
                _find_leaves(nodes, sets, values, room, leaves)
                for tree in range(len(leaves)):
                    total += int(nodes[leaves[tree]]["number"] * scale)
            sums[number, row] = total * units[number]
