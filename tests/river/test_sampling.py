import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose
from scipy.io import netcdf_file

from elver import workflows
from elver.engine.errors import InvalidInput
from elver.gis.formats.raster_cells import Cells
from elver.gis.formats.rasters import open_bands

CRS = "EPSG:32760"
WEST, NORTH = 500_000, 5_001_000


@pytest.fixture(scope="module")
def lines():
    """One wandering river, part of which is off the grids."""
    points = np.random.default_rng(0).uniform(-200, 1200, (61, 2)) * (1, -1) + (WEST, NORTH)
    shapes = [shapely.linestrings(points[start : start + 3]) for start in range(0, 60, 2)]
    links = {"reach": range(1, 31), "to": range(2, 32)}
    return gpd.GeoDataFrame(links, geometry=shapes, crs=CRS)


def sample(lines, given, name="value", **flags):
    return workflows.network(lines, topology="reach,to", sample={name: given}, **flags)[name]


def grid(path, *bands, crs=CRS, corner=(WEST, NORTH), cell=100, colours=None, **profile):
    transform = rasterio.Affine(cell, 0, corner[0], 0, -cell, corner[1])
    height, width = bands[0].shape
    shape = {"height": height, "width": width, "count": len(bands), "dtype": bands[0].dtype}
    with rasterio.open(path, "w", crs=crs, transform=transform, **shape, **profile) as file:
        file.write(np.stack(bands))
        if colours:
            file.write_colormap(1, colours)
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


def test_a_line_gets_the_class_that_has_most_of_its_length(lines, tmp_path):
    codes = np.random.default_rng(2).choice([11, 42, 90], (10, 10)).astype(np.uint8)
    by_class = lengths_in(lines, codes) @ (codes.reshape(-1, 1) == (11, 42, 90))
    expected = np.where(by_class.any(axis=1), np.array([11, 42, 90])[by_class.argmax(1)], np.nan)
    path = grid(tmp_path / "cover.tif", codes)
    assert_allclose(sample(lines, f"{path}:class"), expected)
    assert_allclose(sample(lines, (cells(codes), "class")), expected)
    words = sample(lines, cells(np.char.add("class ", codes.astype(str))))
    assert words.dropna().tolist() == [f"class {code:.0f}" for code in expected[expected > 0]]
    assert sample(lines, f"{path}:mean").nunique() > 20
    heights = np.arange(100, dtype=np.int16).reshape(10, 10)
    assert (sample(lines, grid(tmp_path / "many.tif", heights)) % 1 > 0).any()


def drawn(values, dtype=np.uint8, shape=(10, 10), patch=1):
    picked = np.random.default_rng(3).choice(values, shape)
    return np.kron(picked, np.ones((patch, patch))).astype(dtype)


LEGEND = {10: (0, 100, 0), 20: (255, 187, 34), 30: (0, 0, 200), 40: (240, 150, 255)}
RAMP = {value: (min(2 * value, 255), 0, 0) for value in range(256)}
DERIVED = {"derive": {"f": "upstream_mean:value"}}


@pytest.mark.parametrize(
    "values, name, profile, meant",
    [
        (drawn(range(10, 19), np.int16), "airTemp", {}, "mean"),
        (drawn(range(-3, 5), np.int16), "value", {}, "mean"),
        (drawn(range(101)), "value", {"colours": RAMP}, "mean"),
        (drawn([10, 20, 60]), "impervious", {"colours": RAMP}, "mean"),
        (drawn([1, 2, 5], np.float32), "land_cover", {}, "class"),
        (drawn(range(111, 523, 10), np.int16), "code_18", {}, "class"),
        (drawn([*LEGEND]), "value", {"colours": LEGEND}, "class"),
        (drawn([11, 21, 41, 82, -2], np.int16), "landcover", {}, "class"),
        (drawn([11, 21, 42, 81, 90], shape=(25, 25), patch=4), "value", {"cell": 10}, "class"),
    ],
)
def test_evidence_tells_measurements_from_classes(lines, tmp_path, values, name, profile, meant):
    path = grid(tmp_path / "a.tif", values, **profile)
    assert_allclose(sample(lines, path, name), sample(lines, f"{path}:{meant}", name))


@pytest.mark.parametrize(
    "values, profile, flags",
    [
        (drawn(range(10, 19), np.int16), {}, {}),
        (drawn([1, 2, 5], np.float32), {}, {}),
        (drawn([10, 20, 60]), {"colours": RAMP}, {}),
        (drawn(range(1, 45), shape=(25, 25), patch=4), {"cell": 10}, {}),
        (drawn([*LEGEND]), {}, DERIVED),
        (drawn([*LEGEND]), {"colours": LEGEND}, DERIVED),
    ],
)
def test_numbers_that_may_be_classes_are_asked_about(lines, tmp_path, values, profile, flags):
    path = grid(tmp_path / "a.tif", values, **profile)
    for layer in [path] if profile else [path, cells(values)]:
        with pytest.raises(InvalidInput, match=r":mean.*:class"):
            sample(lines, layer, **flags)
    assert (sample(lines, f"{path}:mean", **flags) % 1 > 0).any()


def test_a_smooth_surface_in_whole_numbers_and_a_mask_are_averaged_unasked(lines, tmp_path):
    heights = (np.add.outer(np.arange(100), np.arange(100)) // 5).astype(np.int16)
    assert (sample(lines, grid(tmp_path / "a.tif", heights, cell=10)) % 1 > 0).any()
    assert (sample(lines, grid(tmp_path / "b.tif", drawn([0, 1])), **DERIVED) % 1 > 0).any()


@pytest.mark.parametrize("code", [127, 250, 255, -999, 32767, -32767])
def test_a_code_for_no_data_is_never_averaged_in_unasked(lines, tmp_path, code):
    values = drawn([10, 20, 60, 90, code], np.int16)
    path = grid(tmp_path / "a.tif", values)
    expected = sample(lines, grid(tmp_path / "tagged.tif", values, nodata=code), "percent")
    for layer in (path, cells(values)):
        with pytest.raises(InvalidInput, match=f":nodata={code}"):
            sample(lines, (layer, "mean"))
        assert_allclose(sample(lines, (layer, "mean", f"nodata={code}")), expected)
    assert not sample(lines, f"{path}:1:mean:nodata=none").equals(expected)
    with pytest.raises(InvalidInput, match="write numbers"):
        sample(lines, f"{path}:nodata=blank")


def in_degrees(*longitudes):
    shapes = [shapely.linestrings([(x, 51.5) for x in line]) for line in longitudes]
    links = {"reach": range(1, len(shapes) + 1), "to": range(2, len(shapes) + 2)}
    return gpd.GeoDataFrame(links, geometry=shapes, crs=4326)


@pytest.mark.parametrize("west, width", [(0, 360), (-180, 360), (-180, 361), (20, 360)])
def test_a_grid_in_degrees_goes_round_the_world(tmp_path, west, width):
    values = np.tile((west + np.arange(width)) % 360 + 0.5, (2, 1))
    path = grid(tmp_path / "a.tif", values, crs=4326, corner=(west, 52), cell=1)
    lines = in_degrees((-0.6, -0.2), (-0.2, 0.3), (0.3, -0.2), (179.5, -179.5), (-179.7, -179.2))
    assert_allclose(sample(lines, path), [359.5, 144.1, 144.1, 180, 180.5], rtol=1e-6)
    with open_bands([path], {}) as bands:
        world = Cells(bands)
        under = world.holding(np.array([[-0.5, 51.5], [0.5, 51.5], [200.5, 51.5], [np.nan, 0]]))
        assert world.read(under)["a"].to_pylist() == [359.5, 0.5, 200.5, None]


def climate(path, *names, steps=1):
    """Packed, from south to north and from 0 to 360 degrees, with no coordinate system."""
    axes = {"time": range(steps), "lat": [50.5, 51.5, 52.5], "lon": np.arange(360) + 0.5}
    units = "days since 2000-01-01", "degrees_north", "degrees_east"
    with netcdf_file(path, "w") as file:
        file.Conventions = "CF-1.7"
        for (axis, values), unit in zip(axes.items(), units, strict=True):
            file.createDimension(axis, len(values))
            variable = file.createVariable(axis, "d", (axis,))
            variable[:], variable.units = values, unit
        file.createDimension("ends", 2)
        file.createVariable("lat_ends", "d", ("lat", "ends"))[:] = [[50, 51], [51, 52], [52, 53]]
        for number, name in enumerate(names):
            variable = file.createVariable(name, "h", tuple(axes))
            variable[:] = np.add.outer(10 * np.arange(steps), [[0], [115], [0]]) + 100 * number
            variable.scale_factor = np.float64(0.1)
    return path


def test_netcdf_is_read_by_variable_and_step(tmp_path):
    lines = in_degrees((-0.2, 0.3), (0.3, 0.5)).to_crs(27700)
    one, two = climate(tmp_path / "a.nc", "tas"), climate(tmp_path / "b.nc", "tas", "pr")
    months = climate(tmp_path / "c.nc", "tas", steps=12)
    given = {one: 11.5, f"{one}:tas": 11.5, f"{two}:pr": 21.5, f"{months}:tas_3": 13.5}
    assert {layer: sample(lines, layer)[0] for layer in given} == given
    for path, choices in ((two, "'tas', 'pr'"), (months, "'tas_1', 'tas_2'")):
        with pytest.raises(InvalidInput, match=choices):
            sample(lines, path)


def test_a_band_is_chosen_by_number_and_asked_for(lines, tmp_path):
    path = grid(tmp_path / "two.tif", np.ones((10, 10)), np.full((10, 10), 18.3))
    assert set(sample(lines, f"{path}:2").dropna()) == {18.3}
    with pytest.raises(InvalidInput, match="band1"):
        sample(lines, path)


def test_a_grid_that_is_elsewhere_is_refused(lines, tmp_path):
    path = grid(tmp_path / "far.tif", np.ones((10, 10)), crs="EPSG:4326", corner=(5, 50), cell=0.1)
    with pytest.raises(InvalidInput, match="no value on any line"):
        sample(lines, path)
