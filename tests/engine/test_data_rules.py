import numpy as np
import pytest

from elver.engine.data.columns import canonical_label, is_identifier
from elver.engine.data.table import Text, take
from elver.engine.errors import InvalidInput
from elver.engine.model.model import PredictOptions
from elver.engine.settings import Settings
from elver.engine.training.retraining import retraining_settings

from .tables import fit, labels_of, simulated, text

QUICK = {"folds": 0, "trees": 30, "learning_rate": 0.1}
FLOAT32_MINIMUM = float(np.finfo(np.float32).min)


@pytest.fixture(scope="module")
def table():
    return simulated()


@pytest.fixture(scope="module")
def model(table):
    return fit(table, **QUICK)


def predictions(model, table, **options):
    return model.predict(table, PredictOptions(**options))["prediction"].tolist()


def changed(column, **cells):
    values = labels_of(column) if isinstance(column, Text) else [repr(x) for x in column.tolist()]
    return text(cells.get(f"row{row + 1}", value) for row, value in enumerate(values))


def test_columns_bind_by_name_whatever_their_order_case_or_spaces(model, table):
    shuffled = {f" {name.upper()} ": table[name] for name in reversed(table)}
    assert predictions(model, shuffled) == predictions(model, table)
    with pytest.raises(InvalidInput, match="could be any of the columns"):
        model.predict(shuffled | {"A": table["b"]})


def test_an_absent_predictor_is_named_and_can_be_set(model, table):
    rest = {name: column for name, column in table.items() if name != "cover"}
    with pytest.raises(InvalidInput, match=r"'cover'.*rename=.*set=.'cover'"):
        model.predict(rest)
    everywhere = rest | {"cover": text(["town"] * 400)}
    assert predictions(model, rest, set={"Cover": "TOWN"}) == predictions(model, everywhere)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"set": {"cover": "twon"}}, "not a level.*'town'"),
        ({"set": {"a": "warm"}}, "takes a number"),
        ({"set": {"c": 1}}, "not 'c'. Correct set="),
        ({"shift": {"cover": 1}}, "Use set="),
        ({"scale": "logit"}, "response or link"),
        ({"extras": ["presence"], "threshold": "best"}, "max_tss"),
        ({"extras": ["presence"], "threshold": 50}, "from 0 to 1"),
    ],
)
def test_a_mistyped_option_is_refused(model, table, options, message):
    with pytest.raises(InvalidInput, match=message):
        predictions(model, table, **options)


def test_a_level_is_the_same_however_it_is_written(table):
    numbered = table | {"cover": np.maximum(table["cover"].codes, 0).astype(float)}
    model = fit(numbered, categorical="cover", **QUICK)
    for form in ("{:.0f}", "{:.1f}", " {:02.0f}"):
        written = numbered | {"cover": text(map(form.format, numbered["cover"]))}
        assert predictions(model, written) == predictions(model, numbered)
    assert canonical_label("12345678901234567891") != canonical_label("12345678901234567892")


def test_training_says_when_it_merges_labels(model, table):
    row = labels_of(table["cover"]).index("town") + 1
    merged = fit(table | {"cover": changed(table["cover"], **{f"row{row}": "Town "})}, **QUICK)
    assert merged.summary["notices"] == ["In 'cover', 'town', 'Town ' were read as one level."]
    assert predictions(merged, table) == predictions(model, table)


def test_an_unseen_level_scores_as_missing_and_is_flagged(model, table):
    rows = take(table, [0, 0, 0]) | {"cover": text(["swamp", None, "NA"]), "b": np.zeros(3)}
    answer = model.predict(rows)
    assert len(set(answer["prediction"])) == 1
    assert labels_of(answer["outside"]) == ["cover", "", ""]
    assert answer["missing"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "gap", ["", "NA", "NaN", "-9999", "-9998.0", repr(FLOAT32_MINIMUM), "-3.4e38", "-9", "nd"]
)
def test_every_way_of_writing_a_gap(model, table, gap):
    written = table | {"b": text(gap if np.isnan(x) else repr(x) for x in table["b"].tolist())}
    other = fit(written, nodata={"b": [-9, "ND"]}, **QUICK)
    assert other.summary["missing"] == model.summary["missing"]
    assert predictions(other, written) == predictions(model, table)
    shifted = {"shift": {"b": 2}}
    assert predictions(other, written, **shifted) == predictions(model, table, **shifted)


def test_a_sentinel_among_values_like_it_is_a_value(table):
    depth = np.linspace(-11_000, 0, 400)
    depth[7] = -9999
    model = fit(table | {"depth": depth}, **QUICK)
    assert "depth" not in model.summary["missing"]
    assert model.predict(take(table, [0]) | {"depth": depth[7:8], "b": np.zeros(1)})["missing"] == 0


def test_float32_values_score_as_their_decimals(table):
    model = fit(table | {"a": table["a"].round(1)}, **QUICK | {"trees": 300})
    decimals = np.round(np.linspace(-2, 2, 401)[1:], 2)
    expected = predictions(model, table | {"a": decimals})
    widened = decimals.astype(np.float32).astype(float)
    assert predictions(model, table | {"a": widened}) == expected
    assert predictions(model, table | {"a": text(f"{x:.15g}" for x in widened)}) == expected


def test_a_stray_word_is_an_error_naming_the_row(model, table):
    stray = table | {"a": changed(table["a"], row17="dry")}
    with pytest.raises(InvalidInput, match="Column 'a', row 17: 'dry' is not a number"):
        fit(stray, **QUICK)
    with pytest.raises(InvalidInput, match="row 1017: 'dry'"):
        model.predict(stray, first_row=1000)


@pytest.mark.parametrize(
    "form", [lambda x: "dry" if x < 1 else repr(x), lambda x: f"{x:.1f}".replace(".", ",")]
)
def test_numbers_never_turn_into_levels(table, form):
    with pytest.raises(InvalidInput, match="is not a number"):
        fit(table | {"a": text(map(form, table["a"].tolist()))}, **QUICK)


def test_columns_that_are_not_predictors_are_left_out_and_named(model, table):
    extra = {
        "": np.arange(1.0, 401),
        "SiteID": np.random.default_rng(0).permutation(400) + 5000.0,
        "label": text(f"S-{i}" for i in range(400)),
        "date": text(f"day {i // 2}" for i in range(400)),
        "blank": np.full(400, np.nan),
    }
    other = fit(extra | table, **QUICK)
    assert list(other.summary["left_out"]) == list(extra)
    assert predictions(other, table) == predictions(model, table)


@pytest.mark.parametrize(
    "name", ["elevation", "acid", "humid", "width_mid", "SegSumT", "site_depth", "km_to_station"]
)
def test_whole_numbers_that_never_repeat_may_be_measurements(name):
    assert not is_identifier(name, np.random.default_rng(0).permutation(4000)[:50] * 1.0)


@pytest.mark.parametrize("words", [("FALSE", "TRUE"), ("no", "Yes"), ("Absent", "present ")])
def test_presence_in_words(model, table, words):
    other = fit(table | {"y": text(words[int(y)] for y in table["y"])}, **QUICK)
    assert predictions(other, table) == predictions(model, table)


def test_the_family_follows_from_the_response_where_that_is_plain(model):
    assert model.summary["family"] == "bernoulli"
    assert fit(simulated(family="gaussian"), **QUICK).summary["family"] == "gaussian"
    with pytest.raises(InvalidInput, match="family='poisson' if they are counts"):
        fit(simulated(family="poisson"), **QUICK)


def test_rows_without_a_response_are_left_out_and_counted(table):
    y = table["y"].copy()
    y[:7] = np.nan
    model = fit(table | {"y": y}, trees=20)
    assert model.summary["rows_without_response"] == 7
    assert np.array_equal(np.isnan(model.held_out), np.isnan(y))
    assert predictions(model, table) == predictions(
        fit(take(table, slice(7, None)), trees=20), table
    )


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        ({"y": 2}, {"family": "bernoulli"}, "'y', row 5: the bernoulli family takes only 0 and 1"),
        ({"y": -1}, {"family": "poisson"}, "'y', row 5"),
        ({"a": np.inf}, {}, "'a', row 5: the value is infinite"),
        ({"w": -1}, {"weight": "w"}, "'w', row 5: a weight cannot be negative"),
        ({"w": np.nan}, {"offset": "w"}, "'w', row 5"),
        ({"w": 800}, {"offset": "w"}, "must be a logarithm"),
        ({}, {"response": "Yy"}, "no column 'Yy'"),
        ({}, {"predictors": "a,y"}, "is the response"),
        ({}, {"response": "w"}, "is 1 in every row"),
        ({}, {"monotone": "cover=+"}, "Only numeric"),
        ({}, {"response": "a", "balance": True}, "balance= is for"),
        ({}, {"trees": None}, "Give trees=N"),
    ],
)
def test_bad_input_names_its_cause(table, cells, settings, message):
    bad = take(table | {"w": np.ones(400)}, np.arange(400))
    for name, value in cells.items():
        bad[name][4] = value
    with pytest.raises(InvalidInput, match=message):
        fit(bad, **QUICK | settings)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"learningrate": 1}, "Did you mean learning_rate"),
        ({"learning_rate": 0}, "learning_rate.*above 0"),
        ({"learning_rate": "nan"}, "learning_rate"),
        ({"trees": 2.5}, "whole number"),
        ({"trees": 10**9}, "100,000"),
        ({"kind": "forest", "learning_rate": 0.1}, "does not apply to kind='forest'"),
        ({"kind": "average", "members": "brt:folds=2"}, "single models"),
        ({"kind": "average", "members": "gam:trees=2"}, "does not apply to kind='gam'"),
        ({"folds": 1}, "folds= must be 0"),
    ],
)
def test_bad_settings_name_themselves(given, message):
    with pytest.raises(InvalidInput, match=message):
        Settings.read({"response": "y", **given})


def test_a_predictor_that_arrives_empty_once_is_not_lost_to_later_retraining(model, table):
    gap = fit(table | {"a": np.full(400, np.nan)}, **retraining_settings(model.summary).to_json())
    assert "a" in gap.summary["left_out"]
    assert (
        fit(table, **retraining_settings(gap.summary).to_json()).schema.names == model.schema.names
    )


@pytest.mark.parametrize("name", ["nzsegment", "Site", "site_code"])
def test_a_few_much_visited_sites_are_still_sites(table, name):
    summary = fit(table | {name: np.arange(400) % 12 + 3e6}, trees=5).summary
    assert name not in summary["predictors"]
    assert summary["cv"]["grouped_by"] == name


@pytest.mark.parametrize(
    "form", ["2024-03-{:02}", "{}/3/2024", "{:02}-Mar-24", "2024-03-{:02} 09:30:00"]
)
def test_one_seasons_dates_are_not_classes(table, form):
    dated = table | {"when": text(form.format(1 + row % 28) for row in range(400))}
    assert fit(dated, **QUICK).summary["left_out"] == {"when": "holds dates or times"}
    assert "when" in fit(dated, categorical="when", **QUICK).summary["levels"]


@pytest.mark.parametrize(
    ("recode", "message"),
    [
        (lambda y: np.append(y[:-1], -99), "row 400: the bernoulli family"),
        (lambda y: np.append(y[:-1], 0.5), "row 400: the bernoulli family"),
        (lambda y: np.append(y[:-1], 2), "family='poisson'"),
        (lambda y: 2 * y - 1, "write them as 0 and 1"),
        (lambda y: y + 1, "write them as 0 and 1"),
    ],
)
def test_miscoded_presence_does_not_become_gaussian(table, recode, message):
    with pytest.raises(InvalidInput, match=message):
        fit(table | {"y": recode(table["y"])}, **QUICK)


def test_effort_that_was_not_logged_is_refused(table):
    random = np.random.default_rng(1)
    effort = random.uniform(2, 20, 400)
    counts = table | {"y": random.poisson(effort * np.exp(table["a"] / 2)) * 1.0}
    settings = {"family": "poisson", "offset": "e", **QUICK}
    with pytest.raises(InvalidInput, match=r"Give a column of log\(e\)"):
        fit(counts | {"e": effort}, **settings)
    with pytest.raises(InvalidInput, match="must be a logarithm"):
        predictions(fit(counts | {"e": np.log(effort)}, **settings), table, set={"e": 100})


NOT_HABITAT = {
    "lat": "coordinate",
    "decimalLongitude": "coordinate",
    "NZTM_E": "coordinate",
    "X_WGS84": "coordinate",
    "UTM_North": "coordinate",
    "dec_long_va": "coordinate",
    "LAT_DD83": "coordinate",
    "coords.x1": "coordinate",
    "lat_y": "coordinate",
    "Shape_Leng": "length",
    "LENGTHKM": "length",
    "parent_s": "links",
    "LINKNO": "links",
    "to_seg": "links",
    "below": "links",
    "caught": "restates",
    "largest_mm": "restates",
    "missed": "restates",
    "seen": "restates",
}
HABITAT = ["long_term_flow", "lat_inflow", "USRainDays", "upstream_km", "eastness", "dam", "elev"]
HABITAT += ["x1", "n_m"]


def test_what_is_not_habitat_is_named_and_left_out_unless_asked_for():
    table, random = simulated(), np.random.default_rng(0)
    found = table["y"]
    table |= {name: random.integers(1, 3000, 400) * 1.0 for name in (*NOT_HABITAT, *HABITAT)}
    table |= {
        "segment": 3_000_000.0 + random.permutation(5000)[:400],
        "below": 3_000_000.0 + random.permutation(5000)[:400],
        "dam": random.integers(2, size=400) * 1.0,
        "caught": found * random.integers(1, 9, 400),
        "largest_mm": np.where(found * random.integers(5, size=400), table["elev"], np.nan),
        "missed": 1 - found,
        "seen": text(np.where(found, "Yes", "No")),
    }
    summary = fit(table, trees=5, folds=0).summary
    assert set(summary.predictors) == {"a", "b", "noise", "cover", *HABITAT}
    assert all(why in summary.left_out[name] for name, why in NOT_HABITAT.items())
    asked = fit(table, trees=5, folds=0, predictors=["a", *NOT_HABITAT]).summary
    assert retraining_settings(asked).predictors == ("a", *NOT_HABITAT)


def test_a_logarithm_of_the_response_is_no_predictor():
    table = simulated(family="gaussian")
    summary = fit(table | {"size": np.exp(table["y"])}, trees=5, folds=0).summary
    assert summary.left_out == {"size": "restates the response"}
