"""A retrained version takes an alias only when it is shown to be no worse."""

import numpy as np
import pandas as pd
import pytest

from elver.client import connect
from elver.engine.assess import promotion
from elver.engine.data.table import concatenate, take
from tests.engine.tables import simulated

EVERY, TRUSTED = simulated(1500, seed=1), simulated(400, seed=2)
FIRST = take(EVERY, slice(200))
SETTINGS = {"response": "y", "trees": 80, "learning_rate": 0.05, "tree_complexity": 3, "folds": 4}
SETTINGS |= {"keep_weak": True}  # so that even the worst feed reaches the gate


@pytest.fixture
def holder(sqlite):
    with connect(sqlite) as client:
        assert client.train("eel", FIRST, promote="champion", **SETTINGS).promotion["promoted"]
        yield client


def decision(client, data, **options):
    version = client.retrain("eel@champion", data, promote="champion", **options)
    stored = client.get(version.ref).promotion
    assert stored["promoted"] == (client.get("eel@champion").version == version.version)
    return stored


def test_more_good_data_takes_the_alias(holder):
    found = decision(holder, EVERY)
    assert (found["promoted"], found["basis"], found["sites"]) == (True, "new rows", 1300)
    unseen = holder.evaluate("eel:1", take(EVERY, slice(200, None)))
    assert found["holder_deviance"] == pytest.approx(unseen["deviance"])
    out_of_fold = holder.evaluate("eel:2", take(EVERY, slice(200, None)))
    assert found["deviance"] == pytest.approx(out_of_fold["deviance"])
    assert found["deviance"] > holder.get("eel:2").summary.training.deviance
    assert holder.get("eel").summary["settings"] == holder.get("eel:1").summary["settings"]


def test_a_test_table_catches_corrupted_labels(holder):
    renamed = {("seen" if name == "y" else name): column for name, column in TRUSTED.items()}
    found = decision(holder, EVERY | {"y": 1 - EVERY["y"]}, test=renamed, test_response="seen")
    assert (found["promoted"], found["basis"], found["sites"]) == (False, "test", 400)
    assert found["deviance"] == pytest.approx(holder.evaluate("eel:2", TRUSTED)["deviance"])
    assert decision(holder, EVERY, test=TRUSTED)["promoted"]


@pytest.mark.parametrize(
    ("rows", "value"),
    [
        (slice(None), np.nan),
        (slice(200, None), np.nan),
        (slice(200, None), -9999),
        (slice(None), 0),
    ],
)
def test_a_best_predictor_that_arrives_empty_keeps_the_alias_where_it_is(holder, rows, value):
    damaged = EVERY["a"].copy()
    damaged[rows] = value
    found = decision(holder, EVERY | {"a": damaged})
    assert not found["promoted"]
    assert "relies on 'a'" in found["reason"]


FRESH = take(EVERY, slice(200, None))
SPOILT = {
    "1,500 of the new data's 3,000 rows are copies": concatenate([EVERY, EVERY]),
    "200 of the new data's 1,700 rows are copies": concatenate([FIRST, EVERY]),
    "changed in 200 of 200 rows": EVERY | {"y": 1 - EVERY["y"]},
    "correlation with the holder's predictions is -0.": FRESH | {"y": 1 - FRESH["y"]},
    "do not follow the predictors": concatenate([FIRST, FRESH | {"y": FRESH["y"][::-1]}]),
    "values of 'a' are far": EVERY | {"a": EVERY["a"] * 1.8 + 32},
    "values of 'b' are far": concatenate([FIRST, FRESH | {"b": FRESH["b"] / 1000}]),
}


@pytest.mark.parametrize("change", SPOILT)
def test_a_spoilt_feed_is_refused_for_what_changed(holder, change):
    found = decision(holder, SPOILT[change])
    assert not found["promoted"] and change in found["reason"]


@pytest.mark.parametrize("start", range(200, 800, 100))
def test_a_feed_cut_short_is_refused(holder, start):
    assert not decision(holder, take(EVERY, slice(start, start + 70)))["promoted"]


def test_a_few_corrections_and_a_moving_window_are_honest(holder):
    corrected = EVERY["y"].copy()
    corrected[195:200] = 1 - corrected[195:200]
    found = decision(holder, take(EVERY | {"y": corrected}, slice(100, None)))
    assert found["promoted"] and "is more than noise" in found["reason"]


def test_rows_that_either_was_fitted_to_do_not_count(holder):
    shuffled = take(EVERY, np.random.default_rng(0).permutation(220))
    assert decision(holder, shuffled)["reason"].startswith("There are 20 sites")
    blanked = take(EVERY, slice(500, 900)) | {"noise": np.full(400, np.nan)}
    found = decision(holder, EVERY, test=blanked)
    assert (found["promoted"], found["sites"]) == (False, 0)


def test_new_surveys_of_old_segments_do_not_count(sqlite):
    surveys = EVERY | {"segment": np.arange(1500.0) % 210}
    with connect(sqlite) as client:
        client.train("eel", take(surveys, slice(200)), id="segment", promote="champion", **SETTINGS)
        as_text = surveys | {"segment": [str(int(n)) for n in surveys["segment"]]}
        assert decision(client, as_text)["sites"] == 70


def test_too_few_presences_decide_nothing(holder):
    assert (
        "0 are presences"
        in decision(holder, EVERY, test=take(TRUSTED, TRUSTED["y"] == 0))["reason"]
    )


def test_another_family_is_not_compared(holder):
    assert "family is bernoulli" in decision(holder, EVERY, family="gaussian")["reason"]


def test_an_alias_that_moves_meanwhile_is_judged_again(holder, monkeypatch):
    holder.train("eel", EVERY, **SETTINGS)
    judge = promotion.judge

    def overtaken(*arguments):
        holder.promote("eel:2", "champion")
        return judge(*arguments)

    monkeypatch.setattr(promotion, "judge", overtaken)
    found = decision(holder, take(EVERY, slice(900)))
    assert (found["promoted"], found["holder"]) == (False, 2)


def test_the_real_eel_surveys(shared, url):
    surveys, trusted = (
        pd.read_csv(shared / f"data/anguilla/{name}.csv") for name in ("train", "test")
    )
    settings = {"response": "Angaus", "tree_complexity": 5, "learning_rate": 0.02, "folds": 5}
    noisy = surveys.Angaus.where(np.arange(1000) % 3 > 0, 1 - surveys.Angaus)
    with connect(url) as client:
        client.train("eel", surveys[:400], promote="champion", **settings)
        outcomes = [
            decision(
                client, surveys.assign(Angaus=noisy), test=trusted, test_response="Angaus_obs"
            ),
            decision(client, surveys.assign(SegSumT=np.nan, USNative=np.nan, DSDist=np.nan)),
            decision(client, surveys),
        ]
    assert [outcome["promoted"] for outcome in outcomes] == [False, False, True]


def test_holding_out_whole_regions_does_not_count_against_the_new_version(sqlite):
    """The holder has seen each region, so the new version is judged with only sites held out."""
    random = np.random.default_rng(0)
    region = random.integers(12, size=1200)
    link = np.where(region % 2, 2.0, -2.0) + (a := random.normal(size=1200))
    found = random.random(1200) < 1 / (1 + np.exp(-link))
    surveys = pd.DataFrame({"site": range(1200), "region": region, "a": a, "y": found * 1})
    surveys["height"] = region + random.random(1200) / 2
    with connect(sqlite) as client:
        settings = SETTINGS | {"id": "site", "group": "region", "trees": 200}
        client.train("eel", surveys[:200], promote="champion", **settings)
        assert decision(client, surveys)["promoted"]
