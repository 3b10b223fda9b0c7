"""Operations on masks and cuts, as portable LLVM instructions that only a kernel can call."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...runtime.intrinsics import I8, I64, address, repeated

MASK_BYTES = 128
WAYS = 16
_MASK = ir.VectorType(I8, MASK_BYTES)


def _choose_bits(typing: Any, masks: Any, out: Any, where: Any, otherwise: Any, then: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = address(context, builder, signature, (args[0], I64(0)), _MASK)
        chosen, unset, given = (builder.load(builder.gep(first, [at]), align=1) for at in args[2:])
        bits = builder.xor(unset, builder.and_(builder.xor(unset, given), chosen))
        builder.store(bits, builder.gep(first, [args[1]]), align=1)

    return types.void(masks, types.int64, types.int64, types.int64, types.int64), emit


def _weigh_bits(typing: Any, masks: Any, weights: Any, out: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arrays = zip(signature.args, args, strict=True)
        masks, weights, out = (context.make_array(own)(context, builder, x) for own, x in arrays)
        zero, pointer = ir.Constant(_MASK, None), _MASK.as_pointer()
        sums = [cgutils.alloca_once_value(builder, zero) for _ in range(8)]
        with cgutils.for_range(builder, weights.nitems) as loop:
            mask = builder.gep(builder.bitcast(masks.data, pointer), [loop.index])
            mask = builder.load(mask, align=1)
            weight = builder.load(builder.gep(weights.data, [loop.index]))
            weight = repeated(builder, weight, MASK_BYTES)
            for bit, own in enumerate(sums):
                only = builder.and_(mask, repeated(builder, I8(1 << bit), MASK_BYTES))
                added = builder.select(builder.icmp_unsigned("!=", only, zero), weight, zero)
                builder.store(builder.add(builder.load(own), added), own)
        for bit, own in enumerate(sums):
            place = builder.gep(builder.bitcast(out.data, pointer), [I64(bit)])
            builder.store(builder.load(own), place, align=1)

    return types.void(masks, weights, out), emit


def _count_reached(typing: Any, cuts: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = address(context, builder, signature, args, ir.VectorType(ir.DoubleType(), WAYS))
        cuts, values = builder.load(first, align=8), repeated(builder, args[2], WAYS)
        bits = builder.bitcast(builder.fcmp_ordered(">=", values, cuts), ir.IntType(WAYS))
        return builder.ctpop(builder.zext(bits, I64))

    return types.int64(cuts, types.int64, types.float64), emit


# How many of the `WAYS` numbers from cuts[index] are no greater than the value.
count_reached: Callable[[Any, int, float], int] = intrinsic(_count_reached)
# Of masks numbered in an array of bytes: out = then where `where` has a bit, and else otherwise.
choose_bits: Callable[[Any, int, int, int, int], None] = intrinsic(_choose_bits)
# out[MASK_BYTES * bit + byte] = the sum of the weights of the masks with that bit in that byte.
weigh_bits: Callable[[Any, Any, Any], None] = intrinsic(_weigh_bits)
