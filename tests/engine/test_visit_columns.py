"""Method, effort and time are fitted, are never drivers, and are held when scoring."""

from datetime import date

import numpy as np
import pytest

from elver.engine.assess.matching import Contender
from elver.engine.assess.promotion import judge
from elver.engine.data.table import take
from elver.engine.data.visits import role_by_name
from elver.engine.errors import InvalidInput
from elver.engine.model.options import PredictOptions
from elver.engine.storage import dumps, loads

from .tables import fit, text

SEEDS = range(5)
QUICK = {"trees": 150, "learning_rate": 0.05, "tree_complexity": 2, "folds": 5}


def _places(random, rows):
    return {"temp": random.normal(size=rows), "forest": random.random(rows)}


def uneven_effort(seed, effect=0.5, rows=600):
    """More was fished in forest, which makes no difference to the fish."""
    random = np.random.default_rng(seed)
    table = _places(random, rows)
    area = np.exp(2 * table["forest"] + random.normal(0, 0.4, rows) - 1)
    return table | {
        "area_fished": area,
        "y": random.poisson(2 * area * np.exp(effect * table["temp"])).astype(float),
    }


def decline(seed, effect=1.2, rows=900):
    """The later surveys were in forest, which makes no difference to the fish."""
    random = np.random.default_rng(seed)
    table = _places(random, rows)
    year = np.round(np.clip(1990 + 30 * table["forest"] + random.normal(0, 5, rows), 1990, 2020))
    link = effect * table["temp"] - 0.13 * (year - 2005)
    return table | {"year": year, "y": (random.random(rows) < 1 / (1 + np.exp(-link))) * 1.0}


DESIGNS = [(uneven_effort, {"family": "poisson"}), (decline, {})]


@pytest.mark.parametrize(("design", "settings"), DESIGNS)
def test_habitat_is_not_credited_with_effort_or_time(design, settings):
    def credit(seed, **chosen):
        """The influence of forest, beyond that of a column that has to do with nothing."""
        table = design(seed)
        table["noise"] = np.random.default_rng(99).permutation(table["forest"])
        drivers = fit(table, **QUICK, **settings, **chosen).summary.drivers
        assert set(drivers) == {"temp", "forest", "noise"}
        return drivers["forest"] - drivers["noise"]

    assert np.mean([credit(seed) for seed in SEEDS]) < 10
    assert np.mean([credit(seed, predictors="temp,forest,noise") for seed in SEEDS]) > 30


@pytest.mark.parametrize(("design", "settings"), DESIGNS)
def test_effort_or_time_alone_is_no_skill(design, settings):
    fits = [fit(design(seed, effect=0), **QUICK, **settings, keep_weak=True) for seed in SEEDS]
    assert sum(model.summary.is_weak for model in fits) >= len(SEEDS) - 1


def test_a_table_without_them_is_scored_at_the_held_values():
    table = decline(0) | {"method": text(["net", "electric", "electric"] * 300)}
    table["effort"] = np.tile([1.0, 2.0, 9.0], 300)
    model = loads(dumps(fit(table, **QUICK)))
    assert model.summary.held == {"year": 2020, "method": "electric", "effort": 2}
    assert model.summary.inputs == ["temp", "forest"]
    places = {name: table[name] for name in model.summary.inputs}

    def predicted(rows, **fixed):
        return model.predict(rows, PredictOptions(set=fixed))["prediction"]

    now = predicted(places)
    np.testing.assert_array_equal(now, predicted(table, year=2020, method="electric", effort=2))
    assert predicted(places, year=1990).mean() > now.mean() + 0.3
    assert predicted(table).mean() == pytest.approx(table["y"].mean(), abs=0.02)


@pytest.mark.parametrize(
    "form", ["{0}-03-15", "15/03/{0}", "{0}0315", "15 March {0}", "{1}", "15/03/{2}", "07-Jul-{2}"]
)
def test_a_date_is_fitted_as_its_year(form):
    def serial(year):
        return (date(year, 1, 1) - date(1899, 12, 30)).days

    table = decline(1)
    dated = {name: values for name, values in table.items() if name != "year"}
    dated["Date"] = text(
        form.format(year, serial(year), str(year)[2:]) for year in map(int, table["year"])
    )
    by_year, by_date = fit(table, **QUICK), fit(dated, **QUICK)
    assert by_date.summary.held == {"Date": 2020}
    expected = by_year.predict(table)["prediction"]
    np.testing.assert_array_equal(by_date.predict(dated)["prediction"], expected)


def test_a_count_or_a_length_stays_out():
    table = decline(2)
    caught = np.where(table["y"] > 0, np.arange(900) % 7 + 1.0, np.nan)
    table |= {"n_caught": np.nan_to_num(caught), "length": 100 * caught, "size": 10 * caught}
    table["stage"] = text(np.where(table["y"] > 0, ["elver", "adult"] * 450, "none"))
    table["trout"] = text(["few", "many", "none"] * 300)
    table["galmac"] = text(["yes", "no"] * 450)
    summary = fit(table, mapped=("temp", "forest"), **QUICK).summary
    assert summary.predictors == ["temp", "forest", "year"]


def test_any_column_can_be_said_to_describe_the_visit():
    table = uneven_effort(0)
    table["puls"] = table.pop("area_fished")
    summary = fit(table, visit_columns="puls", family="poisson", **QUICK).summary
    assert list(summary.held) == ["puls"]
    with pytest.raises(InvalidInput, match="No column is left"):
        fit(table, visit_columns="puls,temp,forest", family="poisson", **QUICK)


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("method", "method Method fishmethod gear_type samplingProtocol"),
        (
            "effort",
            "effort area_fished soak_time shock_seconds n_passes trap_nights log_effort",
        ),
        (
            "effort",
            "person_hours minutes_fishing n_anglers",
        ),
        ("year", "year Date eventDate survey_year yr"),
        (None, "temp upstream_area slope rain_days catch_per_effort DSDam"),
        (
            None,
            "length_km age_years sunshine_hours",
        ),
    ],
)
def test_roles_by_name(role, names):
    assert {role_by_name(name) for name in names.split()} == {role}


@pytest.mark.parametrize(
    "settings", [{}, {"predictors": "temp,forest,year", "visit_columns": "none"}]
)
def test_the_gate_takes_later_years_for_later_years(settings):
    for seed in range(3):
        table = decline(seed, rows=1500)
        table["year"] = np.where(table["year"] > 2003, table["year"] + 5, table["year"])
        early = take(table, np.flatnonzero(table["year"] <= 2003))
        holder, new = (Contender(fit(x, **QUICK, **settings), x) for x in (early, table))
        verdict = judge(new, holder, None, None)
        assert verdict.promoted, verdict.reason


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rare_species_needs_a_map_that_ranks_the_sites(seed):
    random = np.random.default_rng(seed)
    table = _places(random, 500)
    warmest = table["temp"] > np.quantile(table["temp"], 0.96)
    settings = {"kind": "ridge", "keep_weak": True}

    def skill(seined):
        method = text(np.where(seined, "seine", "electric"))
        caught = seined & (random.random(500) < 0.7)
        return fit(table | {"method": method, "y": caught * 1.0}, **settings).summary.skill

    assert not skill(seined=warmest).weak
    assert skill(seined=random.permutation(warmest)).weak


@pytest.mark.parametrize("name", ["FieldYear", "water_year", "Datum"])
def test_years_under_other_names_are_fitted_and_a_later_one_is_no_extrapolation(name):
    table = decline(0)
    table[name] = table.pop("year")
    model = fit(table, **QUICK)
    assert model.summary.held == {name: 2020}
    assert not any(model.predict(table | {name: np.full(900, 2027.0)})["outside"].tolist())
