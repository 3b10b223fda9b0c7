"""Each predictor at the sites: its range, its gaps, any pile of one value, and what it follows.

Piles are sought in predictors with 20 or more distinct values. One is a value that a tenth of the
rows have, and five times as many as any other; or a lowest or highest value, in three or more rows,
that lies further from the rest than the rest span. Correlations use up to 5,000 rows.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Json
from ..assess.metrics import ranks
from .subject import Subject

STRONG_CORRELATION = 0.7
_MOST_SITES_CORRELATED, _FEWEST_SITES_CORRELATED = 5_000, 10
_FEWEST_DISTINCT = 20  # with fewer, a predictor is a count or a score, whose values do repeat
_PILE_SHARE, _PILE_TIMES_THE_NEXT = 0.1, 5
_FEWEST_IN_A_DISTANT_PILE = 3


def ranges(subject: Subject, predictors: Sequence[int]) -> list[Json]:
    found = {index: _described(subject, index) for index in predictors}
    names, sample = subject.model.schema.names, subject.sample(_MOST_SITES_CORRELATED)
    numeric = {
        index: subject.sites.columns[index][sample] for index in found if "low" in found[index]
    }
    for first, second in itertools.combinations(numeric, 2):
        rho = _spearman(numeric[first], numeric[second])
        if abs(rho) >= STRONG_CORRELATION:
            found[first]["correlations"][names[second]] = rho
            found[second]["correlations"][names[first]] = rho
    return list(found.values())


def _described(subject: Subject, index: int) -> Json:
    variable, values = subject.model.schema.predictors[index], subject.known(index)
    described = {"predictor": variable.name, "missing": len(subject.sites) - len(values)}
    if variable.levels or not len(values):
        counts = subject.level_counts(index).tolist()
        return described | {"levels": dict(zip(variable.levels, counts, strict=True))}
    low, median, high = np.quantile(values, [0, 0.5, 1]).tolist()
    spread = {"low": low, "median": median, "high": high}
    return described | spread | {"pile": _pile(values), "correlations": {}}


def _pile(values: Floats) -> Json | None:
    """One value at so many sites, or so far from the rest, that it may be a code for missing."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < _FEWEST_DISTINCT:
        return None
    second, commonest = np.argsort(counts)[-2:]
    suspects = []
    if counts[commonest] >= max(_PILE_SHARE * len(values), _PILE_TIMES_THE_NEXT * counts[second]):
        suspects.append(commonest)
    for end, next_in, far_end in ((0, 1, -1), (-1, -2, 0)):
        gap, rest = np.abs(distinct[[end, far_end]] - distinct[next_in])
        if gap > rest and counts[end] >= _FEWEST_IN_A_DISTANT_PILE:
            suspects.append(end)
    if not suspects:
        return None
    return {"value": float(distinct[suspects[-1]]), "sites": int(counts[suspects[-1]])}


def _spearman(first: Floats, second: Floats) -> float:
    """Over the sites that have both; 0 if they are too few, or either is constant."""
    both = ~np.isnan(first + second)
    if both.sum() < _FEWEST_SITES_CORRELATED:
        return 0.0
    x, y = (ranked - ranked.mean() for ranked in (ranks(first[both]), ranks(second[both])))
    return float((x * y).sum() / (np.sqrt((x * x).sum() * (y * y).sum()) or 1))
