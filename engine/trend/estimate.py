"""From a table of visits to a trend, with its verdict and its curve."""

import dataclasses
import math
from statistics import NormalDist

import numpy as np

from ..arrays import Floats, Json
from ..data.schema import Variable
from ..data.sites import Sites
from ..data.table import Table
from ..errors import InvalidInput
from ..settings import Settings
from ..training.folds import Folds, make_folds
from ..training.occasions import range_by_site
from .adjustment import adjust, closest_to_time
from .equations import Z_90, Effects, Equations, margin
from .results import DECLINING, INCREASING, STABLE, UNKNOWN, Period, Trend, percent_change
from .visits import Visits, read_visits

_FOLDS = 5
_FEWEST_RECORDS = 10  # catches, and for presence data misses too
# Shares of the years' variance that the predictors leave: for any figure, and for no caution.
_LEAST_TIME_LEFT, _LITTLE_TIME_LEFT = 0.1, 0.3
_FEWEST_FOLLOWED, _CLEAR_GAP = 20, 3  # sites, and standard errors
_STABLE = 0.1  # a decade, on the link scale
_POWER = 1 + NormalDist().inv_cdf(0.8) / Z_90  # margins, for a change that shows 4 times in 5
_MOST_PERIODS, _VISITS_IN_A_PERIOD = 12, 40


class _CannotTell(Exception):
    """Its text says why, to follow "The surveys cannot tell:"."""


def estimate_trend(table: Table, settings: Settings, time: str) -> Trend:
    """`time` names a column of years or dates. The settings say how the others are read."""
    visits = read_visits(table, settings, time)
    sites, years, _, notes = visits
    decades = (years - years.mean()) / 10
    answer: Json = {
        "species": sites.schema.response.name,
        "family": sites.family.name,
        "visits": len(sites),
        "first_year": float(years.min()),
        "last_year": float(years.max()),
        "adjusted_for": sites.schema.names,
        "left_out": notes.left_out,
        "notices": notes.notices + _cautions(visits),
    }
    try:
        _require_records(visits)
        answer["unadjusted"] = _plain_slope(visits, decades)
        answer |= _adjusted(visits, decades, settings.seed)
    except _CannotTell as why:
        answer |= {"verdict": UNKNOWN, "reason": f"The surveys cannot tell: {why}", "curve": []}
    return Trend.of(answer)


def _cautions(visits: Visits) -> list[str]:
    if _followed_sites(visits) or visits.sites.schema.of_place:
        return []
    return [
        "No site was visited in two years and no column describes the habitat, so time cannot be "
        "told from place unless each year's sites were chosen in the same way."
    ]


def _require_records(visits: Visits) -> None:
    found = np.count_nonzero(visits.sites.y)
    if found < _FEWEST_RECORDS:
        raise _CannotTell(f"fewer than {_FEWEST_RECORDS} visits found the species.")
    if visits.sites.family.binary and len(visits.sites) - found < _FEWEST_RECORDS:
        raise _CannotTell(f"fewer than {_FEWEST_RECORDS} visits missed the species.")


def _line(decades: Floats) -> Floats:
    """The columns of a level and a slope."""
    return np.array([np.ones(len(decades)), decades])


def _plain_slope(visits: Visits, decades: Floats) -> float:
    """As a regression on year alone gives it, but finite even for a species that vanished."""
    flat, line = np.full(len(decades), visits.sites.constant()), _line(decades)
    equations = Equations.independent(visits.sites, flat, visits.place)
    return float(equations.solve(line, line, shrinking=1e-3).values[1])


def _adjusted(visits: Visits, decades: Floats, seed: int) -> Json:
    sites = visits.sites
    if not sites.columns:  # a predictor that never varies adjusts for nothing
        schema = dataclasses.replace(sites.schema, predictors=(Variable(""),))
        sites = sites.with_(schema=schema, columns=(np.zeros(len(sites)),))
    link, *expected = adjust(sites, decades, _folds(sites, seed), seed)
    line = _line(decades)
    equations = _equations(visits, link, line)
    information = equations.information
    whole, *lefts = (
        x - np.average(x, weights=information) for x in (decades, *(decades - np.array(expected)))
    )
    time_left = information @ lefts[0] ** 2 / (information @ whole**2)
    if time_left < _LEAST_TIME_LEFT:
        raise _CannotTell(_confounded(closest_to_time(sites, decades), "cannot"))
    # One model of time errs by noise and the other by overfitting. The interval allows for either.
    fits = [equations.solve(line, np.array([line[0], left])) for left in lefts]
    ends = [_interval(equations, visits, *pair) for pair in zip(fits, lefts, strict=True)]
    lower, upper = float(np.min(ends)), float(np.max(ends))
    figures = {"per_decade": float(np.mean(ends)), "lower": lower, "upper": upper}
    figures["detectable"] = -_POWER * (upper - lower) / 2
    steady = fits[0]._replace(values=np.mean([fit.values for fit in fits], axis=0))
    curve = _curve(equations, visits.years, steady)
    verdict, reason = _verdict(sites.family.binary, **figures)
    if time_left < _LITTLE_TIME_LEFT:
        reason += f" Note that {_confounded(closest_to_time(sites, decades), 'can only partly')}"
    return figures | {"verdict": verdict, "reason": reason, "curve": curve}


def _equations(visits: Visits, link: Floats, line: Floats) -> Equations:
    """Allow for how the visits vary. If revisited sites contradict the rest, trust only those."""

    def about(equations: Equations, fit: Effects) -> Equations:
        return equations.about(visits.sites.family.to_mean(fit.base + fit.values @ line))

    pooled = Equations.independent(visits.sites, link, visits.place)
    for _ in range(2):  # the slope and the way that the visits vary each depend on the other
        fit = pooled.solve(line, line)
        pooled = about(pooled, fit)
    if _followed_sites(visits) < _FEWEST_FOLLOWED:
        return pooled
    within = dataclasses.replace(pooled, within_only=True)
    rival = within.solve(line, line)
    gaps = np.bincount(visits.place, rival.influence[1] - fit.influence[1])
    error = max(np.linalg.norm(gaps), rival.least_errors[1])
    is_contradicted = abs(rival.values[1] - fit.values[1]) > _CLEAR_GAP * error
    return about(within, rival) if is_contradicted else pooled


def _followed_sites(visits: Visits) -> int:
    """How many were visited in more than one year."""
    first, last = range_by_site(np.floor(visits.years), visits.place)
    return int(np.count_nonzero(first < last))


def _folds(sites: Sites, seed: int) -> Folds:
    is_few = sites.group_numbers().max() < _FOLDS
    try:
        folds = make_folds(sites.with_(groups=None) if is_few else sites, _FOLDS, seed)
    except InvalidInput:
        raise _CannotTell("the catches, or the misses, are all from one place.") from None
    assert folds is not None
    return folds


def _interval(equations: Equations, visits: Visits, fit: Effects, left: Floats) -> Floats:
    """Visits to a site are alike, and so are those of a good or bad year. The widest is taken."""
    shares = np.array(
        [np.ones(len(left)), equations.within_sites(left, equations.information) ** 2]
    )
    year = np.unique(np.floor(visits.years), return_inverse=True)[1]
    margins = (
        margin(fit.influence[1], clusters, equations.information * shares)
        for clusters in (visits.place, visits.sites.group_numbers(), year)
    )
    reach = max(Z_90 * fit.least_errors[1], *margins)
    return np.asarray(equations.steepening * (fit.values[1] + reach * np.array([-1, 1])))


def _confounded(variable: Variable, can: str) -> str:
    if variable.held is not None:
        return (
            f"{variable.name} changed with the years, so time {can} be told from method. "
            "Use the old and new ways side by side for some years."
        )
    return (
        f"{variable.name} changed with the years, so time {can} be told from place. Revisit "
        "earlier sites or, if the column does not describe habitat, exclude it."
    )


def _verdict(
    binary: bool, per_decade: float, lower: float, upper: float, detectable: float
) -> tuple[str, str]:
    if upper < 0:
        verdict, opening = DECLINING, "It is declining."
    elif lower > 0:
        verdict, opening = INCREASING, "It is increasing."
    elif max(-lower, upper) < _STABLE:
        verdict, opening = STABLE, "It is stable."
    else:
        verdict, opening = UNKNOWN, "The surveys cannot tell whether it has changed."
    reason = (
        f"{opening} The {'odds of finding it' if binary else 'count'} changed by "
        f"{percent_change(per_decade)} a decade (90% confidence interval {percent_change(lower)} "
        f"to {percent_change(upper)}). The smallest decline that these surveys would usually show "
        f"is {-math.expm1(detectable):.0%} a decade."
    )
    return verdict, reason


def _curve(equations: Equations, years: Floats, line: Effects) -> list[Period]:
    """Periods with about as many visits each, every one with a level of its own."""
    sites = equations.sites
    count = np.clip(len(sites) // _VISITS_IN_A_PERIOD, 2, _MOST_PERIODS)
    _, year, sizes = np.unique(np.floor(years), return_inverse=True, return_counts=True)
    period = (count * (np.cumsum(sizes) - sizes / 2) // len(sites))[year]
    members = period == np.unique(period)[:, None]
    fit = equations.solve(1.0 * members, 1.0 * members)

    def mean_at(base: Floats, level: float) -> float:
        means = sites.family.to_mean(np.minimum(base + level, 100))  # which JSON can hold
        return float(np.average(means, weights=sites.weight))

    periods = []
    for rows, level, influence, least in zip(members, fit.values, *fit[2:], strict=True):
        reach = Z_90 * max(least, np.linalg.norm(np.bincount(equations.place, influence)))
        middle = float(years[rows].mean())
        periods.append(
            Period(
                first_year=float(years[rows].min()),
                last_year=float(years[rows].max()),
                year=middle,
                visits=int(rows.sum()),
                observed=float(np.average(sites.y[rows], weights=sites.weight[rows])),
                adjusted=mean_at(fit.base, level),
                lower=mean_at(fit.base, level - reach),
                upper=mean_at(fit.base, level + reach),
                trend=mean_at(line.base, line.values @ [1, (middle - years.mean()) / 10]),
            )
        )
    return periods
