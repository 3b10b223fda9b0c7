"""What a model learned about its columns, and how it reads them again."""

import functools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import Column, Floats, Ints
from .columns import (
    as_numbers,
    as_text,
    canonical_label,
    find_column,
    fold_case,
    is_float32_floor,
    quoted,
    read_number,
)
from .errors import InputError

UNSEEN_LEVEL = -1.0
_SHAPEFILE_NAME_LENGTH = 10


@dataclass(frozen=True, eq=False)
class Variable:
    """A predictor, or another numeric column such as the offset."""

    name: str
    levels: tuple[str, ...] = ()  # empty for a number
    low: float = 0.0  # a predictor's training range
    high: float = 0.0
    nodata: tuple[str, ...] = ()  # canonical labels

    @functools.cached_property
    def nodata_numbers(self) -> list[float]:
        return [number for label in self.nodata if (number := read_number(label)) is not None]

    @functools.cached_property
    def _codes(self) -> dict[str, float]:
        codes = {canonical_label(level): float(code) for code, level in enumerate(self.levels)}
        return codes | dict.fromkeys(("", *self.nodata), math.nan)

    def code_of(self, label: str) -> float:
        code = self._codes.get(label)
        if code is None:
            code = self._codes.get(canonical_label(label))
        if code is None:
            return math.nan if is_float32_floor(np.array(read_number(label) or 0)) else UNSEEN_LEVEL
        return code

    def raw(self, column: Column, first_row: int = 0, hint: str = "") -> Floats:
        """Numbers with their sentinels still in, or level codes."""
        if not self.levels:
            return as_numbers(column, self.name, self.nodata, first_row, hint)
        codes, labels = as_text(column)
        return np.array([*map(self.code_of, labels), math.nan])[codes]

    def read(self, column: Column, first_row: int = 0, hint: str = "") -> Floats:
        """Numbers or level codes, NaN where missing. Not a copy, unless something changed."""
        values = self.raw(column, first_row, hint)
        if self.levels:
            return np.where(values == UNSEEN_LEVEL, np.nan, values)
        gaps = np.isin(values, self.nodata_numbers) | is_float32_floor(values)
        return np.where(gaps, np.nan, values) if gaps.any() else values


@dataclass(frozen=True, eq=False)
class Schema:
    predictors: tuple[Variable, ...]
    response: Variable
    offset: Variable | None = None

    @functools.cached_property
    def names(self) -> list[str]:
        return [predictor.name for predictor in self.predictors]

    @functools.cached_property
    def inputs(self) -> list[str]:
        return self.names + ([self.offset.name] if self.offset else [])

    @functools.cached_property
    def level_counts(self) -> Ints:
        """Zero for a numeric predictor."""
        return np.array([len(predictor.levels) for predictor in self.predictors], np.int32)


def bind(needed: Sequence[str], available: Collection[str]) -> list[str]:
    """The column that serves each needed name."""
    found = [find_column(name, available) for name in needed]
    if None not in found:
        return [name for name in found if name is not None]
    absent = [name for name, match in zip(needed, found, strict=True) if match is None]
    spare = [name for name in available if name not in found]
    renames = [
        f"--rename {other}={name}" for name in absent for other in spare if _is_cut(other, name)
    ]
    rename = " ".join(renames[:20]) or f"--rename OLD={absent[0]}"
    raise InputError(
        f"The model needs {quoted(absent)}, which the data does not have. If it goes by another "
        f"name, use {rename}. To give every row one value, use --set {absent[0]}=VALUE."
    )


def _is_cut(short: str, name: str) -> bool:
    """Whether `short` may be `name` as a shapefile keeps it, numbered if that made two alike."""
    stem = fold_case(short).rstrip("0123456789").rstrip("_")
    cut = len(short) == _SHAPEFILE_NAME_LENGTH < len(name)
    return cut and len(stem) > 5 and fold_case(name).startswith(stem)
