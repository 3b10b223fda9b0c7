"""A theme is one way to colour a file's rows: a number for each row, and a legend for those."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...engine.arrays import Floats, Json
from ...engine.data.columns import SENTINEL_LABELS, as_numbers, as_text, known_numbers
from ...engine.data.table import Table, Text
from ...engine.model.options import outside_counts
from . import legends
from .legends import Legend


@dataclass(frozen=True)
class Theme(ABC):
    name: str  # in a menu
    title: str  # over the legend
    columns: tuple[str, ...]  # as the file names them
    # The columns that say where these values are extrapolated, which a map marks with a halo.
    flags: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def read_columns(self) -> tuple[str, ...]:
        """The columns that its values and its legend need."""
        return (*self.columns, *self.flags)

    def to_json(self) -> Json:
        return vars(self) | {"kind": type(self).__name__}

    @abstractmethod
    def values(self, table: Table) -> Floats:
        """A number for each row; NaN where it is missing."""

    @abstractmethod
    def legend(self, table: Table) -> Legend:
        """Make a legend that suits these rows, which may be a sample."""


def extrapolated(table: Table, flags: Sequence[str]) -> Floats:
    """1 where any of the columns, which name predictors or in a raster count them, has one."""
    columns = (table[name] for name in flags)
    counts = [outside_counts(column) if isinstance(column, Text) else column for column in columns]
    return np.asarray(np.greater(counts, 0).any(axis=0), np.float64)


@dataclass(frozen=True)
class Amount(Theme):
    """A theme of a quantity: the first column, less any second."""

    ramp: Sequence[str] = legends.BLUES
    from_zero: bool = False
    scaled_as: str | None = None  # a column whose legend is shared, so that the two compare

    @property
    def read_columns(self) -> tuple[str, ...]:
        return (*super().read_columns, *filter(None, [self.scaled_as]))

    def values(self, table: Table) -> Floats:
        first, *second = (known_numbers(table[x], x, SENTINEL_LABELS) for x in self.columns)
        return first - second[0] if second else first

    def legend(self, table: Table) -> Legend:
        like = self.scaled_as
        values = as_numbers(table[like], like) if like else self.values(table)
        return Legend.of_ranges(legends.round_breaks(values, self.from_zero), self.ramp)


@dataclass(frozen=True)
class Difference(Amount):
    ramp: Sequence[str] = legends.FALL_TO_RISE

    def legend(self, table: Table) -> Legend:
        return Legend.of_ranges(legends.breaks_around_zero(self.values(table)), self.ramp)


@dataclass(frozen=True)
class Classes(Theme):
    """A theme whose values number its classes. Later classes are drawn over earlier ones."""

    @property
    @abstractmethod
    def classes(self) -> dict[str, str]:
        """Each class's colour, by its label."""

    def legend(self, table: Table) -> Legend:
        return Legend.of_classes(list(self.classes), list(self.classes.values()))


@dataclass(frozen=True)
class Extrapolation(Classes):
    """A theme of the rows that are outside the training range."""

    @property
    def classes(self) -> dict[str, str]:
        return {"Within the training range": legends.PALE, "Outside it": legends.PURPLE}

    def values(self, table: Table) -> Floats:
        return extrapolated(table, self.columns)


@dataclass(frozen=True)
class Change(Classes):
    """A theme of gains and losses, from `presence`, `change`, then columns that flag doubt."""

    @property
    def classes(self) -> dict[str, str]:
        return {
            "Stays unsuitable": legends.PALE,
            "Stays suitable": legends.GREY,
            "Gained": "#1e90e0",
            "Lost": legends.ORANGE,
        } | ({"Unknown: outside the training range": legends.HALO} if self.columns[2:] else {})

    def values(self, table: Table) -> Floats:
        presence, change = (as_numbers(table[name], name) for name in self.columns[:2])
        unknown = extrapolated(table, self.columns[2:]) > 0
        return np.select([unknown, change > 0, change < 0], [4.0, 2.0, 3.0], presence)


@dataclass(frozen=True)
class Labels(Classes):
    """A theme of a column of words. The commonest have a colour each."""

    commonest: tuple[str, ...] = ()
    has_others: bool = False

    @property
    def classes(self) -> dict[str, str]:
        others = {"(any other)": legends.PALE} if self.has_others else {}
        return others | dict(zip(self.commonest, legends.DISTINCT, strict=False))

    def values(self, table: Table) -> Floats:
        text = as_text(table[self.columns[0]])
        number = {label: float(index) for index, label in enumerate(self.classes)} | {"": np.nan}
        return text.by_row((number.get(label, 0.0) for label in text.labels), np.nan)
