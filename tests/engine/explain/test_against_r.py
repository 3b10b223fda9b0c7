"""The deterministic bernoulli fit to the eel data, against gbm 2.2.3 and dismo 1.3-16."""

import dataclasses
import json

import numpy as np
import pytest

from elver.engine.composites import Adapted
from elver.engine.explain import explain
from elver.engine.explain.interactions import interaction_sizes
from elver.engine.explain.subject import Subject

from ..tables import fit, read_csv


@pytest.fixture(scope="module")
def case(shared):
    return json.loads((shared / "reference/gbm.json").read_text())["bernoulli"]


@pytest.fixture(scope="module")
def fitted(shared, case):
    table = read_csv(shared / "reference/fit.csv")
    keys = ("response", "tree_complexity", "trees", "learning_rate", "bag_fraction", "weight")
    model = fit(table, folds=0, predictors=case["predictors"], **{key: case[key] for key in keys})
    return model, table


@pytest.fixture
def explained(fitted):
    return lambda part, **request: explain(*fitted, {"parts": [part], **request})[part]


def test_partial_dependence(case, explained):
    expected = case["partial_dependence"]
    (curve,) = explained("curves", predictors=[expected["predictor"]], points=len(expected["x"]))
    np.testing.assert_allclose(curve["x"], expected["x"], rtol=0, atol=1e-10)
    np.testing.assert_allclose(curve["link"], expected["link"], rtol=0, atol=1e-8)


def test_interaction_sizes_as_gbm_interactions_gives_them(explained):
    found = [({row["a"], row["b"]}, round(row["size"], 2)) for row in explained("interactions")]
    assert found[:7] == [
        ({"DSDist", "SegTSeas"}, 24.78),
        ({"Method", "USRainDays"}, 17.78),
        ({"USRainDays", "DSDist"}, 16.83),
        ({"USAvgT", "SegSumT"}, 16.06),
        ({"USNative", "USAvgT"}, 15.32),
        ({"LocSed", "USNative"}, 15.10),
        ({"USRainDays", "SegSumT"}, 10.31),
    ]


def test_the_stored_interaction_sizes_are_those_of_misplaced_columns(case, fitted):
    """dismo moves a pair to the front of its grid, and a `gbm.fit` model reads columns by position.

    The stored sizes were made so; those above, from the same trees fitted by formula.
    """
    model, table = fitted
    names = model.schema.names
    # Moving the last column would put numbers in Method's place, which Elver cannot imitate.
    for stored in (row for row in case["interactions"] if row["a"] != names[-1]):
        pair = [names.index(stored["b"]), names.index(stored["a"])]
        order = np.array([*pair, *(index for index in range(12) if index not in pair)], np.int32)
        misplaced = Adapted("bernoulli", model.scorer, order, (np.empty(0),) * 12)
        subject = Subject.of(dataclasses.replace(model, scorer=misplaced), table)
        sizes = {found.pair: found.size for found in interaction_sizes(subject, [tuple(pair)])}
        assert round(sizes[tuple(pair)], 2) == stored["size"]


def test_partial_dependence_on_levels_as_plot_gbm_gives_it(explained):
    (curve,) = explained("curves", predictors=["Method"])
    assert curve["x"] == ["electric", "mixture", "net", "spo", "trap"]
    expected = [-1.85310427289, -1.93192365115, -2.70745374121, -2.65326564945, -2.93607180358]
    np.testing.assert_allclose(curve["link"], expected, rtol=0, atol=1e-8)


def test_a_surface_as_plot_gbm_gives_it(explained):
    (surface,) = explained("surfaces", pairs=[["SegSumT", "USRainDays"]])
    found = np.array(surface["link"])[[0, 39, 34, 39], [0, 0, 7, 39]]
    expected = [-3.049249271316, -0.439607940766, -0.436965193324, -1.317023545760]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def test_h_as_interact_gbm_gives_it(explained):
    h = {frozenset((row["a"], row["b"])): row["h"] for row in explained("interactions")}
    assert h[frozenset(("SegSumT", "USRainDays"))] == pytest.approx(0.0722183133021, abs=1e-8)
    assert h[frozenset(("SegSumT", "Method"))] == pytest.approx(0.153665357684, abs=1e-8)
    assert h[frozenset(("LocSed", "USSlope"))] == pytest.approx(0.163677923591, abs=1e-8)
