import base64
import gzip
import json
import re

import geopandas
import numpy as np
import pyarrow as pa
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from elver import workflows
from elver.gis.geometry import Geometry, with_geometry
from elver.gis.records import FileRecord
from elver.gis.source import Target
from elver.gis.styling.legends import BLUES, HALO, PURPLE
from elver.gis.tables import read_record, read_table, write_table
from elver.report.maps.web import contents, page
from elver.report.maps.web.packing import pack_column
from tests.cli.running import network, write

from .browser import browser
from .conftest import AWKWARD
from .reader import DESKTOP, DRAWN, PHONE, Reader, near, number

MARKUP = "</script><img src=gone.png onerror=alert(1)><!--"


def layer(path, shapes, record=None, crs="EPSG:2193", **columns):
    table = pa.table({**columns, "geom": pa.array(shapely.to_wkb(shapes), pa.binary())})
    table = table.cast(with_geometry(table.schema, Geometry("geom", "Unknown", crs)))
    write_table(Target(path, record=FileRecord.of(record or {})), table.to_batches())
    return path


def contents_of(path):
    return json.loads(re.search(r'id="contents">(.*?)</script>', path.read_text())[1])


def integers(text):
    planes = np.frombuffer(gzip.decompress(base64.b64decode(text)), np.uint8).reshape(4, -1)
    bits = planes.T.copy().view("<u4").ravel().astype(np.int64)
    return np.where(bits % 2, -(bits + 1) // 2, bits // 2)


def cells(column):
    values = json.loads(gzip.decompress(base64.b64decode(column["values"])))
    return [values[code] for code in integers(column["codes"])]


@pytest.fixture
def reader(tmp_path):
    with browser(tmp_path / "profile") as tab:
        yield Reader(tab)
        assert (tab.requests, tab.complaints) == ([], [])


@pytest.fixture
def ladder(tmp_path):
    """Three level lines, 1 km long and 500 m apart. The middle one is through the map's centre."""
    lines = [shapely.LineString([(0, y), (400, y), (1000, y)]) for y in (0, 500, 1000)]
    about = {
        "quantity": "Probability of presence",
        "response": "present",
        "binary": True,
        "interval": 90,
        "id": "reach",
        "inputs": ["depth"],
        "weak": False,
        "labels": {"depth": MARKUP},
        "units": {"depth": "m"},
    }
    record = {
        "models": [{"name": "fish", "version": 3, "checksum": "", "about": about}],
        "scenario": f"{MARKUP} +2",
    }
    columns = {
        "reach": ["007", MARKUP, "north"],
        "depth": [0.5, 1234.5678, None],
        "owner": ["private"] * 3,
        "prediction": [0.01, 0.98768, 0.5],
        "lower": [0, 0.9, 0.4],
        "upper": [0.1, 1, 0.6],
        "outside": ["", "depth", ""],
        "presence": [0, 1, 1],
        "baseline": [0.9, 0.1, 0.5],
        "change": [-1, 1, 0],
        "baseline_outside": ["depth", "", ""],
    }
    return layer(tmp_path / "ladder.gpkg", lines, record, **columns)


def test_it_opens_offline_zooms_switches_layer_and_shows_a_clicked_segment(ladder, reader):
    workflows.map(ladder, output := ladder.with_suffix(".html"))
    reader.open(output)
    x, y = reader.centre()
    gap = 0.94 * 800 / 2  # between the lines, in a window 800 pixels high
    assert reader.shows(BLUES[-1], x, y) and reader.shows(HALO, x, y)
    assert reader.shows(BLUES[0], x, y + gap) and not reader.shows(HALO, x, y + gap)
    assert "0.9 or more" in reader.text("#legend")

    scale = reader.text(".leaflet-control-scale")
    reader.tab.click(*reader.centre(".leaflet-control-zoom-in"))
    reader.tab.wait_for(f"document.querySelector('.leaflet-control-scale').innerText != {scale!r}")
    reader.tab.wait_for(f"{DRAWN} && !document.querySelector('.leaflet-zoom-anim')")
    assert (scale, reader.text(".leaflet-control-scale")) == ("100 m", "50 m")
    assert not reader.shows(BLUES[0], x, y + gap)

    assert reader.text("#layer").split("\n") == [
        *("Prediction", "Gains and losses", "Change in prediction", "Baseline"),
        *("Lower bound", "Upper bound", "Width of bounds", "Extrapolation"),
    ]
    reader.choose("layer", "Extrapolation")
    assert reader.shows(PURPLE, x, y) and not reader.shows(BLUES[-1], x, y)
    assert "Within the training range" in reader.text("#legend")

    reader.tab.click(x, y + 3)
    assert reader.details(f"reach {MARKUP}") == {
        "Probability of presence": "0.9877",
        "Lower bound": "0.9",
        "Upper bound": "1",
        "As things stand": "0.1",
        "Outside the training range": MARKUP,
        MARKUP: "1235 m",
    }
    assert "from before the scenario" in reader.text("#details")
    assert reader.text("#conditions") == f"Scenario: {MARKUP} +2."
    assert reader.tab.value("document.images.length") == 0


def test_each_layer_marks_its_own_extrapolation(ladder, reader):
    workflows.map(ladder, output := ladder.with_suffix(".html"))
    reader.open(output)
    x, y = reader.centre()

    def halos(name):
        reader.choose("layer", name)
        return [reader.shows(HALO, x, y + below) for below in (0, 0.94 * 800 / 2)]

    assert halos("Baseline") == [False, True]
    assert halos("Prediction") == [True, False]
    assert halos("Change in prediction") == halos("Gains and losses") == [True, True]


def test_after_back_the_controls_say_what_is_drawn(ladder, reader, tmp_path):
    workflows.map(ladder, output := ladder.with_suffix(".html"))
    reader.open(output)
    reader.choose("layer", "Baseline")
    reader.tab.click(*reader.centre("#overlays input"))
    (tmp_path / "other.html").write_text("<p>Another page")
    reader.tab.open(tmp_path / "other.html")
    reader.tab.back()
    drawn = reader.tab.wait_for(DRAWN)
    assert reader.tab.value("document.getElementById('layer').value") == drawn
    x, y = reader.centre()
    is_marked = reader.shows(HALO, x, y) or reader.shows(HALO, x, y + 0.94 * 800 / 2)
    assert reader.tab.value("document.querySelector('#overlays input').checked") == is_marked


def test_a_phone_finds_a_segment_by_its_id(ladder, reader):
    workflows.map(ladder, output := ladder.with_suffix(".html"), column="change")
    reader.open(output, 360, 700)
    assert reader.tab.value("document.documentElement.scrollWidth") == 360
    assert reader.tab.value(DRAWN) == "Gains and losses"
    reader.search("007")
    assert reader.details("reach 007")["Probability of presence"] == "0.01"
    reader.search(" NORTH ")
    assert "Outside the training range" not in reader.details("reach north")
    reader.search("<b>7")
    message = reader.tab.wait_for("document.getElementById('message').innerText")
    assert message == "No reach <b>7 is on this map."


def test_it_switches_species_and_says_why(elver, folder, reader, tmp_path):
    flags = "--response present --predictors slope,substrate --trees 30 --learning-rate 0.1"
    elver("train other", folder / "surveys.csv", flags, "--folds 0 --label 'slope=Slope, mean'")
    scored, output = tmp_path / "both.parquet", tmp_path / "both.html"
    reading = "--set method=electric --contributions -o"
    rivers = read_table(folder / "network.gpkg").append_column("slope", network()["slope"])
    elver("score fish,other", write(tmp_path / "rivers.gpkg", rivers), reading, scored)
    assert elver.json("map", scored, "-o", output)["drawn"] == len(rivers)
    row = read_table(scored).slice(500, 1).to_pylist()[0]
    reader.open(output)
    reader.search(str(row["segment"]))
    shown = reader.details(f"segment {row['segment']}")
    assert number(shown["Probability of a catch by electric"]) == near(row["fish_prediction"])
    parts = {name: row[f"fish_contribution_{name}"] for name in AWKWARD.values()}
    for name, (value, effect) in reader.why().items():
        if name in parts:
            assert number(value) == near(row[name])
            assert effect in ("raises" if parts.pop(name) > 0 else "lowers", "little effect")
    assert not parts and "link" not in reader.text("#details")
    reader.choose("species", "other")
    reader.tab.wait_for("document.getElementById('details').innerText.includes('Slope, mean')")
    shown = reader.details(f"segment {row['segment']}")
    assert number(shown["Probability of presence"]) == near(row["other_prediction"])


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_manager_finds_the_largest_change_and_its_reasons(elver, folder, reader, tmp_path, size):
    scored, output = tmp_path / "warm.parquet", tmp_path / "warm.html"
    flags = "--set method=electric --shift '<script>=0.5' --length length_km --contributions -o"
    (totals,) = elver.json("score fish", folder / "network.gpkg", flags, scored)["models"]
    workflows.map(scored, output, column="change")
    reader.open(output, *size)
    assert reader.totals()["lost"] == round(totals["km"]["lost_inside"])
    threshold = elver.json("show fish")["thresholds"]["max_tss"]
    assert f"a prediction of {threshold:.3g} or more" in reader.text("#totals")

    reader.choose("layer", "Change in prediction")
    rows = read_table(scored).to_pandas()
    inside = rows[rows.outside.fillna("") + rows.baseline_outside.fillna("") == ""]
    falls = inside.nsmallest(10, "difference")
    reader.sees("#top", "Largest falls")
    assert [value for _, value in reader.top()[:10]] == near(falls.difference.to_numpy())
    for rank, (label, _) in enumerate(reader.top()[:2], 1):
        reader.click(f"#top li:nth-child({rank}) button")
        reader.details(label)
        assert reader.tab.value("document.getElementById('details').scrollTop") == 0
        reader.tab.value("document.getElementById('details').scrollTop = 200")
    (before,) = rows[rows.segment == int(label.split()[1])]["<script>"]
    assert number(reader.why()["<script>"][0]) == near(before + 0.5)
    x, y = reader.centre()
    assert reader.tab.value(f"!!document.elementFromPoint({x}, {y}).closest('#map')")

    zoomed = reader.text(".leaflet-control-scale")
    reader.press("Escape", 27)
    reader.tab.wait_for("document.getElementById('details').hidden")
    reader.click("#whole")
    reader.tab.wait_for(f"document.querySelector('.leaflet-control-scale').innerText != {zoomed!r}")


def test_a_raster_is_drawn_as_cells_that_can_be_clicked(tmp_path, reader):
    values = np.arange(9.0).reshape(3, 3)
    transform = rasterio.Affine(100, 0, 5_000, 0, -100, 9_000)
    with rasterio.open(
        tmp_path / "map.tif", "w", "GTiff", 3, 3, 1, "EPSG:2193", transform, "float64"
    ) as grid:
        grid.write(values, 1)
        grid.descriptions = ("prediction",)
    workflows.map(tmp_path / "map.tif", tmp_path / "map.html")
    reader.open(tmp_path / "map.html")
    x, y = reader.centre()
    assert reader.shows(BLUES[0], x - 350, y - 350) and reader.shows(BLUES[-1], x + 350, y + 350)
    reader.tab.click(x - 300, y + 300)
    assert reader.details("Here") == {"Prediction": "6"}


def test_sites_and_other_columns_are_in_the_page_only_on_request(ladder, tmp_path, reader, caplog):
    output = tmp_path / "map.html"
    workflows.map(ladder, output)
    plain = contents_of(output)
    assert plain["sites"] == [] and "owner" not in plain["columns"]

    by_id = pa.table({"reach": ["007", "north", "lost"], "present": [1, 0, 1]})
    points = geopandas.GeoSeries.from_xy([400, 400, 9e4], [0, 1000, 0], crs=2193).to_crs(4326)
    in_degrees = pa.table({"lon": points.x, "lat": points.y, "present": by_id["present"]})
    for surveys in (in_degrees, by_id):
        caplog.clear()
        workflows.map(ladder, output, column="owner", sites=write(tmp_path / "sites.csv", surveys))
        shown = contents_of(output)
        places = np.array(shown["sites"])[integers(shown["groups"][0]["sites"]).argsort()]
        np.testing.assert_allclose(places / 2**20, [[0.4, 0], [0.4, 1]], atol=0.05)
        assert "1 of the rows of sites.csv" in caplog.text
    reader.open(output)
    assert {"private", "Surveyed, found"} <= set(reader.text("#legend").split("\n"))


@pytest.mark.parametrize("has_order", [True, False], ids=["given", "worked out"])
def test_a_large_network_is_thinned_by_stream_order(monkeypatch, tmp_path, has_order):
    monkeypatch.setattr(page, "_MOST_ROWS", 1_000)
    monkeypatch.setattr("elver.gis.source._BATCH_CELLS", 50_000)
    rivers = workflows.network(network(), topology="segment,downstream")
    order = rivers["strahler"].to_numpy()
    scored = network().append_column("prediction", network()["forest"])
    scored = scored.append_column("StreamOrde", [order]) if has_order else scored
    outcome = workflows.map(write(tmp_path / "map.gpkg", scored), tmp_path / "map.html")
    least = next(own for own in range(1, 9) if (order >= own).sum() <= 1_000)
    kept = network()["segment"].to_numpy()[order >= least]
    assert least > 1 and cells(contents_of(tmp_path / "map.html")["columns"]["segment"]) == [
        *map(str, kept)
    ]
    note = f"Thinned to {len(kept)} of the 2,957 segments: those of stream order {least} or more."
    assert outcome["notices"] == [note] and note in (tmp_path / "map.html").read_text()


def test_points_and_a_page_of_too_many_bytes_are_thinned_evenly(monkeypatch, tmp_path):
    monkeypatch.setattr(page, "_MOST_BYTES", 20_000)
    x, y = np.random.default_rng(0).random((2, 5_000))
    scored = write(tmp_path / "map.csv", pa.table({"x": np.sort(x), "y": y, "prediction": y}))
    outcome = workflows.map(scored, tmp_path / "map.html", xy="x,y")
    shown = contents_of(tmp_path / "map.html")
    assert len(json.dumps(shown)) <= 20_000 and "small square" in outcome["notices"][0]
    across = np.cumsum(integers(shown["shapes"]["xSteps"])) / 2**20
    assert len(across) == outcome["drawn"] > 500 and np.median(across) == pytest.approx(0.5, 0.1)


def test_straightened_lines_keep_their_ends_and_their_rows(monkeypatch, tmp_path):
    monkeypatch.setattr(contents, "_MOST_VERTICES", 60)
    along = np.linspace(0, 1, 200)
    wave = shapely.LineString(np.column_stack([along, 0.01 * np.sin(4 * np.pi * along)]))
    parts = shapely.MultiLineString([[(0, 1), (0.2, 1)], [(0.8, 1), (1, 1)]])
    shapes = [shapely.Point(0.5, 0.5), wave, None, parts]
    workflows.map(layer(tmp_path / "a.gpkg", shapes, prediction=[1] * 4), tmp_path / "a.html")
    shown = contents_of(tmp_path / "a.html")["shapes"]
    x, y, ends, rows = (np.cumsum(integers(steps)) for steps in shown.values())
    assert rows.tolist() == [0, 1, 3, 3] and 10 < len(x) <= 60
    drawn = shapely.LineString(np.column_stack([x / 2**20, 1.0 - y / 2**20 * 1.01])[1 : ends[1]])
    assert shapely.hausdorff_distance(drawn, wave) < 0.02


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.floats(-1e15, 1e15).filter(lambda x: abs(x) > 1e-18), min_size=1))
def test_a_value_keeps_four_digits_and_all_before_the_point(values):
    packed = cells(pack_column(pa.table({"x": pa.array(values, pa.float64())})))
    for given_value, shown in zip(values, packed, strict=True):
        assert (shown is None) == (given_value is None)
        assert shown is None or abs(shown - given_value) <= min(0.5, 5.001e-4 * abs(given_value))


def test_long_ids_stay_exact():
    ids = [2**62 + 1, 55000900061097, None]
    assert cells(pack_column(pa.table({"id": ids}), exact=True)) == [*map(str, ids[:2]), None]


def test_a_frame_is_mapped_as_its_file_is(elver, folder, tmp_path):
    frame = geopandas.read_file(folder / "map.gpkg", layer="map")
    frame.attrs["elver"] = read_record(folder / "map.gpkg")
    workflows.map(frame, tmp_path / "frame.html")
    elver("map", folder / "map.gpkg", "-o", tmp_path / "file.html")
    assert (tmp_path / "frame.html").read_text() == (tmp_path / "file.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("map.gpkg -o {out}.jpg", "html, png, svg, pdf"),
        ("network.gpkg -o {out}.html", "no column 'prediction'"),
        ("map.gpkg -o {out}.html --column depth", "no column 'depth'"),
        ("map.gpkg -o {out}.html --id reach", "no column 'reach'"),
        ("map.gpkg -o {out}.png --sites {folder}/surveys.csv --id flow", "no coordinates"),
        ("map.gpkg -o {out}.png --sites {folder}/surveys.csv --xy slope,present", "lies on this"),
        ("surveys.csv -o {out}.html --column slope", "--xy EASTING,NORTHING"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(elver, folder, tmp_path, words, message):
    words = f"{folder}/" + words.format(folder=folder, out=tmp_path / "map")
    assert message in elver.refusal("map", words)
    assert not list(tmp_path.iterdir())
