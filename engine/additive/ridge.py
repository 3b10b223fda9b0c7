"""Terms that are a line and a parabola, shrunk hard, like Maxent's for a rare species.

Each predictor is standardised, and drawn through up to ten knots. The penalties on the squared
coefficients are fixed, beside a deviance in which a site counts as one.
"""

import numpy as np

from ..arrays import Floats
from ..data.sites import Sites
from .solver import Term, fit_terms, invert
from .terms import Additive

# Penalties are on squared coefficients, beside a deviance in which a site counts as one.
_LINE_PENALTY = 20.0  # for the rise in one standard deviation
_PARABOLA_PENALTY = 80.0
_LEVEL_PENALTY = 2.0
_OTHER_SHAPES_PENALTY = 1e4  # finite only so that there is an inverse
# In standard deviations from the mean. A term is level beyond them, so outliers cannot steer it.
_KNOTS = np.linspace(-3, 3, 10)


def fit_ridge(sites: Sites, weight: Floats) -> tuple[Additive, Floats]:
    """The fit, and the variance of each term over the sites."""
    terms = [
        _level_term(levels) if levels else _numeric_term(values, weight)
        for values, levels in zip(sites.columns, sites.schema.level_counts, strict=True)
    ]
    return fit_terms(sites, weight, terms)


def _level_term(levels: int) -> Term:
    return Term(np.arange(float(levels)), _LEVEL_PENALTY * np.eye(levels + 1))


def _numeric_term(values: Floats, weight: Floats) -> Term:
    known = ~np.isnan(values)
    values, weight = values[known], weight[known]
    if not len(values) or not np.ptp(values):
        return _level_term(1)
    mean = np.average(values, weights=weight)
    spread = np.sqrt(np.average((values - mean) ** 2, weights=weight)) or np.ptp(values)
    knots = np.unique(np.clip(mean + spread * _KNOTS, values.min(), values.max()))
    line = (knots - mean) / spread
    # The prior covariance of the term's values at its knots. The 1 leaves its height free.
    covariance = (
        1
        + np.outer(line, line) / _LINE_PENALTY
        + np.outer(line**2, line**2) / _PARABOLA_PENALTY
        + np.eye(len(knots)) / _OTHER_SHAPES_PENALTY
    )
    invert(covariance)
    penalty = _LEVEL_PENALTY * np.eye(len(knots) + 1)  # the last is for missing values
    penalty[:-1, :-1] = covariance
    return Term(knots, penalty)
