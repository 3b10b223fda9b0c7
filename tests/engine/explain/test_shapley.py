import numpy as np
import pytest

from elver.engine.data.table import take
from elver.engine.errors import InvalidInput
from elver.engine.model.model import PredictOptions

from ..tables import fit, simulated
from .twins import matrix_of, shapley_values

BRT = {"trees": 6, "learning_rate": 0.3, "tree_complexity": 12, "min_node_size": 3, "folds": 0}
FOREST = {"kind": "forest", "trees": 3, "min_node_size": 4, "folds": 0}


def contributions(model, table, scale="link"):
    answer = model.predict(table, PredictOptions(scale=scale, extras=("contributions",)))
    parts = [column for name, column in answer.items() if name.startswith("contribution_")]
    return np.array(parts), answer["prediction"]


@pytest.mark.parametrize("settings", [BRT, FOREST, {"kind": "tree", "folds": 0}], ids=str)
@pytest.mark.parametrize("trained_with_gaps", [True, False])
def test_they_equal_shapley_values_from_every_coalition(settings, trained_with_gaps):
    model = fit(simulated(200, 1, "gaussian", trained_with_gaps), **settings)
    rows = take(simulated(seed=2), slice(16))
    rows["a"][0] = np.nan
    expected = np.array([shapley_values(model.scorer.trees, x) for x in matrix_of(model, rows).T]).T
    if settings is BRT:
        expected[-1] += model.scorer.constant
    else:
        expected /= model.scorer.tree_count
    np.testing.assert_allclose(contributions(model, rows)[0], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("family", ["bernoulli", "gaussian", "poisson"])
@pytest.mark.parametrize(("settings", "scale"), [(BRT, "link"), (FOREST, "response")])
def test_they_sum_to_the_prediction(family, settings, scale):
    table = simulated(600, 3, family) | {"effort": np.linspace(-1, 1, 600)}
    offset = {} if family == "bernoulli" else {"offset": "effort"}
    model = fit(table, family=family, **settings | offset | {"trees": 40})
    parts, prediction = contributions(model, table, scale)
    np.testing.assert_allclose(parts.sum(axis=0), prediction, rtol=0, atol=1e-10)


def test_they_stay_exact_down_long_paths_through_many_predictors():
    random = np.random.default_rng(0)
    table = {f"x{index}": random.normal(size=3_000) for index in range(40)}
    model = fit(table | {"y": random.normal(size=3_000)}, **FOREST | {"min_node_size": 1})
    parts, prediction = contributions(model, take(table, slice(50)))
    np.testing.assert_allclose(parts.sum(axis=0), prediction, rtol=0, atol=1e-10)


def test_a_row_gets_the_same_bits_in_any_batch():
    table = simulated(700)
    model = fit(table, **BRT)
    together, _ = contributions(model, table)
    for rows in (slice(0), slice(1), slice(300, 303)):
        assert np.array_equal(contributions(model, take(table, rows))[0], together[:, rows])


def test_a_predictor_called_base_keeps_its_column():
    table = simulated()
    table["base"] = table.pop("a")
    parts, prediction = contributions(fit(table, **BRT), table)
    assert len(parts) == 5
    np.testing.assert_allclose(parts.sum(axis=0), prediction)


def test_other_kinds_are_refused():
    with pytest.raises(InvalidInput, match="one set of trees"):
        contributions(fit(simulated(), kind="gam", folds=0), simulated())
