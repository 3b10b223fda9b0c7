"""Correcting a presence model's confidence, by a line fitted to its held-out log odds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Floats, Ints
from ..data.sites import Sites
from ..model.contributions import Contributions
from ..model.scorer import Scorer, Stack, check_parts, require
from ..model.stacking import column, stacked
from ..model.summary import Calibration
from ..training.folds import Folds
from ..training.learning import Fitted, Learned

# On the squared changes to height and slope, so that a small survey changes them little.
_PENALTY = 40.0
_LEAST_SLOPE = 0.25  # the order of the sites is never reversed or lost
_MOST_STEPS = 50
_LONGEST_STEP = 0.25


@dataclass(frozen=True, eq=False)
class Calibrated(Scorer):
    inner: Scorer
    intercept: float
    slope: float

    def link(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return self.intercept + self.slope * self.inner.link(matrix, offset)

    def stack(self, alike: Sequence[Self]) -> Stack:
        inner = stacked([x.inner for x in alike], "link")
        intercepts, slopes = column(x.intercept for x in alike), column(x.slope for x in alike)
        return Stack("link", lambda matrix, offset: intercepts + slopes * inner(matrix, offset))

    def contributions(self, matrix: Floats, offset: Floats | float) -> Contributions:
        parts, base = self.inner.contributions_on("link", matrix, offset)
        return Contributions(self.slope * parts, self.intercept + self.slope * base)

    def check(self, level_counts: Ints) -> None:
        sound = math.isfinite(self.intercept) and 0 < self.slope < math.inf
        require(sound, "its calibration is wrong")
        check_parts((self.inner,), level_counts)

    @property
    def tree_count(self) -> int:
        return self.inner.tree_count


def calibrate(learned: Learned, sites: Sites, folds: Folds) -> Learned:
    """Each fold's predictions use a line fitted to the other folds, so they are not flattered."""
    assert learned.held_out is not None
    link = sites.family.to_link(learned.held_out)
    parts = []
    for rows in folds.held_out():
        intercept, slope = fit_line(sites.take(~rows), link[~rows])
        parts.append(sites.family.to_mean(intercept + slope * link[rows]))
    line = fit_line(sites, link)

    def corrected(fitted: Fitted) -> Fitted:
        return replace(fitted, scorer=Calibrated(sites.family.name, fitted.scorer, *line))

    return replace(
        learned.with_details(calibration=Calibration(intercept=line[0], slope=line[1])),
        fitted=corrected(learned.fitted),
        refit=lambda others, stream: corrected(learned.refit(others, stream)),
        held_out=folds.gather(parts),
    )


def fit_line(sites: Sites, link: Floats) -> tuple[float, float]:
    """The intercept and slope of a logistic regression on `link`, shrunk towards 0 and 1."""
    weight = sites.weight / sites.weight[sites.y > 0].mean()  # a presence counts as one
    centre = float(np.average(link, weights=weight))
    centred, lift, stretch = link - centre, 0.0, 0.0
    for _ in range(_MOST_STEPS):
        mean = sites.family.to_mean(link + lift + stretch * centred)
        residual, variance = weight * (sites.y - mean), weight * mean * (1 - mean)
        by_lift = residual.sum() - _PENALTY * lift
        by_stretch = np.sum(residual * centred) - _PENALTY * stretch
        # Newton's step, with the two-by-two curvature [[a, b], [b, c]] inverted by hand.
        a, b = variance.sum() + _PENALTY, np.sum(variance * centred)
        c = np.sum(variance * centred**2) + _PENALTY
        step = np.array([c * by_lift - b * by_stretch, a * by_stretch - b * by_lift])
        step /= a * c - b * b
        length = np.abs(step).max()
        if length < 1e-6:
            break
        step *= min(1, _LONGEST_STEP / length)
        lift, stretch = lift + float(step[0]), stretch + float(step[1])
    stretch = max(stretch, _LEAST_SLOPE - 1)
    return lift - stretch * centre, 1 + stretch
