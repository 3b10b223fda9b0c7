"""Compiling the kernels, or loading them from the cache, before anyone is waiting."""

import numpy as np

from .data.schema import Schema, Variable
from .fit import train
from .settings import Settings
from .trees.nodes import LEAF, NODE, Trees
from .trees.scorers import BoostedTrees
from .trees.walking import walk_sum


def warm(training: bool) -> None:
    """Every kernel that scores and, if `training`, those that boost."""
    values = np.arange(64.0)
    table = {"x": values / 2, "y": values / 3}
    if training:
        train(table, Settings(response="y", predictors=("x",), trees=1, folds=0))
    stump = np.zeros(1, NODE)
    stump["predictor"] = LEAF
    trees = Trees(stump, np.array([0, 1], np.int32), np.zeros((0, 1), np.uint8))
    matrix = Schema((Variable("x"),), Variable("y")).encode(table).rows().matrix
    for rows in (matrix, matrix[:, :1].copy()):
        BoostedTrees("gaussian", trees, 0).link(rows)
    walk_sum(trees, values[None])
