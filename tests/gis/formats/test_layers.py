"""GIS layers and GeoParquet, as ArcGIS, QGIS and GeoPandas write them."""

import json
import sqlite3
import struct
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from elver.engine.errors import InvalidInput
from elver.gis.guesses import stating
from elver.gis.source import Target
from elver.gis.tables import read_table, write_table

from ..test_tables import LINE, convert, layer, save, shapes_of
from .test_text import notices

ARC = struct.pack("<BII6d", 1, 8, 3, 0, 0, 1, 1, 2, 0)  # half of a circle of radius 1
CURVE = struct.pack("<BII", 1, 9, 1) + ARC
GEOMETRY = {"geometry_name": "geom", "geometry_type": "LineString", "crs": "EPSG:2193"}


def sql(path, query):
    with closing(sqlite3.connect(path)) as file, file:
        return file.execute(query).fetchall()


@pytest.mark.parametrize(
    "kind, measured, plain",
    [
        (
            "Measured 3D LineString",
            "LINESTRING ZM (0 0 5 9, 1 1 4 0)",
            "LINESTRING Z (0 0 5, 1 1 4)",
        ),
        ("PointM", "POINT M (0 0 5)", "POINT (0 0)"),
    ],
)
def test_geoparquet_has_no_measures(tmp_path, kind, measured, plain):
    target = Target(tmp_path / "a.parquet")
    write_table(target, layer([measured], kind).to_batches())
    assert [shapely.from_wkb(x).wkt for x in pq.read_table(target.path)["geom"].to_pylist()] == [
        plain
    ]
    assert "M values" in target.notices[0]


def add_domain(path, column, names):
    """As ArcGIS exports a coded-value domain."""
    values = ", ".join(f"('Classes', 'enum', '{code}', '{name}')" for code, name in names.items())
    for query in (
        "CREATE TABLE gpkg_data_columns (table_name, column_name, name, title, description, "
        "mime_type, constraint_name)",
        "CREATE TABLE gpkg_data_column_constraints (constraint_name, constraint_type, value, min, "
        "min_is_inclusive, max, max_is_inclusive, description)",
        "INSERT INTO gpkg_data_columns (table_name, column_name, constraint_name) "
        f"VALUES ('{path.stem}', '{column}', 'Classes')",
        "INSERT INTO gpkg_data_column_constraints (constraint_name, constraint_type, value, "
        f"description) VALUES {values}",
    ):
        sql(path, query)
    return path


@pytest.mark.parametrize("ending", ["gpkg", "shp", "geojson", "fgb", "parquet", "csv"])
def test_coded_values_are_read_as_names_and_written_as_codes(tmp_path, ending):
    codes = [1, 2, 3, 9, -9999, None]
    data = save(tmp_path / "a.gpkg", layer([LINE] * 6, bed=pa.array(codes, pa.int32())))
    add_domain(data, "bed", {1: "Mud", 2: "Other", 3: "Other"})
    names = ["Mud", "Other (2)", "Other (3)", "9", "-9999", None]
    assert read_table(data)["bed"].to_pylist() == names
    output = convert(data, tmp_path / f"b.{ending}")
    if ending == "gpkg":  # which keeps the domain too
        assert sql(output, "SELECT bed FROM b") == [(code,) for code in codes]
    assert read_table(output)["bed"].to_pylist() == (names if ending == "gpkg" else codes)


@pytest.mark.parametrize("ending", ["gpkg", "shp", "fgb", "geojson"])
@pytest.mark.parametrize("name", ["new!map", "map;b", "done!/map"])
def test_a_path_is_taken_literally(tmp_path, monkeypatch, name, ending):
    monkeypatch.chdir(tmp_path)
    unrelated = save(tmp_path / f"map.{ending}", layer([LINE]))
    before = unrelated.read_bytes()
    path = save(tmp_path / f"{name}.{ending}", layer([LINE] * 3))
    assert read_table(path.relative_to(tmp_path)).num_rows == 3
    assert unrelated.read_bytes() == before and not (tmp_path / "map").exists()


def test_a_layer_is_added_to_a_geopackage_with_an_odd_name(tmp_path):
    save(tmp_path / "first.gpkg", layer([LINE])).rename(tmp_path / "a!b.gpkg")
    path = save(tmp_path / "a!b.gpkg", layer([LINE] * 3))
    assert [read_table(path, name).num_rows for name in ("first", "a!b")] == [1, 3]


@pytest.mark.parametrize(
    "times",
    [
        ["2024-01-31T09:30:00.000", None],
        ["2024-01-31T09:30:00.000Z", None],
        ["2024-01-31T09:30:00.000+13:00", "2024-07-31T09:30:00.250"],
    ],
)
def test_times_keep_their_zone_or_their_lack_of_one(tmp_path, times):
    table = layer()
    column = pa.field("seen", pa.string(), metadata={"GDAL:OGR:type": "DateTime"})
    data = save(tmp_path / "a.gpkg", table.append_column(column, [times]))
    output = convert(data, tmp_path / "b.gpkg")
    stored = [sql(path, f"SELECT seen FROM {path.stem}") for path in (data, output)]
    plain = [[time and time.replace(".000", "") for (time,) in rows] for rows in stored]
    assert plain[0] == plain[1] == [time and time.replace(".000", "") for time in times]
    assert ("seen", "DATETIME") in sql(output, "SELECT name, type FROM pragma_table_info('b')")


@pytest.mark.parametrize("ending", ["shp", "gpkg", "parquet"])
def test_heights_survive_an_empty_first_row(tmp_path, ending):
    lines = [
        None,
        "LINESTRING Z (0 0 1, 1 1 2)",
        "MULTILINESTRING Z ((0 0 1, 1 1 2), (3 3 3, 4 4 4))",
    ]
    data = save(tmp_path / "a.shp", layer(lines, "LineString Z"))
    read = read_table(convert(data, tmp_path / f"b.{ending}"))
    assert shapes_of(read) == shapes_of(layer(lines))


def curves(kind):
    table = layer([LINE] * 2, kind)
    return table.set_column(1, table.field(1), pa.array([CURVE, None]))


@pytest.mark.parametrize("ending", ["parquet", "shp", "geojson", "gpkg"])
def test_curves_become_lines_where_a_file_says_lines(tmp_path, ending):
    line, nothing = shapely.from_wkb(
        shapes_of(read_table(save(tmp_path / f"a.{ending}", curves("LineString"))))
    )
    assert (line.geom_type, nothing) == ("LineString", None)
    assert line.length == pytest.approx(3.1416, abs=0.001)


def test_a_geopackage_of_curves_keeps_them(tmp_path):
    data = save(tmp_path / "a.gpkg", curves("Unknown"))
    sql(data, "UPDATE gpkg_geometry_columns SET geometry_type_name = 'COMPOUNDCURVE'")
    output = convert(data, tmp_path / "b.gpkg")
    assert shapes_of(read_table(output)) == [CURVE, None]
    assert sql(output, "SELECT geometry_type_name FROM gpkg_geometry_columns") == [("GEOMETRY",)]


@pytest.mark.parametrize("encoding, name", [("UTF-8", "Ōtaki"), ("cp1250", "Łyna")])
def test_a_shapefile_with_no_cpg_file_keeps_its_accents(tmp_path, encoding, name):
    path = tmp_path / "a.shp"
    pyogrio.write_arrow(layer([LINE], **{name: [name]}), path, encoding=encoding, **GEOMETRY)
    path.with_suffix(".cpg").unlink()
    assert ("UTF-8" if encoding == "UTF-8" else "encoding=") in notices(path)
    with stating({"encoding": "windows-1250"}):
        assert read_table(path)[name].to_pylist() == [name]


def test_a_file_geodatabase_is_read(tmp_path):
    table = layer(["MULTILINESTRING ((0 0, 1 1))"] * 2, river=["Ōtaki", None]).drop_columns("n")
    options = GEOMETRY | {"geometry_type": "MultiLineString"}
    pyogrio.write_arrow(table, tmp_path / "a.gdb", "rivers", "OpenFileGDB", **options)
    read = read_table(convert(tmp_path / "a.gdb", tmp_path / "b.gpkg"))
    assert read.select(["OBJECTID", "river"]).to_pydict() == {
        "OBJECTID": [1, 2],
        "river": ["Ōtaki", None],
    }
    assert shapely.length(shapely.from_wkb(shapes_of(read))) == pytest.approx(2**0.5)


def frame(shapes, crs="EPSG:2193"):
    import geopandas

    return geopandas.GeoDataFrame({"n": 1, "geometry": shapely.from_wkt(shapes)}, crs=crs)


@pytest.mark.parametrize(
    "shape",
    [
        "POINT (1 2)",
        "LINESTRING Z (0 0 1, 1 1 2)",
        "MULTILINESTRING ((0 0, 1 1), (2 2, 3 3, 4 5))",
        "POLYGON ((0 0, 1 0, 1 1, 0 0))",
    ],
)
def test_geoarrow_encodings_are_read(tmp_path, shape):
    frame([shape, None, shape]).to_parquet(tmp_path / "a.pq", geometry_encoding="geoarrow")
    for name in ("b.gpkg", "b.parquet"):
        read = read_table(convert(tmp_path / "a.pq", tmp_path / name))
        assert shapes_of(read) == shapes_of(layer([shape, None, shape]))


def test_a_folder_of_geoparquet_is_described_as_a_whole(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    frame(["LINESTRING (0 0, 1 1)"]).to_parquet(folder / "1.parquet")
    frame(["MULTILINESTRING ((5 -2, 7 0))"]).to_parquet(folder / "2.parquet")
    geo = json.loads(pq.read_schema(convert(folder, tmp_path / "a.parquet")).metadata[b"geo"])
    assert geo["columns"]["geometry"]["bbox"] == [0, -2, 7, 1]
    assert geo["columns"]["geometry"]["geometry_types"] == ["LineString", "MultiLineString"]
    frame(["LINESTRING (175 -37, 176 -38)"], "EPSG:4326").to_parquet(folder / "3.parquet")
    with pytest.raises(InvalidInput, match=r"1.parquet is in NZGD2000.*3.parquet is in WGS 84"):
        read_table(folder)


def test_a_folder_name_keeps_its_leading_zeros(tmp_path):
    (tmp_path / "basin=007").mkdir()
    pq.write_table(pa.table({"n": [1]}), tmp_path / "basin=007" / "a.parquet")
    assert read_table(tmp_path)["basin"].to_pylist() == ["007"]
