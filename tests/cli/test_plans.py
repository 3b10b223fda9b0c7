"""Plans for a budget, barriers in series, their maps and scenarios, and `network --basins`."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from elver import workflows
from elver.engine.errors import InvalidInput
from elver.networks.money import read_budgets
from elver.report.maps.barriers import barriers_on_map
from elver.report.maps.layout import lay_out
from elver.report.maps.scored import Scored
from tests.report.browser import browser

from .running import QUICK, Elver

DAMS = 'name,x,y,price\nlower,0,10000,"$1,200"\n<b>upper,40,10100,$800\nculvert,500,5150,$300\n'


def test_fipex_gives_the_best_index_for_each_budget(shared):
    sections = pd.read_csv(shared / "data/fipex/sections.csv", dtype={"downstream": str})
    dams = sections.assign(cost=np.random.default_rng(0).integers(1, 20, len(sections)))[1:]
    flags = {"topology": "section,downstream", "length": "length", "barriers": dams, "cost": "cost"}
    planned = workflows.connectivity(sections, budget=[25, 50, 100, 200], **flags)
    plans = planned.attrs["elver"]["plans"]
    assert [round(plan["dci"], 3) for plan in plans] == [11.461, 22.805, 85.395, 92.171]
    assert all(plan["optimal"] for plan in plans)
    assert planned.cost @ planned.fix_100 == plans[2]["cost"] <= 100

    planned = workflows.connectivity(sections, budget=100, for_="potamodromous", **flags)
    (plan,) = planned.attrs["elver"]["plans"]
    flags |= {"barriers": dams[planned.fix_100 == 0], "cost": None}
    after = workflows.connectivity(sections, **flags).attrs["elver"]
    assert plan["optimal"] and plan["dci"] == pytest.approx(after["dci_potamodromous"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two dams 100 m apart shut off 100 km, and a culvert 1.5 km. Lines run from the mouth up."""
    folder = tmp_path_factory.mktemp("plans")
    ends = [(0, 0, 0, 5), (0, 5, 0, 10.05), (0, 10.05, 0, 110.1), (0, 5, 2, 5)]
    shapes = shapely.linestrings(1e3 * np.reshape(ends, (4, 2, 2)))
    table = {"seg": [1, 2, 3, 4], "down": [0, 1, 2, 1], "km": shapely.length(shapes) / 1e3}
    gpd.GeoDataFrame(table, geometry=shapes, crs=32618).to_file(folder / "lines.gpkg")
    (folder / "dams.csv").write_text(DAMS)
    flags = {"topology": "seg,down", "length": "km", "barriers": folder / "dams.csv"}
    workflows.network(folder / "lines.gpkg", folder / "rivers.gpkg", **flags)
    return folder


def planning(folder, flags, dams="dams.csv"):
    reading = "--barriers", folder / dams, "--barrier-id name -o", folder / "plan.csv"
    return "connectivity", folder / "rivers.gpkg", *reading, flags


def test_dams_in_series_lead_the_summary(elver, folder):
    printed = elver(*planning(folder, "")).stdout.partition("(diadromous)")[2].splitlines()
    assert printed[2].split() == ["lower", "+", "<b>upper", "1", "100.1"]
    ranked = pd.read_csv(folder / "plan.csv")
    assert ranked.rank_diadromous.tolist() == [2, 3, 1]
    assert ranked.rank_series_diadromous.tolist() == [1, 1, 3]
    assert ranked.snap_m.tolist() == pytest.approx([0, 40, 150], abs=1)


def test_costs_and_budgets_are_read_as_money(elver, folder):
    outcome = elver(*planning(folder, "--cost price --budget 100,1999,2000 --json"))
    assert "100 fixes nothing: the cheapest barrier costs 300" in outcome.stderr
    planned = pd.read_csv(folder / "plan.csv")[["fix_100", "fix_1999", "fix_2000"]]
    assert planned.T.to_numpy().tolist() == [[0, 0, 0], [1, 0, 1], [1, 1, 0]]
    assert read_budgets("2,000,000") == read_budgets("$2,000,000") == read_budgets(2e6) == [2e6]
    assert read_budgets("100,200,100") == [100, 200]
    for wrong in ("-5", "1,000,2,000", "lots", "", "nan", "€1.200"):
        with pytest.raises(InvalidInput, match="not a budget"):
            read_budgets(wrong)


@pytest.mark.parametrize(("cost", "said"), [("-$800", "cannot be -800"), ("TBD", "not a number")])
def test_a_wrong_cost_is_named(elver, folder, cost, said):
    (folder / "wrong.csv").write_text(DAMS.replace("$800", cost))
    refusal = elver.refusal(*planning(folder, "--cost price --budget 5", "wrong.csv"))
    assert said in refusal and "wrong.csv" in refusal and "price" in refusal


def test_a_plan_that_is_not_proven_gives_its_bound(elver, folder, monkeypatch):
    monkeypatch.setattr("elver.river.plans._WORK_OF_A_SEARCH", 0)
    monkeypatch.setattr("elver.river.plans._MOST_WORK", 0)
    assert "at most" in elver(*planning(folder, "--cost price --budget 1500")).stdout
    (plan,) = elver.json(*planning(folder, "--cost price --budget 1500"))["plans"]
    assert not plan["optimal"] and plan["dci"] < plan["dci_bound"] <= 100


def test_a_barrier_with_no_cost_is_not_fixed(elver, folder):
    (folder / "blank.csv").write_text(DAMS.replace("$800", ""))
    flags = "--cost price --budget 9000 --for potamodromous"
    assert elver.json(*planning(folder, flags, "blank.csv"))["plans"][0]["barriers"] == [
        "lower",
        "culvert",
    ]


def test_the_page_has_the_plan_and_the_figure_its_labels(elver, folder):
    for name in ("plan.html", "plan.svg"):
        elver(*planning(folder, "--cost price --budget 2000 --report"), folder / name)
    page = (folder / "plan.html").read_text()
    assert "<td>&lt;b&gt;upper</td>" in page and "<b>upper" not in page and "culvert" not in page
    assert 'id="figure-spending"' in page and 'id="figure-map-1"' in page
    assert "lower, &lt;b&gt;upper" in (folder / "plan.svg").read_text()
    assert "--report" in elver.refusal("map", folder / "plan.csv", "-o", folder / "dots.png")


def test_a_plan_is_scored_and_mapped_with_its_barriers(folder, tmp_path):
    elver, below = Elver(tmp_path), np.arange(200) % 3
    pd.DataFrame({"barriers_below": below, "fish": below == 0}).to_csv(tmp_path / "s.csv")
    elver("train fish", tmp_path / "s.csv", "--response fish --predictors barriers_below", QUICK)
    elver(*planning(folder, "--cost price --budget 0,2000"))
    scoring = "score fish", folder / "rivers.gpkg", "-o", tmp_path / "planned.gpkg", "--plan"
    assert "has plans for 0, 2000" in elver.refusal(*scoring, folder / "plan.csv")
    assert "fixes no barrier" in elver.refusal(*scoring, f"{folder}/plan.csv:0")
    # The network numbers its barriers, and the plan names them.
    assert elver.json(*scoring, f"{folder}/plan.csv:2000")["remove_barrier"] == ["1", "2"]

    scored = Scored.of(tmp_path / "planned.gpkg")
    dams = barriers_on_map(scored, lay_out(scored, {"": scored.theme(None)[0]}).extent)
    assert dams.places == pytest.approx(np.array([[0, 10_000], [0, 10_100], [500, 5_000]]), abs=1)
    assert dams.is_removed.tolist() == [True, True, False]
    elver("map", tmp_path / "planned.gpkg", "-o", tmp_path / "map.html")
    with browser(tmp_path) as tab:
        tab.open(tmp_path / "map.html", 800, 600)
        assert "Barrier removed" in tab.value("document.getElementById('overlays').innerText")
        assert tab.complaints == []


def test_richness_weighs_a_plan(folder):
    rivers = gpd.read_file(folder / "lines.gpkg").assign(richness=[1, 0, 0.01, 9])
    flags = {"topology": "seg,down", "length": "km", "barriers": folder / "dams.csv"}
    planned = workflows.connectivity(rivers, habitat="richness", budget=2, **flags)
    assert planned["fix_2"].to_pylist() == [1, 0, 1]  # by length alone, the two dams


def test_basins_are_connected_pieces_of_about_that_size(shared):
    flags = {"topology": "child_s,parent_s", "id": "nzsegment", "length": "length"}
    table = pd.read_csv(shared / "data/waikato/network.csv")
    built = workflows.network(table, basins=200, **flags)
    below = built.parent_s.map(built.set_index("child_s").basin)
    assert (below != built.basin).groupby(built.basin).sum().eq(1).all()  # one way out of each
    km = built[built.catchment == 3050201].groupby("basin").length_km.sum()
    assert 170 < km.mean() < 230 and km.between(75, 400).all()


def test_basins_are_named_after_their_rivers():
    names = ["Long River"] * 6 + [None] * 3 + ["Short Creek", "Ditch", None]
    down = [0, 1, 2, 3, 4, 5, 6, 7, 8, 1, 10, 11]
    lines = pd.DataFrame({"seg": range(1, 13), "down": down, "km": 1.0, "gnis_name": names})
    built = workflows.network(lines, topology="seg,down", length="km", basins=3.5)
    expected = np.repeat(["Long River 1", "Long River 2", "7", "Short Creek"], 3)
    assert built.basin.tolist() == expected.tolist()
    assert "basin" in built.attrs["elver"]["network"]["bookkeeping"]
