"""What the report tells a manager and a reviewer."""

import re

import geopandas
import numpy as np
import pandas as pd
import pytest

from elver import workflows
from elver.gis.records.scores import About
from elver.report.briefing.overview import curve_in_words
from tests.cli.running import network, surveys, write

from .browser import browser

LABEL = "Summer <b>air</b> temperature, mean"
_TABLE = "[...document.getElementById('%s').rows].map(row => [...row.cells].map(c => c.innerText))"
_BOOSTING = "--trees 150 --learning-rate 0.05 --tree-complexity 2 --folds 3"


@pytest.fixture(scope="module")
def warmed(elver, folder):
    flags = "--response present --predictors temperature,slope,forest,substrate"
    naming = f"--label 'temperature={LABEL}' --label 'present=Virtual eel' --unit temperature=°C"
    elver("train eel", write(folder / "eel.csv", surveys()), flags, naming, _BOOSTING)
    scenario = "--shift temperature=2 --length length_km --by substrate -o"
    elver("score eel", write(folder / "rivers.gpkg", network()), scenario, folder / "warm.gpkg")
    elver("report eel -o", folder / "warm.html", "--map", folder / "warm.gpkg")
    return folder / "warm.html"


def test_a_scenario_has_its_map_its_kilometres_and_plain_sentences(warmed, client, tmp_path):
    rows = geopandas.read_file(warmed.with_suffix(".gpkg"), layer="warm")
    inside = (rows.outside == "") & (rows.baseline_outside == "")
    gained, lost = (rows.length_km[inside & (rows.change == sign)].sum() for sign in (1, -1))
    doubtful = rows.length_km[~inside & (rows.change == -1)].sum()
    with browser(tmp_path) as tab:
        tab.open(warmed, 360, 700)
        assert tab.value("document.documentElement.scrollWidth") == 360
        assert tab.value("document.querySelectorAll('script, #overview b b').length") == 0
        assert tab.value("document.querySelector('#figure-map-change img').naturalWidth") == 1440
        words = tab.value("document.getElementById('overview').innerText")
        totals, groups, odmap = (tab.value(_TABLE % id) for id in ("totals", "groups", "odmap"))
        assert (tab.requests, tab.complaints) == ([], [])
    assert totals[0][1:3] == ["km inside", "km outside"]
    km = {row[0]: row[1:3] for row in totals}
    assert km["Gained"][0] == f"{gained:,.1f}" and km["Lost"] == [
        f"{lost:,.1f}",
        f"{doubtful:,.1f}",
    ]
    ends = r"\([\d,]+ to [\d,]+\)"
    assert re.search(f"{gained:,.0f} km {ends} gained and {lost:,.0f} km {ends} lost", words)
    assert "temperature +2" in words
    assert f"is highest where {LABEL} is about" in words and "°C" in words
    assert f"{client.get('eel').summary.cv.auc:.0%} of the time" in words
    in_mud = rows.length_km[rows.substrate == "mud"].sum()
    assert ["mud", f"{in_mud:,.1f}"] in [row[:2] for row in groups]
    sections = [row[0] for row in odmap if len(row) == 1]
    assert sections == ["Overview", "Data", "Model", "Assessment", "Prediction"]
    answers = dict(row for row in odmap if len(row) == 2)
    assert answers["Focal taxon"] == "Virtual eel" and "temperature +2" in answers["Transfer data"]
    assert answers["Authorship"] == "For the author to fill in."


def test_labels_stay_with_a_version_through_export_and_retraining(warmed, elver, client, tmp_path):
    elver("export eel -o", tmp_path / "eel.elver")
    elver("import", tmp_path / "eel.elver", "--name copy")
    elver("retrain copy", warmed.with_name("eel.csv"))
    about = About.of_model(client.get("copy:2").summary)
    assert about.caption("temperature") == f"{LABEL} (°C)" and about.caption("slope") == "slope"
    wrong = "--response present --label depth=Depth"
    assert "no column 'depth'" in elver.refusal("train eel", warmed.with_name("eel.csv"), wrong)


def test_the_predictors_ranges_gaps_piles_and_correlations_are_those_of_pandas(client, tmp_path):
    random = np.random.default_rng(3)
    table = pd.DataFrame(random.normal(size=(400, 4)), columns=["a", "piled", "coded", "y"])
    table["y"] += 2 * table.a
    table["follows"] = np.exp(random.normal(-3 * table.a).round(1))
    table["order"] = random.choice([1, 2, 3], 400, p=[0.9, 0.07, 0.03])
    table.loc[:59, "follows"], table.loc[:99, "piled"], table.loc[:4, "coded"] = np.nan, 0, -99
    client.train("screened", table, response="y", trees=20, learning_rate=0.1, folds=0)
    found = {row["predictor"]: row for row in client.explain("screened", parts="ranges")["ranges"]}
    for name, row in found.items():
        expected = table[name].agg(["min", "median", "max"]).tolist()
        assert [row["low"], row["median"], row["high"]] == pytest.approx(expected)
        assert row["missing"] == table[name].isna().sum()
    rho = table.corr("spearman").a.follows
    assert {name: row["correlations"] for name, row in found.items() if row["correlations"]} == {
        "a": {"follows": pytest.approx(rho)},
        "follows": {"a": pytest.approx(rho)},
    }
    assert {name: row["pile"] for name, row in found.items() if row["pile"]} == {
        "piled": {"value": 0, "sites": 100},
        "coded": {"value": -99, "sites": 5},
    }
    (page,) = workflows.report("screened", tmp_path / "report.html", client=client)
    for words in (
        "Exactly -99 in 5 rows",
        f"Correlated with a ({rho:+.2f})",
        "accuracy is unknown",
    ):
        assert words in page.read_text()


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        (lambda x: x, "rises with depth"),
        (lambda x: -x + 500 * (x > 97), "falls with depth"),  # the jump rests on three sites
        (lambda x: -((x - 40) ** 2), "is highest where depth is about 40"),
        (lambda x: (x - 60) ** 2, "is lowest where depth is about 60"),
        (lambda x: np.sin(x / 16), "varies unevenly with depth"),
        (lambda x: 0 * x, ""),
    ],
)
def test_a_curve_is_described_where_the_sites_are(warmed, client, shape, words):
    x = np.arange(101.0)
    curve = {"predictor": "depth", "x": x, "percentiles": x.tolist(), "response": shape(x)}
    assert curve_in_words(curve, About.of_model(client.get("eel").summary)) == words
