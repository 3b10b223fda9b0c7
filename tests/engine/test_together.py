import copy
import functools
import gc
import pickle
import tracemalloc

import numpy as np
import pytest

from elver.engine import storage
from elver.engine.data.table import Text, take
from elver.engine.errors import InvalidInput
from elver.engine.fit import average_models
from elver.engine.model.options import PLAIN, PredictOptions
from elver.engine.model.together import Together

from .tables import fit, simulated

QUICK, COUNTS = {"folds": 2, "keep_weak": True}, {"family": "poisson"}


def with_effort(table):
    return table | {"effort": np.linspace(0, 1, len(table["y"]))}


@functools.cache
def community():
    """Every sort of scorer twice, in a mixed order, from tables with different ranges."""
    models = []
    for seed in (0, 1):
        found, counts = simulated(120, seed), with_effort(simulated(120, seed, "poisson"))
        boosted = fit(found, trees=270 + seed, **QUICK)
        members = "brt:trees=9,forest:trees=5,gam"
        models += [
            boosted,
            fit(found, kind="auto", **QUICK),
            fit(found, kind="average", members=members, combine="vote", **QUICK),
            fit(found, kind="ridge", **QUICK),
            fit(found, trees=5, predictors=["cover", "a"], bootstrap=3, **QUICK),
            fit(found, trees=20, visit_columns=["cover"], **QUICK),
            fit(counts, kind="average", members=members, offset="effort", **COUNTS, **QUICK),
            fit(counts, kind="hurdle", trees=9, min_node_size=2, **QUICK),
            average_models({"one": boosted, "two": fit(found, kind="gam", **QUICK)}, found),
        ]
    return models


def bits(answer):
    return [
        (name, column.tolist() if isinstance(column, Text) else column.tobytes())
        for name, column in answer.items()
    ]


@pytest.mark.parametrize("rows", [0, 1, 7, 16, 40])
@pytest.mark.parametrize(
    "options",
    [
        PLAIN,
        PredictOptions("link", shift={"a": 2.0}),
        PredictOptions(set={"cover": "town"}, extras=("mess", "contributions")),
    ],
)
def test_each_model_gets_the_bits_that_it_gives_alone(rows, options):
    table = take(with_effort(simulated(40, 9)), slice(rows))
    answers = Together(community()).predict(table, options, 0)
    assert [*map(bits, answers)] == [bits(model.predict(table, options)) for model in community()]


def test_a_bad_cell_is_named_by_its_row():
    table = take(with_effort(simulated()), slice(2)) | {"a": Text.of(["1", "deep"])}
    with pytest.raises(InvalidInput, match="not a number") as raised:
        Together(community()).predict(table, PLAIN, 10)
    assert raised.value.at[:2] == ("a", 12)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_of_a_model_walks_trees_of_its_own(clone):
    model, row = fit(simulated(), folds=0, trees=9), take(simulated(), slice(1))
    before, copied = model.predict(row), clone(model)
    model.scorer.trees.nodes["number"] = 0
    assert bits(copied.predict(row)) == bits(before)


def test_a_models_size_is_the_memory_that_it_takes_as_its_tables_grow():
    stored, rows = storage.dumps(community()[1]), simulated(2_000)
    explained = PredictOptions(extras=("contributions",))
    storage.loads(stored).predict(rows, explained)  # loads the kernels
    tracemalloc.start()
    try:
        model = storage.loads(stored)
        for count, options in ((1, PLAIN), (2_000, PLAIN), (2_000, explained)):
            model.predict(take(rows, slice(count)), options)
            gc.collect()
            assert model.nbytes == pytest.approx(tracemalloc.get_traced_memory()[0], rel=0.1)
    finally:
        tracemalloc.stop()


def test_auto_stays_small_on_a_common_species():
    model = fit(simulated(1_500), kind="auto", folds=2)
    model.predict(simulated(2_000, 1))
    assert len(storage.dumps(model)) < 2e6 and model.nbytes < 6e6
