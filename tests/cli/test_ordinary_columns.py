"""Columns as ArcGIS, R and pandas hold them: codes with names, factors, ids and odd names."""

import shlex
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from elver import workflows
from elver.client import connect
from elver.engine.options import join_names, split_names
from elver.estimators import ElverClassifier
from elver.gis.tables import read_table
from elver.simulation.river import SUBSTRATES
from tests.gis.formats.test_layers import add_domain

from .running import QUICK, column, network, surveys, write

TRAIN = f"--response present {QUICK}"
SETTINGS = {"response": "present", "trees": 60, "learning_rate": 0.1, "folds": 0}
CODES = {name: code for code, name in enumerate(SUBSTRATES, 1)}


def frame():
    return surveys().select(["present", "temperature", "substrate"]).to_pandas()


def coded(table):
    codes = pa.array(map(CODES.get, table["substrate"].to_pylist()), pa.int32())
    return table.set_column(table.column_names.index("substrate"), "substrate", codes)


def test_models_of_codes_and_of_names_both_score_a_layer_with_a_domain(elver, tmp_path):
    names = {code: name for name, code in CODES.items()}
    layer = add_domain(write(tmp_path / "rivers.gpkg", coded(network())), "substrate", names)
    flags = TRAIN, "--predictors temperature,substrate --categorical substrate"
    visits = write(tmp_path / "visits.csv", surveys().select(["segment", "present"]))
    for model, form in (("codes", coded), ("names", lambda table: table)):
        table = write(tmp_path / f"{model}.csv", form(surveys()))
        elver("train", model, table, *flags)
        plain = write(tmp_path / f"{model}.parquet", form(network()))
        expected = elver.predictions(model, plain, tmp_path / "plain.csv")
        assert (elver.predictions(model, layer, tmp_path / "out.csv") == expected).all()
        assert read_table(tmp_path / "out.csv")["substrate"].to_pylist() == (
            coded(network())["substrate"].to_pylist()
        )
        joined = elver.json("evaluate", model, visits, "--id segment --network", layer)
        assert joined["deviance"] == elver.json("evaluate", model, table)["deviance"]


@pytest.mark.parametrize("form", ["pandas", "parquet"])
def test_categories_of_numbers_are_classes(elver, tmp_path, form):
    data = frame().assign(site=np.arange(400) // 2)
    data["substrate"] = data["substrate"].map(CODES).astype("Int64")
    data["warmth"] = pd.cut(data.pop("temperature"), [-50, 14, 50])
    if form == "parquet":  # as R's factors are stored
        data = data.astype({"substrate": "string", "site": "string", "warmth": "string"})
    data = data.astype({"substrate": "category", "site": "category"})
    if form == "parquet":
        data.to_parquet(data := tmp_path / "surveys.parquet")
    summary = workflows.train("fish", data, registry=elver.registry, **SETTINGS).summary
    assert {name: list(levels) for name, levels in summary.levels.items()} == {
        "substrate": ["1", "2", "3", "4"],
        "warmth": ["(-50, 14]", "(14, 50]"],
    }
    assert "site" in summary.left_out
    scored = workflows.score("fish", data, registry=elver.registry)
    assert not any(np.asarray(scored["outside"]))


def test_ids_that_mix_digits_and_guids_are_left_out(elver, tmp_path):
    ids = [str(n + 10**8) if n % 9 else f"{{{uuid.UUID(int=n)}}}" for n in range(400)]
    frame().assign(Permanent_Identifier=ids, WBArea_Per=ids).to_csv(tmp_path / "a.csv", index=False)
    summary = elver.json("train fish", tmp_path / "a.csv", TRAIN)
    assert summary["predictors"] == ["temperature", "substrate"]


def test_a_guessed_id_and_a_stray_full_stop_are_announced(elver, tmp_path):
    data = frame().assign(soil_id=np.arange(400) % 40)
    data.loc[:2, "substrate"] = "mud."
    data.to_csv(tmp_path / "a.csv", index=False)
    result = elver("train fish", tmp_path / "a.csv", TRAIN, "--folds 3")
    assert "soil_id was taken for an id" in result.stdout
    assert "--categorical soil_id" in result.stdout
    assert "'mud', 'mud.' differ only in punctuation" in result.stderr
    result = elver("train fish", tmp_path / "a.csv", TRAIN, "--folds 3 --categorical soil_id")
    assert "Classes of soil_id" in result.stdout and "taken for an id" not in result.stdout


@pytest.mark.parametrize("id", ["--id ''", "--id column1", "--id segment --rename column1=segment"])
def test_row_names_join_as_the_id(elver, tmp_path, id):
    visits, rivers = tmp_path / "visits.csv", tmp_path / "rivers.csv"
    for path, table, name in ((visits, surveys(), "present"), (rivers, network(), "temperature")):
        table.select(["segment", name]).to_pandas().set_index("segment").to_csv(
            path, index_label=""
        )
    flags = "--network-id column1" if "rename" in id else ""
    summary = elver.json("train fish", visits, "--network", rivers, id, flags, TRAIN)
    assert (summary["predictors"], summary["training"]["sites"]) == (["temperature"], 400)


@pytest.mark.parametrize("name", ["Slope (%, mean)", "Slope, mean"])
def test_flags_can_name_a_column_with_a_comma(elver, tmp_path, name):
    data = tmp_path / "a.csv"
    frame().rename(columns={"temperature": name}).to_csv(data, index=False)
    typed = shlex.quote(join_names([name]))
    assert elver.json("train fish", data, TRAIN, f"--exclude {typed}")["predictors"] == [
        "substrate"
    ]
    flags = f"--predictors {typed},substrate --monotone {typed}=+ --nodata {typed}=-1"
    assert elver.json("train fish", data, TRAIN, flags)["predictors"] == [name, "substrate"]
    elver("score fish", data, "-o", tmp_path / "b.csv", f"--set {shlex.quote(name)}=15")
    assert len(set(column(tmp_path / "b.csv", "prediction"))) <= len(SUBSTRATES) + 1
    if "(" not in name:
        assert "double quotes" in elver.refusal("train fish", data, TRAIN, f"--exclude '{name}'")


def test_lists_of_names_are_parted_as_they_were_joined():
    names = ["a (b, c)", "d [e,f]", "g, h", "(i", '24" pipe', "j"]
    assert split_names(join_names(names)) == names


def test_every_command_that_reads_tables_takes_an_encoding(elver, tmp_path):
    data = tmp_path / "a.csv"
    frame().rename(columns={"temperature": "Łyna"}).to_csv(data, index=False, encoding="cp1250")
    assert "--encoding windows-1250" in elver("train fish", data, TRAIN).stderr
    version = workflows.train("fish", data, encoding="cp1250", registry=elver.registry, **SETTINGS)
    assert "Łyna" in version.summary.predictors
    assert "--encoding cp1250" in version.provenance["command"]
    result = elver("score fish", data, "-o", tmp_path / "b.csv", "--encoding a.csv=windows-1250")
    assert "Łyna" in read_table(tmp_path / "b.csv").column_names and "1252" not in result.stderr
    assert "Łyna" in elver.refusal("score fish", data, "-o", tmp_path / "b.csv")
    for command in ("network", "snap", "connectivity", "map", "evaluate", "retrain", "report"):
        assert "--encoding" in elver(command, "--help").stdout


def test_the_client_and_the_estimators_fit_categories_as_classes(elver):
    data = frame().dropna().assign(substrate=lambda own: own["substrate"].map(CODES))
    data = data.astype({"substrate": "category"}).assign(band=pd.cut(data["temperature"], 2))
    with connect(elver.registry) as client:
        assert set(client.train("fish", data, **SETTINGS).summary.levels) == {"substrate", "band"}
    model = ElverClassifier(trees=20, learning_rate=0.1, folds=0)
    model.fit(data.drop(columns="present"), data["present"])
    assert set(model.model_.summary.levels) == {"substrate", "band"}
