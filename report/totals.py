"""How much of a network is suitable, changed, or scored on doubtful ground, in rows and km.

`score` adds these up as it writes, and `totals_of` adds them up again from what it wrote.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from ..client import to_columns
from ..engine.arrays import Array, Floats, Json
from ..engine.data.columns import as_numbers, as_text, find_column, fold_case
from ..engine.data.table import Column, Table, Text
from ..engine.errors import InvalidInput
from ..engine.model.options import outside_counts
from ..gis.cells import typed
from ..gis.lengths import in_kilometres
from ..gis.source import Data, name_of
from ..gis.styling.scores import ModelScores, kept_column, model_scores
from ..gis.tables import grid_files, open_table, read_record

LABELS = {
    "total": "all",
    "suitable": "suitable",
    "baseline": "suitable in the baseline",
    "gained": "gained",
    "gained_outside": "gained outside the training range",
    "lost": "lost",
    "lost_outside": "lost outside the training range",
    "expected": "expected (probability times length)",
    "baseline_expected": "expected in the baseline",
    "outside": "outside the training range",
    "missing": "with a predictor missing",
    "without_length": "with no length",
}
_CELLS_AT_ONCE = 1 << 20

_Reader = Callable[[Sequence[str]], Iterator[Table]]


class Tally:
    """One model's totals, under the keys of `LABELS` that apply. With no lengths, `km` is empty."""

    def __init__(self, probability: bool = False) -> None:
        self.rows: Counter[str] = Counter()
        self.km: Counter[str] = Counter()
        self.outside_by_predictor: Counter[str] = Counter()
        self._probability = probability
        self._groups: dict[str, tuple[int, str]] = {}  # each one's position and first spelling
        self._sums: dict[str, dict[str, Floats]] = {"rows": {}, "km": {}}

    def add(self, scored: Table, km: Floats | None, by: Column | None = None) -> None:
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
        self.rows.update({key: int(np.count_nonzero(mark)) for key, mark in rows.items()})
        self.km.update({key: float(values.sum()) for key, values in lengths.items()})
        if by is not None:
            self._add_groups(as_text(by).in_label_order(), {"rows": rows, "km": lengths})

    def merge(self, other: Json) -> None:
        """Adds another's `to_json`."""
        for name in ("rows", "km", "outside_by_predictor"):
            getattr(self, name).update(other[name])
        if groups := other.get("groups"):
            amounts = {
                unit: {key: np.array([own[unit][key] for own in groups]) for key in groups[0][unit]}
                for unit in self._sums
            }
            self._add_groups(Text.of(own["group"] for own in groups), amounts)

    def groups(self) -> list[Json]:
        """The totals of each value of `by`, the largest first. Rows with none are the group ""."""
        rows = {key: sums.astype(int).tolist() for key, sums in self._sums["rows"].items()}
        km = {key: sums.tolist() for key, sums in self._sums["km"].items()}
        found: list[Json] = [
            {
                "group": label,
                "rows": {key: sums[position] for key, sums in rows.items()},
                "km": {key: sums[position] for key, sums in km.items()},
            }
            for position, label in self._groups.values()
        ]
        return sorted(found, key=lambda own: (-(own["km"] or own["rows"])["total"], own["group"]))

    def to_json(self) -> Json:
        totals = {name: getattr(self, name) for name in ("rows", "km", "outside_by_predictor")}
        return totals | ({"groups": self.groups()} if self._groups else {})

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


def _marks(scored: Table) -> dict[str, Array]:
    numbers = {name: column for name, column in scored.items() if not isinstance(column, Text)}
    marks = {"total": np.ones(len(numbers["prediction"]), bool)}
    if "outside" in scored:  # a raster holds a count, where a table names the predictors
        counts = numbers["outside"] if "outside" in numbers else outside_counts(scored["outside"])
        marks["outside"] = counts > 0
    if "missing" in numbers:
        marks["missing"] = numbers["missing"] > 0
    if "presence" in numbers:
        marks["suitable"] = numbers["presence"] > 0
    if numbers.keys() >= {"presence", "change"}:
        marks["baseline"] = numbers["presence"] - numbers["change"] > 0
        for key, mark in (("gained", numbers["change"] > 0), ("lost", numbers["change"] < 0)):
            marks[key] = mark
            if "outside" in marks:
                marks[f"{key}_outside"] = mark & marks["outside"]
    return marks


def totals_of(data: Data, layer: str | None = None, checksum: str | None = None) -> Tally:
    """From a scored file or frame, for the model with that checksum or else for its first."""
    record = read_record(data, layer)
    with _opened(data, layer) as (available, read):
        models = [
            own for own in model_scores(record, available) if checksum in (None, own.checksum)
        ]
        if not models:
            raise InvalidInput(f"{name_of(data)} has no predictions of this model.")
        tally = Tally(models[0].ref in record.get("probabilities", ()))
        names = _columns_counted(models[0], record, available)
        for rows in read(list(dict.fromkeys(names.values()))):
            table, km = {key: rows[name] for key, name in names.items()}, None
            if "length" in table:
                lengths = as_numbers(table["length"], names["length"])
                km = in_kilometres(lengths, names["length"], record.get("length_unit"), check=False)
            tally.add(table, km, table.get("by"))
    return tally


def _columns_counted(model: ModelScores, record: Json, available: Sequence[str]) -> dict[str, str]:
    """The file's names for the scores, and for `length` and `by`. Its prediction is first."""
    names: dict[str, str | None] = {**model.columns}
    before_renaming = {new: old for old, new in record.get("rename", {}).items()}
    for key in ("length", "by"):
        if name := record.get(key):
            renamed = find_column(name, before_renaming)
            names[key] = kept_column(
                record, before_renaming[renamed] if renamed else name, available
            )
    return {key: name for key, name in names.items() if name}


@contextmanager
def _opened(data: Data, layer: str | None) -> Iterator[tuple[Sequence[str], _Reader]]:
    """The names of its columns or bands, and a way to read some."""
    if not (grids := grid_files(data)):
        with open_table(data, layer) as source:
            yield (
                source.schema.names,
                lambda names: (to_columns(typed(batch)) for batch in source.batches(names)),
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
