"""Whole models as the members of an average: each has its own predictors, weights and folds."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ... import limits
from ...data.columns import bind, canonical_label, fold_case
from ...data.schema import Schema, Variable
from ...data.screening import UNSEEN_LEVEL
from ...data.sites import Sites
from ...data.table import Table
from ...errors import InvalidInput
from ...model.model import Model
from ...settings import Settings
from ...training.assembly import Trained
from ...training.copies import fold_with_copies
from ...training.learning import Fitted, Learned
from ...training.preparation import Prepared, prepare
from ...training.retraining import member_settings
from .kind import Candidate, combine
from .scorers import Adapted
from .weights import check_combine


class Whole(NamedTuple):
    model: Model
    trained: Trained | None = None  # if it was trained just now, and so can be refitted


def average_whole(
    members: Mapping[str, Whole], table: Table, how: str | None, unskilled: Sequence[Candidate] = ()
) -> Trained:
    """The average is scored on `table`, which is read as the first member reads it."""
    models = {name: member.model for name, member in members.items()}
    _check_alike(models)
    summaries = [model.summary for model in models.values()]
    first = summaries[0].settings
    schema = _merge_schemas([model.schema for model in models.values()])
    prepared = prepare(table, first.as_fitted())
    rows = np.flatnonzero(prepared.used)
    columns = dataclasses.replace(schema, offset=None).encode(schema.with_blanks(table)).columns()
    sites = prepared.sites.with_(schema=schema, columns=tuple(c[rows] for c in columns), rows=rows)
    prepared = dataclasses.replace(prepared, sites=sites)
    settings = first.as_kind(
        "average",
        bootstrap=0,
        simplify=False,
        combine=how,
        keep_weak=any(summary.settings.keep_weak for summary in summaries),
        predictors=tuple(schema.names),
        visit_columns=tuple(schema.held) or None,
        categorical=tuple(v.name for v in schema.predictors if v.levels) or None,
    )
    prepared, folds = fold_with_copies(prepared)
    sites = prepared.sites
    if len({summary.folds_fingerprint for summary in summaries}) > 1:
        folds = None
    check_combine(sites, how, folds is not None)
    candidates = [
        Candidate(name, whole.model.summary.kind, _as_learned(whole, prepared, folds is not None))
        for name, whole in members.items()
    ]
    settings = member_settings(settings, [summary.settings for summary in summaries])
    learned = combine([*candidates, *unskilled], sites, settings, folds)
    if folds is None:
        learned.notices.append(
            "There is no CV score: the members do not share their data and folds."
        )
        # With nothing to test the average on, it is as weak as its weakest member.
        skills = [summary.skill for summary in summaries if summary.skill and summary.skill.weak]
        weakest = max(skills, key=lambda skill: skill.p_value, default=None)
        learned = learned.with_details(skill=weakest)
    return Trained(prepared, folds, learned)


def _as_learned(member: Whole, average: Prepared, shares_folds: bool) -> Learned:
    """The member in terms of the average's predictors, levels and sites."""
    (model, trained), schema = member, average.sites.schema
    positions = [schema.names.index(name) for name in bind(model.schema.names, schema.names)]
    recodings = []
    for variable, position in zip(model.schema.predictors, positions, strict=True):
        codes = np.array([variable.code_of(level) for level in schema.predictors[position].levels])
        recodings.append(np.where(codes == UNSEEN_LEVEL, np.nan, codes))

    def adapt(fitted: Fitted) -> Fitted:
        importance = np.zeros(len(schema.names))
        importance[positions] = fitted.importance
        predictors = np.array(positions, np.int32)
        scorer = Adapted(fitted.scorer.family, fitted.scorer, predictors, (*recodings,))
        return Fitted(scorer, importance)

    def refit(others: Sites, stream: int) -> Fitted:
        assert trained and others.rows is not None
        used = trained.prepared.used
        sample = trained.prepared.sites.take((np.cumsum(used) - 1)[others.rows[used[others.rows]]])
        return adapt(trained.learned.refit(sample, stream))

    influence = np.array([model.summary.influence[name] for name in model.schema.names])
    held_out = model.held_out[average.used] if shares_folds and model.held_out is not None else None
    return Learned(adapt(Fitted(model.scorer, influence)), model.summary.settings, refit, held_out)


def _check_alike(members: Mapping[str, Model]) -> None:
    def traits(settings: Settings) -> dict[str, object]:
        return {
            "response": fold_case(settings.response),
            "offset": fold_case(settings.offset or ""),
            "family": str(settings.family).replace("adaboost", "bernoulli"),
            "balance": settings.balance,
        }

    settings = {ref: model.summary.settings for ref, model in members.items()}
    if sum(map(_single_models, settings.values())) > limits.MAX_MEMBERS:
        raise InvalidInput(f"An average holds at most {limits.MAX_MEMBERS} models. Name fewer.")
    for ref in (ref for ref, member in settings.items() if member.detection):
        raise InvalidInput(f"{ref} is an occupancy model, and those cannot be averaged.")
    (first_ref, first), *others = settings.items()
    for ref, other in others:
        for trait, value in traits(other).items():
            if value != traits(first)[trait]:
                raise InvalidInput(
                    f"{first_ref} and {ref} differ in {trait}, so cannot be averaged."
                )


def _single_models(settings: Settings) -> int:
    return sum(map(_single_models, settings.whole_members)) or len(settings.members or [settings])


def _merge_schemas(schemas: list[Schema]) -> Schema:
    merged: dict[str, Variable] = {}
    for variable in (variable for schema in schemas for variable in schema.predictors):
        known = merged.setdefault(fold_case(variable.name), variable)
        if bool(known.levels) != bool(variable.levels) or set(known.nodata) != set(variable.nodata):
            raise InvalidInput(
                f"The members read {known.name!r} differently.",
                "Train them with the same {categorical} and {nodata}.",
            )
        seen = set(map(canonical_label, known.levels))
        levels = known.levels + tuple(v for v in variable.levels if canonical_label(v) not in seen)
        high = len(levels) - 1.0 if levels else max(known.high, variable.high)
        merged[fold_case(variable.name)] = dataclasses.replace(
            known,
            levels=levels,
            low=min(known.low, variable.low),
            high=high,
            held=known.held or variable.held,
        )
    return dataclasses.replace(schemas[0], predictors=tuple(merged.values()))
