import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from elver.engine.errors import InvalidInput
from elver.gis.ids import keys
from elver.gis.records import FileRecord
from elver.gis.tables import open_table, read_table
from elver.networks.options import RiverFlags
from elver.networks.reading.river import read_river
from elver.surveys.join import are_links, link_columns


def linked(own, downstream):
    with open_table(pa.table({"own": own, "down": downstream})) as source:
        return read_river(
            source, FileRecord(), RiverFlags(topology="own,down"), measured=False
        ).network


def random_rivers(random, count, outlets):
    """Shuffled segments, with at most two joining at a confluence."""
    below, free = np.full(count, -1), []
    for row in range(count):
        if row >= outlets:
            below[row] = free.pop(random.integers(len(free)))
        free += [row, row]
    order = random.permutation(count)
    return pa.array(order + 1), pa.array(below[order] + 1)


def check_connected(own, downstream, lowest):
    """Every row drains to its own sub-catchment, except the one that names it."""
    network = linked(own, downstream)
    below = network.next_down[network.same_as]
    inner = lowest != network.same_as
    assert (below[inner] >= 0).all() and (lowest[below[inner]] == lowest[inner]).all()
    assert (lowest[lowest] == lowest).all()


@given(st.integers(0, 1000), st.integers(1, 300), st.integers(1, 20), st.integers(1, 30))
def test_pieces_are_connected_and_bounded(seed, count, outlets, pieces):
    assume(count > outlets)
    random = np.random.default_rng(seed)
    own, downstream = random_rivers(random, count, outlets)
    surveys = random.integers(3, size=count)
    lowest = linked(own, downstream).subcatchments(surveys, pieces)
    check_connected(own, downstream, lowest)
    share = max(surveys.sum() / pieces, 1)
    sizes = np.bincount(lowest, surveys)
    assert sizes.max() < 2.5 * share + 2
    cut_inside_a_basin = np.unique(lowest[linked(own, downstream).next_down[lowest] >= 0])
    assert (sizes[cut_inside_a_basin] >= share).all()


def test_a_long_river_is_cut_evenly():
    ids = np.arange(200_000)
    lowest = linked(ids, ids - 1).subcatchments(np.ones(len(ids), int), 10)
    assert np.unique(lowest, return_counts=True)[1].tolist() == [20_000] * 10


def test_braids_outlets_and_links_that_leave_the_file():
    own = pa.array(["a", "b", "b", "c", "d", "e", "f", None])
    downstream = pa.array(["b", "c", "d", "d", "d", "elsewhere", None, "a"])
    assert linked(own, downstream).subcatchments(np.ones(8, int), 1).tolist() == [4] * 5 + [5, 6, 4]


def test_a_river_that_is_one_circle_is_refused():
    ids = np.arange(1000)
    with pytest.raises(InvalidInput, match="circle, through 1,000"):
        linked(ids, (ids + 1) % 1000)


@pytest.mark.parametrize(
    "name, links",
    [
        ("new_hope.gpkg", ("Hydroseq", "DnHydroseq")),
        ("new_hope.gpkg", ("FromNode", "ToNode")),
        ("coastal_example.gpkg", ("Hydroseq", "DnHydroseq")),
        ("high_resolution.csv", ("Hydroseq", "DnHydroseq")),
    ],
)
def test_nhdplus_is_cut_into_connected_pieces(shared, name, links):
    table = read_table(shared / "data/nhdplus" / name)
    own, downstream = (table[link].combine_chunks() for link in links)
    lowest = linked(own, downstream).subcatchments(np.ones(len(own), int), 10)
    check_connected(own, downstream, lowest)
    assert np.bincount(lowest).max() < len(own) / 4
    assert are_links(own, downstream)


@pytest.mark.parametrize("highest", [200, 500, 600, 1000])
def test_a_measurement_in_the_range_of_the_ids_is_no_link(highest):
    random = np.random.default_rng(highest)
    own = pa.array(np.arange(500))
    assert not any(are_links(own, pa.array(random.integers(highest, size=500))) for _ in range(50))


def test_ids_keep_their_zeros_only_against_text():
    ids = pa.array(["007", "7.0", " 1e+05", "1E5", "NA", "15000500004793", "7.5"])
    expected = ["7", "100000", "1e5", None, "15000500004793", "7.5"]
    assert keys(ids, pa.string()).to_pylist() == ["007", *expected]
    assert keys(ids, pa.int64()).to_pylist() == ["7", *expected]
    numbers = pa.array([7, 15000500004793.0, 7.5, np.nan, None])
    assert keys(numbers, pa.string()).to_pylist() == ["7", "15000500004793", "7.5", None, None]


def test_nhdplus_links_are_told_from_its_measurements(shared):
    with open_table(shared / "data/nhdplus/new_hope.gpkg") as network:
        links = link_columns(network, network.schema.names[1:-1])
    assert {"FromNode", "ToNode", "Hydroseq", "DnHydroseq", "LevelPathI"} <= set(links)
    assert not {"StreamOrde", "FCODE", "LENGTHKM", "Divergence", "TotDASqKM"} & set(links)
