from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from elver.engine.data.table import take
from elver.engine.settings import Settings
from elver.engine.training.preparation import prepare
from elver.engine.trees.replay import plan_replay, replay_sum
from elver.engine.trees.walking import walk_each, walk_sum

from . import twins
from .tables import fit, labels_of, simulated


def matrix_of(table):
    return prepare(table, Settings(response="y")).sites.matrix()


@given(st.integers(0, 1000), st.integers(1, 21), st.sampled_from([1, 2, 5, 7, 8, 30, None]))
def test_the_kernels_give_the_same_bits_as_each_other_and_the_twins_values(seed, count, splits):
    settings = {"tree_complexity": splits} if splits else {"kind": "forest"}
    model = fit(simulated(150, seed), folds=0, trees=count, min_node_size=2, **settings)
    trees, matrix = model.scorer.trees, matrix_of(simulated(50, seed + 1))
    on_cuts = trees.nodes["cut"][trees.nodes["predictor"] == 0][:20]
    matrix[0, : len(on_cuts)] = on_cuts
    matrix[0, -2:] = np.inf, -np.inf
    values = twins.walk(trees, matrix)
    assert np.array_equal(walk_each(trees, matrix), values)
    assert np.array_equal(replay_sum(plan_replay(trees), matrix), walk_sum(trees, matrix))
    few = matrix[:, -7:].copy()
    assert np.array_equal(replay_sum(plan_replay(trees), few), walk_sum(trees, matrix)[-7:])
    np.testing.assert_allclose(walk_sum(trees, matrix), values.sum(axis=0), atol=1e-12)


def test_a_predictor_with_more_cuts_than_a_byte_holds():
    table = simulated(3000, family="gaussian")
    trees = fit(table, folds=0, trees=901, learning_rate=0.1).scorer.trees
    assert len(np.unique(trees.nodes["cut"][trees.nodes["predictor"] == 0])) > 600
    matrix = matrix_of(simulated(5000, 1))
    assert np.array_equal(replay_sum(plan_replay(trees), matrix), walk_sum(trees, matrix))


def test_large_batches_in_many_threads_give_each_row_its_own_answer():
    model, table = fit(simulated(), folds=0, trees=50), simulated(40_000, 1)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(model.predict, [table] * 4))
    rows = np.flatnonzero(answers[0]["outside"].codes)[-5:]
    alone = model.predict(take(table, rows))
    for answer in answers:
        assert np.array_equal(answer["prediction"][rows], alone["prediction"])
        assert np.array_equal(answer["missing"][rows], alone["missing"])
        assert [labels_of(answer["outside"])[row] for row in rows] == labels_of(alone["outside"])
    assert len(model.predict(take(table, slice(0)))["prediction"]) == 0


def test_outside_names_predictors_past_the_64th():
    random = np.random.default_rng(0)
    table = {f"x{i}": random.random(60) for i in range(70)} | {"y": random.random(60)}
    model, rows = fit(table, folds=0, trees=2), take(table, np.arange(3))
    rows["x63"][1] = rows["x69"][1] = rows["x0"][2] = 5
    assert labels_of(model.predict(rows)["outside"]) == ["", "x63;x69", "x0"]
