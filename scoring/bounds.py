"""The 90% bounds of a total, from a model's draws: other maps that the surveys would also allow.

Neighbouring segments share their errors, so each draw is totalled whole. Only its difference from
the model's total is needed, and a sample of the rows gives that. Those differences add up across
batches and partitions, and become bounds at the end.
"""

import math
from collections.abc import Iterator, Mapping
from statistics import NormalDist

import numpy as np

from ..engine.arrays import Array, Floats

ENDS = ("lower", "upper")
CHANGES = ("net_change", "expected_change")  # the totals that can be negative
_REACH = NormalDist().inv_cdf(0.95)
_DISTRUST = 0.3  # where the draws and the model disagree, both may be wrong by this share of it
_MOVING_TOGETHER = 0.25  # of the length that a draw puts across the threshold, as simulations show
_ROWS_SAMPLED, _FEWEST_IN_A_STRATUM = 1_024, 32
_SHORTLIST, _EVERY_ROW = 40, 1e100  # times the sample's size; a rate that takes any row with a size


def sample(strata: Array, sizes: Floats, predictions: Floats) -> tuple[Array, Floats]:
    """Choose rows of each stratum in proportion to their sizes, and give what each stands for.

    They are spaced evenly from the lowest prediction to the highest.
    """
    counts, totals = np.bincount(strata), np.bincount(strata, sizes)
    shares = np.sqrt(totals)  # so that a small stratum, such as the changed rows, is not lost
    quotas = np.maximum(_ROWS_SAMPLED * shares / (shares.sum() or 1), _FEWEST_IN_A_STRATUM)
    rates = np.divide(quotas, totals, out=np.zeros(len(totals)), where=totals > 0)
    rates[(counts <= quotas) | (len(sizes) <= _ROWS_SAMPLED)] = _EVERY_ROW
    chances = np.minimum(rates[strata] * sizes, 1)
    # Sorting every row would take too long, so there is a shortlist, sorted by stratum first.
    listed = np.flatnonzero(np.random.default_rng(0).random(len(sizes)) < _SHORTLIST * chances)
    listed = listed[np.argsort(4 * strata[listed] + np.arctan(predictions[listed]))]
    steps = np.cumsum(np.maximum(chances[listed], 1 / _SHORTLIST))
    rows = listed[np.diff(np.floor(steps + 0.5), prepend=0) > 0]
    weights, of_row = sizes[rows] / chances[rows], strata[rows]
    return rows, weights * totals[of_row] / np.bincount(of_row, weights)[of_row]


def with_ties(errors: Floats) -> Floats:
    """Widen (draws, rows) errors in what is suitable, for rows that cross the threshold as one.

    Where a limit or a step holds a species back, many reaches have one true probability. Smooth
    draws scatter those to both sides of the threshold, and their errors would seem to cancel.
    """
    signs = np.resize([1.0, -1.0], len(errors))[:, None]
    return np.asarray(errors + _MOVING_TOGETHER * signs * abs(errors))


def bounds(
    amounts: Mapping[str, float], errors: Mapping[str, Floats], whole_numbers: bool
) -> Iterator[tuple[str, float]]:
    """Yield `KEY_lower` and `KEY_upper`, from each draw's total less the model's.

    The bounds reach beyond both the model's total and the draws' mean, as either may be biased.
    """
    for key, differences in errors.items():
        gap = float(differences.mean())
        reach = _REACH * math.hypot(differences.std(ddof=1), _DISTRUST * gap)
        most = amounts["total_inside" if key.endswith("_inside") else "total"]
        least = -most if key.startswith(CHANGES) else 0
        lower = max(amounts[key] + min(gap, 0) - reach, least)
        upper = min(amounts[key] + max(gap, 0) + reach, max(most, amounts[key]))
        yield f"{key}_lower", math.floor(lower) if whole_numbers else float(lower)
        yield f"{key}_upper", math.ceil(upper) if whole_numbers else float(upper)
