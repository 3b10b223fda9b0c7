"""`train --network`: joins and sub-catchments."""

import json

import numpy as np
import pyarrow as pa
import pytest

from elver.gis.tables import read_table

from .running import PREDICTORS, QUICK, network, surveys, write

JOIN = f"--response present --id segment --predictors {','.join(PREDICTORS)}"
WAIKATO = (
    "--response longfin --id nzsegment --tree-complexity 5 --learning-rate 0.01 "
    "--exclude year,length,easting,northing"
)


def attributes():
    return network().drop_columns("geom").replace_schema_metadata()


def visits():
    return surveys().select(["segment", "present"])


def with_ids(table, spell):
    return table.set_column(0, "segment", [[spell(id) for id in table["segment"].to_pylist()]])


def fit(elver, tmp_path, visited, segments, *flags, status=0):
    data, rivers = write(tmp_path / "v.parquet", visited), write(tmp_path / "n.parquet", segments)
    return elver("train fish", data, "--network", rivers, QUICK, "--json", *flags, status=status)


@pytest.mark.parametrize(
    "in_surveys, in_network",
    [
        (int, str),
        (str, float),
        (float, int),
        (lambda id: f" {id}.0", str),
        (int, lambda id: f"00{id}"),
        (lambda id: f"nz{id}", lambda id: f"NZ{id}"),
        (lambda id: str(2**60 + id), lambda id: 2**60 + id),
    ],
)
def test_ids_join_across_types(elver, files, tmp_path, in_surveys, in_network):
    joined_already = elver.json("train fish", files / "surveys.csv", JOIN, QUICK)
    result = fit(
        elver, tmp_path, with_ids(visits(), in_surveys), with_ids(attributes(), in_network), JOIN
    )
    assert json.loads(result.stdout)["influence"] == joined_already["influence"]


def test_unmatched_surveys_are_counted_and_named(elver, tmp_path):
    strays = pa.table({"segment": [77, 77, 88, None], "present": [1, 0, 1, 1]})
    result = fit(elver, tmp_path, pa.concat_tables([strays, visits()]), attributes(), JOIN)
    assert "4 of 404 surveys have no segment in the network: 77, 88, (no id)." in result.stderr
    summary = json.loads(result.stdout)
    assert (summary["training"]["sites"], summary["provenance"]["unmatched"]) == (400, 4)


def test_no_match_at_all_is_refused(elver, tmp_path):
    result = fit(elver, tmp_path, with_ids(visits(), "x{}".format), attributes(), JOIN, status=2)
    assert "400 of 400" in result.stderr


def test_a_repeated_id_must_agree_in_its_predictors(elver, tmp_path):
    segment = visits()["segment"][0].as_py()
    row = next(row for row in attributes().to_pylist() if row["segment"] == segment)

    def repeated(**changes):
        extra = pa.Table.from_pylist([row | changes], attributes().schema)
        return pa.concat_tables([attributes(), extra])

    agreeing = fit(elver, tmp_path, visits(), repeated(length_km=9.0), JOIN)
    assert json.loads(agreeing.stdout)["training"]["sites"] == 400
    differing = fit(elver, tmp_path, visits(), repeated(slope=99.0), JOIN, status=2)
    assert f"Segment {segment}" in differing.stderr and "slope" in differing.stderr


def test_links_and_row_numbers_are_not_default_predictors(elver, files):
    arguments = "train fish", files / "visits.csv", "--network", files / "network.gpkg"
    summary = elver.json(*arguments, "--response present --id segment", QUICK)
    expected = {"method", *attributes().column_names} - {"segment", "downstream", "length_km"}
    assert set(summary["predictors"]) == expected
    assert "downstream (links segments)" in elver("show fish").stdout


def test_the_network_gives_a_column_that_both_files_have(elver, files, tmp_path):
    expected = elver.json("train fish", files / "surveys.csv", JOIN, QUICK)["influence"]
    visited = visits().append_column("Slope", [np.zeros(400)])
    segments = attributes().rename_columns({"segment": "reach"})
    result = fit(elver, tmp_path, visited, segments, JOIN, "--network-id reach")
    assert json.loads(result.stdout)["influence"] == expected
    assert "Both files have Slope" in result.stderr


def test_topology_gives_folds_of_similar_size_inside_one_basin(elver, files):
    arguments = "train fish", files / "visits.csv", "--network", files / "network.gpkg", JOIN
    summary = elver.json(*arguments, "--topology segment,downstream --trees 30 --folds 5")
    sites = [fold["sites"] for fold in summary["cv"]["folds"]]
    assert sum(sites) == 400 and 40 < min(sites) <= max(sites) < 120
    assert summary["cv"]["grouped_by"] == "subcatchment"
    text = elver("show fish").stdout
    assert all(part in text for part in ("by segment", "by subcatchment", "\npresences "))


def test_evaluate_joins_as_train_does(trained, files):
    joined = trained.json(
        "evaluate fish", files / "visits.csv", "--id segment --network", files / "network.gpkg"
    )
    assert joined == trained.json("evaluate fish", files / "surveys.csv")
    assert joined["training_rows"] == trained.json("show fish")["training"]["sites"]


def test_rename_reaches_the_surveys_and_the_network(trained, files, tmp_path):
    data = write(tmp_path / "v.csv", visits().rename_columns({"present": "seen"}))
    flags = (
        "--rename seen=present --rename temperatur=temperature --rename distance_t=distance_to_sea"
    )
    rivers = write(tmp_path / "n.shp", network())
    joined = trained.json("evaluate fish", data, "--id segment --network", rivers, flags)
    assert joined == trained.json("evaluate fish", files / "surveys.csv")


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--response present", "--id"),
        ("--response present --id reach", "reach"),
        (f"{JOIN} --topology segment", "two columns"),
        (f"{JOIN} --topology segment,below", "below"),
        (f"{JOIN} --topology segment,downstream --group present", "--group"),
    ],
)
def test_bad_join_flags_are_named(elver, tmp_path, flags, cause):
    assert cause in fit(elver, tmp_path, visits(), attributes(), flags, status=2).stderr


def test_a_small_loop_does_not_stop_training(elver, tmp_path):
    below = attributes()["downstream"].to_numpy().copy()
    below[0] = 1000002
    circular = attributes().set_column(1, "downstream", [below])
    result = fit(elver, tmp_path, visits(), circular, JOIN, "--topology segment,downstream")
    assert "1 loop" in result.stderr


@pytest.mark.parametrize(
    "links, cause",
    [("nzsegment,parent_s", "Only 0 of 5,072 links"), ("parent_s,child_s", "swapped")],
)
def test_links_that_cannot_be_right_are_refused(elver, shared, links, cause):
    data, rivers = shared / "data/waikato/surveys.csv", shared / "data/waikato/network.csv"
    assert cause in elver.refusal(
        "train eel", data, "--network", rivers, WAIKATO, "--topology", links
    )


def test_waikato_map_with_honest_cross_validation(elver, shared, tmp_path):
    data, rivers = shared / "data/waikato/surveys.csv", shared / "data/waikato/network.csv"
    summary = elver.json(
        "train eel", data, "--network", rivers, WAIKATO, "--topology child_s,parent_s"
    )
    assert summary["cv_by_id"]["auc"] == pytest.approx(0.81, abs=0.015)
    assert 0.65 < summary["cv"]["auc"] < summary["cv_by_id"]["auc"]
    output = tmp_path / "map.gpkg"
    flags = "--set 'fishmethod=Electric fishing' --xy easting,northing --crs EPSG:2193"
    predictions = elver.predictions("eel", rivers, output, flags)
    assert len(predictions) == 5073 and 0 < predictions.min() < predictions.max() < 1
    assert read_table(output)["nzsegment"] == read_table(rivers)["nzsegment"]


def test_waikato_links_are_found_without_topology(elver, shared):
    data, rivers = shared / "data/waikato/surveys.csv", shared / "data/waikato/network.csv"
    summary = elver.json(
        "train eel", data, "--network", rivers, "--response longfin --id nzsegment", QUICK
    )
    assert not {"nzsegment", "child_s", "parent_s"} & set(summary["predictors"])
    assert {"upElev", "DamAffected", "fishmethod"} <= set(summary["predictors"])


def test_an_error_names_the_row_of_the_file_it_is_in(elver, tmp_path):
    def spoilt(table, name, row):
        cells = [str(value) for value in table[name].to_pylist()]
        cells[row - 1] = "oops"
        return table.set_column(table.column_names.index(name), name, pa.array(cells))

    strays = pa.table({"segment": [77, 88], "present": [1, 0]})
    visited = pa.concat_tables([strays, visits()])
    result = fit(elver, tmp_path, spoilt(visited, "present", 101), attributes(), JOIN, status=2)
    assert ", row 101: 'oops'" in result.stderr
    row = attributes()["segment"].to_pylist().index(visited["segment"][7].as_py()) + 1
    result = fit(elver, tmp_path, visited, spoilt(attributes(), "slope", row), JOIN, status=2)
    assert f"'slope' of the network, row {row}: 'oops'" in result.stderr


def test_a_forgotten_network_is_asked_for(elver, tmp_path):
    name = json.loads(fit(elver, tmp_path, visits(), attributes(), JOIN).stdout)["name"]
    bare = write(tmp_path / "bare.csv", visits())
    for command in ("evaluate", "retrain"):
        assert "give --network FILE" in elver.refusal(command, name, bare)
