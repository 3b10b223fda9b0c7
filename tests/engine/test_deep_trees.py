import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from elver.engine import storage
from elver.engine.settings import Settings
from elver.engine.training.preparation import prepare
from elver.engine.trees.deep.ensemble import grow_grove
from elver.engine.trees.packed import PackedTrees
from elver.engine.trees.walking import walk_each

from .tables import fit, simulated

NUMERIC = ["a", "b", "noise"]


def features(table):
    return np.column_stack([table[name] for name in NUMERIC])


def grove_of(table, **given):
    settings = Settings.read({"response": "y", "kind": "bagging", **given})
    sites = prepare(table, settings).sites
    grove = grow_grove(sites, settings, 0, resample=True)
    return grove, np.unpackbits(grove.in_bag, axis=1, bitorder="little")[:, : len(sites)], sites


@given(st.integers(0, 1000), st.sampled_from([0, 0.003, 0.02]), st.booleans(), st.booleans())
def test_a_tree_is_scikit_learns(seed, cost, classify, gaps):
    table = simulated(300, seed, "bernoulli" if classify else "gaussian", gaps)
    table["w"] = np.random.default_rng(seed).uniform(0.5, 2, 300)
    ours = fit(
        table, kind="tree", predictors=NUMERIC, weight="w", prune=cost, min_node_size=20, folds=0
    )
    # Gini impurity is twice the squared error.
    kind = DecisionTreeClassifier if classify else DecisionTreeRegressor
    theirs = kind(min_samples_leaf=20, ccp_alpha=cost * (1 + classify), random_state=0)
    theirs.fit(features(table), table["y"], table["w"])
    expected = (
        theirs.predict_proba(features(table))[:, 1] if classify else theirs.predict(features(table))
    )
    np.testing.assert_allclose(ours.predict(table)["prediction"], expected, atol=1e-9)


def test_a_forest_is_as_close_to_scikit_learns_as_that_is_to_itself():
    table, new = simulated(600), simulated(1000, 1)
    model = fit(table, kind="forest", predictors=NUMERIC, folds=0)
    peers = [
        RandomForestClassifier(500, random_state=seed, oob_score=True).fit(
            features(table), table["y"]
        )
        for seed in (0, 1)
    ]
    first, second = (peer.predict_proba(features(new))[:, 1] for peer in peers)
    ours = model.predict(new)["prediction"]
    assert np.abs(ours - first).mean() < 1.2 * np.abs(second - first).mean()
    expected = np.corrcoef(peers[0].oob_decision_function_[:, 1], table["y"])[0, 1]
    assert model.summary["out_of_bag"]["correlation"] == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("rows", [400, 8000])
def test_leaves_hold_the_means_of_the_rows_that_reach_them(rows):
    """With levels and gaps, on exact bins and on quantiles."""
    table = simulated(rows, family="gaussian")
    predicted = fit(table, kind="tree", folds=0).predict(table)["prediction"]
    values, leaf, counts = np.unique(predicted, return_inverse=True, return_counts=True)
    np.testing.assert_allclose(np.bincount(leaf, table["y"]) / counts, values, atol=1e-8)
    assert counts.min() == 5


def test_cross_validation_prunes_to_the_true_rules():
    table = simulated(600, gaps=False)
    signal = np.where(table["a"] < 0, 0, np.where(table["cover"].codes == 2, 8, 4))
    table["y"] = signal + np.random.default_rng(1).normal(0, 0.5, 600)
    lines = fit(table, kind="tree").summary["rules"]
    assert len(lines) == 4
    assert lines[0].startswith("a < ")
    assert lines[3].startswith("  cover in {town}: ")


def test_bagging_a_noisy_sine():
    random, errors = np.random.default_rng(0), []
    for seed in range(300):
        x = random.random(560)
        y = np.sin(2 * np.pi * x) + random.normal(0, 0.3, 560)
        kinds = ({"kind": "tree"}, {"kind": "bagging", "trees": 25})
        models = [
            fit({"x": x[:60], "y": y[:60]}, folds=0, min_node_size=1, seed=seed, **k) for k in kinds
        ]
        errors.append(
            [np.mean((m.predict({"x": x[60:]})["prediction"] - y[60:]) ** 2) for m in models]
        )
    assert np.mean(errors, axis=0) == pytest.approx([0.18, 0.138], abs=0.006)


def test_a_bootstrap_sample_holds_63_percent_of_the_rows():
    _, in_bag, _ = grove_of(simulated(), trees=400)
    assert in_bag.mean() == pytest.approx(1 - np.exp(-1), abs=0.003)
    assert np.abs(in_bag.mean(axis=0) - 0.632).max() < 0.1


def test_balanced_samples_draw_equally_from_each_class():
    table = simulated(2000)
    table["y"] = (table["a"] > 1.8) * 1.0
    grove, in_bag, _ = grove_of(table, trees=50, balance=True)
    np.testing.assert_allclose(grove.trees.nodes["value"][grove.trees.starts[:-1]], 0.5)
    assert in_bag[:, table["y"] == 0].sum(axis=1).max() <= table["y"].sum()


def test_the_variance_formula_by_simulation():
    """The error of a mean of k trees on new sites is r·s² + (1 - r)·s²/k."""
    table = simulated(family="gaussian")
    grove, _, _ = grove_of(table, trees=600, min_node_size=1)
    new = prepare(simulated(3000, 1, "gaussian"), Settings(response="y")).sites
    errors = walk_each(PackedTrees.of(grove.trees), new.matrix()) - new.y
    products = errors @ errors.T / 3000
    single = np.diag(products).mean()
    r = products[np.triu_indices(600, 1)].mean() / single
    for k in (2, 5, 25):
        measured = np.mean(errors.reshape(-1, k, 3000).mean(axis=1) ** 2)
        assert measured == pytest.approx(r * single + (1 - r) * single / k, rel=0.01)
    reported = fit(table, kind="bagging", min_node_size=1, folds=0).summary["ensemble"]
    assert reported["correlation"] == pytest.approx(r, abs=0.06)
    assert reported["error"] == pytest.approx(reported["formula"], rel=0.15)


def test_a_vote_counts_trees():
    table = simulated()
    settings = {"kind": "bagging", "trees": 9, "min_node_size": 30, "folds": 0}
    values = walk_each(fit(table, **settings).scorer.trees, grove_of(table)[2].matrix())
    votes = fit(table, combine="vote", **settings).predict(table)["prediction"]
    np.testing.assert_allclose(votes, ((values > 0.5) + 0.5 * (values == 0.5)).mean(axis=0))


@pytest.mark.parametrize(("weights", "kept_as"), [([1, 1], np.uint16), ([1, 0.3], np.float64)])
def test_node_weights_are_kept_small_only_if_nothing_is_lost(weights, kept_as):
    table = simulated(200) | {"w": np.resize(np.array(weights, float), 200)}
    model = storage.loads(storage.dumps(fit(table, kind="forest", trees=3, weight="w", folds=0)))
    trees = model.scorer.trees
    assert trees.weights.dtype == kept_as
    inner = np.flatnonzero(trees.nodes["left"])
    left = inner + trees.nodes["left"][inner]
    np.testing.assert_allclose(trees.weights[inner], trees.weights[left] + trees.weights[left + 1])
    heavy = dataclasses.replace(trees, weights=trees.weights * 1_000.0)
    assert np.array_equal(heavy.compact().weights, heavy.weights)
