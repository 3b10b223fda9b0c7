"""Vector tiles, read back by GDAL, and one segment as GeoJSON."""

import gzip
import math
import shutil
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely

from elver import workflows
from elver.service.handlers import maps
from tests.servers import eventually
from tests.service.helpers import in_process

from .helpers import Web, numbers, stored

WORLD_METRES = 2 * math.pi * 6_378_137


def tile_at(z, lon, lat):
    down = 0.5 - math.asinh(math.tan(math.radians(lat))) / 2 / math.pi
    return z, int((lon / 360 + 0.5) % 1 * 2**z), int(down * 2**z)


def read_tile(web, ref, tile, query=""):
    answer = web.get(f"/tiles/{ref}/{'/'.join(map(str, tile))}.mvt{query}")
    assert answer.status == 200, answer.body
    Path("tile.mvt").write_bytes(answer.body)
    place = dict(zip("ZXY", tile, strict=True))
    return geopandas.read_file("tile.mvt", layer="rivers", CLIP="NO", **place)


def frame(ref):
    workflows.copy(ref, "frame.parquet")
    return geopandas.read_parquet("frame.parquet")


def assert_on_its_lines(features, lines, z):
    """Within half a pixel, for the vertices that were left out."""
    pairs = features.geometry.values, lines.to_crs(3857).geometry.values
    for drawn, line in zip(*pairs, strict=True):
        off = shapely.distance(shapely.points(shapely.get_coordinates(drawn)), line).max()
        assert off < 1.5 * WORLD_METRES / 2**z / 4096


@pytest.mark.parametrize("z", [5, 10, 14, 18])
def test_a_tile_lies_on_its_lines_and_carries_their_scores(web, z):
    workflows.score("fish-*", "registry:river", "registry:map")
    lines = frame("registry:map").set_index("segment")
    point = lines.to_crs(4326).geometry.iloc[100].interpolate(0.5, normalized=True)
    features = read_tile(web, "map", tile := tile_at(z, point.x, point.y))
    shown = lines.loc[features["segment"]]
    assert_on_its_lines(features, shown, z)
    for name in ("richness", "fish-Brown_trout_prediction", "fish-Brown_trout_presence"):
        np.testing.assert_allclose(features[name], shown[name], rtol=1e-7)
    if z >= 14:
        side = WORLD_METRES / 2**z
        west, north = tile[1] * side - WORLD_METRES / 2, WORLD_METRES / 2 - tile[2] * side
        inside = lines.to_crs(3857).clip((west, north - side, west + side, north))
        assert set(inside.index[inside.length > side / 1000]) <= set(features["segment"])
        drawn = features.clip((west, north - side, west + side, north)).length.sum()
        assert drawn == pytest.approx(inside.length.sum(), rel=0.01)


@pytest.mark.parametrize(
    "name", ["nhdplus/new_hope.gpkg", "yamaska/rivers.gpkg", "bulkley/streams.gpkg"]
)
def test_real_rivers_have_tiles(web, shared, name):
    workflows.copy(shared / "data" / name, "registry:real")
    about = web.get("/tiles/real.json?columns=fid").json
    lines = frame("registry:real").set_index("fid")
    point = lines.to_crs(4326).geometry.iloc[9].centroid
    features = read_tile(web, "real", tile_at(12, point.x, point.y), "?columns=fid")
    assert_on_its_lines(features, lines.loc[features["fid"]], 12)
    np.testing.assert_allclose(about["bounds"], lines.to_crs(4326).total_bounds, atol=0.1)


def test_a_river_across_the_180th_meridian_is_whole(web):
    line = shapely.LineString([(179.9, -17), (180.1, -17.01)])
    lines = geopandas.GeoDataFrame({"segment": [1]}, geometry=[line], crs=4326).to_crs(32760)
    workflows.copy(lines, "registry:fiji")
    for lon in (179.95, -179.95):
        (length,) = read_tile(web, "fiji", tile_at(8, lon, -17)).length
        assert 11_000 < length < 14_500
    assert web.get("/tiles/fiji.json").json["extent"][2] > 180


def test_small_rivers_join_as_one_zooms_in_and_no_tile_is_too_large(web, monkeypatch):
    monkeypatch.setattr(maps, "TILE_BYTES", 6000)
    lines = frame("registry:river").set_index("segment")
    lon, lat, _ = web.get("/tiles/river.json").json["center"]
    least = []
    for z in (7, 10, 11, 14):
        features = read_tile(web, "river", tile_at(z, lon, lat), "?columns=strahler")
        assert Path("tile.mvt").stat().st_size <= 6000
        least.append(lines["upstream_km"][features["segment"]].min())
    assert least == sorted(least, reverse=True) and least[0] > 10 * least[-1]
    assert (
        len(read_tile(web, "river", tile_at(7, lon, lat)))
        and Path("tile.mvt").stat().st_size <= 6000
    )


def test_points_have_tiles_and_an_empty_tile_is_empty(web, made):
    workflows.copy(made / "raw/surveys.csv", "registry:sites", xy="lon,lat", crs="EPSG:4326")
    lon, lat, _ = web.get("/tiles/sites.json").json["center"]
    features = read_tile(web, "sites", tile_at(9, lon, lat)).to_crs(4326)
    np.testing.assert_allclose(features.geometry.x, features["lon"], atol=3e-4)
    assert web.get("/tiles/sites/9/0/0.mvt")[::2] == (200, b"")


def test_a_number_is_cached_for_ever_and_an_alias_is_revalidated(web, local):
    workflows.score("eel", "registry:river", "registry:map")
    local.promote("registry:map:1", "live")
    assert "immutable" in web.get("/tiles/map:1/0/0/0.mvt").headers["cache-control"]
    assert "no-cache" in web.get("/tiles/map:1/0/0/0.mvt?model=eel").headers["cache-control"]
    first = web.get(path := "/tiles/map@live/4/15/10.mvt")
    again = {"if-none-match": first.headers["etag"]}
    assert "no-cache" in first.headers["cache-control"] and web.get(path, **again).status == 304
    assert gzip.decompress(web.get(path, **{"accept-encoding": "gzip"}).body) == first.body
    workflows.score("bounded", "registry:river", "registry:map")
    local.promote("registry:map:2", "live")
    eventually(lambda: web.get(path, **again).status == 200, 10)


@pytest.mark.parametrize(
    "columns", ["", "&columns=fish-Brown_trout_prediction,fish-Brown_trout_change"]
)
def test_a_tile_is_scored_on_demand_as_score_would(web, columns):
    workflows.score("fish-*", "registry:river", "registry:map")
    workflows.score("fish-*", "registry:river", "registry:warm", shift={"temp": "5%"})
    lon, lat, _ = (about := web.get("/tiles/map.json?shift=temp=5%25").json)["center"]
    assert about["tiles"] == [f"{web.url}/tiles/map/{{z}}/{{x}}/{{y}}.mvt?shift=temp%3D5%25"]
    features = read_tile(web, "map", tile_at(10, lon, lat), "?shift=temp=5%25" + columns)
    expected = stored("registry:warm").to_pandas().set_index("segment").loc[features["segment"]]
    scores = [x for x in features if x.endswith(("prediction", "change", "richness"))]
    assert "fish-Brown_trout_change" in scores and ("richness" in scores) != bool(columns)
    for name in scores:
        np.testing.assert_allclose(features[name], expected[name], rtol=1e-7)


def test_a_segment_is_a_geojson_feature(web):
    workflows.score("eel", "registry:river", "registry:map")
    row = frame("registry:map").to_crs(4326).iloc[77]
    middle = row["geom"].interpolate(0.5, normalized=True)
    for query in (f"id={row['segment']}", f"lon={middle.x}&lat={middle.y}"):
        feature = web.get(f"/at/map?{query}").json
        assert (feature["type"], feature["id"]) == ("Feature", row["segment"])
        assert feature["properties"]["prediction"] == row["prediction"]
        assert shapely.geometry.shape(feature["geometry"]).equals_exact(row["geom"], 1e-9)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/at/river?id=0", 404),
        ("/at/river?lon=1&lat=2", 404),
        ("/at/nile?id=1", 404),
        ("/at/river?lon=east&lat=2", 400),
        ("/at/river", 400),
        ("/at/bare?lon=1&lat=2", 400),
        ("/tiles/river/0/0/0.mvt?shfit=temp=2", 400),
        ("/tiles/bare.json", 400),
        ("/tiles/river/1/2/0.mvt", 404),
        ("/tiles/river/x/0/0.mvt", 404),
        ("/tiles/river/0/0/0.mvt?columns=depth", 400),
        ("/tiles/river/0/0/0.mvt?shift=temp=1", 400),
        ("/tiles/river/0/0/0.mvt?model=eel&shift=temp", 400),
        ("/tiles/river/0/0/0.mvt?model=eel&shift=temp=warm", 400),
        ("/tiles/a%20b/0/0/0.mvt", 400),
    ],
)
def test_what_is_not_there_or_wrongly_asked_is_refused(shared_web, path, status):
    assert shared_web.get(path).status == status


@pytest.fixture(scope="module")
def shared_web(made, tmp_path_factory):
    url = f"sqlite:///{shutil.copy(made / 'elver.db', tmp_path_factory.mktemp('refusing'))}"
    workflows.copy(numbers(5), "registry:bare", registry=url)
    with in_process(url, http_port=0) as server:
        yield Web(server.url)
