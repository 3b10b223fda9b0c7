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

from ...runtime.intrinsics import I64, address, call, repeated, shuffled

LANES = 8
SLACK = 2 * LANES  # numbers past the end of its bins that `peak_gain` may read, and then ignores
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


def _peak_gain(typing: Any, sums: Any, first: Any, end: Any, direction: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def read(at: Any, kind: Any) -> Any:
            return builder.load(address(context, builder, signature, (args[0], at), kind), align=8)

        size = context.make_array(signature.args[0])(context, builder, args[0]).nitems
        both, weight = (
            repeated(builder, read(builder.sub(size, I64(back)), I64), LANES) for back in (2, 1)
        )
        direction, zero = repeated(builder, args[3], LANES), ir.Constant(_REAL, None)
        peaks = cgutils.alloca_once_value(builder, ir.Constant(_WHOLE, None))
        with cgutils.for_range_slice(builder, args[1], args[2], I64(LANES)) as (at, _):
            pairs = read(builder.add(at, at), ir.VectorType(I64, 2 * LANES))
            left, left_weight = (
                shuffled(builder, pairs, pairs, range(part, 2 * LANES, 2)) for part in (0, 1)
            )
            wholes = left, weight, both, left_weight, builder.sub(weight, left_weight)
            ours, of_all, all_, of_left, of_right = (builder.sitofp(x, _REAL) for x in wholes)
            lean = builder.fsub(builder.fmul(ours, of_all), builder.fmul(all_, of_left))
            gain = builder.fdiv(builder.fmul(lean, lean), builder.fmul(of_left, of_right))
            remaining = repeated(builder, builder.sub(args[2], at), LANES)
            inside = builder.icmp_signed("<", ir.Constant(_WHOLE, list(range(LANES))), remaining)
            allowed = builder.fcmp_unordered("<=", builder.fmul(lean, direction), zero)
            # Positive doubles sort as their bits do.
            bits, peak = builder.bitcast(gain, _WHOLE), builder.load(peaks)
            better = builder.and_(allowed, builder.icmp_signed(">", bits, peak))
            better = builder.and_(inside, better)
            builder.store(builder.select(better, bits, peak), peaks)
        peak = call(builder, f"llvm.vector.reduce.smax.v{LANES}i64", I64, builder.load(peaks))
        return builder.bitcast(peak, ir.DoubleType())

    return types.float64(sums, types.int64, types.int64, types.float64), emit


# Turn pairs into running sums of pairs, and take those from `parent` unless it is empty. The
# length is a multiple of LANES.
accumulate: Callable[[Any, Any], None] = intrinsic(_accumulate)
# The greatest `splitting._gain` of a cut after a bin from `first` to before `end`, or 0. A cut that
# goes against the direction (1 to rise, -1 to fall, 0 for free) gains nothing.
peak_gain: Callable[[Any, int, int, float], float] = intrinsic(_peak_gain)
