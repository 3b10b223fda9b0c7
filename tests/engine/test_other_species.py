"""In a table with a column for each species, the others are never predictors unasked."""

import numpy as np
import pytest

from elver.engine.errors import InvalidInput

from .tables import fit, text

QUICK = {"trees": 30, "learning_rate": 0.1, "folds": 0}


def wide(*names, seed=0, counts=False):
    """The species share a taste for something that was not measured."""
    random = np.random.default_rng(seed)
    temp, forest, hidden = random.normal(size=(3, 400))
    table = {"temp": temp, "forest": forest}
    for name in ("y", *names):
        found = random.poisson(np.exp(0.3 * temp + hidden - 0.5))
        table[name] = (found if counts else found > 0).astype(float)
    return table


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("counts", [False, True])
def test_columns_that_may_be_species_are_refused_by_name(seed, counts):
    table = wide("angaus", "galmac", "gobcot", seed=seed, counts=counts)
    settings = QUICK | {"family": "poisson" if counts else None}
    with pytest.raises(InvalidInput, match="'angaus', 'galmac', 'gobcot' may be other species"):
        fit(table, **settings)
    habitat = fit(table, exclude="angaus,galmac,gobcot", **settings)
    assert habitat.summary.predictors == ["temp", "forest"]
    assert "galmac" in fit(table, predictors="temp,galmac", **settings).summary.predictors


def test_species_recorded_in_words_are_refused_too():
    table = wide("angaus", "galmac")
    table |= {name: text(np.where(table[name], "yes", "no")) for name in ("angaus", "galmac")}
    with pytest.raises(InvalidInput, match="may be other species"):
        fit(table, **QUICK)


def test_columns_named_as_species_are_left_out():
    summary = fit(wide("brown_trout", "Redfin bully", "DSDam"), **QUICK).summary
    assert summary.predictors == ["temp", "forest", "DSDam"]
    assert summary.left_out == dict.fromkeys(["brown_trout", "Redfin bully"], "is another species")


@pytest.mark.parametrize("names", [["DSDam"], ["flag"], ["DSDam", "lake_upstream", "is_urban"]])
def test_switches_that_describe_the_place_stay(names):
    assert fit(wide(*names), **QUICK).summary.predictors == ["temp", "forest", *names]


def test_one_class_in_several_columns_stays():
    level = np.arange(400) % 3
    table = wide() | {name: (level == i) * 1.0 for i, name in enumerate(["g1", "g2", "g3"])}
    assert len(fit(table, **QUICK).summary.predictors) == 5


def test_what_never_changes_between_visits_describes_the_place():
    site = np.arange(400) % 100
    table = wide() | {"site_id": site + 1000.0, "k1": site % 2 * 1.0, "k2": (site % 3 == 0) * 1.0}
    assert fit(table, id="site_id", **QUICK).summary.predictors == ["temp", "forest", "k1", "k2"]
