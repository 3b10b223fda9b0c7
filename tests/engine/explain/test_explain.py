import dataclasses
import json

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from elver.engine.data.table import take
from elver.engine.errors import InvalidInput
from elver.engine.explain import explain, permutation
from elver.engine.explain.subject import Subject
from elver.engine.fit import average_models
from elver.engine.settings import KINDS

from ..tables import fit, simulated
from .twins import expectation, matrix_of

BRT = {"trees": 60, "learning_rate": 0.1, "tree_complexity": 4, "folds": 3}
QUICK = {
    "brt": BRT,
    "hurdle": BRT | {"family": "poisson"},
    "tree": {"prune": 0.002, "min_node_size": 25},
    "bagging": {"trees": 20, "min_node_size": 10},
    "forest": {"trees": 20, "min_node_size": 10},
    "average": {"members": "brt:trees=40:learning_rate=0.1,gam"},
}


def part(model, table, name, **request):
    return explain(model, table, {"parts": [name], **request})[name]


@pytest.fixture(scope="module")
def table():
    return simulated(500)


@pytest.fixture(scope="module")
def brt(table):
    return fit(table, **BRT)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_explained(kind):
    table = simulated(500, family="poisson" if kind == "hurdle" else "bernoulli")
    model = fit(table, **{"kind": kind, "folds": 3, "bootstrap": 2} | QUICK.get(kind, {}))
    answer = explain(model, table, {"points": 20})
    json.dumps(answer, allow_nan=False)
    assert answer["scale"] == ("response" if kind in ("tree", "bagging", "forest") else "link")
    rises = {row["predictor"]: row["deviance_increase"] for row in answer["permutation"]}
    assert rises["a"] > 0.1 > rises["noise"]
    (curve,) = (curve for curve in answer["curves"] if curve["predictor"] == "a")
    assert curve["response"][15] > 2 * curve["response"][4]
    assert np.less_equal(curve["lower"], curve["upper"]).all()
    assert bool(answer["surfaces"]) == (kind not in ("gam", "ridge"))


@pytest.mark.parametrize("settings", [BRT, {"kind": "forest", "trees": 4, "folds": 0}], ids=str)
def test_the_walk_equals_its_definition(table, settings):
    model = fit(table, **settings)
    (surface,) = part(model, table, "surfaces", pairs=[["b", "cover"]])
    for row, level in zip((0, 13, 25, 39), range(4), strict=True):
        total = expectation(model.scorer.trees, {1: surface["a"]["x"][row], 3: level}, False)
        if settings is BRT:
            assert surface["link"][row][level] == pytest.approx(total + model.scorer.constant)
        else:
            assert surface["response"][row][level] == pytest.approx(total / 4)


def test_other_kinds_average_their_predictions_over_the_sites(table):
    model = fit(table, kind="average", folds=3, **QUICK["average"])
    (curve,) = part(model, table, "curves", at={"A": [-1, 0.5]})
    matrix = matrix_of(model, table)
    for value, found in zip(curve["x"], curve["link"], strict=True):
        matrix[0] = value
        assert found == pytest.approx(model.scorer.link(matrix).mean())


def test_stumps_do_not_interact(table):
    answer = explain(fit(table, **BRT | {"tree_complexity": 1}), table, {})
    assert not any(row["size"] or row["h"] for row in answer["interactions"])
    assert answer["surfaces"] == []


def test_the_bands_of_a_model_in_format_1_are_percentiles_of_its_refits(table):
    refits = tuple(fit(table, **BRT | {"seed": seed}).scorer for seed in range(11))
    model = dataclasses.replace(fit(table, **BRT, interval=80), replicates=refits)
    (curve,) = part(model, table, "curves", at={"a": [0.3]})
    links = [expectation(own.trees, {0: 0.3}, False) + own.constant for own in model.replicates]
    expected = 1 / (1 + np.exp(-np.sort(links)[[1, 9]]))
    np.testing.assert_allclose([*curve["lower"], *curve["upper"]], expected)


def test_a_skewed_predictor_gets_points_where_its_sites_are(table):
    skewed = table | {"a": np.append(0, np.exp(3 * table["a"][1:]))}
    (curve,) = part(fit(skewed, **BRT), skewed, "curves", predictors=["a"])
    assert curve["skewed"] and curve["x"][0] == 0 and curve["x"][-1] == skewed["a"].max()
    assert np.mean(np.less(curve["x"], np.median(skewed["a"]))) > 0.3


def test_shuffling_matters_even_where_a_predictor_is_constant_within_each_fold():
    random = np.random.default_rng(0)
    catchment = np.repeat(np.arange(20.0), 10)
    y = catchment + random.normal(size=200)
    table = {"warmth": catchment, "noise": random.normal(size=200), "basin": catchment, "y": y}
    model = fit(table, kind="gam", linear=True, group="basin", folds=20)
    warmth, noise = part(model, table, "permutation")
    # A straight line's squared error rises by twice the variance of what it explains.
    assert warmth["deviance_increase"] == pytest.approx(2 * catchment.var(), rel=0.1)
    assert abs(noise["deviance_increase"]) < 0.05


def test_a_large_table_is_sampled_and_keeps_its_few_presences():
    table = simulated(2 * permutation.MOST_SITES)
    table["y"][np.flatnonzero(table["y"])[40:]] = 0
    model = fit(table, **BRT | {"trees": 20}, balance=True)
    assert permutation._at_most(Subject.of(model, table), table)["y"].sum() == 40
    answer = explain(model, table, {"parts": ["permutation", "fits"]})
    assert "random 12,000" in answer["notices"][0]
    assert len(answer["permutation"]) == 4 and len(answer["fits"]["predicted"]) == 2_000


def test_a_model_too_small_for_folds_is_explained_without_permutation(table):
    few = take(table, slice(44))
    answer = explain(fit(few, trees=5, folds=0), few, {})
    assert answer["permutation"] == [] and "Too few rows" in answer["notices"][0]
    assert len(answer["curves"]) == 4 and not answer["performance"]["held_out"]


def test_an_average_of_versions_with_different_columns(table, brt):
    other = simulated(300, seed=5)
    other["depth"] = other.pop("b")
    average = average_models({"one:1": brt, "two:1": fit(other, **BRT)}, table)
    answer = explain(average, table, {})
    json.dumps(answer, allow_nan=False)
    assert {curve["predictor"] for curve in answer["curves"]} == {*brt.inputs, "depth"}


def test_performance_agrees_with_scikit_learn_and_statsmodels(table):
    y = np.append([np.nan] * 20, table["y"][20:])
    model = fit(table | {"y": y}, **BRT)
    scores = part(model, table | {"y": y}, "performance")
    y, predicted = y[20:], model.held_out[20:]
    roc = scores["roc"]
    area = np.trapezoid(roc["sensitivity"], roc["specificity"])
    assert area == pytest.approx(roc_auc_score(y, predicted), abs=1e-4)
    assert scores["auc"] == pytest.approx(roc_auc_score(y, predicted))
    for row in scores["thresholds"]:
        assert row["kappa"] == pytest.approx(cohen_kappa_score(y, predicted >= row["threshold"]))
    expected = zip(*calibration_curve(y, predicted, n_bins=10, strategy="quantile"), strict=True)
    for row, (found, mean) in zip(scores["bins"], expected, strict=True):
        assert (row["observed"], row["predicted"]) == pytest.approx((found, mean))
        interval = proportion_confint(found * row["sites"], row["sites"], method="wilson")
        assert (row["lower"], row["upper"]) == pytest.approx(interval, abs=1e-4)


def test_fits_pair_each_site_with_its_own_prediction(table, brt):
    fits = part(brt, table, "fits", predictors=["a"])
    (against,) = fits["predictors"]
    ours = zip(against["x"], fits["observed"], fits["predicted"], strict=True)
    assert sorted(ours) == sorted(zip(table["a"], table["y"], brt.held_out, strict=True))
    assert against["weighted_mean"] == pytest.approx(np.average(table["a"], weights=brt.held_out))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"part": "curves"}, "not 'part'"),
        ({"parts": ["shap"]}, "not 'shap'"),
        ({"parts": [{}]}, "The parts are"),
        ({"predictors": ["depth"]}, "no predictor 'depth'"),
        ({"predictors": [3]}, "no predictor 3"),
        ({"predictors": ["a"] * 51}, "at most 50"),
        ({"pairs": [["a", "A"]]}, "two different"),
        ({"pairs": ["a", "b"]}, "two different"),
        ({"points": 1}, "from 2 to 500"),
        ({"points": 10**9}, "from 2 to 500"),
        ({"at": [1]}, "Write `at`"),
        ({"at": {"a": []}}, "finite numbers"),
        ({"at": {"a": ["inf"]}}, "finite numbers"),
        ({"at": {"a": ["warm"]}}, "not a number"),
        ({"at": {"cover": ["ice"]}}, "some of 'bush'"),
    ],
)
def test_a_bad_request_is_refused(table, brt, request_, message):
    with pytest.raises(InvalidInput, match=message):
        explain(brt, table, request_)
