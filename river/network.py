"""The river network that folds, derived predictors, snapping and barriers all use.

It is arrays by row: the next segment on the main path, and the links into side channels.
"""

from functools import cached_property, partial

import numpy as np

from ..engine.arrays import Array, Flags, Floats, Ints
from ..engine.errors import InvalidInput
from ..engine.runtime.threads import parallel_map
from . import passes
from .braids import open_divergences
from .graph import NO_LINKS, NONE, Links, as_rows, from_sources, group, rows_where
from .passes import MAX, MIN, SUM, Inflows, at_rows

RULES = tuple(
    f"{way}_{summary}"
    for way in ("upstream", "downstream")
    for summary in ("sum", "mean", "min", "max")
)
_OPERATIONS = {"sum": SUM, "min": MIN, "max": MAX}


class RiverNetwork:
    """Segments, known by their rows, and where each one's water goes. There are no loops.

    Every array has a value for each row, and a place on a segment runs from 0 at its top to 1 at
    its foot.

    - `next_down`: the next row on the main path, or `NONE` at an outlet.
    - `side_links`: the other ways that water goes, into side channels.
    - `length_km`, and `area`, that of a segment's own catchment in any unit. NaN is passed over.
    - `joins_at`: the place on `next_down` where a segment joins it, which is usually 0.
    - `same_as`: a row's own number, or that of an earlier row which it repeats. A repeat has no
      links, adds to no total, and is given the earlier row's results.
    - `drawn_upstream`: whether a segment's line runs from its foot to its top.
    - `order`: the rows, each before all that it flows to, as `graph.from_sources` gives them.

    What the file says of the world beyond its links is set afterwards.

    - `coast`: the rows that are shoreline. They have no links and no length, and are no outlets.
    - `outside`: in a piece cut from a larger basin, the share of each segment's catchment that is
      not in the file, or NaN where some unknown share is not.
    - `runs_on`: whether the river goes on below the file.
    """

    coast: Ints = np.zeros(0, np.int32)
    outside: Floats | None = None
    runs_on = False

    def __init__(
        self,
        next_down: Ints,
        length_km: Floats,
        *,
        side_links: Links = NO_LINKS,
        area: Floats | None = None,
        joins_at: Floats | None = None,
        same_as: Ints | None = None,
        drawn_upstream: Flags | None = None,
        order: Ints | None = None,
    ) -> None:
        count = len(next_down)
        self.next_down, self.side_links = as_rows(next_down), side_links
        self.length_km, self.area = length_km, area
        self.joins_at = np.zeros(count) if joins_at is None else joins_at
        self.same_as = np.arange(count, dtype=np.int32) if same_as is None else same_as
        self.drawn_upstream = np.zeros(count, bool) if drawn_upstream is None else drawn_upstream
        self.order = from_sources(self.links, count) if order is None else order
        if len(self.order) < count:
            raise InvalidInput("The network's links flow in a circle.")

    def __len__(self) -> int:
        return len(self.next_down)

    @property
    def links(self) -> Links:
        """Those of the main paths, and then those into side channels."""
        linked = rows_where(self.next_down != NONE)
        return Links(linked, self.next_down[linked]).plus(self.side_links)

    @cached_property
    def repeats(self) -> Ints:
        return rows_where(self.same_as != np.arange(len(self)))

    @property
    def outlets(self) -> Ints:
        ends = (self.next_down == NONE) & (self.same_as == np.arange(len(self)))
        ends[self.coast] = False
        return rows_where(ends)

    @cached_property
    def catchment(self) -> Ints:
        """The row of the outlet that each main path ends at."""
        outlet = np.where(self.next_down == NONE, np.arange(len(self)), np.nan)
        return as_rows(self._downstream(MAX, outlet))

    @cached_property
    def to_outlet_km(self) -> Floats:
        """From each segment's middle, along the main path."""
        return self.to_outlet_km_from(self.same_as, np.full(len(self), 0.5))

    def to_outlet_km_from(self, rows: Ints, places: Floats) -> Floats:
        km = np.nan_to_num(self.length_km)
        below_foot = self.below_foot(SUM, km[self.next_down] * (1 - self.joins_at))
        unknown = np.isnan(below_foot[rows]) & np.isnan(self.length_km[rows])
        return np.where(unknown, np.nan, np.nan_to_num(below_foot[rows]) + km[rows] * (1 - places))

    @cached_property
    def upstream_km(self) -> Floats:
        return self._upstream(SUM, self.length_km)

    @cached_property
    def strahler(self) -> Ints:
        earned, shown = np.zeros((2, len(self)), np.int32)
        passes.stream_orders(
            self._inflows, self._sorted_next, self.joins_at[self.order], earned, shown
        )
        return np.asarray(shown[self._result_positions])

    def derive(self, rule: str, values: Floats, by_length: bool = False) -> Floats:
        """One of `RULES`. Each includes the segment itself, and is NaN only if all its values are.

        Upstream means are weighted by area where there is any, unless `by_length` as others are.
        """
        way, _, summary = rule.partition("_")
        gather = self._upstream if way == "upstream" else self._downstream
        if summary != "mean":
            return gather(_OPERATIONS[summary], values)
        means, present = np.full(len(self), np.nan), ~np.isnan(values)
        by_area = [self.area] if way == "upstream" and self.area is not None else []
        for weights in (*([] if by_length else by_area), self.length_km, np.ones(len(self))):
            parts = values * weights, np.where(present, weights, np.nan)
            sums, totals = parallel_map(partial(gather, SUM), parts)
            np.divide(sums, totals, means, where=np.isnan(means) & (totals > 0))
            if not np.isnan(means[present]).any():
                break
        return means

    def cover(self, way: str, present: Flags) -> Floats:
        """The share of the river `upstream` or `downstream` that has a value, by area or length."""
        weights = np.nan_to_num(self.length_km)
        if way == "upstream" and self.area is not None:
            known = ~np.isnan(self.area)
            per_km = self.area[known].sum() / (weights[known].sum() or 1)
            weights = np.where(known, self.area, weights * per_km)
        covered, whole = (self.derive(f"{way}_sum", part) for part in (weights * present, weights))
        return np.divide(covered, whole, np.ones(len(self)), where=whole > 0)

    def along_main_paths(self, operation: int, values: Floats, *, upstream: bool) -> Floats:
        """Combines each value with those above it, or below it, as if there were no side channels.

        `operation` is one of those in `passes`.
        """
        totals = at_rows(values, self.order)
        carry = passes.carry_down_main if upstream else passes.carry_up
        carry(self._sorted_next, operation, totals)
        return at_rows(totals, self._result_positions)

    def below_foot(self, operation: int, steps: Floats) -> Floats:
        """Combines, from each foot to the outlet, what each row's water meets on `next_down`.

        An outlet has NaN.
        """
        return self._downstream(operation, np.where(self.next_down == NONE, np.nan, steps))

    def subcatchments(self, surveys: Array, pieces: int) -> Ints:
        """For each row, the lowest row of its sub-catchment. `surveys` counts those in each row.

        Going downstream, the river is cut wherever the surveys gathered since the last cuts reach
        a fair share of `pieces`. A basin with fewer is a sub-catchment by itself.
        """
        held = np.bincount(self._result_positions, surveys, len(self))
        lowest = np.full(len(self), NONE, np.int32)
        share = max(float(held.sum()) / pieces, 1.0)
        passes.cut_subcatchments(self._sorted_next, share, held, lowest)
        return self.order[lowest[self._result_positions]]

    # The passes work on segments sorted into `order`, where each one's neighbours are near it in
    # memory. However a file's rows are shuffled, they are then several times as quick.

    @cached_property
    def _positions(self) -> Ints:
        """Where each row is in `order`. One more entry makes `NONE` its own position."""
        positions = np.full(len(self) + 1, NONE, np.int32)
        positions[self.order] = np.arange(len(self), dtype=np.int32)
        return positions

    @cached_property
    def _result_positions(self) -> Ints:
        return self._positions[self.same_as]

    @cached_property
    def _sorted_next(self) -> Ints:
        return self._positions[self.next_down[self.order]]

    @cached_property
    def _inflows(self) -> Inflows:
        linked = rows_where(self._sorted_next != NONE)
        if self.joins_at.any():
            linked = linked[np.argsort(self.joins_at[self.order[linked]], kind="stable")]
        side = Links(*(self._positions[rows] for rows in self.side_links))
        links = side.plus(Links(linked, self._sorted_next[linked]))
        starts, members = group(links.lower, len(self))
        return Inflows(starts, links.upper[members])

    @cached_property
    def _open_divergences(self) -> Links:
        if not len(self.side_links.upper):
            return NO_LINKS
        return open_divergences(self._sorted_next, self._inflows)

    def _upstream(self, operation: int, values: Floats) -> Floats:
        totals = at_rows(values, self.order)
        if operation == SUM:
            passes.carry_down_main(self._sorted_next, SUM, totals)
            divergences, reached = self._open_divergences
            passes.take_in(SUM, totals, reached, at_rows(totals, divergences))
        else:
            passes.carry_down_all(self._inflows, operation, totals)
        return at_rows(totals, self._result_positions)

    def _downstream(self, operation: int, values: Floats) -> Floats:
        return self.along_main_paths(operation, values, upstream=False)
