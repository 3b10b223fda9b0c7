"""Each segment's land, and what is sampled over it."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyflwdir
import pyproj
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose
from scipy import ndimage

from elver import workflows
from elver.client import connect
from elver.engine.errors import InvalidInput
from elver.gis.tables import read_record
from elver.river import drainage

from . import twins
from .lands import CELL, CRS, FLOOR, ROWS, SOUTH, WEST, cover, places, stream, valley, warped, write

FOREST = np.array([0.5, 0.25 + 0.11 / 2.02, 0.22 / 2.02])
DERIVE = {"USNative": "upstream_mean:forest"}


@pytest.fixture
def dem(tmp_path):
    return write(tmp_path / "dem.tif", valley())


@pytest.fixture
def forest(tmp_path):
    return {"forest": f"{write(tmp_path / 'cover.tif', cover(), CELL / 2)}:share=41,42"}


def faults(rivers):
    return {found["fault"]: found["count"] for found in read_record(rivers)["check"]["faults"]}


def test_a_valley_has_the_areas_slopes_and_shares_of_its_geometry(dem, forest, tmp_path):
    grids = forest | {
        "north": write(tmp_path / "y.tif", places()[1]),
        "kind": tmp_path / "cover.tif",
    }
    grids["bank"] = forest["forest"] + ":line"
    rivers = workflows.network(stream(), dem=dem, sample=grids, derive=DERIVE)
    assert_allclose(rivers.local_area, 2.02, 1e-4)
    assert_allclose(rivers.upstream_area, [2.02, 4.04, 6.06], 1e-4)
    assert_allclose(rivers.elevation, [430, 420, 410], 1e-4)
    assert_allclose(rivers.slope[1:], 0.01, 0.01)
    assert_allclose(rivers.land_slope, 0.2, 0.03)
    assert_allclose(rivers.forest, FOREST, 1e-4)
    assert_allclose(rivers.USNative, np.cumsum(FOREST) / [1, 2, 3], 1e-4)
    assert_allclose(rivers.north, [3_000, 2_000, 1_000], 1e-4)
    assert rivers.kind.tolist()[1:] == [81, 81] and rivers.bank[2] == 1
    assert not faults(rivers)


@pytest.mark.parametrize("offset", [-30, 100, 200])
def test_a_line_beside_the_valley_still_has_its_water(dem, offset):
    rivers = workflows.network(stream(offset), dem=dem)
    assert_allclose(rivers.upstream_area[:2], [2.02, 4.04], atol=0.04)  # a row of cells
    assert 5.6 < rivers.upstream_area[2] < 6.07  # nothing is taken from below the mouth


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32632"])
def test_areas_and_shares_are_true_in_any_coordinate_system(dem, forest, tmp_path, crs):
    layer = {"forest": f"{warped(tmp_path / 'cover.tif', 'EPSG:4326')}:share=41,42"}
    rivers = workflows.network(
        stream().to_crs(3035), dem=warped(dem, crs, "bilinear"), sample=layer
    )
    assert_allclose(rivers.local_area, 2.02, 0.05)
    assert_allclose(rivers.forest, FOREST, atol=0.02)


@pytest.mark.parametrize(
    ("per_metre", "dtype", "saved", "ending"),
    [
        (1 / 0.3048, "float32", {"unit": "ft"}, ""),
        (1 / 0.3048, "float32", {}, ":ft"),
        (10, "int16", {"scale": 0.1}, ""),
        (100, "int32", {}, ":cm"),
    ],
)
def test_heights_are_read_in_their_unit(tmp_path, per_metre, dtype, saved, ending):
    dem = write(tmp_path / "dem.tif", (valley() * per_metre).round(3).astype(dtype), **saved)
    rivers = workflows.network(stream(), dem=f"{dem}{ending}")
    assert_allclose(rivers.elevation, [430, 420, 410], 1e-3)
    assert_allclose(rivers.local_area, 2.02, 0.03)


@pytest.mark.parametrize("crs", ["EPSG:2264", "EPSG:32119+6360"])
def test_heights_are_in_the_feet_of_their_coordinate_system(tmp_path, crs):
    dem = write(tmp_path / "dem.tif", valley(), crs=crs)
    rivers = workflows.network(stream().set_crs(crs, allow_override=True), dem=dem)
    assert_allclose(rivers.elevation, np.multiply([430, 420, 410], 0.3048), 1e-4)
    boxes = rivers.buffer(1_010, cap_style="flat").to_crs(4326)
    areas = [abs(pyproj.Geod(ellps="GRS80").geometry_area_perimeter(box)[0]) for box in boxes]
    assert_allclose(rivers.local_area * 1e6, areas, 1e-4)


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326"])
def test_a_layer_from_0_to_360_degrees_covers_the_west(tmp_path, crs):
    dem = write(tmp_path / "dem.tif", valley(), corner=(-WEST, SOUTH + ROWS * CELL))
    longitudes = np.tile(np.arange(360) + 0.5, (180, 1))
    layer = {"lon": write(tmp_path / "lon.tif", longitudes, 1, (0, 90), "EPSG:4326")}
    lines = stream().translate(-2 * WEST).to_frame("geometry")
    dem = dem if crs == CRS else warped(dem, crs)
    assert_allclose(workflows.network(lines, dem=dem, sample=layer).lon, 349.5)


def test_a_folder_of_tiles_is_one_grid(dem, forest, tmp_path):
    for name, values, cell in (("heights", valley(), CELL), ("cover", cover(), CELL / 2)):
        for top in range(0, len(values), 90):
            for left in range(0, values.shape[1], 80):
                corner = WEST + left * cell, SOUTH + ROWS * CELL - top * cell
                tile = values[top : top + 91, left : left + 81]
                write(tmp_path / name / f"{top}_{left}.tif", tile, cell, corner)
    whole = workflows.network(stream(), dem=dem, sample=forest)
    tiles = {"forest": f"{tmp_path / 'cover'}:share=41,42"}
    assert workflows.network(stream(), dem=tmp_path / "heights", sample=tiles).equals(whole)


@pytest.mark.parametrize("how", ["edge", "no data", "hole"])
def test_missing_land_gives_missing_values_and_a_fault(forest, tmp_path, how):
    heights, (east, north) = valley(), places()
    if how == "edge":
        heights = heights[:, :100]
    elif how == "no data":
        heights[(east > 2_000) & (abs(north - 2_000) < 400)] = -9999
    else:
        heights[(abs(east - FLOOR) < 900) & (abs(north - 2_000) < 400)] = -9999
    dem = write(tmp_path / "dem.tif", heights)
    rivers = workflows.network(stream(), dem=dem, sample=forest, derive=DERIVE)
    assert list(faults(rivers)) == ["no_data" if how == "hole" else "off_grid"]
    assert rivers.loc[1, ["local_area", "forest", "land_slope"]].isna().all()
    assert rivers.loc[1:, ["upstream_area", "USNative"]].isna().all(axis=None)
    assert rivers.local_area.isna().sum() == (3 if how == "edge" else 1)


def test_a_small_hole_is_still_land(tmp_path):
    heights = valley()
    heights[90:100, 40:50] = np.nan
    rivers = workflows.network(stream(), dem=write(tmp_path / "dem.tif", heights))
    assert_allclose(rivers.local_area, 2.02, 1e-4)


def test_a_layer_that_lacks_much_of_a_catchment_gives_it_no_value(dem, tmp_path):
    layer = {"forest": f"{write(tmp_path / 'cover.tif', cover(1)[:160])}:share=41,42"}
    rivers = workflows.network(stream(), dem=dem, sample=layer)
    assert rivers.forest.isna().tolist() == [False, False, True] and faults(rivers) == {
        "no_data": 1
    }


def test_polygons_give_land_and_shares(forest, tmp_path):
    def box(north, south, west=FLOOR - 1_010, east=FLOOR + 1_010):
        return shapely.box(WEST + west, SOUTH + south, WEST + east, SOUTH + north)

    # Each is a whole watershed, and so holds those above it.
    sheds = [box(3_500, foot) for foot in (500, 2_500, 1_500)]
    sheds = gpd.GeoDataFrame({"reach": ["c", "a", "b"]}, geometry=sheds, crs=CRS).to_crs(4326)
    rocks = [box(4_000, 0, 0, FLOOR - 505), box(4_000, 0, FLOOR - 505, 3_000)]
    rocks = gpd.GeoDataFrame({"rock": ["Lime stone", "granite"]}, geometry=rocks, crs=CRS)
    layers = forest | {"lime": (rocks, "rock", "share=lime stone"), "rock": (rocks, "rock")}
    layers["only_lime"] = rocks[:1], "rock", "share=Lime stone", "nodata=none"
    lines = stream().assign(reach=["a", "b", "c"])
    rivers = workflows.network(lines, id="reach", catchments=sheds, sample=layers)
    assert_allclose(rivers.local_area, 2.02, 1e-4)
    assert_allclose(rivers.forest, FOREST, atol=0.002)
    assert_allclose(rivers[["lime", "only_lime"]], 0.25, atol=0.002)
    assert set(rivers.rock) == {"granite"}
    rivers = workflows.network(lines, id="reach", catchments=sheds[1:])
    assert rivers.upstream_area.isna().tolist() == [False, False, True]
    assert faults(rivers) == {"off_grid": 1}


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326"])
def test_a_strip_on_each_bank(forest, crs):
    rivers = workflows.network(stream().to_crs(crs), buffer=220, sample=forest, derive=DERIVE)
    assert_allclose(rivers.forest, 0.5, atol=0.005)
    rivers = workflows.network(stream().to_crs(crs), buffer=100, sample=forest, derive=DERIVE)
    assert_allclose(rivers.USNative, [0.5, 0.625, 0.75], atol=0.005)


def test_written_catchments_serve_as_catchments(dem, forest, tmp_path):
    for _ in range(2):  # the second replaces the first
        first = workflows.network(stream(), dem=dem, write_catchments=tmp_path / "land.gpkg")
    assert_allclose(gpd.read_file(tmp_path / "land.gpkg").area / 1e6, first.local_area, 1e-5)
    again = workflows.network(stream(), catchments=tmp_path / "land.gpkg", sample=forest)
    assert_allclose(again.local_area, first.local_area, 1e-5)
    assert_allclose(again.forest, FOREST, atol=0.002)


def test_a_built_network_takes_land_and_then_samples_over_it(dem, forest):
    rivers = workflows.network(workflows.network(stream()), dem=dem)
    rivers = workflows.network(rivers, sample=forest, derive=DERIVE)
    assert_allclose(rivers.USNative, np.cumsum(FOREST) / [1, 2, 3], 1e-4)


@pytest.mark.parametrize("backwards", [[0, 1, 2], [1], [0, 2]])
def test_heights_settle_a_direction_that_the_drawing_does_not(dem, backwards):
    lines = stream()
    lines.loc[backwards, "geometry"] = lines.reverse()[backwards]
    rivers = workflows.network(lines, dem=dem)
    assert_allclose(rivers.upstream_area, [2.02, 4.04, 6.06], 1e-4)
    assert (rivers.slope > 0).all()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"catchments": "dem.tif"}, "no flow direction"),
        ({"dem": "dem.tif", "catchments": "dem.tif"}, "not both"),
        ({"dem": "cm.tif"}, "no land is so high"),
        ({"dem": "away.tif"}, "no value on any line"),
        ({"dem": "huge.tif"}, "one basin at a time"),
        ({"dem": "dem.tif", "write_catchments": "dem.tif"}, "another file"),
        ({"write_catchments": "land.gpkg"}, "needs"),
        ({"buffer": 0}, "above 0"),
        ({"buffer": 30}, "each sample"),
        ({"sample": {"forest": "dem.tif:share=oak"}}, "no class 'oak'"),
        ({"dem": "dem.tif", "sample": {"paved": "paved.tif:mean"}}, "has 101"),
        ({"derive": {"cover": "upstream_mean:landcover"}}, "codes of classes"),
    ],
)
def test_refusals(dem, tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "cm.tif", valley() * 100)
    write(tmp_path / "away.tif", valley(), corner=(0, 0))
    write(tmp_path / "paved.tif", np.where(cover(1) == 41, 101, cover(1)))
    transform = rasterio.Affine(0.1, 0, WEST, 0, -0.1, SOUTH + 4_000)
    huge = {"tiled": True, "sparse_ok": True}
    rasterio.open(
        "huge.tif", "w", "GTiff", 30_000, 40_000, 1, CRS, transform, "int16", **huge
    ).close()
    with pytest.raises(InvalidInput, match=words):
        workflows.network(stream().assign(landcover=[41, 81, 42]), **flags)


def test_scenarios_reach_upstream_means_over_the_same_land(dem, forest, tmp_path):
    layers = forest | {"pasture": forest["forest"].replace("41,42", "81")}
    derive = DERIVE | {"grazed": "upstream_mean:pasture"}
    built = tmp_path / "rivers.gpkg"
    workflows.network(stream(), built, dem=dem, sample=layers, derive=derive)
    sites = pd.DataFrame(np.random.default_rng(0).uniform(-0.2, 1.2, (200, 2)), columns=[*derive])
    sites["y"] = 10 * sites.USNative + sites.grazed
    cleared = write(tmp_path / "later" / "2050.tif", np.where(cover() == 41, 81, cover()), CELL / 2)
    with connect(f"sqlite:///{tmp_path / 'models.db'}") as client:
        workflows.train("fish", sites, response="y", kind="gam", folds=0, client=client)

        def native(**scenario):
            return workflows.score("fish", built, client=client, **scenario)[
                "prediction"
            ].to_numpy()

        def mean(shares):
            return np.cumsum(shares) / [1, 2, 3]

        left = mean([0, 0.11 / 2.02, 0.22 / 2.02])
        assert_allclose(native(future=cleared), 10 * left + 1 - left, atol=0.02)
        dem.rename(tmp_path / "elsewhere.tif")
        expected = 10 * mean(np.minimum(FOREST + 0.6, 1)) + 1 - mean(FOREST)
        assert_allclose(native(shift={"forest": 0.6}), expected, atol=0.02)
        with pytest.raises(InvalidInput, match="no longer there"):
            native(future=cleared)
        write(tmp_path / "later" / "dem.tif", valley()[:, :100])
        with pytest.raises(InvalidInput, match="no longer gives"):
            native(future=cleared)


@pytest.mark.parametrize("seed", range(6))
def test_area_is_conserved_on_rough_land_with_braids(seed, tmp_path):
    """Inside a ring of mountains, every cell reaches a line, and counts once at the outlets."""
    random, river = np.random.default_rng(seed), twins.random_river(seed, 40)
    shapes = np.array(river.lines(random))
    west, south, east, north = shapely.total_bounds(shapes)
    size = np.array([east - west, north - south])
    shapes = shapely.transform(shapes, lambda xy: (xy - (west, south)) / size * 1_500 + 250)
    lines = gpd.GeoDataFrame({"top": river.tops, "foot": river.feet}, geometry=shapes)
    heights = np.pad(ndimage.gaussian_filter(random.normal(100, 60, (96, 96)), seed / 2), 1)
    heights[[0, -1]] = heights[:, [0, -1]] = 900
    heights = np.pad(heights.round(-(seed % 2)), 1, constant_values=800)
    dem = write(tmp_path / "dem.tif", heights, corner=(0, 2_000), crs=None)
    rivers = workflows.network(lines, topology="top,foot", dem=dem)
    assert rivers.local_area.sum() == pytest.approx(98**2 * CELL**2 / 1e6)
    expected = twins.derived(river, "upstream_sum", rivers.local_area.to_numpy(), None)
    assert_allclose(rivers.upstream_area, expected)


@pytest.mark.parametrize("seed", range(3))
def test_pits_spill_where_pyflwdir_has_them_spill(seed):
    heights = np.random.default_rng(seed).permutation(60 * 60).reshape(60, 60) + np.float32(1)
    rows, columns = np.array([[10, 30, 50, 20], [12, 40, 15, 50]])
    heights[rows, columns] = 0.5
    heights[[0, -1]] = heights[:, [0, -1]] = 9_000
    rimmed = np.pad(heights.astype(np.float32), 1, constant_values=np.nan)
    lines = drainage.Channels((rows + 1) * 62 + columns + 1, np.arange(4), *np.ones((2, 4)))
    directions = drainage.downhill(rimmed, np.ones((62, 2)))
    owners = drainage.drain(directions, rimmed, lines, 4, 0).owners[1:-1, 1:-1]
    # The level to which it fills a pit is that of the pit's way to the line that has it.
    fill = pyflwdir.dem.fill_depressions.py_func
    levels = [fill(heights, idxs_pit=[cell])[0] for cell in rows * 60 + columns]
    pits = heights == ndimage.minimum_filter(heights, 3)
    reached = np.take_along_axis(np.array(levels), owners[None], 0)[0]
    assert (reached == np.min(levels, axis=0))[pits].all()


def test_new_hope_has_its_published_areas(shared, tmp_path):
    published = gpd.read_file(shared / "data/nhdplus/new_hope.gpkg")
    lines, d8 = published[["geometry"]], shared / "data/nhdplus/new_hope_d8.tif"
    errors = abs(workflows.network(lines, catchments=d8).upstream_area / published.TotDASqKM - 1)
    assert (errors[published.TotDASqKM > 1] < 0.05).mean() > 0.98
    with rasterio.open(d8) as grid:  # as WhiteboxTools would write it
        codes, corner = grid.read(1), (grid.bounds.left, grid.bounds.top)
        codes = np.where(codes == 247, 247, codes << 1 | codes >> 7).astype(np.uint8)
        turned = write(tmp_path / "d8.tif", codes, 30, corner, grid.crs)
    with pytest.raises(InvalidInput, match="does not follow the lines"):
        workflows.network(lines, catchments=turned)


def test_wake_runs_from_its_raw_files(shared):
    folder = shared / "data/wake"
    layer = {"forest": f"{folder / 'landcover.tif'}:share=5"}
    rivers = workflows.network(folder / "streams.csv.gz", dem=folder / "dem.tif", sample=layer)
    area, share = (rivers[name].to_numpy() for name in ("local_area", "forest"))
    with rasterio.open(folder / "landcover.tif") as grid:
        everywhere = (grid.read(1) == 5).mean()
    assert 185 < np.nansum(area) < 15 * 13.5
    assert np.nansum(area * share) / np.nansum(area) == pytest.approx(everywhere, abs=0.01)
    assert 0 < faults(rivers)["off_grid"] < 200


def test_the_record_does_not_name_the_home_folder(dem, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert workflows.network(stream(), "a.gpkg", dem=dem).network.land.file == "~/dem.tif"
    workflows.network("a.gpkg", "b.gpkg", sample={"height": dem})
