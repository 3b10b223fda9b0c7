"""Counts what a protobuf message holds, without parsing it or keeping other threads waiting.

A message's contents are counted before it is parsed. Large ones are uncompressed and decoded two at
a time for each kind of call.
"""

import numpy as np

from ...engine.arrays import Array
from ...engine.runtime.kernels import kernel, subkernel

# A field's role is also where it is totalled: OTHER in bytes, and the rest in items.
OTHER, BULK, COLUMNS, LABELS, STRINGS, INTEGERS = range(6)
ROLE_COUNT = 6

_VARINT, _FIXED64, _LENGTH_DELIMITED, _FIXED32 = 0, 1, 2, 5


@kernel
def tally(data: Array, roles: Array, inner: Array, stack: Array, totals: Array) -> bool:
    """Adds to `totals`, and returns whether the bytes are well formed.

    `roles` and `inner` are (message types, field numbers), and the outermost type is 0. `inner` is
    the type of a field to look inside, or 0. `stack` is (message types, 2), for its own use.
    """
    at, end, kind, depth = 0, len(data), 0, 0
    while at < end or depth:
        if at == end:
            depth -= 1
            kind, end = stack[depth, 0], stack[depth, 1]
            continue
        start = at
        tag, at = _varint(data, at, end)
        form, size = tag & 7, 0
        if form == _LENGTH_DELIMITED:
            size, at = _varint(data, at, end)
        elif form == _VARINT:
            _, at = _varint(data, at, end)
        elif form == _FIXED64:
            size = 8
        elif form == _FIXED32:
            size = 4
        if size < 0 or size > end - at:
            return False
        number = tag >> 3 if 0 <= tag >> 3 < roles.shape[1] else 0
        role = roles[kind, number]
        if role == OTHER:
            totals[role] += at + size - start
        elif role == INTEGERS and form == _LENGTH_DELIMITED:
            for place in range(at, at + size):
                totals[role] += data[place] < 0x80  # the last byte of each
        else:
            totals[role] += 1
        if inner[kind, number] and form == _LENGTH_DELIMITED:
            stack[depth, 0], stack[depth, 1] = kind, end
            kind, end, depth = inner[kind, number], at + size, depth + 1
        else:
            at += size
    return True


@subkernel
def _varint(data: Array, at: int, end: int) -> tuple[int, int]:
    """The value and the position after it, which is past `end` if it is unfinished."""
    value = 0
    for place in range(min(10, end - at)):
        byte = int(np.int64(data[at + place]))
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    return 0, end + 1
