"""Noise is refused and real species are kept. `benchmarks/skill.py` has the large panels."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu, norm

from elver.engine import storage
from elver.engine.data.table import take
from elver.engine.errors import NoSkillError
from elver.engine.fit import average_models
from elver.engine.settings import KINDS, Settings
from elver.engine.training.folds import Folds
from elver.engine.training.preparation import prepare
from elver.engine.training.skill import judge_skill

from .tables import fit, simulated

QUICK = {"trees": 40, "learning_rate": 0.05, "keep_weak": True}


def noise(seed, presences=12, rows=400):
    return simulated(rows, seed) | {"y": (np.arange(rows) < presences) * 1.0}


def passing(tables, **settings):
    return sum(not fit(table, **QUICK | settings).summary.is_weak for table in tables)


def test_for_presences_it_is_the_mann_whitney_test_with_twice_the_variance():
    table = simulated(600)
    sites = prepare(table, Settings(response="y")).sites
    score = table["noise"] + 0.2 * table["a"]
    # Both folds hold the same sites, so the answer is that for one sample, twice over.
    twice = sites.take(np.tile(np.arange(600), 2))
    folds = Folds(np.repeat(np.int32([0, 1]), 600), 2)
    skill = judge_skill(twice, folds, np.tile(norm.cdf(score), 2))
    expected = mannwhitneyu(score[sites.y > 0], score[sites.y == 0], False, "greater").pvalue
    assert skill.p_value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("presences", [12, 100])
def test_little_noise_passes(presences):
    assert passing(noise(seed, presences) for seed in range(50)) <= 5


def test_most_real_species_with_20_presences_pass():
    def rare(seed):
        table = noise(seed, 20)
        return table | {"a": table["a"] + 1.47 * table["y"]}  # an AUC of 0.85

    assert passing(map(rare, range(30))) >= 27


@pytest.mark.parametrize("roles", [{"id": "reach"}, {"id": "reach", "group": "basin"}])
def test_repeat_visits_are_not_more_evidence(roles):
    def revisited(seed):
        reach = np.repeat(np.arange(100), 5)
        return take(noise(seed, 30, 100), reach) | {"reach": reach * 1.0, "basin": reach % 7 * 1.0}

    assert passing(map(revisited, range(30)), **roles) <= 3


def test_effort_that_follows_a_predictor_is_not_skill():
    def counted(seed):
        table = simulated(300, seed)
        catch = np.random.default_rng(seed + 99).poisson(np.exp(table["a"] - 1))
        return table | {"o": table["a"], "y": catch * 1.0}

    assert passing(map(counted, range(30)), family="poisson", offset="o") <= 3


def test_one_huge_catch_does_not_hide_a_real_species():
    table = simulated(300, family="poisson")
    table["y"][table["a"].argmax()] = 2000
    assert not fit(table, family="poisson", kind="forest", trees=50).summary.is_weak


def test_a_real_species_passes_with_few_groups_or_folds_of_one_site():
    assert passing([simulated() | {"basin": np.arange(400) // 134 * 1.0}], group="basin")
    table = simulated(40, family="gaussian")
    assert not fit(table, kind="gam", linear=True, predictors="a", folds=40).summary.is_weak


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_refuses_noise_or_keeps_it_as_a_weak_but_usable_model(kind):
    counts = np.random.default_rng(3).poisson(1, 200) * 1.0
    table, settings = simulated(200) | {"y": counts}, {"family": "poisson", "folds": 3}
    with pytest.raises(NoSkillError, match=r"No model beat the null.*keep_weak="):
        fit(table, kind=kind, **settings)
    model = storage.loads(storage.dumps(fit(table, kind=kind, keep_weak=True, **settings)))
    assert model.summary.skill.weak
    assert model.summary.notices[0].startswith("This model is weak")
    assert np.ptp(model.predict(table)["prediction"]) > 0


@pytest.mark.parametrize("folds", [10, 5])
def test_an_average_of_weak_versions_is_weak(folds):
    table = noise(0)
    members = {"m:1": fit(table, **QUICK), "m:2": fit(table, folds=folds, **QUICK)}
    assert average_models(members, table).summary.is_weak
