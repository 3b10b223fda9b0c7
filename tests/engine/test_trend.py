"""Trends of simulated species, whose surveys move between places and methods."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from elver.engine.data.table import Text, take
from elver.engine.errors import InvalidInput
from elver.engine.settings import Settings
from elver.engine.trend.equations import margin
from elver.engine.trend.estimate import estimate_trend


def surveys(slope, count=1_500, seed=0):
    """Later visits are higher up, where the species is scarce, and more often by trap."""
    random = np.random.default_rng(seed)
    decades = random.integers(-15, 16, count) / 10
    height = 0.8 * decades + random.normal(size=count)
    is_trap = random.logistic(size=count) < decades
    link = 0.5 + slope * decades - 1.5 * (height > 0) - 0.5 * height - is_trap
    return {
        "year": np.round(2000 + 10 * decades),
        "height": height,
        "method": Text.of(np.where(is_trap, "trap", "net").tolist()),
        "fish": 1.0 * (random.logistic(size=count) < link),
    }


def trend(table, time="year", **given):
    return estimate_trend(table, Settings.read({"response": "fish", **given}), time)


@pytest.mark.parametrize(
    ("slope", "verdict"), [(0, "cannot tell"), (-0.6, "declining"), (0.5, "increasing")]
)
def test_it_finds_the_true_change_where_a_plain_slope_does_not(slope, verdict):
    table = surveys(slope)
    found = trend(table)
    assert found.verdict == verdict
    assert found.lower < slope < found.upper < found.lower + 0.6
    plain = LogisticRegression(C=1e9).fit((table["year"][:, None] - 2000) / 10, table["fish"])
    assert found.unadjusted == pytest.approx(plain.coef_[0, 0], abs=1e-3)
    assert found.unadjusted < found.lower
    assert sum(period.visits for period in found.curve) == 1_500
    assert np.mean([x.lower < x.trend < x.upper for x in found.curve]) > 0.7


def test_visits_are_compared_within_sites_when_the_good_sites_are_dropped():
    random = np.random.default_rng(0)
    site, quality = np.repeat(np.arange(80), 10), np.sort(random.normal(size=80))[::-1]
    year = 1990.0 + site // 4 + np.tile(np.arange(10), 80)
    effort = np.log(random.uniform(1, 3, 800))
    mean = np.exp(2 + quality[site] + effort + 0.03 * (year - 2000))
    table = {"site": 1.0 * site, "year": year, "log_effort": effort}
    table["fish"] = 1.0 * random.poisson(mean * random.gamma(10, 0.1, 800))
    found = trend(table, id="site", offset="log_effort")
    assert found.family == "poisson"
    assert found.unadjusted < -0.5
    assert 0 < found.lower < 0.3 < found.upper
    present = trend(table | {"fish": 1.0 * (table["fish"] > 12)}, id="site")
    assert present.unadjusted < -0.5 < 0 < present.upper


def test_good_and_bad_years_widen_the_interval():
    random = np.random.default_rng(0)
    year = random.integers(12, size=3_000)
    steady, uneven = (
        trend({"year": 2000.0 + year, "fish": 1.0 * random.poisson(np.exp(1 + swing[year]))})
        for swing in (np.zeros(12), 0.4 * np.tile([1, -1, -1, 1], 3))
    )
    assert (steady.verdict, uneven.verdict) == ("stable", "cannot tell")
    assert uneven.detectable < 5 * steady.detectable < 0
    assert "time cannot be told from place" in steady.notices[0]


@pytest.mark.parametrize(("clusters", "student"), [(4, 2.920), (7, 2.015), (32, 1.697)])
def test_a_margin_uses_students_t(clusters, student):
    ones = np.ones(clusters)
    error = np.sqrt(clusters / (1 - 2 / clusters))
    assert margin(ones, np.arange(clusters), np.array([ones, ones])) / error == pytest.approx(
        student, abs=0.01
    )


@pytest.mark.parametrize(("column", "cause"), [("method", "method"), ("region", "place")])
def test_it_says_when_time_cannot_be_told_from_something_else(column, cause):
    table = surveys(-0.6, 400)
    is_late = table["year"] > 2000
    table |= {"year": 1990 + 20.0 * is_late, column: Text.of(np.where(is_late, "b", "a").tolist())}
    found = trend(table)
    assert (found.verdict, found.per_decade) == ("cannot tell", None)
    assert f"{column} changed with the years, so time cannot be told from {cause}" in found.reason


def test_a_change_of_method_is_no_trend_and_is_mentioned():
    table, random = surveys(0), np.random.default_rng(1)
    is_late = table["year"] > 2000
    table["method"] = Text.of(np.where(is_late, "trap", "net").tolist())
    found = trend(table | {"fish": 1.0 * (random.logistic(size=1_500) < 1 - 2 * is_late)})
    assert found.unadjusted < -0.9 and found.lower < 0 < found.upper
    assert "time can only partly be told from method" in found.reason


def test_dates_give_what_years_do_and_a_second_time_is_not_adjusted_for():
    table = surveys(-0.6, 400)
    dates = [f"15/03/{year:.0f}" for year in table["year"][:-1]]
    dated = trend(table | {"date": Text.of([*dates, ""])}, "date")
    assert dated.adjusted_for == ["height", "method"]
    assert dated.notices == ["Left out 1 visit with no year in 'date'."]
    assert dated.per_decade == pytest.approx(trend(take(table, np.arange(399))).per_decade)


def test_a_rare_species_has_no_figure_and_one_that_vanished_is_declining():
    table = surveys(0, 400)
    assert trend(table | {"fish": 1.0 * (np.arange(400) < 5)}).per_decade is None
    vanished = trend(table | {"fish": table["fish"] * (table["year"] < 1995)})
    assert vanished.verdict == "declining"
    assert trend(table | {"fish": np.zeros(400)}).verdict == "cannot tell"
    is_early = table["year"] < 2000
    twice = {"year": np.where(is_early, 1990.0, 2020.0), "fish": table["fish"] * is_early}
    assert trend(twice).verdict == "declining"


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_a_density_has_its_trend_in_any_unit(unit):
    table, random = surveys(0, 400), np.random.default_rng(1)
    link = table["height"] - 0.05 * (table["year"] - 2000) + random.normal(0, 0.5, 400)
    assert trend(table | {"fish": unit * np.exp(link)}).per_decade == pytest.approx(-0.5, abs=0.12)


@pytest.mark.parametrize(
    ("time", "message"),
    [("height", "neither years nor dates"), ("once", "more than one year"), ("fish", "another")],
)
def test_it_refuses_a_column_that_is_no_time(time, message):
    with pytest.raises(InvalidInput, match=message):
        trend(surveys(0, 100) | {"once": np.full(100, 2020.0)}, time)
