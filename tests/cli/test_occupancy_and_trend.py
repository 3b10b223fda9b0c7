"""`train --detection` and `trend`, from files to pages."""

import json

import numpy as np
import pyarrow as pa
import pytest

from elver import workflows
from elver.gis.tables import read_table

from .running import column, write

WAIKATO = "Dist2Coast_FromMid,loc_elev,loc_slope,local_twarm"


@pytest.mark.parametrize("name", ["crossbill", "waikato"])
def test_straight_terms_equal_unmarked(name, elver, shared, tmp_path):
    reference = json.loads((shared / f"reference/occupancy_{name}.json").read_text())
    folder = shared / "data" / name
    if name == "crossbill":
        site, places = "site", folder / "visits.csv"
        data = places, "--response detected --detection date"
    else:
        site, places = "nzsegment", folder / "network.csv"
        flags = f"--response longfin --detection fishmethod --occasion none --predictors {WAIKATO}"
        data = folder / "surveys.csv", flags, "--network", places
    shown = elver.json("train a", *data, f"--id {site} --kind gam --linear --folds 3")["detection"]
    assert shown["log_likelihood"] == pytest.approx(reference["log_likelihood"], abs=1e-6)
    assert shown["mean"] == pytest.approx(reference["mean_detection"], abs=1e-5)
    predicted = elver.predictions("a", places, tmp_path / "map.csv")
    by_site = dict(zip(column(tmp_path / "map.csv", site).astype(int), predicted, strict=True))
    ours = [by_site[number] for number in reference["site"]]
    np.testing.assert_allclose(ours, reference["occupancy"], atol=1e-4)


@pytest.fixture
def records(tmp_path):
    """A simulated long table, in which <b>eel declines, trout does not, and mudfish is rare."""
    random, rows = np.random.default_rng(0), []
    for site, depth in enumerate(random.normal(size=100)):
        for year in random.choice(range(1990, 2020), 2, replace=False):
            links = {"<b>eel": 2 * depth - (year - 2005) / 5, "trout": -2 * depth, "mudfish": -4.5}
            there = [name for name, link in links.items() if random.logistic() < link]
            for visit, method in enumerate(random.choice(["net", "trap"], 3)):
                caught = [x for x in there if random.random() < (0.7 if method == "net" else 0.4)]
                about = {"card": f"{site}-{year}-{visit}", "site": site, "year": int(year)}
                about |= {"method": str(method), "depth": depth}
                rows += [about | {"taxon": taxon} for taxon in caught or ["nospec"]]
    return write(tmp_path / "records.csv", pa.Table.from_pylist(rows))


def test_each_species_of_a_long_table_is_fitted_mapped_reported_and_retrained(
    elver, records, tmp_path
):
    flags = "--species taxon --visit card --id site --detection method --folds 3"
    printed = elver("train fish", records, flags).stdout
    assert "occupancy" in printed and "Too rare" in printed
    assert "method: trap" in elver("show fish-trout").stdout
    places = {"depth": [-2.0, 2.0], "lon": [175.0, 175.1], "lat": [-37.0, -37.1]}
    places, scored = write(tmp_path / "places.csv", pa.table(places)), tmp_path / "map.csv"
    shallow, deep = elver.predictions("fish-trout", places, scored)
    assert shallow > 0.85 > 0.15 > deep
    elver("map", scored, "--xy lon,lat -o", tmp_path / "map.svg")
    assert "Probability of presence<" in (tmp_path / "map.svg").read_text()
    elver("report fish-trout -o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "visits to be 95% sure" in page and "a site was one place in one year" in page
    elver("promote fish-trout champion")
    again = elver.json("retrain fish-trout", records, "--promote champion", status=3)
    first = elver.json("show fish-trout:1")["detection"]
    assert again["detection"]["log_likelihood"] == pytest.approx(first["log_likelihood"])


def test_the_trends_of_a_community(elver, records, tmp_path):
    page = tmp_path / "trends.html"
    flags = "--species taxon --visit card --id site --time year"
    found = {each["species"]: each for each in elver.json("trend", records, flags, "-o", page)}
    assert found["<b>eel"]["verdict"] == "declining"
    assert found["trout"]["lower"] < 0 < found["trout"]["upper"]
    assert found["trout"]["adjusted_for"] == ["method", "depth"]
    assert page.read_text().count("<svg") == 2 and "<b>eel" not in page.read_text()
    assert "It is declining." in elver("trend", records, flags, "--only '<b>eel'").stdout
    assert "--time" in elver.refusal("trend", records, "--species taxon --visit card")
    assert "web page" in elver.refusal("trend", records, flags, "-o", records)


def test_one_response_is_not_adjusted_for_another(records):
    table = read_table(records)
    taxon = np.array(table["taxon"].to_pylist())
    wide = table.select(["site", "year", "depth"])
    for name in ("trout", "nospec"):
        wide = wide.append_column(name, pa.array(1 * (taxon == name)))
    both = workflows.trend(wide, response=["trout", "nospec"], time="year", id="site")
    alone = workflows.trend(wide.drop_columns("nospec"), response="trout", time="year", id="site")
    assert both[0] == alone and both[1].adjusted_for == ["depth"]
