"""A model beside the sites it was fitted to, and what explaining it may cost."""

import functools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Array, Floats
from ..assess.observing import observe
from ..data.sites import Sites
from ..data.table import Table
from ..errors import InvalidInput
from ..limits import NODE_BYTES
from ..model.model import Model
from ..model.scorer import Scorer, array_bytes

# Steps through a tree that one part of an explanation may take: some seconds. Counting work rather
# than time gives the same answer on every machine.
BUDGET = 2e9
_FEWEST_SITES, _MOST_SITES = 25, 500


@dataclass(frozen=True, eq=False)
class Subject:
    model: Model
    sites: Sites
    held_out: Floats | None  # for each site

    @classmethod
    def of(cls, model: Model, table: Table) -> Self:
        if not table:
            raise InvalidInput("This fit did not keep its data, which explaining it would need.")
        sites = observe(model, model.schema.with_blanks(table))
        return cls(model, sites, None if model.held_out is None else model.held_out[sites.rows])

    @functools.cached_property
    def ranked(self) -> list[int]:
        """The predictors, most influential first."""
        influence, names = self.model.summary.influence, self.model.schema.names
        return sorted(range(len(names)), key=lambda index: -influence[names[index]])

    def to_response(self, values: Floats) -> Floats:
        return self.sites.family.to_mean(values) if self.model.scorer.scale == "link" else values

    def background(self, points: int) -> Floats:
        """(predictors, sites): as many as there is time to predict at this number of points."""
        steps = points * steps_per_row(self.model.scorer, len(self.sites.columns))
        count = int(np.clip(BUDGET / steps, _FEWEST_SITES, _MOST_SITES))
        return self.sites.take(self.sample(count)).matrix()

    def sample(self, most: int) -> Array:
        """The same sites every time, in random order."""
        count = len(self.sites)
        return np.random.default_rng(0).choice(count, min(most, count), replace=False)

    def level_counts(self, predictor: int) -> Array:
        codes = self.known(predictor).astype(np.int64)
        return np.bincount(codes, minlength=self.model.schema.level_counts[predictor])

    def common_levels(self, predictor: int, most: int) -> Floats:
        commonest = np.argsort(-self.level_counts(predictor), kind="stable")[:most]
        return np.sort(commonest).astype(np.float64)

    def known(self, predictor: int) -> Floats:
        column = self.sites.columns[predictor]
        return column[~np.isnan(column)]

    def labelled(self, predictor: int, values: Floats) -> list[str | float | None]:
        levels = self.model.schema.predictors[predictor].levels
        return [None if math.isnan(x) else levels[int(x)] if levels else x for x in values.tolist()]


def node_count(scorer: Scorer) -> int:
    return array_bytes(scorer) // NODE_BYTES


def steps_per_row(scorer: Scorer, predictors: int) -> float:
    trees = max(scorer.tree_count, 1)
    return trees * math.log(2 + node_count(scorer) / trees, 3) + 10 * predictors
