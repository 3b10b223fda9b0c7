"""`network` and `snap`, and the later commands on their output."""

import json
import shlex

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from elver import workflows
from elver.gis.tables import read_record, read_table
from elver.networks.predictors.derived import derived
from elver.networks.reading.stored import stored_barriers
from elver.networks.record import affected

from ..river import twins
from ..river.helpers import links_of, river_of
from .running import Elver, network

FIT = "--response eel --trees 30 --learning-rate 0.1 --folds 3"
XY = "--xy lon,lat --crs EPSG:4326"
WARMTH = "--derive warmth=upstream_mean:temp"


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    """Lines with no ids or links, surveys 20 m beside them, and `eel`, trained on rivers.gpkg."""
    folder, random = tmp_path_factory.mktemp("raw"), np.random.default_rng(0)
    shapes = shapely.from_wkb(network()["geom"].to_numpy())
    lines = gpd.GeoDataFrame({"temp": network()["temperature"]}, geometry=shapes, crs=32760)
    lines.to_file(folder / "lines.gpkg")
    visited = lines.iloc[random.integers(len(lines), size=300)]
    places = visited.interpolate(0.5, normalized=True).translate(20, 0).to_crs(4326)
    eel = (visited.temp + random.normal(size=300) > 15).astype(int)
    pd.DataFrame({"lon": places.x, "lat": places.y, "eel": eel}).to_csv(
        folder / "s.csv", index=False
    )
    elver = Elver(folder)
    elver("network", folder / "lines.gpkg", WARMTH, "-o", folder / "rivers.gpkg")
    elver("train eel", folder / "s.csv", "--network", folder / "rivers.gpkg", FIT, XY)
    return folder


def test_raw_lines_and_coordinates_become_a_map_with_no_other_flags(raw, tmp_path):
    elver = Elver(raw)
    version = elver.json("show eel:1")
    assert version["predictors"] == ["temp", "to_outlet_km", "upstream_km", "strahler", "warmth"]
    assert version["cv"]["grouped_by"] == "subcatchment" and version["cv"]["auc"] > 0.8
    provenance = version["provenance"]
    assert provenance["recipes"][-1]["rule"] == "upstream_mean"
    assert provenance["snapping"]["snapped"] == 300 and provenance["snapping"]["max_m"] < 20.1

    scored = elver.json("score eel:1", raw / "rivers.gpkg", "-o", tmp_path / "map.parquet")
    total = sum(read_table(raw / "rivers.gpkg")["length_km"].to_pylist())
    assert scored["models"][0]["km"]["total"] == pytest.approx(total) and "links" not in scored
    before, after = (
        river_of(path).network for path in (raw / "rivers.gpkg", tmp_path / "map.parquet")
    )
    assert links_of(after) == links_of(before)


@pytest.mark.parametrize("name", ["snapped.csv", "snapped.gpkg", "points.gpkg"])
def test_every_way_of_placing_surveys_gives_one_model(raw, tmp_path, name):
    elver, rivers, data = Elver(raw), raw / "rivers.gpkg", tmp_path / name
    if name == "points.gpkg":
        table = pd.read_csv(raw / "s.csv")
        points = gpd.points_from_xy(table.pop("lon"), table.pop("lat"), crs=4326)
        gpd.GeoDataFrame(table, geometry=points).to_crs(3857).to_file(data)
    else:
        assert (
            "300 of 300" in elver("snap", raw / "s.csv", "--network", rivers, XY, "-o", data).stdout
        )
    again, first = (
        elver.json("train again", data, "--network", rivers, FIT),
        elver.json("show eel:1"),
    )
    assert (again["influence"], again["cv"]) == (first["influence"], first["cv"])
    deviance = elver.json("evaluate eel:1", data, "--network", rivers)["deviance"]
    by_xy = elver.json("evaluate eel:1", raw / "s.csv", "--network", rivers, XY)
    assert deviance == pytest.approx(by_xy["deviance"])


def test_retraining_snaps_as_before_and_its_command_runs(raw):
    elver = Elver(raw)
    second = elver.json("retrain eel:1", raw / "s.csv", "--network", raw / "rivers.gpkg")
    assert second["cv"] == elver.json("show eel:1")["cv"]
    command = shlex.join(shlex.split(second["provenance"]["command"])[1:])
    assert elver.json(command)["cv"] == second["cv"]


def test_lines_that_were_never_built_can_be_trained_on(raw):
    version = Elver(raw).json("train bare", raw / "s.csv", "--network", raw / "lines.gpkg", FIT, XY)
    assert (version["predictors"], version["cv"]["grouped_by"]) == (["temp"], "subcatchment")


def test_a_column_of_another_recipe_is_refused(raw, tmp_path):
    elver, other = Elver(raw), tmp_path / "other.gpkg"
    elver("network", raw / "lines.gpkg", "--derive warmth=upstream_max:temp -o", other)
    for arguments in (
        ("score eel:1", other, "-o", tmp_path / "map.gpkg"),
        ("evaluate eel:1", raw / "s.csv", "--network", other),
        ("retrain eel:1", raw / "s.csv", "--promote best --network", other),
    ):
        message = elver.refusal(*arguments)
        assert "upstream_mean:temp" in message and "upstream_max:temp" in message


@pytest.mark.parametrize("ending", ["gpkg", "shp", "csv"])
def test_later_commands_find_columns_whose_names_were_taken(raw, tmp_path, ending):
    elver, output = Elver(raw), tmp_path / f"rivers.{ending}"
    lines = gpd.read_file(raw / "lines.gpkg").assign(
        warmth=0, next_down="x", length_km=9, segment=1
    )
    workflows.network(lines, output, derive={"warmth": "upstream_mean:temp"})
    assert {"warmth_2", "segment_2"} <= set(read_table(output).column_names)
    results = [
        elver.json("score eel:1", path, "-o", tmp_path / "map.parquet")["models"][0]["km"]
        for path in (output, raw / "rivers.gpkg")
    ]
    assert results[0] == pytest.approx(results[1])
    assert links_of(river_of(output).network) == links_of(river_of(raw / "rivers.gpkg").network)


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--xy lat,lon --crs EPSG:4326", "swapped. Give --xy lon,lat"),
        ("--xy lon,lat --crs EPSG:32760", "Give --crs EPSG:4326"),
        ("--xy x,y --crs EPSG:4326", "Give --crs EPSG:32760"),
        ("--xy y,x --crs EPSG:32760", "swapped. Give --xy x,y"),
        ("--xy x,y --crs EPSG:32759", "Give --crs EPSG:32760"),
        ("--xy lon,lat --crs EPSG:99", "not a coordinate system"),
        ("--xy lon,lat --within -1", "--within"),
    ],
)
def test_misread_coordinates_are_explained(raw, tmp_path, flags, cause):
    table = pd.read_csv(raw / "s.csv")
    points = gpd.points_from_xy(table.lon, table.lat, crs=4326).to_crs(32760)
    table.assign(x=points.x, y=points.y).to_csv(tmp_path / "s.csv", index=False)
    arguments = "snap", tmp_path / "s.csv", "--network", raw / "rivers.gpkg", flags
    assert cause in Elver(raw).refusal(*arguments, "-o", tmp_path / "out.csv")


def test_points_that_cannot_be_placed_are_left_out_and_named(raw, tmp_path):
    table = pd.read_csv(raw / "s.csv")
    table.loc[2, "lat"] += 2
    table.loc[4, ["lon", "lat"]] = table.loc[4, ["lat", "lon"]].to_numpy()
    table.loc[6, "lon"] = np.nan
    table.to_csv(tmp_path / "s.csv", index=False)
    result = Elver(raw)(
        "train some", tmp_path / "s.csv", "--network", raw / "rivers.gpkg", FIT, XY, "--json"
    )
    assert json.loads(result.stdout)["training"]["sites"] == 297
    assert all(part in result.stderr for part in ("rows 3, 5.", "swapped in rows 5.", "rows 7."))
    snapped = workflows.snap(table.set_index(table.index + 50), raw / "rivers.gpkg", xy="lon,lat")
    assert snapped.snap_note[[52, 54, 56]].tolist() == ["too far", "too far", "no coordinates"]
    assert snapped.segment.isna().sum() == 3


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--derive a=upstream_median:temp", "upstream_mean"),
        ("--derive a=upstream_mean:tmp", "Did you mean 'temp'"),
        ("--sample a=none.tif", "none.tif does not exist"),
        ("--passability p", "--barriers"),
        ("--outlet 0", "--outlet"),
        ("--length temp", "times the length of the lines"),
    ],
)
def test_bad_flags_are_named_and_write_nothing(raw, elver, tmp_path, flags, cause):
    assert cause in elver.refusal("network", raw / "lines.gpkg", flags, "-o", tmp_path / "o.gpkg")
    assert not list(tmp_path.iterdir())


def test_the_faults_layer_goes_when_the_faults_do_and_replaces_nothing_else(raw, elver, tmp_path):
    lines, output = gpd.read_file(raw / "lines.gpkg"), tmp_path / "out.gpkg"
    lines.loc[900, "geometry"] = lines.geometry[900].reverse()
    lines.to_file(tmp_path / "bad.gpkg")
    assert "1 reversed" in elver("network", tmp_path / "bad.gpkg", "-o", output).stdout
    assert gpd.read_file(tmp_path / "out_faults.gpkg").segment.tolist() == [901]
    assert "No faults" in elver("network", raw / "lines.gpkg", "-o", output).stdout
    assert not (tmp_path / "out_faults.gpkg").exists()
    lines.to_file(tmp_path / "out_faults.gpkg")
    assert "would replace" in elver.refusal("network", tmp_path / "bad.gpkg", "-o", output)


@pytest.mark.parametrize(
    "own, below, none, more",
    [
        ("HYRIV_ID", "NEXT_DOWN", 0, {"LENGTH_KM": 2, "CATCH_SKM": 5}),
        ("COMID", "NextDownID", 0, {"lengthkm": 2, "unitarea": 5}),
        ("linkno", "dslinkno", -1, {"length": 2000}),
        ("HydroID", "NextDownID", -1, {"nzsegment": 7, "Shape_Leng": 2000, "CATAREA": 5}),
        ("HydroID", "NextDownID", -1, {"GeodesLen": 2000}),
        ("stream", "next_stream", -1, {"length": 2000}),
        ("hydrosequence", "dnhydrosequence", 0, {"id3dhp": list("abc"), "lengthkm": 2}),
    ],
)
def test_products_need_no_flags(own, below, none, more):
    ids = np.array([1, 2, 3]) + none
    out = workflows.network(pd.DataFrame({own: ids, below: [ids[2], ids[2], none], **more}))
    assert out.to_outlet_km.tolist() == [3, 3, 1] and out.strahler.tolist() == [1, 1, 2]
    assert out.get("upstream_area", pd.Series([5, 5, 15])).tolist() == [5, 5, 15]


def test_os_open_rivers_may_be_drawn_against_the_flow():
    table = {"identifier": list("abc"), "startNode": list("PRR"), "endNode": list("RQS")}
    ways = ["in direction", "in opposite direction", "in direction"]
    out = workflows.network(pd.DataFrame({**table, "flowDirection": ways, "length": 500}))
    assert out.next_down.tolist()[:2] == ["c", "c"] and out.upstream_km.tolist() == [0.5, 0.5, 1.5]


@pytest.mark.parametrize("ending", ["gpkg", "parquet", "csv", "fgb"])
def test_the_output_rebuilds_its_network_barriers_and_recipes_exactly(tmp_path, ending):
    random, river = np.random.default_rng(0), twins.random_river(5, size=150, crossing=False)
    shapes = shapely.reverse(river.lines(random))
    shapes[40] = shapes[40].reverse()
    middle = shapely.get_coordinates(shapes[9])[1]
    shapes = [*shapes, shapes[3], shapely.linestrings([middle, middle + 300])]
    ids = np.r_[np.arange(len(river)) // 1.1, 3 // 1.1, 999].astype(int)
    table = {"reach": ids, "x": random.random(len(ids)), "km2": random.random(len(ids))}
    lines = gpd.GeoDataFrame(table, geometry=shapes, crs=3857)
    dams = gpd.GeoDataFrame(
        {"p": random.random(20)}, geometry=lines[:20].interpolate(0.3, normalized=True)
    )
    flags = {"id": "reach", "area": "km2", "passability": "p"}
    flags["derive"] = {
        "a": "upstream_mean:x",
        "b": "downstream_sum:a",
        "c": "upstream_min:barriers_below",
    }
    output = tmp_path / f"out.{ending}"
    found = workflows.network(lines, output, barriers=dams, **flags)["check"].faults
    assert {"part_way", "repeated", "repeated_id"} <= {own.fault for own in found}

    rebuilt, stored = river_of(output), read_table(output)
    named = stored_barriers(read_record(output), rebuilt.ids)
    columns = {name: np.asarray(stored[name]) for name in stored.column_names}
    for recipe in rebuilt.record.recipes:
        again = derived(recipe, rebuilt.network, columns, named.barriers)
        assert (again == columns[recipe.column]).all(), recipe.column

    columns["x"] = columns["x"] + 2
    for recipe in affected(rebuilt.record.recipes, ["x"], barriers=True):
        columns[recipe.column] = derived(
            recipe, rebuilt.network, columns, named.barriers.take(slice(5, None))
        )
    changed = workflows.network(lines.assign(x=lines.x + 2), barriers=dams[5:], **flags)
    for recipe in rebuilt.record.recipes:
        assert (changed[recipe.column] == columns[recipe.column]).all(), recipe.column


def test_a_built_network_takes_more_recipes(raw):
    out = workflows.network(raw / "rivers.gpkg", derive={"warmest": "downstream_max:warmth"})
    assert out.column_names == [*read_table(raw / "rivers.gpkg").column_names, "warmest"]
    assert [own.name for own in river_of(out).record.recipes][-2:] == ["warmth", "warmest"]


def test_node_numbers_link_a_braid_and_are_no_ids():
    table = pd.DataFrame({"top": [1, 2, 2, 3], "foot": [2, 3, 3, 4], "km": [1, 3, 2, 1]})
    out = workflows.network(table, topology="top,foot", length="km")
    assert out.next_down.tolist()[:3] == [3, 4, 4] and out.upstream_km.tolist() == [1, 4, 3, 7]


def test_a_frame_keeps_long_ids_exact():
    table = pd.DataFrame({"own": [2**60 + 1, 2**60 + 2], "below": [2**60 + 2, 0], "km": 1})
    assert workflows.network(table, topology="own,below", length="km").next_down[0] == 2**60 + 2


def test_lines_dams_and_polygons_may_share_a_file(raw, elver, tmp_path):
    lines, path = gpd.read_file(raw / "lines.gpkg"), tmp_path / "all.gpkg"
    lines.to_file(path, layer="lines")
    lines[:1].interpolate(0.9, normalized=True).to_file(path, layer="dams")
    land = gpd.GeoDataFrame(
        {"rock": ["schist"]}, geometry=[shapely.box(*lines.total_bounds)], crs=lines.crs
    )
    land.to_file(path, layer="land")
    arguments = "network", path, "--layer lines -o", tmp_path / "out.csv"
    assert "--barriers FILE:LAYER" in elver.refusal(*arguments, "--barriers", path)
    elver(*arguments, f"--barriers {path}:dams --sample rock={path}:land:rock")
    out = pd.read_csv(tmp_path / "out.csv")
    assert (out.barriers_below == 1).all() and (out.rock == "schist").all()
