import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from elver.river.barriers import Barriers
from elver.river.connectivity import connectivity
from elver.river.network import RiverNetwork

from . import twins
from .helpers import from_columns


def random_case(seed):
    """Barriers share segments and places, and tributaries join part-way, some at a barrier."""
    random = np.random.default_rng(seed)
    river = twins.random_river(seed, size=30, basins=1 + seed % 3, side_channels=seed % 5)
    count, spots = len(river), np.linspace(0, 1, 6)
    linked = from_columns(river.tops, river.feet, side_channels=river.minor).network
    joins_at = random.choice(spots, count) * (random.random(count) < 0.3)
    network = RiverNetwork(
        linked.next_down, np.ones(count), side_links=linked.side_links, joins_at=joins_at
    )
    dams = 2 * seed
    barriers = Barriers(
        random.integers(count, size=dams).astype(np.int32),
        random.choice(spots, dams),
        random.choice([0, 0.2, 0.5, 0.9, 1], dams),
    )
    return network, barriers, random.uniform(0, 3, count) * (random.random(count) < 0.9)


def pair_by_pair(network, barriers, habitat):
    """Cote's sums, over every pair of fifths of a segment."""
    basins = {}
    for row, fifth in itertools.product(range(len(network)), range(5)):
        passed, here, place = set(), row, fifth / 5 + 0.1
        while here != -1:
            passed |= set(np.flatnonzero((barriers.rows == here) & (barriers.places >= place)))
            outlet, here, place = here, network.next_down[here], network.joins_at[here]
        sections = basins.setdefault(outlet, {})
        sections[frozenset(passed)] = sections.get(frozenset(passed), 0) + habitat[row] / 5
    indices = []
    for _, sections in sorted(basins.items()):
        total = sum(sections.values()) or np.nan
        shares = {passed: amount / total for passed, amount in sections.items()}

        def chance(passed):
            return np.prod(barriers.passability[list(passed)])

        within = sum(shares[a] * shares[b] * chance(a ^ b) for a in shares for b in shares)
        indices.append([within, sum(shares[passed] * chance(passed) for passed in shares)])
    return 100 * np.array(indices).T


@pytest.mark.parametrize("seed", range(16))
def test_the_indices_and_every_gain_agree_with_the_definition(seed):
    network, barriers, habitat = random_case(seed)
    found = connectivity(network, barriers, habitat)
    before = pair_by_pair(network, barriers, habitat)
    assert_allclose([found.potamodromous, found.diadromous], before, atol=1e-10)
    assert found.habitat.sum() == pytest.approx(habitat.sum())
    for removed, basin in enumerate(found.basins):
        others = barriers.take(np.arange(len(barriers)) != removed)
        expected = 0 * before  # NaN in a basin with no habitat
        expected[:, basin] = found.gain_potamodromous[removed], found.gain_diadromous[removed]
        assert_allclose(pair_by_pair(network, others, habitat) - before, expected, atol=1e-10)


def test_a_side_channel_round_a_barrier_is_counted():
    tops, feet, sides = [1, 2, 2, 3], [2, 3, 3, 4], np.array([0, 0, 1, 0], bool)
    network = from_columns(tops, feet, side_channels=sides).network

    def bypasses(row):
        dam = Barriers(np.array([row], np.int32), np.array([0.5]), np.zeros(1))
        return connectivity(network, dam, np.ones(4)).bypasses

    assert [bypasses(row) for row in range(4)] == [0, 1, 1, 0]
