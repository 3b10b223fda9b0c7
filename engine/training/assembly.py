"""What was learned, put together as a model with its summary."""

import hashlib
from typing import NamedTuple

import numpy as np

from ..assess.metrics import agreement, choose_thresholds, headcount
from ..data.sites import Sites
from ..model.model import Model
from ..model.similarity import reference_values
from ..model.summary import CrossValidation, Skill, Summary, TrainingScores
from ..settings import Settings
from .copies import count_copies
from .folds import Folds
from .grouping import grouped_by
from .learning import Learned, cv_scores, shares
from .preparation import Prepared
from .skill import judge_map, weak_notice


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
    cv, held_out, skill = None, None, learned.details.skill
    if folds and learned.held_out is not None:
        cv = cv_scores(sites, folds, learned.held_out, grouped_by(settings), prepared.places)
        skill = judge_map(prepared, folds, learned.held_out, learned.refit)
        notices += _cv_notices(prepared, cv, skill)
        held_out = np.full(len(prepared.used), np.nan)
        held_out[prepared.used] = learned.held_out
    if skill and skill.weak:
        notices.insert(0, weak_notice(skill))
    copies = count_copies(sites)
    learned = learned.with_details(
        skill=skill, copies=copies or None, distinct_sites=_distinct_sites(prepared)
    )
    expects_repeats = requested.id or requested.group or settings.xy
    if copies and not expects_repeats:
        notices.append(
            f"{copies:,} of the rows are copies of an earlier one. Copies are held out together."
        )
    judged = fitted if learned.held_out is None else learned.held_out
    influence = zip(sites.schema.names, 100 * shares(learned.fitted.importance), strict=True)
    held = [variable for variable in sites.schema.predictors if variable.held is not None]
    summary = Summary(
        kind=settings.kind,
        family=sites.family.name,
        response=settings.response,
        settings=settings,
        requested=requested.with_(mapped=None, one_species=None),  # nobody asked for these
        trees=scorer.tree_count,
        predictors=sites.schema.names,
        inputs=sites.schema.required,
        held={v.name: v.held if v.levels else _number(v.held) for v in held},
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


def _number(label: str | None) -> float:
    number = float(str(label))
    return int(number) if number.is_integer() else number


def _distinct_sites(prepared: Prepared) -> int | None:
    """None unless some place was visited more than once."""
    if (ids := prepared.places) is None:
        return None
    count = len(np.unique(ids))
    return count if count < len(ids) else None


def fingerprint(sites: Sites, folds: Folds | None) -> str | None:
    """Equal for models whose out-of-fold predictions can be compared site by site.

    Which rows are copies depends on the predictors, so that is no part of it.
    """
    if folds is None:
        return None
    digest = hashlib.sha256()
    of_site = folds.of_site if folds.as_stated is None else folds.as_stated
    for values in (sites.y, sites.weight, of_site):
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()[:16]


def _cv_notices(prepared: Prepared, cv: CrossValidation, skill: Skill) -> list[str]:
    notices = []
    if len(cv.folds) < prepared.settings.folds:
        notices.append(
            f"Used {len(cv.folds)} folds, not {prepared.settings.folds}: there are too few groups, "
            "presences or absences for every fold to have some."
        )
    # With balanced weights, the predictions are only ever meant to rank.
    if cv.deviance_explained <= 0 and not (skill.weak or prepared.settings.balance):
        notices.append(
            "This model ranks held-out sites better than chance, but its values are no closer than "
            "a constant's. Use it to compare places."
        )
    return notices
