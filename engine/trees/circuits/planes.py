"""Looking 64 rows up at once, on processors that can permute 64 bytes (AVX-512 VBMI).

A table of 64 whole numbers is kept as eight planes: every number's first byte, then every number's
second, and so on. The planes are summed apart, and only then joined.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from ...arrays import Array, on_cache_line
from ...runtime.intrinsics import I8, I64, call, repeated, shuffled
from .conditions import BLOCK

LANES, PLANES = 64, 8
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
CAN_PERMUTE = "+avx512vbmi" in _FEATURES.split(",")

_I16 = ir.IntType(16)
_BYTES, _PAIRS, _NUMBERS = (
    ir.VectorType(I8, LANES),
    ir.VectorType(_I16, LANES // 2),
    ir.VectorType(I64, LANES),
)


def as_planes(cells: Array) -> Array:
    planes = on_cache_line(cells.nbytes)
    planes.reshape(-1, PLANES, LANES)[:] = (
        cells.view(np.uint8).reshape(-1, LANES, PLANES).swapaxes(1, 2)
    )
    return planes.view(np.int64)


def _sum_planes(typing: Any, cells: Any, count: Any, codes: Any, out: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def vector(number: int, index: Any, kind: Any = _BYTES) -> Any:
            data = context.make_array(signature.args[number])(context, builder, args[number]).data
            return builder.gep(builder.bitcast(data, kind.as_pointer()), [index])

        # Two rows share 16 bits. The pairs are summed, and so are the odd rows alone.
        zero, eight = ir.Constant(_PAIRS, None), repeated(builder, _I16(8), LANES // 2)
        sums = [[cgutils.alloca_once_value(builder, zero) for _ in range(2)] for _ in range(PLANES)]
        with cgutils.for_range(builder, args[1]) as table:
            codes = builder.load(vector(2, builder.mul(table.index, I64(BLOCK // LANES))), align=1)
            first = vector(0, builder.mul(table.index, I64(PLANES)))
            for plane, (pairs, odd) in enumerate(sums):
                cells = builder.load(builder.gep(first, [I64(plane)]), align=1)
                found = call(builder, "llvm.x86.avx512.permvar.qi.512", _BYTES, cells, codes)
                found = builder.bitcast(found, _PAIRS)
                builder.store(builder.add(builder.load(pairs), found), pairs)
                builder.store(builder.add(builder.load(odd), builder.lshr(found, eight)), odd)
        total = ir.Constant(_NUMBERS, None)
        for pairs, odd in (map(builder.load, plane) for plane in reversed(sums)):
            even = builder.sub(pairs, builder.shl(odd, eight))
            rows = shuffled(builder, even, odd, (x // 2 + x % 2 * LANES // 2 for x in range(LANES)))
            total = builder.shl(total, repeated(builder, I64(8), LANES))
            total = builder.add(total, builder.zext(rows, _NUMBERS))
        builder.store(total, vector(3, I64(0), _NUMBERS), align=8)

    return types.void(cells, types.int64, codes, out), emit if CAN_PERMUTE else lambda *_: None


# out[row] = the sum over `count` tables, at most 256, of their cells at codes[table * BLOCK + row].
sum_planes: Callable[[Any, int, Any, Any], None] = intrinsic(_sum_planes)
