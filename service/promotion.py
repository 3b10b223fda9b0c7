"""Whether a new version may take an alias from its holder.

The two are compared by mean deviance on rows that neither was fitted to. Wherever that cannot be
done fairly, the holder stays.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array, Column, Flags, Floats, Ints, Table
from ..engine.columns import (
    as_text,
    canonical_label,
    find_column,
    fold_case,
    quoted,
    require_column,
)
from ..engine.errors import InputError
from ..engine.evaluation import site_deviances
from ..engine.model import Model
from ..engine.response import spell_presence
from ..engine.schema import bind
from ..engine.settings import Settings

MIN_SITES = 30
MIN_OF_EACH_CLASS = 5
# The share of the holder's influence that may rest on values which have newly gone missing.
MAX_INFLUENCE_LOST = 0.05


class Fitted(NamedTuple):
    model: Model
    table: Table


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str
    basis: str | None = None
    sites: int | None = None
    deviance: float | None = None
    holder_deviance: float | None = None
    difference_se: float | None = None


def check(alias: str, settings: Settings, test: Table, test_response: str) -> None:
    """What can be refused before training."""
    if (test or test_response) and not alias:
        raise InputError("A test table decides a promotion. Name the alias with --promote.")
    if test_response and not test:
        raise InputError("--test-response names a column of the test table. Give --test too.")
    if test:
        require_column(test_response or settings.response, test, "test response (--test-response)")
        for name in filter(None, [*(settings.predictors or ()), settings.offset]):
            require_column(name, test, "test table's predictors")
    elif alias and not settings.folds:
        raise InputError(
            "Without cross-validation there are no out-of-fold predictions to judge a promotion "
            "on. Give a --test table, or train with --folds."
        )


def judge(new: Fitted, holder: Fitted, test: Table | None, test_response: str | None) -> Verdict:
    for key in ("response", "family"):
        ours, theirs = (fold_case(fitted.model.summary[key]) for fitted in (new, holder))
        if ours != theirs:
            return Verdict(False, f"The holder's {key} is {theirs}, so the two cannot be compared.")
    try:
        return _on_test(new, holder, test, test_response) if test else _on_new_rows(new, holder)
    except InputError:  # its text may quote a survey, and a predict token can read a verdict
        return Verdict(
            False,
            "One of the two cannot score the rows they were to be compared on. "
            "`elver evaluate` on each will say why.",
        )


def _on_test(new: Fitted, holder: Fitted, test: Table, response: str | None) -> Verdict:
    own = new.model.summary["response"]
    observed = test[require_column(response or own, test, "test response (--test-response)")]
    table = {**test, own: observed}
    unseen = ~(_seen_by(new, table) | _seen_by(holder, table))
    return _compare("test", new.model, holder.model, table, unseen, None)


def _on_new_rows(new: Fitted, holder: Fitted) -> Verdict:
    unseen = ~_seen_by(holder, new.table)
    # Gaps would hamper the holder more than a model fitted with them, and so flatter that model.
    if lost := _lost_predictors(holder, new.table, unseen):
        reason = f"The holder relies on {quoted(lost)}, which the new data lacks in many rows."
        return Verdict(False, reason, "new rows")
    return _compare("new rows", new.model, holder.model, new.table, unseen, new.model.held_out)


def _compare(
    basis: str, new: Model, holder: Model, table: Table, rows: Flags, held_out: Floats | None
) -> Verdict:
    ours, weight = site_deviances(new, table, held_out)
    theirs, _ = site_deviances(new, table, np.asarray(holder.predict(table)["prediction"]))
    rows = rows & ~np.isnan(ours) & ~np.isnan(theirs)
    sites = int(rows.sum())
    about = f"{sites:,} sites that neither was fitted to"
    if sites < MIN_SITES:
        return Verdict(False, f"There are {about}, and {MIN_SITES} are needed.", basis, sites)
    if new.summary["thresholds"] is not None:
        observed = table[require_column(new.schema.response.name, table, "response")]
        presences = int(new.schema.response.read(spell_presence(observed))[rows].sum())
        if min(presences, sites - presences) < MIN_OF_EACH_CLASS:
            needed = f"{MIN_OF_EACH_CLASS} presences and as many absences are needed"
            return Verdict(False, f"Of {about}, {presences} are presences; {needed}.", basis, sites)
    share = weight[rows] / weight[rows].sum()
    deviance, holder_deviance = float(share @ ours[rows]), float(share @ theirs[rows])
    if not np.isfinite([deviance, holder_deviance]).all():
        return Verdict(False, f"On {about}, a deviance is infinite.", basis, sites)
    spread = ours[rows] - theirs[rows] - (deviance - holder_deviance)
    reason = f"On {about}, its deviance is {deviance:.4g} and the holder's {holder_deviance:.4g}."
    error = float(np.linalg.norm(share * spread))
    promoted = deviance <= holder_deviance
    return Verdict(promoted, reason, basis, sites, deviance, holder_deviance, error)


def _seen_by(fitted: Fitted, table: Table) -> Flags:
    """The rows that share a segment id, or every predictor's value, with a training row."""
    known, given = _predictors(fitted.model, fitted.table), _predictors(fitted.model, table)
    filled = ~np.isnan(given).all(axis=1)  # a column that arrives empty tells nothing apart
    if not filled.any():
        return np.ones(given.shape[1], bool)
    seen = np.isin(_row_keys(given[filled]), _row_keys(known[filled]))
    segment = fitted.model.summary["settings"].get("id")
    if segment and (column := find_column(segment, table)):
        _, trained = _ids(fitted.table[require_column(segment, fitted.table, "id")])
        surveyed = set(trained) - {""}
        codes, labels = _ids(table[column])
        seen |= np.array([label in surveyed for label in labels])[codes]
    return seen


def _lost_predictors(holder: Fitted, table: Table, unseen: Flags) -> list[str]:
    """Those that have gone missing, or have one value throughout, if together they matter."""
    before, now = _predictors(holder.model, holder.table), _predictors(holder.model, table)
    gaps = np.isnan(now).mean(axis=1)
    if unseen.sum() >= MIN_SITES:
        gaps = np.maximum(gaps, np.isnan(now[:, unseen]).mean(axis=1))
    gaps[(now == now[:, :1]).all(axis=1)] = 1
    names = holder.model.schema.names
    influence = np.array([holder.model.summary["influence"][name] for name in names]) / 100
    lost = influence * np.maximum(gaps - np.isnan(before).mean(axis=1), 0)
    if lost.sum() <= MAX_INFLUENCE_LOST:
        return []
    return [names[i] for i in np.argsort(-lost) if lost[i] >= lost.max() / 10]


def _predictors(model: Model, table: Table) -> Floats:
    """A row for each predictor, as the model reads it."""
    found = zip(model.schema.predictors, bind(model.schema.names, table), strict=True)
    return np.array([variable.read(table[name]) for variable, name in found])


def _row_keys(matrix: Floats) -> Array:
    settled = np.where(np.isnan(matrix), np.nan, matrix + 0.0)  # one NaN, and no negative zero
    return np.ascontiguousarray(settled.T).view(f"V{8 * len(matrix)}").ravel()


def _ids(column: Column) -> tuple[Ints, list[str]]:
    codes, labels = as_text(column)
    return codes, [*map(canonical_label, labels), ""]
