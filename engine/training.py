"""From a table and settings to a model: the steps that every kind shares."""

import dataclasses
import hashlib

import numpy as np

from .arrays import Floats, Json, Progress, Table
from .errors import InputError
from .fitting import (
    Learned,
    agreement,
    cv_scores,
    headcount,
    margin_over_null,
    predict_held_out,
    shares,
    silent,
)
from .folds import Folds, make_folds
from .kinds import KINDS
from .metrics import choose_thresholds
from .model import Model
from .preparation import Prepared, prepare
from .resampling import bootstrap, share_that_fits
from .scorer import Scorer
from .settings import Settings
from .similarity import reference_values
from .simplification import simplify
from .sites import Sites
from .threads import parallel_map


def check(table: Table, settings: Settings) -> None:
    """Raise InputError for all that can be refused without fitting."""
    _plan(table, settings)


def _plan(table: Table, settings: Settings) -> tuple[Prepared, Folds | None]:
    prepared = prepare(table, settings)
    folds = make_folds(prepared.sites, settings.folds, settings.seed)
    if settings.simplify and folds is None:
        raise InputError("--simplify judges by cross-validation. Leave out --folds 0.")
    KINDS[settings.kind].check(prepared.sites, prepared.settings, folds)
    return prepared, folds


def train(table: Table, settings: Settings, progress: Progress | None = None) -> Model:
    report = progress or silent
    prepared, folds = _plan(table, settings)
    learn = KINDS[settings.kind].learn
    learned = learn(prepared.sites, prepared.settings, folds, report)
    details: Json = {}
    if settings.simplify and folds:
        details["simplification"] = simplify(learned.refit, prepared.sites, folds, report)
        if dropped := details["simplification"]["dropped"]:
            prepared = prepared.without(dropped, "dropped by simplification")
            learned = learn(prepared.sites, prepared.settings, folds, report)
    if folds and prepared.segments is not None:
        by_id = prepared.sites.with_(groups=prepared.segments)
        id_folds = make_folds(by_id, settings.folds, settings.seed)
        held_out = predict_held_out(learned.refit, by_id, id_folds, report)
        if id_folds and held_out is not None:
            details["cv_by_id"] = cv_scores(by_id, id_folds, held_out, prepared.settings.id)
    share = share_that_fits(learned.fitted.scorer, settings.bootstrap)
    if share < 1:
        learned.notices.append(
            f"To stay within the limit on size, each refit keeps {share:.0%} of a forest's trees, "
            "which widens the bounds a little."
        )
    replicates = bootstrap(learned.refit, prepared.sites, settings, share, report)
    model = assemble(prepared, learned, folds, details | {"requested": settings.to_json()})
    return dataclasses.replace(model, replicates=replicates)


def assemble(prepared: Prepared, learned: Learned, folds: Folds | None, details: Json) -> Model:
    sites, settings, scorer = prepared.sites, learned.settings, learned.fitted.scorer
    fitted = sites.predict(scorer)
    training = (
        headcount(sites) | agreement(sites, fitted) | {"null_deviance": sites.null_deviance()}
    )
    training["deviance_explained"] = 1 - training["deviance"] / (training["null_deviance"] or 1)
    notices = prepared.notes["notices"] + learned.notices
    cv = held_out = None
    if folds and learned.held_out is not None:
        cv = cv_scores(sites, folds, learned.held_out, settings.group or settings.id)
        notices += _cv_notices(prepared, folds, learned.held_out)
        held_out = np.full(len(prepared.used), np.nan)
        held_out[prepared.used] = learned.held_out
    judged = fitted if learned.held_out is None else learned.held_out
    influence = zip(sites.schema.names, 100 * shares(learned.fitted.importance), strict=True)
    summary = {
        "kind": settings.kind,
        "family": settings.family,
        "response": settings.response,
        "settings": settings.to_json(),
        "trees": scorer.tree_count,
        "predictors": sites.schema.names,
        "inputs": sites.schema.inputs,
        "levels": {v.name: list(v.levels) for v in sites.schema.predictors if v.levels},
        "influence": {name: float(x) for name, x in sorted(influence, key=lambda pair: -pair[1])},
        "cv": cv,
        "folds_fingerprint": fingerprint(sites, folds),
        "training": training,
        "thresholds": choose_thresholds(sites.y, judged) if sites.family.binary else None,
        **prepared.notes,
        "notices": notices,
        **learned.details,
        **details,
    }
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


def retraining_settings(summary: Json) -> Json:
    """What was asked for, on the same columns read the same way. Choices are made again."""
    used, asked = summary["settings"], summary["requested"]
    dropped = summary.get("simplification", {}).get("dropped", [])
    columns = {key: used.get(key) for key in ("family", "id")}
    predictors = asked.get("predictors") or used["predictors"] + dropped
    # A class that arrived empty this time is still a class.
    columns["categorical"] = asked.get("categorical", []) + used.get("categorical", [])
    return {**asked, **columns, "predictors": predictors, "exclude": None}


def fold_scorers(model: Model, table: Table) -> tuple[Prepared, Folds, list[Scorer]]:
    """The model fitted again without each fold of its training table, in its own folds."""
    settings = Settings.read(model.summary["settings"]).with_(tune=False, grid=None)
    prepared, folds = _plan(table, settings.with_(folds=settings.folds or 10))
    assert folds is not None
    # The stored settings fix a single model, but members are weighed by cross-validation.
    choosing = folds if "members" in model.summary else None
    refit = KINDS[settings.kind].learn(prepared.sites, prepared.settings, choosing, silent).refit
    jobs = enumerate(folds.held_out(), 1)
    scorers = parallel_map(lambda job: refit(prepared.sites.take(~job[1]), job[0]).scorer, jobs)
    return prepared, folds, scorers
