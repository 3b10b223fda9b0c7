"""One boosted model in the making."""

import math
import threading
from dataclasses import dataclass

import numpy as np

from ... import limits
from ...arrays import Array, Flags, Floats, on_cache_line
from ...data.sites import Sites
from ...runtime.interruption import checkpoint
from ...runtime.intrinsics import MATCH_WIDTH
from ...runtime.threads import free_threads
from ..binning import Bins, bin_sites
from ..nodes import NODE, NUMERIC, Trees, level_set_width
from . import state
from .histograms import LIST_SLACK
from .loop import boost
from .scans import LANES, SLACK
from .state import DRAW_BLOCK, Grown, Problem, Rows, Scratch, Team
from .team import CACHE_LINE

QUANTILE_BINS = 255
_LIGHT = 0.05
_LARGEST_TEAM = 16  # every member adds up every other's histogram


@dataclass(frozen=True)
class Recipe:
    tree_complexity: int
    learning_rate: float
    bag_fraction: float
    min_node_size: int
    directions: dict[str, int]
    seed: int


@dataclass(frozen=True, eq=False)
class Binned:
    """Sites in both layouts that the kernels read, made once for all folds."""

    sites: Sites
    bins: Bins
    by_row: Array
    y: Floats

    @classmethod
    def of(cls, sites: Sites) -> "Binned":
        bins = bin_sites(sites, QUANTILE_BINS)
        # Read-only whatever the caller's array was, or numba would compile everything twice.
        y = np.ascontiguousarray(sites.y).view()
        y.flags.writeable = False
        return cls(sites, bins, bins.codes.T.ravel().view(np.uint8), y)


class Booster:
    """Fits to the rows not held out, and keeps every row's prediction up to date."""

    def __init__(
        self, binned: Binned, recipe: Recipe, held_out: Flags | None = None, stream: int = 0
    ) -> None:
        sites, bins = binned.sites, binned.bins
        fitted = slice(None) if held_out is None else ~held_out
        self.constant = sites.family.constant(
            sites.y[fitted], sites.weight[fitted], sites.offset[fitted]
        )
        self.gains = np.zeros(len(sites.columns))
        self.tree_count = 0
        self._binned, self._splits = binned, recipe.tree_complexity
        self._histogram_size = -(-(2 * len(bins.lowest) + SLACK) // LANES) * LANES
        self._additive = sites.family.name in ("gaussian", "laplace")
        link = self.constant + sites.offset
        self._score = link if self._additive else np.exp(link, out=link)

        count_bits = len(sites).bit_length()
        unit = 2.0 ** (math.ceil(math.log2(sites.weight.sum())) + count_bits - 61)
        self._weight = _stored_weights(sites.weight, unit, count_bits)
        if held_out is not None:
            self._weight[held_out] = 0
        blocks = range(0, len(sites), DRAW_BLOCK)
        per_block = [np.count_nonzero(self._weight[row : row + DRAW_BLOCK]) for row in blocks]
        self._problem = Problem(
            bins.codes.view(np.uint8),
            binned.by_row,
            bins.codes.itemsize == 2,
            bins.starts,
            bins.lowest,
            bins.highest,
            bins.level_counts,
            np.array([recipe.directions.get(name, 0) for name in sites.schema.names], np.float64),
            state.LOSSES[sites.family.name],
            float(recipe.learning_rate),
            float(recipe.bag_fraction),
            recipe.min_node_size,
            int(np.random.default_rng([recipe.seed, stream]).integers(2**62)),
            count_bits,
            unit,
            np.append(0, np.cumsum(per_block)),
        )

    def mean(self, rows: Array | slice = slice(None)) -> Floats:
        score = self._score[rows]
        return self._binned.sites.family.to_mean(score.copy() if self._additive else np.log(score))

    def lift(self, amount: float) -> None:
        """Add to the constant, for a family with a log or logit link."""
        self._score *= math.exp(amount)
        self.constant += amount

    def grow_to(self, count: int) -> None:
        self.advance(count - self.tree_count)

    def reweigh(self, weight: Floats) -> None:
        """Give the rows new weights, which may sum to no more than those that it began with.

        A light row does not count towards a node's size, or a leaf of those could take any value.
        """
        stored = _stored_weights(weight, self._problem.weight_unit, self._problem.count_bits)
        np.copyto(self._weight, stored - (weight < _LIGHT), where=self._weight != 0)

    def advance(self, count: int) -> Grown:
        """Add trees. On a large table, threads share each tree, every one taking its own rows."""
        checkpoint()
        blocks = len(self._problem.fitted_before) - 1
        members = max(1, min(free_threads(), _LARGEST_TEAM, blocks // 2))
        if self._problem.loss == state.LAPLACE:
            members = 1  # a median cannot be put together from parts
        rounds = np.zeros(members * CACHE_LINE, np.int64)
        widest = max(self._histogram_size, 6 * self._splits + 3) if members > 1 else 0
        board = np.empty((2, members, widest), np.int64)
        edges = [blocks * member // members * DRAW_BLOCK for member in range(members + 1)]
        jobs = [
            (
                self._problem,
                self._rows(slice(edges[member], edges[member + 1])),
                Team(member, rounds, board),
                self._scratch(),
                self._room_for(count),
                self.tree_count,
            )
            for member in range(members)
        ]
        if members == 1:
            boost(*jobs[0])
        else:
            # Members wait for each other, so they cannot queue in the pool. Nor is the caller one
            # of them: an interrupt there would leave the others waiting for ever.
            team = [threading.Thread(target=boost, args=job, daemon=True) for job in jobs]
            for thread in team:
                thread.start()
            for thread in team:
                thread.join()
        grown = jobs[0][4]
        self.gains += grown.gains
        self.tree_count += count
        return grown

    def _rows(self, part: slice) -> Rows:
        y = self._binned.y[part]
        return Rows(
            part.start,
            y,
            self._weight[part],
            self._score[part],
            np.empty(len(y), np.int64),
            np.empty(len(y) + MATCH_WIDTH, np.uint8),
            np.full(len(y) + MATCH_WIDTH, state.OUT_OF_BAG, np.uint8),
            np.empty(len(y) + LIST_SLACK, np.uint32),
        )

    def _scratch(self) -> Scratch:
        leaves, nodes, levels = 2 * self._splits + 1, 3 * self._splits + 1, limits.MAX_LEVELS + 1
        return Scratch(
            on_cache_line(8 * leaves * self._histogram_size).view(np.int64).reshape(leaves, -1),
            np.empty(leaves, state.OPEN_LEAF),
            np.empty(nodes, np.int64),
            np.empty(levels, np.int64),
            np.empty(levels),
            np.empty(2 * levels + SLACK, np.int64),
            np.empty(levels, np.uint8),
            np.empty(3 * leaves, np.int64),
            np.empty(leaves),
            np.empty((2, nodes)),
        )

    def _room_for(self, count: int) -> Grown:
        return Grown(
            np.zeros((count, 3 * self._splits + 1), NODE),
            np.empty(count, np.int32),
            np.zeros((count * self._splits, level_set_width(self._problem.level_counts)), np.uint8),
            np.zeros(len(self.gains)),
        )


class Stand(Booster):
    """A booster of all the rows, which keeps its trees."""

    def __init__(self, binned: Binned, recipe: Recipe, stream: int = 0) -> None:
        super().__init__(binned, recipe, stream=stream)
        self.parts: list[Trees] = []

    def grow_to(self, count: int) -> None:
        self.parts.append(as_trees(self.advance(count - self.tree_count)))


def _stored_weights(weight: Floats, unit: float, count_bits: int) -> Array:
    stored = np.maximum(np.rint(weight / unit), 1).astype(np.int64)
    stored <<= count_bits
    stored += 1
    return np.asarray(stored)


def as_trees(grown: Grown) -> Trees:
    """Without the room that the trees did not use."""
    nodes = grown.nodes[np.arange(grown.nodes.shape[1]) < grown.sizes[:, None]]
    categorical = nodes["level_set"] != NUMERIC
    level_sets = grown.level_sets[nodes["level_set"][categorical]]
    nodes["level_set"][categorical] = np.arange(len(level_sets))
    return Trees(nodes, np.append(0, np.cumsum(grown.sizes)).astype(np.int32), level_sets)
