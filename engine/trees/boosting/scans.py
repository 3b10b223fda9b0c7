"""The two passes along a histogram, as portable LLVM instructions that only a kernel can call.

The compiler cannot put a running sum in vectors, and ends each of its own loops one bin at a time,
which is most of the time on a survey's few hundred bins.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...runtime.intrinsics import I8, I64, address, call, repeated, shuffled

LANES = 8
SLACK = 2 * LANES  # numbers past the end of its bins that `peak_gain` may read, and then ignores
_ORDER = [0, 4, 1, 5, 2, 6, 3, 7]  # the cheapest in which to part two vectors of pairs
_MARGIN = 1e-6  # for rounding
_WHOLE, _REAL = ir.VectorType(I64, LANES), ir.VectorType(ir.DoubleType(), LANES)


def _accumulate(typing: Any, histogram: Any, parent: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arrays = zip(signature.args, args, strict=True)
        own, parent = (context.make_array(kind)(context, builder, x) for kind, x in arrays)
        zero = ir.Constant(_WHOLE, None)
        carried = cgutils.alloca_once_value(builder, zero)
        with cgutils.for_range_slice(builder, I64(0), own.nitems, I64(LANES)) as (at, _):
            place, above = (
                builder.bitcast(builder.gep(array.data, [at]), _WHOLE.as_pointer())
                for array in (own, parent)
            )
            sums, before = builder.load(place, align=8), builder.load(carried)
            for shift in (2, 4):
                earlier = shuffled(builder, zero, sums, range(LANES - shift, 2 * LANES - shift))
                sums = builder.add(sums, earlier)
            last = shuffled(builder, sums, zero, [LANES - 2, LANES - 1] * (LANES // 2))
            builder.store(builder.add(before, last), carried)
            sums = builder.add(sums, before)
            builder.store(sums, place, align=8)
            with builder.if_then(cgutils.is_not_null(builder, parent.nitems)):
                builder.store(builder.sub(builder.load(above, align=8), sums), above, align=8)

    return types.void(histogram, parent), emit


def _peak_gain(typing: Any, sums: Any, first: Any, end: Any, direction: Any, bar: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def read(at: Any, kind: Any) -> Any:
            return builder.load(address(context, builder, signature, (args[0], at), kind), align=8)

        def lowered(gain: Any) -> Any:
            return repeated(builder, builder.fmul(gain, gain.type(1 - _MARGIN)), LANES)

        size = context.make_array(signature.args[0])(context, builder, args[0]).nitems
        both, weight = (
            repeated(builder, read(builder.sub(size, I64(back)), I64), LANES) for back in (2, 1)
        )
        both, of_all = builder.sitofp(both, _REAL), builder.sitofp(weight, _REAL)
        peak, bar = (cgutils.alloca_once_value(builder, x) for x in (I64(0), lowered(args[4])))
        with cgutils.for_range_slice(builder, args[1], args[2], I64(LANES)) as (at, _):
            pairs = read(builder.add(at, at), ir.VectorType(I64, 2 * LANES))
            left, left_weight = (
                shuffled(builder, pairs, pairs, [2 * place + part for place in _ORDER])
                for part in (0, 1)
            )
            left, of_left = builder.sitofp(left, _REAL), builder.sitofp(left_weight, _REAL)
            lean = builder.fsub(builder.fmul(left, of_all), builder.fmul(both, of_left))
            square = builder.fmul(lean, lean)
            # Few bins come near the best so far, and a product tells which without dividing.
            needed = builder.fmul(of_left, builder.fsub(of_all, of_left))
            near = builder.fcmp_ordered(">", square, builder.fmul(builder.load(bar), needed))
            with builder.if_then(cgutils.is_not_null(builder, builder.bitcast(near, I8)), False):
                of_right = builder.sitofp(builder.sub(weight, left_weight), _REAL)
                gain = builder.fdiv(square, builder.fmul(of_left, of_right))
                remaining = repeated(builder, builder.sub(args[2], at), LANES)
                against = builder.fmul(lean, repeated(builder, args[3], LANES))
                allowed = builder.and_(
                    builder.icmp_signed("<", ir.Constant(_WHOLE, _ORDER), remaining),
                    builder.fcmp_ordered("<=", against, ir.Constant(_REAL, None)),
                )
                # Positive doubles sort as their bits do.
                so_far = repeated(builder, builder.load(peak), LANES)
                bits = builder.select(allowed, builder.bitcast(gain, _WHOLE), so_far)
                best = call(builder, f"llvm.vector.reduce.smax.v{LANES}i64", I64, bits)
                best = call(builder, "llvm.smax.i64", I64, best, builder.load(peak))
                builder.store(best, peak)
                raised, held = lowered(builder.bitcast(best, args[4].type)), builder.load(bar)
                is_higher = builder.fcmp_ordered(">", raised, held)
                builder.store(builder.select(is_higher, raised, held), bar)
        return builder.bitcast(builder.load(peak), args[4].type)

    return types.float64(sums, types.int64, types.int64, types.float64, types.float64), emit


# Turn pairs into running sums of pairs, and take those from `parent` unless it is empty. The
# length is a multiple of LANES.
accumulate: Callable[[Any, Any], None] = intrinsic(_accumulate)
# The greatest `splitting._gain` of a cut after a bin from `first` to before `end`, if that reaches
# the bar, and otherwise something less. A cut against the direction (1 to rise, -1 to fall, 0 for
# free) gains nothing.
peak_gain: Callable[[Any, int, int, float, float], float] = intrinsic(_peak_gain)
