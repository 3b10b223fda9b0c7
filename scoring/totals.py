"""How much of a network is suitable, changed, or scored on doubtful ground, in rows and km.

`score` adds these up as it writes, and `totals_of` adds them up again from what it wrote.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.arrays import Array, Floats, Json
from ..engine.data.columns import as_numbers, as_text, find_column, fold_case
from ..engine.data.table import Column, Table, Text, take
from ..engine.errors import InvalidInput
from ..engine.model.options import outside_counts
from ..gis.cells import typed
from ..gis.lengths import in_kilometres
from ..gis.records import FileRecord
from ..gis.records.scores import Totals, Unmodelled
from ..gis.source import Data, name_of
from ..gis.styling.scores import ModelScores, kept_column, model_scores, repeats_column
from ..gis.tables import grid_files, open_table, read_record
from ..proto.columns import to_columns
from .bounds import CHANGES, ENDS, bounds, sample, with_ties

LABELS = {
    "total": "all",
    "suitable": "suitable",
    "baseline": "suitable in the baseline",
    "gained": "gained",
    "lost": "lost",
    "net_change": "gained less lost",
    "expected": "expected (probability times length)",
    "baseline_expected": "expected in the baseline",
    "expected_change": "change in expected",
    "outside": "outside the training range",
    "missing": "with a predictor missing",
    "without_length": "with no length",
    "repeated": "repeats of a segment, not counted",
}
OF_A_SCENARIO = ("suitable", "gained", "lost", "expected", *CHANGES)
# Each of these is also given in two parts: inside the training range, both in the baseline and in
# any scenario, and outside it.
_PREDICTED = ("baseline", "baseline_expected", *OF_A_SCENARIO)
_AT_THE_THRESHOLD = {"suitable", "baseline"}
_PARTED = ("total", *_PREDICTED)
KEYS = [
    *LABELS,
    *(f"{key}_{side}" for key in _PARTED for side in ("inside", "outside")),
    *(f"{key}{side}_{end}" for side in ("", "_inside") for key in _PREDICTED for end in ENDS),
]
_CELLS_AT_ONCE = 1 << 20

_Reader = Callable[[Sequence[str]], Iterator[Table]]
_Drawn = Callable[[Array], Mapping[str, Array]]  # scores the rows with those numbers by each draw


class Tally:
    """One model's totals, under those of `KEYS` that apply. With no lengths, `km` is empty."""

    def __init__(self, probability: bool = False) -> None:
        self.rows: Counter[str] = Counter()
        self.km: Counter[str] = Counter()
        self.outside_by_predictor: Counter[str] = Counter()
        self._probability = probability
        self._is_scenario = False
        self._groups: dict[str, tuple[int, str]] = {}  # each one's position and first spelling
        self._sums: dict[str, dict[str, Floats]] = {"rows": {}, "km": {}, "errors": {}}
        self._errors: dict[str, Floats] = {}  # by key: each draw's total less the model's

    def add(
        self,
        scored: Table,
        km: Floats | None,
        by: Column | None = None,
        repeated: Array | None = None,
        drawn: _Drawn | None = None,
    ) -> None:
        """Count some scored rows, except those where `repeated` is 1. `drawn` gives them bounds."""
        self._is_scenario = "baseline" in scored
        once = None if repeated is None else np.flatnonzero(repeated == 0)
        if once is not None:
            self.rows["repeated"] += len(scored["prediction"]) - len(once)
            scored = take(scored, once)
            km, by = (None if km is None else km[once]), (None if by is None else by[once])
        outside = scored.get("outside")
        if isinstance(outside, Text):
            counts = np.bincount(outside.codes + 1)[1:].tolist()
            for label, count in zip(outside.labels, counts, strict=False):
                self.outside_by_predictor.update({name: count for name in label.split(";") if name})
        rows, beyond = _marks(scored), _is_beyond(scored)
        predicted = _predicted(scored, self._probability and km is not None)
        rows |= {key: amount for key, amount in predicted.items() if "expected" not in key}
        sizes, lengths = np.ones(len(beyond)) if km is None else np.nan_to_num(km), {}
        if km is not None:
            lengths = {key: sizes * amount for key, amount in (rows | predicted).items()}
            rows["without_length"] = np.isnan(km)
        for amounts in (rows, lengths) if "outside" in rows else ():
            for key in (key for key in _PARTED if key in amounts):
                amounts[f"{key}_inside"] = amounts[key] * ~beyond
                amounts[f"{key}_outside"] = amounts[key] * beyond
        self.rows.update({key: _count(mark) for key, mark in rows.items()})
        self.km.update({key: float(values.sum()) for key, values in lengths.items()})
        groups = None if by is None else self._positions(as_text(by).in_label_order())
        if groups is not None:
            self._add_groups(groups, {"rows": rows, "km": lengths})
        if drawn and predicted and sizes.any():
            # Each group, each side of the training range, and what a scenario moves, is sampled.
            moved = sum(scored.get(name, 0) != 0 for name in ("difference", "change"))
            strata = 3 * beyond + moved + (0 if groups is None else 6 * groups)
            picked, weights = sample(strata, sizes, np.asarray(scored["prediction"]))
            by_draws = drawn(picked if once is None else once[picked])
            errors = {
                key: (amount - predicted[key][picked].astype(np.float64)) * weights
                for key, amount in _predicted(by_draws, "expected" in predicted).items()
            }
            errors |= {key: with_ties(errors[key]) for key in errors.keys() & _AT_THE_THRESHOLD}
            errors |= {f"{key}_inside": values * ~beyond[picked] for key, values in errors.items()}
            self._add_errors({key: values.sum(axis=1) for key, values in errors.items()})
            if groups is not None:
                self._add_groups(groups[picked], {"errors": errors})

    def merge(self, other: Totals) -> None:
        """Add the `sums` of another tally."""
        self._is_scenario = bool(other.is_scenario)
        self.rows.update(other.rows)
        self.km.update(other.km)
        self.outside_by_predictor.update(other.outside_by_predictor)
        self._add_errors(other.errors or {})
        if groups := other.groups:
            amounts = {
                unit: {
                    key: np.array([group[unit][key] for group in groups]).T
                    for key in groups[0].get(unit, ())
                }
                for unit in self._sums
            }
            self._add_groups(self._positions(Text.of(group.group for group in groups)), amounts)

    def groups(self, to_merge: bool = False) -> list[Totals]:
        """The totals of each value of `by`, the largest first. Rows with none are the group ""."""
        rows = {key: sums.astype(int).tolist() for key, sums in self._sums["rows"].items()}
        km = {key: sums.tolist() for key, sums in self._sums["km"].items()}
        found = [
            _totals(
                {key: sums[position] for key, sums in rows.items()},
                {key: sums[position] for key, sums in km.items()},
                {key: sums[:, position] for key, sums in self._sums["errors"].items()},
                to_merge,
                group=label,
            )
            for position, label in self._groups.values()
        ]
        return sorted(found, key=lambda part: (-part.amounts(part.unit)["total"], part.group))

    def sums(self) -> Totals:
        """Every total, with none withheld, and with its errors in place of bounds: for `merge`."""
        return replace(self._whole(to_merge=True), is_scenario=self._is_scenario)

    def claims(self) -> Totals:
        """The totals to show. A scenario's are None where most of the river is outside."""
        totals = self._whole(to_merge=False)
        return _supported(totals) if self._is_scenario else totals

    def bounded(self) -> Json:
        """The whole's amounts and their bounds, in km or else in rows. Empty if there are none."""
        amounts = self.km or self.rows
        ends = dict(bounds(amounts, self._errors, whole_numbers=not self.km))
        return ends and {**amounts, **ends}

    def _whole(self, to_merge: bool) -> Totals:
        groups, causes = self.groups(to_merge) or None, self.outside_by_predictor
        return _totals(
            self.rows, self.km, self._errors, to_merge, outside_by_predictor=causes, groups=groups
        )

    def _add_errors(self, errors: Mapping[str, Floats | list[float]]) -> None:
        self._errors |= {key: np.add(self._errors.get(key, 0), x) for key, x in errors.items()}

    def _positions(self, by: Text) -> Array:
        """Each row's group, by its position in the sums, which grow to hold any new one."""

        def position(label: str) -> int:
            return self._groups.setdefault(fold_case(label), (len(self._groups), label.strip()))[0]

        blank = position("") if (by.codes < 0).any() else 0
        positions = by.by_row(map(position, by.labels), blank)
        for columns in self._sums.values():
            for key, sums in columns.items():
                if added := len(self._groups) - sums.shape[-1]:
                    columns[key] = np.append(sums, np.zeros((*sums.shape[:-1], added)), axis=-1)
        return positions

    def _add_groups(self, positions: Array, amounts: Mapping[str, Mapping[str, Array]]) -> None:
        """Each amount has a value for each row or, if it is an error, for each draw and row."""
        count = len(self._groups)
        for unit, columns in amounts.items():
            for key, values in columns.items():
                sums = np.array([np.bincount(positions, x, count) for x in np.atleast_2d(values)])
                sums = sums.reshape(*values.shape[:-1], count).astype(np.float64)
                self._sums[unit][key] = sums + self._sums[unit].get(key, 0)


def _totals(
    rows: Json, km: Json, errors: Mapping[str, Floats], to_merge: bool, **others: Any
) -> Totals:
    """Totals with their errors, or else with bounds: on the km or, with no lengths, the rows."""
    if to_merge:
        listed = {key: values.tolist() for key, values in errors.items()}
        return Totals(rows=rows, km=km, errors=listed or None, **others)
    ends = dict(bounds(km or rows, errors, whole_numbers=not km))
    return Totals(rows={**rows, **({} if km else ends)}, km=km and {**km, **ends}, **others)


def with_bounds(record: FileRecord, tallies: Sequence[Tally]) -> FileRecord:
    """Add the totals that have bounds to a scored file's record, as its rows cannot give them."""
    found = {m.ref: tally.bounded() for m, tally in zip(record.models, tallies, strict=True)}
    return replace(record, bounded={ref: amounts for ref, amounts in found.items() if amounts})


def share_outside(totals: Totals) -> float:
    """The share of the kilometres, or else of the rows, that is outside the training range."""
    amounts = totals.km if totals.km.get("total") else totals.rows
    return float(amounts.get("total_outside", 0) / (amounts["total"] or 1))


def at_prevalence(species: Unmodelled, totals: Totals) -> Totals:
    """The totals of a species with no model, on the river that a model's `totals` are of."""
    km = totals.km.get("total")
    expected = {} if km is None else {"total": km, "expected": km * species.prevalence}
    return Totals(group=totals.group, rows={"total": totals.rows["total"]}, km=expected)


def _supported(totals: Totals) -> Totals:
    """Withhold a scenario's totals, and any group's, where most is outside the training range."""
    is_outside, rows, km = share_outside(totals) > 0.5, totals.rows, totals.km
    if is_outside:
        unknown = {f"{key}_{end}" for key in OF_A_SCENARIO for end in ("outside", *ENDS)}
        unknown.update(OF_A_SCENARIO)
        rows, km = ({k: None if k in unknown else x for k, x in by.items()} for by in (rows, km))
    groups = totals.groups and [*map(_supported, totals.groups)]
    return replace(totals, rows=rows, km=km, groups=groups, mostly_outside=is_outside)


def _is_outside(column: Column) -> Array:
    """Flag the rows outside the training range, from a table's names or a raster's count."""
    return np.asarray((outside_counts(column) if isinstance(column, Text) else column) > 0)


def _is_beyond(scored: Table) -> Array:
    """Flag the rows that are outside the training range, in the baseline or in the scenario."""
    beyond = np.zeros(len(scored["prediction"]), bool)
    for name in scored.keys() & {"outside", "baseline_outside"}:
        beyond |= _is_outside(scored[name])
    return beyond


def _marks(scored: Table) -> dict[str, Array]:
    marks = {"total": np.ones(len(scored["prediction"]), bool)}
    if "outside" in scored:
        marks["outside"] = _is_outside(scored["outside"])
    if isinstance(missing := scored.get("missing"), np.ndarray):
        marks["missing"] = missing > 0
    return marks


def _predicted(scored: Mapping[str, Column], is_expected: bool) -> dict[str, Array]:
    """What each row adds, for each unit of its length, to the totals that rest on predictions."""
    numbers = {name: column for name, column in scored.items() if not isinstance(column, Text)}
    amounts: dict[str, Array] = {}
    if "presence" in numbers:
        amounts["suitable"] = numbers["presence"] > 0
    if numbers.keys() >= {"presence", "change"}:
        change = numbers["change"]
        amounts["baseline"] = numbers["presence"] - change > 0
        amounts |= {"gained": change > 0, "lost": change < 0, "net_change": change}
    if is_expected:
        amounts["expected"] = numbers["prediction"]
    if is_expected and "baseline" in numbers:
        amounts["baseline_expected"] = numbers["baseline"]
        amounts["expected_change"] = numbers["prediction"] - numbers["baseline"]
    return amounts


def _count(marks: Array) -> int:
    """Count flags, or sum changes of 1 and -1."""
    return int(np.count_nonzero(marks) if marks.dtype == bool else marks.sum())


def totals_of(data: Data, layer: str | None = None, checksum: str | None = None) -> Tally:
    """Total a scored file or frame, for the model with that checksum or else for its first."""
    record = read_record(data, layer)
    with _opened(data, layer) as (available, read):
        scored = model_scores(record, available)
        models = [model for model in scored if checksum in (None, model.checksum)]
        if not models:
            raise InvalidInput(f"{name_of(data)} has no predictions of this model.")
        tally = Tally(models[0].ref in (record.probabilities or ()))
        names = _columns_counted(models[0], record, available)
        for rows in read(list(dict.fromkeys(names.values()))):
            table, km = {key: rows[name] for key, name in names.items()}, None
            if "length" in table:
                lengths = as_numbers(table["length"], names["length"])
                km = in_kilometres(lengths, names["length"], record.length_unit, check=False)
            repeated = np.asarray(table["repeated"]) if "repeated" in table else None
            tally.add(table, km, table.get("by"), repeated)
    # A file that was edited after scoring has other totals than those that the bounds are of.
    stored, amounts = record.bounded.get(models[0].ref, {}), tally.km or tally.rows
    if all(math.isclose(stored.get(key, math.inf), x, abs_tol=1e-3) for key, x in amounts.items()):
        amounts.update({key: x for key, x in stored.items() if key.endswith(ENDS)})
    return tally


def _columns_counted(
    model: ModelScores, record: FileRecord, available: Sequence[str]
) -> dict[str, str]:
    """The file's names for the scores, and for `length` and `by`. Its prediction is first."""
    names: dict[str, str | None] = {**model.columns, "repeated": repeats_column(record, available)}
    before_renaming = {new: old for old, new in record.rename.items()}
    for key, name in (("length", record.length), ("by", record.by)):
        if name:
            renamed = find_column(name, before_renaming)
            in_file = before_renaming[renamed] if renamed else name
            names[key] = kept_column(record, in_file, available)
    return {key: name for key, name in names.items() if name}


@contextmanager
def _opened(data: Data, layer: str | None) -> Iterator[tuple[Sequence[str], _Reader]]:
    """Open a table or raster, and yield its columns' names and a function that reads some."""
    if not (grids := grid_files(data)):
        with open_table(data, layer) as source:
            yield (
                source.schema.names,
                lambda names: map(to_columns, map(typed, source.batches(names))),
            )
        return
    import rasterio

    def cells(names: Sequence[str]) -> Iterator[Table]:
        height = _CELLS_AT_ONCE // grid.width + 1
        for top in range(0, grid.height, height):
            window = (top, min(top + height, grid.height)), (0, grid.width)
            values = grid.read([1 + bands.index(name) for name in names], window=window)
            yield dict(zip(names, values[:, np.isfinite(values[0])], strict=True))

    with rasterio.open(grids[0]) as grid:
        bands = [name or "" for name in grid.descriptions]
        yield bands, cells
