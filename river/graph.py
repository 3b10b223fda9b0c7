"""Directed links between numbered things, which may be segments or the nodes where they meet."""

from typing import NamedTuple, Self

import numpy as np

from ..engine.arrays import Array, Flags, Ints
from ..engine.runtime.kernels import kernel, subkernel

NONE = -1
_UNSEEN, _ON_PATH, _FINISHED = 0, 1, 2


def as_rows(values: Array) -> Ints:
    """The one integer type that the kernels are compiled for."""
    return np.require(values, np.int32, ("C", "W"))


def rows_where(flags: Flags) -> Ints:
    return as_rows(np.flatnonzero(flags))


class Links(NamedTuple):
    """Water flows from each of `upper` to the one of `lower` beside it."""

    upper: Ints
    lower: Ints

    def take(self, chosen: Array) -> Self:
        return type(self)(self.upper[chosen], self.lower[chosen])

    def plus(self, other: "Links") -> Self:
        return type(self)(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


NO_LINKS = Links(np.zeros(0, np.int32), np.zeros(0, np.int32))


class Groups(NamedTuple):
    """The positions that hold the key `k` are `members[starts[k]:starts[k + 1]]`, in order."""

    starts: Ints
    members: Ints

    def matches(self, keys: Ints) -> tuple[Ints, Ints]:
        """Every pair of a position in `keys` and a member with that key."""
        firsts = self.starts[keys]
        sizes = np.where(keys == NONE, 0, self.starts[keys + 1] - firsts)
        positions = np.repeat(np.arange(len(keys), dtype=np.int32), sizes)
        shifts = firsts - (np.cumsum(sizes) - sizes)
        return positions, self.members[shifts[positions] + np.arange(len(positions))]


def group(keys: Ints, count: int) -> Groups:
    """Positions by their key, which is below `count`. Those with `NONE` are left out."""
    starts = np.zeros(count + 1, np.int32)
    np.cumsum(np.bincount(keys[keys != NONE], minlength=count), out=starts[1:])
    members = np.empty(starts[-1], np.int32)
    _deal(as_rows(keys), starts.copy(), members)
    return Groups(starts, members)


def from_sources(links: Links, count: int) -> Ints:
    """Each thing before all that it flows to. Those on or below a loop are left out.

    The order does not depend on that of the links, so neither does the rounding of any sum.
    """
    lower = np.sort(links.upper.astype(np.int64) << 32 | links.lower).astype(np.int32)
    starts = as_rows(np.r_[0, np.cumsum(np.bincount(links.upper, minlength=count))])
    waiting = as_rows(np.bincount(links.lower, minlength=count))
    order = np.empty(count, np.int32)
    return order[: _peel(starts, lower, waiting, order)]


def loop_sizes(links: Links, count: int, outlets: Ints) -> Ints:
    """For each link, the size of the loop that it closes, or 0.

    Cutting or turning all of those links leaves no loop. They are the ones that lead back
    upstream, as seen by someone who walks up from the `outlets`.
    """
    sizes = np.zeros(len(links.upper), np.int32)
    any_below = np.full(count, NONE, np.int32)
    any_below[links.upper] = links.lower
    beginnings = as_rows(np.concatenate([outlets, np.arange(count)]))
    inflows = group(links.lower, count)
    state, scratch = np.zeros(count, np.int8), np.zeros((4, count), np.int32)
    _walk_up(beginnings, len(outlets), inflows, links.upper, any_below, state, scratch, sizes)
    return sizes


def pieces(links: Links, count: int) -> Ints:
    """For each thing, the lowest number among all that it is connected to, in either direction."""
    leader = np.arange(count, dtype=np.int32)
    _unite(as_rows(links.upper), as_rows(links.lower), leader)
    return leader


def first_of_each(keys: Array, *ranks: Array) -> Ints:
    """For each key in turn, its position with the lowest ranks. Later ranks settle ties."""
    order = np.lexsort((*reversed(ranks), keys))
    is_first = np.ones(len(order), bool)
    is_first[1:] = keys[order[1:]] != keys[order[:-1]]
    return as_rows(order[is_first])


@kernel
def _deal(keys: Ints, cursors: Ints, members: Ints) -> None:
    for position, key in enumerate(keys):
        if key != NONE:
            members[cursors[key]] = position
            cursors[key] += 1


@kernel
def _peel(starts: Ints, lower: Ints, waiting: Ints, order: Ints) -> int:
    placed = done = 0
    for source in range(len(waiting)):
        if waiting[source] != 0:
            continue
        order[placed] = source
        placed += 1
        # Following each source down at once keeps neighbours together, and so in the cache.
        while done < placed:
            for link in range(starts[order[done]], starts[order[done] + 1]):
                waiting[lower[link]] -= 1
                if waiting[lower[link]] == 0:
                    waiting[lower[link]] = NONE
                    order[placed] = lower[link]
                    placed += 1
            done += 1
    return placed


@kernel
def _walk_up(
    beginnings: Ints,
    outlets: int,
    inflows: Groups,
    upper: Ints,
    any_below: Ints,
    state: Array,
    scratch: Ints,
    sizes: Ints,
) -> None:
    path, depth_of, tried, passed = scratch[0], scratch[1], scratch[2], scratch[3]
    for number, lowest in enumerate(beginnings):
        if state[lowest] != _UNSEEN:
            continue
        if number >= outlets:  # it drains into a loop with no way out, so begin on that loop
            passed[lowest] = 1
            while any_below[lowest] != NONE and not passed[any_below[lowest]]:
                lowest = any_below[lowest]
                passed[lowest] = 1
        depth, path[0], state[lowest] = 0, lowest, _ON_PATH
        while depth >= 0:
            here = path[depth]
            slot = inflows.starts[here] + tried[here]
            if slot == inflows.starts[here + 1]:
                state[here] = _FINISHED
                depth -= 1
                continue
            tried[here] += 1
            link = inflows.members[slot]
            above = upper[link]
            if state[above] == _ON_PATH:
                sizes[link] = depth - depth_of[above] + 1
            elif state[above] == _UNSEEN:
                depth += 1
                path[depth], depth_of[above], state[above] = above, depth, _ON_PATH


@subkernel
def _leader_of(leader: Ints, member: int) -> int:
    while leader[member] != member:
        leader[member] = leader[leader[member]]
        member = leader[member]
    return member


@kernel
def _unite(ones: Ints, others: Ints, leader: Ints) -> None:
    for link in range(len(ones)):
        one, other = _leader_of(leader, ones[link]), _leader_of(leader, others[link])
        leader[max(one, other)] = min(one, other)
    for member in range(len(leader)):
        leader[member] = leader[leader[member]]
