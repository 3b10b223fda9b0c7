"""The deterministic bernoulli fit to the eel data, against gbm 2.2.3 and dismo 1.3-16."""

import json
import subprocess

import numpy as np
import pytest

from elver.engine.explain import explain
from tests.servers import program

from ..tables import fit, read_csv


@pytest.fixture(scope="module")
def case(shared):
    return json.loads((shared / "reference/gbm.json").read_text())["bernoulli"]


@pytest.fixture(scope="module")
def fitted(shared, case):
    table = read_csv(shared / "reference/fit.csv")
    keys = ("response", "tree_complexity", "trees", "learning_rate", "bag_fraction", "weight")
    model = fit(table, folds=0, predictors=case["predictors"], **{key: case[key] for key in keys})
    return model, table


@pytest.fixture
def explained(fitted):
    return lambda part, **request: explain(*fitted, {"parts": [part], **request})[part]


def test_partial_dependence(case, explained):
    expected = case["partial_dependence"]
    (curve,) = explained("curves", predictors=[expected["predictor"]], points=len(expected["x"]))
    np.testing.assert_allclose(curve["x"], expected["x"], rtol=0, atol=1e-10)
    np.testing.assert_allclose(curve["link"], expected["link"], rtol=0, atol=1e-8)


# By formula, since dismo reorders the columns and a `gbm.fit` model reads them by position.
INTERACTIONS = """
data <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
case <- jsonlite::fromJSON(commandArgs(TRUE)[2])
model <- gbm::gbm(reformulate(case$predictors, case$response), "bernoulli", data, weights = weight,
  n.trees = case$trees, interaction.depth = case$tree_complexity, shrinkage = case$learning_rate,
  bag.fraction = 1)
model$gbm.call <- list(dataframe = data, gbm.x = match(case$predictors, names(data)),
  predictor.names = case$predictors, best.trees = case$trees)
cat(jsonlite::toJSON(suppressMessages(dismo::gbm.interactions(model))$interactions, digits = NA))
"""


def test_interaction_sizes_as_gbm_interactions_gives_them(shared, case, explained, tmp_path):
    keys = ("response", "predictors", "trees", "tree_complexity", "learning_rate")
    (tmp_path / "case.json").write_text(json.dumps({key: case[key] for key in keys}))
    (tmp_path / "sizes.R").write_text(INTERACTIONS)
    files = tmp_path / "sizes.R", shared / "reference/fit.csv", tmp_path / "case.json"
    printed = subprocess.check_output([program("Rscript"), *files], text=True)
    expected = np.array(json.loads(printed[printed.index("[[") :]))
    found = np.zeros_like(expected)
    for row in explained("interactions"):
        found[*sorted(case["predictors"].index(row[key]) for key in "ab")] = row["size"]
    assert expected.max() > 20
    np.testing.assert_allclose(found, expected, rtol=0, atol=0.005)  # dismo rounds to 0.01


def test_partial_dependence_on_levels_as_plot_gbm_gives_it(explained):
    (curve,) = explained("curves", predictors=["Method"])
    assert curve["x"] == ["electric", "mixture", "net", "spo", "trap"]
    expected = [-1.85310427289, -1.93192365115, -2.70745374121, -2.65326564945, -2.93607180358]
    np.testing.assert_allclose(curve["link"], expected, rtol=0, atol=1e-8)


def test_a_surface_as_plot_gbm_gives_it(explained):
    (surface,) = explained("surfaces", pairs=[["SegSumT", "USRainDays"]])
    found = np.array(surface["link"])[[0, 39, 34, 39], [0, 0, 7, 39]]
    expected = [-3.049249271316, -0.439607940766, -0.436965193324, -1.317023545760]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def test_h_as_interact_gbm_gives_it(explained):
    h = {frozenset((row["a"], row["b"])): row["h"] for row in explained("interactions")}
    assert h[frozenset(("SegSumT", "USRainDays"))] == pytest.approx(0.0722183133021, abs=1e-8)
    assert h[frozenset(("SegSumT", "Method"))] == pytest.approx(0.153665357684, abs=1e-8)
    assert h[frozenset(("LocSed", "USSlope"))] == pytest.approx(0.163677923591, abs=1e-8)
