"""How far a model lies from other fits that the surveys would also allow.

Refits of the model alone share its bias. So rivals, which err in other ways, are refitted too.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Floats, Progress
from ..data.sites import Sites
from ..model.bounds import to_steady
from ..model.scorer import Scorer
from ..runtime.threads import parallel_map, spans
from ..settings import Settings
from .learning import Learned, Refit

_FIRST_STREAM = 1_000  # past those of the folds
_PROBES = 2_000
_SHARE_SWAPPED = 0.3
_KNOTS = 9  # at quantiles, and as many again at even steps
_CURVE_ROWS, _FEWEST_CURVE_SITES, _MOST_CURVE_SITES = 8_000, 8, 50
_CELLS_AT_ONCE = 500_000
_ERROR_PER_DISTANCE = math.sqrt(math.pi / 2)  # a normal error's, for each of its mean size


@dataclass(frozen=True)
class Errors:
    """Standard errors on the steady scale, for the model's own predictors."""

    probes: Floats  # (predictors, probes)
    at_probes: Floats
    offset: float
    knots: list[Floats]
    on_curves: list[Floats]


def measure_errors(
    learned: Learned,
    rivals: Sequence[Refit],
    sites: Sites,
    kept: list[int],
    settings: Settings,
    progress: Progress,
) -> Errors:
    """The rivals use all the predictors of `sites`, and the model only those numbered in `kept`."""
    random, family = np.random.default_rng([settings.seed, _FIRST_STREAM - 1]), sites.family
    probes, offset = _probes(sites, random), float(np.median(sites.offset))
    knots = [_knots(sites, predictor) for predictor in kept]
    count = np.clip(_CURVE_ROWS // sum(map(len, knots)), _FEWEST_CURVE_SITES, _MOST_CURVE_SITES)
    background = sites.take(random.permutation(len(sites))[:count]).matrix()
    on_link = learned.fitted.scorer.scale == "link"

    def at_probes(scorer: Scorer, used: list[int] | slice) -> Floats:
        return to_steady(family, scorer.mean(probes[used], offset))

    def at_knots(scorer: Scorer, used: list[int] | slice) -> Floats:
        """Every curve is averaged on the scale where the model's own is."""
        score = scorer.link if on_link else scorer.mean
        curves = _curves(lambda matrix: score(matrix[used]), kept, knots, background)
        return to_steady(family, family.to_mean(curves) if on_link else curves)

    fitted, curves = at_probes(learned.fitted.scorer, kept), at_knots(learned.fitted.scorer, kept)

    def distances(number: int) -> tuple[Floats, Floats | None]:
        stream, every = _FIRST_STREAM + number, slice(None)
        sample = sites.take(resample(sites, np.random.default_rng([settings.seed, stream])))
        turn = number % (2 * len(rivals) + 1)  # each rival has two turns to the model's one
        if turn == len(rivals):
            # Its curves would say little: averaging removes noise, and leaves the shared bias.
            scorer = learned.refit(sample.select(kept), stream).scorer
            return np.abs(at_probes(scorer, kept) - fitted), None
        scorer = rivals[turn % (len(rivals) + 1)](sample, stream).scorer
        return np.abs(at_probes(scorer, every) - fitted), np.abs(at_knots(scorer, every) - curves)

    measured = parallel_map(
        distances, range(settings.bootstrap), lambda done: progress("Bootstrapping", done)
    )
    # The mean distance, unlike its root mean square, is not ruled by one wild refit.
    of_probes, of_knots = (
        _ERROR_PER_DISTANCE * np.mean([one for one in part if one is not None], axis=0)
        for part in zip(*measured, strict=True)
    )
    on_curves = np.split(of_knots, np.cumsum([*map(len, knots)])[:-1])
    return Errors(probes[kept], of_probes, offset, knots, on_curves)


def resample(sites: Sites, random: np.random.Generator) -> Array:
    """Rows drawn with replacement: whole groups, where there are groups."""
    group = sites.group_numbers()
    count = int(group.max()) + 1
    while True:
        times = np.bincount(random.integers(count, size=count), minlength=count)
        rows = np.repeat(np.arange(len(sites)), times[group])
        if np.ptp(sites.y[rows]):  # a rare species can be missed altogether
            return rows


def _probes(sites: Sites, random: np.random.Generator) -> Floats:
    """Places like the sites but not surveyed: each is a site with some of another's values."""
    first, second = (
        sites.take(rows).matrix() for rows in random.integers(len(sites), size=(2, _PROBES))
    )
    return np.where(random.random(first.shape) < _SHARE_SWAPPED, second, first)


def _knots(sites: Sites, predictor: int) -> Floats:
    variable, column = sites.schema.predictors[predictor], sites.columns[predictor]
    if variable.levels:
        return np.arange(float(len(variable.levels)))
    known = np.append(column[~np.isnan(column)], [variable.low, variable.high])
    quantiles = np.quantile(known, np.linspace(0, 1, _KNOTS), method="nearest")
    return np.union1d(quantiles, np.linspace(variable.low, variable.high, _KNOTS))


def _curves(
    score: Callable[[Floats], Floats], predictors: list[int], knots: list[Floats], sites: Floats
) -> Floats:
    """The mean score of `sites`, a matrix, with each predictor held at each of its knots."""
    held, values = np.repeat(predictors, [*map(len, knots)]), np.concatenate(knots)
    means = []
    for part in spans(len(held), _CELLS_AT_ONCE // sites.size + 1):
        count = part.stop - part.start
        cells = np.repeat(sites[:, None], count, axis=1)
        cells[held[part], np.arange(count)] = values[part, None]
        means.append(score(cells.reshape(len(sites), -1)).reshape(count, -1).mean(axis=1))
    return np.concatenate(means)
