"""Which barriers are worth fixing for fish from the sea, when habitat has a price.

A barrier is worth fixing if the price, times the chance of reaching it from the sea, is at least
its break-even price. That one number allows for all that would then be fixed above it.
"""

from typing import NamedTuple

import numpy as np

from ..engine.arrays import Flags, Floats, Ints
from ..engine.runtime.kernels import kernel, subkernel
from .connectivity import Sections
from .graph import NONE

_ANY_PRICE, _TIES = 1e300, 1e-9


class Settled(NamedTuple):
    """What is left to search, once the clear cases are settled. All but `fixed` are by section."""

    fixed: Flags
    least: Floats  # that a unit of its habitat may be worth
    most: Floats
    owners: Ints  # the nearest unsettled barrier below it, or else the number of barriers
    shares: Floats  # the chance of getting from there to it


class Prices:
    def __init__(self, sections: Sections, costs: Floats) -> None:
        self._tree = sections.order, sections.below, sections.passability
        self._sections, self._costs = len(sections.habitat), costs
        first, following = np.full((2, self._sections), NONE, np.int32)
        self.break_even, steps, opened = np.empty((3, len(costs)))  # infinite if never worth fixing
        reach = sections.habitat.copy()
        _break_even(*self._tree, costs, self.break_even, reach, first, following, steps, opened)

    def either_side(self, budget: float) -> tuple[float, Flags, Flags]:
        """Find the highest price at which all that is worth fixing can be paid for.

        Also give what is worth fixing at that price, and just above it.
        """
        order, below, passability = self._tree
        # Barriers that tie are put in an order, so that they do not all come in at once.
        prices = self.break_even * (1 + _TIES * np.arange(len(below)) / len(below))
        within, beyond, fixed = np.zeros((3, len(below)), bool)
        low, high, price = prices.min(initial=_ANY_PRICE) / 2, _ANY_PRICE, _ANY_PRICE
        while high > low * (1 + 1e-14):
            rates = np.full(self._sections, price)
            if (
                _worth_fixing(order, below, passability, self._costs, prices, rates, fixed)
                <= budget
            ):
                low, within = price, fixed.copy()
            else:
                high, beyond = price, fixed.copy()
                order = order[rates[below[order]] >= prices.min()]  # the rest are out of reach
            price = float(np.sqrt(low) * np.sqrt(high))
        return float(low), within, beyond

    def settled(self, price: float, slack: float) -> Settled:
        """Settle each barrier for which, at `price`, the other choice loses `slack` or more."""
        count = len(self._costs)
        least, most, shares = np.outer([price, price, 1], np.ones(self._sections))
        fixed, owners = np.empty(count, bool), np.full(self._sections, count, np.int32)
        _settle(
            *self._tree, self._costs, self.break_even, slack, fixed, least, most, owners, shares
        )
        return Settled(fixed, least, most, owners, shares)


@kernel
def _break_even(
    order: Ints,
    below: Ints,
    passability: Floats,
    costs: Floats,
    prices: Floats,
    reach: Floats,
    first: Ints,
    following: Ints,
    steps: Floats,
    opened: Floats,
) -> None:
    """Fill in `prices`, going downstream.

    Each section has a linked list of rising prices, `steps`, and the further habitat above it that
    it pays to open at each, `opened`. A barrier adds one step, which has its number.
    """
    for barrier in order:
        share, cost = passability[barrier], costs[barrier]
        gain, price = (1 - share) * reach[barrier], np.inf
        # The next steps that would be taken if it were fixed, and if it were left.
        if_fixed = if_left = head = first[barrier]
        last = NONE
        while True:
            price = cost / gain if gain > 0 else np.inf
            fixed_at = steps[if_fixed] if if_fixed != NONE else np.inf
            left_at = steps[if_left] / share if if_left != if_fixed and share > 0 else np.inf
            if price <= min(fixed_at, left_at):
                break
            if fixed_at <= left_at:
                gain, cost = gain + opened[if_fixed], cost + opened[if_fixed] * fixed_at
                if_fixed = following[if_fixed]
            else:
                steps[if_left], opened[if_left] = left_at, share * opened[if_left]
                gain, cost = gain - opened[if_left], cost - opened[if_left] * left_at
                last, if_left = if_left, following[if_left]
        prices[barrier], steps[barrier], opened[barrier] = price, price, gain
        following[barrier], onward = if_fixed, barrier if price < np.inf else NONE
        if last == NONE:
            head = onward
        else:
            following[last] = onward
        lower = below[barrier]
        reach[lower] += share * reach[barrier]
        if lower < len(below):
            first[lower] = _merged(first[lower], head, steps, following)


@subkernel
def _merged(one: int, other: int, steps: Floats, following: Ints) -> int:
    """Merge two linked lists of rising steps, and give the first of the result."""
    head = last = NONE
    while one != NONE or other != NONE:
        if one == NONE or (other != NONE and steps[other] < steps[one]):
            one, other = other, one
        if last == NONE:
            head = one
        else:
            following[last] = one
        if other == NONE:
            break
        last, one = one, following[one]
    return head


@kernel
def _worth_fixing(
    order: Ints,
    below: Ints,
    passability: Floats,
    costs: Floats,
    prices: Floats,
    rates: Floats,
    fixed: Flags,
) -> float:
    """Flag the barriers that are worth fixing when `rates` begin as the price. Give their cost."""
    spent = 0.0
    for barrier in order[::-1]:
        rate = rates[below[barrier]]
        fixed[barrier] = is_fixed = rate >= prices[barrier]
        rates[barrier] = rate if is_fixed else rate * passability[barrier]
        spent += costs[barrier] if is_fixed else 0.0
    return spent


@kernel
def _settle(
    order: Ints,
    below: Ints,
    passability: Floats,
    costs: Floats,
    prices: Floats,
    slack: float,
    fixed: Flags,
    least: Floats,
    most: Floats,
    owners: Ints,
    shares: Floats,
) -> None:
    for barrier in order[::-1]:
        lower, share, even = below[barrier], passability[barrier], prices[barrier]
        low, high, cost = least[lower], most[lower], costs[barrier]
        # Fixing it gains at most this much below its break-even price, and at least this above.
        may_fix = even < np.inf and high > 0 and cost * (high / even - 1) > -slack
        may_leave = not may_fix or cost * (low / even - 1) < slack
        fixed[barrier] = not may_leave
        most[barrier] = high if may_fix else high * share
        least[barrier] = low * share if may_leave and not (may_fix and share == 0) else low
        if may_fix and may_leave:
            owners[barrier] = barrier
        else:
            owners[barrier] = owners[lower]
            shares[barrier] = shares[lower] * (share if may_leave else 1.0)
