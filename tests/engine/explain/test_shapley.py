import numpy as np
import pytest

from elver.engine.data.table import take
from elver.engine.fit import average_models
from elver.engine.model.contributions import Contributions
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


MIXED = {"kind": "average", "members": "brt:trees=30:learning_rate=0.1,forest:trees=10,gam"}


@pytest.mark.parametrize(
    ("family", "settings", "scale"),
    [
        ("bernoulli", {"kind": "auto"}, "link"),
        ("poisson", {"kind": "auto", "offset": "effort"}, "link"),
        ("bernoulli", MIXED, "link"),
        ("gaussian", MIXED | {"offset": "effort"}, "link"),
        ("bernoulli", MIXED | {"combine": "vote"}, "response"),
        ("bernoulli", {"kind": "gam", "offset": "effort"}, "link"),
        ("poisson", {"kind": "gam", "linear": True}, "link"),
        ("bernoulli", {"kind": "ridge"}, "link"),
        ("poisson", {"kind": "hurdle"}, "link"),
        ("poisson", {"kind": "hurdle", "offset": "effort"}, "link"),
    ],
    ids=str,
)
def test_every_other_kind_splits_its_prediction(family, settings, scale):
    table = simulated(300, 3, family) | {
        "effort": np.linspace(-0.3, 0.3, 300),
        "flat": np.ones(300),
    }
    model = fit(table, family=family, folds=2, predictors="a,b,noise,cover,flat", **settings)
    rows = take(table, slice(100))
    parts, prediction = contributions(model, rows, scale)
    np.testing.assert_allclose(parts.sum(axis=0), prediction, rtol=0, atol=1e-8)
    a, _, noise, _, flat, _ = parts
    assert np.corrcoef(a, rows["a"])[0, 1] > 0.8
    assert np.abs(a).mean() > 3 * np.abs(noise).mean()
    np.testing.assert_allclose(flat, 0, atol=1e-9)
    for some in (slice(0), slice(7, 8)):
        assert np.array_equal(contributions(model, take(rows, some), scale)[0], parts[:, some])


def test_a_straight_line_contributes_its_slope_times_the_distance_from_the_mean():
    table = simulated(family="gaussian", gaps=False)
    model = fit(table, kind="gam", linear=True, predictors="a,b", folds=0)
    x = np.array([table["a"], table["b"]])
    centred = x - x.mean(axis=1, keepdims=True)
    slopes = np.linalg.lstsq(centred.T, table["y"], rcond=None)[0]
    expected = [*(slopes[:, None] * centred), np.full(400, table["y"].mean())]
    np.testing.assert_allclose(contributions(model, table)[0], expected, atol=1e-6)


def test_an_average_of_versions_credits_each_members_own_predictors():
    table = simulated(family="gaussian")
    members = {
        "one:1": fit(table, predictors="cover,a", **FOREST),
        "two:1": fit(table, predictors="b,a", **BRT),
    }
    (cover, a, base), (b, other_a, other_base) = (
        contributions(member, table)[0] for member in members.values()
    )
    parts, _ = contributions(average_models(members, table), table)
    np.testing.assert_allclose(2 * parts, [cover, a + other_a, b, base + other_base], atol=1e-9)


def test_an_average_of_forests_is_exact_on_the_response_scale():
    members = "forest:trees=2:min_node_size=4,forest:trees=2:min_node_size=9"
    model, rows = fit(simulated(200), kind="average", members=members, folds=0), simulated(5, 2)
    expected = [
        sum(shapley_values(member.trees, x) for member in model.scorer.members) / 4
        for x in matrix_of(model, rows).T
    ]
    np.testing.assert_allclose(contributions(model, rows)[0].T, expected, rtol=0, atol=1e-12)


def test_parts_that_cancel_are_converted_by_the_slope_at_the_base():
    cancelling = Contributions(np.array([[0.5, 0.0], [-0.5, 0.0]]), np.log([3.0, 3.0]))
    parts, base = cancelling.converted(np.exp)
    np.testing.assert_allclose([*parts, base], [[1.5, 0], [-1.5, 0], [3, 3]], atol=1e-6)
