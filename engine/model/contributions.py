"""A prediction split among the predictors, and such a split moved from one scale to another."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Floats

# Where parts cancel to within this share of their sizes, a slope from their sum would be rounding.
_LEAST_CHANGE = 1e-7


class Contributions(NamedTuple):
    parts: Floats  # (predictors, rows)
    base: Floats  # (rows,)

    def total(self) -> Floats:
        return np.asarray(self.base + sum(self.parts))

    def size(self) -> Floats:
        """For each row, the sum of the parts with their signs ignored."""
        return np.asarray(sum(np.abs(self.parts)))

    def converted(self, convert: Callable[[Floats], Floats]) -> "Contributions":
        """Through a rising function. A row's parts keep their signs and their proportions."""
        change, least = self.total() - self.base, _LEAST_CHANGE * self.size()
        change = np.where(np.abs(change) < least, least, change)
        base = convert(self.base)
        rise = convert(self.base + change) - base
        slope = np.divide(rise, change, out=np.zeros_like(rise), where=change != 0)
        return Contributions(self.parts * slope, base)
