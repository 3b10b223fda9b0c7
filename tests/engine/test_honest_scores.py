"""On noise, every held-out AUC must be about a half. `benchmarks/optimism.py` uses real signal."""

import numpy as np
import pytest

from elver.engine.arrays import silent
from elver.engine.data.table import take
from elver.engine.fit import average_models
from elver.engine.kinds import KINDS
from elver.engine.settings import Settings
from elver.engine.training.copies import fold_with_copies
from elver.engine.training.preparation import prepare
from elver.engine.training.simplification import simplify

from .tables import fit, simulated, text

FOREST = {"kind": "forest", "trees": 200, "keep_weak": True}


def noise(seed, rows, predictors):
    random = np.random.default_rng(seed)
    table = {f"x{number}": random.normal(size=rows) for number in range(predictors)}
    return table | {"y": np.arange(rows) % 2 * 1.0}


def fold_of_row(table, **settings):
    return fold_with_copies(prepare(table, Settings(response="y", **settings)))[1].of_site


def test_dropping_predictors_does_not_flatter():
    settings = {"simplify": True, "trees": 20, "learning_rate": 0.1, "folds": 4, "keep_weak": True}
    scores = [fit(noise(seed, 80, 20), **settings).summary.cv.auc for seed in range(12)]
    assert np.mean(scores) < 0.55


@pytest.mark.parametrize("seed", range(4))
def test_a_folds_own_responses_have_no_say_in_the_predictors_that_score_it(seed):
    table = noise(seed, 150, 12)
    link = 1.1 * table["x0"] + 0.6 * table["x1"] + 0.4 * table["x2"]
    table["y"] = (np.random.default_rng(seed).logistic(size=150) < link) * 1.0
    settings = Settings(response="y", trees=20, learning_rate=0.2, folds=4)
    prepared, folds = fold_with_copies(prepare(table, settings))
    sites = prepared.sites
    learned = KINDS["brt"].learn(sites, prepared.settings, folds, silent)
    kept = simplify(learned, sites, folds, silent)[1]
    assert min(map(len, kept)) < 12
    for fold, rows in enumerate(folds.held_out()):
        flipped = sites.with_(y=np.where(rows, 1 - sites.y, sites.y))
        assert simplify(learned, flipped, folds, silent)[1][fold] == kept[fold]


def test_tuning_does_not_flatter():
    grid = {"tree_complexity": [1, 2, 5], "bag_fraction": [0.4, 0.6, 1]}
    settings = {"grid": grid, "trees": 5, "learning_rate": 0.5, "folds": 5, "keep_weak": True}
    summaries = [fit(noise(seed, 100, 10), **settings).summary for seed in range(20)]
    assert np.mean([summary.cv.auc for summary in summaries]) < 0.53
    for summary in summaries:
        assert summary.cv.deviance >= min(trial.deviance for trial in summary.tuning) - 1e-12


def test_out_of_bag_scores_respect_groups():
    def summary(visits):
        reach = np.repeat(np.arange(300), visits)
        table = take(noise(0, 300, 3), reach) | {"reach": reach * 1.0}
        return fit(table, id="reach", folds=0, **FOREST).summary

    twice = summary(2)
    assert twice.out_of_bag.auc == pytest.approx(0.5, abs=0.08)
    assert twice.surveyed == "600 visits to 300 sites"
    assert summary(12).out_of_bag is None  # every tree has seen some of each group


@pytest.mark.parametrize("predictors", [1, 4])
@pytest.mark.parametrize("ids", [None, "new", "repeated"])
def test_a_table_appended_twice_scores_as_noise_should(predictors, ids):
    rows = np.tile(np.arange(300), 2)
    table = take(noise(1, 300, predictors), rows)
    if ids:
        table |= {"site_id": 1e6 + (np.arange(600) if ids == "new" else rows)}
    summary = fit(table, **FOREST).summary
    assert summary.cv.auc == pytest.approx(0.5, abs=0.09)
    assert summary.copies == 300
    assert "300 of the rows are copies" in summary.notices[-1]


def test_copies_tie_their_ids_together():
    table = take(noise(2, 200, 3), np.append(np.arange(200), np.arange(1, 200, 2)))
    reach = np.append(np.arange(200) // 2, 100 + np.arange(100) // 2)
    fold = fold_of_row(table | {"reach": reach * 1.0}, id="reach")
    assert np.array_equal(fold[1:200:2], fold[200:])
    assert len(set(zip(reach, fold, strict=True))) == 150


@pytest.mark.parametrize("levels", [(2, 2), (60,), (5, 5, 4)], ids=str)
def test_rows_that_agree_by_chance_are_not_copies(levels):
    random = np.random.default_rng(0)
    codes = [random.integers(count, size=600) for count in levels]
    table = {f"c{n}": text(f"class {code}" for code in own) for n, own in enumerate(codes)}
    table["y"] = random.binomial(1, np.where(codes[0] % 2, 0.85, 0.15)) * 1.0
    summary = fit(table, kind="gam").summary
    assert summary.copies is None
    assert len(summary.cv.folds) == 10
    assert summary.cv.auc > 0.75


def test_years_that_revisit_the_same_places_stay_as_groups():
    year = np.repeat(np.arange(4.0), 100)
    fold = fold_of_row(take(simulated(100), np.tile(np.arange(100), 4)) | {"g": year}, group="g")
    assert len(set(zip(year, fold, strict=True))) == len(set(fold)) == 4


def test_versions_that_see_different_copies_can_still_be_stacked():
    table = simulated(gaps=False)
    table["a"][200:], table["b"][200:] = table["a"][:200], table["b"][:200]
    members = {own: fit(table, kind="gam", predictors=own) for own in ("a,b", "a,b,noise")}
    assert average_models(members, table, "stack").summary.cv.auc > 0.55


def test_uneven_catchments_are_dealt_into_even_folds():
    for seed in range(5):
        random = np.random.default_rng(seed)
        basin = np.repeat(np.arange(36), random.integers(20, 100, 36))
        y = random.binomial(1, random.uniform(0.02, 0.8, 36)[basin]) * 1.0
        fold = fold_of_row(simulated(len(y)) | {"y": y, "basin": basin * 1.0}, group="basin")
        sizes = np.bincount(fold)
        assert sizes.max() < 1.2 * sizes.min()
        assert np.ptp(np.bincount(fold, y) / sizes) < 0.08
