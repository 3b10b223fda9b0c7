"""Whether a new version may take an alias from its holder.

The two are compared by mean deviance on rows that neither was fitted to. Wherever that cannot be
done fairly, the holder stays.
"""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags, Floats
from ..data.columns import as_text, canonical_label, find_column, fold_case, quoted, require_column
from ..data.table import Table
from ..errors import InvalidInput
from ..model.model import Model
from ..settings import Settings
from .evaluation import observe

MIN_SITES = 30
MIN_OF_EACH_CLASS = 5
# The share of the holder's influence that may rest on values which have newly gone missing.
MAX_INFLUENCE_LOST = 0.05


class Contender(NamedTuple):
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
        raise InvalidInput("A test table decides a promotion.", "Name the alias with {promote}.")
    if test_response and not test:
        raise InvalidInput(advice="{test_response} names a column of the test table. Give {test}.")
    if test:
        require_column(test_response or settings.response, test, "test_response")
        for name in filter(None, [*(settings.predictors or ()), settings.offset]):
            require_column(name, test, "test")
    elif alias and not settings.folds:
        raise InvalidInput(
            "Without cross-validation there are no out-of-fold predictions to judge a promotion "
            "on.",
            "Give a {test} table, or train with {folds}.",
        )


def judge(
    new: Contender, holder: Contender, test: Table | None, test_response: str | None
) -> Verdict:
    for key in ("response", "family"):
        ours, theirs = (fold_case(getattr(own.model.summary, key)) for own in (new, holder))
        if ours != theirs:
            return Verdict(False, f"The holder's {key} is {theirs}, so the two cannot be compared.")
    try:
        return _on_test(new, holder, test, test_response) if test else _on_new_rows(new, holder)
    except InvalidInput:  # its text may quote a survey, and a predict token can read a verdict
        return Verdict(
            False,
            "One of the two cannot score the rows they were to be compared on. "
            "`elver evaluate` on each will say why.",
        )


def _on_test(new: Contender, holder: Contender, test: Table, response: str | None) -> Verdict:
    own = new.model.summary.response
    observed = test[require_column(response or own, test, "test_response")]
    table = {**test, own: observed}
    unseen = ~(_seen_by(new, table) | _seen_by(holder, table))
    return _compare("test", new.model, holder.model, table, unseen, None)


def _on_new_rows(new: Contender, holder: Contender) -> Verdict:
    unseen = ~_seen_by(holder, new.table)
    # Gaps would hamper the holder more than a model fitted with them, and so flatter that model.
    if lost := _lost_predictors(holder, new.table, unseen):
        reason = f"The holder relies on {quoted(lost)}, which the new data lacks in many rows."
        return Verdict(False, reason, "new rows")
    return _compare("new rows", new.model, holder.model, new.table, unseen, new.model.held_out)


def _compare(
    basis: str, new: Model, holder: Model, table: Table, rows: Flags, held_out: Floats | None
) -> Verdict:
    observed = observe(new, table)
    predicted = new.scorer.predict(observed) if held_out is None else held_out[observed.rows]
    held = np.asarray(holder.predict(table)["prediction"])[observed.rows]
    ours, theirs = (observed.family.deviances(observed.y, mean) for mean in (predicted, held))
    rows = rows[observed.rows] & ~np.isnan(ours)
    sites = int(rows.sum())
    about = f"{sites:,} sites that neither was fitted to"
    if sites < MIN_SITES:
        return Verdict(False, f"There are {about}, and {MIN_SITES} are needed.", basis, sites)
    if observed.family.binary:
        presences = int(observed.y[rows].sum())
        if min(presences, sites - presences) < MIN_OF_EACH_CLASS:
            needed = f"{MIN_OF_EACH_CLASS} presences and as many absences are needed"
            return Verdict(False, f"Of {about}, {presences} are presences; {needed}.", basis, sites)
    share = observed.weight[rows] / observed.weight[rows].sum()
    deviance, holder_deviance = float(share @ ours[rows]), float(share @ theirs[rows])
    if not np.isfinite([deviance, holder_deviance]).all():
        return Verdict(False, f"On {about}, a deviance is infinite.", basis, sites)
    spread = ours[rows] - theirs[rows] - (deviance - holder_deviance)
    reason = f"On {about}, its deviance is {deviance:.4g} and the holder's {holder_deviance:.4g}."
    error = float(np.linalg.norm(share * spread))
    promoted = deviance <= holder_deviance
    return Verdict(promoted, reason, basis, sites, deviance, holder_deviance, error)


def _seen_by(contender: Contender, table: Table) -> Flags:
    """The rows that share a segment id, or every predictor's value, with a training row."""
    known, given = _training_matrix(contender), _matrix(contender.model, table)
    filled = ~np.isnan(given).all(axis=1)  # a column that arrives empty tells nothing apart
    if not filled.any():
        return np.ones(given.shape[1], bool)
    seen = np.isin(_row_keys(given[filled]), _row_keys(known[filled]))
    segment = contender.model.summary.settings.id
    if segment and (column := find_column(segment, table)):
        trained = as_text(contender.table[require_column(segment, contender.table, "id")])
        surveyed, ids = set(map(canonical_label, trained.labels)) - {""}, as_text(table[column])
        seen |= ids.by_row((canonical_label(label) in surveyed for label in ids.labels), False)
    return seen


def _lost_predictors(holder: Contender, table: Table, unseen: Flags) -> list[str]:
    """Those that have gone missing, or have one value throughout, if together they matter."""
    before, now = _training_matrix(holder), _matrix(holder.model, table)
    gaps = np.isnan(now).mean(axis=1)
    if unseen.sum() >= MIN_SITES:
        gaps = np.maximum(gaps, np.isnan(now[:, unseen]).mean(axis=1))
    gaps[(now == now[:, :1]).all(axis=1)] = 1
    names = holder.model.schema.names
    influence = np.array([holder.model.summary.influence[name] for name in names]) / 100
    lost = influence * np.maximum(gaps - np.isnan(before).mean(axis=1), 0)
    if lost.sum() <= MAX_INFLUENCE_LOST:
        return []
    return [names[i] for i in np.argsort(-lost) if lost[i] >= lost.max() / 10]


def _matrix(model: Model, table: Table) -> Floats:
    predictors_only = dataclasses.replace(model.schema, offset=None)
    return predictors_only.encode(table).rows().matrix


def _training_matrix(contender: Contender) -> Floats:
    return _matrix(contender.model, contender.model.schema.with_blanks(contender.table))


def _row_keys(matrix: Floats) -> Array:
    """In single precision, so that a row is still itself after a trip through a raster."""
    with np.errstate(over="ignore"):
        settled = np.where(np.isnan(matrix), np.nan, matrix).astype(np.float32)  # one NaN
    return np.ascontiguousarray(settled.T).view(f"V{4 * len(matrix)}").ravel()
