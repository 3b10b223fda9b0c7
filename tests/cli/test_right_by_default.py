"""Surveys that once gave a confident wrong answer, through the command and the client."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from elver.client import WeakModelWarning, connect

from ..engine.test_spatial_folds import clustered
from ..engine.test_visit_columns import decline
from .running import column

FAST = "--trees 100 --learning-rate 0.05 --tree-complexity 3"


def saved(table, path):
    pd.DataFrame(table).to_csv(path, index=False)
    return path


def test_a_layer_of_points_is_held_out_in_blocks(elver, tmp_path):
    def layer(effect):
        frame = pd.DataFrame(clustered(0, effect))
        points = shapely.points(frame.pop("lon"), frame.pop("lat"))
        geopandas.GeoDataFrame(frame, geometry=points, crs=4326).to_file(tmp_path / "sites.gpkg")
        return tmp_path / "sites.gpkg"

    noise = elver("train c", layer(0), "--response y", FAST, status=1)
    assert "No model beat the null" in noise.stderr
    real = elver("train c", layer(2), "--response y", FAST).stdout
    assert "held out by spatial block" in real
    assert "held out by spatial block" in elver("retrain c", layer(2)).stdout


def test_a_year_in_the_surveys_is_fitted_and_held_on_a_network(elver, tmp_path):
    table, segment = decline(0), np.arange(900) + 1
    rivers = {"seg": segment, "temp": table["temp"], "forest": table["forest"]}
    mapped_in_2012 = saved(rivers | {"year": 2012}, tmp_path / "dated.csv")
    rivers = saved(rivers, tmp_path / "rivers.csv")
    surveys = saved({"seg": segment, "year": table["year"], "y": table["y"]}, tmp_path / "s.csv")
    shown = elver("train y", surveys, "--response y --kind gam --id seg --network", rivers).stdout
    assert "describing the visit" in shown
    dated = elver.json("train d", surveys, "--response y --id seg --network", mapped_in_2012, FAST)
    assert dated["held"] == {"year": 2020}
    now = elver.predictions("y", rivers, tmp_path / "now.csv")
    np.testing.assert_array_equal(
        now, elver.predictions("y", rivers, tmp_path / "2020.csv", "--set year=2020")
    )
    truth = 1 / (1 + np.exp(-1.2 * table["temp"] + 0.13 * 15))
    assert now.mean() == pytest.approx(truth.mean(), abs=0.06)
    assert elver.predictions("y", rivers, tmp_path / "then.csv", "--set year=1990").mean() > 0.7
    assert not any(column(tmp_path / "now.csv", "missing"))


@pytest.mark.parametrize("seed", range(3))
def test_training_rows_are_evaluated_out_of_fold(elver, tmp_path, seed):
    noise = clustered(seed, 0, places=90, visits=5, spread=0)
    data = saved(noise, tmp_path / "noise.csv")
    elver("train r", data, "--response y --keep-weak", FAST)
    scores = elver.json("evaluate r", data)
    assert scores["training_rows"] == 450
    assert scores["auc"] < 0.65
    assert "scored out of fold" in elver("evaluate r", data).stderr

    others = pd.DataFrame(clustered(seed + 10, 0, places=20, visits=5, spread=0))
    mixed = pd.concat([pd.DataFrame(noise).sample(200, random_state=0), others])
    assert elver.json("evaluate r", saved(mixed, tmp_path / "mixed.csv"))["training_rows"] == 200

    real = saved(clustered(seed, 2, places=90, visits=5, spread=0), tmp_path / "real.csv")
    elver("train real", real, "--response y", FAST)
    assert elver.json("evaluate real", real)["auc"] > 0.7


@pytest.mark.parametrize("change", ["rounded", "later at the coordinates", "later at the ids"])
def test_places_are_known_again_though_their_predictors_differ(elver, tmp_path, change):
    noise = pd.DataFrame(clustered(0, 0, places=90, visits=5, spread=0))
    if "coordinates" not in change:
        noise = noise.drop(columns=["lon", "lat"])
    if "ids" in change:
        noise["site"] = np.arange(450) // 5
    fitted, tested = (noise, noise.round(2)) if change == "rounded" else (noise[::2], noise[1::2])
    elver("train r", saved(fitted, tmp_path / "a.csv"), "--response y --keep-weak", FAST)
    scores = elver.json("evaluate r", saved(tested, tmp_path / "b.csv"))
    assert scores["training_rows"] == len(tested)
    if "ids" in change:
        others = pd.DataFrame(clustered(1, 0, places=90, visits=5)).assign(site=noise["site"])
        assert elver.json("evaluate r", saved(others, tmp_path / "c.csv"))["training_rows"] == 0


def test_shapes_written_as_text_are_held_out_in_blocks(elver, tmp_path):
    frame = pd.DataFrame(clustered(0, 2))
    points = shapely.points(frame.pop("lon"), frame.pop("lat"))
    data = saved(frame.assign(WKT=shapely.to_wkt(points)), tmp_path / "shapes.csv")
    assert elver.json("train c", data, "--response y", FAST)["cv"]["grouped_by"] == "spatial block"


def test_a_weak_model_says_so_when_it_predicts(elver, tmp_path):
    for name, effect in (("noise", 0), ("real", 2)):
        data = saved(clustered(0, effect), tmp_path / "data.csv")
        elver("train", name, data, "--response y --keep-weak", FAST)
    with connect(elver.registry) as client:
        with pytest.warns(WeakModelWarning, match="noise:1 is weak"):
            assert client.predict("noise", clustered(1, 0)).weak
        assert not client.predict("real", clustered(1, 0)).weak
