import csv
import json
import shutil
import subprocess

import numpy as np
import pyarrow.parquet as pq
import pyogrio
import pytest

from elver.client import connect
from elver.gis import source
from elver.gis.tables import read_record, read_table

from .running import PREDICTORS, QUICK, column, network, surveys, write

ADDED = ["prediction", "outside", "missing"]


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def replace(table, name, values):
    return table.set_column(table.column_names.index(name), name, [values])


@pytest.fixture(scope="module")
def expected(trained):
    with connect(trained.registry) as client:
        return client.predict("fish", network().select(PREDICTORS)).values


@pytest.mark.parametrize("ending", ["gpkg", "shp", "geojson", "fgb", "parquet", "csv"])
def test_each_format_in_and_out(trained, expected, tmp_path, ending):
    data = write(tmp_path / f"rivers.{ending}", network())
    rename = "--rename temperatur=temperature --rename distance_t=distance_to_sea"
    output = tmp_path / f"map.{ending}"
    predictions = trained.predictions("fish", data, output, rename if ending == "shp" else "")
    np.testing.assert_allclose(predictions, expected, rtol=0, atol=1e-15 if ending == "shp" else 0)
    before, after = read_table(data), read_table(output)
    assert after.drop_columns(ADDED).equals(before)
    assert after.schema.metadata == before.schema.metadata or ending == "parquet"


@pytest.mark.parametrize("ending", ["gpkg", "shp", "geojson", "fgb", "parquet", "csv"])
def test_output_records_the_version_and_scenario(trained, files, tmp_path, ending):
    output = tmp_path / f"map.{ending}"
    trained("score fish", files / "network.gpkg", "-o", output, "--set forest=1 --shift slope=2")
    if ending == "parquet":
        stored = pq.read_metadata(output).metadata[b"elver"]
    elif ending in ("gpkg", "fgb"):
        stored = pyogrio.read_info(output)["layer_metadata"]["elver"]
    else:
        stored = (tmp_path / f"map.{ending}.json").read_text()
    record, checksum = json.loads(stored), trained.json("show fish")["checksum"]
    (model,) = record["models"]
    assert (model["name"], model["version"], model["checksum"]) == ("fish", 1, checksum)
    assert record["scenario"] == "forest set to 1 and slope +2"
    assert read_record(output) == record
    assert (record["set"], record["shift"]) == ({"forest": "1"}, {"slope": 2})


def test_batches_and_column_order_change_nothing(trained, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_BATCH_CELLS", 16 * 500)
    data = write(tmp_path / "in.csv", network().select(PREDICTORS[::-1]).replace_schema_metadata())
    assert (trained.predictions("fish", data, tmp_path / "out.gpkg") == expected).all()


@pytest.mark.parametrize("ending", ["gpkg", "csv", "parquet", "shp"])
def test_a_late_failure_names_its_row_and_leaves_the_old_output(
    trained, files, tmp_path, monkeypatch, ending
):
    output = tmp_path / "out" / f"map.{ending}"
    trained("score fish", files / "network.gpkg", "-o", output)
    before = {file: file.read_bytes() for file in output.parent.iterdir()}
    slopes = [str(slope) for slope in network()["slope"].to_pylist()]
    slopes[2499] = "steep"
    data = write(tmp_path / "in.gpkg", replace(network(), "slope", slopes))
    monkeypatch.setattr(source, "_BATCH_CELLS", 50_000)
    message = trained.refusal("score fish", data, "-o", output)
    assert "steep" in message and "2500" in message.replace(",", "")
    assert {file: file.read_bytes() for file in output.parent.iterdir()} == before


def test_csv_cells_come_back_as_they_were(trained, tmp_path):
    data = tmp_path / "in.csv"
    data.write_text(
        f",id,reach,note,{','.join(PREDICTORS)}\n"
        '1,15000500004793,03030002009585,"a, ""b""\nc",15.50,1e1,NA,0.5,mud\n'
        "2,123456789012345678901,007,=1+1,-9999,3,2,1, Sand\n"
    )
    trained("score fish", data, "-o", tmp_path / "out.csv")
    assert [row[:-3] for row in rows_of(tmp_path / "out.csv")] == rows_of(data)
    assert [row[-1] for row in rows_of(tmp_path / "out.csv")] == ["missing", "1", "1"]
    for ending in ("gpkg", "parquet"):
        trained("score fish", data, "-o", tmp_path / f"out.{ending}")
        scored = read_table(tmp_path / f"out.{ending}").to_pydict()
        assert scored["id"] == ["15000500004793", "123456789012345678901"]
        assert (scored["reach"], scored["slope"]) == (["03030002009585", "007"], [None, 2])


def test_an_unseen_class_is_missing_flagged_and_counted(trained, tmp_path):
    rows = surveys().slice(0, 2)
    data = write(tmp_path / "in.csv", replace(rows, "substrate", ["bedrock", "mud"]))
    blank = write(tmp_path / "blank.csv", replace(rows, "substrate", [None, "mud"]))
    (model,) = trained.json("score fish", data, "-o", tmp_path / "out.csv")["models"]
    assert (model["rows"]["outside"], model["outside_by_predictor"]) == (1, {"substrate": 1})
    scored = read_table(tmp_path / "out.csv")
    assert scored["outside"].to_pylist() == ["substrate", None]
    as_missing = trained.predictions("fish", blank, tmp_path / "blank-out.csv")
    assert scored["prediction"].to_pylist() == as_missing.tolist()


def test_a_class_is_the_same_as_integer_float_or_text(elver, tmp_path):
    codes = np.digitize(surveys()["temperature"].to_numpy(), [14, 17])
    table = surveys().select(["present", "slope"])
    data = write(tmp_path / "in.csv", table.append_column("zone", [codes]))
    elver("train fish", data, "--response present --categorical zone", QUICK)
    expected = elver.predictions("fish", data, tmp_path / "out.csv")
    for spelt in (codes * 1.0, codes.astype(str), (codes * 1.0).astype(str)):
        data = write(tmp_path / "in.parquet", table.append_column("zone", [spelt]))
        assert (elver.predictions("fish", data, tmp_path / "out.csv") == expected).all()


def test_an_absent_predictor_is_named_and_can_be_set(trained, tmp_path):
    data = write(tmp_path / "in.csv", surveys().drop_columns("substrate"))
    message = trained.refusal("score fish", data, "-o", tmp_path / "out.csv")
    assert "--set substrate=" in message and "--rename" in message
    muddy = write(tmp_path / "mud.csv", replace(surveys(), "substrate", ["mud"] * 400))
    given = trained.predictions("fish", data, tmp_path / "out.csv", "--set Substrate=mud")
    assert (given == trained.predictions("fish", muddy, tmp_path / "out.csv")).all()


def test_shapefile_names_are_suggested_and_never_merged(trained, tmp_path):
    table = network().append_column("temperature_max", network()["flow"])
    trained("score fish", write(tmp_path / "in.gpkg", table), "-o", tmp_path / "map.shp")
    record = json.loads((tmp_path / "map.shp.json").read_text())
    for name in ("temperature", "temperature_max", "distance_to_sea"):
        written = column(tmp_path / "map.shp", record["written_as"][name])
        assert written.tolist() == table[name].to_pylist()
    message = trained.refusal("score fish", tmp_path / "map.shp", "-o", tmp_path / "again.csv")
    assert "--rename distance_t=distance_to_sea" in message


def test_an_input_column_is_never_overwritten(trained, expected, tmp_path):
    data = write(tmp_path / "in.gpkg", network().append_column("Prediction", network()["flow"]))
    result = trained("score fish", data, "-o", tmp_path / "out.gpkg")
    scored = read_table(tmp_path / "out.gpkg")
    assert scored["Prediction"] == network()["flow"] and "prediction_2" in result.stderr
    assert (scored["prediction_2"].to_numpy() == expected).all()


def test_the_input_is_never_overwritten(trained, tmp_path):
    data = write(tmp_path / "in.gpkg", network())
    (tmp_path / "soft.gpkg").symlink_to(data)
    (tmp_path / "hard.gpkg").hardlink_to(data)
    before = data.read_bytes()
    for output in (data, tmp_path / "soft.gpkg", tmp_path / "hard.gpkg"):
        assert "would change the input" in trained.refusal("score fish", data, "-o", output)
    assert data.read_bytes() == before


def test_other_layers_are_never_overwritten(trained, files, tmp_path):
    project = write(tmp_path / "project.gpkg", surveys(), "sites")
    scoring = "score fish", files / "network.gpkg", "-o", project
    assert "did not write" in trained.refusal(*scoring, "--output-layer Sites")
    for flags in (
        "--output-layer now",
        "--output-layer now",
        "--output-layer warm --shift slope=1",
    ):
        trained(*scoring, flags)
    layers = {name for name, _ in pyogrio.list_layers(project)}
    assert layers == {"sites", "now", "warm", "layer_styles"}
    assert len(read_table(project, "now")) == len(network())
    assert read_table(project, "sites").drop_columns("fid").equals(surveys())
    assert "now, warm, sites. Choose one with --layer" in trained.refusal(
        "score fish", project, "-o", tmp_path / "out.csv"
    )


def test_kilometres_gained_and_lost(trained, expected, files, tmp_path):
    arguments = "score fish", files / "network.parquet", "-o", tmp_path / "warm.parquet"
    flags = "--shift temperature=2 --set forest=0.9 --length length_km --threshold 0.5"
    (model,) = trained.json(*arguments, flags)["models"]
    changed = replace(network(), "temperature", network()["temperature"].to_numpy() + 2)
    with connect(trained.registry) as client:
        warm = client.predict("fish", replace(changed, "forest", [0.9] * len(changed))).values
    km, now, then = network()["length_km"].to_numpy(), expected >= 0.5, warm >= 0.5
    sums = {"suitable": then, "baseline": now, "gained": then & ~now, "lost": now & ~then}
    for name, rows in sums.items():
        assert rows.any() and model["km"][name] == pytest.approx(km[rows].sum())
    scored = read_table(tmp_path / "warm.parquet")
    assert (scored["baseline"].to_numpy() == expected).all()
    assert scored["temperature"] == network()["temperature"]
    assert model["km"]["outside"] == pytest.approx(km[scored["outside"].to_numpy() != ""].sum())
    assert f"{model['km']['lost']:,.1f}" in trained(*arguments, flags).stdout


def test_metres_are_not_taken_for_kilometres(trained, tmp_path):
    km = network()["length_km"].to_numpy()
    data = write(tmp_path / "in.gpkg", network().append_column("Shape_Length", [km * 1000]))
    arguments = "score fish", data, "-o", tmp_path / "out.csv", "--length shape_length"
    assert "--length-unit" in trained.refusal(*arguments)
    (model,) = trained.json(*arguments, "--length-unit m")["models"]
    assert model["km"]["total"] == pytest.approx(km.sum()) and "gained" not in model["km"]


def test_several_models_in_one_pass(trained, files, tmp_path):
    data, flags = files / "network.parquet", "--set forest=1"
    trained("score fish,other", data, "-o", tmp_path / "both.parquet", flags)
    fish = trained.predictions("fish", data, tmp_path / "one.parquet", flags)
    other = trained.predictions("other", data, tmp_path / "one.parquet")
    assert (column(tmp_path / "both.parquet", "fish_prediction") == fish).all()
    assert (column(tmp_path / "both.parquet", "other_prediction") == other).all()


def test_presence_contributions_and_bounds(trained, files, tmp_path):
    output = tmp_path / "out.parquet"
    flags = "--presence --contributions --scale link"
    link = trained.predictions("fish", files / "network.parquet", output, flags)
    parts = [column(output, f"contribution_{name}") for name in [*PREDICTORS, "base"]]
    np.testing.assert_allclose(sum(parts), link, atol=1e-9)
    threshold = trained.json("show fish")["thresholds"]["max_tss"]
    assert (column(output, "presence") == (1 / (1 + np.exp(-link)) >= threshold)).all()
    fit = "--response present --predictors slope,forest --bootstrap 5"
    trained("train bounded", files / "surveys.csv", fit, QUICK)
    trained("score bounded", files / "network.parquet", "-o", output)
    assert (column(output, "lower") < column(output, "upper")).all()


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--set forest", "COL=VALUE"),
        ("--set forrest=1", "forrest"),
        ("--set forest=dense", "dense"),
        ("--set forest=1 --set forest=0", "twice"),
        ("--shift forest=lots", "lots"),
        ("--shift forest=nan", "forest"),
        ("--shift substrate=1", "substrate"),
        ("--rename bush=forest", "bush"),
        ("--threshold best", "max_tss"),
        ("--length size", "size"),
        ("--xy slope,flow", "--crs"),
        ("--xy slope,flow --crs EPSG:0", "EPSG:0"),
        ("--classes substrate=1:mud", "does not apply"),
        ("-o {}/map.xlsx", "Use one of"),
        ("-o {files}/surveys.csv/map.csv", "another folder"),
        ("-o {}/map.shp", "--xy"),
    ],
)
def test_bad_flags_are_named(trained, files, tmp_path, flags, cause):
    arguments = "score fish", files / "network.parquet", "-o", tmp_path / "map.gpkg"
    assert cause in trained.refusal(*arguments, flags.format(tmp_path, files=files))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["new_hope.gpkg", "coastal_example.gpkg", "high_resolution.csv"])
def test_nhdplus_comes_back_identical(elver, shared, tmp_path, name):
    data, output = shared / "data/nhdplus" / name, tmp_path / name
    before = read_table(data)
    predictors = [
        n for n in ("LENGTHKM", "Pathlength", "StreamCalc", "Slope") if n in before.schema.names
    ]
    values = np.array([before[n].to_numpy() for n in predictors], float)
    absent = np.isin(values, [-9999, -9998, -9]) | np.isnan(values)
    sites = before.select(predictors).filter(~absent.any(0)).replace_schema_metadata()
    sites = sites.append_column("y", [sites["LENGTHKM"].to_numpy() > 0.5])
    nodata = "--nodata StreamCalc=-9" if "StreamCalc" in predictors else ""
    elver("train us", write(tmp_path / "sites.csv", sites), "--response y", QUICK, nodata)
    elver("score us", data, "-o", output)
    after = read_table(output)
    assert after.drop_columns(ADDED).equals(before, check_metadata=True)
    assert (after["missing"].to_numpy() == absent.sum(0)).all()
    assert absent.any() or name == "new_hope.gpkg"
    if name.endswith("csv"):
        assert [row[:-3] for row in rows_of(output)] == rows_of(data)


def run_r(script, folder, *arguments):
    if not shutil.which("Rscript"):
        pytest.skip("Rscript is not on PATH")
    command = ["Rscript", "-e", script, *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_mess_matches_dismo(elver, shared, tmp_path):
    data, cells = shared / "data/anguilla/train.csv", shared / "data/anguilla/river_cells.csv"
    predictors = "SegSumT,DSDist,USRainDays,USSlope,DSDam"
    elver("train eel", data, f"--response Angaus --predictors {predictors}", QUICK)
    elver("score eel", cells, "-o", tmp_path / "out.csv", "--mess")
    script = """
        given <- commandArgs(TRUE); names <- strsplit(given[3], ",")[[1]]
        cells <- read.csv(given[2])[names]
        grids <- raster::brick(array(as.matrix(cells), c(nrow(cells), 1, length(names))))
        similarity <- dismo::mess(grids, read.csv(given[1])[names], full = TRUE)
        write.csv(raster::values(similarity), "dismo.csv", row.names = FALSE)
    """
    run_r(script, tmp_path, data, cells, predictors)
    *each, least = np.loadtxt(tmp_path / "dismo.csv", delimiter=",", skiprows=1).T
    np.testing.assert_allclose(column(tmp_path / "out.csv", "mess"), least, atol=1e-9)
    limiting = [
        predictors.split(",").index(n) for n in column(tmp_path / "out.csv", "mess_predictor")
    ]
    np.testing.assert_allclose(np.choose(limiting, each), least, atol=1e-9)
