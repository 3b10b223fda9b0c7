"""A fitted model, and the one way from a table to its predictions."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from .arrays import Array, Column, Floats, Json, Table
from .columns import find_column, quoted, read_number, row_count
from .errors import InputError
from .families import FAMILIES
from .response import LARGEST_LOG_OFFSET
from .schema import UNSEEN_LEVEL, Schema, Variable, bind
from .scorer import Scorer
from .screening import Screen, name_outside, screen
from .similarity import similarity
from .threads import free_threads, parallel_map, spans

EXTRAS = ("presence", "mess", "contributions")
_ROWS_AT_ONCE = 16_384
_FEWEST_ROWS_FOR_A_THREAD = 2_048


@dataclass(frozen=True)
class PredictOptions:
    scale: str = "response"
    set: Mapping[str, str | float] = field(default_factory=dict)
    shift: Mapping[str, float] = field(default_factory=dict)
    extras: Sequence[str] = ()
    threshold: str | float | None = None

    def __post_init__(self) -> None:
        if self.scale not in ("response", "link"):
            raise InputError(f"The scale must be response or link, not {self.scale!r:.80}.")
        if unknown := [extra for extra in self.extras if extra not in EXTRAS]:
            raise InputError(f"The extras are {quoted(EXTRAS)}, not {quoted(unknown)}.")


PLAIN = PredictOptions()


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    scorer: Scorer
    summary: Json
    references: tuple[Floats, ...]  # training values, for MESS
    held_out: Floats | None = None  # for each row of the training table; NaN where it has none
    replicates: tuple[Scorer, ...] = ()  # bootstrap refits

    @property
    def inputs(self) -> list[str]:
        return self.schema.inputs

    @functools.cached_property
    def nbytes(self) -> int:
        return array_bytes(self)

    @functools.cached_property
    def _screen(self) -> Screen:
        return Screen.of(self.schema)

    def predict(
        self, table: Table, options: PredictOptions = PLAIN, first_row: int = 0
    ) -> dict[str, Column]:
        """`first_row` counts the rows before this batch, so that errors name the right one."""
        columns, offset, shifts = self.read(table, options, first_row)
        count = row_count(table.values())
        if count < 2 * _FEWEST_ROWS_FOR_A_THREAD:
            joined, flagged = self._predict_part(columns, offset, shifts, options)
        else:

            def predict_part(rows: slice) -> tuple[dict[str, Array], bool]:
                own = None if offset is None else offset[rows]
                return self._predict_part(
                    [column[rows] for column in columns], own, shifts, options
                )

            size = min(max(-(-count // free_threads()), _FEWEST_ROWS_FOR_A_THREAD), _ROWS_AT_ONCE)
            parts, flags = zip(*parallel_map(predict_part, spans(count, size)), strict=True)
            joined = {name: np.hstack([part[name] for part in parts]) for name in parts[0]}
            flagged = any(flags)
        answer: dict[str, Column] = dict(joined)
        names = self.schema.names
        answer["outside"] = (
            name_outside(joined["outside"], names) if flagged else (np.zeros(count, np.int32), [""])
        )
        if "mess_predictor" in joined:
            answer["mess_predictor"] = (joined["mess_predictor"], names)
        return answer

    def read(
        self, table: Table, options: PredictOptions, first_row: int
    ) -> tuple[list[Floats], Floats | None, Floats]:
        """The predictors before screening, the offset, and each predictor's shift."""
        schema = self.schema
        if options.set:
            count = row_count(table.values())
            fixed = {self._input(name, "--set"): value for name, value in options.set.items()}
            table = {**table, **{v.name: _constant(v, value, count) for v, value in fixed.items()}}
        try:
            found = [table[name] for name in schema.inputs]
        except KeyError:
            found = [table[name] for name in bind(schema.inputs, table)]
        columns = [
            v.raw(column, first_row) for v, column in zip(schema.predictors, found, strict=False)
        ]
        shifts = np.zeros(len(found))
        for name, delta in options.shift.items():
            variable = self._input(name, "--shift")
            if variable.levels or not math.isfinite(delta):
                raise InputError(f"--shift adds a number to a number. Use --set for {name!r}.")
            shifts[schema.inputs.index(variable.name)] = delta
        if schema.offset is None:
            return columns, None, shifts
        offset = schema.offset.read(found[-1], first_row) + shifts[-1]
        if not np.isfinite(offset).all():
            raise InputError(
                f"Column {schema.offset.name!r}, row {first_row + np.isfinite(offset).argmin() + 1}"
                f": the offset is missing. Fill it in, or use --set {schema.offset.name}=VALUE."
            )
        if FAMILIES[self.scorer.family].logarithmic and (abs(offset) > LARGEST_LOG_OFFSET).any():
            raise InputError(
                f"{schema.offset.name!r} must be a logarithm, as in training, and so not as large "
                f"as {abs(offset).max():g}. For an effort of 100, give 4.605."
            )
        return columns, offset, shifts

    def _input(self, name: str, flag: str) -> Variable:
        found = find_column(name, self.inputs)
        for variable in (*self.schema.predictors, self.schema.offset):
            if variable and variable.name == found:
                return variable
        raise InputError(f"{flag} names {name!r:.80}, but the model uses {quoted(self.inputs)}.")

    def _predict_part(
        self, columns: list[Floats], offsets: Floats | None, shifts: Floats, options: PredictOptions
    ) -> tuple[dict[str, Array], bool]:
        """The answer with `outside` still as bits, and whether any of those is set."""
        matrix = np.concatenate(columns).reshape(len(columns), -1)
        missing = np.zeros(matrix.shape[1])
        outside = np.zeros((len(columns) // 64 + 1, len(missing)), np.int64)
        flagged = screen(matrix, *self._screen, shifts, missing, outside)
        offset = 0.0 if offsets is None else offsets

        def scored(scorer: Scorer) -> Floats:
            return (scorer.link if options.scale == "link" else scorer.mean)(matrix, offset)

        answer: dict[str, Array] = {
            "prediction": scored(self.scorer),
            "outside": outside,
            "missing": missing,
        }
        if self.replicates:
            tail = (100 - self.summary["settings"]["interval"]) / 2
            refits = np.stack([scored(replicate) for replicate in self.replicates], axis=1)
            refits.sort()  # much faster than the selection that percentile would make unaided
            answer["lower"], answer["upper"] = np.percentile(refits, (tail, 100 - tail), axis=1)
        if "presence" in options.extras:
            on_link = options.scale == "link"
            mean = self.scorer.mean(matrix, offset) if on_link else answer["prediction"]
            answer["presence"] = (mean >= self.threshold(options.threshold)).astype(np.float64)
        if "mess" in options.extras:
            answer["mess"], answer["mess_predictor"] = similarity(self.references, matrix)
        if "contributions" in options.extras:
            from .explain.shapley import contribution_columns  # explaining builds on this module

            answer |= contribution_columns(self, matrix, offset)
        return answer, flagged

    def threshold(self, rule: str | float | None = None) -> float:
        """A stored threshold by name, or a number as it is."""
        stored = self.summary["thresholds"] or {}
        number = stored.get("max_tss" if rule is None else rule)
        if number is None and rule is not None:
            number = read_number(str(rule))
        if number is None or not math.isfinite(number):
            choices = f" or one of {quoted(stored)}" if stored else ", as this model stores none"
            raise InputError(f"The threshold must be a number{choices}.")
        if stored and not 0 <= number <= 1:
            raise InputError(f"The threshold is a probability, from 0 to 1, so not {number:g}.")
        return float(number)


def _constant(variable: Variable, value: str | float, count: int) -> Column:
    text = str(value)
    if variable.levels and variable.code_of(text) == UNSEEN_LEVEL:
        raise InputError(
            f"--set {variable.name}={text:.80} is not a level that the model has seen. "
            f"Use one of {quoted(variable.levels)}, or NA."
        )
    if not variable.levels and read_number(text) is None:
        raise InputError(f"--set {variable.name} takes a number or NA, not {text!r:.80}.")
    return np.zeros(count, np.int32), [text]


def array_bytes(value: object) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, tuple):
        return sum(map(array_bytes, value))
    return sum(map(array_bytes, getattr(value, "__dict__", {}).values()))
