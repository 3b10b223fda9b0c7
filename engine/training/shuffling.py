"""How much worse held-out sites are predicted when a predictor is shuffled."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Flags, Floats
from ..data.sites import Sites
from ..model.scorer import Scorer
from ..runtime.threads import parallel_map
from .folds import Folds

_SHUFFLED_ROWS = 10_000  # a small survey is shuffled repeatedly, to about this many rows
_MOST_SHUFFLES = 30


def deviance_increases(
    sites: Sites, folds: Folds, scorers: Sequence[Scorer], predictors: Sequence[int]
) -> Floats:
    """A row for each fold, which its scorer was fitted without, and a column for each predictor."""
    repeats = int(np.clip(_SHUFFLED_ROWS // len(sites), 1, _MOST_SHUFFLES))
    random = np.random.default_rng(0)
    # Across all sites, not within a fold: a small fold, or one catchment, holds little variety.
    donors = np.stack([random.permutation(len(sites)) for _ in range(repeats)])

    def increases(job: tuple[Flags, Scorer]) -> list[float]:
        rows, scorer = job
        test = sites.take(np.tile(np.flatnonzero(rows), repeats))
        matrix = test.matrix()
        intact, changes = test.deviance(scorer.mean(matrix, test.offset)), []
        for index in predictors:
            matrix[index] = sites.columns[index][donors[:, rows].ravel()]
            changes.append(test.deviance(scorer.mean(matrix, test.offset)) - intact)
            matrix[index] = test.columns[index]
        return changes

    return np.array(parallel_map(increases, zip(folds.held_out(), scorers, strict=True)))
