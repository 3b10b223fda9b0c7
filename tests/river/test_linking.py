import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

from elver.engine.errors import InvalidInput

from . import twins
from .helpers import faults_of, from_columns, from_lines, links_of

# Two sources, their confluence, a tributary further down, and the last line.
FORK = [
    [(-900, 3000), (0, 2000)],
    [(900, 3000), (0, 2000)],
    [(0, 2000), (0, 1000)],
    [(900, 1900), (0, 1000)],
    [(0, 1000), (0, 0)],
]
NEXT_DOWN = [2, 2, 4, 4, -1]


def tree(seed):
    river = twins.random_river(seed, size=300, basins=1, side_channels=0)
    river.places *= 10  # its lines cross at random, and no source should come near one
    return river, river.lines(np.random.default_rng(seed))


def with_heights(river, lines):
    points = shapely.get_coordinates(lines).reshape(len(river), 3, 2)
    return shapely.linestrings(np.dstack([points, points[:, :, 1] / 100]))


@pytest.mark.parametrize("seed", range(8))
def test_a_few_reversed_lines_are_turned_and_named(seed):
    river, lines = tree(seed)
    inland = np.flatnonzero(river.feet > 30)
    slips = np.random.default_rng(seed).choice(inland, 12, replace=False)
    lines[slips] = shapely.reverse(lines[slips])
    linked = from_lines(lines)
    assert links_of(linked.network) == river.links()
    assert faults_of(linked) == {"reversed": sorted(slips)}


@pytest.mark.parametrize("seed", range(6))
def test_lines_drawn_at_random_need_heights_or_an_outlet(seed):
    river, lines = tree(seed)
    flipped = np.random.default_rng(seed).random(len(river)) < 0.5

    def mixed(lines):
        return np.where(flipped, shapely.reverse(lines), lines)

    with pytest.raises(InvalidInput, match="outlet="):
        from_lines(mixed(lines))
    by_outlet = from_lines(mixed(lines), outlets=np.flatnonzero(river.feet == 0))
    by_heights = from_lines(mixed(with_heights(river, lines)))
    for linked, evidence in ((by_outlet, "outlet"), (by_heights, "heights")):
        assert links_of(linked.network) == river.links()
        assert (linked.network.drawn_upstream == flipped).all()
        assert linked.direction == evidence


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("miss", [0.001, 0.3, 3])
def test_every_end_may_miss_by_a_little(miss, backwards):
    river, lines = tree(3)
    random = np.random.default_rng(0)
    lines = shapely.transform(lines, lambda xy: xy + random.uniform(-miss, miss, xy.shape))
    linked = from_lines(shapely.reverse(lines) if backwards else lines)
    assert links_of(linked.network) == river.links()
    assert set(faults_of(linked)) == {"near_miss"}


@pytest.mark.parametrize("row", range(4))
def test_any_one_reversed_line_of_a_small_river_is_turned(row):
    lines = [*FORK, [(0, 0), (0, -900)], [(0, -900), (0, -1800)]]
    lines[row] = lines[row][::-1]
    assert from_lines(lines).network.next_down.tolist() == [2, 2, 4, 4, 5, 6, -1]


def test_a_reversed_last_line_is_still_the_mouth():
    assert from_lines([*FORK, [(0, -900), (0, 0)]]).network.next_down.tolist()[4:] == [5, -1]


def test_a_delta_keeps_its_mouths():
    linked = from_lines([*FORK, [(0, 0), (-500, -900)], [(0, 0), (400, -700)]])
    assert linked.network.next_down.tolist() == [2, 2, 4, 4, 5, -1, -1]
    assert faults_of(linked) == {"extra_outlet": [6]}


def test_basins_drawn_in_opposite_ways_and_near_at_their_sources_stay_apart():
    river, lines = tree(0)
    top = shapely.bounds(lines)[:, 3].max()
    mirrored = shapely.transform(lines, lambda xy: xy * (1, -1) + (0, 2 * top + 4))
    network = from_lines([*lines, *mirrored]).network
    assert network.upstream_km[network.outlets] == pytest.approx(shapely.length(lines).sum() / 1000)
    moved = shapely.reverse(shapely.transform(lines, lambda xy: xy + 1e6))
    network = from_lines([*lines, *moved]).network
    assert network.drawn_upstream.tolist() == [False] * len(river) + [True] * len(river)


def test_a_wide_gap_is_reported_and_left():
    linked = from_lines([*FORK[:3], [(900, 1900), (40, 1040)], FORK[4]])
    assert faults_of(linked) == {"gap": [3], "unconnected": [3]}


def test_an_overshoot_joins_the_line_that_it_crosses():
    network = from_lines([*FORK, [(700, 400), (-4, 400)]]).network
    assert network.next_down[5] == 4
    assert network.to_outlet_km[5] == pytest.approx(0.4 + 0.352)


def test_a_small_loop_a_ring_a_repeat_and_an_empty_row_block_nothing():
    back = [(0, 1000), (-200, 1500), (0, 2000)]
    ring = [(0, 1000), (-300, 900), (-300, 700), (0, 1000)]
    linked = from_lines([*FORK, back, ring, FORK[0][::-1], None])
    network = linked.network
    assert faults_of(linked) == {
        "loop": [5, 6],
        "repeated": [7],
        "unconnected": [8],
        "no_length": [8],
    }
    assert network.next_down.tolist()[:7] == [*NEXT_DOWN, 4, 4]
    assert network.upstream_km[4] == pytest.approx(network.length_km[:7].sum())
    assert network.to_outlet_km[7] == network.to_outlet_km[0]


def test_parts_in_any_order_are_one_line():
    halves = shapely.MultiLineString([[(0, 1500), (0, 1000)], [(0, 2000), (0, 1500)]])
    broken = shapely.MultiLineString([[(0, 1000), (0, 600)], [(0, 500), (0, 0)]])
    linked = from_lines([*FORK[:2], halves, FORK[3], broken])
    assert linked.network.next_down.tolist() == NEXT_DOWN
    assert_allclose(linked.network.length_km[[2, 4]], [1, 0.9])
    assert faults_of(linked) == {"in_parts": [4]}


def test_an_outlet_in_mid_river_is_refused():
    with pytest.raises(InvalidInput, match="both ends"):
        from_lines(FORK, outlets=[2])


def test_a_loop_in_the_columns_is_opened_and_named():
    linked = from_columns("abcdefgh", [*"ccee", None, *"ghg"])
    assert faults_of(linked) == {"loop": [7]}
    assert linked.network.upstream_km.tolist() == [1, 1, 3, 1, 5, 1, 2, 3]


@pytest.mark.parametrize(
    ("own", "downstream", "message"),
    [
        ("abcde", "vwxyz", "Only 0 of 5 links"),
        ("abcde", "abcde", "Only 0 of 5 links"),
        ("cceez", "abcde", "swapped"),
        ("abcde", "bcdea", "circle"),
    ],
)
def test_links_that_cannot_be_right_are_refused(own, downstream, message):
    with pytest.raises(InvalidInput, match=message):
        from_columns(own, downstream)


def test_links_that_the_lines_contradict_are_refused():
    river, lines = tree(0)
    with pytest.raises(InvalidInput, match="nowhere near"):
        from_columns(river.tops, river.feet, geometries=lines[::-1])


def test_columns_tell_which_way_each_line_is_drawn_and_where_it_joins():
    lines = [line[::-1] for line in FORK] + [[(0, 250), (700, 250)]]
    lines[1] = FORK[1]
    linked = from_columns("abcdef", [*"ccee", None, "e"], geometries=lines)
    assert linked.network.drawn_upstream.tolist() == [True, False, True, True, True, True]
    assert_allclose(linked.network.joins_at, [0, 0, 0, 0, 0, 0.75])
    assert faults_of(linked) == {"part_way": [5], "reversed": [1]}


def test_a_segment_listed_twice_is_a_divergence_and_counts_once():
    same_as = np.array([0, 1, 1, 3, 4, 5], np.int32)
    network = from_columns("abbcde", [*"bcdee", None], same_as=same_as).network
    assert network.upstream_km.tolist() == [1, 2, 2, 3, 3, 5]
    assert network.next_down[1] == 3
