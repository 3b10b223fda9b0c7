"""Averaging models that are already fitted into a new one."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from . import limits
from .arrays import Floats, Table
from .blending import blend, check_combine, describe_member, member_notices
from .columns import canonical_label, fold_case
from .composites import Adapted, Average
from .errors import InputError
from .fitting import Fitted, Learned
from .folds import make_folds
from .model import Model
from .preparation import prepare
from .schema import UNSEEN_LEVEL, Schema, Variable, bind
from .settings import Settings
from .sites import Sites
from .training import assemble, fingerprint


def average_models(members: Mapping[str, Model], table: Table, combine: str | None = None) -> Model:
    """`table` is the first member's training data, on which the average is scored."""
    models = list(members.values())
    _check_alike(members)
    first = Settings.read(models[0].summary["settings"])
    prepared = prepare(table, first)
    schema = _merge_schemas([model.schema for model in models])
    available = {fold_case(name): column for name, column in table.items()}
    blank = np.full(len(prepared.used), np.nan)
    columns = (
        v.read(available.get(fold_case(v.name), blank))[prepared.used] for v in schema.predictors
    )
    sites = prepared.sites.with_(schema=schema, columns=tuple(columns))
    settings = Settings.read(
        first.as_kind("average", bootstrap=0, simplify=False).to_json()
        | {
            "combine": combine or "mean",
            "members": [own for model in models for own in _recipes(model)],
            "predictors": schema.names,
            "categorical": [v.name for v in schema.predictors if v.levels],
        }
    )

    folds = make_folds(sites, first.folds, first.seed)
    shared = {model.summary["folds_fingerprint"] for model in models} == {fingerprint(sites, folds)}
    folds = folds if shared else None
    check_combine(sites, settings.combine, folds is not None)
    weights, held_out = np.full(len(models), 1 / len(models)), None
    own = [m.held_out[prepared.used] if folds and m.held_out is not None else None for m in models]
    if folds:
        weights, held_out = blend(sites, folds, np.array(own), settings.combine or "mean")
    described = [
        describe_member(ref, model.summary["kind"], weight, sites, predicted)
        for (ref, model), weight, predicted in zip(members.items(), weights, own, strict=True)
    ]
    kept = [model for model, weight in zip(models, weights, strict=True) if weight]
    adapted = tuple(_adapt(model, schema) for model in kept)
    scorer = Average(sites.family.name, adapted, weights[weights > 0], settings.combine == "vote")
    importance = np.average([_influence(m, schema) for m in models], axis=0, weights=weights)
    notices = member_notices(described)
    if folds is None:
        notices.append("There is no CV score: the members do not share their data and folds.")
    learned = Learned(Fitted(scorer, importance), settings, _no_refit, held_out, {}, notices)
    details = {"members": described, "requested": settings.to_json()}
    return assemble(dataclasses.replace(prepared, sites=sites), learned, folds, details)


def _no_refit(sites: Sites, stream: int) -> Fitted:
    raise InputError("An average of registered versions is refitted by retraining it.")


def _check_alike(members: Mapping[str, Model]) -> None:
    if not 2 <= len(members) <= limits.MAX_MEMBERS:
        raise InputError(f"An average takes from 2 to {limits.MAX_MEMBERS} different versions.")

    def traits(model: Model) -> dict[str, object]:
        settings = model.summary["settings"]
        family = settings["family"].replace("adaboost", "bernoulli")
        names = {role: fold_case(settings.get(role, "")) for role in ("response", "offset")}
        return {**names, "family": family, "--balance": settings["balance"]}

    (first_ref, first), *others = members.items()
    for ref, model in others:
        for trait, value in traits(model).items():
            if value != traits(first)[trait]:
                raise InputError(f"{first_ref} and {ref} differ in {trait}, so cannot be averaged.")


def _recipes(model: Model) -> list[Mapping[str, object]]:
    settings = Settings.read(model.summary["settings"])
    return list(model.summary.get("recipe") or settings.members or [settings.own_settings()])


def _merge_schemas(schemas: list[Schema]) -> Schema:
    merged: dict[str, Variable] = {}
    for variable in (variable for schema in schemas for variable in schema.predictors):
        known = merged.setdefault(fold_case(variable.name), variable)
        if bool(known.levels) != bool(variable.levels) or set(known.nodata) != set(variable.nodata):
            raise InputError(
                f"The members read {known.name!r} differently. Train them with the same "
                "--categorical and --nodata."
            )
        seen = set(map(canonical_label, known.levels))
        levels = known.levels + tuple(v for v in variable.levels if canonical_label(v) not in seen)
        high = len(levels) - 1.0 if levels else max(known.high, variable.high)
        merged[fold_case(variable.name)] = dataclasses.replace(
            known, levels=levels, low=min(known.low, variable.low), high=high
        )
    return dataclasses.replace(schemas[0], predictors=tuple(merged.values()))


def _positions(model: Model, schema: Schema) -> list[int]:
    return [schema.names.index(name) for name in bind(model.schema.names, schema.names)]


def _adapt(model: Model, schema: Schema) -> Adapted:
    positions, recodings = _positions(model, schema), []
    for own, position in zip(model.schema.predictors, positions, strict=True):
        codes = np.array([own.code_of(level) for level in schema.predictors[position].levels])
        recodings.append(np.where(codes == UNSEEN_LEVEL, np.nan, codes))
    return Adapted(
        model.scorer.family, model.scorer, np.array(positions, np.int32), tuple(recodings)
    )


def _influence(model: Model, schema: Schema) -> Floats:
    influence = np.zeros(len(schema.names))
    influence[_positions(model, schema)] = [
        model.summary["influence"][n] for n in model.schema.names
    ]
    return influence
