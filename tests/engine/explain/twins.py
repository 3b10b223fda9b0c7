"""Plain recursive definitions of what the kernels compute."""

import itertools
import math

import numpy as np

from elver.engine.data.schema import bind
from elver.engine.trees.nodes import LEAF

from ..twins import side


def matrix_of(model, table):
    names = bind(model.schema.names, table)
    return np.array(
        [v.encode(table[n]) for v, n in zip(model.schema.predictors, names, strict=True)]
    )


def expectation(trees, known, with_missing):
    """The sum of the trees given some predictors, averaging by weight over the rest."""

    def below(index):
        node = trees.nodes[index]
        left = index + int(node["left"])
        if node["predictor"] == LEAF:
            return node["number"]
        if node["predictor"] in known:
            return below(left + side(trees, node, known[node["predictor"]]))
        children = list({left, left + 1, left + int(node["missing"]) * with_missing})
        return np.average([below(child) for child in children], weights=trees.weights[children])

    return sum(below(int(root)) for root in trees.starts[:-1])


def shapley_values(trees, row):
    """By trying every coalition. The last value is that of the empty one."""
    everyone = range(len(row))
    worth = {
        frozenset(members): expectation(trees, {index: row[index] for index in members}, True)
        for size in range(len(row) + 1)
        for members in itertools.combinations(everyone, size)
    }
    values = [
        sum(
            (worth[others | {index}] - worth[others])
            / len(row)
            / math.comb(len(row) - 1, len(others))
            for others in worth
            if index not in others
        )
        for index in everyone
    ]
    return np.array([*values, worth[frozenset()]])
