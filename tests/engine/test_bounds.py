"""Bounds hold a known truth. `benchmarks/coverage.py` has the large panel."""

import dataclasses

import numpy as np
import pytest
from scipy.stats import norm

from elver.engine import storage
from elver.engine.errors import DamagedModelError
from elver.engine.explain import explain
from elver.engine.model.options import PredictOptions

from .tables import fit, simulated

QUICK = {"brt": {"learning_rate": 0.05}, "forest": {"trees": 100}, "gam": {}}


def true_link(table):
    """That of `simulated`, with no gaps."""
    a, b = table["a"], table["b"]
    return 1.5 * a - b**2 + a * (b > 0) + np.array([0, 1.0, -1.0, 0.5])[table["cover"].codes]


def true_mean(link, family):
    return {"bernoulli": 1 / (1 + np.exp(-link)), "poisson": np.exp(link / 2)}.get(family, link)


@pytest.mark.parametrize(
    ("kind", "family"),
    [*((kind, "bernoulli") for kind in QUICK), ("brt", "poisson"), ("brt", "laplace")],
)
def test_bounds_hold_the_truth_about_as_often_as_they_say(kind, family):
    fresh = simulated(900, 99, gaps=False)
    truth, held = true_mean(true_link(fresh), family), []
    for seed in range(4):
        table = simulated(400, seed, family, gaps=False)
        model = fit(table, kind=kind, family=family, folds=3, bootstrap=10, **QUICK[kind])
        answer = model.predict(fresh)
        held.append(((answer["lower"] <= truth) & (truth <= answer["upper"]))[np.argsort(truth)])
    assert 0.84 < np.mean(held) < 0.98
    assert np.reshape(held, (4, 3, -1)).mean(axis=(0, 2)).min() > 0.75


def test_bands_hold_the_true_curve():
    held, widths, at = [], [], np.linspace(-1.5, 1.5, 7)
    for seed in range(4):
        table = simulated(400, seed, gaps=False)
        model = fit(table, folds=3, bootstrap=10, learning_rate=0.05)
        request = {"parts": ["curves"], "at": {"a": at.tolist(), "b": at.tolist()}}
        for curve in explain(model, table, request)["curves"]:
            links = [true_link(table | {curve["predictor"]: np.full(400, x)}).mean() for x in at]
            truth = true_mean(np.array(links), "bernoulli")
            held.append((curve["lower"] <= truth) & (truth <= curve["upper"]))
            widths.append(np.subtract(curve["upper"], curve["lower"]))
    assert np.mean(held) > 0.82
    assert np.mean(widths) < 0.45


def test_the_percentage_sets_the_width_in_any_unit():
    table = simulated(200, family="gaussian")

    def widths(percent, unit):
        scaled = table | {"y": unit * table["y"]}
        answer = fit(scaled, kind="gam", folds=0, bootstrap=3, interval=percent).predict(table)
        return (answer["upper"] - answer["lower"]) / unit

    expected = widths(50, 1) * norm.ppf(0.95) / norm.ppf(0.75)
    np.testing.assert_allclose(widths(90, 2.0**40), expected, rtol=0.05)
    assert np.isfinite(widths(100, 1)).all()


def test_bounds_follow_the_effort_and_the_scale():
    table = simulated(200, family="poisson") | {"o": np.full(200, 3.0)}
    model = fit(table, family="poisson", offset="o", trees=30, folds=0, bootstrap=3)
    once, tenfold, link = (
        model.predict(table, PredictOptions(set={"o": np.log(effort)}, scale=scale))
        for effort, scale in ((1, "response"), (10, "response"), (1, "link"))
    )
    for end in ("lower", "upper"):
        np.testing.assert_allclose(tenfold[end], 10 * once[end], atol=1e-9)
        np.testing.assert_allclose(np.exp(link[end]), once[end], atol=1e-9)


def test_more_refits_make_no_larger_a_model():
    few, many = (fit(simulated(100), kind="forest", folds=0, bootstrap=n).nbytes for n in (2, 20))
    assert many < 1.02 * few


def test_a_simplified_model_is_bounded_from_the_predictors_that_it_kept():
    table = simulated()
    model = fit(table, simplify=True, folds=3, trees=60, learning_rate=0.1, bootstrap=3)
    assert "noise" in model.summary.simplification.dropped
    answer = model.predict({name: table[name] for name in model.inputs})
    assert (
        (answer["lower"] < answer["prediction"]) & (answer["prediction"] < answer["upper"])
    ).all()


def test_damaged_bounds_are_refused():
    model = fit(simulated(100), trees=5, folds=0, bootstrap=2)
    short = dataclasses.replace(model.bounds, knots=model.bounds.knots[1:])
    with pytest.raises(DamagedModelError):
        storage.loads(storage.dumps(dataclasses.replace(model, bounds=short)))
    model.bounds.error.trees.nodes["predictor"][0] = 4
    with pytest.raises(DamagedModelError):
        storage.loads(storage.dumps(model))
