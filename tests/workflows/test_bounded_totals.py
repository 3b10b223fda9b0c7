"""Bounds on totals: against a textbook interval, every draw of every row, and in the report."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from elver import workflows
from elver.scoring.bounds import bounds, sample, with_ties
from elver.scoring.totals import totals_of
from tests.cli.running import Elver
from tests.servers import Served

SITES, SEGMENTS = 600, 12_000
FIT = "--response found --predictors temp,noise --trees 150 --learning-rate 0.05 --folds 4"


def places(count, seed):
    random = np.random.default_rng(seed)
    temp, noise = random.uniform(10.05, 17.95, (2, count))
    table = pd.DataFrame({"temp": temp, "noise": noise, "km": random.gamma(2, 0.5, count)})
    region = np.where(np.arange(count) < 60, "small", np.where(temp < 14, "cold", "warm"))
    return table.assign(region=region, x=temp, y=noise)


def truth(temp):
    return 1 / (1 + np.exp(0.7 * (temp - 14)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bounds")


@pytest.fixture(scope="module")
def elver(folder):
    surveys = places(SITES, 0).assign(site=np.arange(SITES)).drop(columns=["x", "y"])
    surveys["found"] = np.random.default_rng(1).binomial(1, truth(surveys.temp))
    surveys.to_csv(folder / "surveys.csv", index=False)
    pd.concat([surveys] * 4).to_csv(folder / "revisits.csv", index=False)
    places(SEGMENTS, 2).to_parquet(folder / "river.parquet")
    elver = Elver(folder)
    elver("train fish", folder / "surveys.csv", FIT)
    return elver


def scored(elver, folder, flags="", model="fish", name="out.parquet"):
    arguments = "score", model, folder / "river.parquet", "-o", folder / name, "--length km"
    return elver.json(*arguments, flags)["models"][0]


def width(km, key):
    return km[f"{key}_upper"] - km[f"{key}_lower"]


def test_expected_kilometres_are_about_as_sure_as_the_mean_of_the_surveys(elver, folder):
    km, river = scored(elver, folder)["km"], places(SEGMENTS, 2)
    true = truth(river.temp)
    textbook = 2 * 1.645 * np.sqrt(np.mean(true * (1 - true)) / SITES) * river.km.sum()
    assert 0.8 < width(km, "expected") / textbook < 1.4
    assert km["expected_lower"] < true @ river.km < km["expected_upper"]
    assert km["suitable_lower"] < km["suitable"] < km["suitable_upper"]


def test_the_same_visits_four_times_over_make_nothing_surer(elver, folder):
    elver("train again", folder / "revisits.csv", FIT, "--id site")
    once, again = (scored(elver, folder, model=name)["km"] for name in ("fish", "again"))
    assert width(again, "expected") > 0.75 * width(once, "expected")


def test_a_sample_of_rows_gives_the_bounds_that_all_would(elver, folder, monkeypatch):
    flags = "--shift temp=-1 --where region=small,warm --by region"
    sampled = scored(elver, folder, flags)
    monkeypatch.setattr("elver.scoring.bounds._ROWS_SAMPLED", SEGMENTS)
    whole = scored(elver, folder, flags)
    for ours, exact in zip([sampled, *sampled["groups"]], [whole, *whole["groups"]], strict=True):
        for key in ("expected", "expected_change", "net_change"):
            for end in (f"{key}_lower", f"{key}_upper"):
                assert abs(ours["km"][end] - exact["km"][end]) <= 0.15 * width(exact["km"], key)
    cold = next(group["km"] for group in sampled["groups"] if group["group"] == "cold")
    assert cold["expected_change_lower"] == cold["expected_change_upper"] == 0
    table = pd.read_csv(folder / "out_by_region.csv")
    assert (table.expected_lower_km < table.expected_km).all()


def test_a_sample_stands_for_each_stratum_exactly():
    random = np.random.default_rng(0)
    strata, sizes = random.geometric(0.3, 50_000), random.gamma(0.5, size=50_000).round(1)
    rows, weights = sample(strata, sizes, random.random(50_000))
    assert len(rows) < 2_000
    totals = np.bincount(strata, sizes)
    assert np.bincount(strata[rows], weights, len(totals)) == pytest.approx(totals)


def test_rows_near_the_threshold_widen_suitable_length_though_their_errors_cancel():
    def ends(doubtful):
        crossings = np.resize([1.0, -1.0], (40, doubtful))
        errors = {"suitable": with_ties(crossings).sum(axis=1)}
        return [end for _, end in bounds({"total": 1000, "suitable": 500}, errors, False)]

    assert ends(0) == [500, 500]
    assert np.mean(ends(100)) == pytest.approx(500)
    assert np.ptp(ends(200)) == pytest.approx(2 * np.ptp(ends(100))) and np.ptp(ends(100)) > 0


@pytest.mark.parametrize("ending", ["gpkg", "shp", "csv"])
def test_the_record_keeps_the_bounds(elver, folder, ending):
    km = scored(elver, folder, "--xy x,y --crs EPSG:3857", name=f"kept.{ending}")["km"]
    assert totals_of(folder / f"kept.{ending}").km == pytest.approx(km)


def test_an_edited_file_has_no_bounds(elver, folder):
    scored(elver, folder, name="cut.csv")
    pd.read_csv(folder / "cut.csv")[:100].to_csv(folder / "cut.csv", index=False)
    assert "expected_lower" not in totals_of(folder / "cut.csv").km


def test_no_change_is_claimed_where_the_bounds_span_zero(elver, folder):
    def said(shift):
        arguments = folder / "river.parquet", "-o", folder / "s.parquet", "--length km --shift"
        printed = elver("score fish", *arguments, shift).stdout
        elver("report fish --map", folder / "s.parquet", "--xy x,y -o", folder / "report.html")
        return printed, (folder / "report.html").read_text()

    printed, page = said("temp=1")
    assert "90% bounds" in printed and "No change is claimed" not in printed
    assert re.search(r"change in what is expected is -[\d,]+ km \(-[\d,]+ to -[\d,]+\)", page)
    printed, page = said("noise=0.2")
    assert "No change is claimed" in printed and "No change is claimed in what is expected" in page


def test_a_model_that_was_not_cross_validated_has_none(elver, folder):
    elver("train quick", folder / "surveys.csv", FIT, "--folds 0")
    assert "expected_lower" not in scored(elver, folder, model="quick")["km"]


def test_a_server_gives_the_same_bounds(elver, folder):
    here = scored(elver, folder, "--shift temp=1")
    with Served(folder, elver.registry) as server, server.connect() as client:
        river, flags = folder / "river.parquet", {"length": "km", "shift": {"temp": 1}}
        there = workflows.score("fish", river, folder / "far.parquet", client=client, **flags)
    assert json.loads(json.dumps(there.models[0].km)) == here["km"]
