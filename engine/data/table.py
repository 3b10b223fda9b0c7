"""A table as it passes between layers: named columns, each of numbers or of text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from ..arrays import Array, Floats, Ints
from ..errors import InvalidTable


@dataclass(frozen=True, eq=False)
class Text:
    """Like an array, it has a length and a size, and can be indexed by rows."""

    codes: Ints  # for each row, a position in `labels`; -1 is missing
    labels: Sequence[str]

    @classmethod
    def of(cls, strings: Iterable[str | None]) -> Self:
        positions: dict[str, int] = {}
        codes = [positions.setdefault(text, len(positions)) if text else -1 for text in strings]
        return cls(np.array(codes, np.int32), list(positions))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Text":
        """Without the labels of the other rows, where those would outnumber these."""
        taken = Text(self.codes[rows], self.labels)
        return taken.in_label_order() if len(self.labels) > len(taken) else taken

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes + sum(map(len, self.labels))

    def by_row(self, of_labels: Iterable[Any], missing: Any) -> Array:
        """For each row, the value that is given for its label."""
        return np.asarray(np.array([*of_labels, missing])[self.codes])

    def tolist(self) -> list[str]:
        return [self.labels[code] if code >= 0 else "" for code in self.codes.tolist()]

    def in_label_order(self) -> "Text":
        """The one way to write these values: only the labels in use, each once, sorted."""
        used, positions = np.unique(self.codes, return_inverse=True)
        names = Text(used, self.labels).tolist()
        labels = sorted(set(names) - {""})
        codes = {label: code for code, label in enumerate(labels)}
        return Text(np.array([codes.get(name, -1) for name in names], np.int32)[positions], labels)

    def checked(self, name: str) -> Self:
        codes, count = self.codes, len(self.labels)
        # argmin has a tenth of min's overhead, which counts in a one-row prediction.
        if len(codes) and not (codes[codes.argmin()] >= -1 and codes[codes.argmax()] < count):
            raise InvalidTable(
                f"Column {name!r:.80} has a code outside its {count:,} labels. "
                "Number them from 0, and use -1 for missing."
            )
        return self


Column: TypeAlias = Floats | Text
Table: TypeAlias = Mapping[str, Column]


def row_count(table: Table) -> int:
    """Refuses columns of different lengths."""
    rows = len(next(iter(table.values()))) if table else 0
    for name, column in table.items():
        if len(column) != rows:
            raise InvalidTable(
                f"Column {name!r:.80} has {len(column):,} rows, but {next(iter(table))!r:.80} "
                f"has {rows:,}. Give every column one value for each row."
            )
    return rows


def take(table: Table, rows: slice | Array) -> dict[str, Column]:
    return {name: column[rows] for name, column in table.items()}


def concatenate(parts: Sequence[Table]) -> Table:
    parts = [part for part in parts if row_count(part)] or parts[:1]
    if len(parts) <= 1:
        return parts[0] if parts else {}
    if any(part.keys() != parts[0].keys() for part in parts):
        raise InvalidTable("The messages of one table name different columns. Send all in each.")
    return {name: _join(name, [part[name] for part in parts]) for name in parts[0]}


def _join(name: str, parts: list[Column]) -> Column:
    texts = [part for part in parts if isinstance(part, Text)]
    if not texts:
        return np.concatenate(list(map(np.asarray, parts)))
    if len(texts) < len(parts):
        raise InvalidTable(
            f"Column {name!r:.80} is numbers in one message and text in another. Use one form."
        )
    positions: dict[str, int] = {}
    codes = [
        text.by_row((positions.setdefault(label, len(positions)) for label in text.labels), -1)
        for text in texts
    ]
    return Text(np.concatenate(codes, dtype=np.int32), list(positions))
