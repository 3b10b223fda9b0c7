"""A few operations that numba has no words for, as portable LLVM instructions.

They can be called only from a kernel. What each does is said at the foot of this file.
"""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_PAIR = ir.VectorType(_I64, 2)
MATCH_WIDTH = 64
MASK_BYTES = 128
_MASK = ir.VectorType(_I8, MASK_BYTES)


def _address(context: Any, builder: Any, signature: Any, args: Any, element: Any) -> Any:
    """The address of `args[0][args[1]]`, as a pointer to `element`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), element.as_pointer())


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _repeated(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(
        ir.Constant(ir.VectorType(value.type, count), None), value, _I32(0)
    )
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_I32, count), None))


def _add_pair(typing: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pair = builder.insert_element(ir.Constant(_PAIR, None), args[2], _I32(0))
        pair = builder.insert_element(pair, args[3], _I32(1))
        cell = _address(context, builder, signature, args, _PAIR)
        builder.store(builder.add(builder.load(cell, align=8), pair), cell, align=8)

    return types.void(array, types.int64, types.int64, types.int64), emit


def _matches(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(_I8, MATCH_WIDTH)
        every = _repeated(builder, args[2], MATCH_WIDTH)
        found = builder.load(_address(context, builder, signature, args, vector), align=1)
        return builder.bitcast(builder.icmp_unsigned("==", found, every), _I64)

    return types.int64(array, types.int64, types.uint8), emit


def _choose_bits(typing: Any, masks: Any, out: Any, where: Any, otherwise: Any, then: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = _address(context, builder, signature, (args[0], _I64(0)), _MASK)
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
            weight = _repeated(builder, weight, MASK_BYTES)
            for bit, own in enumerate(sums):
                only = builder.and_(mask, _repeated(builder, _I8(1 << bit), MASK_BYTES))
                added = builder.select(builder.icmp_unsigned("!=", only, zero), weight, zero)
                builder.store(builder.add(builder.load(own), added), own)
        for bit, own in enumerate(sums):
            place = builder.gep(builder.bitcast(out.data, pointer), [_I64(bit)])
            builder.store(builder.load(own), place, align=1)

    return types.void(masks, weights, out), emit


def _lowest_bit(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(
        args[0], cgutils.false_bit
    )


def _bit_count(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, _I8)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, types.int64), emit


def _publish(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(
            args[2], _address(context, builder, signature, args, _I64), "release", 8
        )

    return types.void(array, types.int64, types.int64), emit


def _observe(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, args, _I64), "acquire", 8)

    return types.int64(array, types.int64), emit


def _yield_core(typing: Any) -> Any:
    name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
    return types.int32(), lambda _, builder, __, ___: _call(builder, name, _I32)


def _random_bits(typing: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.mul(args[0], _I64(0x9E3779B97F4A7C15))
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, _I64(shift))), _I64(factor))
        return builder.lshr(bits, _I64(32))

    return types.int64(types.int64), emit


# array[index] += first and array[index + 1] += second, in one vector addition.
add_pair: Callable[[Any, int, int, int], None] = intrinsic(_add_pair)
# One bit for each of the 64 bytes from array[index] that equals the value.
matches: Callable[[Any, int, int], int] = intrinsic(_matches)
# Of masks numbered in an array of bytes: out = then where `where` has a bit, and else otherwise.
choose_bits: Callable[[Any, int, int, int, int], None] = intrinsic(_choose_bits)
# out[MASK_BYTES * bit + byte] = the sum of the weights of the masks with that bit in that byte.
weigh_bits: Callable[[Any, Any, Any], None] = intrinsic(_weigh_bits)
lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)
bit_count: Callable[[int], int] = intrinsic(_bit_count)
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
# A thread that observes a published value also sees all that was written before it.
publish: Callable[[Any, int, int], None] = intrinsic(_publish)
observe: Callable[[Any, int], int] = intrinsic(_observe)
yield_core: Callable[[], int] = intrinsic(_yield_core)
# 32 random bits for a counter (SplitMix64), so that a draw does not depend on who makes it.
random_bits: Callable[[int], int] = intrinsic(_random_bits)
