"""Refuses surveys that cannot tell an absence from a miss."""

import numpy as np

from ...errors import InvalidInput
from ...notices import counted
from .histories import Chances, Histories

_FEWEST_REVISITED, _FEWEST_FOUND, _FEWEST_FOUND_TWICE = 20, 10, 5
# Of the occupied sites. Below this, most of a map would rest on the form of the model alone.
_LEAST_SEEN = 0.25
_ADVICE = (
    "Add repeat visits or widen the {occasion}, or leave out {detection} to model the chance of a "
    "catch."
)


def require_repeats(histories: Histories) -> None:
    """Raise unless the species was both sought and found again at enough sites."""
    is_revisited, catches = np.bincount(histories.site) > 1, histories.by_site(histories.visits.y)
    revisited = int(is_revisited.sum())
    if revisited < _FEWEST_REVISITED:
        raise InvalidInput(
            "There are too few repeat visits to tell an absence from a miss: "
            f"{counted(revisited, 'site')} had more than one, and {_FEWEST_REVISITED} are needed.",
            "A site is one {id} in one year, if there are years; {occasion:none} pools those. "
            "Or leave out {detection}, to model the chance of a catch.",
        )
    found, twice = np.count_nonzero(catches[is_revisited]), np.count_nonzero(catches > 1)
    if found < _FEWEST_FOUND or twice < _FEWEST_FOUND_TWICE:
        raise InvalidInput(
            "Too few repeat visits found the species to tell an absence from a miss: it must be "
            f"found at {_FEWEST_FOUND} revisited sites, and twice at {_FEWEST_FOUND_TWICE}.",
            _ADVICE,
        )


def require_seen(histories: Histories, chances: Chances) -> None:
    """Raise if a fit explains the surveys by a species that is widespread and seldom found."""
    if histories.places.y.sum() < _LEAST_SEEN * histories.occupied(chances).sum():
        raise InvalidInput(
            "Detection is too low to tell an absence from a miss: the repeat visits would have "
            f"found the species at under {_LEAST_SEEN:.0%} of the sites that hold it.",
            _ADVICE,
        )
