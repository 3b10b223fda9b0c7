"""Totals, and the scenarios that need no links: on plain tables, partitions and rasters."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from elver.gis import source
from elver.gis.tables import read_table
from elver.scoring.totals import totals_of

from .running import QUICK, column, network, surveys, write

WARM = "--shift distance_to_sea=-20 --shift forest=-30% --where substrate=mud,gravel"


def regions():
    """Some rows have no region, and one region is spelt in two ways."""
    names = np.array(["North", "South", "north ", None, "=East"])[np.arange(len(network())) % 5]
    return network().append_column("region_of_the_map", [names.tolist()])


@pytest.mark.parametrize("ending", ["gpkg", "shp", "parquet", "csv"])
def test_totals_by_region_are_those_of_the_rows(trained, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(source, "_BATCH_CELLS", 16 * 3000)
    data, output = write(tmp_path / "in.parquet", regions()), tmp_path / f"warm.{ending}"
    flags = WARM + " --length length_km --by REGION_of_the_map"
    outcome = trained.json("score other,fish", data, "-o", output, flags)
    trained("score fish", data, "-o", tmp_path / "rows.parquet", flags)
    rows = read_table(tmp_path / "rows.parquet").to_pandas()
    outside, gained, lost = rows.outside != "", rows.change > 0, rows.change < 0
    shares = {"suitable": rows.presence, "gained": gained, "lost": lost, "outside": outside}
    shares |= {"gained_outside": gained & outside, "lost_outside": lost & outside}
    shares |= {"expected": rows.prediction, "baseline_expected": rows.baseline}
    km = pd.DataFrame(shares).mul(rows.length_km, axis=0).astype(float)
    model = outcome["models"][1]
    assert 0 < model["km"]["gained_outside"] < model["km"]["gained"]
    assert_allclose([model["km"][key] for key in km], km.sum())

    expected = km.groupby(rows.region_of_the_map.fillna("").str.strip().str.title()).sum()
    table = pd.read_csv(outcome["totals_file"], keep_default_na=False).query("model == 'fish:1'")
    table = table.set_index("REGION_of_the_map").loc[["", "'=East", "North", "South"]]
    assert_allclose(table[[f"{key}_km" for key in km]], expected, atol=1e-6)

    again = totals_of(output, checksum=model["checksum"])
    assert again.rows == model["rows"] and again.km == pytest.approx(model["km"])
    assert [own["rows"] for own in again.groups()] == [own["rows"] for own in model["groups"]]


def test_totals_go_with_the_scores_that_they_add_up(trained, files, tmp_path):
    def tables_after(output, flags=""):
        trained("score fish", files / "network.gpkg", "-o", tmp_path / output, flags)
        return {file.name for file in tmp_path.glob("*_by_*")}

    (tmp_path / "map_by_hand.csv").write_text("mine")
    (tmp_path / "map_by_hand.csv.json").write_text("[")
    tables_after("map.parquet", "--by flow")
    others = tables_after("map.gpkg", "--output-layer warm --by flow")
    assert len(others) == 6
    ours = {"map_by_substrate.csv", "map_by_substrate.csv.json"}
    assert tables_after("map.gpkg", "--by substrate") == others | ours
    assert tables_after("map.gpkg", "--by substrate --shift slope=1") == others | ours
    assert tables_after("map.gpkg") == others
    assert len(tables_after("map.gpkg", "--output-layer warm")) == 4


def test_the_summary_names_the_scenario_and_the_groups(trained, files, tmp_path):
    arguments = "score fish", files / "network.parquet", "-o", tmp_path / "warm.csv"
    printed = trained(*arguments, WARM, "--by substrate").stdout
    assert (
        "Scenario: forest -30% and distance_to_sea -20 where substrate is mud or gravel" in printed
    )
    assert "rows outside" in printed and "rows by substrate" in printed
    (tmp_path / "warm_by_flow.csv").write_text("mine")
    assert "would replace" in trained.refusal(*arguments, "--by flow")


def test_only_a_probability_gives_expected_kilometres(elver, files, tmp_path):
    data = write(tmp_path / "in.parquet", network().append_column("presence", [network()["flow"]]))
    counts = "--response count --family poisson --offset log_effort --predictors temperature"
    elver("train count", files / "surveys.csv", counts, QUICK)
    arguments = "score count", data, "-o", tmp_path / "out.gpkg", "--length length_km"
    outcome = elver.json(*arguments, "--set log_effort=5 --shift temperature=10%")
    assert outcome["added"][-3:] == ["baseline", "difference", "baseline_outside"]
    keys = {"total", "total_inside", "total_outside", "outside", "missing"}
    assert set(outcome["models"][0]["km"]) == set(totals_of(tmp_path / "out.gpkg").km) == keys

    # An effort is how the river is fished, and no change to it, even if the table has its own.
    no_effort = surveys().drop_columns("log_effort")
    no_effort = no_effort.append_column("log_effort", [np.full(len(no_effort), np.nan)])
    data = write(tmp_path / "sites.csv", no_effort)
    outcome = elver.json("score count", data, "-o", tmp_path / "out.csv", "--set log_effort=5")
    assert "scenario" not in outcome


def test_a_percentage_leaves_a_missing_value_missing(elver, files, tmp_path):
    fit = "--response present --predictors slope --nodata slope=-9"
    elver("train coded", files / "surveys.csv", fit, QUICK)
    (tmp_path / "in.csv").write_text("id,slope\n1,-9\n2,-9999\n3,\n4,2\n")
    elver("score coded", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--shift slope=50%")
    assert column(tmp_path / "out.csv", "missing").tolist() == [1, 1, 1, 0]


def test_partitions_give_the_totals_of_one_file(trained, files, tmp_path):
    table = pq.read_table(files / "network.parquet")
    pq.write_to_dataset(table, tmp_path / "parts", partition_cols=["substrate"])
    flags = WARM + " --length length_km --by substrate"
    parts, whole = (
        trained.json("score fish", tmp_path / "parts", "-o", tmp_path / name, flags)
        for name in ("scored", "whole.parquet")
    )
    assert parts["scenario"] == whole["scenario"]
    for one, other in zip(parts["models"][0]["groups"], whole["models"][0]["groups"], strict=True):
        assert one["rows"] == other["rows"] and one["km"] == pytest.approx(other["km"])
    assert totals_of(tmp_path / "scored").rows == whole["models"][0]["rows"]


def write_grids(path, **bands):
    transform = rasterio.Affine(10, 0, 0, 0, -10, 0)
    with rasterio.open(path, "w", "GTiff", 9, 8, len(bands), 3857, transform, "float64") as grid:
        grid.write(np.stack(list(bands.values())))
        grid.descriptions = tuple(bands)
    return path


def test_a_rasters_future_is_confined_and_covers_only_todays_cells(trained, tmp_path):
    random = np.random.default_rng(0)
    warmth, later = random.uniform(10, 18, (2, 8, 9))
    slope, zone = random.uniform(0, 5, (8, 9)), random.integers(2, size=(8, 9))
    warmth[0] = slope[0] = np.nan
    today = write_grids(tmp_path / "today.tif", temperature=warmth, slope=slope, zone=zone)
    future = write_grids(tmp_path / "temperature.tif", any_name=later)
    changed = np.where((zone == 1) & ~np.isnan(warmth), later, warmth)
    by_hand = write_grids(tmp_path / "by_hand.tif", temperature=changed, slope=slope)
    arguments = "score other", today, "--future", future, "--by zone -o", tmp_path / "a.tif"
    assert "no row" in trained.refusal(*arguments, "--where zone=2")
    assert not (tmp_path / "a.tif").exists()
    (model,) = trained.json(*arguments, "--where zone=1")["models"]
    trained("score other", by_hand, "-o", tmp_path / "b.tif")
    with rasterio.open(tmp_path / "a.tif") as one, rasterio.open(tmp_path / "b.tif") as other:
        assert_array_equal(one.read(1), other.read(1))
    moved = {own["group"]: own["rows"]["gained"] + own["rows"]["lost"] for own in model["groups"]}
    assert moved["0"] == 0 < moved["1"]
    assert totals_of(tmp_path / "a.tif").rows == model["rows"]
