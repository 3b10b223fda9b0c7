import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

from elver.engine.errors import InvalidInput
from elver.river import braids
from elver.river.barriers import Barriers
from elver.river.network import RULES, RiverNetwork

from . import twins
from .helpers import faults_of, from_columns, from_lines, links_of


@pytest.mark.parametrize("seed", range(12))
def test_every_rule_agrees_with_its_twin(seed):
    river, random = twins.random_river(seed, side_channels=4 * seed), np.random.default_rng(seed)
    count = len(river)
    km = random.uniform(0.1, 3, count)
    area = random.uniform(0, 9, count) * (random.random(count) > 0.3) if seed % 2 else None
    values = np.where(random.random(count) < 0.25, np.nan, random.normal(size=count))
    network = from_columns(river.tops, river.feet, km, area, side_channels=river.minor).network

    assert links_of(network) == river.links()
    for rule in RULES:
        expected = twins.derived(river, rule, values, km, area)
        assert_allclose(network.derive(rule, values), expected, atol=1e-12, err_msg=rule)
    paths = [river.main_path(row) for row in range(count)]
    assert network.catchment.tolist() == [path[-1] for path in paths]
    assert_allclose(network.to_outlet_km, [km[path].sum() - km[path[0]] / 2 for path in paths])
    assert_allclose(network.upstream_km, [km[river.upstream(row)].sum() for row in range(count)])
    assert network.strahler.tolist() == river.strahler()

    barriers = Barriers(
        random.integers(count, size=25).astype(np.int32),
        random.choice([0, 0.3, 0.5, 0.7, 1], 25),
        random.choice([0, 0.2, 0.9], 25),
    )
    below = [
        np.isin(barriers.rows, path[1:]) | ((barriers.rows == path[0]) & (barriers.places > 0.5))
        for path in paths
    ]
    assert barriers.count_below(network).tolist() == [met.sum() for met in below]
    expected = [barriers.passability[met].prod() for met in below]
    assert_allclose(barriers.passability_below(network), expected)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("backwards", [False, True])
def test_lines_alone_give_the_same_links_and_the_shortest_main_path(seed, backwards):
    river, random = twins.random_river(seed, crossing=False), np.random.default_rng(seed)
    lines = river.lines(random)
    network = from_lines(shapely.reverse(lines) if backwards else lines).network
    km, values = shapely.length(lines) / 1000, random.normal(size=len(river))

    def shortest(row):
        return km[row] + min(map(shortest, river.below(row)), default=0)

    assert links_of(network) == river.links()
    assert (network.drawn_upstream == backwards).all()
    assert_allclose(network.to_outlet_km + km / 2, [shortest(row) for row in range(len(river))])
    for rule in RULES[:4]:
        assert_allclose(network.derive(rule, values), twins.derived(river, rule, values, km))


def test_a_long_braided_river_needs_no_recursion_and_counts_each_line_once():
    nodes = np.repeat(np.arange(50_000), 2)
    network = from_columns(nodes, nodes + 1).network
    assert network.upstream_km.max() == 99_999
    assert network.strahler.max() == 2


def test_a_lattice_is_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr(braids, "MOST_OPEN", 5_000)
    nodes = np.arange(1600).reshape(40, 40)
    tops = np.r_[nodes[:-1].ravel(), nodes[:, :-1].ravel()]
    feet = np.r_[nodes[1:].ravel(), nodes[:, 1:].ravel()]
    with pytest.raises(InvalidInput, match="lattice"):
        from_columns(tops, feet, side_channels=feet - tops == 1).network.derive(
            "upstream_sum", np.ones(len(tops))
        )


def test_tributaries_that_join_part_way_are_measured_from_there():
    main = [(0, 4000), (0, 0)]
    linked = from_lines([main, [(500, 3000), (0, 3000)], [(-500, 1000), (0, 1000)]])
    network = linked.network
    assert faults_of(linked) == {"part_way": [1, 2]}
    assert_allclose(network.to_outlet_km, [2, 3.25, 1.25])
    assert network.strahler.tolist() == [2, 1, 1]
    dam = Barriers(np.array([0], np.int32), np.array([0.4]), np.array([0.5]))
    assert dam.count_below(network).tolist() == [0, 1, 0]


def test_subcatchments_are_connected_and_share_the_surveys():
    river = twins.random_river(1, size=400, basins=1, side_channels=30)
    network = from_columns(river.tops, river.feet, side_channels=river.minor).network
    lowest = network.subcatchments(np.ones(len(river)), 10)
    for row, foot in enumerate(lowest):
        assert row == foot or lowest[network.next_down[row]] == foot
    assert np.unique(lowest, return_counts=True)[1].min() >= 21
    assert len(set(lowest)) >= 5


def test_links_in_a_circle_are_never_walked():
    with pytest.raises(InvalidInput, match="circle"):
        RiverNetwork(np.array([1, 0]), np.ones(2))
