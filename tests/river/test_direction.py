"""Lines that are drawn rightly stay as they are, however their rivers touch."""

from itertools import pairwise

import numpy as np
import pytest
import shapely

from .helpers import faults_of, from_lines


def km(*lines):
    return [[tuple(1000 * np.array(point)) for point in line] for line in lines]


def path(*points):
    return km(*pairwise(points))


STEM = [*path((0, 3), (0, 2), (0, 1), (0, 0)), *km([(1, 1), (0, 1)], [(-1, 2), (0, 2)])]
RIGHTLY_DRAWN = {
    "shared mouth": [*STEM, *path((-1, 0), (0, 0))],
    "long river to a shared mouth": [*STEM, *path((-40, 3), (0, 0))],
    "long river that meets it head-on": [*STEM, *path((5, -40), (0, 0))],
    "shared source": [*STEM, *path((0, 3), (0, 4), (0, 5)), *path((1, 4), (0, 4))],
    "one line from a shared source": [*STEM, *path((0, 3), (0, 4))],
    "no tributaries": [*path((0, 0), (0, 1), (0, 2)), *path((0, 0), (0, -1), (0, -2))],
    "two seas": [*STEM, *path((0, 2), (1.5, 2.5), (3, 2.5), (5, 2.5))],
    "one long arm": [*STEM, *path((0, 2), (40, 3))],
    "two equal arms": [*path((0, 2), (0, 1), (0, 0), (1, 0)), *path((0, 0), (-1, 0))],
}


@pytest.mark.parametrize("name", RIGHTLY_DRAWN)
@pytest.mark.parametrize("order", [1, -1])
def test_rivers_that_touch_are_not_turned(name, order):
    assert not from_lines(RIGHTLY_DRAWN[name][::order]).network.drawn_upstream.any()


@pytest.mark.parametrize("row", [0, 1, 3, 4])
@pytest.mark.parametrize("order", [1, -1])
def test_a_slip_beside_them_is_still_turned(row, order):
    lines = [*STEM, *path((0, 0), (0, -1))]
    lines[row] = lines[row][::-1]
    turned = from_lines(lines[::order]).network.drawn_upstream[::order]
    assert np.flatnonzero(turned).tolist() == [row]


def test_no_line_is_turned_to_run_uphill():
    # Too few lines slope for the basin's heights to count, and the side line looks like a slip.
    lines = [[(*point, 50) for point in line] for line in STEM]
    for height, turned in ((40, []), (50, [3])):
        lines[3] = [(0, 1000, 50), (1000, 1500, height)]
        assert np.flatnonzero(from_lines(lines).network.drawn_upstream).tolist() == turned


def forest(random):
    """Basins along a coast, drawn downstream. Many share a mouth or a source with another."""
    places, lines, mouths, sources = [], [], [], []

    def node(x, y):
        places.append((x, y, y / 100))
        return len(places) - 1

    for basin in range(random.integers(2, 9)):
        shares = mouths and random.random() < 0.4
        mouth = random.choice(mouths) if shares else node(3e5 * basin, 0)
        tops, feet = [], [mouth]
        for _ in range(random.choice([1, 2, 3, 5, 12, 40])):
            foot = random.choice(tops[-5:]) if tops else mouth
            step = random.uniform((-4e4, 1e4), (4e4, 5e4))
            tops.append(node(*(places[foot][:2] + step)))
            feet.append(foot)
            lines.append([tops[-1], foot])
        # One line from another river's source to a third's mouth is just how a slip looks.
        if shares and len(tops) == 1:
            continue
        if sources and random.random() < 0.6:
            source = random.choice(sources)
            x, y, height = places[source]
            places[source] = x, y, max(height, places[tops.pop()][2])
            lines[-1][0] = source
        if len(feet) > 2:
            mouths.append(mouth)
        sources += [top for top in tops if top not in feet]
    return np.array(places)[random.permutation(lines)]


@pytest.mark.parametrize("dimensions", [2, 3])
def test_no_line_of_a_random_forest_of_basins_is_turned(dimensions):
    touching = 0
    for seed in range(150):
        ends = forest(np.random.default_rng(seed))
        linked = from_lines(shapely.linestrings(ends[:, :, :dimensions]))
        assert not linked.network.drawn_upstream.any(), seed
        assert len(linked.network.outlets) == np.count_nonzero(ends[:, 1, 1] == 0), seed
        assert "reversed" not in faults_of(linked)
        touching += len(np.unique(ends[:, 0], axis=0)) < len(ends)
    assert touching > 100
