"""The arithmetic of one box's Shapley values, as LLVM instructions.

A group of rows keeps its products in registers, which loops written in numba would not.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..runtime.intrinsics import I64, address, call, repeated

GROUP, WORD = 16, 64  # rows that are credited together, and rows in a word of bits
POINTS_AT_ONCE = 6
# What each of a box's predictors has at each point: the factor for failing it, and the weight of
# its credit if it is passed. Before them come the product if all are passed, and the weight of the
# credit of any that is failed.
FACTOR, CREDIT = range(2)
_FLOATS = ir.VectorType(ir.DoubleType(), GROUP)


def _emit_credit(builder: Any, points: int, count: Any, groups: Any, *arrays: Any) -> None:
    factors, places, passes, sums = arrays
    passes = builder.bitcast(passes, ir.IntType(GROUP).as_pointer())
    sums, flags = builder.bitcast(sums, _FLOATS.as_pointer()), ir.VectorType(ir.IntType(1), GROUP)

    def item(array: Any, row: Any, width: int, column: int) -> Any:
        index = builder.add(builder.mul(row, I64(width)), I64(column))
        return builder.load(builder.gep(array, [index]))

    def at_points(row: Any, part: int) -> list[Any]:
        first, width = part * POINTS_AT_ONCE, 2 * POINTS_AT_ONCE
        numbers = [item(factors, row, width, first + point) for point in range(points)]
        return [repeated(builder, number, GROUP) for number in numbers]

    def credit(row: Any) -> Any:
        (product, weight), *others = zip(products, at_points(row, CREDIT), strict=True)
        total = builder.fmul(builder.load(product), weight)
        for product, weight in others:
            terms = builder.load(product), weight, total
            total = call(builder, f"llvm.fmuladd.v{GROUP}f64", _FLOATS, *terms)
        return total

    def place(array: Any, row: Any, column: int) -> Any:
        return builder.gep(array, [builder.add(item(places, row, 2, column), group.index)])

    each_predictor = partial(cgutils.for_range, builder, builder.add(count, I64(1)), I64(1))
    with cgutils.for_range(builder, groups) as group:
        products = [cgutils.alloca_once_value(builder, x) for x in at_points(I64(0), FACTOR)]
        with each_predictor() as row:
            passed = builder.bitcast(builder.load(place(passes, row.index, 0)), flags)
            for product, factor in zip(products, at_points(row.index, FACTOR), strict=True):
                before = builder.load(product)
                builder.store(builder.select(passed, before, builder.fmul(before, factor)), product)
        if_failed = credit(I64(0))
        with each_predictor() as row:
            passed = builder.bitcast(builder.load(place(passes, row.index, 0)), flags)
            added = builder.select(passed, credit(row.index), if_failed)
            total = place(sums, row.index, 1)
            builder.store(builder.fadd(builder.load(total, align=8), added), total, align=8)


def _credit_box(
    typing: Any,
    points: Any,
    count: Any,
    groups: Any,
    factors: Any,
    places: Any,
    passes: Any,
    sums: Any,
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arrays = zip(signature.args[3:], args[3:], strict=True)
        data = [context.make_array(kind)(context, builder, array).data for kind, array in arrays]
        for points in range(1, POINTS_AT_ONCE + 1):
            with builder.if_then(builder.icmp_signed("==", args[0], I64(points))):
                _emit_credit(builder, points, *args[1:3], *data)

    return types.void(types.int64, types.int64, types.int64, factors, places, passes, sums), emit


def _at_least(typing: Any, array: Any, index: Any, cut: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = address(context, builder, signature, args, ir.VectorType(ir.DoubleType(), WORD))
        values, cuts = builder.load(first, align=8), repeated(builder, args[2], WORD)
        return builder.bitcast(builder.fcmp_ordered(">=", values, cuts), I64)

    return types.int64(array, types.int64, types.float64), emit


# Add the credits at some `points` for `count` predictors and some `groups` of rows. Beside their
# `factors`, the predictors have two `places`: their first groups in `passes` and in `sums`.
credit_box: Callable[[int, int, int, Any, Any, Any, Any], None] = intrinsic(_credit_box)
# One bit for each of the 64 numbers from array[index] that is at least the cut.
at_least: Callable[[Any, int, float], int] = intrinsic(_at_least)
