"""What was learned, put together as a model with its summary."""

import hashlib
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..assess.metrics import agreement, choose_thresholds, headcount
from ..data.sites import Sites
from ..model.model import Model
from ..model.similarity import reference_values
from ..model.summary import Summary, TrainingScores
from ..settings import Settings
from .folds import Folds
from .learning import Learned, cv_scores, margin_over_null, shares
from .preparation import Prepared


class Trained(NamedTuple):
    prepared: Prepared
    folds: Folds | None
    learned: Learned


def assemble(trained: Trained, requested: Settings) -> Model:
    prepared, folds, learned = trained
    sites, settings, scorer = prepared.sites, learned.settings, learned.fitted.scorer
    fitted, null = scorer.predict(sites), sites.null_deviance()
    scores = agreement(sites, fitted)
    explained = 1 - scores.deviance / (null or 1)
    notices = prepared.notes.notices + learned.notices
    cv = held_out = None
    if folds and learned.held_out is not None:
        cv = cv_scores(sites, folds, learned.held_out, settings.group or settings.id)
        notices += _cv_notices(prepared, folds, learned.held_out)
        held_out = np.full(len(prepared.used), np.nan)
        held_out[prepared.used] = learned.held_out
    judged = fitted if learned.held_out is None else learned.held_out
    influence = zip(sites.schema.names, 100 * shares(learned.fitted.importance), strict=True)
    summary = Summary(
        kind=settings.kind,
        family=sites.family.name,
        response=settings.response,
        settings=settings,
        requested=requested,
        trees=scorer.tree_count,
        predictors=sites.schema.names,
        inputs=sites.schema.inputs,
        levels={v.name: list(v.levels) for v in sites.schema.predictors if v.levels},
        influence={name: float(x) for name, x in sorted(influence, key=lambda pair: -pair[1])},
        training=TrainingScores(
            **headcount(sites), **scores, null_deviance=null, deviance_explained=explained
        ),
        cv=cv,
        folds_fingerprint=fingerprint(sites, folds),
        thresholds=choose_thresholds(sites.y, judged) if sites.family.binary else None,
        **{**vars(prepared.notes), "notices": notices},
        **learned.details,
    )
    return Model(sites.schema, scorer, summary, reference_values(sites), held_out)


def fingerprint(sites: Sites, folds: Folds | None) -> str | None:
    """Equal for models whose out-of-fold predictions can be compared site by site."""
    if folds is None:
        return None
    digest = hashlib.sha256()
    for values in (sites.y, sites.weight, folds.of_site):
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()[:16]


def _cv_notices(prepared: Prepared, folds: Folds, held_out: Floats) -> list[str]:
    notices = []
    if folds.count < prepared.settings.folds:
        notices.append(
            f"Used {folds.count} folds, not {prepared.settings.folds}: there are too few groups, "
            "presences or absences for every fold to have some."
        )
    if margin_over_null(prepared.sites, folds, held_out) < 1:
        notices.append("On held-out sites this model is not clearly better than a constant.")
    return notices
