import numpy as np
import pyarrow as pa
import pyproj
import pytest
import shapely
from numpy.testing import assert_allclose

from elver.gis.geometry import plain_lines
from elver.river.geometry.lines import plain_part, shapely_part
from elver.river.snapping import Note, snap

from . import twins
from .helpers import from_lines, index_of
from .test_linking import FORK


@pytest.mark.parametrize("seed", range(4))
def test_points_go_where_shapely_puts_them(seed):
    random = np.random.default_rng(seed)
    lines = twins.random_river(seed, size=300, basins=1).lines(random)
    near = shapely.line_interpolate_point(
        random.choice(lines, 400), random.random(400), normalized=True
    )
    points = shapely.get_coordinates(near) + random.normal(0, 150, (400, 2))
    drawn = shapely.reverse(lines) if seed % 2 else lines
    snapped = snap(from_lines(drawn).network, index_of(drawn), points, 200)

    distances = shapely.distance(shapely.points(points)[:, None], lines)
    assert_allclose(snapped.metres, distances.min(axis=1), atol=0.011)
    placed = snapped.rows >= 0
    assert (placed == (distances.min(axis=1) <= 200)).all()
    assert_allclose(distances[placed, snapped.rows[placed]], snapped.metres[placed], atol=1e-6)
    along = shapely.line_locate_point(lines[snapped.rows], shapely.points(points), normalized=True)
    assert_allclose(snapped.places[placed], along[placed], atol=1e-9)


def test_doubtful_points_have_a_rule_and_a_note():
    points = np.array([(0, 2000), (2, 2100), (30, 500), (5000, 500), (np.nan, 1)])
    network = from_lines(FORK).network
    snapped = snap(network, index_of(FORK), points, 200)
    assert snapped.rows.tolist() == [2, 1, 4, -1, -1]
    assert snapped.notes.tolist() == [
        Note.CONFLUENCE,
        Note.TWO_RIVERS,
        Note.CLEAR,
        Note.TOO_FAR,
        Note.NO_COORDINATES,
    ]
    assert snapped.rivals[1] == 0
    assert_allclose(network.to_outlet_km_from(snapped.rows, snapped.places)[[0, 2]], [2, 0.5])


@pytest.mark.parametrize(
    "crs", ["EPSG:4326", "EPSG:3857", "EPSG:2263", "EPSG:5070", "ESRI:54008", "EPSG:4807"]
)
def test_lengths_and_distances_are_on_the_ground_in_any_coordinate_system(crs):
    random = np.random.default_rng(0)
    starts = random.uniform((-78, 38), (-70, 46), (200, 1, 2))
    degrees = starts + random.normal(0, 0.01, (200, 6, 2)).cumsum(axis=1)
    source = pyproj.crs.GeographicCRS(datum=pyproj.CRS(crs).datum)
    project = pyproj.Transformer.from_crs(source, crs, always_xy=True).transform
    geod = pyproj.CRS(crs).get_geod()
    index = index_of(shapely.linestrings(np.stack(project(*degrees.T), -1).swapaxes(0, 1)), crs)
    assert_allclose(index.lines.metres, [geod.line_length(*line.T) for line in degrees], rtol=1e-5)

    points = degrees[:, 2] + random.normal(0, 0.001, (200, 2))
    nearby = index.nearest(np.column_stack(project(*points.T)), 1)
    for point, row, metres in list(
        zip(points, nearby.rows[:, 0], nearby.metres[:, 0], strict=True)
    )[:20]:
        dense = shapely.get_coordinates(shapely.segmentize(shapely.linestrings(degrees[row]), 1e-5))
        least = geod.inv(*np.broadcast_to(point, dense.shape).T, *dense.T)[2].min()
        assert metres == pytest.approx(least, abs=0.6)


def test_a_line_across_the_180th_meridian_is_short():
    lines = index_of([[(179.99, -17), (-179.99, -17)]], "EPSG:4326").lines
    assert lines.metres[0] == pytest.approx(2130, abs=1)


def test_points_along_lines_are_shapelys():
    random = np.random.default_rng(0)
    shapes = shapely.linestrings(random.uniform(0, 900, (30, 5, 2)))
    rows, shares = np.sort(random.integers(30, size=200)), random.random(200)
    expected = shapely.line_interpolate_point(shapes[rows], shares, normalized=True)
    assert_allclose(
        index_of(shapes).lines.points_at(rows, shares), shapely.get_coordinates(expected)
    )


@pytest.mark.parametrize("flavor", ["iso", "extended"])
@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("multiple", [False, True])
def test_the_quick_reading_of_wkb_is_shapelys(flavor, dimensions, multiple):
    random = np.random.default_rng(0)
    shapes = np.array(
        [shapely.linestrings(random.random((size, dimensions))) for size in (2, 7, 3)]
    )
    shapes = shapely.multilinestrings(shapes[:, None]) if multiple else shapes

    def quick(shapes):
        plain = plain_lines(pa.array([None, *shapely.to_wkb(shapes, flavor=flavor)])[1:])
        return plain and plain_part(*plain)

    np.testing.assert_equal(quick(shapes), shapely_part(shapes))
    assert quick([*shapes, shapely.multilinestrings(shapely.get_parts(shapes))]) is None


@pytest.mark.parametrize("metres", [30, 600, 3_000, 100_000])
def test_the_nearest_lines_are_found_at_any_distance(metres):
    random = np.random.default_rng(0)
    starts = random.uniform(0, 10 * metres, (60, 1, 2))
    lines = shapely.linestrings(starts + random.normal(0, metres, (60, 3, 2)))
    points = random.uniform(0, 10 * metres, (50, 2))
    distances = np.sort(shapely.distance(shapely.points(points)[:, None], lines))[:, :4]
    for within in (np.inf, metres):
        found = index_of(lines).nearest(points, 4, within)
        assert_allclose(found.metres, np.where(distances <= within, distances, np.inf))
