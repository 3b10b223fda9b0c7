"""Whether new training data agrees with the holder's, which is a trusted table.

A model fitted to spoilt data predicts it better than the holder does, so no score on that data can
tell. The reasons given here name columns and counts, but never a surveyed value.
"""

import math

import numpy as np

from ..arrays import Array, Flags, Floats
from ..data.columns import quoted
from ..data.table import Text
from ..data.visits import role_by_name
from .matching import Contender, first_copy, first_match
from .metrics import correlation, ranks

FEWEST_ROWS = 30
# The share of the holder's influence that may rest on values which have newly gone missing.
_MOST_INFLUENCE_LOST = 0.05
_LEAST_INFLUENCE = 2  # percent, of a predictor whose unit matters
_MOST_BEYOND_RANGE = 0.2  # of the new rows, a quarter of the range or more beyond it
_MOST_SHRINKING = 50  # percentages sent as shares are 100 times smaller, and metres as km 1,000
_MOST_CORRECTED = 0.05  # of the holder's responses
_MOST_NEW_COPIES = 0.1  # of the rows
_TIMES = ("year", "season")  # later surveys rightly have other values
_CLEAR_FALL = 3.0  # standard errors


def what_changed(
    new: Contender, holder: Contender, matrix: Floats, unseen: Flags, predicted: Floats
) -> str | None:
    """For each of the new sites: the holder's `matrix` and prediction, and whether it is new."""
    # Gaps would hamper the holder more than a model fitted with them, and so flatter that model.
    if lost := _lost_predictors(holder, matrix, unseen):
        return f"The holder relies on {quoted(lost)}, which the new data lacks in many rows."
    if rescaled := _rescaled_predictors(holder, matrix[:, unseen]):
        return f"The new values of {quoted(rescaled)} are far from the holder's. Check the units."
    if copies := _new_copies(new, holder):
        return f"{copies:,} of the new data's {len(new.sites):,} rows are copies of others in it."
    changed, kept = _changed_responses(new, holder, matrix)
    if changed > max(_MOST_CORRECTED * kept, 2):
        return f"The response has changed in {changed:,} of {kept:,} rows that the holder had."
    if fall := _lost_agreement(holder, new.sites.y[unseen], predicted[unseen]):
        return (
            f"The new rows' responses do not follow the predictors as before: their correlation "
            f"with the holder's predictions is {fall[1]:.2f}, and was {fall[0]:.2f}."
        )
    return None


def _lost_predictors(holder: Contender, now: Floats, unseen: Flags) -> list[str]:
    """Those that have gone missing, or have one value throughout, if together they matter."""
    gaps = np.isnan(now).mean(axis=1)
    if unseen.sum() >= FEWEST_ROWS:
        gaps = np.maximum(gaps, np.isnan(now[:, unseen]).mean(axis=1))
    # One year's surveys may well be made in one way.
    of_place = holder.model.schema.of_place
    gaps[of_place] = np.where((now == now[:, :1]).all(axis=1), 1, gaps)[of_place]
    names = holder.model.schema.names
    influence = np.array([holder.model.summary.influence[name] for name in names]) / 100
    lost = influence * np.maximum(gaps - np.isnan(holder.sites.matrix()).mean(axis=1), 0)
    if lost.sum() <= _MOST_INFLUENCE_LOST:
        return []
    return [names[i] for i in np.argsort(-lost) if lost[i] >= lost.max() / 10]


def _rescaled_predictors(holder: Contender, fresh: Floats) -> list[str]:
    rescaled = []
    columns = zip(holder.model.schema.predictors, holder.sites.columns, fresh, strict=True)
    for variable, before, now in columns:
        before, now = before[~np.isnan(before)], now[~np.isnan(now)]
        matters = holder.model.summary.influence[variable.name] >= _LEAST_INFLUENCE
        is_time = variable.years or role_by_name(variable.name) in _TIMES
        if variable.levels or is_time or not matters or min(len(before), len(now)) < FEWEST_ROWS:
            continue
        margin = (variable.high - variable.low) / 4
        beyond = np.mean((now < variable.low - margin) | (now > variable.high + margin))
        sizes, sizes_before = (np.quantile(abs(x), (0.75, 1)) for x in (now, before))
        shrunk = (sizes * _MOST_SHRINKING < sizes_before).all() and sizes.all()
        if beyond > _MOST_BEYOND_RANGE or shrunk:
            rescaled.append(variable.name)
    return rescaled


def _new_copies(new: Contender, holder: Contender) -> int:
    """How many rows are copies, if that is more than the holder's table leads one to expect."""
    now, before = _times_repeated(new), _times_repeated(holder)
    rows = now.sum()
    # The chance that two rows agree does not depend on the size of the table.
    chance = np.sum(before * (before - 1)) / max(before.sum() * (before.sum() - 1), 1)
    pairs, expected = np.sum(now * (now - 1)) / 2, chance * rows * (rows - 1) / 2
    all_repeated = len(now) >= FEWEST_ROWS and np.gcd.reduce(now) > np.gcd.reduce(before)
    too_many = pairs > 1.5 * expected + _MOST_NEW_COPIES * rows
    return int(rows - len(now)) if too_many or all_repeated else 0


def _times_repeated(contender: Contender) -> Array:
    """For each distinct row. A date tells two visits apart, but a row's own number does not."""
    sites, names = contender.sites, contender.model.schema.names
    columns: list[Array] = [*sites.columns, sites.y]
    for name, column in contender.table.items():
        values = (column.codes if isinstance(column, Text) else column)[sites.rows]
        distinct, codes = np.unique(values, return_inverse=True)
        if name not in names and len(distinct) < len(sites):
            columns.append(codes)
    return np.asarray(np.unique(first_copy(np.array(columns)), return_counts=True)[1])


def _changed_responses(new: Contender, holder: Contender, matrix: Floats) -> tuple[int, int]:
    """Of the holder's rows that are still there: those with another response, and all."""
    before = holder.sites.matrix()
    kept = first_match(before, matrix) >= 0
    same = first_match(np.vstack([before, holder.sites.y]), np.vstack([matrix, new.sites.y])) >= 0
    return int((kept & ~same).sum()), int(kept.sum())


def _lost_agreement(holder: Contender, y: Floats, predicted: Floats) -> tuple[float, float] | None:
    """The correlation before and now, if it has clearly fallen, and by over half."""
    sites, held_out = holder.sites, holder.model.held_out
    if held_out is None or min(len(y), len(sites)) < FEWEST_ROWS:
        return None
    before = correlation(ranks(sites.y), ranks(held_out[sites.rows]))
    now = correlation(ranks(y), ranks(predicted))
    if before is None or now is None or now > before / 2:
        return None
    error = math.sqrt(1 / (len(y) - 3) + 1 / (len(sites) - 3))  # of Fisher's z
    fall = -np.diff(np.arctanh(np.clip([before, now], -0.999, 0.999)))[0]
    return (before, now) if fall > _CLEAR_FALL * error else None
