"""What describes a visit is held when scoring, and is never shown as a driver."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from elver import workflows
from elver.gis.tables import read_table
from tests.species.records import QUICK, saved

from .test_web_map import contents_of

SEG = np.arange(1, 61)
RIVER = pd.DataFrame({"seg": SEG, "down": SEG - 1, "km": 1.0, "warmth": np.linspace(-1, 1, 60)})
PLACED = "--xy seg,km --crs EPSG:2193"


@pytest.fixture(scope="module")
def surveys(elver, folder):
    """Trains `gear-eel` and `gear-smelt`, in which the method matters more than the place."""
    random, count = np.random.default_rng(0), 600
    table = pd.DataFrame({"warmth": random.normal(size=count)})
    table["fishmethod"] = random.choice(["Electric", "Trap"], count, p=[0.6, 0.4])
    table["year"] = random.integers(2000, 2019, count)
    link = 4 * (table.fishmethod == "Electric") - 2 + table.warmth - (table.year - 2009) / 10
    table["eel"] = (link > random.logistic(size=count)).astype(int)
    table["smelt"] = (table.warmth.rank() <= 6).astype(int)
    # A worker may come back to this module, and the registry lasts the session.
    fit = "--response eel,smelt --keep-weak --request-id gear"
    elver("train gear", saved(table, folder / "gear.csv"), fit, QUICK)
    return table


def scoring(elver, tmp_path, table, flags=""):
    arguments = saved(table, tmp_path / "in.csv"), "-o", tmp_path / "out.csv", flags
    return elver.json("score gear-eel", *arguments), pd.read_csv(tmp_path / "out.csv")


def test_score_holds_them_says_so_and_set_changes_them(surveys, elver, client, tmp_path):
    def expected(**visit):
        return client.predict("gear-eel", RIVER.assign(**visit)).values

    outcome, rows = scoring(elver, tmp_path, RIVER)
    assert outcome["held"]["gear-eel:1"]["fishmethod"] == "Electric"
    assert_allclose(rows.prediction, expected(fishmethod="Electric", year=2018))
    printed = elver("score gear-eel", tmp_path / "in.csv", "-o", tmp_path / "out.csv").stdout
    assert "fishmethod held at Electric, year held at 2018" in printed
    assert "read from each row" not in printed
    dated = saved(RIVER.assign(year=1990), tmp_path / "dated.csv")
    printed = elver("score gear-eel", dated, "-o", tmp_path / "out.csv").stdout
    assert "read from each row, unless --set holds them at one value: year\n" in printed

    outcome, rows = scoring(elver, tmp_path, RIVER, "--set FishMethod=Trap --set year=2001")
    assert outcome["held"] == {"gear-eel:1": {"fishmethod": "Trap", "year": "2001"}}
    assert_allclose(rows.prediction, expected(fishmethod="Trap", year=2001))
    assert "scenario" not in outcome
    shifted = "score gear-eel", tmp_path / "in.csv", "-o", tmp_path / "b.csv", "--shift year=10%"
    assert "--set" in elver.refusal(*shifted)


def test_surveys_give_their_own_and_a_network_does_not(surveys, elver, client, tmp_path):
    outcome, rows = scoring(elver, tmp_path, surveys)
    assert "held" not in outcome
    assert_allclose(rows.prediction, client.predict("gear-eel", surveys).values)
    outcome, _ = scoring(elver, tmp_path, surveys, "--set fishmethod=Trap")
    assert outcome["held"] == {"gear-eel:1": {"fishmethod": "Trap"}} and "scenario" not in outcome

    lines, rivers = saved(RIVER.assign(year=1975), tmp_path / "lines.csv"), tmp_path / "rivers.csv"
    elver("network", lines, "--topology seg,down --length km -o", rivers)
    predicted = elver.predictions("gear-eel", rivers, tmp_path / "map.csv")
    assert_allclose(predicted, client.predict("gear-eel", RIVER).values)


def test_a_map_is_of_a_catch_by_a_method_and_explains_only_the_place(surveys, elver, tmp_path):
    scored, flags = tmp_path / "map.gpkg", "--set fishmethod=Trap --contributions --scale link"
    arguments = "score gear-eel", saved(RIVER, tmp_path / "in.csv"), PLACED, "-o", scored
    elver(*arguments, flags)
    rows = read_table(scored, "map").to_pandas()
    parts = rows.filter(like="contribution_")
    assert list(parts) == ["contribution_warmth", "contribution_base"]
    assert_allclose(parts.sum(axis=1), rows.prediction, atol=1e-6)
    elver(*arguments, flags.removesuffix("--scale link"))
    elver("map", scored, "-o", tmp_path / "map.html")
    (group,) = contents_of(tmp_path / "map.html")["groups"]
    assert group["layers"][0]["title"] == "Probability of a catch by Trap"
    assert list(group["model"]["contributions"]) == ["warmth", "base"]
    assert "year held at 2018" in (tmp_path / "map.html").read_text()


def test_no_sentence_table_or_figure_makes_one_a_driver(surveys, elver, client, tmp_path):
    summary = client.get("gear-eel").summary
    assert max(summary.influence, key=summary.influence.get) == "fishmethod"
    elver("report gear-eel -o", tmp_path / "one.html", "--figures", tmp_path / "figures")
    page = (tmp_path / "one.html").read_text()
    assert "leans most on warmth" in page and "Probability of a catch rises with warmth" in page
    assert "fishmethod" not in re.search(r'id="predictors">.*?</table>', page, re.DOTALL)[0]
    naming = [f.stem for f in tmp_path.glob("figures/*.csv") if "fishmethod" in f.read_text()]
    assert naming == ["gear-eel-visit"]
    drivers, visit = elver("explain gear-eel").stdout.split("describes the visit")
    assert "fishmethod" not in drivers and "Electric" in visit
    figure = workflows.plot("gear-eel", "influence", client=client)
    assert [tick.get_text() for tick in figure.axes[0].get_yticklabels()] == ["warmth"]

    elver("report gear-* -o", tmp_path / "all.html", "--figures", tmp_path / "all")
    assert "fishmethod" not in (tmp_path / "all" / "gear-influence.csv").read_text()
    assert "<td>rises with warmth</td>" in (tmp_path / "all.html").read_text()


def test_the_aucs_interval_stands_beside_it(surveys, elver, client, folder, tmp_path):
    cv = client.get("gear-smelt").summary.cv
    interval = f"{cv.auc_lower:.3f} to {cv.auc_upper:.3f}"
    assert cv.auc - cv.auc_lower > 0.1  # as there are 6 presences
    fit = "--response eel,smelt --keep-weak"
    assert interval in elver("train again", folder / "gear.csv", fit, QUICK).stdout
    for ref in ("gear-*", "gear-smelt"):
        elver("report", ref, "-o", tmp_path / "report.html")
        assert f"{cv.auc:.3f} ({interval})" in (tmp_path / "report.html").read_text()
    tested = elver.json("evaluate gear-*", folder / "gear.csv")[1]
    interval = f"{tested['auc_lower']:.3f} to {tested['auc_upper']:.3f}"
    assert interval in elver("evaluate gear-*", folder / "gear.csv").stdout


def test_scoring_a_weak_version_gives_a_notice_and_no_warning_a_batch(client, caplog):
    noise = RIVER.assign(found=SEG % 2)[["warmth", "found"]]
    client.train("noise", noise, response="found", trees=10, folds=5, keep_weak=True)
    with warnings.catch_warnings(action="error"):
        workflows.score("noise", RIVER, client=client)
    assert "weak" in caplog.text
