"""From a scored file to what a figure draws: the shapes themselves, or pixels that average them.

Pixels keep the memory and the picture of one size, however large the network. They are also the
honest choice, as overlapping lines would show only the one drawn last.
"""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...engine.arrays import Array, Floats
from ...engine.data.columns import as_numbers
from ...engine.data.table import Table
from ...gis.source import name_of
from ...gis.styling.legends import Legend
from ...gis.styling.scores import repeats_column
from ...gis.styling.themes import Classes, Extrapolation, Theme, extrapolated
from .barriers import Dams, barriers_on_map
from .extent import Extent, ExtentFinder
from .scored import Marks, Scored, together

_MOST_SHAPES = 30_000
_PIXELS = 1_100  # along the longer side
_STEPS_AT_ONCE = 4_000_000
_SAMPLED_FROM_A_BATCH = 3_000  # for the legends


@dataclass(frozen=True)
class Layout:
    extent: Extent
    counts: Counter[str]  # of all rows and, under each theme's key, of those that it extrapolates
    # For each theme, a value for each row of `shapes` or, without those, an image.
    values: dict[str, Floats]
    legends: dict[str, Legend]
    outside: dict[str, Floats]  # likewise, for the themes that tell: 1 where it extrapolates
    shapes: Marks | None = None
    widths: Floats | None = None  # for each row of `shapes`
    averaged: bool = False
    barriers: Dams | None = None


def lay_out(scored: Scored, themes: Mapping[str, Theme]) -> Layout:
    """Lay out a map, reading the file for its extent and, if it is to be pixels, once more."""
    columns = [name for theme in themes.values() for name in theme.read_columns]
    finder, counts = ExtentFinder(), Counter[str]()
    kept: list[Marks] = []  # while there are few enough to draw
    samples = []
    for marks in _once_each(scored, [*columns, *filter(None, [scored.width])]):
        finder.add(marks)
        counts["all"] += len(marks.columns)
        counts.update({key: int(x.sum()) for key, x in _outside(marks.table(), themes).items()})
        kept = [*kept, marks] if counts["all"] <= _MOST_SHAPES else []
        stride = math.ceil(len(marks.columns) / _SAMPLED_FROM_A_BATCH)
        samples.append(marks.columns.take(np.arange(0, len(marks.columns), stride)))
    extent = finder.extent(name_of(scored.data))
    sample = marks._replace(columns=pa.concat_tables(samples)).table()
    legends = {key: theme.legend(sample) for key, theme in themes.items()}
    barriers = barriers_on_map(scored, extent)
    if kept and not extent.cell:
        shapes = together(kept)
        table = shapes.table()
        return Layout(
            extent,
            counts,
            {key: theme.values(table) for key, theme in themes.items()},
            legends,
            _outside(table, themes),
            shapes._replace(vertices=extent.placed(shapes.vertices)),
            as_numbers(table[scored.width], scored.width) if scored.width else None,
            barriers=barriers,
        )
    pixels = _Pixels(extent, counts["all"])
    for marks in _once_each(scored, columns):
        pixels.add(marks, themes)
    images = {key: pixels.image(key, theme) for key, theme in themes.items()}
    outside = {key: marked.reshape(pixels.size[::-1]) for key, marked in pixels.outside.items()}
    covered = dataclasses.replace(extent, low=pixels.low, high=pixels.high)
    return Layout(
        covered, counts, images, legends, outside, averaged=pixels.are_means, barriers=barriers
    )


def relative_sizes(widths: Floats) -> Floats:
    """How thick to draw each row, from 0.62 to 3 times the usual, by a column such as flow."""
    root = np.sqrt(np.nan_to_num(widths, posinf=0).clip(0))
    return np.asarray(0.62 + 2.4 * np.minimum(root / (np.quantile(root, 0.995) or 1), 1))


def _once_each(scored: Scored, columns: list[str]) -> Iterator[Marks]:
    """The file's batches, without the rows that repeat a segment."""
    if not (repeated := repeats_column(scored.record, scored.names)):
        return scored.batches(columns)
    batches = scored.batches([*columns, repeated])
    kept = (marks.keeping(np.asarray(marks.table()[repeated]) == 0) for marks in batches)
    return (marks for marks in kept if len(marks.columns))


def _outside(table: Table, themes: Mapping[str, Theme]) -> dict[str, Floats]:
    return {
        key: extrapolated(table, flags)
        for key, theme in themes.items()
        if (flags := theme.columns if isinstance(theme, Extrapolation) else theme.flags)
    }


class _Pixels:
    """Running totals of what crosses each pixel, from the bottom row up."""

    def __init__(self, extent: Extent, rows: int) -> None:
        self.extent, self.low = extent, extent.low
        span, aspect = extent.high - extent.low, extent.units.aspect
        if cell := extent.cell:
            self.low, span = extent.low - np.array(cell) / 2, span + cell
            self.pixel = np.array(cell) * math.ceil(max(span / cell) / _PIXELS)
        else:
            across = _PIXELS if extent.noun == "segments" else min(_PIXELS, math.sqrt(rows))
            self.pixel = np.array([1, 1 / aspect]) * (max(span * (1, aspect)) or 1) / across
        self.size = np.maximum(np.ceil(span / self.pixel - 1e-6), 1).astype(np.int64)
        self.high = self.low + self.size * self.pixel
        self.are_means = tuple(self.pixel) != cell
        self.outside: dict[str, Floats] = defaultdict(lambda: np.zeros(self.size.prod()))
        # For amounts, a row of sums and a row of counts. For classes, a row of counts for each.
        self._totals: dict[str, Floats] = {}

    def add(self, marks: Marks, themes: Mapping[str, Theme]) -> None:
        table = marks.table()
        outside = _outside(table, themes)
        by_row = {key: theme.values(table) for key, theme in themes.items()}
        positions = (self.extent.placed(marks.vertices) - self.low) / self.pixel
        for places, rows in _along(positions, marks):
            x, y = np.clip(places.astype(np.int64), 0, self.size - 1).T
            index = y * self.size[0] + x
            for key, marked in outside.items():
                self.outside[key][index[marked[rows] > 0]] = 1
            for key, theme in themes.items():
                known = np.isfinite(by_row[key][rows])
                values, pixels = by_row[key][rows[known]], index[known]
                depth = len(theme.classes) if isinstance(theme, Classes) else 2
                totals = self._totals.setdefault(key, np.zeros((depth, self.size.prod())))
                if isinstance(theme, Classes):
                    np.add.at(totals.ravel(), values.astype(int) * totals.shape[1] + pixels, 1.0)
                else:
                    np.add.at(totals[0], pixels, values)
                    np.add.at(totals[1], pixels, 1.0)

    def image(self, key: str, theme: Theme) -> Floats:
        """Each pixel's mean or commonest class; NaN where nothing lies."""
        totals = self._totals[key]
        if isinstance(theme, Classes):
            values = np.where(totals.any(axis=0), totals.argmax(axis=0), np.nan)
        else:
            with np.errstate(invalid="ignore"):
                values = totals[0] / totals[1]
        return np.asarray(values.reshape(self.size[::-1]))


def _along(places: Floats, marks: Marks) -> Iterator[tuple[Floats, Array]]:
    """Every vertex, and places at most a pixel apart along the lines, each with its row."""
    moves = np.diff(places, axis=0, append=places[-1:]) * marks.joined[:, None]
    steps = np.abs(moves).max(axis=1, initial=0).astype(np.int64) + 1
    ends = np.searchsorted(steps.cumsum(), np.arange(_STEPS_AT_ONCE, steps.sum(), _STEPS_AT_ONCE))
    for part in np.split(np.arange(len(steps)), ends):
        counts = steps[part]
        vertex = np.repeat(part, counts)
        taken = np.arange(len(vertex)) - np.repeat(counts.cumsum() - counts, counts)
        yield places[vertex] + moves[vertex] * (taken / steps[vertex])[:, None], marks.rows[vertex]
