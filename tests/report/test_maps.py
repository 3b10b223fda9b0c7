import io
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
import rasterio
import shapely
from PIL import Image, ImageColor

from elver.engine.errors import InvalidInput
from elver.gis.geometry import Geometry, with_geometry
from elver.gis.records import FileRecord
from elver.gis.source import Target
from elver.gis.styling.legends import BLUES, HALO
from elver.gis.tables import read_table, write_table
from elver.report.maps import layout, map_charts, save_map
from elver.report.maps.scored import Scored
from tests.cli.running import column, network, write

from .conftest import QUICK


def layer(path, shapes, crs="EPSG:2193", **columns):
    table = pa.table({**columns, "geom": pa.array(shapely.to_wkb(shapes), pa.binary())})
    return write(path, table.cast(with_geometry(table.schema, Geometry("geom", "Unknown", crs))))


def lay_out(scored):
    return layout.lay_out(scored, scored.model.themes)


def centre_of(picture, colour):
    """Where a colour is in the map itself, above its legend: as shares across and down."""
    pixels = np.array(Image.open(picture).convert("RGB"), int)
    height, width, _ = pixels.shape
    rows, columns = np.nonzero(
        np.abs(pixels[: int(0.8 * height)] - ImageColor.getrgb(colour)).max(axis=2) < 3
    )
    return columns.mean() / width, rows.mean() / height


@pytest.mark.parametrize("most_shapes", [10, 0], ids=["shapes", "pixels"])
@pytest.mark.parametrize("shape", [shapely.linestrings, shapely.multipoints, shapely.polygons])
def test_each_place_has_its_own_colour_with_north_up(tmp_path, monkeypatch, most_shapes, shape):
    monkeypatch.setattr(layout, "_MOST_SHAPES", most_shapes)
    ring = np.array([[0, 0], [900, 0], [900, 900], [0, 0]])
    shapes = [shape(ring), None, shape(ring + 9_000), shape(np.add(ring, (9_000, -3_000)))]
    scored = layer(tmp_path / "map.gpkg", shapes, prediction=[0.0, 0.5, 1.0, 0.5])
    save_map(scored, tmp_path / "map.png")
    across, down = centre_of(tmp_path / "map.png", BLUES[0])
    assert across < 0.5 < down
    across, down = centre_of(tmp_path / "map.png", BLUES[-1])
    assert down < 0.5 < across


@pytest.mark.parametrize("most_shapes", [10, 0], ids=["shapes", "pixels"])
def test_an_exported_map_names_its_scenario_and_marks_extrapolation(
    tmp_path, monkeypatch, most_shapes
):
    monkeypatch.setattr(layout, "_MOST_SHAPES", most_shapes)
    lines = shapely.linestrings([[(0, 0), (900, 0)], [(9_000, 9_000), (9_900, 9_000)]])
    plain = layer(tmp_path / "plain.gpkg", lines, prediction=[0.2, 0.9], outside=["", "depth"])
    record = {"scenario": "<b>$depth$ -20%", "set": {"method": "net"}}
    write_table(
        Target(scored := tmp_path / "map.gpkg", record=FileRecord.of(record)),
        read_table(plain).to_batches(),
    )
    for ending in ("png", "svg"):
        save_map(scored, tmp_path / f"map.{ending}")
    across, down = centre_of(tmp_path / "map.png", HALO)
    assert down < 0.2 and across > 0.8
    text = " ".join(ElementTree.parse(tmp_path / "map.svg").getroot().itertext())
    assert "Scenario: <b>$depth$ -20%. With method set to net." in text
    assert "Outside the training range" in text


def test_extrapolation_is_marked_amid_a_full_grid(tmp_path):
    x, y = np.indices((20, 20)).reshape(2, -1)
    outside = np.where((x == 15) & (y == 15), "depth", "")
    cells = pa.table({"x": x, "y": y, "prediction": x / 20, "outside": outside})
    save_map(write(tmp_path / "map.csv", cells), tmp_path / "map.png", xy="x,y")
    across, down = centre_of(tmp_path / "map.png", HALO)
    assert down < 0.3 and across > 0.7


def test_a_pixel_of_gains_and_losses_takes_the_commonest_and_not_their_mean(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_MOST_SHAPES", 0)
    monkeypatch.setattr(layout, "_PIXELS", 2)
    columns = {"prediction": [0.1] * 3, "baseline": [0.9] * 3, "presence": [0] * 3}
    lines = [shapely.LineString([(0, 0), (10, 0)])] * 3
    laid = lay_out(Scored.of(layer(tmp_path / "a.gpkg", lines, change=[-1, 0, -1], **columns)))
    assert [laid.legends["change"].labels[int(x)] for x in laid.values["change"][0]] == ["Lost"] * 2


def test_a_pixel_is_the_mean_of_its_lines_and_parts_are_not_joined(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_MOST_SHAPES", 0)
    monkeypatch.setattr(layout, "_PIXELS", 10)
    monkeypatch.setattr(layout, "_STEPS_AT_ONCE", 7)
    lines = [
        shapely.LineString([(0, 0), (100, 0)]),
        shapely.LineString([(0, 1), (100, 1)]),
        shapely.MultiLineString([[(0, 30), (15, 30)], [(85, 30), (100, 30)]]),
    ]
    scored = layer(
        tmp_path / "map.parquet", lines, prediction=[0.2, 0.6, 1.0], outside=["", "a", ""]
    )
    laid = lay_out(Scored.of(scored))
    gap = [np.nan]
    np.testing.assert_allclose(
        laid.values["prediction"], [[0.4] * 10, gap * 10, [1, 1, *gap * 6, 1, 1]]
    )
    assert laid.counts == {"all": 3, "prediction": 1, "outside": 1} and laid.averaged


def test_a_raster_and_the_table_of_its_cells_give_back_the_grid(tmp_path):
    cells = np.random.default_rng(0).random((12, 20))
    cells[3:5, 2:9] = np.nan
    transform = rasterio.Affine(100, 0, 5_000, 0, -50, 9_000)
    with rasterio.open(
        tmp_path / "map.tif", "w", "GTiff", 20, 12, 1, "EPSG:2193", transform, "float64"
    ) as grid:
        grid.write(cells, 1)
        grid.descriptions = ("prediction",)
    rows, columns = np.nonzero(~np.isnan(cells))
    x, y = rasterio.transform.xy(transform, rows, columns)
    table = write(
        tmp_path / "map.csv", pa.table({"x": x, "y": y, "prediction": cells[rows, columns]})
    )
    for scored in (Scored.of(tmp_path / "map.tif"), Scored.of(table, xy="X,Y")):
        laid = lay_out(scored)
        np.testing.assert_array_equal(laid.values["prediction"], cells[::-1])
        assert [*laid.extent.low, *laid.extent.high] == [5_000, 8_400, 7_000, 9_000]
        assert laid.extent.noun == "cells" and not laid.averaged


@pytest.mark.parametrize(
    ("crs", "places", "across", "metres"),
    [
        ("EPSG:2193", [(0, 0), (900, 500)], 900, 1),
        ("EPSG:2263", [(0, 0), (900, 500)], 900, 1200 / 3937),
        ("EPSG:3857", [(0, 0), (900, 500)], 900, None),
        ("EPSG:4326", [(178, -61), (-177, -59)], 5, 55_597),
        ("EPSG:4326", [(-5, 20), (10, 60)], 15, None),
    ],
)
def test_the_scale_follows_the_coordinate_system(tmp_path, crs, places, across, metres):
    scored = layer(tmp_path / "map.gpkg", shapely.points(places), crs, prediction=[0.1, 0.2])
    extent = lay_out(Scored.of(scored)).extent
    assert extent.high[0] - extent.low[0] == across
    assert extent.units.metres == (metres and pytest.approx(metres, rel=1e-4))


def test_one_point_is_a_map_and_no_position_is_refused(tmp_path):
    save_map(
        layer(tmp_path / "one.gpkg", [shapely.Point(1, 1)], prediction=[0.0]), tmp_path / "a.pdf"
    )
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InvalidInput, match="nothing to map"):
        save_map(layer(tmp_path / "none.gpkg", [None], prediction=[0.5]), tmp_path / "b.png")
    with pytest.raises(InvalidInput, match="xy="):
        save_map(write(tmp_path / "t.csv", pa.table({"prediction": [0.5]})), tmp_path / "b.png")
    with pytest.raises(InvalidInput, match="png, svg, pdf"):
        save_map(tmp_path / "one.gpkg", tmp_path / "one.gpkg")


def test_the_three_maps_show_the_files_own_numbers(client, folder):
    version, path = client.get("fish"), folder / "map.gpkg"
    scored = Scored.of(path, version)
    values, outside = lay_out(scored).values, column(path, "outside").astype(bool)
    assert np.array_equal(values["interval"], column(path, "upper") - column(path, "lower"))
    assert np.array_equal(values["outside"], outside) and outside.any()
    *_, last = map_charts(version.summary, scored)
    assert f"{outside.sum()} of the 2,957 segments" in last.caption
    assert Image.open(io.BytesIO(last.render("png", 50))).width == 360


def test_only_the_versions_own_scores_are_mapped(elver, client, folder, tmp_path):
    for name in ("first", "second"):
        elver(
            "train",
            name,
            folder / "surveys.csv",
            "--response present --predictors slope --keep-weak",
            QUICK,
        )
        elver(
            "train",
            name,
            folder / "surveys.csv",
            "--response present --predictors substrate --keep-weak",
            QUICK,
            f"--seed {len(name)}",
        )
    with pytest.raises(InvalidInput, match="scored with fish:1"):
        Scored.of(folder / "map.gpkg", client.get("first"))
    # The network's own column takes the usual name, and a shapefile then cuts the one it is given.
    rivers = network().append_column("second_prediction", network()["flow"])
    source, scored = write(tmp_path / "rivers.gpkg", rivers), tmp_path / "map.shp"
    elver("score first:1,first:2,second:2", source, "-o", scored)
    for ref in ("first:2", "second:2"):
        mapped = lay_out(Scored.of(scored, client.get(ref))).values["prediction"]
        np.testing.assert_allclose(mapped, client.predict(ref, network()).values)
