"""Writes one layer of lines and points as a Mapbox vector tile (version 2.1)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array, Flags, Floats, Ints
from ..engine.data.table import Text
from ..engine.runtime.kernels import kernel, subkernel

EXTENT = 4096
MARGIN = 64  # units beyond the edge, so that a wide line is not cut where tiles meet
_SHORTEST_STEP = 4  # half a pixel. A vertex nearer than this to the last is left out.
_MOVE_TO, _LINE_TO = 1 | 1 << 3, 2
_POINT, _LINE = 1, 2


class Lattice(NamedTuple):
    """The tile's units at a grid of places on the map, between which the rest are interpolated."""

    units: Floats  # (columns, rows, 2)
    west: float
    south: float
    cell_width: float
    cell_height: float


class Shapes(NamedTuple):
    """Some rows' drawing commands. Those of feature `f` are `commands[ends[f]:ends[f + 1]]`."""

    rows: Ints
    commands: Array
    ends: Array

    def first(self, count: int) -> "Shapes":
        return Shapes(self.rows[:count], self.commands, self.ends[: count + 1])


def drawn(rows: Ints, vertices: Floats, starts: Array, jumps: Flags, lattice: Lattice) -> Shapes:
    """Clip and round these rows of some lines, and leave out those of which nothing shows."""
    room = 6 * int((starts[rows + 1] - starts[rows]).sum()) + 3
    commands, ends = np.empty(room, np.int64), np.zeros(len(rows) + 1, np.int64)
    _draw(rows, vertices, starts, jumps, lattice, commands, ends)
    shows = np.diff(ends) > 0
    return Shapes(rows[shows], commands, np.r_[0, ends[1:][shows]])


def encode(layer: str, shapes: Shapes, columns: Mapping[str, Array | Text]) -> bytes:
    """The first feature is drawn on top. Floats go in single precision, and gaps are left out."""
    if not len(shapes.rows):
        return b""
    tags, values, count = np.empty((len(shapes.rows), len(columns)), np.int64), [], 0
    for key, column in enumerate(columns.values()):
        codes, distinct, encoded = _values(column)
        tags[:, key] = np.where(codes < 0, -1, codes + count)
        values.append(encoded)
        count += distinct
    features = np.empty(5 * int(shapes.ends[-1]) + len(tags) * (20 + 8 * len(columns)), np.uint8)
    size = _write_features(shapes.commands, shapes.ends, tags, features)
    keys = (_field(3, name.encode()) for name in columns)
    version, extent = b"\x78\x02", b"\x28" + _varints([EXTENT])
    parts = version, _field(1, layer.encode()), features[:size].tobytes(), *keys, *values, extent
    return _field(3, b"".join(parts))


def _values(column: Array | Text) -> tuple[Array, int, bytes]:
    """Each row's place among the distinct values or -1, how many those are, and their messages."""
    if isinstance(column, Text):
        text = column.in_label_order()
        fields = (_field(4, _field(1, label.encode())) for label in text.labels)
        return text.codes, len(text.labels), b"".join(fields)
    if column.dtype.kind == "i":
        whole, codes = np.unique(column.astype(np.int64), return_inverse=True)
        zigzag = (whole << 1) ^ (whole >> 63)
        sizes = 1 + (zigzag[:, None] >> np.arange(7, 63, 7) > 0).sum(axis=1)
        numbers = np.column_stack(np.broadcast_arrays(4 << 3 | 2, sizes + 1, 6 << 3, zigzag))
        return codes, len(whole), _varints(numbers.ravel())
    known, codes = np.isfinite(column), np.full(len(column), -1)
    distinct, codes[known] = np.unique(column[known].astype("<f4"), return_inverse=True)
    messages = np.empty(len(distinct), [("head", "S3"), ("value", "<f4")])
    messages["head"], messages["value"] = b"\x22\x05\x15", distinct
    return codes, len(distinct), messages.tobytes()


def _field(number: int, content: bytes) -> bytes:
    return _varints([number << 3 | 2, len(content)]) + content


def _varints(numbers: Array | list[int]) -> bytes:
    written = np.empty(10 * len(numbers), np.uint8)
    return written[: _write_all(np.asarray(numbers, np.int64), written, 0)].tobytes()


@subkernel
def _write(number: int, out: Array, at: int) -> int:
    while number > 0x7F:
        out[at] = number & 0x7F | 0x80
        number, at = number >> 7, at + 1
    out[at] = number
    return at + 1


@subkernel
def _size(number: int) -> int:
    size = 1
    while number > 0x7F:
        number, size = number >> 7, size + 1
    return size


@kernel
def _write_all(numbers: Array, out: Array, at: int) -> int:
    for number in numbers:
        at = _write(number, out, at)
    return at


@kernel
def _write_features(commands: Array, ends: Array, tags: Array, out: Array) -> int:
    at = 0
    for feature in range(len(tags) - 1, -1, -1):
        shape, of_tags, of_shape = commands[ends[feature] : ends[feature + 1]], 0, 0
        for key in range(tags.shape[1]):
            of_tags += _size(key) + _size(tags[feature, key]) if tags[feature, key] >= 0 else 0
        for command in shape:
            of_shape += _size(command)
        length = 4 + _size(of_tags) + of_tags + _size(of_shape) + of_shape
        at = _write(length, out, _write(2 << 3 | 2, out, at))
        at = _write(of_tags, out, _write(2 << 3 | 2, out, at))
        for key in range(tags.shape[1]):
            if tags[feature, key] >= 0:
                at = _write(tags[feature, key], out, _write(key, out, at))
        at = _write(_POINT if len(shape) == 3 else _LINE, out, _write(3 << 3, out, at))
        at = _write_all(shape, out, _write(of_shape, out, _write(4 << 3 | 2, out, at)))
    return at


@subkernel
def _placed(lattice: Lattice, x: float, y: float) -> tuple[float, float]:
    units = lattice.units
    across, up = (x - lattice.west) / lattice.cell_width, (y - lattice.south) / lattice.cell_height
    column = min(max(int(across), 0), units.shape[0] - 2)
    row = min(max(int(up), 0), units.shape[1] - 2)
    x = y = 0.0
    for right in range(2):
        for above in range(2):
            weight = abs(1 - right - (across - column)) * abs(1 - above - (up - row))
            x += weight * units[column + right, row + above, 0]
            y += weight * units[column + right, row + above, 1]
    return x, y


@subkernel
def _narrowed(start: float, step: float, low: float, high: float) -> tuple[float, float]:
    """Narrow the shares of a step to those inside the tile along one axis (Liang and Barsky)."""
    if step == 0:
        return (low, high) if -MARGIN <= start <= EXTENT + MARGIN else (1.0, 0.0)
    one, other = (-MARGIN - start) / step, (EXTENT + MARGIN - start) / step
    return max(low, min(one, other)), min(high, max(one, other))


@subkernel
def _step(dx: int, dy: int, commands: Array, at: int) -> int:
    commands[at], commands[at + 1] = (dx << 1) ^ (dx >> 63), (dy << 1) ^ (dy >> 63)
    return at + 2


@kernel
def _draw(
    rows: Ints,
    vertices: Floats,
    starts: Array,
    jumps: Flags,
    lattice: Lattice,
    commands: Array,
    ends: Array,
) -> None:
    at = 0
    for feature, row in enumerate(rows):
        first, last = starts[row], starts[row + 1] - 1
        x, y = _placed(lattice, vertices[first, 0], vertices[first, 1])
        if first == last and 0 <= x < EXTENT and 0 <= y < EXTENT:
            commands[at] = _MOVE_TO
            at = _step(round(x), round(y), commands, at + 1)
        # The pen is where the last command left it, and `run` is the LineTo that it is extending.
        pen_x, pen_y, from_x, from_y, run, is_joined = 0, 0, 0, 0, -1, False
        for vertex in range(first + 1, last + 1):
            start_x, start_y = x, y
            x, y = _placed(lattice, vertices[vertex, 0], vertices[vertex, 1])
            dx, dy = x - start_x, y - start_y
            low, high = _narrowed(start_x, dx, 0.0, 1.0)
            low, high = _narrowed(start_y, dy, low, high)
            if jumps[vertex] or low > high or not np.isfinite(dx + dy):
                is_joined = False
                continue
            if not is_joined:
                from_x, from_y, run = round(start_x + low * dx), round(start_y + low * dy), -1
            to_x, to_y = round(start_x + high * dx), round(start_y + high * dy)
            is_joined = high == 1
            is_end = not is_joined or vertex == last or jumps[vertex + 1]
            if abs(to_x - from_x) + abs(to_y - from_y) >= (1 if is_end else _SHORTEST_STEP):
                if run < 0:
                    commands[at] = _MOVE_TO
                    run = _step(from_x - pen_x, from_y - pen_y, commands, at + 1)
                    commands[run], at = _LINE_TO, run + 1
                commands[run] += 1 << 3
                at = _step(to_x - from_x, to_y - from_y, commands, at)
                pen_x, pen_y, from_x, from_y = to_x, to_y, to_x, to_y
        ends[feature + 1] = at
