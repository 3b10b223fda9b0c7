"""Turning a batch of columns into the matrix that scorers read, and noting what is amiss."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Ints
from ..runtime.kernels import kernel, subkernel
from ..runtime.threads import spans
from .columns import FLOAT32_FLOOR
from .table import Text

UNSEEN_LEVEL = -1.0
ROWS_AT_ONCE = 16_384
_FLOOR_LOW, _FLOOR_HIGH = FLOAT32_FLOOR
# A float32 copy of the lowest or highest training value is not outside the range.
_RANGE_SLACK = 1e-7
_POWERS_OF_TEN = 10.0 ** np.arange(17)


class Screen(NamedTuple):
    ranges: Floats  # low and high for each predictor
    nodata: Floats  # each predictor's markers, padded with NaN
    categorical: Array
    exact: bool

    @classmethod
    def of(
        cls,
        ranges: Sequence[tuple[float, float]],
        markers: list[list[float]],
        level_counts: Ints,
        exact: bool,
    ) -> "Screen":
        nodata = np.full((len(markers), max(map(len, markers))), math.nan)
        for row, numbers in zip(nodata, markers, strict=True):
            row[: len(numbers)] = numbers
        slack = np.abs(ranges) * (-_RANGE_SLACK, _RANGE_SLACK)
        return cls(np.array(ranges) + slack, nodata, level_counts > 0, bool(exact))


class Encoded(NamedTuple):
    matrix: Floats  # (predictors, rows): numbers or level codes, and NaN where missing
    offset: Floats | float
    missing: Floats  # (rows,): how many predictors are
    outside: Array  # (words, rows): a bit for each predictor beyond its range or levels
    any_outside: bool


class Encoding(NamedTuple):
    """A table that is screened as it is used, so that a large one is never copied whole."""

    screen: Screen
    unscreened: list[Floats]
    shifts: Floats
    offset: Floats | None

    def rows(self, rows: slice | None = None) -> Encoded:
        columns = self.unscreened if rows is None else [own[rows] for own in self.unscreened]
        matrix = np.concatenate(columns).reshape(len(columns), -1)
        missing = np.zeros(matrix.shape[1])
        outside = np.zeros((len(columns) // 64 + 1, len(missing)), np.int64)
        any_outside = screen(matrix, *self.screen, self.shifts, missing, outside)
        offset = 0.0 if self.offset is None else self.offset[rows or slice(None)]
        return Encoded(matrix, offset, missing, outside, any_outside)

    def columns(self) -> tuple[Floats, ...]:
        """The matrix's rows, apart. Each is the caller's own array, unless something changed."""
        columns = list(self.unscreened)
        for rows in spans(len(columns[0]), ROWS_AT_ONCE):
            for index, values in enumerate(self.rows(rows).matrix):
                given = self.unscreened[index]
                if values.tobytes() != given[rows].tobytes():
                    columns[index] = given.copy() if columns[index] is given else columns[index]
                    columns[index][rows] = values
        return tuple(columns)


@subkernel
def _is_widened(value: float) -> bool:
    """Whether a fraction was a float32, allowing for its having been printed to 15 digits."""
    parts = value * (8.0 if abs(value) < 1e3 else 1.0)  # eighths there are short decimals already
    return bool((abs(value - np.float32(value)) <= 1e-14 * abs(value)) & (parts != np.floor(parts)))


@kernel
def _restore_decimals(values: Floats) -> None:
    """Read 18.299999237060547, which is how a raster holds 18.3, as 18.3.

    A cut is often such a decimal, halfway between 18.2 and 18.4, and would part the two.
    """
    widened = False
    for row in range(len(values)):
        widened |= _is_widened(values[row])
    for row in range(len(values) if widened else 0):
        value = values[row]
        if _is_widened(value) and 1e-9 < abs(value) < 1e6:
            places = 5 - math.floor(math.log10(abs(value)))
            for scale in (_POWERS_OF_TEN[places + 1], _POWERS_OF_TEN[places]):
                decimal = np.rint(value * scale) / scale
                values[row] = decimal if np.float32(decimal) == np.float32(value) else values[row]


@kernel
def screen(
    matrix: Floats,
    ranges: Floats,
    nodata: Floats,
    categorical: Array,
    exact: bool,
    shifts: Floats,
    missing: Floats,
    outside: Array,
) -> bool:
    """Blank markers and unseen levels, then shift. Says whether any bit of `outside` was set."""
    flagged = 0
    for predictor in range(len(matrix)):
        values, flags = matrix[predictor], outside[predictor >> 6]
        bit = 1 << (predictor & 63)
        unseen = bit if categorical[predictor] else 0
        for marker in nodata[predictor]:
            for row in range(len(values)):
                flags[row] |= unseen if values[row] == marker else 0
                values[row] = math.nan if values[row] == marker else values[row]
        if not exact:
            _restore_decimals(values)
        low, high, shift = ranges[predictor, 0], ranges[predictor, 1], shifts[predictor]
        for row in range(len(values)):
            value = values[row]
            value = math.nan if (value >= _FLOOR_LOW) & (value <= _FLOOR_HIGH) else value + shift
            values[row] = value
            missing[row] += 1.0 if value != value else 0.0
            flags[row] |= bit if (value < low) | (value > high) else 0
            flagged |= flags[row]
    return flagged != 0


def name_outside(outside: Array, any_outside: bool, names: list[str]) -> Text:
    """Each row's flagged predictors, joined by semicolons."""
    if not any_outside:
        return Text(np.zeros(outside.shape[1], np.int32), [""])
    if 1 << len(names) <= 8 * outside.shape[1]:  # counting every possible pattern beats a search
        patterns = np.flatnonzero(np.bincount(outside[0])[1:]) + 1
        numbers = np.zeros(1 << len(names), np.int32)
        numbers[patterns] = np.arange(len(patterns)) + 1
        codes = numbers[outside[0]]
    else:
        codes, rows = np.zeros(outside.shape[1], np.int32), np.flatnonzero(outside.any(axis=0))
        # Opaque bytes compare far more slowly, and are only needed past 63 predictors.
        item = np.dtype(np.int64 if len(outside) == 1 else f"V{8 * len(outside)}")
        flagged = outside[:, rows].T.flatten().view(item)
        patterns = np.unique(flagged)
        codes[rows] = np.searchsorted(patterns, flagged) + 1
    words = patterns.view(np.uint8).reshape(-1, 8 * len(outside))
    bits = np.unpackbits(words, axis=1, count=len(names), bitorder="little").tolist()
    return Text(codes, ["", *(";".join(itertools.compress(names, own)) for own in bits)])
