"""Occupancy models: the likelihood, the rules for sites, and what they refuse."""

import itertools

import numpy as np
import pytest

from elver.engine import storage
from elver.engine.assess.evaluation import evaluate
from elver.engine.assess.matching import Contender
from elver.engine.assess.promotion import judge
from elver.engine.data.table import Text, take
from elver.engine.errors import InvalidInput
from elver.engine.explain import explain
from elver.engine.fit import average_models, train
from elver.engine.kinds.occupancy.histories import Chances, Histories
from elver.engine.model.options import PredictOptions
from elver.engine.settings import Settings
from elver.engine.training.occasions import prepare_visits
from elver.engine.training.retraining import retraining_settings

LINEAR = {"kind": "gam", "linear": True, "folds": 0}
BY_METHOD = {"net": 0.6, "trap": 0.25}


def occupancy(depth):
    return 1 / (1 + np.exp(-2 * depth))


def visits(sites=400, each=3, seed=0, chances=BY_METHOD):
    """Simulated, with the rows in no order."""
    random = np.random.default_rng(seed)
    depth, noise = random.normal(size=(2, sites))
    site = random.permutation(np.repeat(np.arange(sites), each))
    method = random.choice([*chances], len(site))
    present = random.random(sites) < occupancy(depth)
    found = present[site] & (random.random(len(site)) < [chances[x] for x in method])
    return {
        "site": 1.0 * site + 10_000 * seed,
        "fish": 1.0 * found,
        "method": Text.of(method.tolist()),
        "depth": depth[site],
        "noise": noise[site],
    }


def settings(**given):
    return Settings.read({"response": "fish", "id": "site", "detection": "method", **given})


def fit(table, **given):
    return train(table, settings(**given))


@pytest.fixture(scope="module")
def model():
    return fit(visits(), kind="auto", folds=3, bootstrap=5)


def test_the_likelihood_is_the_sum_over_each_sites_two_states():
    prepared = prepare_visits(take(visits(30), np.arange(70)), settings())
    histories, random = Histories.of(prepared.sites, prepared.settings), np.random.default_rng(0)
    chances = Chances(random.random(len(histories.places)), random.random(70))
    for site, there in enumerate(chances.occupancy):
        y, p = (x[histories.site == site] for x in (histories.visits.y, chances.detection))
        present, absent = there * np.prod(np.where(y, p, 1 - p)), (1 - there) * (not y.any())
        assert histories.log_likelihoods(chances)[site] == pytest.approx(np.log(present + absent))
        assert histories.occupied(chances)[site] == pytest.approx(present / (present + absent))
    twice = histories.take(np.array([3, 3]))
    assert np.bincount(twice.site).tolist() == [np.sum(histories.site == 3)] * 2


@pytest.mark.parametrize("kind", ["auto", "brt", "gam"])
def test_each_kind_finds_presence_and_detection(kind):
    fitted = fit(visits(800), kind=kind, folds=3)
    depth = np.linspace(-1.5, 1.5, 50)
    predicted = fitted.predict({"depth": depth, "noise": np.zeros(50)})["prediction"]
    assert np.abs(predicted - occupancy(depth)).mean() < 0.08
    detection = fitted.summary.detection
    assert detection.naive_occupancy + 0.05 < detection.occupancy == pytest.approx(0.5, abs=0.05)
    for method, chance in detection.by["method"].items():
        assert chance.mean == pytest.approx(BY_METHOD[method], abs=0.08)
        missed = 1 - chance.mean
        assert missed**chance.visits_needed <= 0.05 < missed ** (chance.visits_needed - 1)


def test_it_is_stored_whole_and_needs_nothing_of_a_visit(model):
    loaded, places = storage.loads(storage.dumps(model)), take(visits(seed=1), np.arange(200))
    asked = PredictOptions(extras=("contributions", "mess", "presence"))
    answer = loaded.predict({name: places[name] for name in ("depth", "noise")}, asked)
    assert loaded.summary == model.summary
    assert loaded.summary.inputs == ["depth", "noise"] and not loaded.summary.held
    np.testing.assert_array_equal(answer["prediction"], model.predict(places)["prediction"])
    truth = occupancy(places["depth"])
    assert np.mean((answer["lower"] <= truth) & (truth <= answer["upper"])) > 0.8
    totals = loaded.draws.means(np.array([places["depth"], places["noise"]]), 0.0).mean(axis=1)
    assert totals.min() < truth.mean() < totals.max() < totals.min() + 0.25


def test_surveys_judge_it_by_the_chance_of_a_catch(model):
    scores = evaluate(model, visits(1_000, seed=1))
    assert scores.calibration_intercept == pytest.approx(0, abs=0.35)
    assert scores.deviance_explained > 0.15
    explained = explain(model, visits(), {})
    assert [row["predictor"] for row in explained["permutation"]] == ["depth", "noise"]
    assert explained["curves"][0]["response"][-1] > 0.85
    assert explained["performance"]["bins"][-1]["predicted"] < 0.7


def test_the_gate_takes_more_data_and_never_another_quantity():
    small, more = visits(80, seed=1), visits(600, seed=2)
    holder = Contender(fit(small, kind="gam", folds=3), small)
    new = Contender(train(more, retraining_settings(holder.model.summary)), more)
    assert judge(new, holder, visits(500, seed=3), None).promoted
    assert judge(new, holder, None, None).deviance < 1
    plain = Contender(fit(more, kind="gam", folds=3, detection=None), more)
    assert "unlike things" in judge(plain, holder, None, None).reason


@pytest.mark.parametrize(
    ("given", "occasion", "sites"),
    [
        ({}, "date", 400),
        ({"predictors": "depth"}, "date", 400),
        ({"occasion": "none"}, None, 200),
        ({"exclude": "date"}, None, 200),
        ({"occasion": "summer"}, "summer", 200),
    ],
)
def test_a_site_is_a_place_in_one_year_unless_the_user_says_otherwise(given, occasion, sites):
    table = visits(200, each=4)
    table = take(table, np.argsort(table["site"], kind="stable"))
    days = itertools.cycle(["2001-12-01", "2001-12-20", "2002-01-10", "2002-02-01"])
    table |= {"date": Text.of([next(days) for _ in range(800)]), "summer": np.ones(800)}
    first = fit(table, **LINEAR, **given).summary
    for summary in (first, train(table, retraining_settings(first)).summary):
        assert (summary.detection.occasion, summary.detection.sites) == (occasion, sites)
        assert "date" not in summary.predictors


def test_a_column_that_differs_between_visits_is_no_predictor_of_presence():
    table = visits() | {"cloud": np.random.default_rng(0).random(1_200)}
    table["depth"] += table["cloud"] / 10  # measured a little way off
    summary = fit(table, **LINEAR, detection="none").summary
    assert summary.predictors == ["depth", "noise"]
    assert {"cloud", "method"} <= set(summary.left_out)
    # With one detection for all, the likeliest is that of a binomial count with no zeros.
    catches = np.bincount(table["site"].astype(int), table["fish"])
    chance = summary.detection.mean
    assert 3 * chance / (1 - (1 - chance) ** 3) == pytest.approx(catches[catches > 0].mean(), 0.02)


def test_habitat_that_is_named_twice_is_in_both_parts():
    once, twice = (
        fit(visits(), **LINEAR, predictors="depth", detection=named).summary
        for named in ("method", "method,depth")
    )
    assert twice.inputs == ["depth"]
    assert twice.detection.log_likelihood > once.detection.log_likelihood


@pytest.mark.parametrize("kind", ["auto", "brt", "gam"])
def test_a_species_that_is_never_missed_is_where_it_was_found(kind):
    table = visits(150, chances={"net": 1, "trap": 1})
    detection = fit(table, kind=kind, folds=3).summary.detection
    assert detection.occupancy == pytest.approx(detection.naive_occupancy, abs=0.02)


@pytest.mark.parametrize(
    ("table", "given", "message"),
    [
        (visits(each=1), {}, "too few repeat visits"),
        (visits() | {"year": 1.0 * np.arange(1_200) % 200 + 1_820}, {}, "too few repeat visits"),
        (visits(chances={"net": 0.03, "trap": 0.03}), {}, "Too few repeat visits found"),
        (visits(4_000, 2, chances={"net": 0.08, "trap": 0.08}), {}, "Detection is too low"),
        (visits(), {"offset": "noise"}, "does not apply"),
        (visits(), {"kind": "forest", "linear": False}, "brt or gam"),
        (visits(), {"detection": "gear"}, "gear"),
        (visits(), {"predictors": "method"}, "describes the place"),
        (visits() | {"fish": np.arange(1_200.0) % 3}, {}, "only 0 and 1"),
    ],
)
def test_it_refuses_what_would_be_invented(table, given, message):
    with pytest.raises(InvalidInput, match=message):
        fit(table, **{**LINEAR, **given})


def test_it_is_not_averaged_as_if_it_predicted_a_catch(model):
    with pytest.raises(InvalidInput, match="occupancy model"):
        average_models({"a:1": model, "a:2": model}, visits())
