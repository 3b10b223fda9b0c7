import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from elver.engine.data.table import take
from elver.engine.errors import InvalidInput
from elver.engine.settings import Settings
from elver.engine.training.folds import make_folds
from elver.engine.training.preparation import prepare
from elver.engine.training.resampling import resample

from .tables import fit, simulated, text


def sites_of(table, **settings):
    return prepare(table, Settings(response="y", **settings)).sites


@given(st.integers(0, 1000), st.integers(2, 12))
def test_folds_are_alike_in_size_and_prevalence(seed, count):
    sites = sites_of(simulated(157, seed))
    fold = make_folds(sites, count, seed).of_site
    assert np.ptp(np.bincount(fold)) <= 1
    assert np.ptp(np.bincount(fold, sites.y)) <= 1


@given(st.integers(0, 1000), st.integers(3, 60))
def test_groups_stay_whole_and_every_fold_can_be_fitted(seed, groups):
    group = np.random.default_rng(seed).integers(groups, size=120) * 1.0
    sites = sites_of(simulated(120, seed) | {"g": group}, group="g")
    folds = make_folds(sites, 10, seed)
    assert len(set(zip(group, folds.of_site, strict=True))) == len(set(group))
    for rows in folds.held_out():
        assert sites.y[rows].any()
        assert np.ptp(sites.y[~rows]) == 1


def test_repeat_visits_stay_in_one_fold_without_being_asked():
    visits = np.repeat(np.arange(100), 4)
    table = take(simulated(100), visits)
    quick = {"kind": "forest", "trees": 30}
    table["noise"] = np.random.default_rng(0).normal(size=400)  # so that they are not copies
    leaky = fit(table, **quick).summary["cv"]
    as_numbers = fit(table | {"nzsegment": 3e6 + visits}, **quick).summary["cv"]
    as_text = fit(table | {"nzsegment": text(f"R{v}" for v in visits)}, **quick).summary["cv"]
    assert as_numbers["grouped_by"] == "nzsegment"
    named = fit(table | {"nzsegment": 3e6 + visits}, predictors="a,b,noise,cover", **quick)
    assert as_numbers == as_text == named.summary["cv"]
    assert leaky["auc"] > 0.95 > 0.9 > as_numbers["auc"]


def test_fewer_catchments_than_folds_gives_fewer_folds_and_a_notice():
    table = simulated() | {"basin": np.arange(400) % 3 * 1.0, "reach": np.arange(400) % 99 * 1.0}
    summary = fit(table, group="basin", id="reach", trees=20).summary
    assert len(summary["cv"]["folds"]) == 3
    assert "Used 3 folds, not 10" in summary["notices"][0]
    assert len(summary["cv_by_id"]["folds"]) == 10


def test_all_presences_in_one_catchment_is_refused():
    table = simulated()
    with pytest.raises(InvalidInput, match="All the presences are in one group"):
        fit(table | {"basin": np.where(table["y"] > 0, 0.0, np.arange(400) % 9)}, group="basin")


def test_the_bootstrap_draws_whole_groups():
    group = np.arange(400) // 4
    sites = sites_of(simulated() | {"g": group * 1.0}, group="g")
    times = np.bincount(resample(sites, np.random.default_rng(0)), minlength=400).reshape(100, 4)
    assert not np.ptp(times, axis=1).any()
    assert times.sum() == 400
    assert times.max() > 1


def test_every_fold_is_fitted_to_both_classes():
    group, y = (
        np.repeat([0.0, 1, 2, 2], [30, 60, 20, 25]),
        np.repeat([0.0, 1, 1, 0], [30, 60, 20, 25]),
    )
    sites = sites_of(simulated(135) | {"g": group, "y": y}, group="g")
    assert [np.ptp(y[~rows]) for rows in make_folds(sites, 10, 0).held_out()] == [1, 1]
