"""River jobs on files and frames as users really have them."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose

from elver import workflows
from elver.engine.errors import InvalidInput

from ..cli.running import network

EAST, NORTH = 1_600_000, 5_800_000
FIT = {"response": "eel", "trees": 30, "learning_rate": 0.1, "folds": 3}
HABITAT = ["temp", "to_outlet_km", "upstream_km", "strahler"]


def line(*points):
    return shapely.LineString(np.add(points, (EAST, NORTH)))


def fork(**columns):
    """Five lines of 1 km. The first is the outlet, and the last two join the second."""
    ends = [(0, 1, 0, 0), (0, 2, 0, 1), (1, 1, 0, 1), (0, 3, 0, 2), (-1, 2, 0, 2)]
    lines = [line(*own) for own in np.reshape(ends, (5, 2, 2)) * 1000]
    return gpd.GeoDataFrame(columns, geometry=lines, crs=2193)


def on_stem(*metres, **columns):
    return pd.DataFrame({"x": EAST, "y": np.add(metres, NORTH), **columns})


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0), (2, 0, 1), (1, 0), (0, 1)])
def test_parts_that_just_miss_are_linked_alike_in_any_order(order):
    cuts = np.linspace(2000, 1000, len(order) + 1)
    parts = [line((0, cuts[part] - (0.3 if part else 0)), (0, cuts[part + 1])) for part in order]
    lines = fork()
    lines.loc[1, "geometry"] = shapely.MultiLineString(parts)
    built = workflows.network(lines)
    assert built.next_down[1:].tolist() == [1, 1, 2, 2]
    assert_allclose(built.to_outlet_km, [0.5, 1.5, 1.5, 2.5, 2.5], atol=0.005)


def test_a_little_river_in_a_row_that_forks_drains_from_its_foot():
    lines = fork()
    lines.loc[0, "geometry"] = line((0, 1000), (0, -199_000))
    lines.loc[1, "geometry"] = shapely.MultiLineString(list(lines.geometry[[1, 3, 4]]))
    built = workflows.network(lines[:3])
    assert built.upstream_km[0] == pytest.approx(204, abs=0.2)
    assert [found.fault for found in built.attrs["elver"]["check"].faults] == ["dissolved"]


@pytest.mark.parametrize(
    ("crs", "slope"), [("EPSG:2264+6360", 0.01), ("EPSG:2264", 0.01), ("EPSG:2264+5703", 0.0328)]
)
def test_slope_on_a_map_in_feet(crs, slope):
    shapes = [[(2e6, 7e5 + 1000 * n, 10 * n) for n in (top, top - 1)] for top in (1, 2)]
    lines = gpd.GeoDataFrame(geometry=shapely.linestrings(shapes), crs=crs)
    assert_allclose(workflows.network(lines).slope, slope, rtol=1e-3)


def test_a_column_called_passability_needs_no_flag():
    built = workflows.network(fork(), barriers=on_stem(100, Passability=0.5))
    assert built.passability_below[0] == 0.5
    for unusable in ("Passable", 50):
        with pytest.raises(InvalidInput, match="Passability"):
            workflows.network(fork(), barriers=on_stem(100, Passability=unusable))


def test_a_dam_of_unknown_passability_is_still_a_dam():
    for dams in (on_stem(1200, 100), pd.DataFrame({"segment": [2, 1]})):
        built = workflows.network(fork(), barriers=dams.assign(p=[0.5, None]), passability="p")
        assert built.barriers_below.tolist() == [1, 2, 1, 2, 2]
        assert not built.passability_below.any()
    every = pd.DataFrame({"segment": range(1, 6), "p": [None, 0.5, None, None, None]})
    built = workflows.network(fork(), barriers=every, passability="p")
    assert built.passability_below.tolist() == [1, 0.5, 1, 0.5, 0.5]
    named = every[1:4].assign(name=list("abc"))
    built = workflows.network(fork(), barriers=named, passability="p", barrier_id="name")
    assert built.passability_below.tolist() == [1, 0.5, 0, 0, 0.5]


@pytest.mark.parametrize("column", ["y", "p"])
def test_a_bad_cell_names_the_file_of_barriers(tmp_path, column):
    dams = on_stem(1200, 100, p=0.5).astype(str)
    dams.loc[1, column] = "high"
    dams.to_csv(tmp_path / "dams.csv", index=False)
    with pytest.raises(InvalidInput, match=rf"'{column}' of dams.csv, row 2"):
        workflows.network(fork(), barriers=tmp_path / "dams.csv", passability="p")


def test_a_point_on_a_cut_of_a_network_keeps_its_distance_to_the_outlet():
    built = workflows.network(fork())
    upper = built[built.to_outlet_km > 1][::-1]
    snapped = workflows.snap(on_stem(1200), upper, within=np.int64(5))
    assert snapped.to_outlet_km[0] == pytest.approx(1.2, abs=0.005)


def test_whole_degrees_that_are_averaged_are_no_classes(tmp_path):
    grid = {"width": 3, "height": 3, "count": 1, "dtype": "int16", "crs": "EPSG:2193"}
    corner = rasterio.Affine(1000, 0, EAST - 1500, 0, -1000, NORTH + 3000)
    with rasterio.open(tmp_path / "air.tif", "w", transform=corner, **grid) as raster:
        raster.write(np.repeat([10, 11, 12], 3).reshape(1, 3, 3))
    flags = {"sample": f"temp={tmp_path / 'air.tif'}", "derive": ["warmth=downstream_mean:temp"]}
    assert workflows.network(fork(), **flags).warmth[3] == pytest.approx(11, abs=0.001)


def test_adding_an_area_keeps_the_links_that_were_given():
    lines = fork(own=[1, 2, 3, 4, 5], down=[0, 1, 2, 2, 2], km2=1.0)
    built = workflows.network(workflows.network(lines, topology=["own", "down"]), area="km2")
    assert built.upstream_area.tolist() == [5, 4, 1, 1, 1]


def test_a_line_that_opens_a_loop_is_not_also_counted_as_reversed(shared, tmp_path):
    check = workflows.network(shared / "data/yamaska/raw_rivers.gpkg", tmp_path / "o.gpkg")["check"]
    counts = {own["fault"]: own["count"] for own in check["faults"]}
    assert check["drawn_upstream"] == counts.get("reversed", 0) and counts["loop"]


@pytest.fixture(scope="module")
def surveyed():
    """A built network, and surveys of it with coordinates."""
    random, shapes = np.random.default_rng(0), shapely.from_wkb(network()["geom"].to_numpy())
    lines = gpd.GeoDataFrame({"temp": network()["temperature"]}, geometry=shapes, crs=32760)
    visited = lines.iloc[random.integers(len(lines), size=300)]
    places = visited.interpolate(0.5, normalized=True).translate(20, 0)
    eel = (visited.temp + random.normal(size=300) > 15).astype(int)
    return workflows.network(lines), pd.DataFrame({"x": places.x, "y": places.y, "eel": eel})


@pytest.fixture
def fit(tmp_path):
    return {**FIT, "registry": f"sqlite:///{tmp_path / 'elver.db'}"}


def without_record(frame):
    copy = frame.copy()
    copy.attrs = {}
    return copy


def test_tables_that_lost_their_records_train_the_same_model(surveyed, fit):
    rivers, surveys = surveyed
    sites = workflows.snap(surveys, rivers)
    whole = workflows.train("eel", sites, network=rivers, **fit).summary
    bare = without_record(sites).assign(snap_note=["on a confluence", None] * 150)
    lost = workflows.train("eel", bare, network=without_record(rivers), id="segment", **fit).summary
    assert lost.predictors == whole.predictors == HABITAT
    assert lost.cv == whole.cv and lost.cv.grouped_by == "subcatchment"
    again = workflows.retrain("eel", bare, network=without_record(rivers), registry=fit["registry"])
    assert again.summary.cv == whole.cv
    scored = workflows.score("eel", without_record(rivers), registry=fit["registry"])
    assert scored.attrs["elver"]["models"][0]["km"]["total"] == pytest.approx(
        rivers.length_km.sum()
    )


def test_an_earlier_map_is_no_predictor(surveyed, fit):
    rivers, surveys = surveyed
    workflows.train("eel", surveys, network=rivers, xy="x,y", **fit)
    scored = workflows.score("eel", rivers, mess=True, registry=fit["registry"])
    again = workflows.train("eel", surveys, network=scored, xy="x,y", **fit)
    assert again.summary.predictors == HABITAT


def test_a_value_to_set_is_given_in_a_dict(surveyed, fit):
    rivers, surveys = surveyed
    workflows.train("eel", surveys, network=rivers, xy="x,y", **fit)
    with pytest.raises(InvalidInput, match="takes a dict"):
        workflows.evaluate("eel", surveys, network=rivers, set="temp=9", registry=fit["registry"])


def test_surveys_may_have_a_subcatchment_of_their_own(surveyed, fit):
    rivers, surveys = surveyed
    surveys = surveys.assign(subcatchment=np.arange(300) % 7)
    first = workflows.train("eel", surveys, network=rivers, xy="x,y", **fit)
    again = workflows.retrain("eel", surveys, network=rivers, registry=fit["registry"])
    assert first.summary.cv.grouped_by == "subcatchment_2" and again.summary.cv == first.summary.cv
    own = workflows.train("own", surveys, network=rivers, xy="x,y", group="subcatchment", **fit)
    assert own.summary.cv.grouped_by == "subcatchment" and "subcatchments" not in own.provenance


@pytest.mark.parametrize("key", [[7, 7, 8, 7, 9], ["Main", "Main", "Mill Beck", "Main", "Gill"]])
def test_a_key_that_both_files_have_settles_a_confluence(key):
    lines, stated = fork(stream=key, region=1, name=list("vwxyz")), [key[2], key[4], key[0], None]
    points = on_stem(1000, 2002, 2000, 1000, stream=stated, region=1, name=list("abcd"))
    snapped = workflows.snap(points, lines)
    assert snapped.segment.tolist() == [3, 5, 2, 1]
    assert snapped.attrs["elver"]["distances"].key_columns == ["stream"]
    assert workflows.network(lines, barriers=points[:1]).barriers_below.tolist() == [0, 0, 1, 0, 0]


def test_a_column_that_only_shares_a_name_is_no_key():
    points = on_stem(1000, 500, 1500, 2500, id=[3, 4, 5, 6])
    assert workflows.snap(points, fork(id=[1, 2, 3, 4, 5])).segment.tolist() == [1, 1, 2, 4]


def test_surveys_on_a_confluence_train_on_the_stream_that_they_name(fit):
    lines = fork(blue_line_key=[7, 7, 8, 7, 9], HYBAS_L12=[1, 1, 2, 2, 3], temp=[9.0, 9, 15, 9, 9])
    surveys = on_stem(*[1000] * 60, blue_line_key=[7, 8] * 30, eel=[0, 1] * 30)
    fit |= {"folds": 0, "exclude": "to_outlet_km,upstream_km,strahler"}
    trained = workflows.train("eel", surveys, network=workflows.network(lines), xy="x,y", **fit)
    assert trained.summary.predictors == ["temp"] and trained.summary.training.auc == 1
    by_id = surveys[["eel"]].assign(reach=[1, 3] * 30)
    lines, fit["exclude"] = lines.assign(reach=range(1, 6)), None
    raw = workflows.train("raw", by_id, network=lines, id="reach", **fit)
    assert raw.summary.predictors == ["temp"]
