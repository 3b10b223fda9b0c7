from statistics import NormalDist

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import spearmanr
from sklearn import metrics as peer

from elver.engine.assess.evaluation import evaluate
from elver.engine.assess.metrics import auc, auc_interval, boyce
from elver.engine.data.table import take
from elver.engine.model.model import PredictOptions

from .tables import fit, simulated


@pytest.fixture(scope="module")
def model():
    return fit(simulated(), trees=150, learning_rate=0.05)


def test_presence_scores_are_scikit_learns(model):
    new = simulated(500, 1)
    answer = model.predict(new, PredictOptions(extras=["presence"]))
    y, p, called = new["y"], answer["prediction"], answer["presence"]
    line = sm.Logit(y, sm.add_constant(np.log(p / (1 - p)))).fit(disp=0).params
    expected = {
        "deviance": 2 * peer.log_loss(y, p),
        "deviance_explained": peer.d2_log_loss_score(y, p),
        "auc": peer.roc_auc_score(y, p),
        "correlation": np.corrcoef(y, p)[0, 1],
        "sensitivity": peer.recall_score(y, called),
        "specificity": peer.recall_score(y, called, pos_label=0),
        "tss": peer.balanced_accuracy_score(y, called, adjusted=True),
        "kappa": peer.cohen_kappa_score(y, called),
        "calibration_intercept": line[0],
        "calibration_slope": line[1],
    }
    scores = evaluate(model, new)
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert auc(y, p.round(1)) == pytest.approx(peer.roc_auc_score(y, p.round(1)))


def test_count_scores_are_scikit_learns():
    table = simulated(family="poisson") | {"w": np.linspace(1, 3, 400)}
    model = fit(table, family="poisson", weight="w", folds=0, trees=100)
    given = {
        "y_true": table["y"],
        "y_pred": model.predict(table)["prediction"],
        "sample_weight": table["w"],
    }
    scores = evaluate(model, table)
    assert scores["deviance"] == pytest.approx(peer.mean_poisson_deviance(**given))
    assert scores["rmse"] == pytest.approx(peer.root_mean_squared_error(**given))
    assert scores["mae"] == pytest.approx(peer.mean_absolute_error(**given))


def test_boyce_ranks_the_ratio_of_found_to_expected():
    random = np.random.default_rng(0)
    p = np.append([0, 1], random.random(998))
    y = (random.random(1000) < p) * 1.0
    lows = np.linspace(0, 0.9, 101)
    ratios = [y[(p >= low) & (p <= low + 0.1)].mean() for low in lows]
    assert boyce(y, p) == pytest.approx(spearmanr(lows, ratios).statistic)
    assert boyce(y, 1 - p) < -0.9


def test_what_one_class_leaves_undefined_is_none(model):
    table = simulated()
    scores = evaluate(model, take(table, table["y"] == 0))
    assert scores["deviance"] > 0
    undefined = ("auc", "correlation", "sensitivity", "tss", "boyce", "calibration_slope")
    assert [scores[name] for name in undefined] == [None] * 6


def test_thresholds_come_from_out_of_fold_predictions(model):
    false, true, cuts = peer.roc_curve(simulated()["y"], model.held_out)
    assert model.summary["thresholds"]["max_tss"] == cuts[np.argmax(true - false)]


def test_simplification_drops_noise_and_keeps_the_rest():
    random = np.random.default_rng(1)
    table = simulated(600) | {"static": random.random(600), "w": random.uniform(1, 2, 600)}
    summary = fit(table, simplify=True, weight="w", learning_rate=0.03, folds=5).summary
    assert summary["predictors"] == ["a", "b", "cover"]
    assert (
        set(summary["simplification"]["dropped"]) == set(summary["left_out"]) == {"noise", "static"}
    )
    assert summary["simplification"]["steps"][-1]["change"] > 0


def test_the_offset_is_not_credited_to_the_model():
    random = np.random.default_rng(1)
    table = {"x": random.random(400), "o": random.normal(0, 1, 400)}
    table["y"] = random.poisson(3 * np.exp(table["o"])) * 1.0
    model = fit(table, kind="gam", family="poisson", offset="o", folds=0)
    explained = evaluate(model, table)["deviance_explained"]
    assert explained == pytest.approx(model.summary["training"]["deviance_explained"])


@pytest.mark.parametrize(("present", "separation"), [(6, 2.5), (6, 1), (60, 1)])
def test_the_interval_of_an_auc_holds_the_truth(present, separation):
    random, truth = np.random.default_rng(0), NormalDist().cdf(separation / 2**0.5)
    y = (np.arange(200) < present).astype(float)
    ends = [auc_interval(auc(y, random.normal(separation * y)), y) for _ in range(300)]
    held = np.mean([end["auc_lower"] <= truth <= end["auc_upper"] for end in ends])
    assert 0.86 <= held <= 0.99
    assert auc_interval(0.997, y)["auc_lower"] < (0.9 if present < 10 else 0.99)
