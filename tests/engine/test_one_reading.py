"""Every route reads a table alike."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from elver.engine.assess.evaluation import evaluate
from elver.engine.assess.matching import Contender
from elver.engine.assess.observing import observe
from elver.engine.assess.promotion import judge
from elver.engine.data.table import Text, take
from elver.engine.explain import explain
from elver.engine.explain.subject import Subject
from elver.engine.fit import average_models
from elver.engine.training.preparation import prepare

from .tables import fit, simulated

QUICK = {"trees": 15, "learning_rate": 0.3, "folds": 0}


def single(values):
    return values.astype(np.float32).astype(float)


def as_words(values):
    return Text.of(["NA" if np.isnan(value) else f" {value!r}" for value in values.tolist()])


FORMS = [
    lambda values: values,
    single,
    as_words,
    lambda values: as_words(single(values)),
    lambda values: np.nan_to_num(values, nan=-9999),
    lambda values: np.nan_to_num(single(values), nan=np.finfo(np.float32).min),
]


@given(st.integers(0, 1000), st.sampled_from(FORMS), st.sampled_from(FORMS), st.booleans())
def test_every_route_gets_the_same_matrix(seed, a_form, b_form, shouting):
    clean = simulated(120, seed)
    clean |= {name: clean[name].round(1) for name in ("a", "b", "noise")}
    clean["y"][::17] = np.nan
    given = clean | {"a": a_form(clean["a"]), "b": b_form(clean["b"])}
    if shouting:
        given["cover"] = Text(clean["cover"].codes, [x.upper() for x in clean["cover"].labels])
    model, known = fit(clean, **QUICK), ~np.isnan(clean["y"])
    expected = prepare(clean, model.summary.settings).sites.matrix()
    routes = {
        "training": prepare(given, model.summary.settings).sites.matrix(),
        "prediction": model.encode(given).rows().matrix[:, known],
        "evaluation": observe(model, given).matrix(),
        "explanation": Subject.of(model, given).sites.matrix(),
    }
    for route, matrix in routes.items():
        np.testing.assert_array_equal(matrix, expected, route)
    average = average_models({"a:1": model, "b:1": model}, given)
    assert average.summary.training.deviance == pytest.approx(model.summary.training.deviance)
    assert evaluate(model, given).deviance == model.summary.training.deviance
    verdict = judge(Contender(model, given), Contender(model, clean), given, None)
    assert verdict.sites == 0


def test_explain_and_predict_agree_in_single_precision():
    table = simulated(600, gaps=False)
    table |= {name: single(table[name].round(1)) for name in ("a", "b", "noise")}
    model = fit(table, trees=100, learning_rate=0.1, folds=0)
    fits = explain(model, table, {"parts": ["fits"]})["fits"]
    assert sorted(fits["predicted"]) == sorted(model.predict(table)["prediction"])


@pytest.mark.parametrize("decimals", [1, 15])
def test_the_gate_knows_single_precision_copies_of_the_training_rows(decimals):
    table = simulated(300)
    table |= {name: table[name].round(decimals) for name in ("a", "b", "noise")}
    copies = take(table, np.tile(np.arange(300), 2))
    copies |= {name: single(copies[name]) for name in ("a", "b", "noise")}
    holder, new = (fit(own, **QUICK | {"folds": 3}) for own in (table, copies))
    verdict = judge(Contender(new, copies), Contender(holder, table), None, None)
    assert not verdict.promoted and not verdict.sites
