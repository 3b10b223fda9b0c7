"""The arrays that the boosting kernels work on.

Sums over rows are kept in 64-bit fixed point. Integer sums do not depend on their order, so any
number of threads grows the same tree, and a histogram found by subtraction is exact. A row's
weight is stored as `(weight << count_bits) + 1`, so that one addition also counts the rows.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, Floats, Ints

BERNOULLI, GAUSSIAN, POISSON, LAPLACE, ADABOOST = range(5)
LOSSES = {
    "bernoulli": BERNOULLI,
    "gaussian": GAUSSIAN,
    "poisson": POISSON,
    "laplace": LAPLACE,
    "adaboost": ADABOOST,
}
OUT_OF_BAG = 255
# Rows are drawn in blocks, each with its own share of the bag, so that threads can divide them.
DRAW_BLOCK = 16_384


class Problem(NamedTuple):
    """What stays the same from tree to tree. Every thread shares one."""

    by_predictor: Array  # bin codes, as bytes
    by_row: Array  # the same, transposed
    wide: bool  # whether a code is two bytes
    bin_starts: Ints
    lowest: Floats
    highest: Floats
    level_counts: Ints
    directions: Floats  # 1 to rise, -1 to fall, 0 for free
    loss: int
    learning_rate: float
    bag_fraction: float
    min_node_size: int
    seed: int
    count_bits: int
    weight_unit: float  # what a stored weight of 1 stands for
    fitted_before: Array  # rows to fit that come before each draw block


class Rows(NamedTuple):
    """One thread's stretch of the rows."""

    first: int
    y: Floats
    weight: Array  # 0 for a held-out row
    score: Floats  # the link, or its exponential for the losses that need only that
    residual: Array  # weighted
    leaf: Array
    out_of_bag: Array  # OUT_OF_BAG or 0
    chosen: Array  # indices of the rows being worked on


class Team(NamedTuple):
    """The threads that grow one tree together."""

    member: int
    rounds: Array  # how many exchanges each member has reached, a cache line apart
    board: Array  # what each member offers, for this exchange and the one before


# A leaf of the tree being grown, with the best split on offer.
OPEN_LEAF = np.dtype(
    [
        ("gain", "f8"),
        ("peak", "f8"),  # the part of that which comes from the cut, times the weight that it parts
        ("predictor", "i8"),
        ("node", "i8"),
        ("histogram", "i8"),
        ("residual", "i8"),
        ("weight", "i8"),
    ],
    align=True,
)


class Scratch(NamedTuple):
    histograms: Array  # for each leaf: residual and weight pairs, summed up to each bin
    leaves: Array
    node_rows: Array
    level_order: Array
    level_means: Floats
    level_sums: Array  # as a histogram, with the levels in order
    level_child: Array
    leaf_sums: Array
    leaf_steps: Floats
    bounds: Floats


class Grown(NamedTuple):
    nodes: Array  # a row for each tree
    sizes: Ints
    level_sets: Array  # a row for each split that a tree could make
    gains: Floats  # for each predictor
