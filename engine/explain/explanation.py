"""One request for an explanation, answered part by part."""

from collections.abc import Mapping
from typing import Any

from ..arrays import Json
from ..data.table import Table
from ..errors import InvalidInput
from ..model.model import Model
from .curves import curves, surfaces
from .interactions import interactions
from .performance import fits, performance
from .permutation import MOST_SITES, permutation_importance
from .ranges import ranges
from .request import MOST_PREDICTORS, Request
from .subject import Subject

_STRONGEST_PAIRS = 4


def explain(model: Model, table: Table, request: Mapping[str, Any]) -> Json:
    """`table` is the one the model was fitted to. The request's keys are those of `Request`."""
    asked = Request.read(request, model.schema)
    subject, names = Subject.of(model, table), model.schema.names
    predictors = asked.predictors or subject.ranked[:MOST_PREDICTORS]
    answer: Json = {
        "scale": model.scorer.scale,
        "influence": [
            {"predictor": names[index], "percent": model.summary.influence[names[index]]}
            for index in subject.ranked
        ],
        "visit_columns": model.summary.visit_columns,
        "notices": [],
    }
    if "permutation" in asked.parts:
        answer |= _permutation(subject, table, predictors)
    if "curves" in asked.parts:
        answer["curves"] = curves(subject, predictors, asked)
    if {"interactions", "surfaces"} & set(asked.parts):
        ranked = interactions(subject, asked.pairs)
        if "interactions" in asked.parts:
            answer["interactions"] = [
                {"a": names[a], "b": names[b], "size": size, "h": h} for (a, b), size, h in ranked
            ]
        if "surfaces" in asked.parts:
            drivers = {names.index(name) for name in model.summary.drivers}
            strongest = [pair for pair, size, h in ranked if (size or h) and {*pair} <= drivers]
            del strongest[_STRONGEST_PAIRS:]
            answer["surfaces"] = surfaces(subject, asked.pairs or strongest)
    if "fits" in asked.parts:
        answer["fits"] = fits(subject, predictors)
    if "performance" in asked.parts:
        answer["performance"] = _performance(subject, table)
    if "ranges" in asked.parts:
        answer["ranges"] = ranges(subject, predictors)
    return answer


def _performance(subject: Subject, table: Table) -> Json:
    """An occupancy model is judged by its catches, to which its thresholds do not apply."""
    if not subject.model.catch:
        return performance(subject)
    return performance(Subject.of(subject.model.catch, table)) | {"thresholds": []}


def _permutation(subject: Subject, table: Table, predictors: list[int]) -> Json:
    """A model fitted with no folds may have too few sites for any. The rest is still explained."""
    try:
        importance = permutation_importance(subject, table, predictors)
    except InvalidInput as refusal:
        reason = (
            f"There is no permutation importance, which fits each fold again. {refusal.problem}"
        )
        return {"permutation": [], "notices": [reason]}
    sampled = f"Permutation importance is from a random {MOST_SITES:,} of the sites."
    notices = [sampled] if len(subject.sites) > MOST_SITES else []
    return {"permutation": importance, "notices": notices}
