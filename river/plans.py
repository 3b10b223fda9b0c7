"""The best set of barriers to fix within a budget, over all basins at once.

For fish from the sea, habitat is given a price at which the budget is just spent. That gives a good
set, and a bound that no set can pass (Lagrangian relaxation). A better set can differ only in
barriers that come close to breaking even, and those are searched by dynamic programming over the
tree. Where they are too many, the barrier that broke the budget is tried both ways (branch and
bound). For fish within the river, the dynamic program takes in every barrier.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Flags, Floats
from .connectivity import Sections
from .frontiers import WORK_OF_A_BARRIER, Frontier, Search
from .prices import Prices, Settled

_ROUNDING, _TOLERANCE = 1e-12, 2e-9  # of a budget, and of the most that a set can connect
_FIRST_SLACK, _WIDENING = 1 / 16, 4  # the first is a share of the shortfall from the bound
# Work is counted in pairs of sets tried, of which some 30 million take a second.
_WORK_OF_A_SEARCH, _MOST_WORK, _WORK_OF_PRICING = 100_000, 300_000_000, 15
_MOST_JOINED, _FEWEST_JOINED = 4_000_000, 4_000
_CLOSE_ENOUGH, _MOST_PROVEN = 5e-4, 50_000  # among more barriers, a set this near the bound will do


class Choice(NamedTuple):
    fixed: Flags  # for each barrier
    connected: float  # the sum of `Sections.connected`, once they are fixed
    bound: float  # which no set within the budget can pass; the same, if this set is the best


def best_sets(
    sections: Sections, costs: Floats, budgets: Sequence[float], migration: str
) -> list[Choice]:
    """Choose a set for each budget. A barrier whose cost is NaN cannot be fixed."""
    costs = np.where(np.isnan(costs) | (sections.passability == 1), np.inf, costs)
    limits, opened = [x * (1 + _ROUNDING) for x in budgets], sections.fixing(costs == 0)
    charged = np.where(costs == 0, np.inf, costs)
    if migration == "diadromous":
        found = [_FromTheSea(opened, charged, limit).solve() for limit in limits]
    else:
        found = _within_the_river(opened, charged, limits)
    choices = []
    for fixed, bound in found:
        fixed = fixed | (costs == 0)
        after = sections.fixing(fixed)
        fixed &= after.flows.from_above[: len(costs)] * after.worth(migration) > 0
        connected = float(after.connected(migration).sum())
        is_best = bound <= connected * (1 + _TOLERANCE)
        choices.append(Choice(fixed, connected, connected if is_best else float(bound)))
    return choices


class _FromTheSea:
    """The search for the set that opens the most habitat to fish from the sea."""

    def __init__(self, sections: Sections, costs: Floats, budget: float) -> None:
        self._sections, self._costs, self._budget = sections, costs, budget
        self._best, self._most, self._work = np.zeros(len(costs), bool), 0.0, 0

    def solve(self) -> tuple[Flags, float]:
        """Give the best set that is found, and a bound on any set."""
        # Each branch has its bound, negated, and the barriers that it fixes and leaves.
        branches: list[tuple[float, list[int], list[int]]] = [(-np.inf, [], [])]
        enough = _CLOSE_ENOUGH if len(self._costs) > _MOST_PROVEN else _TOLERANCE
        for turn in itertools.count(1):
            bound = -branches[0][0] if branches else 0.0
            if bound <= self._most * (1 + enough) or self._work > _MOST_WORK:
                break
            _, fixed, left = heapq.heappop(branches)
            # Now and then a search may run longer, for rivers where branching does not help.
            if split := self._explore(fixed, left, _WORK_OF_A_SEARCH * (turn & -turn)):
                bound, barrier = min(split[0], bound), split[1]
                heapq.heappush(branches, (-bound, [*fixed, barrier], left))
                heapq.heappush(branches, (-bound, fixed, [*left, barrier]))
        return self._best, bound

    def _explore(self, fixed: list[int], left: list[int], work: int) -> tuple[float, int] | None:
        """Search a branch. If that takes too long, give its bound and a barrier to split it by."""
        sections, budget = self._sections.fixing(fixed), self._budget - self._costs[fixed].sum()
        if budget < 0:
            return None
        costs = np.where(self._costs <= budget, self._costs, np.inf)
        costs[fixed + left] = np.inf
        self._work += _WORK_OF_PRICING * len(costs) + 10 * WORK_OF_A_BARRIER
        prices = Prices(sections, costs)
        price, within, beyond = prices.either_side(budget)
        bound = self._offer(within.copy(), fixed) + (budget - costs[within].sum()) / price
        slack = (bound - self._most) * price * _FIRST_SLACK
        while beyond.any() and bound > self._most * (1 + _TOLERANCE):
            search = Search(budget, _MOST_JOINED, slack=slack)
            found = _search_near(sections, costs, prices.settled(price, slack), search, work)
            self._work += search.work + len(costs)
            if found is None:
                return bound, int(sections.order[(beyond & ~within)[sections.order]][-1])
            self._offer(found, fixed)
            shortfall = (bound - self._most) * price  # in money; a better set's would be less
            if shortfall <= slack:
                break
            slack = min(slack * _WIDENING, shortfall * (1 + 1e-6))
        return None

    def _offer(self, chosen: Flags, fixed: list[int]) -> float:
        """Keep a set, with its branch's barriers, if it is the best so far. Give its habitat."""
        chosen[fixed] = True
        habitat = float(self._sections.fixing(chosen).connected("diadromous").sum())
        if habitat > self._most:
            self._best, self._most = chosen, habitat
        return habitat


def _search_near(
    sections: Sections, costs: Floats, settled: Settled, search: Search, work: int
) -> Flags | None:
    """Search the unsettled barriers. Give the best set, or None if that takes over `work`."""
    count, below, passability = len(costs), sections.below, sections.passability
    fixed, least, most, owners, shares = settled
    # Each unsettled barrier's section takes in those above it, up to the next unsettled ones.
    habitat = np.bincount(owners, shares * sections.habitat, count + 1)
    spent = np.bincount(owners[:count][fixed], costs[fixed], count + 1)
    unsettled = sections.order[owners[sections.order] == sections.order]
    if WORK_OF_A_BARRIER * len(unsettled) > work:
        return None
    waiting: dict[int, list[Frontier]] = defaultdict(list)

    for barrier in [*unsettled.tolist(), count]:
        sets = search.section(habitat[barrier], spent[barrier])
        for part in waiting.pop(barrier, ()):
            if len(sets.cost) * len(part.cost) > min(work - search.work, search.most):
                return None
            sets = search.join(sets, part, (least[barrier], most[barrier]))
        if barrier < count:
            lower, crossing = below[barrier], (passability[barrier], costs[barrier])
            sets = search.through(sets, barrier, *crossing, (least[lower], most[lower]))
            waiting[owners[lower]].append(sets._replace(reach=shares[lower] * sets.reach))
    if not len(sets.cost):  # ties can settle more than the budget pays for
        return np.zeros(count, bool)
    fixed[search.barriers_of(sets, int(sets.reach.argmax()))] = True
    return fixed


def _within_the_river(
    sections: Sections, costs: Floats, budgets: Sequence[float]
) -> list[tuple[Flags, float]]:
    """Give a set for each budget, and a bound on any set."""
    # On this scale, a basin's pairs are its habitat times its index.
    totals = sections.basin_habitat[sections.flows.basins]
    sections = replace(sections, habitat=sections.habitat / np.sqrt(np.where(totals, totals, 1)))
    search = Search(max(budgets), _most_joined(len(costs)), counts_pairs=True)
    sets = ideal = _search_all(sections, costs, search)
    if search.is_thinned:
        hopeful = Search(max(budgets), _most_joined(len(costs)), counts_pairs=True, optimistic=True)
        ideal = _search_all(sections, costs, hopeful)
    found = []
    for budget in budgets:
        fixed, everything = np.zeros(len(costs), bool), sections.fixing(costs <= budget)
        fixed[search.barriers_of(sets, int(sets.pairs[sets.cost <= budget].argmax()))] = True
        bounds = (
            ideal.pairs[ideal.cost <= budget],
            everything.habitat @ everything.flows.from_anywhere,
        )
        found.append((fixed, float(min(map(np.max, bounds)))))
    return found


def _search_all(sections: Sections, costs: Floats, search: Search) -> Frontier:
    count, passability = len(costs), sections.passability
    extremes = sections, sections.fixing(costs <= search.budget)
    # What can reach each section from all that it has not yet been joined to: least, and most.
    rest = np.transpose([each.flows.from_anywhere - each.habitat for each in extremes])
    passing = np.transpose([each.passability * each.flows.from_above[:count] for each in extremes])
    from_below = np.transpose([each.flows.from_below for each in extremes])
    parts: dict[int, Frontier] = {}

    def part(section: int) -> Frontier:
        return parts.pop(section, None) or search.section(sections.habitat[section])

    for barrier, lower in zip(sections.order.tolist(), sections.below[sections.order], strict=True):
        crossing = passability[barrier], costs[barrier]
        sets = search.through(part(barrier), barrier, *crossing, tuple(2 * from_below[barrier]))
        rest[lower] = np.maximum(rest[lower] - passing[barrier], 0)
        parts[lower] = search.join(part(lower), sets, tuple(2 * rest[lower]))
    basins = [*map(part, range(count, len(sections.habitat)))]
    # They share no fish, and are joined in pairs, so that each is thinned few times.
    basins = [sets._replace(reach=0 * sets.reach) for sets in basins]
    search.most = _most_joined(len(basins))
    while len(basins) > 1:
        basins = [*basins[2:], search.join(basins[0], basins[1], (0, 0))]
    return basins[0]


def _most_joined(joins: int) -> int:
    """Share the work among the joins, of which few come near their limit."""
    return min(max(8 * _MOST_WORK // (joins + 1), _FEWEST_JOINED), _MOST_JOINED)
