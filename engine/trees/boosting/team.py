"""Combining sums between the threads that share a tree, without leaving compiled code."""

from ...arrays import Array
from ...runtime.intrinsics import observe, publish, yield_core
from ...runtime.kernels import subkernel
from .state import Team

CACHE_LINE = 16
_SPINS_BEFORE_YIELDING = 2_000


@subkernel
def combine(team: Team, values: Array, greatest: bool) -> None:
    """Replace `values` with their sum, or greatest, over the team. Waits for every member."""
    members = team.board.shape[1]
    if members == 1:
        return
    reached = team.rounds[team.member * CACHE_LINE] + 1
    # Two boards take turns: nobody can be more than one exchange ahead.
    board = team.board[reached % 2]
    own = board[team.member]
    for index in range(len(values)):
        own[index] = values[index]
    publish(team.rounds, team.member * CACHE_LINE, reached)
    for member in range(members):
        spins = 0
        while observe(team.rounds, member * CACHE_LINE) < reached:
            spins += 1
            if spins > _SPINS_BEFORE_YIELDING:
                yield_core()
        if member != team.member:
            offered = board[member]
            for index in range(len(values)):
                mine = values[index]
                values[index] = max(mine, offered[index]) if greatest else mine + offered[index]
