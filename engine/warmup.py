"""Compiling the kernels, or loading them from the cache, before anyone is waiting."""

import numpy as np

from .additive.terms import Additive
from .data.schema import Schema, Variable
from .fit import train
from .settings import Settings
from .trees.nodes import LEAF, NODE, Trees
from .trees.packed import PackedTrees
from .trees.scorers import BoostedTrees
from .trees.walking import walk_sum

_TABLE = {"x": np.arange(64.0) / 2, "y": np.arange(64.0) / 3}


def warm(training: bool) -> None:
    """Every kernel that a prediction can need and, if `training`, those that boost."""
    if training:
        warm_boosting()
    stump = np.zeros(1, NODE)
    stump["predictor"] = LEAF
    trees = PackedTrees.of(Trees(stump, np.array([0, 1], np.int32), np.zeros((0, 1), np.uint8)))
    line = Additive("gaussian", 0.0, np.array([0, 2], np.int32), np.zeros(2), np.zeros(2), False)
    matrix = Schema((Variable("x"),), Variable("y")).encode(_TABLE).rows().matrix
    for scorer in (BoostedTrees("gaussian", trees, 0), line):
        scorer.link(matrix)
        scorer.link(np.tile(matrix, 16))  # enough rows for a circuit
        scorer.contributions(matrix, 0.0)
    walk_sum(trees, matrix)


def warm_boosting() -> None:
    """The kernels that fit the default kind and score it."""
    model = train(_TABLE, Settings(response="y", predictors=("x",), trees=1, folds=0))
    model.predict({"x": np.zeros(1)})
