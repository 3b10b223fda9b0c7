"""How much of a network is suitable, changed, or scored on doubtful ground, in rows and km.

`score` adds these up as it writes, and `totals_of` adds them up again from what it wrote.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ..engine.arrays import Array, Floats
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

LABELS = {
    "total": "all",
    "suitable": "suitable",
    "baseline": "suitable in the baseline",
    "gained": "gained",
    "lost": "lost",
    "expected": "expected (probability times length)",
    "baseline_expected": "expected in the baseline",
    "outside": "outside the training range",
    "missing": "with a predictor missing",
    "without_length": "with no length",
    "repeated": "repeats of a segment, not counted",
}
OF_A_SCENARIO = ("suitable", "gained", "lost", "expected")
# Each of these is also given in two parts: inside the training range, both in the baseline and in
# any scenario, and outside it.
_PARTED = ("total", "baseline", "baseline_expected", *OF_A_SCENARIO)
KEYS = [*LABELS, *(f"{key}_{side}" for key in _PARTED for side in ("inside", "outside"))]
_CELLS_AT_ONCE = 1 << 20

_Reader = Callable[[Sequence[str]], Iterator[Table]]


class Tally:
    """One model's totals, under those of `KEYS` that apply. With no lengths, `km` is empty."""

    def __init__(self, probability: bool = False) -> None:
        self.rows: Counter[str] = Counter()
        self.km: Counter[str] = Counter()
        self.outside_by_predictor: Counter[str] = Counter()
        self._probability = probability
        self._is_scenario = False
        self._groups: dict[str, tuple[int, str]] = {}  # each one's position and first spelling
        self._sums: dict[str, dict[str, Floats]] = {"rows": {}, "km": {}}

    def add(
        self,
        scored: Table,
        km: Floats | None,
        by: Column | None = None,
        repeated: Array | None = None,
    ) -> None:
        """Count some scored rows, except those where `repeated` is 1."""
        self._is_scenario = "baseline" in scored
        if repeated is not None:
            self.rows["repeated"] += int(np.count_nonzero(repeated))
            once = repeated == 0
            scored = take(scored, once)
            km, by = (None if km is None else km[once]), (None if by is None else by[once])
        outside = scored.get("outside")
        if isinstance(outside, Text):
            counts = np.bincount(outside.codes + 1)[1:].tolist()
            for label, count in zip(outside.labels, counts, strict=False):
                self.outside_by_predictor.update({name: count for name in label.split(";") if name})
        rows = _marks(scored)
        lengths: dict[str, Floats] = {}
        if km is not None:
            known = np.nan_to_num(km)
            lengths = {key: known * mark for key, mark in rows.items()}
            rows["without_length"] = np.isnan(km)
            for key, column in (("expected", "prediction"), ("baseline_expected", "baseline")):
                if self._probability and column in scored:
                    lengths[key] = known * np.asarray(scored[column])
        if "outside" in rows:
            beyond = rows["outside"]
            if "baseline_outside" in scored:
                beyond = beyond | _is_outside(scored["baseline_outside"])
            for amounts in (rows, lengths):
                for key in (key for key in _PARTED if key in amounts):
                    amounts[f"{key}_inside"] = amounts[key] * ~beyond
                    amounts[f"{key}_outside"] = amounts[key] * beyond
        self.rows.update({key: int(np.count_nonzero(mark)) for key, mark in rows.items()})
        self.km.update({key: float(values.sum()) for key, values in lengths.items()})
        if by is not None:
            self._add_groups(as_text(by).in_label_order(), {"rows": rows, "km": lengths})

    def merge(self, other: Totals) -> None:
        """Add the `sums` of another tally."""
        self._is_scenario = bool(other.is_scenario)
        self.rows.update(other.rows)
        self.km.update(other.km)
        self.outside_by_predictor.update(other.outside_by_predictor)
        if groups := other.groups:
            amounts = {
                unit: {
                    key: np.array([group.amounts(unit)[key] for group in groups])
                    for key in groups[0].amounts(unit)
                }
                for unit in self._sums
            }
            self._add_groups(Text.of(group.group for group in groups), amounts)

    def groups(self) -> list[Totals]:
        """The totals of each value of `by`, the largest first. Rows with none are the group ""."""
        rows = {key: sums.astype(int).tolist() for key, sums in self._sums["rows"].items()}
        km = {key: sums.tolist() for key, sums in self._sums["km"].items()}
        found = [
            Totals(
                group=label,
                rows={key: sums[position] for key, sums in rows.items()},
                km={key: sums[position] for key, sums in km.items()},
            )
            for position, label in self._groups.values()
        ]
        return sorted(found, key=lambda part: (-part.amounts(part.unit)["total"], part.group))

    def sums(self) -> Totals:
        """Every total, with none withheld."""
        return Totals(
            rows=self.rows,
            km=self.km,
            outside_by_predictor=self.outside_by_predictor,
            is_scenario=self._is_scenario,
            groups=self.groups() or None,
        )

    def claims(self) -> Totals:
        """The totals to show. A scenario's are None where most of the river is outside."""
        totals = replace(self.sums(), is_scenario=None)
        return _supported(totals) if self._is_scenario else totals

    def _add_groups(self, by: Text, amounts: Mapping[str, Mapping[str, Array]]) -> None:
        def position(label: str) -> int:
            return self._groups.setdefault(fold_case(label), (len(self._groups), label.strip()))[0]

        blank = position("") if (by.codes < 0).any() else 0
        positions = by.by_row(map(position, by.labels), blank)
        for unit, columns in amounts.items():
            for key, values in columns.items():
                sums = np.bincount(positions, values, len(self._groups)).astype(np.float64)
                earlier = self._sums[unit].get(key, np.zeros(0))
                sums[: len(earlier)] += earlier
                self._sums[unit][key] = sums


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
        unknown = {*OF_A_SCENARIO, *(f"{key}_outside" for key in OF_A_SCENARIO)}
        rows, km = ({k: None if k in unknown else x for k, x in by.items()} for by in (rows, km))
    groups = totals.groups and [*map(_supported, totals.groups)]
    return replace(totals, rows=rows, km=km, groups=groups, mostly_outside=is_outside)


def _is_outside(column: Column) -> Array:
    """Flag the rows outside the training range, from a table's names or a raster's count."""
    return np.asarray((outside_counts(column) if isinstance(column, Text) else column) > 0)


def _marks(scored: Table) -> dict[str, Array]:
    numbers = {name: column for name, column in scored.items() if not isinstance(column, Text)}
    marks = {"total": np.ones(len(numbers["prediction"]), bool)}
    if "outside" in scored:
        marks["outside"] = _is_outside(scored["outside"])
    if "missing" in numbers:
        marks["missing"] = numbers["missing"] > 0
    if "presence" in numbers:
        marks["suitable"] = numbers["presence"] > 0
    if numbers.keys() >= {"presence", "change"}:
        marks["baseline"] = numbers["presence"] - numbers["change"] > 0
        marks |= {"gained": numbers["change"] > 0, "lost": numbers["change"] < 0}
    return marks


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
