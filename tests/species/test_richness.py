"""Richness counts every species: by its model, or else at its prevalence."""

import numpy as np
import pandas as pd
import pytest

from elver import workflows

from .records import KEYWORDS, QUICK, saved

LONG = {"species": "taxon", "visit": "card", **KEYWORDS}


def surveys(seed, visits=300):
    """Two species follow warmth. Of the others, one is everywhere and one nearly nowhere."""
    random = np.random.default_rng(seed)
    warmth, row = random.normal(size=visits).round(2), np.arange(visits)
    found = {
        "eel": 3 * warmth > random.logistic(size=visits),
        "trout": -3 * warmth > random.logistic(size=visits),
        "bully": row >= 2,
        "smelt": row >= 0,
        "perch": row < 3,
    }
    places = pd.DataFrame({"card": row, "warmth": warmth, "km": 2.0, "side": row % 2})
    return places, pd.DataFrame(found).astype(int)


def records(places, found):
    rows = (places[found[name] == 1].assign(taxon=name) for name in found)
    return pd.concat(rows).drop(columns=["km", "side"])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", ["long", "wide"])
def test_richness_is_the_mean_number_of_species_at_a_visit(client, seed, layout):
    places, found = surveys(seed)
    found["carp"] = np.random.default_rng(seed + 9).random(len(found)) < 0.8  # follows nothing
    if layout == "long":
        workflows.train("fish", records(places, found), client=client, **LONG)
    else:
        table = places[["warmth"]].join(found.astype(int))
        workflows.train("fish", table, response=list(found), client=client, **KEYWORDS)
    scored = workflows.score("fish-*", places, shift={"warmth": 0.1}, client=client)
    assert scored.richness_baseline.mean() == pytest.approx(found.sum(axis=1).mean(), abs=0.03)
    moved = scored.richness - scored.richness_baseline
    np.testing.assert_allclose(scored.richness_difference, moved, atol=1e-12)


def test_a_species_with_no_model_is_named_in_summaries_and_totals(elver, tmp_path):
    places, found = surveys(0)
    catches = saved(records(places, found), tmp_path / "catches.csv")
    printed = elver("train fish", catches, "--species taxon --visit card", QUICK).stdout
    common, rare = printed.split("Too rare")
    assert "bully" in common.split("Too common", 1)[1] and "bully" not in rare and "perch" in rare

    arguments = "score fish-*", saved(places, tmp_path / "river.csv"), "-o", tmp_path / "out.csv"
    assert "bully 0.993" in elver(*arguments).stdout
    outcome = elver.json(*arguments, "--length km --by side")
    assert [one["species"] for one in outcome["unmodelled"]] == ["bully", "perch", "smelt"]
    totals = pd.read_csv(outcome["totals_file"]).groupby("model").expected_km.sum()
    assert totals["fish-bully"] == pytest.approx(2 * 298)


def test_only_the_species_that_were_asked_for_count(client):
    places, found = surveys(0)
    catches = records(places, found)
    workflows.train("some", catches, only="eel,bully", client=client, **LONG)
    scored = workflows.score("some-*", places, client=client)
    np.testing.assert_allclose(scored.richness - scored["some-eel_prediction"], 298 / 300)
    workflows.train("fish", catches, client=client, **LONG)
    scored = workflows.score("fish-t*", places, client=client)
    np.testing.assert_allclose(scored.richness, scored["fish-trout_prediction"])


def test_retraining_counts_the_species_again(client):
    places, found = surveys(0)
    workflows.train("fish", records(places, found), client=client, **LONG)
    found = found.assign(smelt=0, loach=1)
    found.loc[2, "bully"] = 0
    workflows.retrain("fish-*", records(places, found), client=client)
    scored = workflows.score("fish-*", places, client=client)
    modelled = scored["fish-eel_prediction"] + scored["fish-trout_prediction"]
    np.testing.assert_allclose(scored.richness - modelled, (297 + 300 + 3) / 300)
