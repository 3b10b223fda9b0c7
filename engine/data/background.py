"""The background of a presence-only model: random points, and the places where recorders went.

Those places' weight grows with the number of other species, since the records of a few show their
own habitat as much as the recorders' habits. Species are counted by the inverse of Simpson's index
of their records, so a rare one counts for little. Nor may the places' share of the weight pass
their share of all the group's places.
"""

import numpy as np

from ..arrays import Array, Floats

# The random points always keep the rest, so that places unlike any that were visited score low.
_MOST_FOR_RECORDED = 2 / 3
_SHARE_FOR_A_SPECIES = 1 / 8


def pool_background(
    places: Array, species: Array, target: int, random_points: int
) -> tuple[Floats, Floats]:
    """The response and the site weights with which to model the species numbered `target`.

    `places` and `species` number each record of a group of species that are recorded alike. Places
    count from 0 with none skipped. Each result has a value for each place in turn, and then for
    each of the random points.
    """
    present = np.zeros(places.max() + 1, bool)
    present[places[species == target]] = True
    weight = np.ones(len(present) + random_points)
    others = np.flatnonzero(~present)
    if len(others):
        # A handful of places says little about effort, so none outweighs a presence.
        share = min(_recorded_share(places, species, target), len(others) / len(present))
        weight[others] = share / (1 - share) * max(random_points, 1) / len(others)
    return np.append(present, np.zeros(random_points)), weight


def _recorded_share(places: Array, species: Array, target: int) -> float:
    """The records of many species show where recorders went; those of one show its own habitat."""
    width, other = int(places.max()) + 1, species != target
    pairs = np.unique(species[other].astype(np.int64) * width + places[other])
    counts = np.unique(pairs // width, return_counts=True)[1].astype(np.float64)
    effective_species = counts.sum() ** 2 / np.sum(counts**2)  # the inverse of Simpson's index
    return min(_SHARE_FOR_A_SPECIES * float(effective_species), _MOST_FOR_RECORDED)
