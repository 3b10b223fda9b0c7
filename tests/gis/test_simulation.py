import numpy as np
import pytest
import shapely

from elver.simulation.river import simulate_network, simulate_surveys, true_probability


@pytest.fixture(scope="module")
def network():
    return simulate_network()


def test_lines_join_into_one_river(network):
    lines = shapely.from_wkb(network["geom"].to_numpy())
    below = network["downstream"].to_numpy() - network["segment"][0].as_py()
    inland = below >= 0
    assert len(lines) > 2000 and (~inland).sum() == 1
    ends, starts = shapely.get_point(lines[inland], -1), shapely.get_point(lines[below[inland]], 0)
    assert shapely.equals(ends, starts).all()
    to_sea = network["distance_to_sea"].to_numpy()
    assert (to_sea[inland] > to_sea[below[inland]]).all()


def test_surveys_follow_the_true_response(network):
    surveys = simulate_surveys(network, 40_000)
    visited = network.take(surveys["segment"].to_numpy() - network["segment"][0].as_py())
    truth = true_probability(visited.append_column("method", surveys["method"]))
    bins = np.digitize(truth, [0.1, 0.3, 0.5, 0.7])
    seen, due = (np.bincount(bins, x) / np.bincount(bins) for x in (surveys["present"], truth))
    np.testing.assert_allclose(seen, due, atol=0.02)
