"""Partial dependence: the model's mean over the sites, with some predictors held at given values.

Trees are walked, as Friedman (2001) describes. Any other model predicts a sample of the sites.
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, Floats, Ints
from ..kernels import kernel, subkernel
from ..scorer import Scorer
from ..threads import spans
from ..trees.nodes import LEAF, NUMERIC
from ..trees.scorers import BoostedTrees, TreeScorer
from .subject import BUDGET, Subject, steps_per_row

_FEWEST_SITES, _MOST_SITES = 25, 500
_CELLS_AT_ONCE = 500_000
_NOT_HELD = -1

# A node still to visit, with the points that reach it and the share of the sites that do.
_VISIT = np.dtype([("share", "f8"), ("node", "i8"), ("first", "i8"), ("end", "i8")])


def background(subject: Subject, points: int) -> Floats:
    """As many sites as there is time to predict at this number of points."""
    steps = points * steps_per_row(subject.model.scorer, len(subject.sites.columns))
    count = int(np.clip(BUDGET / steps, _FEWEST_SITES, _MOST_SITES))
    return subject.sites.take(subject.sample(count)).matrix()


def partial_dependence(
    subject: Subject, scorer: Scorer, held: Sequence[int], points: Floats, sites: Floats
) -> Floats:
    """On the subject's scale, with no offset. `points` has a row for each predictor in `held`."""
    if isinstance(scorer, TreeScorer):
        return _walk(scorer, held, points, len(sites))
    means = []
    for part in spans(points.shape[1], _CELLS_AT_ONCE // sites.size + 1):
        matrix = np.tile(sites, part.stop - part.start)
        matrix[list(held)] = np.repeat(points[:, part], sites.shape[1], axis=1)
        means.append(subject.score(scorer, matrix).reshape(-1, sites.shape[1]).mean(axis=1))
    return np.concatenate(means)


def crossed(first: Floats, second: Floats) -> Floats:
    """Every pairing, with the second varying fastest."""
    return np.stack([np.repeat(first, len(second)), np.tile(second, len(first))])


def _walk(scorer: TreeScorer, held: Sequence[int], points: Floats, predictors: int) -> Floats:
    trees, count = scorer.trees, points.shape[1]
    row_of = np.full(predictors, _NOT_HELD, np.int32)
    row_of[list(held)] = np.arange(len(held))
    total = np.zeros(count)
    stack = np.empty(np.diff(trees.starts).max(), _VISIT)
    arrays = trees.nodes, trees.starts, trees.level_sets
    _add_trees(*arrays, row_of, np.array(points, order="C"), np.arange(count), stack, total)
    return total + scorer.constant if isinstance(scorer, BoostedTrees) else total / len(trees)


@subkernel
def child_for(nodes: Array, index: int, sets: Array, value: float) -> int:
    """Numbered from the tree's root."""
    node = nodes[index]
    if value != value:
        child: int = node["missing"]
    elif node["level_set"] == NUMERIC:
        child = node["left"] + (value >= node["cut"])
    else:
        level = int(value)
        child = node["left"] + 1 - (sets[node["level_set"], level >> 3] >> (level & 7) & 1)
    return child


@subkernel
def _push(stack: Array, size: int, node: int, share: float, first: int, end: int) -> int:
    visit = stack[size]
    visit["node"], visit["share"], visit["first"], visit["end"] = node, share, first, end
    return size + 1


@kernel
def _add_trees(
    nodes: Array,
    starts: Ints,
    sets: Array,
    row_of: Ints,
    points: Floats,
    order: Array,
    stack: Array,
    total: Floats,
) -> None:
    """All points go down together, as a span of `order` that is parted at each held predictor."""
    everywhere = 0.0
    for root in starts[:-1]:
        size = _push(stack, 0, int(root), 1.0, 0, len(order))
        while size:
            size -= 1
            index, share = stack[size]["node"], stack[size]["share"]
            first, end = stack[size]["first"], stack[size]["end"]
            node = nodes[index]
            left = root + node["left"]
            if node["predictor"] == LEAF:
                if end - first == len(order):
                    everywhere += share * node["value"]
                    continue
                for point in order[first:end]:
                    total[point] += share * node["value"]
            elif row_of[node["predictor"]] == _NOT_HELD:
                both = nodes[left]["weight"] + nodes[left + 1]["weight"]
                for child in range(left, left + 2):
                    size = _push(
                        stack, size, child, share * nodes[child]["weight"] / both, first, end
                    )
            else:
                values = points[row_of[node["predictor"]]]
                for child in range(left, left + 3):
                    split = first
                    for place in range(first, end):
                        if root + child_for(nodes, index, sets, values[order[place]]) == child:
                            order[place], order[split] = order[split], order[place]
                            split += 1
                    if split > first:
                        size = _push(stack, size, child, share, first, split)
                    first = split
    for point in range(len(total)):
        total[point] += everywhere
