import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from elver.gis.geometry import Geometry, with_geometry
from elver.gis.records import FileRecord
from elver.gis.source import Target
from elver.gis.styling.legends import BLUES, Legend, breaks_around_zero, round_breaks
from elver.gis.styling.scores import model_scores
from elver.gis.tables import read_table, write_table

RECORD = {"models": [{"name": "fish", "version": 1, "checksum": "a"}]}
LINE = shapely.LineString([(0, 0), (1, 1)])


def write_scored(path, shape=LINE, layer=None, record=RECORD, name="prediction"):
    values = np.linspace(0, 1, 21)
    table = pa.table({name: values, "outside": [""] * 21, "geom": [shape.wkb] * 21})
    table = table.cast(with_geometry(table.schema, Geometry("geom", "Unknown", "EPSG:2193")))
    write_table(Target(path, layer, FileRecord.of(record)), table.to_batches())
    return path


def query(path, sql):
    with closing(sqlite3.connect(path)) as file, file:
        return file.execute(sql).fetchall()


@pytest.mark.parametrize(
    ("shape", "symbol"), [(LINE, "line"), (LINE.centroid, "marker"), (LINE.buffer(1), "fill")]
)
def test_a_scored_geopackage_has_a_default_style_that_colours_every_row(tmp_path, shape, symbol):
    record = RECORD | {"added_as": {"prediction": 'a "b" <c>'}}
    path = write_scored(tmp_path / "it's.gpkg", shape, record=record, name='a "b" <c>')
    ((layer, column, qml),) = query(
        path,
        "SELECT f_table_name, f_geometry_column, styleQML FROM layer_styles WHERE useAsDefault",
    )
    renderer = ElementTree.fromstring(qml).find("renderer-v2")
    assert (layer, column, renderer.get("attr")) == ("it's", "geom", 'a "b" <c>')
    assert {drawn.get("type") for drawn in renderer.iter("symbol")} == {symbol}

    def label(value):  # QGIS takes the first range that holds it, ends included
        ranges = renderer.iter("range")
        return next(r for r in ranges if float(r.get("lower")) <= value <= float(r.get("upper")))

    labels = [label(value).get("label") for value in (0, 0.1, 0.55, 1)]
    assert labels == ["under 0.1", "0.1 to 0.2", "0.5 to 0.6", "0.9 or more"]
    assert len(read_table(path)) == 21


def test_a_users_own_style_stays_the_default_when_a_layer_is_scored_again(tmp_path):
    path = write_scored(tmp_path / "project.gpkg", layer="now")
    query(path, "UPDATE layer_styles SET owner = '', styleName = 'mine' WHERE useAsDefault")
    write_scored(path, layer="now")
    write_scored(path, layer="later")
    styles = query(path, "SELECT f_table_name, styleName, useAsDefault FROM layer_styles")
    assert sorted(styles) == [
        ("later", "Extrapolation", 0),
        ("later", "Prediction", 1),
        ("now", "Extrapolation", 0),
        ("now", "Prediction", 0),
        ("now", "mine", 1),
    ]


def test_a_layer_that_was_not_scored_gets_no_style(tmp_path):
    path = write_scored(tmp_path / "rivers.gpkg", record={"simulated": True})
    assert not query(path, "SELECT 1 FROM sqlite_master WHERE name = 'layer_styles'")


def test_a_files_own_columns_are_not_taken_for_scores():
    names = ["prediction", "presence", "change", "lower", "upper", "outside"]
    (model,) = model_scores(FileRecord.of(RECORD | {"added": ["prediction", "outside"]}), names)
    assert list(model.themes) == ["prediction", "outside"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(-(2.0**40), 2.0**40, width=32) | st.just(np.nan), max_size=30),
    st.sampled_from(["zero", "data", "both ways"]),
)
def test_each_value_lies_in_the_range_that_its_label_gives(values, start):
    values = np.array(values, float)
    both_ways = start == "both ways"
    breaks = breaks_around_zero(values) if both_ways else round_breaks(values, start == "zero")
    legend = Legend.of_ranges(breaks, BLUES)
    assert 2 <= len(legend.labels) == len(set(legend.colours)) <= 12
    for value, index in zip(values, legend.classify(values), strict=True):
        if np.isnan(value):
            assert index == len(legend.labels)
            continue
        text = legend.labels[index].replace(",", "").replace("under", "-inf to")
        low, high = map(float, text.replace("or more", "to inf").split(" to "))
        assert low <= value < high
