"""Held-out permutation importance, for a model that is already fitted."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Json
from ..assess.metrics import mean_and_error
from ..data.table import Table, take
from ..fit import fold_scorers
from ..training.shuffling import deviance_increases
from .subject import Subject

MOST_SITES = 12_000


def permutation_importance(subject: Subject, table: Table, predictors: Sequence[int]) -> list[Json]:
    """Largest first. Each fold is predicted by the model fitted again without it."""
    model = subject.model
    prepared, folds, scorers = fold_scorers(model, _at_most(subject, table))
    sites = prepared.sites
    # A predictor with no value in a sample of the sites is not among the refits' own.
    asked = (model.schema.names[index] for index in predictors)
    names = [name for name in asked if name in sites.schema.names]
    by_fold = deviance_increases(sites, folds, scorers, [*map(sites.schema.names.index, names)])
    rows: list[Json] = []
    for name, changes in zip(names, by_fold.T, strict=True):
        increase, error = mean_and_error(changes.tolist())
        rows.append({"predictor": name, "deviance_increase": increase, "se": error})
    return sorted(rows, key=lambda row: -row["deviance_increase"])


def _at_most(subject: Subject, table: Table) -> Table:
    """A random sample of a large table, since every fold is fitted again."""
    y, rows = subject.sites.y, subject.sites.rows
    if rows is None or len(rows) <= MOST_SITES:
        return table
    order = np.random.default_rng(0).permutation(len(y))
    if subject.model.summary.settings.balance:
        # The weights are balanced afresh, so it is background that can be spared.
        presences = order[y[order] > 0][: MOST_SITES // 2]
        order = np.append(presences, order[y[order] == 0])
    return take(table, np.sort(rows[order[:MOST_SITES]]))
