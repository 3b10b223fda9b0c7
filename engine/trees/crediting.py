"""The arithmetic of Shapley values at one branch, for a group of rows, as LLVM instructions.

Written as loops, it would pass over memory several times.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..runtime.intrinsics import I32, I64, call, repeated

GROUP = 32  # rows
# At each point of the quadrature, a row's product is multiplied by one of the first three: it takes
# the branch, it fails the predictor here, or it failed it above. The last two weigh its credit.
FACTORS = range(5)
TAKEN, FAILED, FAILED_ABOVE, CREDIT_IF_TAKEN, CREDIT_IF_FAILED = FACTORS
_FLOATS, _INTS, _FLAGS = (ir.VectorType(x, GROUP) for x in (ir.DoubleType(), I64, ir.IntType(1)))


def _at_branch(move: str) -> Callable[[Any, Any, Any, Any, int, int, Any], None]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def vector(number: int, index: Any, kind: Any = _FLOATS) -> Any:
            data = context.make_array(signature.args[number])(context, builder, args[number]).data
            return builder.gep(builder.bitcast(data, kind.as_pointer()), [index])

        def add_product(total: Any, one: Any, other: Any) -> None:
            before = builder.load(total, align=8)
            after = call(builder, f"llvm.fmuladd.v{GROUP}f64", _FLOATS, one, other, before)
            builder.store(after, total, align=8)

        factors = context.make_array(signature.args[3])(context, builder, args[3])
        taken, open_above = (builder.bitcast(builder.trunc(x, I32), _FLAGS) for x in args[4:6])
        zero = ir.Constant(_FLOATS, None)
        credits = [cgutils.alloca_once_value(builder, zero) for _ in range(2)]
        with cgutils.for_range(builder, builder.extract_value(factors.shape, 0)) as loop:
            first = builder.gep(factors.data, [builder.mul(loop.index, I64(len(FACTORS)))])
            factor = [builder.load(builder.gep(first, [I64(at)])) for at in FACTORS]
            factor = [repeated(builder, value, GROUP) for value in factor]
            above, below, total = (vector(number, loop.index) for number in range(3))
            failed = builder.select(open_above, factor[FAILED], factor[FAILED_ABOVE])
            chosen = builder.select(taken, factor[TAKEN], failed)
            product = builder.fmul(builder.load(above, align=8), chosen)
            credited = builder.load(total, align=8)
            if move == "enter":
                builder.store(product, below, align=8)
            elif move == "leaf":
                builder.store(builder.fadd(credited, product), total, align=8)
                credited = product
            for credit, weight in zip(credits, factor[CREDIT_IF_TAKEN:], strict=True):
                add_product(credit, credited, weight)
        if_taken, if_failed = map(builder.load, credits)
        credit = builder.select(taken, if_taken, builder.select(open_above, if_failed, zero))
        values, change = vector(6, I64(0), _INTS), builder.sub if move == "enter" else builder.add
        changed = change(builder.load(values, align=8), builder.fptosi(credit, _INTS))
        builder.store(changed, values, align=8)

    def declare(
        typing: Any,
        above: Any,
        below: Any,
        total: Any,
        factors: Any,
        taken: Any,
        open_above: Any,
        values: Any,
    ) -> Any:
        return types.void(above, below, total, factors, types.int64, types.int64, values), emit

    operation: Callable[[Any, Any, Any, Any, int, int, Any], None] = intrinsic(declare)
    return operation


# Each takes the products above and below the branch and their running total over the leaves, all
# (points, GROUP); the factors; a bit for each row that passes the predictor's splits down to the
# branch, and above it; and the predictor's values. What the total gains between entering a branch
# and leaving it is the sum over its leaves. A leaf does both, with its value in the factors.
enter, leave, visit_leaf = map(_at_branch, ("enter", "leave", "leaf"))
