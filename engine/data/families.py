"""Each family's link, deviance and best constant."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats

# Keeps a tree's exact 0 or 1 from giving an infinite link or deviance.
_EDGE = 1e-12


def _expit(link: Floats) -> Floats:
    odds = np.exp(np.minimum(link, 700))
    return np.asarray(odds / (1 + odds))


def _logit(mean: Floats) -> Floats:
    mean = np.clip(mean, _EDGE, 1 - _EDGE)
    return np.log(mean / (1 - mean))


def _log(mean: Floats) -> Floats:
    return np.log(np.maximum(mean, _EDGE))


def _same(values: Floats) -> Floats:
    return values


def _bernoulli_deviance(y: Floats, mean: Floats) -> Floats:
    return -2 * _log(np.where(y > 0, mean, 1 - mean))


def _poisson_deviance(y: Floats, mean: Floats) -> Floats:
    return 2 * (y * (_log(y) - _log(mean)) - (y - mean))


def _log_odds(y: Floats, weight: Floats, offset: Floats) -> float:
    link = float(
        _logit(np.asarray(np.average(y, weights=weight))) - np.average(offset, weights=weight)
    )
    for _ in range(100 if offset.any() else 0):
        mean = _expit(link + offset)
        step = np.sum(weight * (y - mean)) / max(np.sum(weight * mean * (1 - mean)), _EDGE)
        link += float(np.clip(step, -1, 1))
        if abs(step) < 1e-13:
            break
    return link


def _half_log_odds(y: Floats, weight: Floats, offset: Floats) -> float:
    present, absent = (
        np.sum(weight * y * np.exp(-offset)),
        np.sum(weight * (1 - y) * np.exp(offset)),
    )
    return float(np.log(max(present, _EDGE) / max(absent, _EDGE))) / 2


def _log_rate(y: Floats, weight: Floats, offset: Floats) -> float:
    return float(np.log(np.sum(weight * y) / np.sum(weight * np.exp(offset)) or _EDGE))


def _mean(y: Floats, weight: Floats, offset: Floats) -> float:
    return float(np.average(y - offset, weights=weight))


def _median(y: Floats, weight: Floats, offset: Floats) -> float:
    order = np.argsort(y - offset)
    values, below = (y - offset)[order], np.cumsum(weight[order])
    half = below[-1] / 2
    return float(values[np.searchsorted(below, half)] + values[(below <= half).sum()]) / 2


@dataclass(frozen=True)
class Family:
    name: str
    to_mean: Callable[[Floats], Floats]
    to_link: Callable[[Floats], Floats]
    deviances: Callable[[Floats, Floats], Floats]  # of each site, from its response and mean
    constant: Callable[[Floats, Floats, Floats], float]  # from responses, weights and offsets
    binary: bool = False

    @property
    def logarithmic(self) -> bool:
        return self.to_link is not _same

    def deviance(self, y: Floats, mean: Floats, weight: Floats) -> float:
        return float(np.sum(weight * self.deviances(y, mean)) / np.sum(weight))


FAMILIES = {
    family.name: family
    for family in (
        Family("bernoulli", _expit, _logit, _bernoulli_deviance, _log_odds, binary=True),
        Family("gaussian", _same, _same, lambda y, mean: (y - mean) ** 2, _mean),
        Family("poisson", np.exp, _log, _poisson_deviance, _log_rate),
        Family("laplace", _same, _same, lambda y, mean: np.abs(y - mean), _median),
        Family(
            "adaboost",
            lambda link: _expit(2 * link),
            lambda mean: _logit(mean) / 2,
            _bernoulli_deviance,
            _half_log_odds,
            binary=True,
        ),
    )
}
