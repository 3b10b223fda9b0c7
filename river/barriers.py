"""Dams, weirs and falls on a network, and what they leave of the way to the outlet."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..engine.arrays import Array, Floats, Ints
from . import passes
from .graph import NONE, as_rows, group, rows_where
from .network import RiverNetwork
from .passes import PRODUCT, SUM


@dataclass(frozen=True)
class Barriers:
    """Each array has a value for each barrier."""

    rows: Ints  # its segment
    places: Floats  # from 0 at the segment's top to 1 at its foot
    passability: Floats  # from 0 to 1

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Array) -> Self:
        return type(self)(self.rows[chosen], self.places[chosen], self.passability[chosen])

    def count_below(self, network: RiverNetwork) -> Ints:
        """How many lie between each segment's middle and its outlet."""
        return as_rows(self._below(network, SUM, np.ones(len(self)), 0.0))

    def passability_below(self, network: RiverNetwork) -> Floats:
        """The product of their passabilities."""
        return self._below(network, PRODUCT, self.passability, 1.0)

    def _below(self, network: RiverNetwork, operation: int, values: Floats, none: float) -> Floats:
        rows = network.same_as[self.rows]
        above, met = group(rows, len(network)).matches(network.next_down)
        passed = self.places[met] >= network.joins_at[above]
        steps = np.full(len(network), none)
        passes.take_in(operation, steps, above[passed], values[met[passed]])
        totals = network.below_foot(operation, steps)
        totals[network.next_down == NONE] = none
        lower_half = rows_where(self.places > 0.5)
        passes.take_in(operation, totals, rows[lower_half], values[lower_half])
        return totals[network.same_as]
