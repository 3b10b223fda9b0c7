"""Lower and upper bounds for a prediction or a curve, from a stored measure of its error.

Errors are measured on a steady scale, where a survey says about as much at any level: the arcsine
of the root of a probability, the root of a count, or a measurement as it is.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..arrays import Floats, Ints
from ..data.families import Family
from .scorer import Scorer, check_parts, require

_WIDEST_PERCENT = 99.9  # a normal error has no bounds that hold always


def to_steady(family: Family, mean: Floats) -> Floats:
    if family.binary:
        return np.arcsin(np.sqrt(np.clip(mean, 0, 1)))
    return np.sqrt(np.maximum(mean, 0)) if family.logarithmic else mean


def from_steady(family: Family, steady: Floats) -> Floats:
    if family.binary:
        return np.sin(np.clip(steady, 0, math.pi / 2)) ** 2
    return np.maximum(steady, 0) ** 2 if family.logarithmic else steady


def _around(family: Family, mean: Floats, error: Floats, percent: float) -> Floats:
    """(2, rows): lower and upper."""
    reach = NormalDist().inv_cdf(0.5 + min(percent, _WIDEST_PERCENT) / 200) * error
    centre = to_steady(family, mean)
    return from_steady(family, np.stack([centre - reach, centre + reach]))


@dataclass(frozen=True, eq=False)
class Bounds:
    """Standard errors on the steady scale."""

    error: Scorer  # of a prediction, in `unit`s
    unit: float
    offset: float  # the typical offset, at which `error` was measured
    knots: tuple[Floats, ...]  # for each predictor, rising values or level codes
    curve_errors: tuple[Floats, ...]  # of its partial dependence at those

    def of_rows(
        self, family: Family, matrix: Floats, mean: Floats, offset: Floats | float, percent: float
    ) -> Floats:
        """(2, rows), on the response scale like the predictions in `mean`."""
        error, shift = self.unit * self.error.mean(matrix), offset - self.offset
        if np.ndim(offset) == 0 and shift == 0:
            lower, upper = _around(family, mean, error, percent)
        else:
            typical = family.to_mean(family.to_link(mean) - shift)
            links = family.to_link(_around(family, typical, error, percent))
            lower, upper = family.to_mean(links + shift)
        # Rounding must not leave a prediction outside its own bounds.
        return np.stack([np.minimum(lower, mean), np.maximum(upper, mean)])

    def of_curve(
        self, family: Family, predictor: int, values: Floats, mean: Floats, percent: float
    ) -> Floats:
        """(2, values), on the response scale. A missing value is given the widest bounds."""
        errors = self.curve_errors[predictor]
        error = np.where(
            np.isnan(values), errors.max(), np.interp(values, self.knots[predictor], errors)
        )
        return _around(family, mean, error, percent)

    def check(self, level_counts: Ints) -> None:
        check_parts((self.error,), level_counts)
        sound = math.isfinite(self.unit + self.offset) and len(self.knots) == len(level_counts)
        for knots, errors in zip(self.knots, self.curve_errors, strict=True):
            sound &= knots.shape == errors.shape == (max(len(knots), 1),)
            sound &= bool(np.isfinite(knots).all() and np.isfinite(errors).all())
        require(sound, "its bounds are wrong")
