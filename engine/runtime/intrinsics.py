"""A few operations that numba has no words for, as portable LLVM instructions.

They can be called only from a kernel. What each does is said at the foot of this file.
"""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_PAIR = ir.VectorType(I64, 2)
MATCH_WIDTH = 64


def address(context: Any, builder: Any, signature: Any, args: Any, element: Any) -> Any:
    """The address of `args[0][args[1]]`, as a pointer to `element`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), element.as_pointer())


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def repeated(builder: Any, value: Any, count: int) -> Any:
    """A vector of one value."""
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, count), None), value, I32(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(I32, count), None))


def shuffled(builder: Any, one: Any, other: Any, places: Iterable[int]) -> Any:
    """A vector of the items at those places, counting through `one` and then `other`."""
    chosen = list(places)
    return builder.shuffle_vector(one, other, ir.Constant(ir.VectorType(I32, len(chosen)), chosen))


def _add_pair(typing: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pair = builder.insert_element(ir.Constant(_PAIR, None), args[2], I32(0))
        pair = builder.insert_element(pair, args[3], I32(1))
        cell = address(context, builder, signature, args, _PAIR)
        builder.store(builder.add(builder.load(cell, align=8), pair), cell, align=8)

    return types.void(array, types.int64, types.int64, types.int64), emit


def _matches(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(I8, MATCH_WIDTH)
        every = repeated(builder, args[2], MATCH_WIDTH)
        found = builder.load(address(context, builder, signature, args, vector), align=1)
        return builder.bitcast(builder.icmp_unsigned("==", found, every), I64)

    return types.int64(array, types.int64, types.uint8), emit


def _lowest_bit(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(
        args[0], cgutils.false_bit
    )


def _bit_count(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = address(context, builder, signature, args, I8)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), place, I32(0), I32(3), I32(1))

    return types.void(array, types.int64), emit


def _publish(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], address(context, builder, signature, args, I64), "release", 8)

    return types.void(array, types.int64, types.int64), emit


def _observe(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(address(context, builder, signature, args, I64), "acquire", 8)

    return types.int64(array, types.int64), emit


def _yield_core(typing: Any) -> Any:
    name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
    return types.int32(), lambda _, builder, __, ___: call(builder, name, I32)


def _random_bits(typing: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.mul(args[0], I64(0x9E3779B97F4A7C15))
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, I64(shift))), I64(factor))
        return builder.lshr(bits, I64(32))

    return types.int64(types.int64), emit


# array[index] += first and array[index + 1] += second, in one vector addition.
add_pair: Callable[[Any, int, int, int], None] = intrinsic(_add_pair)
# One bit for each of the 64 bytes from array[index] that equals the value.
matches: Callable[[Any, int, int], int] = intrinsic(_matches)
lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)
bit_count: Callable[[int], int] = intrinsic(_bit_count)
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
# A thread that observes a published value also sees all that was written before it.
publish: Callable[[Any, int, int], None] = intrinsic(_publish)
observe: Callable[[Any, int], int] = intrinsic(_observe)
yield_core: Callable[[], int] = intrinsic(_yield_core)
# 32 random bits for a counter (SplitMix64), so that a draw does not depend on who makes it.
random_bits: Callable[[int], int] = intrinsic(_random_bits)
