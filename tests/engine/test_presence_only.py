"""Presences against a background of random points and of the places where recorders went."""

import numpy as np
import pytest
from scipy.special import expit

from elver.engine.assess.observing import observe
from elver.engine.data.background import pool_background
from elver.engine.settings import Settings

from .tables import fit


def recorded_share(response, weight, random_points):
    return 1 - weight[-random_points:].sum() / weight[response == 0].sum()


def equally_common(species_count, places_each=10):
    places = np.arange(species_count * places_each)
    return places, places // places_each


@pytest.mark.parametrize(("species_count", "share"), [(1, 0), (2, 1 / 8), (5, 0.5), (29, 2 / 3)])
def test_other_species_places_get_more_say_as_the_species_get_more(species_count, share):
    response, weight = pool_background(*equally_common(species_count), 0, 100)
    assert np.flatnonzero(response).tolist() == list(range(10))
    assert recorded_share(response, weight, 100) == pytest.approx(share)


def test_blanks_beside_presences_are_the_background():
    random = np.random.default_rng(0)
    warmth = random.normal(size=300)
    seen = (random.random(300) < expit(2 * warmth - 1)).astype(float)
    zeros, blanks = ({"warmth": warmth, "y": y} for y in (seen, np.where(seen, 1, np.nan)))
    quick = {"presence_only": True, "trees": 20, "folds": 0}
    one, other = (fit(table, **quick) for table in (zeros, blanks))
    assert (one.predict(zeros)["prediction"] == other.predict(zeros)["prediction"]).all()
    assert (observe(other, blanks).y == seen).all()


def test_a_few_stray_records_do_not_make_a_background():
    places = np.arange(100)
    species = np.maximum(places - 94, 0)  # five other species, with a record each
    assert recorded_share(*pool_background(places, species, 0, 50), 50) == pytest.approx(0.05)


@pytest.mark.parametrize("seed", range(10))
def test_repeats_and_the_order_of_records_change_nothing(seed):
    random = np.random.default_rng(seed)
    places = np.unique(random.integers(30, size=60), return_inverse=True)[1]
    species = random.integers(4, size=60)
    again = random.permutation(np.append(np.arange(60), random.integers(60, size=200)))
    response, weight = pool_background(places, species, 2, 20)
    assert set(np.flatnonzero(response)) == set(places[species == 2])
    assert (weight > 0).all()
    np.testing.assert_allclose(
        pool_background(places[again], species[again], 2, 20), (response, weight)
    )


def test_presence_only_implies_balance():
    assert Settings.read({"response": "y", "presence_only": "true"}).balance


@pytest.mark.parametrize("kind", ["forest", "ridge", "auto"])
def test_suitability_is_the_presences_share_of_presences_and_weighted_background(kind):
    # Four fifths of the background's weight lies in a fiftieth of its rows.
    wet = np.repeat([1.0, 0, 1, 0], [200, 200, 100, 4900])
    table = {"wet": wet, "y": np.repeat([1.0, 0], [400, 5000])}
    table["w"] = np.repeat([1, 196, 1.0], [400, 100, 4900])
    model = fit(table, kind=kind, presence_only=True, weight="w", folds=2)
    predicted = model.predict({"wet": np.array([1.0, 0])})["prediction"]
    assert predicted == pytest.approx([0.5 / (0.5 + 0.8), 0.5 / (0.5 + 0.2)], abs=0.03)


def closeness_to_truth(bias, seed):
    """For one of ten simulated species: with the pooled background, and with the random alone."""
    random = np.random.default_rng(seed)
    land = random.normal(size=(4, 3000))
    truths = expit(random.normal(size=(10, 4)) @ land - 2)
    chances = truths * np.exp(bias * land[0])
    cells = np.concatenate([random.choice(3000, 60, False, p / p.sum()) for p in chances])
    species, closeness = np.repeat(np.arange(10), 60), []
    for used in (slice(None), species == 0):
        recorded, places = np.unique(cells[used], return_inverse=True)
        y, w = pool_background(places, species[used], 0, 1500)
        table = dict(zip("abcd", land[:, np.append(recorded, np.arange(1500))], strict=True))
        given = {"presence_only": True, "weight": "w", "folds": 2, "keep_weak": True}
        model = fit(table | {"y": y, "w": w}, kind="auto", **given)
        predicted = model.predict(dict(zip("abcd", land, strict=True)))["prediction"]
        closeness.append(np.corrcoef(predicted, truths[0])[0, 1])
    return closeness


@pytest.mark.parametrize(("bias", "least_gain"), [(1.5, 0.05), (0, -0.02)])
def test_pooling_corrects_a_sampling_bias_and_costs_little_without_one(bias, least_gain):
    pooled, random_alone = np.mean([closeness_to_truth(bias, seed) for seed in range(5)], axis=0)
    assert pooled - random_alone > least_gain
