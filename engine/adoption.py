"""Boosted trees that were fitted elsewhere, as a whole model with a summary."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .arrays import Floats
from .assess.evaluation import evaluate
from .assess.observing import observe
from .data.schema import Schema
from .data.table import Table
from .errors import InvalidInput
from .fit import check, train
from .model.model import Model
from .model.scorer import Scorer
from .model.similarity import reference_values
from .model.summary import Summary, TrainingScores
from .settings import Settings
from .training.learning import shares

_WITHOUT_DATA = (
    "The fit did not keep its data, so its scores, thresholds and MESS are unknown, and it cannot "
    "be explained. It can be evaluated on other surveys."
)
_CROSS_VALIDATED = (
    "Held-out scores and thresholds are from Elver's cross-validation of the same settings. The "
    "predictions are the imported trees' own."
)


class Foreign(NamedTuple):
    schema: Schema
    scorer: Scorer
    importance: Floats  # for each predictor, in any unit
    requested: Settings  # that would fit it again
    sites: int
    notices: list[str]


def adopt(foreign: Foreign, table: Table) -> Model:
    """`table` is its training data, or empty if that was not kept."""
    bare = _without_data(foreign)
    if not table:
        notices = [*foreign.notices, _WITHOUT_DATA]
        return replace(bare, summary=replace(bare.summary, notices=notices))
    settings = bare.summary.settings.with_(folds=0)
    with suppress(InvalidInput):  # a small table may have too few rows for folds
        check(table, bare.summary.settings)
        settings = bare.summary.settings
    twin = train(table, settings.with_(keep_weak=True))
    known = twin.summary
    summary = replace(
        bare.summary,
        settings=settings,
        cv=known.cv,
        skill=known.skill,
        folds_fingerprint=known.folds_fingerprint,
        thresholds=known.thresholds,
        missing=known.missing,
        notices=[*foreign.notices, *([_CROSS_VALIDATED] if known.cv else []), *known.notices],
    )
    model = replace(bare, summary=summary, held_out=twin.held_out)
    summary = replace(summary, training=TrainingScores.of(evaluate(model, table)))
    return replace(model, summary=summary, references=reference_values(observe(model, table)))


def _without_data(foreign: Foreign) -> Model:
    schema, scorer, requested = foreign.schema, foreign.scorer, foreign.requested
    influence = zip(schema.names, 100 * shares(foreign.importance), strict=True)
    summary = Summary(
        kind=requested.kind,
        family=scorer.family,
        response=requested.response,
        settings=requested.with_(trees=scorer.tree_count),
        requested=requested,
        trees=scorer.tree_count,
        predictors=schema.names,
        inputs=schema.inputs,
        levels={v.name: list(v.levels) for v in schema.predictors if v.levels},
        influence={name: float(x) for name, x in sorted(influence, key=lambda pair: -pair[1])},
        training=TrainingScores.of({"sites": foreign.sites}),
        cv=None,
        folds_fingerprint=None,
        thresholds=None,
        rows_without_response=0,
        missing={},
        left_out={},
        notices=foreign.notices,
    )
    return Model(schema, scorer, summary, (np.empty(0),) * len(schema.names))
