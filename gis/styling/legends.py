"""Colours, and the round steps that a range of numbers is cut into."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...engine.arrays import Array, Floats

# ColorBrewer's ramps and Okabe and Ito's colours, which colour-blind readers can tell apart. The
# ramps lack their palest end, which would vanish on white.
BLUES = ("#dcf1b2", "#a3dbb7", "#60c2bf", "#2ea3c2", "#2078b4", "#24479d", "#081d58")
BROWNS = ("#fee391", "#fec44f", "#fe9929", "#ec7014", "#cc4c02", "#993404", "#662506")
FALL_TO_RISE = ("#8c2d04", "#d55e00", "#f5b57a", "#c9ced6", "#8ec4e8", "#0072b2", "#08306b")
DISTINCT = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#1f2937")
BLUE, ORANGE, GREY, PALE = "#0072b2", "#d55e00", "#6b7280", "#c9ced6"
PURPLE, HALO = "#b0307f", "#f3a9d6"  # both mean extrapolation, as a line and behind one

_MOST_STEPS = 10


@dataclass(frozen=True)
class Legend:
    labels: Sequence[str]
    colours: Sequence[str]
    # Class i runs from breaks[i - 1] up to, but not including, breaks[i]. The ends are open.
    breaks: Sequence[float]

    @classmethod
    def of_classes(cls, labels: Sequence[str], colours: Sequence[str]) -> "Legend":
        """Make a legend for values that are already the numbers of their classes."""
        return cls(labels, colours, [index + 0.5 for index in range(len(labels) - 1)])

    @classmethod
    def of_ranges(cls, breaks: Sequence[float], ramp: Sequence[str]) -> "Legend":
        texts = [f"{value:,.15g}" for value in breaks]
        between = [f"{low} to {high}" for low, high in pairwise(texts)]
        labels = [f"under {texts[0]}", *between, f"{texts[-1]} or more"]
        return cls(labels, _spread(ramp, len(labels)), breaks)

    def classify(self, values: Floats) -> Array:
        """Each value's class. A missing value has the one after the last."""
        classes = np.searchsorted(self.breaks, values, "right")
        return np.where(np.isnan(values), len(self.labels), classes)


def round_breaks(values: Floats, from_zero: bool) -> list[float]:
    """Even steps or, for a quantity as skewed as river flow, steps that hold equal shares."""
    known = values[np.isfinite(values)]
    if not len(known):
        return [0.0]
    # A few extreme counts would otherwise take the whole range of colours.
    low, high = (0, known.max()) if from_zero else np.quantile(known, [0.005, 0.995])
    if high <= low:
        return [float(f"{known.max():.4g}")]
    if not from_zero and 0 <= low < np.quantile(known, 0.75) < high / 10:
        shares = np.quantile(known, np.arange(1, _MOST_STEPS) / _MOST_STEPS)
        return sorted({float(f"{value:.2g}") for value in shares if value > low})
    step = _round_step((high - low) / _MOST_STEPS)
    if (known == np.round(known)).all():
        step = max(step, 1)
    multiples = range(math.floor(low / step) + 1, math.ceil(high / step))
    return [float(f"{step * multiple:.12g}") for multiple in multiples] or [float(f"{high:.12g}")]


def breaks_around_zero(values: Floats) -> list[float]:
    """Three classes of fall, one of next to no change, and three of rise."""
    sizes = np.abs(values[np.isfinite(values)])
    step = _round_step((np.quantile(sizes, 0.98) if len(sizes) else 0) / 4 or 0.01)
    return [float(f"{step * multiple:.12g}") for multiple in (-2, -1, -0.2, 0.2, 1, 2)]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least)


def _spread(ramp: Sequence[str], count: int) -> list[str]:
    """`count` colours, evenly spaced from one end of the ramp to the other."""
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in ramp]).T
    places = np.linspace(0, len(ramp) - 1, count)
    mixed = np.transpose([np.interp(places, range(len(ramp)), channel) for channel in channels])
    return ["#" + bytes(np.round(colour).astype(np.uint8)).hex() for colour in mixed]
