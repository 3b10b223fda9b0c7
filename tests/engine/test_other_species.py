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


@pytest.mark.parametrize(
    "names",
    [
        ["DSDam"],
        ["flag"],
        ["DSDam", "lake_upstream", "is_urban"],
        ["stocked", "spring_fed", "headwater"],
        ["undercut", "logjam"],
    ],
)
def test_switches_that_describe_the_place_stay(names):
    assert fit(wide(*names), **QUICK).summary.predictors == ["temp", "forest", *names]


def test_one_class_in_several_columns_stays():
    level = np.arange(400) % 3
    table = wide() | {
        name: (level == i) * 1.0 for i, name in enumerate(["granite", "schist", "basalt"])
    }
    assert len(fit(table, **QUICK).summary.predictors) == 5


def test_what_never_changes_between_visits_describes_the_place():
    site = np.arange(400) % 100
    table = wide() | {
        "site_id": site + 1000.0,
        "kast": site % 2 * 1.0,
        "kolk": (site % 3 == 0) * 1.0,
    }
    assert fit(table, id="site_id", **QUICK).summary.predictors == [
        "temp",
        "forest",
        "kast",
        "kolk",
    ]


@pytest.mark.parametrize(
    "names", [["rainbow", "brown"], ["woodpecker", "treecreeper", "firecrest"]]
)
def test_a_word_for_habitat_inside_a_name_is_no_evidence(names):
    with pytest.raises(InvalidInput, match="may be other species"):
        fit(wide(*names), **QUICK)


def test_counts_of_other_species_do_not_predict_a_presence():
    table = wide("galmac", "gobcot", counts=True)
    with pytest.raises(InvalidInput, match="may be other species"):
        fit(table | {"y": np.sign(table["y"])}, **QUICK)


def test_a_scientific_name_beside_another_is_a_species():
    table = wide("Salmo trutta")
    table["Anguilla anguilla"] = table.pop("y")
    assert fit(table, "Anguilla anguilla", **QUICK).summary.predictors == ["temp", "forest"]


def test_two_classes_without_their_first_levels_stay():
    random, table = np.random.default_rng(0), wide()
    for name, levels in (("lith", ["granite", "schist"]), ("facing", ["south", "west"])):
        drawn = random.integers(3, size=400)
        table |= {f"{name}_{level}": (drawn == i) * 1.0 for i, level in enumerate(levels)}
    assert len(fit(table, **QUICK).summary.predictors) == 6


def test_a_copy_of_a_column_is_left_out():
    table = wide()
    assert fit(table | {"warmth": table["temp"]}, **QUICK).summary.left_out == {
        "warmth": "repeats temp"
    }
