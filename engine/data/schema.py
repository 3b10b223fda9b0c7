"""What a model learned about its columns, and the one way that it reads them.

Training, prediction, explanation, evaluation, averaging and the retraining gate all come here.
"""

import functools
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from ..arrays import Floats, Ints
from ..errors import Cell, InvalidInput
from .columns import (
    as_numbers,
    as_text,
    bind,
    canonical_label,
    find_column,
    is_float32_floor,
    is_nodata,
    quoted,
    read_number,
)
from .screening import UNSEEN_LEVEL, Encoding, Screen
from .table import Column, Table, Text, row_count
from .visits import as_years


@dataclass(frozen=True, eq=False)
class Variable:
    """A predictor, or another numeric column such as the offset."""

    name: str
    levels: tuple[str, ...] = ()  # empty for a number
    low: float = 0.0  # a predictor's training range
    high: float = 0.0
    nodata: tuple[str, ...] = ()  # canonical labels
    held: str | None = None  # if it describes a visit: its value where a table has none
    years: bool = False  # whether it is the year of a date

    @functools.cached_property
    def nodata_numbers(self) -> list[float]:
        return [number for label in self.nodata if (number := read_number(label)) is not None]

    @functools.cached_property
    def _codes(self) -> dict[str, float]:
        codes = {canonical_label(level): float(code) for code, level in enumerate(self.levels)}
        return codes | dict.fromkeys(("", *self.nodata), math.nan)

    @functools.cached_property
    def held_number(self) -> float:
        """Its held value, as `unscreened` gives it."""
        return float(self.unscreened(self.constant(str(self.held), 1))[0])

    def code_of(self, label: str) -> float:
        code = self._codes.get(label)
        if code is None:
            code = self._codes.get(canonical_label(label))
        if code is None:
            return math.nan if is_float32_floor(np.array(read_number(label) or 0)) else UNSEEN_LEVEL
        return code

    def numbers(self, column: Column, first_row: int = 0) -> Floats:
        """A response, weight or offset, NaN where missing. Not a copy, unless something changed."""
        values = self.unscreened(column, first_row)
        gaps = is_nodata(values, self.nodata)
        return np.where(gaps, np.nan, values) if gaps.any() else values

    def encode(self, column: Column) -> Floats:
        """This predictor alone, as `Schema.encode` gives it."""
        return Schema((self,), self).encode({self.name: column}).columns()[0]

    def unscreened(self, column: Column, first_row: int = 0) -> Floats:
        """Numbers with their sentinels still in, or level codes."""
        if self.years:
            return as_years(column)
        if not self.levels:
            return as_numbers(column, self.name, self.nodata, first_row)
        text = as_text(column)
        return text.by_row(map(self.code_of, text.labels), math.nan)

    def constant(self, value: str | float, rows: int) -> Text:
        text = str(value)
        if self.levels and self.code_of(text) == UNSEEN_LEVEL:
            raise InvalidInput(
                f"{text!r:.80} is not a level of {self.name} that the model has seen. "
                f"It knows {quoted(self.levels)}.",
                "Give {set} one of those, or NA.",
            )
        is_date = self.years and not math.isnan(as_years(Text.of([text]))[0])
        if not (self.levels or is_date) and read_number(text) is None:
            raise InvalidInput(
                f"{self.name} takes a number or NA, not {text!r:.80}.", "Correct {set}."
            )
        return Text(np.zeros(rows, np.int32), [text])


@dataclass(frozen=True, eq=False)
class Schema:
    predictors: tuple[Variable, ...]
    response: Variable
    offset: Variable | None = None
    exact: bool = False  # whether single-precision numbers stay as they are, as in a model from R

    @functools.cached_property
    def names(self) -> list[str]:
        return [predictor.name for predictor in self.predictors]

    @functools.cached_property
    def inputs(self) -> list[str]:
        return self.names + ([self.offset.name] if self.offset else [])

    @functools.cached_property
    def held(self) -> dict[str, str]:
        """The predictors that describe a visit, with their values where a table lacks them."""
        return {v.name: v.held for v in self.predictors if v.held is not None}

    @property
    def required(self) -> list[str]:
        """The inputs that a table must have."""
        return [name for name in self.inputs if name not in self.held]

    @property
    def of_place(self) -> list[int]:
        """The positions of the predictors that describe the place."""
        return [index for index, name in enumerate(self.names) if name not in self.held]

    @functools.cached_property
    def level_counts(self) -> Ints:
        """Zero for a numeric predictor."""
        return np.array([len(predictor.levels) for predictor in self.predictors], np.int32)

    @functools.cached_property
    def screen(self) -> Screen:
        markers = [[UNSEEN_LEVEL] if v.levels else v.nodata_numbers for v in self.predictors]
        # Each new survey is later than those before, which is no extrapolation.
        ranges = [(v.low, math.inf if v.years else v.high) for v in self.predictors]
        return Screen.of(ranges, markers, self.level_counts, self.exact)

    @property
    def reading(self) -> Hashable:
        """Equal for schemas that make the same matrix and offset of any table."""
        variables = (*self.predictors, self.offset)
        return self.exact, *(v and (v.name, v.levels, v.nodata, v.held, v.years) for v in variables)

    def encode(
        self,
        table: Table,
        fixed: Mapping[str, str | float] = MappingProxyType({}),
        shifts: Mapping[str, float] = MappingProxyType({}),
        first_row: int = 0,
    ) -> Encoding:
        """`fixed` gives columns one value in every row, and `shifts` adds to them.

        `first_row` counts the rows before this batch, so that errors name the right one.
        """
        if fixed:
            given = {self._input(name, "Correct {set}."): value for name, value in fixed.items()}
            table = {**table, **{v.name: v.constant(x, row_count(table)) for v, x in given.items()}}
        try:
            found: list[Column | None] = [table[name] for name in self.inputs]
        except KeyError:
            found = self._found(table)
        columns = [
            np.full(row_count(table), v.held_number) if x is None else v.unscreened(x, first_row)
            for v, x in zip(self.predictors, found, strict=False)
        ]
        deltas = np.zeros(len(found))
        for name, delta in shifts.items():
            variable = self._input(name, "Correct {shift}.")
            if variable.levels or not math.isfinite(delta):
                advice = "{shift} adds a number to a number. Use {set}."
                raise InvalidInput(f"{name!r} cannot be shifted by {delta:g}.", advice)
            deltas[self.inputs.index(variable.name)] = delta
        if self.offset is None or found[-1] is None:
            return Encoding(self.screen, columns, deltas, None)
        offset = self.offset.numbers(found[-1], first_row) + deltas[-1]
        if not np.isfinite(offset).all():
            at = Cell(self.offset.name, first_row + int(np.isfinite(offset).argmin()) + 1)
            advice = "Fill it in, or use {set}."
            raise InvalidInput("the offset is missing.", advice, at=at, set={at.column: "VALUE"})
        return Encoding(self.screen, columns, deltas, offset)

    def _found(self, table: Table) -> list[Column | None]:
        """Each input's column, however it is spelt. None for an absent visit column."""
        spare = [name for name in table if name not in self.inputs]
        absent = [name for name in self.held if name not in table and not find_column(name, spare)]
        needed = [name for name in self.inputs if name not in absent]
        names = dict(zip(needed, bind(needed, table), strict=True))
        return [table[names[name]] if name in names else None for name in self.inputs]

    def with_blanks(self, table: Table) -> Table:
        """An average keeps its first member's table, which may lack another's predictor."""
        blank = np.full(row_count(table), np.nan)
        absent = (name for name in self.names if not find_column(name, table))
        return {**table, **{name: blank for name in absent if name not in self.held}}

    def _input(self, name: str, advice: str) -> Variable:
        found = find_column(name, self.inputs)
        for variable in (*self.predictors, self.offset):
            if variable and variable.name == found:
                return variable
        raise InvalidInput(f"The model uses {quoted(self.inputs)}, and not {name!r:.80}.", advice)
