"""Plain recursive definitions of what the kernels compute."""

import itertools
import math

import numpy as np

from elver.engine.data.schema import bind
from elver.engine.trees.nodes import LEAF, NUMERIC


def matrix_of(model, table):
    names = bind(model.schema.names, table)
    return np.array(
        [v.encode(table[n]) for v, n in zip(model.schema.predictors, names, strict=True)]
    )


def expectation(trees, known, with_missing):
    """The sum of the trees given some predictors, averaging by weight over the rest."""

    def below(root, index):
        node = trees.nodes[root + index]
        left, missing = int(node["left"]), int(node["missing"])
        if node["predictor"] == LEAF:
            return node["value"]
        if node["predictor"] not in known:
            children = list({left, left + 1, missing if with_missing else left})
            weights = [trees.nodes[root + child]["weight"] for child in children]
            return np.average([below(root, child) for child in children], weights=weights)
        value = known[node["predictor"]]
        if math.isnan(value):
            return below(root, missing)
        if node["level_set"] == NUMERIC:
            return below(root, left + int(value >= node["cut"]))
        goes_left = np.unpackbits(trees.level_sets[node["level_set"]], bitorder="little")
        return below(root, left + 1 - int(goes_left[int(value)]))

    return sum(below(root, 0) for root in trees.starts[:-1])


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
