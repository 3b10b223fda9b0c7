import csv
import datetime
import json
import sqlite3

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
from hypothesis import example, given
from hypothesis import strategies as st

from elver.engine.errors import InvalidInput
from elver.gis import source
from elver.gis.geometry import Geometry, geometry_of, with_geometry
from elver.gis.source import Target, free_name
from elver.gis.tables import open_table, read_table, write_table

LINE = "LINESTRING (1750000.1234567892 5800000.1, 0.30000000000000004 2)"
CUSTOM = "+proj=aea +lat_0=23 +lon_0=-96 +lat_1=29.5 +lat_2=45.5 +ellps=GRS80 +units=m"


def layer(shapes=(LINE, None), kind="LineString", crs="EPSG:2193", **columns):
    wkb = shapely.to_wkb(shapely.from_wkt(shapes), flavor="iso")
    table = pa.table({"n": range(len(shapes)), **columns, "geom": pa.array(wkb, pa.binary())})
    return table.cast(with_geometry(table.schema, Geometry("geom", kind, crs)))


def save(path, table):
    write_table(Target(path), table.to_batches())
    return path


def convert(data, output):
    with open_table(data) as opened:
        write_table(Target(output), opened.batches())
    return output


def shapes_of(table):
    return table[geometry_of(table.schema).column].to_pylist()


@pytest.mark.parametrize("first", ["gpkg", "shp", "geojson", "fgb", "parquet"])
@pytest.mark.parametrize("second", ["gpkg", "shp", "geojson", "fgb", "parquet"])
def test_geometry_crs_and_ids_pass_between_formats(tmp_path, first, second):
    columns = {
        "comid": [15000500004793, None],
        "reach": ["03030002009585", "Ōtākou"],
        "slope": [0.125, None],
    }
    if "fgb" not in (first, second):  # which holds a date as a time
        columns["day"] = [datetime.date(2024, 1, 31), None]
    table = layer(**columns)
    output = convert(save(tmp_path / f"a.{first}", table), tmp_path / f"b.{second}")
    read = read_table(output)
    assert read.select(list(columns)).equals(pa.table(columns))
    assert shapes_of(read) == shapes_of(table)
    assert pyogrio.read_info(convert(output, tmp_path / "c.gpkg"))["crs"] == "EPSG:2193"


@pytest.mark.parametrize("ending, zone", [("gpkg", "UTC"), ("fgb", None), ("parquet", "UTC")])
def test_column_types_are_kept(tmp_path, ending, zone):
    columns = {
        "small": pa.array([1, None], pa.int16()),
        "single": pa.array([18.3, None], pa.float32()),
        "flag": [True, None],
        "tiny": [1e-300, 1 / 3],
        "when": pa.array([datetime.datetime(2024, 1, 31, 9, 30), None], pa.timestamp("ms", zone)),
    }
    output = convert(save(tmp_path / f"a.{ending}", layer(**columns)), tmp_path / f"b.{ending}")
    assert read_table(output).select(list(columns)).equals(pa.table(columns))


@pytest.mark.filterwarnings("ignore:Measured")
@pytest.mark.parametrize(
    "shapes",
    [
        ["LINESTRING (0 0, 1 1)", "MULTILINESTRING ((0 0, 1 1), (2 2, 3 3))"],
        ["LINESTRING ZM (0 0 5 100, 1 1 4 0)"],
    ],
)
@pytest.mark.parametrize("ending", ["gpkg", "fgb", "shp"])
def test_mixed_and_measured_lines_leave_a_shapefile_whole(tmp_path, shapes, ending):
    table = layer(shapes, "Unknown")
    output = convert(save(tmp_path / "a.shp", table), tmp_path / f"b.{ending}")
    assert shapes_of(read_table(output)) == shapes_of(table)


def test_a_shapefile_with_no_code_page_is_read(tmp_path):
    table = layer([LINE], name=["Rhône"])
    options = {"geometry_name": "geom", "geometry_type": "LineString", "crs": "EPSG:2193"}
    pyogrio.write_arrow(table, tmp_path / "a.shp", encoding="cp1252", **options)
    (tmp_path / "a.cpg").unlink()
    assert read_table(tmp_path / "a.shp")["name"].to_pylist() == ["Rhône"]


def test_feature_ids_are_kept(tmp_path):
    data = save(tmp_path / "a.gpkg", layer([LINE] * 3, fid=["x", "x", "y"]))
    with sqlite3.connect(data) as database:
        database.execute("DELETE FROM a WHERE n = 1")
    database.close()
    read = read_table(convert(data, tmp_path / "b.gpkg"))
    assert (read["fid_2"].to_pylist(), read["fid"].to_pylist()) == ([1, 3], ["x", "y"])


def test_geojson_feature_ids_are_kept(tmp_path):
    point = {"type": "Point", "coordinates": [175, -37]}
    features = [
        {"type": "Feature", "id": id, "properties": {"n": 1}, "geometry": point} for id in (70, 30)
    ]
    (tmp_path / "a.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    output = convert(tmp_path / "a.geojson", tmp_path / "b.geojson")
    assert [feature["id"] for feature in json.loads(output.read_text())["features"]] == [70, 30]
    read = read_table(convert(tmp_path / "a.geojson", tmp_path / "b.gpkg"))
    assert read["id"].to_pylist() == [70, 30]


def test_geoparquet_is_described_as_its_standard_asks(tmp_path):
    geo = json.loads(pq.read_schema(save(tmp_path / "a.parquet", layer())).metadata[b"geo"])
    column = geo["columns"][geo["primary_column"]]
    assert (column["encoding"], column["geometry_types"]) == ("WKB", ["LineString"])
    assert column["crs"]["id"] == {"authority": "EPSG", "code": 2193}


@pytest.mark.parametrize(
    "name, table, cause",
    [
        ("a.geojson", layer(crs=CUSTOM), "coordinate system"),
        ("a.geojson", layer(["POINT M (0 0 5)"], "PointM"), "measures"),
        ("a.fgb", layer(["POINT Z (0 0 5)", LINE], "Unknown"), "heights"),
        ("a.shp", layer(depth=[-3.4e38, 1]), "depth"),
        ("a.gpkg", layer(cell=pa.array([2**63, 1], pa.uint64())), "9223372036854775808"),
        ("a.shp", layer(note=["x" * 300, ""]), "truncated"),
    ],
)
def test_a_format_that_would_lose_something_is_refused(tmp_path, name, table, cause):
    with pytest.raises(InvalidInput, match=cause):
        save(tmp_path / name, table)
    assert not list(tmp_path.iterdir())


def test_text_does_not_become_a_formula_in_a_csv(tmp_path):
    notes = ["=1+1", "@SUM(A1)", "-cmd|' /C calc'!A0", "-", "-5", "+ve"]
    with save(tmp_path / "a.csv", pa.table({"=name": notes})).open() as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=name", *("'" + note for note in notes[:3]), *notes[3:]]


def test_a_type_that_changes_late_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_BATCH_CELLS", 16 * 2048)
    (tmp_path / "a.csv").write_text("a,b,c,d\n" + "1,1,1,\n" * 30_000 + "2,2.5,02,é\n", "cp1252")
    last = read_table(convert(tmp_path / "a.csv", tmp_path / "b.parquet")).slice(30_000)
    assert last.equals(pa.table({"a": [2], "b": [2.5], "c": ["02"], "d": ["é"]}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_an_accent_far_into_a_large_file_is_read(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("a,b\n" + f"1,{'x' * 99}\n" * 25_000 + "2,Rhône\n", encoding)
    assert read_table(tmp_path / "a.csv")["b"][-1].as_py() == "Rhône"


def test_folders_of_partitions_are_one_table(tmp_path):
    table = pa.table({"n": range(24), "region": ["a b"] * 23 + [None]})
    limits = {"max_rows_per_file": 2, "max_rows_per_group": 2, "use_threads": False}
    hive = {"partitioning": ["region"], "partitioning_flavor": "hive"}
    ds.write_dataset(table, tmp_path, format="parquet", **hive, **limits)
    assert read_table(tmp_path).equals(table)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
def test_numbers_keep_every_bit_through_a_csv(tmp_path_factory, numbers):
    table = pa.table({"n": range(len(numbers)), "x": numbers})
    read = read_table(save(tmp_path_factory.mktemp("csv") / "a.csv", table))
    assert [float(x) for x in read["x"].to_pylist()] == numbers


@given(st.lists(st.text("aAā_2", min_size=1, max_size=14), max_size=30))
def test_shortened_names_fit_and_never_merge(names):
    taken = set()
    short = [free_name(name, taken, 10) for name in names]
    assert len({name.lower() for name in short}) == len(names)
    assert all(len(name.encode()) <= 10 for name in short)


@given(st.text(st.characters(min_codepoint=0xA1, codec="utf-8"), min_size=1, max_size=4))
@example("\u2212")
def test_utf8_is_never_taken_for_a_code_page(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("utf8") / "a.csv"
    path.write_text("a,b\n" + f"1,x{text}1.6\n" * 50, "utf-8")
    assert read_table(path)["b"][0].as_py() == f"x{text}1.6"
