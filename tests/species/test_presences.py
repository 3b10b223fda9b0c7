import zipfile

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely

from elver import workflows
from elver.engine.errors import InvalidInput
from elver.engine.training.blocks import coarsest_usable, spatial_blocks
from elver.gis.geometry import shapes_of
from elver.simulation.river import CRS
from elver.surveys.species.presences import network as on_network

from ..cli.running import network, write
from .records import QUICK, frame_of, read, saved

WEIGHT = "background_weight"
SIGHTED = {"species": "taxon", "presence_only": True}


def tables(seed=0):
    """Records and background as the NCEAS benchmark has them."""
    random = np.random.default_rng(seed)
    x, y = random.uniform(0, 100, (2, 900)).round(2)
    sites = pd.DataFrame({"x": x, "y": y, "warmth": x / 10, "rain": random.normal(size=900)})
    liked = {"ant": sites.warmth > 7, "bee": sites.rain > 0.6, "fern": sites.warmth < 3}
    records = pd.concat(
        sites[:300][where[:300]].assign(taxon=name) for name, where in liked.items()
    )
    records = records.assign(occ=1, kind=np.where(records.taxon == "fern", "plant", "insect"))
    background = sites[300:].assign(taxon="pseudo", occ=0, kind=None)
    records["siteid"], background["siteid"] = range(len(records)), range(9000, 9600)
    return records.reset_index(drop=True), background


def test_only_habitat_is_kept_and_repeats_are_thinned():
    records, background = tables()
    once = frame_of(read(records, background=background, **SIGHTED), "ant")
    assert list(once) == ["warmth", "rain", "y", WEIGHT, "spatial_block"]
    assert once.y.sum() == (records.taxon == "ant").sum()
    repeated = pd.concat([records, records[:40]]).sample(frac=1, random_state=0)
    twice = frame_of(read(repeated, background=background, **SIGHTED), "ant")
    pd.testing.assert_frame_equal(once, twice)


@pytest.mark.parametrize(
    ("group", "peers"),
    [(None, ["ant", "bee", "fern"]), ("kind", ["ant", "bee"]), ("taxon", ["ant"])],
)
def test_the_places_of_a_species_group_join_the_background(group, peers):
    records, background = tables()
    table = frame_of(read(records, background=background, species_group=group, **SIGHTED), "ant")
    assert set(table.rain[:-600]) == set(records.rain[records.taxon.isin(peers)])
    assert list(table.rain[-600:]) == list(background.rain)


def test_blocks_are_squares_that_shrink_until_a_local_species_can_be_held_out():
    xy = np.random.default_rng(0).uniform(0, 600, (5_000, 2))
    grids = spatial_blocks(xy)
    spread, local = np.arange(100), np.flatnonzero((xy < 90).all(axis=1))
    for present, side in ((spread, 100), (local, 25)):
        blocks = coarsest_usable(grids, present, 10)
        assert len(set(blocks[present])) >= 10
        assert max(np.ptp(xy[blocks == own], axis=0).max() for own in set(blocks)) < side
        assert len(set(blocks)) == pytest.approx((600 / side) ** 2, rel=0.01)


@pytest.fixture(scope="module")
def rivers(tmp_path_factory):
    return write(tmp_path_factory.mktemp("rivers") / "rivers.gpkg", network())


def gbif(rows, **columns):
    """A record in the middle of each of these rows of the network."""
    middles = shapely.line_interpolate_point(
        shapes_of(network()["geom"].take(list(rows)).combine_chunks()), 0.5, normalized=True
    )
    lon, lat = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(
        *shapely.get_coordinates(middles).T
    )
    usual = {"gbifID": range(len(rows)), "species": "Anguilla australis", "elevation": 5}
    usual |= {"occurrenceStatus": "PRESENT", "decimalLatitude": lat, "decimalLongitude": lon}
    usual |= {"coordinateUncertaintyInMeters": None, "basisOfRecord": "HUMAN_OBSERVATION"}
    return pd.DataFrame(usual | columns)


def test_a_gbif_download_is_read_as_it_comes(rivers, tmp_path, caplog):
    records = pd.concat(
        [
            gbif([*range(20), 3, 3]),
            gbif([20], coordinateUncertaintyInMeters=30),
            gbif([30], occurrenceStatus="ABSENT"),
            gbif([31], coordinateUncertaintyInMeters=5000),
            gbif([32], basisOfRecord="FOSSIL_SPECIMEN"),
            gbif([33], decimalLatitude=None),
        ]
    )
    with zipfile.ZipFile(tmp_path / "0012.zip", "w") as archive:
        archive.writestr("0012.csv", records.to_csv(sep="\t", index=False))
    table = frame_of(read(tmp_path / "0012.zip", network=rivers, presence_only=True), "")
    assert list(table.flow[table.y == 1]) == network()["flow"][:21].to_pylist()
    assert "elevation" not in table
    assert "have no coordinates. Left out: rows 27." in caplog.text
    wider = frame_of(read(records, network=rivers, presence_only=True, within=6000), "")
    assert wider.y.sum() == 22


def test_several_species_are_not_modelled_as_one(rivers):
    with pytest.raises(InvalidInput, match=r"are of 2 species.*species='species'"):
        read(gbif([1, 2], species=["a", "b"]), network=rivers, presence_only=True)


@pytest.mark.parametrize("points", [10_000, 2_000])
def test_a_network_s_background_is_in_proportion_to_length(points, rivers, monkeypatch):
    monkeypatch.setattr(on_network, "RANDOM_POINTS", points)
    records = pd.DataFrame({"segment": network()["segment"][:30].to_numpy()})
    flags = {"id": "segment", "topology": "segment,downstream", "predictors": "length_km"}
    table = frame_of(read(records, network=rivers, presence_only=True, **flags), "")
    background, km = table[table.y == 0], network()["length_km"].to_numpy()
    assert len(background) <= points
    by_length = np.average(km, weights=km)
    assert by_length > 1.2 * km.mean()
    drawn = np.average(background.length_km, weights=background[WEIGHT])
    assert drawn == pytest.approx(by_length, rel=0.04)
    assert table.subcatchment[table.y == 1].nunique() >= 10


def test_a_background_of_points_is_put_on_the_network(rivers):
    community = read(
        gbif(range(9)), network=rivers, background=gbif([50, 60, 60]), presence_only=True
    )
    background = frame_of(community, "").query("y == 0")
    assert list(background.flow) == network()["flow"].take([50, 60]).to_pylist()
    assert list(background[WEIGHT] / background[WEIGHT].min()) == [1, 2]


@pytest.fixture
def grids(tmp_path):
    """One-degree cells from 0 to 60 north, whose values are their own row and column."""
    (folder := tmp_path / "grids").mkdir()
    transform = rasterio.Affine(1, 0, 100, 0, -1, 60)
    for name, values in zip(("down", "across"), np.mgrid[:60, :20].astype("float32"), strict=True):
        values[:, 15:] = -9999
        with rasterio.open(
            folder / f"{name}.tif",
            "w",
            "GTiff",
            20,
            60,
            1,
            "EPSG:4326",
            transform,
            "float32",
            -9999,
        ) as grid:
            grid.write(values, 1)
    return folder


def test_grids_give_a_record_its_cell_and_background_by_area(grids, caplog):
    records = pd.DataFrame({"lon": [100.2, 100.7, 103.5, 117, 50], "lat": [59.5, 59.1, 0.5, 5, 5]})
    table = frame_of(read(records, background=grids, presence_only=True), "")
    assert table.query("y == 1")[["down", "across"]].to_numpy().tolist() == [[0, 0], [59, 3]]
    assert "Left out: rows 4, 5." in caplog.text
    background = table.query("y == 0")
    assert len(background) == 60 * 15
    areas = background.groupby("down")[WEIGHT].first()
    assert areas[0] / areas[59] == pytest.approx(np.cos(np.radians(59.5)), rel=1e-3)
    with pytest.raises(InvalidInput, match=r"swapped\. Give xy='lon,lat'"):
        read(records, background=grids, presence_only=True, xy="lat,lon", crs="EPSG:4326")


def test_a_model_of_presences_is_trained_evaluated_and_retrained(elver, client, tmp_path):
    records, background = tables()
    given = (
        saved(records, tmp_path / "po.csv"),
        "--background",
        saved(background, tmp_path / "bg.csv"),
    )
    printed = elver("train bugs", *given, "--species taxon --presence-only", QUICK).stdout
    assert "relative suitability" in printed
    version = client.get("bugs-ant")
    assert version.summary.presence_only
    assert (version.summary.predictors, version.summary.cv.grouped_by) == (
        ["warmth", "rain"],
        "spatial_block",
    )
    shown = elver("show bugs-ant").stdout
    assert "600 rows of bg.csv" in " ".join(shown.split())
    assert "absence" not in shown

    surveyed = background.assign(ant=(background.warmth > 7) * 1)
    assert workflows.evaluate("bugs-ant", surveyed, client=client).auc > 0.95
    assert [own["presences"] for own in elver.json("evaluate bugs-*", *given)] == list(
        records.groupby("taxon").size()
    )
    assert "Give --background FILE" in elver.refusal("retrain bugs-*", given[0])
    elver("retrain bugs-*", *given, "--promote champion")
    again = client.get("bugs-ant@champion")
    assert (again.version, again.summary.cv) == (2, version.summary.cv)


def test_a_lone_species_is_one_model_of_the_kind_auto(client):
    records, background = tables()
    ants = records.query("taxon == 'ant'")
    flags = {"background": background, "presence_only": True, "folds": 3}
    version = workflows.train("ant", ants, client=client, **flags)
    assert (version.name, version.summary.kind) == ("ant", "auto")
    assert version.provenance["background"]["recorded_share"] == 0
    again = workflows.retrain("ant", ants, background=background, client=client)
    assert again.summary.cv == version.summary.cv


def test_presences_need_a_background(elver, tmp_path):
    records = saved(tables()[0], tmp_path / "po.csv")
    refusal = elver.refusal("train bugs", records, "--species taxon --presence-only")
    assert "Give --network FILE, or --background FILE" in refusal


def test_the_bulkley_goes_from_lines_and_presences_to_maps(shared, elver, tmp_path):
    folder, rivers = shared / "data/bulkley", tmp_path / "rivers.gpkg"
    elver("network", folder / "streams.gpkg", "-o", rivers)
    flags = "--species species_code --presence-only --keep-weak --only RB,CO,LNC"
    trained = elver.json("train bc", folder / "fish_obs.gpkg", "--network", rivers, flags, QUICK)
    coho, dace, trout = trained
    assert dace["reason"] == "TOO_RARE"
    assert trout["cv"]["grouped_by"] == coho["cv"]["grouped_by"] == "subcatchment"
    assert trout["cv"]["auc"] > 0.7
    scored = workflows.score("bc-*", rivers, registry=elver.registry)
    assert "bc-RB_prediction" in scored.column_names
    assert "richness" not in scored.column_names
    workflows.report("bc-*", tmp_path / "bc.html", map=scored, registry=elver.registry)
    page = (tmp_path / "bc.html").read_text()
    assert "figure-maps-1" in page
    assert "relative suitability" in page
    assert "probabilit" not in page.lower()
