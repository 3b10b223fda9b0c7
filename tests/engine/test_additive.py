import numpy as np
import pytest
import statsmodels.api as sm

from elver.engine.model.model import PredictOptions

from .tables import fit, simulated


@pytest.mark.parametrize("family", ["bernoulli", "poisson", "gaussian"])
def test_a_glm_is_statsmodels(family):
    def design(table):
        return np.column_stack(
            [table["a"], table["b"], table["noise"], np.eye(4)[table["cover"].codes]]
        )

    random = np.random.default_rng(0)
    table = simulated(family=family, gaps=False)
    table |= {"w": random.uniform(0.5, 2, 400), "o": random.normal(0, 0.4, 400)}
    new = simulated(seed=1, gaps=False) | {"o": np.zeros(400)}
    new["a"] = new["a"] * 3
    model = fit(table, kind="gam", linear=True, family=family, weight="w", offset="o", folds=0)
    kind = getattr(sm.families, {"bernoulli": "Binomial"}.get(family, family.title()))()
    peer = sm.GLM(table["y"], design(table), kind, offset=table["o"], var_weights=table["w"]).fit()
    link = model.predict(new, PredictOptions("link"))["prediction"]
    np.testing.assert_allclose(link, design(new) @ peer.params, atol=1e-6)


def test_a_gam_finds_a_smooth_curve_and_flattens_noise():
    random = np.random.default_rng(0)
    x, noise = random.random((2, 800))
    truth = np.sin(2 * np.pi * x)
    table = {"x": x, "noise": noise, "y": truth + random.normal(0, 0.3, 800)}
    model = fit(table, kind="gam", folds=0)
    assert np.std(model.predict(table)["prediction"] - truth) < 0.05
    assert model.summary["influence"]["noise"] < 0.2


def test_a_gap_never_seen_in_training_scores_as_the_terms_mean():
    table = simulated(family="gaussian", gaps=False)
    model = fit(table, kind="gam", predictors="a", folds=0)
    assert model.predict({"a": np.array([np.nan])})["prediction"] == pytest.approx(
        table["y"].mean()
    )


@pytest.mark.parametrize("linear", [True, False])
def test_perfect_separation_and_twin_columns_stay_finite(linear):
    table = simulated()
    table |= {"y": (table["a"] > 0) * 1.0, "twin": table["a"], "flat": np.ones(400)}
    predicted = fit(table, kind="gam", linear=linear, folds=3).predict(table)["prediction"]
    assert np.mean((predicted > 0.5) == table["y"]) > 0.98
