import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from elver.engine.data.table import take
from elver.engine.settings import Settings
from elver.engine.training.preparation import prepare
from elver.engine.trees.circuits import sums
from elver.engine.trees.circuits.circuit import run_circuit
from elver.engine.trees.circuits.contributions import wire_contributions
from elver.engine.trees.circuits.sums import wire_sum
from elver.engine.trees.nodes import LEAF, NODE, NUMERIC, Trees
from elver.engine.trees.packed import PackedTrees
from elver.engine.trees.shapley import Shapley
from elver.engine.trees.stepping import Stepper
from elver.engine.trees.totals import Totals
from elver.engine.trees.walking import walk_each, walk_sum

from . import twins
from .tables import fit, labels_of, simulated


def matrix_of(table):
    return prepare(table, Settings(response="y")).sites.matrix()


def circuit_sum(trees, matrix):
    """By the tables that every processor can read, which must agree with this one's best."""
    gaps, totals = np.isnan(matrix).any(axis=1), np.zeros((2, matrix.shape[1]), np.int64)
    run_circuit(wire_sum(trees, gaps), matrix, totals[:1])
    with patch.object(sums, "CAN_PERMUTE", False):
        run_circuit(wire_sum(trees, gaps), matrix, totals[1:])
    assert np.array_equal(*totals)
    return totals[0] * trees.unit


def random_trees(random, level_counts, count, splits):
    """Of every shape that a stored model may have, including splits that part nothing."""
    parts, width = [], max(level_counts) // 8 + 1
    for _ in range(count):
        nodes, size, leaves = np.zeros(3 * splits + 1, NODE), 1, [0]
        nodes["predictor"], nodes["level_set"] = LEAF, NUMERIC
        nodes["value"] = random.normal(size=len(nodes)).round(random.choice([0, 9]))
        nodes["weight"] = random.integers(1, 9, len(nodes))
        for split in range(random.integers(splits + 1)):
            node = nodes[leaves.pop(random.integers(len(leaves)))]
            node["predictor"] = predictor = random.integers(len(level_counts))
            node["cut"], node["left"] = random.integers(-3, 4) / 2, size
            node["missing"] = size + random.integers(3)
            node["level_set"] = split if level_counts[predictor] else NUMERIC
            leaves += range(size, size := max(size + 2, node["missing"] + 1))
        sets = random.choice(np.uint8([0, 255, *random.integers(256, size=4)]), (splits, width))
        parts.append(Trees(nodes[:size], np.array([0, size], np.int32), sets))
    trees = PackedTrees.of(Trees.join(parts))
    trees.check(np.array(level_counts))
    return trees


@given(st.integers(0, 10_000), st.integers(1, 30), st.integers(1, 14), st.sampled_from([2, 8, 21]))
def test_circuits_give_the_bits_that_walking_does_for_any_trees(seed, count, splits, levels):
    random, level_counts = np.random.default_rng(seed), [0, levels, 0, 3]
    trees, rows = random_trees(random, level_counts, count, splits), random.integers(1, 2_200)
    matrix = np.array(
        [
            random.integers(n, size=rows) if n else random.integers(-8, 9, rows) / 4
            for n in level_counts
        ]
    )
    matrix[random.random(matrix.shape) < random.choice([0, 0.2], (4, 1))] = np.nan
    expected = walk_sum(trees, matrix)
    assert np.array_equal(circuit_sum(trees, matrix), expected)
    assert np.array_equal(Stepper([trees]).sums(matrix)[0], expected)
    np.testing.assert_allclose(expected[:9], twins.walk(trees, matrix[:, :9]).sum(0), atol=1e-12)

    shapley = Shapley(trees, len(matrix))
    circuit, others = wire_contributions(shapley, np.isnan(matrix).any(axis=1))
    assert splits > 5 or not len(others)
    parts = shapley.of(others, matrix)
    run_circuit(circuit, matrix, parts)
    assert np.array_equal(parts, shapley.of(np.arange(count), matrix))


def test_gaps_that_come_later_are_heeded_and_change_no_other_row():
    random = np.random.default_rng(0)
    trees, matrix = random_trees(random, [0, 0, 0], 40, 5), random.normal(size=(3, 3_000))
    totals = Totals(trees)
    for predictor in (None, 2, 0):
        if predictor is not None:
            matrix[predictor, ::7] = np.nan
        few = matrix[:, :3].copy()
        assert np.array_equal(totals.of_values(matrix), walk_sum(trees, matrix))
        assert np.array_equal(totals.of_values(matrix)[:3], totals.of_values(few))
        parts, expected = totals.of_contributions(matrix)
        assert np.array_equal(parts[:, :3], totals.of_contributions(few)[0])
        np.testing.assert_allclose(expected + parts.sum(0), totals.of_values(matrix), atol=1e-12)


def test_a_tree_with_more_values_than_a_byte_numbers_is_walked():
    table = simulated(3000, family="gaussian")
    trees, matrix = fit(table, kind="forest", folds=0, trees=2).scorer.trees, matrix_of(table)
    assert wire_sum(trees, np.ones(len(matrix), bool)) is None
    found = Totals(trees).of_values(matrix)[:20]
    np.testing.assert_allclose(found, twins.walk(trees, matrix[:, :20]).sum(0), atol=1e-12)


@given(st.integers(0, 1000), st.integers(1, 21), st.sampled_from([1, 2, 5, 7, 8, 30, None]))
def test_the_kernels_give_the_same_bits_as_each_other_and_the_twins_values(seed, count, splits):
    settings = {"tree_complexity": splits} if splits else {"kind": "forest"}
    model = fit(simulated(150, seed), folds=0, trees=count, min_node_size=2, **settings)
    trees, matrix = model.scorer.trees, matrix_of(simulated(50, seed + 1))
    on_cuts = trees.nodes["number"][trees.nodes["predictor"] == 0][:20]
    matrix[0, : len(on_cuts)] = on_cuts
    matrix[0, -2:] = np.inf, -np.inf
    values = twins.walk(trees, matrix)
    assert np.array_equal(walk_each(trees, matrix), values)
    assert np.array_equal(circuit_sum(trees, matrix), walk_sum(trees, matrix))
    few = matrix[:, -7:].copy()
    assert np.array_equal(Stepper([trees]).sums(few)[0], walk_sum(trees, matrix)[-7:])
    np.testing.assert_allclose(walk_sum(trees, matrix), values.sum(axis=0), atol=1e-12)


def test_a_predictor_with_more_cuts_than_a_block_has_rows():
    table = simulated(3000, family="gaussian")
    trees = fit(table, folds=0, trees=3000, learning_rate=0.1).scorer.trees
    assert len(np.unique(trees.nodes["number"][trees.nodes["predictor"] == 0])) > 1_024
    matrix = matrix_of(simulated(5000, 1))
    assert np.array_equal(circuit_sum(trees, matrix), walk_sum(trees, matrix))


@pytest.mark.parametrize("count", [15, 16, 17, 255, 256, 272, 1_023, 1_024, 4_096])
def test_rows_on_and_between_any_number_of_cuts(count):
    stumps = np.zeros((count, 3), NODE)
    stumps["predictor"], stumps["level_set"], stumps["value"] = (0, LEAF, LEAF), NUMERIC, (0, 0, 1)
    stumps["cut"][:, 0], stumps["left"][:, 0], stumps["missing"][:, 0] = np.arange(count), 1, 1
    starts = np.arange(0, 3 * count + 1, 3, dtype=np.int32)
    trees = PackedTrees.of(Trees(stumps.ravel(), starts, np.zeros((0, 1), np.uint8)))
    values = np.r_[np.arange(-1, count, 0.5), -np.inf, np.inf, np.nan]
    reached = np.nan_to_num(np.clip(np.floor(values) + 1, 0, count))
    assert np.array_equal(circuit_sum(trees, values[None]), reached)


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


def test_a_pickled_model_leaves_behind_the_tables_made_for_this_processor():
    model, table = fit(simulated(), folds=0, trees=50), simulated(2_000, 1)
    expected = model.predict(table)["prediction"]
    copy = pickle.loads(pickle.dumps(model))
    assert model.scorer.table_bytes > 0 == copy.scorer.table_bytes
    assert np.array_equal(copy.predict(table)["prediction"], expected)
