import numpy as np
import pytest
from scipy.optimize import minimize

from elver.engine import storage
from elver.engine.assess.evaluation import evaluate
from elver.engine.data.table import take
from elver.engine.errors import InvalidInput
from elver.engine.fit import average_models, train
from elver.engine.kinds.average.weights import weigh
from elver.engine.settings import Settings
from elver.engine.training.folds import make_folds
from elver.engine.training.preparation import prepare
from elver.engine.training.retraining import retraining_settings

from .tables import fit, simulated

MEMBERS = [
    {"kind": "brt", "trees": 100, "learning_rate": 0.05},
    {"kind": "forest", "trees": 40},
    {"kind": "gam"},
]


def predictions(model, table):
    return model.predict(table)["prediction"]


@pytest.mark.parametrize("combine", ["mean", "vote", "skill", "stack"])
def test_an_average_is_its_members_combined_whether_fitted_together_or_apart(combine):
    table, new = simulated(), simulated(100, 1)
    apart = {f"m:{i}": fit(table, folds=4, **own) for i, own in enumerate(MEMBERS)}
    together = fit(table, kind="average", members=MEMBERS, combine=combine, folds=4)
    registered = storage.loads(storage.dumps(average_models(apart, table, combine)))
    weights = [member["weight"] for member in together.summary["members"]]
    each = np.array([predictions(model, new) for model in apart.values()])
    each = (each > 0.5) + 0.5 * (each == 0.5) if combine == "vote" else each
    retrained = train(table, retraining_settings(registered.summary))
    for model in (together, registered, retrained):
        np.testing.assert_allclose(predictions(model, new), weights @ each, atol=1e-12)
        assert model.summary["cv"] == together.summary["cv"]
    assert [member["name"] for member in registered.summary["members"]] == list(apart)
    assert (np.ptp(weights) > 0) == (combine in ("skill", "stack"))


def stacking_problem():
    sites = prepare(simulated(200, family="gaussian"), Settings(response="y")).sites
    random = np.random.default_rng(1)
    held_out = sites.y + random.normal(size=(12, 200)) * np.linspace(0.8, 1.6, 12)[:, None]
    return sites, make_folds(sites, 5, 0), held_out


def test_stacking_finds_the_weights_that_scipy_does():
    sites, folds, held_out = stacking_problem()
    weights, _ = weigh(sites, folds, held_out, "stack")
    total = {"type": "eq", "fun": lambda w: w.sum() - 1}
    best = minimize(
        lambda w: sites.deviance(w @ held_out),
        weights * 0 + 1 / 12,
        bounds=[(0, 1)] * 12,
        constraints=total,
    )
    np.testing.assert_allclose(weights, best.x, atol=0.005)


def test_a_folds_responses_have_no_say_in_the_weights_that_predict_it():
    sites, folds, held_out = stacking_problem()
    rows = folds.held_out()[0]
    altered = sites.with_(y=np.where(rows, held_out[5], sites.y))
    (weights, honest), (other_weights, other) = (
        weigh(s, folds, held_out, "stack") for s in (sites, altered)
    )
    assert np.abs(weights - other_weights).max() > 0.02
    assert np.array_equal(honest[rows], other[rows])
    assert sites.deviance(honest) > sites.deviance(weights @ held_out)


def test_a_member_with_no_skill_is_left_out_and_named():
    table = simulated(gaps=False)
    table["y"] = (np.abs(table["a"]) > 0.7) * 1.0  # which no straight line can follow
    summary = fit(table, kind="average", members="gam:linear=true,tree").summary
    assert [member["weight"] for member in summary["members"]] == [0, 1]
    assert summary["notices"][0].startswith("member 1 (gam) was left out")


def test_versions_with_other_predictors_levels_and_data_can_be_averaged():
    table, new = simulated(), simulated(100, 2)
    no_bush = take(table, table["cover"].codes != 0)
    members = {"m:1": fit(no_bush, predictors="cover,a", trees=50), "m:2": fit(table, trees=50)}
    average = storage.loads(storage.dumps(average_models(members, no_bush)))
    expected = np.mean([predictions(model, new) for model in members.values()], axis=0)
    np.testing.assert_allclose(predictions(average, new), expected)
    assert average.summary["cv"] is None
    with pytest.raises(InvalidInput, match="same data and folds"):
        average_models(members, no_bush, "stack")
    with pytest.raises(InvalidInput, match="differ in response"):
        average_models(members | {"m:3": fit(table, "a", trees=5)}, no_bush)


@pytest.mark.parametrize("counts", [True, False])
def test_a_hurdle_recovers_presence_times_abundance(counts):
    random = np.random.default_rng(0)
    table = simulated(1500, gaps=False)
    chance, amount = (
        1 / (1 + np.exp(1.5 - 2 * table["a"])),
        1 + np.exp(1 + 0.7 * np.tanh(table["b"])),
    )
    found = 1 + random.poisson(amount - 1) if counts else random.gamma(4, amount / 4)
    table["y"] = (random.random(1500) < chance) * found * 1.0
    model = fit(table, kind="hurdle", folds=4, tree_complexity=1)
    assert np.corrcoef(predictions(model, table), chance * amount)[0, 1] > 0.95
    assert predictions(model, table).mean() == pytest.approx(table["y"].mean(), rel=0.05)
    assert model.scorer.least == counts
    assert evaluate(model, table)["deviance_explained"] > 0.3


def test_a_hurdle_whose_counts_are_all_one_keeps_its_presence_part():
    summary = fit(simulated(), kind="hurdle", folds=3).summary
    assert summary["notices"][0].startswith("abundance was left out")
    assert summary["cv"]["correlation"] > 0.5


def test_a_hurdle_with_uneven_effort_predicts_the_total_catch():
    random = np.random.default_rng(1)
    table = simulated(3000) | {"o": random.normal(0, 1, 3000)}
    table["y"] = random.poisson(np.exp(table["a"] / 2 + table["o"] - 1.5)) * 1.0
    model = fit(table, kind="hurdle", offset="o", folds=3, tree_complexity=1)
    assert predictions(model, table).sum() == pytest.approx(table["y"].sum(), rel=0.05)


def test_an_overconfident_member_counts_only_where_records_are_few():
    def weights(presences):
        y = (np.arange(400) < presences) * 1.0
        sites = prepare(simulated() | {"y": y}, Settings(response="y", balance=True)).sites
        sure = np.where((y > 0) & (np.arange(400) % 4 > 0), 0.9, 1e-4)  # misses a quarter badly
        return weigh(sites, make_folds(sites, 4, 0), np.array([sure, 0.4 + y / 5]), "mean")[0]

    assert weights(12).tolist() == [0.5, 0.5]
    assert weights(100).tolist() == [0, 1]
