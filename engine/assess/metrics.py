"""Measures of how well predictions agree with what was found. None means undefined."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags, Floats, Json
from ..data.families import FAMILIES
from ..data.sites import Sites
from ..model.summary import Headcount, Scores

_Z_90 = 1.645


def auc(y: Floats, predicted: Floats) -> float | None:
    present, absent = np.sort(predicted[y > 0]), np.sort(predicted[y == 0])
    if not len(present) or not len(absent):
        return None
    below = np.searchsorted(absent, present, "left") + np.searchsorted(absent, present, "right")
    return float(below.sum() / (2 * len(present) * len(absent)))


def auc_interval(
    estimate: float | None, y: Floats, places: Array | None = None, error: float = 0
) -> Json:
    """A 90% confidence interval for an AUC, as `auc_lower` and `auc_upper`.

    It holds each true value from which the estimate is not too far by Newcombe's (2006) variance,
    so it stays wide near 1 when presences are few. Visits to one of the `places` count once, and
    it reaches at least as far as any known standard `error` implies.
    """
    if estimate is None:
        return {"auc_lower": None, "auc_upper": None}
    places = np.arange(len(y)) if places is None else places
    present, absent = (len(np.unique(places[rows])) for rows in (y > 0, y == 0))
    true = np.linspace(0, 1, 2001)
    overlap = ((present + absent) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    variance = np.maximum(true * (1 - true) * (1 + overlap) / (present * absent), error**2)
    held = np.append(true[(true - estimate) ** 2 <= _Z_90**2 * variance], estimate)
    return {"auc_lower": float(held.min()), "auc_upper": float(held.max())}


def correlation(first: Floats, second: Floats) -> float | None:
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    first, second = first - first.mean(), second - second.mean()
    spread = math.sqrt(np.sum(first**2)) * math.sqrt(np.sum(second**2))
    return float(np.sum(first * second) / spread) if spread else None


def agreement(sites: Sites, mean: Floats, rows: Flags | slice = slice(None)) -> Scores:
    y, mean = sites.y[rows], mean[rows]
    return Scores(
        deviance=sites.family.deviance(y, mean, sites.weight[rows]),
        correlation=correlation(y, mean),
        auc=auc(y, mean) if sites.family.binary else None,
    )


def headcount(sites: Sites, rows: Flags | slice = slice(None)) -> Headcount:
    y = sites.y[rows]
    counted = sites.family.binary or sites.family.name == "poisson"
    return Headcount(sites=len(y), presences=int(np.count_nonzero(y)) if counted else None)


def mean_and_error(values: Iterable[float | None]) -> tuple[float | None, float | None]:
    """The mean of the defined values, and its standard error."""
    defined = [value for value in values if value is not None]
    error = float(np.std(defined, ddof=1) / len(defined) ** 0.5) if len(defined) > 1 else None
    return (float(np.mean(defined)) if defined else None), error


class Confusion(NamedTuple):
    """What comes of calling presence at or above each threshold."""

    thresholds: Floats
    sensitivity: Floats
    specificity: Floats
    kappa: Floats


def confusion(y: Floats, predicted: Floats, thresholds: Floats) -> Confusion:
    present, absent = np.sort(predicted[y > 0]), np.sort(predicted[y == 0])
    missed, rejected = np.searchsorted(present, thresholds), np.searchsorted(absent, thresholds)
    called_absent = (missed + rejected) / len(y)
    chance = called_absent * len(absent) / len(y) + (1 - called_absent) * len(present) / len(y)
    agreement = (len(present) - missed + rejected) / len(y)
    kappa = (agreement - chance) / (1 - chance)
    return Confusion(thresholds, 1 - missed / len(present), rejected / len(absent), kappa)


def choose_thresholds(y: Floats, predicted: Floats) -> dict[str, float]:
    candidates = np.unique(predicted[y > 0])
    # Of a million candidates, ten thousand lose nothing that matters.
    table = confusion(y, predicted, candidates[:: len(candidates) // 10_000 + 1])
    best = {
        "max_tss": np.argmax(table.sensitivity + table.specificity),
        "max_kappa": np.argmax(table.kappa),
        "equal_errors": np.argmin(np.abs(table.sensitivity - table.specificity)),
        "sensitivity_90": np.flatnonzero(table.sensitivity >= 0.9)[-1],
    }
    return {rule: float(table.thresholds[index]) for rule, index in best.items()}


def calibration(y: Floats, predicted: Floats) -> Json:
    """The logistic regression of what was found on the predicted log odds. Ideally 0 and 1."""
    bernoulli = FAMILIES["bernoulli"]
    design = np.stack([np.ones(len(y)), bernoulli.to_link(predicted)])
    fitted = np.zeros(2)
    for _ in range(50):
        mean = bernoulli.to_mean(fitted @ design)
        curvature = (design * (mean * (1 - mean))) @ design.T
        if np.linalg.cond(curvature) > 1e12:
            break
        step = np.linalg.solve(curvature, design @ (y - mean))
        fitted += step
        if np.abs(step).max() < 1e-9:
            return {
                "calibration_intercept": float(fitted[0]),
                "calibration_slope": float(fitted[1]),
            }
    return {"calibration_intercept": None, "calibration_slope": None}


def boyce(y: Floats, predicted: Floats, windows: int = 101) -> float | None:
    """The continuous Boyce index (Hirzel et al. 2006), with windows a tenth of the range wide."""
    every, present = np.sort(predicted), np.sort(predicted[y > 0])
    width = (every[-1] - every[0]) / 10
    lows = np.linspace(every[0], every[-1] - width, windows)
    highs = np.linspace(every[0] + width, every[-1], windows)
    expected, found = (
        np.searchsorted(values, highs, "right") - np.searchsorted(values, lows)
        for values in (every, present)
    )
    ratios = found[expected > 0] / expected[expected > 0]
    return correlation(ranks(ratios), np.arange(len(ratios), dtype=np.float64))


def ranks(values: Floats) -> Floats:
    """Equal values share the mean of their places."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
