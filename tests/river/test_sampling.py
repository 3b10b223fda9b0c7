import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose

from elver import workflows
from elver.engine.errors import InvalidInput

CRS = "EPSG:32760"
WEST, NORTH = 500_000, 5_001_000


@pytest.fixture(scope="module")
def lines():
    """One wandering river, part of which is off the grids."""
    points = np.random.default_rng(0).uniform(-200, 1200, (61, 2)) * (1, -1) + (WEST, NORTH)
    shapes = [shapely.linestrings(points[start : start + 3]) for start in range(0, 60, 2)]
    links = {"reach": range(1, 31), "to": range(2, 32)}
    return gpd.GeoDataFrame(links, geometry=shapes, crs=CRS)


def sample(lines, given):
    return workflows.network(lines, topology="reach,to", sample={"value": given})["value"]


def grid(path, *bands, crs=CRS, corner=(WEST, NORTH), cell=100, **profile):
    transform = rasterio.Affine(cell, 0, corner[0], 0, -cell, corner[1])
    shape = {"height": 10, "width": 10, "count": len(bands), "dtype": bands[0].dtype}
    with rasterio.open(path, "w", crs=crs, transform=transform, **shape, **profile) as file:
        file.write(np.stack(bands))
    return path


def cells(values):
    row, column = np.divmod(np.arange(100), 10)
    west, north = WEST + 100 * column, NORTH - 100 * row
    boxes = shapely.box(west, north - 100, west + 100, north)
    return gpd.GeoDataFrame({"value": values.ravel()}, geometry=boxes, crs=CRS)


def lengths_in(lines, values):
    shapes = lines.geometry.to_numpy()[:, None]
    return shapely.length(shapely.intersection(shapes, cells(values).geometry.to_numpy()))


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326", "EPSG:3857"])
def test_the_mean_along_a_line_is_exact_from_a_grid_and_from_polygons(lines, tmp_path, crs):
    values = np.random.default_rng(1).normal(12, 3, (10, 10))
    values[2:5, 3:6], values[7] = -1, -9999
    known = values.ravel() > 0
    weights = lengths_in(lines, values) * known
    with np.errstate(invalid="ignore"):
        expected = weights @ values.ravel() / weights.sum(axis=1)
    from_grid = sample(lines.to_crs(crs), grid(tmp_path / "a.tif", values, nodata=-1))
    assert_allclose(from_grid, expected, rtol=1e-4)
    assert_allclose(sample(lines, cells(values)[known].to_crs(crs)), expected, rtol=1e-4)


def test_whole_numbers_with_few_values_are_classes_unless_told_otherwise(lines, tmp_path):
    codes = np.random.default_rng(2).choice([11, 42, 90], (10, 10)).astype(np.uint8)
    by_class = lengths_in(lines, codes) @ (codes.reshape(-1, 1) == (11, 42, 90))
    expected = np.where(by_class.any(axis=1), np.array([11, 42, 90])[by_class.argmax(1)], np.nan)
    path = grid(tmp_path / "cover.tif", codes)
    assert_allclose(sample(lines, path), expected)
    assert_allclose(sample(lines, cells(codes)), expected)
    words = sample(lines, cells(np.char.add("class ", codes.astype(str))))
    assert words.dropna().tolist() == [f"class {code:.0f}" for code in expected[expected > 0]]
    assert sample(lines, f"{path}:mean").nunique() > 20
    heights = np.arange(100, dtype=np.int16).reshape(10, 10)
    assert (sample(lines, grid(tmp_path / "dem.tif", heights)) % 1 > 0).any()


def test_a_band_is_chosen_by_number_and_asked_for(lines, tmp_path):
    path = grid(tmp_path / "two.tif", np.ones((10, 10)), np.full((10, 10), 18.3))
    assert set(sample(lines, f"{path}:2").dropna()) == {18.3}
    with pytest.raises(InvalidInput, match="band1"):
        sample(lines, path)


def test_a_grid_that_is_elsewhere_is_refused(lines, tmp_path):
    path = grid(tmp_path / "far.tif", np.ones((10, 10)), crs="EPSG:4326", corner=(5, 50), cell=0.1)
    with pytest.raises(InvalidInput, match="no value on any line"):
        sample(lines, path)
