"""How much worse held-out sites are predicted when a predictor is shuffled."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Flags, Floats, Json, Table
from ..evaluation import observed
from ..metrics import mean_and_error
from ..model import Model
from ..scorer import Scorer
from ..threads import parallel_map
from ..training import fold_scorers

MOST_SITES = 12_000
_SHUFFLED_ROWS = 10_000  # a small survey is shuffled repeatedly, to about this many rows
_MOST_SHUFFLES = 30


def permutation_importance(model: Model, table: Table, predictors: Sequence[int]) -> list[Json]:
    """Largest first. Each fold is predicted by the model fitted again without it."""
    prepared, folds, scorers = fold_scorers(model, _at_most(model, table))
    sites = prepared.sites
    # A predictor with no value in a sample of the sites is not among the refits' own.
    names = [
        name for index in predictors if (name := model.schema.names[index]) in sites.schema.names
    ]
    repeats = int(np.clip(_SHUFFLED_ROWS // len(sites), 1, _MOST_SHUFFLES))
    random = np.random.default_rng(prepared.settings.seed)
    # Across all sites, not within a fold: a small fold, or one catchment, holds little variety.
    donors = np.stack([random.permutation(len(sites)) for _ in range(repeats)])

    def increases(job: tuple[Flags, Scorer]) -> Floats:
        rows, scorer = job
        test = sites.take(np.tile(np.flatnonzero(rows), repeats))
        matrix = test.matrix()
        intact, deviances = test.deviance(scorer.mean(matrix, test.offset)), []
        for index in map(sites.schema.names.index, names):
            matrix[index] = sites.columns[index][donors[:, rows].ravel()]
            deviances.append(test.deviance(scorer.mean(matrix, test.offset)))
            matrix[index] = test.columns[index]
        return np.array([shuffled - intact for shuffled in deviances])

    by_fold = np.array(parallel_map(increases, zip(folds.held_out(), scorers, strict=True)))
    rows: list[Json] = []
    for name, changes in zip(names, by_fold.T, strict=True):
        increase, error = mean_and_error(changes.tolist())
        rows.append({"predictor": name, "deviance_increase": increase, "se": error})
    return sorted(rows, key=lambda row: -row["deviance_increase"])


def _at_most(model: Model, table: Table) -> Table:
    """A random sample of a large table, since every fold is fitted again."""
    y, _ = observed(model, table, None)
    usable = np.flatnonzero(~np.isnan(y))
    if len(usable) <= MOST_SITES:
        return table
    order = np.random.default_rng(0).permutation(usable)
    if model.summary["settings"]["balance"]:
        # The weights are balanced afresh, so it is background that can be spared.
        presences = order[y[order] > 0][: MOST_SITES // 2]
        order = np.append(presences, order[y[order] == 0])
    rows = np.sort(order[:MOST_SITES])
    return {
        name: (column[0][rows], column[1]) if isinstance(column, tuple) else column[rows]
        for name, column in table.items()
    }
