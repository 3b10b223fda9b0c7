"""Compiling the kernels, or loading them from the cache, before anyone is waiting."""

import numpy as np

from .model import Model
from .schema import Schema, Variable
from .settings import Settings
from .training import train
from .trees.nodes import LEAF, NODE, Trees
from .trees.scorers import BoostedTrees
from .trees.walking import walk_sum


def warm(training: bool) -> None:
    """Every kernel that scores and, if `training`, those that boost."""
    values = np.arange(64.0)
    table = {"x": values / 2, "y": values / 3}
    if training:
        train(table, Settings(response="y", trees=1, folds=0))
    stump = np.zeros(1, NODE)
    stump["predictor"] = LEAF
    trees = Trees(stump, np.array([0, 1], np.int32), np.zeros((0, 1), np.uint8))
    model = Model(
        Schema((Variable("x"),), Variable("y")), BoostedTrees("gaussian", trees, 0), {}, ()
    )
    model.predict(table)
    model.predict({"x": values[:1]})
    walk_sum(trees, values[None])
