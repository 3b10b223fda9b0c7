"""As many of a file's rows as a page can hold: the larger streams, or rows spread evenly."""

from dataclasses import dataclass

import numpy as np
import shapely

from ....engine.arrays import Flags, Floats
from ....engine.runtime.threads import parallel_map, spans
from ..scored import Marks, together

_GROWTH = 1.2  # of a block's side, at each try
_LINES_AT_ONCE = 5_000


@dataclass
class Shown:
    """The rows that a page keeps. It takes a batch at a time, and never holds many more."""

    marks: Marks
    orders: Floats  # each row's stream order; 0 where it is not known
    of_rows: int  # how many the file has
    least_order: float = 0  # that is kept
    block: float = 0  # if not 0, one row is kept in each square with this side
    noun: str = "rows"

    def add(self, marks: Marks, orders: Floats) -> None:
        kept = orders >= self.least_order
        self.marks = together([self.marks, marks.keeping(kept)])
        self.orders = np.append(self.orders, orders[kept])
        self.of_rows += len(orders)

    def thin_to(self, most: int) -> None:
        if len(self.orders) > most and self.orders.min() < self.orders.max():
            highest_left_out = np.sort(self.orders)[-most - 1]
            higher = self.orders[self.orders > highest_left_out]
            self.least_order = higher.min(initial=self.orders.max())
            self._keep(self.orders >= self.least_order)
        if self.block:
            self._keep(self._first_in_each_block())
        while len(self.orders) > most:
            span = np.ptp(self.marks.vertices, axis=0).max() if len(self.marks.rows) else 0
            self.block = self.block * _GROWTH or (span or 1) / most**0.75
            self._keep(self._first_in_each_block())

    @property
    def is_whole(self) -> bool:
        return len(self.orders) == self.of_rows

    @property
    def note(self) -> str:
        """What was left out; empty if nothing was."""
        if self.is_whole:
            return ""
        rules = [f"those of stream order {self.least_order:g} or more"] if self.least_order else []
        rules += ["one from each small square of the map"] if self.block else []
        return (
            f"Thinned to {len(self.orders):,} of the {self.of_rows:,} {self.noun}: "
            f"{', and '.join(rules)}."
        )

    def _keep(self, kept: Flags) -> None:
        self.marks, self.orders = self.marks.keeping(kept), self.orders[kept]

    def _first_in_each_block(self) -> Flags:
        first_vertices = np.flatnonzero(np.diff(self.marks.rows, prepend=-1))
        x, y = np.floor(self.marks.vertices[first_vertices] / self.block).T
        _, firsts = np.unique(x + 1j * y, return_index=True)
        kept = np.zeros(len(self.orders), bool)
        kept[self.marks.rows[first_vertices[firsts]]] = True
        return kept


def simplified(marks: Marks, most_vertices: int) -> Marks:
    """Straighten the lines until they have about that many vertices. Their ends stay."""
    if len(marks.vertices) <= most_vertices:
        return marks
    starts = np.append(True, ~marks.joined[:-1])
    part, on_line = np.cumsum(starts) - 1, marks.joined | ~starts
    is_line = marks.joined[starts]
    shapes = shapely.points(marks.vertices[starts])
    shapely.linestrings(marks.vertices[on_line], indices=part[on_line], out=shapes)
    tolerance = shapely.length(shapes).sum() / len(marks.vertices) / 16
    longest = shapely.length(shapes).max()

    def straighten(span: slice) -> None:
        lines = span.start + np.flatnonzero(is_line[span])
        shapes[lines] = shapely.simplify(shapes[lines], tolerance, preserve_topology=False)

    while shapely.get_num_coordinates(shapes).sum() > most_vertices and 0 < tolerance < longest:
        parallel_map(straighten, spans(len(shapes), _LINES_AT_ONCE))
        tolerance *= 2
    vertices, part = shapely.get_coordinates(shapes, return_index=True)
    joined = np.diff(part, append=-1) == 0
    return marks._replace(vertices=vertices, rows=marks.rows[starts][part], joined=joined)
