"""How much of a network is suitable, changed, or scored on doubtful ground, in rows and km."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ...engine.arrays import Floats, Json
from ...engine.data.columns import as_text
from ...engine.data.table import Table, Text
from ...engine.model.options import outside_counts


@dataclass
class Tally:
    rows: Counter[str] = field(default_factory=Counter)
    km: Counter[str] = field(default_factory=Counter)
    outside_by_predictor: Counter[str] = field(default_factory=Counter)

    def add(self, scored: Table, km: Floats | None) -> None:
        outside = as_text(scored["outside"])
        counts = np.bincount(outside.codes + 1)[1:].tolist()
        for label, count in zip(outside.labels, counts, strict=False):
            self.outside_by_predictor.update({name: count for name in label.split(";") if name})
        numbers = {name: column for name, column in scored.items() if not isinstance(column, Text)}
        marks = {
            "total": np.ones(len(outside), bool),
            "outside": outside_counts(outside) > 0,
            "missing": numbers["missing"] > 0,
        }
        if "presence" in numbers:
            marks["suitable"] = numbers["presence"] > 0
        if "change" in numbers:
            marks["baseline"] = numbers["presence"] - numbers["change"] > 0
            marks["gained"], marks["lost"] = numbers["change"] > 0, numbers["change"] < 0
        if km is not None:
            self.km.update({name: float(np.nansum(km[mark])) for name, mark in marks.items()})
            marks["without_length"] = np.isnan(km)
        self.rows.update({name: int(np.count_nonzero(mark)) for name, mark in marks.items()})

    def merge(self, counts: Json) -> None:
        for name, counter in vars(self).items():
            counter.update(counts[name])
