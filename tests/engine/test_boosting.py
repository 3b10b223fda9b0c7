import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from elver.engine.data.table import Text, take
from elver.engine.errors import InvalidInput
from elver.engine.fit import check
from elver.engine.model.model import PredictOptions
from elver.engine.settings import FAMILIES, Settings
from elver.engine.training.preparation import prepare
from elver.engine.trees.boosting.booster import Binned, Booster, Recipe, as_trees
from elver.engine.trees.packed import PackedTrees
from elver.engine.trees.scorers import BoostedTrees

from . import twins
from .tables import fit, simulated


def sites_of(table, **settings):
    return prepare(table, Settings.read({"response": "y", **settings})).sites


@given(st.integers(0, 10_000), st.sampled_from(FAMILIES), st.integers(1, 5), st.integers(4, 10))
def test_the_kernels_agree_with_their_numpy_twin(seed, family, splits, least):
    random = np.random.default_rng(seed)
    table = simulated(70, seed, family) | {"w": random.uniform(0.2, 3, 70)}
    table |= {"o": random.normal(0, 0.3, 70), "a": table["a"].round(1), "b": table["b"].round(1)}
    roles = {"family": family, "weight": "w", "offset": "o", "exclude": "noise"}
    settings = {"tree_complexity": splits, "min_node_size": least, "learning_rate": 0.3}
    model = fit(table, folds=0, trees=3, bag_fraction=1, **roles, **settings)
    expected = twins.boost(sites_of(table, **roles), 3, splits, 0.3, least)
    link = model.predict(table, PredictOptions("link"))["prediction"]
    np.testing.assert_allclose(link, expected, atol=1e-9)


@pytest.mark.parametrize("rows", [300, 70_000])
@pytest.mark.parametrize("family", FAMILIES)
def test_running_predictions_are_those_of_the_trees(rows, family):
    """For rows in the bag, out of it and held out, with exact bins and with quantiles."""
    sites = sites_of(simulated(rows, family=family), family=family)
    booster = Booster(Binned.of(sites), Recipe(7, 0.2, 0.5, 5, {}, 1), np.arange(rows) % 5 == 0)
    scorer = BoostedTrees(family, PackedTrees.of(as_trees(booster.advance(8))), booster.constant)
    np.testing.assert_allclose(booster.mean(), scorer.predict(sites), rtol=1e-10, atol=1e-12)
    assert (scorer.trees.weights[scorer.trees.starts[:-1]] == rows * 0.8 * 0.5).all()


def test_held_out_responses_do_not_reach_the_trees():
    sites, held_out = sites_of(simulated()), np.arange(400) < 100
    flipped = sites.with_(y=np.where(held_out, 1 - sites.y, sites.y))
    boosters = [
        Booster(Binned.of(s), Recipe(3, 0.1, 0.5, 10, {}, 1), held_out) for s in (sites, flipped)
    ]
    assert len({as_trees(booster.advance(20)).nodes.tobytes() for booster in boosters}) == 1


@pytest.mark.parametrize("rate", [None, 0.01])
def test_the_model_grown_beside_the_folds_is_the_one_that_its_settings_give_alone(rate):
    chosen = fit(simulated(), folds=3, learning_rate=rate)
    settings = chosen.summary.settings
    alone = fit(simulated(), folds=0, trees=settings.trees, learning_rate=settings.learning_rate)
    assert settings.trees > 200
    assert chosen.scorer.trees.nodes.tobytes() == alone.scorer.trees.nodes.tobytes()
    assert chosen.summary.influence == pytest.approx(alone.summary.influence, rel=1e-12)


def test_many_levels_on_a_large_table():
    random = np.random.default_rng(0)
    code, effect = random.integers(300, size=9000).astype(np.int32), random.normal(size=300)
    table = {"soil": Text(code, [f"s{i}" for i in range(300)]), "y": effect[code]}
    model = fit(table, categorical="soil", folds=0, trees=60, learning_rate=0.3, min_node_size=2)
    assert np.abs(model.predict(table)["prediction"] - table["y"]).mean() < 0.01


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_units_of_response_and_weight_do_not_matter(unit):
    table = simulated(family="gaussian") | {"w": np.linspace(1, 2, 400)}
    scaled = table | {"y": table["y"] * unit, "w": table["w"] / unit}
    settings = {"weight": "w", "family": "gaussian", "folds": 0, "trees": 30}
    plain, other = (fit(t, **settings).predict(table)["prediction"] for t in (table, scaled))
    np.testing.assert_allclose(other / unit, plain, rtol=1e-8)


@given(st.integers(0, 1000), st.sampled_from(FAMILIES), st.integers(1, 12))
def test_monotone_holds_everywhere_at_any_tree_complexity(seed, family, splits):
    table = simulated(200, seed, family)
    settings = {"tree_complexity": splits, "learning_rate": 0.3, "min_node_size": 4}
    model = fit(table, family=family, monotone="a=+,b=-", folds=0, trees=25, **settings)
    sweep = np.linspace(-3, 3, 50)
    for name, sign in (("a", 1), ("b", -1)):
        grid = take(table, np.repeat(np.arange(40), 50)) | {name: np.tile(sweep, 40)}
        steps = sign * np.diff(model.predict(grid)["prediction"].reshape(40, 50))
        assert steps.min() >= -1e-12
        assert steps.max() > 0


def test_a_rare_species_gets_a_slower_rate():
    table = simulated(470, 3)
    chance = np.exp(1.5 * table["a"])
    found = np.random.default_rng(0).choice(470, 20, replace=False, p=chance / chance.sum())
    summary = fit(table | {"y": np.isin(np.arange(470), found).astype(float)}).summary
    assert summary["trees"] >= 1000
    assert summary["settings"]["learning_rate"] < 0.01
    assert summary["cv"]["auc"] > 0.7


def test_too_few_rows_are_refused_with_values_that_work():
    table = simulated(40)
    with pytest.raises(
        InvalidInput, match=r"36 in the smallest.*min_node_size=8 or bag_fraction=0.62"
    ):
        check(table, Settings(response="y"))
    for fix in ({"min_node_size": 8}, {"bag_fraction": 0.62}):
        assert fit(table, trees=20, keep_weak=True, **fix).summary["influence"]["a"] > 0


def test_tuning_keeps_every_result_and_uses_the_best():
    summary = fit(simulated(), grid="tree_complexity=1/3", learning_rate=0.02, folds=4).summary
    results = summary["tuning"]
    searched = {(r["tree_complexity"], r["learning_rate"], r["bag_fraction"]) for r in results}
    assert searched == {(splits, 0.02, bag) for splits in (1, 3) for bag in (0.5, 0.75)}
    best = min(results, key=lambda result: result["deviance"])
    assert best["deviance"] <= summary["cv"]["deviance"] < best["deviance"] + best["se"]
    assert all(summary["settings"][key] == best[key] for key in ("tree_complexity", "trees"))


def test_the_search_stops_by_dismos_rule():
    summary = fit(simulated(), learning_rate=0.003).summary
    deviance, tolerance = summary["curve"]["deviance"], 0.001 * summary["training"]["null_deviance"]
    gains = [
        np.mean(deviance[n - 20 : n - 10]) - np.mean(deviance[n - 10 : n])
        for n in range(20, len(deviance) + 1)
    ]
    assert gains[-1] < tolerance <= min(gains[:-1])
    assert summary["trees"] == 50 * (1 + np.argmin(deviance))
