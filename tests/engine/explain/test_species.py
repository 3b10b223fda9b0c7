"""What the explanations say of a real species, and of a simulated one whose truth is known."""

import numpy as np
import pytest

from elver.client import to_columns
from elver.engine.explain import explain
from elver.simulation import river as simulation

from ..tables import fit, read_csv


def test_the_eel_is_explained_as_in_the_paper(shared):
    table = read_csv(shared / "data/anguilla/train.csv")
    model = fit(table, "Angaus", tree_complexity=5, learning_rate=0.005, simplify=True)
    answer = explain(model, table, {"parts": ["permutation", "interactions"]})
    assert model.summary["simplification"]["steps"][0]["dropped"] == "DSDam"
    assert answer["influence"][0]["predictor"] == answer["permutation"][0]["predictor"] == "SegSumT"
    assert {"SegSumT", "USRainDays"} in [{row["a"], row["b"]} for row in answer["interactions"][:2]]


@pytest.fixture(scope="module")
def virtual():
    network = simulation.simulate_network()
    surveys = simulation.simulate_surveys(network)
    segments = network.take(np.searchsorted(network["segment"], surveys["segment"]))
    for name in {*simulation.EFFECTS, *simulation.NOISE} - {"method"}:
        surveys = surveys.append_column(name, segments[name])
    table = to_columns(surveys)
    predictors = [*simulation.EFFECTS, *simulation.NOISE]
    settings = {"response": "present", "id": "segment", "predictors": predictors}
    model = fit(table, **settings, learning_rate=0.02)
    return surveys, table, settings, explain(model, table, {})


@pytest.mark.parametrize("name", simulation.EFFECTS)
def test_each_true_response_is_recovered(virtual, name):
    surveys, *_, answer = virtual
    (curve,) = (curve for curve in answer["curves"] if curve["predictor"] == name)
    x, fitted = np.array(curve["x"]), np.array(curve["link"])
    if "percentiles" in curve:  # where the sites are
        x, fitted = curve["percentiles"], np.interp(curve["percentiles"], x, fitted)
    others = surveys.drop_columns(name)
    held = (others.append_column(name, [[value] * len(others)]) for value in x)
    true = [simulation.true_link(table).mean() for table in held]
    assert np.corrcoef(true, fitted)[0, 1] > 0.9


def test_the_true_interaction_is_the_strongest(virtual):
    first, second, *_ = virtual[-1]["interactions"]
    assert {first["a"], first["b"]} == set(simulation.INTERACTION)
    assert first["size"] > 2 * second["size"] and first["h"] > second["h"]


def test_noise_matters_least_on_held_out_sites_and_is_simplified_away(virtual):
    _, table, settings, answer = virtual
    assert {row["predictor"] for row in answer["permutation"][-2:]} == set(simulation.NOISE)
    weakest_real, strongest_noise, _ = (
        row["deviance_increase"] for row in answer["permutation"][-3:]
    )
    assert weakest_real > 2 * strongest_noise
    simple = fit(table, **settings, learning_rate=0.02, simplify=True)
    assert set(simple.summary["simplification"]["dropped"]) == set(simulation.NOISE)
