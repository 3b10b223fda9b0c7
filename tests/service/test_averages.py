"""An average of stored versions stays the same model when it is retrained or explained."""

import numpy as np
import pytest

from elver.client import connect
from tests.engine.tables import simulated

TABLE = simulated(300) | {"effort": np.linspace(0.5, 2, 300)}
ROWS = simulated(100, seed=1)
MEMBERS = {
    "narrow": {"predictors": "a,b", "learning_rate": 0.1},
    "wood": {"kind": "forest", "trees": 20, "min_node_size": 15, "predictors": "a,cover"},
    "smooth": {"kind": "gam", "exclude": "effort", "simplify": True},
    "apart": {"trees": 20, "learning_rate": 0.2, "weight": "effort", "seed": 7},
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with connect(f"sqlite:///{tmp_path_factory.mktemp('averages')}/elver.db") as client:
        for name, settings in MEMBERS.items():
            client.train(name, TABLE, response="y", folds=3, **settings)
        client.average("inner", ["narrow", "wood"], "skill")
        client.average("nested", ["inner", "smooth"], "stack")
        client.average("unlike", ["inner", "apart"])
        yield client


@pytest.mark.parametrize("name", ["inner", "nested", "unlike"])
def test_retraining_on_the_same_table_changes_nothing(stored, name):
    first = stored.get(f"{name}:1")
    second = stored.retrain(first.ref, TABLE)
    third = stored.retrain(second.ref, TABLE, bootstrap=3)
    for again in (second, third):
        before, after = (stored.predict(own.ref, ROWS).values for own in (first, again))
        np.testing.assert_allclose(after, before, rtol=1e-9)
        weights = ([member.weight for member in own.summary.members] for own in (first, again))
        np.testing.assert_allclose(*weights)
    assert "lower" in stored.predict(third.ref, ROWS).columns


def test_shuffling_a_predictor_of_one_member_matters_only_as_much_as_that_member(stored):
    def rise(ref):
        rows = stored.explain(ref, parts=["permutation"])["permutation"]
        return {row["predictor"]: row["deviance_increase"] for row in rows}

    # Were both members given every predictor, both would lose by it.
    assert 0 < rise("inner:1")["b"] < 0.7 * rise("narrow:1")["b"]


def test_a_whole_score_is_still_a_float(stored):
    table = {"x": np.arange(100) / 7, "y": np.arange(100) // 50 * 1.0}
    version = stored.train("easy", table, response="y", kind="tree", folds=0)
    scores = version.summary.training.auc, stored.evaluate("easy", table)["auc"]
    assert [repr(score) for score in (*scores, version.to_json()["training"]["auc"])] == ["1.0"] * 3
