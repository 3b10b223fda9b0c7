"""A model beside the sites it was fitted to, and what explaining it may cost."""

import functools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Array, Floats, Table
from ..columns import find_column
from ..evaluation import observed
from ..families import FAMILIES
from ..model import Model, array_bytes
from ..scorer import Scorer
from ..sites import Sites
from ..trees.nodes import NODE
from ..trees.scorers import AveragedTrees

# Steps through a tree that one part of an explanation may take: some seconds. Counting work rather
# than time gives the same answer on every machine.
BUDGET = 2e9


@dataclass(frozen=True, eq=False)
class Subject:
    model: Model
    sites: Sites
    held_out: Floats | None  # for each site

    @classmethod
    def of(cls, model: Model, table: Table) -> Self:
        schema = model.schema
        y, weight = observed(model, table, None)
        used = ~np.isnan(y)
        rows = slice(None) if used.all() else used
        variables = [*schema.predictors, *([schema.offset] if schema.offset else [])]
        # An average of versions keeps its first member's table, which may lack another's predictor.
        found = [(variable, find_column(variable.name, table)) for variable in variables]
        blank = np.full(len(y), np.nan)
        columns = [(v.read(table[name]) if name else blank)[rows] for v, name in found]
        offset = columns.pop() if schema.offset else np.zeros(int(used.sum()))
        family = FAMILIES[model.scorer.family]
        sites = Sites(schema, family, tuple(columns), y[rows], weight[rows], offset)
        return cls(model, sites, None if model.held_out is None else model.held_out[rows])

    @functools.cached_property
    def scale(self) -> str:
        """Where the model's parts add up. Votes and leaf means reach 0, which has no link."""
        voting = self.model.summary["settings"].get("combine") == "vote"
        return "response" if voting or isinstance(self.model.scorer, AveragedTrees) else "link"

    @functools.cached_property
    def ranked(self) -> list[int]:
        """The predictors, most influential first."""
        influence, names = self.model.summary["influence"], self.model.schema.names
        return sorted(range(len(names)), key=lambda index: -influence[names[index]])

    def score(self, scorer: Scorer, matrix: Floats) -> Floats:
        return scorer.link(matrix) if self.scale == "link" else scorer.mean(matrix)

    def to_response(self, values: Floats) -> Floats:
        return self.sites.family.to_mean(values) if self.scale == "link" else values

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
    return array_bytes(scorer) // NODE.itemsize


def steps_per_row(scorer: Scorer, predictors: int) -> float:
    trees = max(scorer.tree_count, 1)
    return trees * math.log(2 + node_count(scorer) / trees, 3) + 10 * predictors
