import numpy as np
import pyarrow as pa
import pytest
import rasterio
from rasterio.transform import Affine

from elver.gis.formats import rasters
from elver.gis.tables import read_record
from elver.simulation.river import SUBSTRATES

from .running import PREDICTORS, QUICK, column, network, write

SHAPE = 50, 70
CLASSES = "--classes substrate=" + ",".join(f"{i}:{name}" for i, name in enumerate(SUBSTRATES))
PLACE = {"crs": "EPSG:2193", "transform": Affine(100, 0, 1_700_000, 0, -100, 5_800_000)}


def grids():
    """The segments fill the first cells, and leave the last rows with no data."""
    codes = {name: code for code, name in enumerate(SUBSTRATES)}
    columns = network().select(PREDICTORS).to_pydict()
    columns["substrate"] = [codes.get(name, -9999) for name in columns["substrate"]]
    blank = [-9999] * (SHAPE[0] * SHAPE[1] - len(network()))
    return {name: np.reshape(values + blank, SHAPE) for name, values in columns.items()}


def save(path, bands, dtype="float32", **profile):
    size = {"height": SHAPE[0], "width": SHAPE[1], "count": len(bands)}
    with rasterio.open(path, "w", **size, dtype=dtype, nodata=-9999, **PLACE | profile) as file:
        file.write(np.array(list(bands.values())).astype(dtype))
        file.descriptions = tuple(bands)
    return path


def stack(folder):
    return save(folder / "grids.tif", grids())


def tiles(folder):
    return save(folder / "grids.tif", grids(), tiled=True, blockxsize=16, blockysize=16)


def separate(folder):
    (folder / "grids").mkdir()
    for name, values in grids().items():
        if name == "temperature":
            path = save(folder / "grids/Temperature.tif", {"": tenths(values)}, "int16")
            with rasterio.open(path, "r+") as file:
                file.scales = (0.1,)
        else:
            save(folder / f"grids/{name}.{'asc' if name == 'slope' else 'tif'}", {"": values})
    return folder / "grids"


def tenths(values):
    return np.where(values == -9999, values, np.round(values * 10))


@pytest.mark.parametrize("make", [stack, tiles, separate])
def test_cells_equal_the_same_rows_of_a_table(trained, files, tmp_path, monkeypatch, make):
    monkeypatch.setattr(rasters, "_TILE", 16)
    table, output = tmp_path / "table.parquet", tmp_path / "map.tif"
    trained("score fish", files / "network.parquet", "-o", table, "--mess")
    trained("score fish", make(tmp_path), "-o", output, "--mess", CLASSES)
    with rasterio.open(output) as scored:
        assert scored.descriptions == ("prediction", "outside", "missing", "mess")
        assert (scored.crs, scored.transform) == tuple(PLACE.values())
        assert read_record(output)["models"][0]["version"] == 1
        cells = scored.read().reshape(4, -1)
    outside = [len(names.split(";")) if names else 0 for names in column(table, "outside")]
    expected = [
        column(table, "prediction"),
        outside,
        column(table, "missing"),
        column(table, "mess"),
    ]
    np.testing.assert_array_equal(cells[:, : len(network())], expected)
    assert np.isnan(cells[:, len(network()) :]).all()


def test_numbered_classes_need_no_names(elver, tmp_path):
    table = pa.table({name: values.ravel()[:900] for name, values in grids().items()})
    data = write(tmp_path / "cells.csv", table.append_column("y", [table[4].to_numpy() % 2 == 1]))
    elver("train fish", data, "--response y --categorical substrate", QUICK)
    elver("score fish", stack(tmp_path), "-o", tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as scored:
        cells = scored.read(1).ravel()[:900]
    assert (cells == elver.predictions("fish", data, tmp_path / "out.csv")).all()


def test_doubtful_rasters_are_refused(trained, tmp_path):
    folder, output = separate(tmp_path), tmp_path / "map.tif"
    assert "--classes substrate=" in trained.refusal("score fish", folder, "-o", output)
    assert ".tif" in trained.refusal("score fish", folder, "-o", tmp_path / "map.csv", CLASSES)
    assert "input" in trained.refusal("score fish", folder, "-o", folder / "forest.tif", CLASSES)
    moved = Affine(100, 0, 1_700_050, 0, -100, 5_800_000)
    save(folder / "forest.tif", {"": grids()["forest"]}, transform=moved)
    assert "forest.tif differs" in trained.refusal("score fish", folder, "-o", output, CLASSES)
    assert not output.exists()


def test_a_missing_extra_is_named(trained, files, tmp_path):
    arguments = (
        "score fish",
        files / "network.parquet",
        "-o",
        tmp_path / "map",
        "--dask inproc://none",
    )
    absent = "import sys; sys.modules['distributed'] = None"
    result = trained.process(*arguments, prelude=absent, status=1)
    assert 'pip install ".[dask]"' in result.stderr and "Traceback" not in result.stderr


def test_eel_grids_equal_their_river_cells(elver, shared, tmp_path):
    folder, method = shared / "data/anguilla", "--set Method=electric"
    fit = "--response Angaus --trees 1000 --learning-rate 0.005 --tree-complexity 5 --folds 0"
    elver("train eel", folder / "train.csv", fit)
    elver("score eel", folder / "grids.tif", "-o", tmp_path / "map.tif", method)
    table = elver.predictions("eel", folder / "river_cells.csv", tmp_path / "map.csv", method)
    with rasterio.open(tmp_path / "map.tif") as scored:
        cells = scored.read(1).ravel()
    assert np.isfinite(cells).sum() == len(table) == 8058
    assert (cells[column(tmp_path / "map.csv", "cell") - 1] == table).all()


def predicted(path):
    with rasterio.open(path) as scored:
        return scored.read(1)


@pytest.mark.parametrize("blank", [-9999, -32768, -3.4e38])
def test_cells_with_an_untagged_code_for_missing_are_no_data(trained, tmp_path, blank):
    trained("score fish", stack(tmp_path), "-o", tmp_path / "tagged.tif", CLASSES)
    bands = {name: np.where(values == -9999, blank, values) for name, values in grids().items()}
    with rasterio.open(save(tmp_path / "untagged.tif", bands), "r+") as file:
        file.nodata = None
    trained("score fish", tmp_path / "untagged.tif", "-o", tmp_path / "map.tif", CLASSES)
    np.testing.assert_array_equal(*(predicted(tmp_path / f"{n}.tif") for n in ("map", "tagged")))


def test_a_grd_file_joins_a_geotiff_whose_axes_are_the_other_way(trained, tmp_path):
    (folder := tmp_path / "grids").mkdir()
    degrees = {"crs": "EPSG:4326", "transform": Affine(0.01, 0, 170, 0, -0.01, -38)}
    for name, values in grids().items():
        own = {"driver": "RRASTER", "crs": "OGC:CRS84"} if name == "slope" else {}
        save(folder / f"{name}.{'grd' if own else 'tif'}", {"": values}, **degrees | own)
    trained("score fish", folder, "-o", tmp_path / "map.tif", CLASSES)
    trained("score fish", stack(tmp_path), "-o", tmp_path / "plain.tif", CLASSES)
    np.testing.assert_array_equal(*(predicted(tmp_path / f"{n}.tif") for n in ("map", "plain")))


CATEGORIES = "".join(f"<Category>{name}</Category>" for name in SUBSTRATES)
FIELDS = "".join(
    f'<FieldDefn index="{at}"><Name>{name}</Name><Type>{kind}</Type><Usage>0</Usage></FieldDefn>'
    for at, (name, kind) in enumerate([("value", 0), ("bed", 2)])
)
ROWS = "".join(
    f'<Row index="{i}"><F>{i}</F><F>{name}</F></Row>' for i, name in enumerate(SUBSTRATES)
)


@pytest.mark.parametrize(
    "notes",
    [
        f"<CategoryNames>{CATEGORIES}</CategoryNames>",
        f"<GDALRasterAttributeTable>{FIELDS}{ROWS}</GDALRasterAttributeTable>",
    ],
    ids=["categories", "attribute table"],
)
def test_class_names_saved_beside_a_grid_are_read(trained, tmp_path, notes):
    table = pa.table({name: values.ravel()[:900] for name, values in grids().items()})
    data = write(tmp_path / "cells.csv", table.append_column("y", [table[4].to_numpy() % 2 == 1]))
    trained("train by_code", data, "--response y --categorical substrate", QUICK)
    folder, output = separate(tmp_path), tmp_path / "map.tif"
    expected = {}
    for model, flags in (("fish", CLASSES), ("by_code", "")):
        trained("score", model, folder, "-o", output, flags)
        expected[model] = predicted(output)
    band = f'<PAMDataset><PAMRasterBand band="1">{notes}</PAMRasterBand></PAMDataset>'
    (folder / "substrate.tif.aux.xml").write_text(band)
    for model, cells in expected.items():
        trained("score", model, folder, "-o", output)
        np.testing.assert_array_equal(predicted(output), cells)
