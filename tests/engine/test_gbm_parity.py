import json
from pathlib import Path

import numpy as np
import pytest

from elver.engine.assess.evaluation import evaluate
from elver.engine.model.model import PredictOptions

from .tables import fit, labels_of, read_csv

ORACLE = Path(__file__).parent / "oracle"
ANSWERS = json.loads((ORACLE / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS["cases"])
def test_gives_gbms_answers(name):
    case = ANSWERS["cases"][name]
    model = fit(read_csv(ORACLE / "fit.csv"), folds=0, **case["settings"])
    options = PredictOptions("link", set={"effort": 0} if case["settings"]["offset"] else {})
    link = model.predict(read_csv(ORACLE / "new.csv"), options)["prediction"]
    np.testing.assert_allclose(link, case["link"], rtol=0, atol=1e-8)
    assert model.summary["influence"] == pytest.approx(case["influence"], abs=1e-8)


def test_mess_is_dismos():
    table = read_csv(ORACLE / "fit.csv")
    model = fit(table, "present", predictors="temperature,distance,bed", folds=0, trees=5)
    options = PredictOptions(shift={"temperature": 4}, extras=["mess"])
    answer = model.predict(read_csv(ORACLE / "new.csv"), options)
    np.testing.assert_allclose(answer["mess"], ANSWERS["mess_4_warmer"], atol=1e-9)
    beyond = np.flatnonzero(answer["mess"] < 0)
    assert len(beyond)
    for row in beyond:
        assert labels_of(answer["mess_predictor"])[row] in labels_of(answer["outside"])[row]


@pytest.fixture(scope="module")
def eel(shared):
    return [read_csv(shared / "data" / "anguilla" / name) for name in ("train.csv", "test.csv")]


def test_the_eel_model_falls_in_dismos_ranges(eel):
    def middle(values):
        return round(np.median(values), 3)  # as the ranges are given

    paper = {"tree_complexity": 5, "learning_rate": 0.005, "bag_fraction": 0.5}
    models = [fit(eel[0], "Angaus", seed=seed, **paper) for seed in range(5)]
    tests = [evaluate(model, eel[1], "Angaus_obs") for model in models]
    assert 1100 <= middle([m.summary["trees"] for m in models]) <= 1650
    assert 0.681 <= middle([m.summary["cv"]["deviance"] for m in models]) <= 0.701
    assert 0.870 <= middle([m.summary["cv"]["auc"] for m in models]) <= 0.876
    assert 0.749 <= middle([scores["deviance"] for scores in tests]) <= 0.761
    assert 0.854 <= middle([scores["auc"] for scores in tests]) <= 0.858
    assert models[0].summary["training"]["null_deviance"] == pytest.approx(1.0063, abs=1e-4)
    assert next(iter(models[0].summary["influence"].items())) == (
        "SegSumT",
        pytest.approx(23, abs=2),
    )


def test_the_tutorials_5000_trees_leave_dismos_residual_deviance(eel):
    settings = {"tree_complexity": 5, "learning_rate": 0.005, "trees": 5000, "folds": 0}
    model = fit(eel[0], "Angaus", exclude="LocSed", **settings)
    assert 1000 * model.summary["training"]["deviance"] == pytest.approx(203.8, rel=0.02)


def test_the_eel_model_needs_only_its_response(eel):
    model = fit(eel[0], "Angaus")
    assert "Site" in model.summary["left_out"]
    assert len(model.summary["predictors"]) == 12
    assert model.summary["trees"] >= 1000
    assert evaluate(model, eel[1], "Angaus_obs")["auc"] >= 0.85


def test_auto_beats_brt_on_the_eel_test_sites(eel):
    def deviance(kind):
        models = (fit(eel[0], "Angaus", kind=kind, seed=seed) for seed in range(5))
        return np.mean([evaluate(model, eel[1], "Angaus_obs")["deviance"] for model in models])

    assert deviance("auto") < deviance("brt")
