"""Partial dependence on a grid: a curve for one predictor, a surface for two.

A model that cannot be walked predicts 500 sites, falling to 25 for the largest. A surface has 40 by
40 points, or the 40 commonest levels.
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Json
from ..runtime.threads import parallel_map
from .request import Request
from .subject import Subject

_SURFACE_SIDE = 40
_RUG = np.linspace(0, 1, 101)


def curves(subject: Subject, predictors: Sequence[int], request: Request) -> list[Json]:
    model = subject.model
    grids = [
        request.at[index] if index in request.at else _grid(subject, index, request.points, None)
        for index in predictors
    ]
    sites = subject.background(sum(map(len, grids)) * (1 + len(model.replicates)))

    def curve(job: tuple[int, Floats]) -> Json:
        index, grid = job
        fitted, *refits = (
            scorer.dependence([index], grid[None], sites)
            for scorer in (model.scorer, *model.replicates)
        )
        answer = _axis(subject, index, grid) | _on_both_scales(subject, fitted)
        percent = model.summary.settings.interval
        if model.bounds:
            mean = subject.to_response(fitted)
            ends = model.bounds.of_curve(subject.sites.family, index, grid, mean, percent)
            answer["lower"], answer["upper"] = ends.tolist()
        elif refits:
            tail = (100 - percent) / 2
            responses = subject.to_response(np.array(refits))
            bounds = np.percentile(responses, (tail, 100 - tail), axis=0)
            answer["lower"], answer["upper"] = bounds.tolist()
        return answer

    return parallel_map(curve, zip(predictors, grids, strict=True))


def surfaces(subject: Subject, pairs: Sequence[tuple[int, int]]) -> list[Json]:
    sites = subject.background(max(len(pairs), 1) * _SURFACE_SIDE**2)

    def surface(pair: tuple[int, int]) -> Json:
        a, b = (_grid(subject, index, _SURFACE_SIDE, _SURFACE_SIDE) for index in pair)
        fitted = subject.model.scorer.dependence(pair, crossed(a, b), sites)
        axes = {"a": _axis(subject, pair[0], a), "b": _axis(subject, pair[1], b)}
        return axes | _on_both_scales(subject, fitted.reshape(len(a), len(b)))

    return parallel_map(surface, pairs)


def crossed(first: Floats, second: Floats) -> Floats:
    """Every pairing, with the second varying fastest."""
    return np.stack([np.repeat(first, len(second)), np.tile(second, len(first))])


def is_skewed(values: Floats) -> bool:
    """Whether an even grid would put most of the sites in its first steps, as with river flow."""
    if not len(values) or values.min() < 0:
        return False
    return bool(0 < np.quantile(values, 0.75) < values.max() / 20)


def _grid(subject: Subject, predictor: int, points: int, most_levels: int | None) -> Floats:
    variable = subject.model.schema.predictors[predictor]
    if variable.levels:
        return subject.common_levels(predictor, most_levels or len(variable.levels))
    values, ends = subject.known(predictor), np.unique([variable.low, variable.high])
    if np.isin(values, ends).all():
        return ends
    if is_skewed(values):
        return np.unique([variable.low, *np.geomspace(values[values > 0].min(), ends[-1], points)])
    return np.linspace(variable.low, variable.high, points)


def _axis(subject: Subject, predictor: int, grid: Floats) -> Json:
    """The grid, and where the sites lie along it."""
    variable, values = subject.model.schema.predictors[predictor], subject.known(predictor)
    axis: Json = {"predictor": variable.name, "x": subject.labelled(predictor, grid)}
    if variable.levels:
        return axis | {"sites": subject.level_counts(predictor)[grid.astype(np.int64)].tolist()}
    percentiles = np.quantile(values, _RUG, method="nearest").tolist() if len(values) else []
    return axis | {"percentiles": percentiles, "skewed": is_skewed(values)}


def _on_both_scales(subject: Subject, fitted: Floats) -> Json:
    return {
        subject.model.scorer.scale: fitted.tolist(),
        "response": subject.to_response(fitted).tolist(),
    }
