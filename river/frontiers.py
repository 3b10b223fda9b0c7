"""The best sets of barriers in part of a river, at every cost, built up from smaller parts.

A set is worth its `pairs` plus its `reach` times a rate, which depends on what is done in the rest
of the river and so is known only within a range. A set is dropped if, at every such rate, one that
costs no more is worth as much.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array, Flags, Floats
from ..engine.runtime.kernels import kernel

Rates = tuple[float, float]  # the least and the most

_RATES_TRIED = 9
WORK_OF_A_BARRIER = 3_000  # the overhead, which takes as long as trying so many pairs of sets
_WORK_OF_A_SET = 10  # one that is kept, likewise
_NO_STEP = -1


class Frontier(NamedTuple):
    """Sets of barriers, the cheapest first."""

    cost: Floats
    reach: Floats  # the habitat that can be reached from the foot of this part
    pairs: Floats  # the sum over its pairs of places, of both habitats and the chance of passing
    step: int = _NO_STEP  # that made it


class _Step(NamedTuple):
    """For each set of a frontier, its position in each earlier one that it came from."""

    sources: tuple[tuple[int, Array], ...]
    barrier: int = -1
    is_fixed: Flags | None = None


@dataclass
class Search:
    """Makes frontiers, and remembers how. Each is exact until `is_thinned`."""

    budget: float
    most: int  # pairs of sets in one join, beyond which frontiers are thinned
    counts_pairs: bool = False
    slack: float = np.inf  # a set is also dropped if another's worth less cost is this much higher
    optimistic: bool = False  # whether thinning understates costs, to give an upper bound
    is_thinned: bool = False
    work: int = 0  # in pairs of sets tried
    _steps: list[_Step] = field(default_factory=list)

    def section(self, habitat: float, cost: float = 0.0) -> Frontier:
        return Frontier(*np.array([[cost], [habitat], [habitat**2 * self.counts_pairs]]))

    def join(self, one: Frontier, other: Frontier, rates: Rates) -> Frontier:
        """Combine two parts that meet in one section."""
        while len(one.cost) * len(other.cost) > self.most:
            one, other = sorted((one, other), key=lambda part: len(part.cost))
            if (thinner := self._thinned(other)) is None:
                break
            other = thinner
        self.work += len(one.cost) * len(other.cost) + WORK_OF_A_BARRIER
        first, second = np.nonzero(one.cost[:, None] + other.cost <= self.budget)
        near, far = one.reach[first], other.reach[second]
        pairs = one.pairs[first] + other.pairs[second] + 2 * self.counts_pairs * near * far
        joined = Frontier(one.cost[first] + other.cost[second], near + far, pairs)
        kept = self._best(joined, rates)
        return self._made(
            joined, kept, _Step(((one.step, first[kept]), (other.step, second[kept])))
        )

    def through(
        self, above: Frontier, barrier: int, passability: float, cost: float, rates: Rates
    ) -> Frontier:
        """Go down past a barrier, which is either left or fixed."""
        sets = np.arange(len(above.cost))
        left, origins = above._replace(reach=passability * above.reach), sets
        if not (passability or self.counts_pairs):  # nothing above is then worth paying for
            left, origins = self.section(0.0), np.array([-1])
        affordable = sets[above.cost + cost <= self.budget]
        fixed = (above.cost + cost)[affordable], above.reach[affordable], above.pairs[affordable]
        costs, reach, pairs = map(np.concatenate, zip(left[:3], fixed, strict=True))
        both = Frontier(costs, reach, pairs)
        kept = self._best(both, rates)
        sources = ((above.step, np.concatenate([origins, affordable])[kept]),)
        return self._made(both, kept, _Step(sources, barrier, kept >= len(origins)))

    def barriers_of(self, frontier: Frontier, position: int) -> list[int]:
        """The barriers that one of a frontier's sets fixes."""
        fixed, waiting = [], [(frontier.step, position)]
        while waiting:
            number, at = waiting.pop()
            if number != _NO_STEP and at >= 0:
                step = self._steps[number]
                fixed += [step.barrier] if step.is_fixed is not None and step.is_fixed[at] else []
                waiting += [(earlier, positions[at]) for earlier, positions in step.sources]
        return fixed

    def _made(self, sets: Frontier, kept: Array, step: _Step) -> Frontier:
        self._steps.append(step)
        return Frontier(sets.cost[kept], sets.reach[kept], sets.pairs[kept], len(self._steps) - 1)

    def _best(self, sets: Frontier, rates: Rates) -> Array:
        """The positions of the sets that are worth keeping, the cheapest first."""
        cost, reach, pairs, _ = sets
        if len(cost) < 2:
            return np.arange(len(cost))
        tried = np.linspace(*rates, _RATES_TRIED if rates[0] < rates[1] else 2)
        kept = _unbeaten(np.argsort(cost), reach, pairs, tried)
        self.work += _WORK_OF_A_SET * len(kept)
        # Sorting by worth too is slow, so equal costs are put in order only among the survivors.
        order = np.lexsort((-pairs[kept] - tried.mean() * reach[kept], cost[kept]))
        kept = _unbeaten(kept[order], reach, pairs, tried)
        if self.slack == np.inf:
            return kept
        net = np.outer(reach[kept], tried) - cost[kept, None]
        best = net[net[:, :-1].argmax(axis=0)]  # at the lower end of each span of rates
        behind = np.minimum(best.diagonal() - net[:, :-1], best.diagonal(1) - net[:, 1:])
        return np.compress((behind < self.slack).any(axis=1), kept)

    def _thinned(self, sets: Frontier) -> Frontier | None:
        """Keep about half, as the best of each few that cost much the same. None if it cannot."""
        self.is_thinned = True
        bands = np.ceil(len(sets.cost) / 4 * np.sqrt(sets.cost / (sets.cost[-1] or 1)))
        starts = np.flatnonzero(np.diff(bands, prepend=-1))
        ends = np.append(starts[1:], len(bands)) - 1
        # In each band, the sets with the most reach and with the most pairs.
        most = [np.lexsort((amount, bands))[ends] for amount in (sets.reach, sets.pairs)]
        if self.optimistic:
            ideal = Frontier(sets.cost[starts], sets.reach[most[0]], sets.pairs[most[1]])
            return ideal if len(starts) < len(bands) else None
        kept = np.unique(most)
        thinner = self._made(sets, kept, _Step(((sets.step, kept),)))
        return thinner if len(kept) < len(bands) else None


def _unbeaten(order: Array, reach: Floats, pairs: Floats, rates: Floats) -> Array:
    """Those of `order` that, in some span between two rates, no earlier leader is as good as."""
    leaders = np.zeros(len(rates)), np.full(len(rates), -np.inf)
    return order[: _keep_unbeaten(order, reach, pairs, rates, *leaders)]


@kernel
def _keep_unbeaten(
    order: Array, reach: Floats, pairs: Floats, rates: Floats, reaches: Floats, sums: Floats
) -> int:
    """Move them to the front, and count them. Each rate's leader is in `reaches` and `sums`."""
    count = 0
    for at in order:
        is_kept = False
        for span in range(len(rates) - 1):
            is_beaten = False
            for leader in (span, span + 1):
                more, further = pairs[at] - sums[leader], reach[at] - reaches[leader]
                is_beaten |= (
                    max(more + rates[span] * further, more + rates[span + 1] * further) <= 0
                )
            is_kept |= not is_beaten
        if is_kept:
            order[count] = at
            count += 1
            for leader, rate in enumerate(rates):
                if pairs[at] + rate * reach[at] > sums[leader] + rate * reaches[leader]:
                    reaches[leader], sums[leader] = reach[at], pairs[at]
    return count
