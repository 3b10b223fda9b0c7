"""Totals keep extrapolated river apart, and count each segment once."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from elver import workflows
from elver.scoring.totals import totals_of
from tests.cli.running import Elver

SEGMENTS = 200


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("totals")


@pytest.fixture(scope="module")
def river():
    """One stream, which warms from 10 to 18 degrees on its way down."""
    seg = np.arange(1, SEGMENTS + 1)
    columns = {"seg": seg, "down": seg - 1, "km": 1.0, "temp": np.linspace(18, 10, SEGMENTS)}
    return pd.DataFrame(columns).assign(
        x=seg * 1000.0, y=0.0, half=np.where(seg > 100, "up", "low")
    )


@pytest.fixture(scope="module")
def elver(folder, river):
    """With `fish`, which does best at the warmest place surveyed."""
    surveys = river[["seg", "temp"]].assign(found=0)
    surveys["found"] += surveys.temp - 14 > np.random.default_rng(0).logistic(size=SEGMENTS)
    surveys.to_csv(folder / "surveys.csv", index=False)
    river.to_csv(folder / "river.csv", index=False)
    elver = Elver(folder)
    fit = "--response found --id seg --trees 40 --learning-rate 0.1 --folds 3"
    elver("train fish", folder / "surveys.csv", fit)
    return elver


def warmed(folder, degrees):
    flags = f"--length km --by half --shift temp={degrees}"
    return "score fish", folder / "river.csv", "-o", folder / f"warm{degrees}.csv", flags


def overview_of(elver, folder, degrees):
    page = folder / "report.html"
    elver("report fish --xy x,y --map", folder / f"warm{degrees}.csv", "-o", page)
    return re.search(r'id="overview">(.*?)</section>', page.read_text(), re.DOTALL)[1]


def test_no_change_is_claimed_where_most_of_the_river_is_outside(elver, folder):
    outcome = elver.json(*warmed(folder, 6))
    (model,) = outcome["models"]
    assert model["mostly_outside"] and model["km"]["total_outside"] == 150
    assert [model["km"][key] for key in ("suitable", "gained", "lost", "expected")] == [None] * 4
    assert model["km"]["lost_outside"] is None and model["km"]["lost_inside"] == 0
    assert model["km"]["baseline_expected"] == pytest.approx(100, abs=15)
    assert pd.read_csv(outcome["totals_file"]).set_index("half").gained_km.isna()["low"]
    printed = elver(*warmed(folder, 6)).stdout
    assert "No change is claimed: 75% of the river" in printed
    assert re.search(r"^gained +\d+\.0 +unknown +unknown +unknown", printed, re.MULTILINE)
    overview = overview_of(elver, folder, 6)
    assert "No change is claimed" in overview and "gained" not in overview


def test_a_change_is_told_for_the_river_inside_and_apart_from_the_rest(elver, folder):
    (model,) = elver.json(*warmed(folder, 3))["models"]
    rows, km = pd.read_csv(folder / "warm3.csv"), model["km"]
    inside = rows[rows.outside.isna()]
    assert not model["mostly_outside"] and km["total_inside"] == len(inside) == 125
    assert km["expected_inside"] == pytest.approx(inside.prediction.sum())
    assert km["baseline_expected_inside"] == pytest.approx(inside.baseline.sum())
    assert {part["group"]: part["mostly_outside"] for part in model["groups"]} == {
        "low": True,
        "up": False,
    }
    overview = overview_of(elver, folder, 3)
    assert "Of the 125 km inside the training range" in overview
    assert "cannot speak for the other 75 km" in overview


def test_a_change_from_a_baseline_that_is_outside_is_not_claimed(elver, river, tmp_path):
    hot = river.assign(temp=river.temp + 6)
    flags = {"shift": {"temp": -6}, "length": "km", "registry": elver.registry}
    outcome = workflows.score("fish", hot, tmp_path / "cooled.csv", **flags)
    assert outcome["models"][0]["km"]["lost"] is None


@pytest.mark.parametrize("form", ["network", "table", "partitions"])
def test_a_repeated_segment_counts_once(elver, river, tmp_path, form):
    repeated = pd.concat([river, river[20:80]]).sample(frac=1, random_state=0)
    data, output, flags = tmp_path / "in.csv", tmp_path / "out.csv", "--by half --length km"
    once = elver.json("score fish", _saved(river, data), "-o", output, flags)["models"][0]
    _saved(repeated, data)
    if form == "network":
        elver("network", data, "--topology seg,down --length km -o", tmp_path / "rivers.csv")
        data, flags = tmp_path / "rivers.csv", "--by half"
    elif form == "partitions":
        data, output = tmp_path / "parts", tmp_path / "scored"
        table = pa.Table.from_pandas(repeated, preserve_index=False)
        pq.write_to_dataset(table, data, max_rows_per_file=100, row_group_size=100)
    (model,) = elver.json("score fish", data, "-o", output, flags)["models"]
    assert model["km"] == pytest.approx(once["km"]) and model["km"]["total"] == SEGMENTS
    assert [part["km"]["total"] for part in model["groups"]] == [100, 100]
    assert model["rows"]["repeated"] == 60
    assert totals_of(output).km["total"] == SEGMENTS


def test_the_pieces_of_one_segment_all_count(elver, river, tmp_path):
    pieces = pd.concat([river, river.assign(km=0.5)])
    arguments = _saved(pieces, tmp_path / "in.csv"), "-o", tmp_path / "out.csv", "--length km"
    assert elver.json("score fish", *arguments)["models"][0]["km"]["total"] == 1.5 * SEGMENTS


def _saved(frame, path):
    frame.to_csv(path, index=False)
    return path
