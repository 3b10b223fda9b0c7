"""Whole jobs from Python, on data frames."""

import html
import re

import geopandas
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest

from elver import workflows
from elver.client import InvalidInput, connect
from elver.gis.tables import read_record
from elver.report.maps import save_map
from tests.cli.running import Elver
from tests.servers import Served

SETTINGS = {"response": "present", "trees": 40, "learning_rate": 0.1, "folds": 3}
JOIN = {"id": "segment", "topology": "segment,downstream"}


@pytest.fixture(scope="module")
def rivers(files):
    return geopandas.read_file(files / "network.gpkg")


@pytest.fixture(scope="module")
def visits(files):
    return pd.read_csv(files / "visits.csv")


@pytest.fixture
def client(trained):
    with connect(trained.registry) as client:
        yield client


def as_arrow(frame):
    return pa.table(frame.to_arrow(index=False) if hasattr(frame, "crs") else frame)


def as_polars(frame):
    return polars.from_pandas(pd.DataFrame(frame).drop(columns="geometry", errors="ignore"))


@pytest.mark.parametrize("form", [lambda frame: frame, as_arrow, as_polars])
def test_frames_train_the_model_that_files_do(elver, files, rivers, visits, form):
    flags = {**SETTINGS, **JOIN, "registry": elver.registry}
    from_files = workflows.train("a", files / "visits.csv", network=files / "network.gpkg", **flags)
    from_frames = workflows.train("b", form(visits), network=form(rivers), **flags)
    assert from_frames.summary.cv.grouped_by == "subcatchment"
    assert from_frames.checksum == from_files.checksum


def test_a_filtered_frame_keeps_its_rows_index_and_geometry(
    trained, client, files, rivers, tmp_path
):
    expected = pd.Series(trained.predictions("fish", files / "network.gpkg", tmp_path / "a.csv"))
    some = rivers[rivers.slope > 1].sample(frac=1, random_state=0)
    scored = workflows.score("fish", some, length="length_km", client=client)
    assert isinstance(scored, geopandas.GeoDataFrame) and scored.crs == rivers.crs
    pd.testing.assert_frame_equal(scored[some.columns], some)
    np.testing.assert_array_equal(scored.prediction, expected[some.index])
    assert "prediction" not in some
    km = read_record(scored)["models"][0]["km"]
    assert km["suitable"] == pytest.approx(scored.length_km[scored.presence == 1].sum())
    twice = workflows.score("fish", pd.concat([scored, scored]), client=client)
    np.testing.assert_array_equal(twice.prediction_2, twice.prediction)


@pytest.mark.parametrize("form", [pd.DataFrame, as_arrow, as_polars])
def test_each_kind_of_frame_comes_back_as_itself(client, rivers, form):
    scored = workflows.score(["fish", "other"], form(rivers), client=client)
    assert type(scored) is type(form(rivers))
    assert list(scored["other_prediction"].to_numpy()) == list(
        client.predict("other", rivers).values
    )


def test_a_file_comes_back_as_geoarrow(client, files, rivers):
    scored = geopandas.GeoDataFrame.from_arrow(
        workflows.score("fish", files / "network.gpkg", client=client)
    )
    assert scored.crs == rivers.crs and scored.geom_equals_exact(rivers.geometry, 0).all()


@pytest.mark.parametrize("name", ["map.gpkg", "map.parquet", "map.geojson", "map.fgb"])
def test_a_frame_is_written_with_its_geometry_and_named_index(client, rivers, tmp_path, name):
    some = rivers.set_index("segment").iloc[::-7]
    workflows.score("fish", some, tmp_path / name, client=client)
    read = geopandas.read_parquet if name.endswith("parquet") else geopandas.read_file
    written = read(tmp_path / name).set_index("segment")
    assert written.crs == some.crs and list(written.index) == list(some.index)
    assert list(written.geometry) == list(some.geometry)


def test_a_frame_is_mapped_and_reported(client, rivers, tmp_path):
    scored = workflows.score("other", rivers, client=client)
    save_map(scored, tmp_path / "map.png", width="flow")
    assert (tmp_path / "map.png").stat().st_size > 50_000
    (page,) = workflows.report("other", tmp_path / "page.html", map=scored, client=client)
    assert f"{len(rivers):,} segments of a data frame" in page.read_text()


def test_several_species_are_trained_evaluated_and_compared(elver, rivers, visits):
    wide = visits.assign(absent=1 - visits.present, never=0)
    flags = {"network": rivers, "registry": elver.registry}
    settings = SETTINGS | JOIN | {"response": ["present", "absent", "never"]}
    present, absent, never = workflows.train("fish", wide, **settings, **flags)
    assert isinstance(never.result, InvalidInput)
    assert "absent" not in present.result.summary.predictors
    scores = workflows.evaluate(absent.name, wide, **flags)
    assert scores.training_rows == absent.result.summary.training.sites
    assert scores.auc > 0.7
    assert workflows.compare(present.name, absent.name, test=wide, **flags)[1].test == scores


def test_the_report_can_reproduce_a_retrained_network_model(elver, files, tmp_path):
    reading = [files / "visits.csv", "--network", files / "network.gpkg", "--rename method=gear"]
    flags = "--response present --trees 30 --folds 3 --id segment --topology segment,downstream"
    elver("train fish", *reading, flags)
    elver("retrain fish", *reading)
    elver("report fish -o", tmp_path / "page.html")
    command = html.unescape(
        re.search(r">elver (train .*?)<", (tmp_path / "page.html").read_text())[1]
    )
    (tmp_path / "elsewhere").mkdir()
    assert (
        Elver(tmp_path / "elsewhere").json(command)["checksum"]
        == elver.json("show fish")["checksum"]
    )


def test_errors_are_data_that_each_edge_words(elver, rivers, visits, tmp_path):
    spoilt = rivers.astype({"slope": object})
    row = int(np.flatnonzero(rivers.segment == visits.segment[3])[0])
    spoilt.loc[row, "slope"] = "steep --set {trees}"
    with Served(tmp_path) as served:
        for target in ({"registry": elver.registry}, {"server": served.address}):
            with pytest.raises(InvalidInput) as caught:
                workflows.train("fish", visits, network=spoilt, **SETTINGS, **JOIN, **target)
            error = caught.value
            assert error.at == ("slope", row + 1, "the network")
            assert error.settings == ["nodata", "categorical"]
            assert "'steep --set {trees}'" in str(error) and "categorical='slope'" in str(error)
        visits.assign(depth=range(len(visits), 0, -1)).to_csv(tmp_path / "visits.csv", index=False)
        flags = f"--response present --predictors depth --folds 0 --server {served.address}"
        assert "Give --trees N." in elver.refusal("train fish", tmp_path / "visits.csv", flags)


@pytest.mark.parametrize(
    ("data", "flags", "complaint"),
    [
        ([1, 2], {}, "not a table"),
        (pd.DataFrame({"slope": []}), {}, "no rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "one name"),
        (pd.DataFrame({"slope": [1]}), {"shfit": {}}, "no setting called 'shfit'"),
    ],
)
def test_what_is_no_table_or_flag_is_refused(client, data, flags, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        workflows.score("other", data, client=client, **flags)
