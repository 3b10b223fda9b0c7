"""Effects of time on the catch, by estimating equations, and how far they can be trusted.

The residuals must be unrelated to the part of time that habitat and method do not predict. So an
error in the model of the catch matters only as far as the model of time shares it (Liu, Zhang and
Zhou 2021). Where a site's visits are alike, comparisons within sites count for more.
"""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Array, Floats
from ..data.sites import Sites

Z_90 = NormalDist().inv_cdf(0.95)
_MOST_STEPS, _LONGEST_STEP = 50, 2.0
# On a squared effect, and on that in one standard deviation of its column. With these, a species
# that vanishes has a finite slope and a finite error.
_EFFECT_PENALTY, _SCALED_PENALTY = 0.02, 0.16
_STRETCH_PENALTY = 0.002  # for each visit, on the squared stretch of the habitat's link
# One year's sites may differ from another's by more than chance, so their variance counts more.
_DISTRUST, _UNLIMITED = 6, 1_000
_LOGISTIC_SPREAD = 0.346  # a variance of 1 among sites flattens a logit by the root of 1 plus this
_MOST_FLATTENING = 0.6
_MOST_LEVERAGE = 0.95


class Effects(NamedTuple):
    values: Floats  # (effects,), on the link scale
    base: Floats  # (visits,): the link without them
    influence: Floats  # (effects, visits): each visit's share of their errors
    least_errors: Floats  # (effects,): were the visits independent, and as the family expects


@dataclass(frozen=True, eq=False)
class Equations:
    sites: Sites
    link: Floats  # of habitat and method, without any offset
    place: Array  # of each visit, from 0
    weight: Floats  # which is less for large counts, if they are overdispersed
    information: Floats  # of each visit, about its link
    site_variance: float  # on the link scale, beyond what the predictors explain
    within_only: bool = False  # whether no site is compared with another

    @classmethod
    def independent(cls, sites: Sites, link: Floats, place: Array) -> Self:
        return cls(sites, link, place, sites.weight, sites.weight, 0.0)

    def about(self, mean: Floats) -> Self:
        """These equations, with the visits varying as their residuals from `mean` do."""
        sites, place = self.sites, self.place
        variance, residual = _variance(sites, mean), sites.y - mean
        pairs, expected = (
            np.bincount(place, x) ** 2 - np.bincount(place, x**2) for x in (residual, variance)
        )
        shared, weight = 0.0, sites.weight
        if expected.sum() > 0:
            shared = max(float(pairs.sum() / expected.sum()), 0.0)
            # A few pairs of visits can agree by chance.
            noise = np.sum((pairs - shared * expected) ** 2) / expected.sum() ** 2
            noise = max(noise, 2 / expected.sum()) if sites.family.binary else noise
            shared *= shared**2 / (shared**2 + noise or 1)
        if not sites.family.binary:
            excess = np.sum(residual**2 - mean) / np.sum(mean**2) - shared
            weight = weight / (1 + max(excess, 0) * mean)
        return replace(self, weight=weight, information=weight * variance, site_variance=shared)

    @property
    def steepening(self) -> float:
        """How much steeper the log odds change at one site than over sites that differ."""
        flattening = min(_LOGISTIC_SPREAD * self.site_variance, _MOST_FLATTENING)
        return 1 / math.sqrt(1 - flattening) if self.sites.family.binary else 1.0

    def within_sites(self, values: Floats, information: Floats) -> Floats:
        """Take off as much of each site's mean as the site's own quality could explain."""
        return values - self._of_site(information * values, information)

    def _of_site(self, sums: Floats, information: Floats) -> Floats:
        """For each visit, its site's mean of `sums` over `information`, shrunk towards 0."""
        spread = _UNLIMITED if self.within_only else _DISTRUST * self.site_variance
        total, known = (np.bincount(self.place, x) for x in (sums, information))
        return np.asarray((spread * total / (1 + spread * known))[self.place])

    def solve(self, columns: Floats, unexplained: Floats, shrinking: float = 1.0) -> Effects:
        """Fit the `columns`, (effects, visits), so that no residual is left along `unexplained`.

        The habitat's link is stretched too, since held-out predictions are shrunken.
        """
        sites, spread, weight = self.sites, self.link - self.link.mean(), self.weight
        design, values = np.vstack([columns, spread]), np.zeros(len(columns) + 1)
        of_effects = _EFFECT_PENALTY + _SCALED_PENALTY * columns.var(axis=1)
        penalty = np.append(shrinking * of_effects, _STRETCH_PENALTY * len(sites))
        start = self.link + sites.offset
        for _ in range(_MOST_STEPS):
            mean = sites.family.to_mean(start + values @ design)
            variance, residual = _variance(sites, mean), sites.y - mean
            information = weight * variance
            tests = weight * [self.within_sites(x, information) for x in (*unexplained, spread)]
            of_site = variance * self._of_site(weight * residual, information)
            rise = variance if sites.family.binary else mean + of_site
            inverse = np.linalg.pinv(tests * rise @ design.T + np.diag(penalty))
            step = inverse @ (tests @ residual - penalty * values)
            if (longest := np.abs(step @ design).max()) < 1e-6:
                break
            values += step * min(1, _LONGEST_STEP / longest)
        pulls, visits = (inverse @ tests)[:-1], np.bincount(self.place)
        # What a site's own quality adds belongs to all its visits alike, whatever their years.
        shared = np.array([np.bincount(self.place, x * of_site) / visits for x in pulls])
        influence = pulls * (residual - of_site) + shared[:, self.place]
        is_whole = np.array_equal(sites.y, np.round(sites.y))  # a density has no least variance
        least = np.sqrt(pulls**2 @ rise) * is_whole
        return Effects(values[:-1], start + values[-1] * spread, influence, least)


def margin(influence: Floats, clusters: Array, leverages: Floats) -> float:
    """Half of a 90% confidence interval, if only the clusters are independent. 0 if too few.

    `leverages` is (2, visits): each visit's share of what fixes the level, and of the slope.
    """
    level, slope = (np.bincount(clusters, shares / shares.sum()) for shares in leverages)
    if len(level) < 3:
        return 0.0
    # A cluster pulls the fit towards itself, which hides some of its error (Bell and McCaffrey).
    squares = np.bincount(clusters, influence) ** 2 / (
        1 - np.minimum(level + slope, _MOST_LEVERAGE)
    )
    freedom = min(len(level) - 2, 1 / np.sum(slope**2))
    return _student_90(freedom) * math.sqrt(squares.sum())


def _student_90(freedom: float) -> float:
    """The 95th percentile of Student's t, by its series in 1 / `freedom`."""
    return float(np.polyval([0.44, 0.983, 1.4202, 1.5238, Z_90], 1 / freedom))


def _variance(sites: Sites, mean: Floats) -> Floats:
    return mean * (1 - mean) if sites.family.binary else mean
