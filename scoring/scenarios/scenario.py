"""A scenario as it was asked for, and what it does to the columns of some rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...engine.arrays import Flags, Floats, Json
from ...engine.data.columns import (
    SENTINEL_LABELS,
    as_numbers,
    as_text,
    canonical_label,
    holds_words,
    is_nodata,
    known_numbers,
    read_number,
)
from ...engine.data.table import Column, Table, Text, concatenate
from ...engine.errors import InvalidInput
from ...engine.notices import in_words
from ...gis.records import FileRecord

ALL_BARRIERS = "all"
_MOST_NAMED = 10

Values = Callable[[slice], Table]  # a future's, for some rows of a table; blank where it has none


@dataclass(frozen=True)
class Scenario:
    """The changes to a table, in the order that they act, by the table's names for columns."""

    future: Sequence[str] = ()  # the columns that take new values from a file
    future_name: str | None = None
    set: Mapping[str, str | float] = field(default_factory=dict)
    percent: Mapping[str, float] = field(default_factory=dict)
    add: Mapping[str, float] = field(default_factory=dict)
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)  # confines all of those
    removed_barriers: Sequence[str] = ()
    derived_again: Sequence[str] = ()
    # Set in the baseline too: what the table lacks, what describes a visit, and any offset.
    supplied: Mapping[str, str | float] = field(default_factory=dict)
    # By a model's reference: its visit columns that have one value in every row, set or stored.
    held: Mapping[str, Json] = field(default_factory=dict)
    nodata: Mapping[str, Sequence[str]] = field(default_factory=dict)  # as the models declare it

    @property
    def changed(self) -> list[str]:
        return list(dict.fromkeys([*self.future, *self.set, *self.percent, *self.add]))

    @property
    def has_baseline(self) -> bool:
        return bool(self.changed or self.future_name or self.removed_barriers)

    @property
    def in_words(self) -> str:
        changes = []
        if self.future_name:
            changes.append(f"{in_words(self.future) or 'nothing new'} from {self.future_name}")
        changes += [f"{name} set to {value}" for name, value in self.set.items()]
        changes += [f"{name} {percent:+g}%" for name, percent in self.percent.items()]
        changes += [f"{name} {delta:+g}" for name, delta in self.add.items()]
        place = f" where {_place(self.where)}" if self.where else ""
        parts = [in_words(changes) + place] if changes else []
        if list(self.removed_barriers) == [ALL_BARRIERS]:
            parts.append("all barriers removed")
        elif len(self.removed_barriers) > _MOST_NAMED:  # as in a plan
            parts.append(f"{len(self.removed_barriers):,} barriers removed")
        elif self.removed_barriers:
            ids = _parted(self.removed_barriers)
            parts.append(f"{'barriers' if len(ids) > 1 else 'barrier'} {in_words(ids)} removed")
        again = in_words(self.derived_again)
        return "; ".join(parts) + (f", with {again} derived again" if again else "")

    def added_to(self, record: FileRecord) -> FileRecord:
        """A scored file's record, with this scenario in words and the values that are held."""
        words = self.in_words if self.has_baseline else None
        held = dict(self.held) if any(self.held.values()) else {}
        return replace(record, scenario=words, future=self.future_name, held=held)

    def chosen(self, table: Table, rows: int) -> Flags:
        """The rows that `where` names."""
        chosen = np.ones(rows, bool)
        for name, values in self.where.items():
            # A value with a comma in it may be one name, or several.
            wanted = set(map(canonical_label, [*values, *_parted(values)]))
            text = as_text(table[name])
            chosen &= text.by_row((canonical_label(x) in wanted for x in text.labels), "" in wanted)
        return chosen

    def with_new_values(self, table: Table, future: Table, chosen: Flags) -> dict[str, Column]:
        """Apply the future and the percentages. A model itself does `set` and `add`."""
        changed = dict(table)
        for name in table.keys() & self.future:
            changed[name] = either(chosen & ~is_blank(future[name]), future[name], table[name])
        for name in self.percent.keys() & table.keys():
            markers = [*self.nodata.get(name, ()), *SENTINEL_LABELS]
            values = as_numbers(changed[name], name, markers)
            factor = (100 + self.percent[name]) / 100
            changed[name] = np.where(chosen & ~is_nodata(values, markers), values * factor, values)
        return changed

    def with_set_and_add(self, name: str, values: Floats, chosen: Flags) -> Floats:
        """Apply `set` and `add` as a model does, to a column that others are derived from."""
        if name in self.set:
            number = read_number(str(self.set[name]))
            if number is None:
                raise InvalidInput(
                    f"{name} takes a number or NA, not {self.set[name]!r:.80}.", "Correct {set}."
                )
            values = np.where(chosen, number, values)
        return np.where(chosen, values + self.add.get(name, 0.0), values)

    def as_scored(self, name: str, column: Column, chosen: Flags) -> Column:
        """A predictor's values once a model has applied `set` and `add`."""
        if name in self.set and read_number(value := str(self.set[name])) is None:
            return either(chosen, Text(np.zeros(len(chosen), np.int32), [value]), column)
        if isinstance(column, Text) and holds_words(column):
            return column
        known = known_numbers(column, name, [*self.nodata.get(name, ()), *SENTINEL_LABELS])
        return self.with_set_and_add(name, known, chosen)


def require_chosen(where: Mapping[str, Sequence[str]], rows_chosen: int) -> None:
    if where and not rows_chosen:
        raise InvalidInput(f"There is no row where {_place(where)}.", "Check {where}.")


def either(first: Flags, one: Column, other: Column) -> Column:
    """Each row from `one` where `first` is true, and otherwise from `other`."""
    if not (isinstance(one, Text) or isinstance(other, Text)):
        return np.where(first, one, other)
    both = concatenate([{"": as_text(one)}, {"": as_text(other)}])[""]
    return both[np.arange(len(first)) + np.where(first, 0, len(first))]


def is_blank(column: Column) -> Flags:
    if isinstance(column, Text):
        return column.by_row((not canonical_label(label) for label in column.labels), True)
    return np.isnan(column)


def _parted(values: Sequence[str]) -> list[str]:
    return [part.strip() for text in values for part in text.split(",") if part.strip()] or [""]


def _place(where: Mapping[str, Sequence[str]]) -> str:
    return in_words([f"{name} is {' or '.join(_parted(given))}" for name, given in where.items()])
