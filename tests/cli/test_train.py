import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from elver.cli.main import main
from elver.engine.settings import FIELDS
from elver.report.commands import flag

from .running import PREDICTORS, QUICK, column, surveys, write

FIT = f"--response present --predictors {','.join(PREDICTORS)}"


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name))


@pytest.mark.parametrize("command", list(commands(main)))
def test_help_has_an_example(elver, command):
    assert re.search(rf"Example:.*elver {command}", elver(command, "--help").stdout, re.DOTALL)


def test_every_setting_is_a_flag(elver):
    text = elver("train --help").stdout
    assert [name for name in FIELDS if not re.search(rf"^  {flag(name)}\s", text, re.M)] == [
        *("unsuited", "factors", "mapped", "one_species")
    ]


def test_help_loads_no_large_library(elver):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    loaded = elver.process("score --help", prelude=report).stderr.split()
    assert "elver.cli.scoring" in loaded
    assert not {"numpy", "numba", "pyarrow", "grpc", "sqlalchemy", "rich"} & set(loaded)


@pytest.mark.parametrize("case", ["bernoulli", "stumps", "gaussian", "poisson", "laplace"])
def test_matches_gbm(elver, shared, tmp_path, case):
    folder = shared / "reference"
    fit = json.loads((folder / "gbm.json").read_text())[case]
    given = {**fit, "predictors": ",".join(fit["predictors"])}
    flags = " ".join(f"{flag(k)} {v}" for k, v in given.items() if k in FIELDS and v is not None)
    summary = elver.json("train gbm", folder / "fit.csv", flags, "--folds 0")
    assert summary["influence"] == pytest.approx(fit["influence"], abs=1e-8, rel=0)
    options = "--scale link" + (" --set log_effort=0" if fit["offset"] else "")
    for table in ("fit", "new"):
        link = elver.predictions("gbm", folder / f"{table}.csv", tmp_path / "out.csv", options)
        np.testing.assert_allclose(link, fit[f"link_{table}"], atol=1e-8, rtol=0)


def test_eel_with_only_a_response(elver, shared):
    summary = elver.json("train eel", shared / "data/anguilla/train.csv", "--response Angaus")
    assert "Site" in summary["left_out"] and "Site" not in summary["predictors"]
    assert summary["trees"] >= 1000
    test = shared / "data/anguilla/test.csv"
    assert elver.json("evaluate eel", test, "--response Angaus_obs")["auc"] >= 0.85


def test_show_prints_what_train_did(elver, files):
    trained = elver("train fish", files / "surveys.csv", FIT, QUICK)
    assert trained.stdout == elver("show fish").stdout
    shown = elver.json("show fish:1")
    assert (shown["name"], shown["version"], shown["trees"], shown["cv"]) == ("fish", 1, 60, None)
    assert shown["settings"]["learning_rate"] == 0.1
    assert sum(shown["influence"].values()) == pytest.approx(100)
    assert "fish" in elver.refusal("show fish:2")


@pytest.mark.parametrize(
    "flags, expected",
    [
        ("--trees 50", "tree complexity"),
        ("--grid tree_complexity=1/2,learning_rate=0.05,bag_fraction=0.5", "Tuning"),
        ("--simplify --learning-rate 0.05", "Simplification"),
        ("--trees 20 --bootstrap 3", "bootstrap 3"),
        ("--kind tree", "Rules"),
        ("--kind bagging --trees 20", "out of bag"),
        ("--kind forest --trees 20", "by the formula"),
        ("--kind gam", "gam, bernoulli"),
        ("--kind average --members brt:trees=50,gam", "Members"),
        ("--kind hurdle --trees 50 --family poisson", "hurdle, poisson"),
    ],
)
def test_summary_of_each_kind(elver, files, flags, expected):
    fit = FIT.replace("present", "count") if "hurdle" in flags else FIT
    text = elver("train fish", files / "surveys.csv", fit, "--folds 3", flags).stdout
    assert expected in text and "held out" in text and "temperature" in text
    assert not re.search(r"None|nan|[{}]", text.partition("Rules")[0])
    assert max(map(len, text.partition("Rules")[0].splitlines())) <= 100


def test_config_file_is_overridden_by_flags(elver, files, tmp_path):
    (tmp_path / "rivers.gpkg").symlink_to(files / "network.gpkg")
    config = tmp_path / "fish.toml"
    config.write_text(
        'response = "present"\nnetwork = "rivers.gpkg"\nid = "segment"\nbalance = true\n'
        'predictors = ["slope", "forest"]\ntrees = 5\nfolds = 0\nlearning-rate = 0.2\n'
        '[monotone]\nslope = "-"\n'
    )
    settings = elver.json("train fish", files / "visits.csv", "--config", config, "--trees 7")[
        "settings"
    ]
    assert (settings["trees"], settings["learning_rate"], settings["balance"]) == (7, 0.2, True)
    assert settings["monotone"] == {"slope": -1}


@pytest.mark.parametrize(
    "toml, cause",
    [
        ("response = present", "not TOML"),
        ('response = "present"\ntres = 5', "Did you mean trees"),
        ('response = "present"\nnetwork = 5', "write network as text"),
        ("response = 5", "--response"),
    ],
)
def test_bad_config_is_named(elver, files, tmp_path, toml, cause):
    (tmp_path / "fish.toml").write_text(toml)
    config = tmp_path / "fish.toml"
    assert cause in elver.refusal("train fish", files / "surveys.csv", "--config", config)


def test_stored_command_repeats_the_fit_and_holds_no_secret(elver, files):
    first = elver.json("train fish", files / "surveys.csv", FIT, QUICK, "--balance --token hush")
    assert "hush" not in json.dumps(first)
    again = elver.json(first["provenance"]["command"].removeprefix("elver"))
    assert (again["version"], again["influence"]) == (2, first["influence"])


def test_a_repeated_request_id_gives_one_version(elver, files):
    arguments = "train fish", files / "surveys.csv", FIT, QUICK, "--request-id monday"
    assert [elver.json(*arguments)["version"] for _ in range(2)] == [1, 1]


def test_one_failed_species_does_not_stop_the_rest(elver, tmp_path):
    table = surveys().select(["present", *PREDICTORS])
    table = table.append_column("never seen", pa.array([0] * len(table)))
    table = table.append_column("warm", pa.array(table["temperature"].to_numpy() > 16))
    data = write(tmp_path / "fish.csv", table)
    arguments = "train fish", data, "--response 'present,never seen' --response warm", QUICK
    present, never, warm = elver.json(*arguments, status=2)
    assert (present["name"], warm["name"]) == ("fish-present", "fish-warm")
    assert present["predictors"] == warm["predictors"] == PREDICTORS
    assert never["name"] == "fish-never_seen" and "never seen" in never["error"]
    assert "fish-never_seen failed" in elver(*arguments, status=2).stdout


def test_rare_species_gets_a_model(elver, tmp_path):
    table = pa.concat_tables([surveys(), surveys().slice(0, 70)]).select(PREDICTORS)
    closeness = abs(table["temperature"].to_numpy() - 15.5) + table["slope"].to_numpy() / 3
    seen = np.argsort(closeness + np.random.default_rng(0).normal(0, 0.7, 470)).argsort() < 20
    data = write(tmp_path / "rare.csv", table.append_column("seen", pa.array(seen)))
    summary = elver.json("train rare", data, "--response seen")
    assert summary["training"]["presences"] == 20
    assert summary["trees"] >= 1000 and summary["cv"]["auc"] > 0.7


def test_noise_leaves_no_version_and_no_output(elver, tmp_path):
    noise = np.random.default_rng(1).integers(2, size=len(surveys()))
    data = write(tmp_path / "n.csv", surveys().select(PREDICTORS).append_column("y", [noise]))
    assert "null" in elver("train noise", data, "--response y", status=1).stderr
    assert "noise" in elver.refusal("score noise", data, "-o", tmp_path / "map.csv")
    assert not list(tmp_path.glob("*map*"))


def test_a_weak_model_is_marked_wherever_it_is_shown_or_scored(elver, tmp_path):
    noise = np.random.default_rng(1).integers(2, size=len(surveys()))
    table = surveys().select(["present", *PREDICTORS]).append_column("y", [noise])
    data = write(tmp_path / "n.csv", table)
    several = elver("train fish", data, "--response present,y --trees 30 --folds 3 --keep-weak")
    assert re.search(r"fish-y:1.*weak", several.stdout)
    assert not re.search(r"fish-present:1.*weak", several.stdout)
    assert "This model is weak" in several.stderr
    assert all("(weak)" in elver(command).stdout for command in ("list", "show fish-y"))
    for arguments in (("evaluate fish-y", data), ("score fish-y", data, "-o", tmp_path / "m.csv")):
        assert "fish-y:1: This model is weak" in elver(*arguments).stderr


def test_too_few_rows_are_refused_with_values_that_work(elver, tmp_path):
    data = write(tmp_path / "few.csv", surveys().slice(0, 40))
    arguments = "train few", data, FIT, "--trees 20 --bag-fraction 0.5 --keep-weak"
    advice = elver.refusal(*arguments, "--min-node-size 10")
    size = re.search(r"--min-node-size (\d+)", advice[advice.index(". ") :])[1]
    assert elver.json(*arguments, f"--min-node-size {size}")["version"] == 1


def test_presences_in_one_catchment_are_refused(elver, tmp_path):
    basin = np.where(surveys()["present"].to_numpy(), 0, np.arange(len(surveys())) % 4)
    data = write(tmp_path / "one.csv", surveys().append_column("basin", [basin]))
    assert "one group" in elver.refusal("train fish", data, FIT, "--group basin --trees 20")


def test_more_folds_than_catchments_gives_fewer_and_a_notice(elver, tmp_path):
    basin = np.arange(len(surveys())) % 4
    data = write(tmp_path / "four.csv", surveys().append_column("basin", [basin]))
    result = elver("train fish", data, FIT, "--group basin --trees 20 --json")
    assert [fold["sites"] for fold in json.loads(result.stdout)["cv"]["folds"]] == [100] * 4
    assert "4 folds" in result.stderr


def test_an_undefined_auc_is_reported_as_undefined(trained, tmp_path):
    absences = write(tmp_path / "none.csv", surveys().filter(pc.field("present") == 0))
    assert trained.json("evaluate fish", absences)["auc"] is None
    assert re.search(r"AUC +undefined", trained("evaluate fish", absences).stdout)


@pytest.mark.parametrize("fit", ["--response present", "--response count --family poisson"])
def test_evaluate_prints_every_measure(elver, files, fit):
    elver("train fish", files / "surveys.csv", fit, QUICK)
    measures = elver.json("evaluate fish", files / "surveys.csv").keys()
    measures -= {"name", "version", "in_sample"}
    assert (
        len(elver("evaluate fish", files / "surveys.csv").stdout.splitlines()) == len(measures) + 1
    )


def test_offset_scales_counts_and_must_be_given(elver, files, tmp_path):
    fit = FIT.replace("present", "count")
    elver("train n", files / "surveys.csv", fit, QUICK, "--family poisson --offset log_effort")
    scoring = "n", files / "network.parquet", tmp_path / "out.parquet"
    one = elver.predictions(*scoring, "--set log_effort=0")
    ten = elver.predictions(*scoring, f"--set log_effort={np.log(10)}")
    np.testing.assert_allclose(ten, 10 * one, rtol=1e-12)
    assert "--set log_effort" in elver.refusal("score", *scoring[:2], "-o", scoring[2])


def test_hurdle_predicts_the_mean_of_mostly_zero_counts(elver, tmp_path):
    counts = surveys()["count"].to_numpy() * surveys()["present"].to_numpy()
    data = write(tmp_path / "n.csv", surveys().select(PREDICTORS).append_column("n", [counts]))
    elver("train n", data, "--response n --kind hurdle --family poisson", QUICK)
    predictions = elver.predictions("n", data, tmp_path / "out.csv")
    assert (counts == 0).mean() > 0.6
    assert predictions.min() > 0 and predictions.mean() == pytest.approx(counts.mean(), rel=0.1)


def test_invertebrate_counts_fit_as_poisson_and_score_their_points(elver, shared, tmp_path):
    folder = shared / "data/invertebrates"
    fit = "train bugs", folder / "sites.gpkg", "--response Rich --predictors ELEV_DEM,AREAWTMAP"
    assert "--family" in elver.refusal(*fit)
    assert elver.json(*fit, "--family poisson --id comid")["cv"]["deviance_explained"] > 0
    richness = elver.predictions("bugs", folder / "prediction_points.gpkg", tmp_path / "map.gpkg")
    observed = column(folder / "sites.gpkg", "Rich")
    assert len(richness) == 300
    assert observed.min() < richness.min() < richness.max() < observed.max()


def test_with_a_network_only_the_surveys_visit_columns_are_predictors(elver, files, tmp_path):
    visits = surveys().select(["segment", "present", "count", "log_effort", "method"])
    trout = ["yes" if row % 3 else "no" for row in range(len(visits))]
    wide = write(tmp_path / "wide.csv", visits.append_column("trout", [trout]))
    flags = wide, "--response present --id segment --network", files / "network.gpkg", QUICK
    summary = elver.json("train fish", *flags)
    assert {"count", "trout", "length_km"} <= summary["left_out"].keys()
    assert summary["held"].keys() == {"method", "log_effort"}
    assert "downstream" not in summary["predictors"]
    asked = elver.json("train fish", *flags, "--predictors slope,log_effort")
    assert asked["predictors"] == ["slope", "log_effort"]
