"""Where a table has coordinates, neighbouring sites are held out together."""

import numpy as np
import pytest

from elver.engine.data.table import take
from elver.engine.errors import InvalidInput
from elver.engine.settings import Settings
from elver.engine.training.blocks import spatial_blocks
from elver.engine.training.copies import fold_with_copies
from elver.engine.training.preparation import prepare

from .tables import fit, text

SEEDS = range(8)
QUICK = {"trees": 100, "learning_rate": 0.05, "tree_complexity": 3}


def clustered(seed, effect, places=30, visits=15, spread=0.005):
    """Each place has its own climate, and its own luck. `effect` is that of temperature."""
    random, place = np.random.default_rng(seed), np.repeat(np.arange(places), visits)

    def varying(of_place, within):
        return of_place[place] + random.normal(0, within, len(place))

    temp, rain, elev, luck = random.normal(size=(4, places))
    link = (effect * temp + (0.5 if effect else 2.5) * luck)[place]
    return {
        "lon": varying(random.uniform(170, 174, places), spread),
        "lat": varying(random.uniform(-45, -41, places), spread),
        "temp": varying(temp, 0.05),
        "rain": varying(rain, 0.05),
        "elev": varying(elev, 0.05),
        "y": (random.random(len(place)) < 1 / (1 + np.exp(-link))).astype(float),
    }


def fold_of_row(table, **settings):
    prepared = prepare(table, Settings.read({"response": "y", **settings}))
    return fold_with_copies(prepared)[1].of_site


DESIGNS = {"clusters": {}, "revisits": {"places": 90, "visits": 5, "spread": 0}}


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_noise_on_clustered_sites_has_no_skill(design):
    tables = [clustered(seed, 0, **design) for seed in SEEDS]
    summaries = [fit(table, **QUICK, keep_weak=True).summary for table in tables]
    assert sum(summary.is_weak for summary in summaries) >= len(SEEDS) - 1
    assert np.mean([summary.cv.auc for summary in summaries]) < 0.6
    assert np.mean([fit(table, **QUICK, xy="none").summary.cv.auc for table in tables]) > 0.65


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_a_real_species_on_clustered_sites_is_stored(design):
    for seed in SEEDS:
        summary = fit(clustered(seed, 2, **design), **QUICK).summary
        assert summary.cv.grouped_by == "spatial block"
        assert summary.predictors == ["temp", "rain", "elev"]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_cluster_is_divided(seed):
    folds = fold_of_row(clustered(seed, 0)).reshape(30, 15)
    assert (folds == folds[:, :1]).all()
    assert len(np.unique(folds)) >= 5


def test_naming_the_predictors_or_an_id_keeps_the_blocks():
    table = clustered(0, 1)
    blocks = fold_of_row(table)
    np.testing.assert_array_equal(fold_of_row(table, predictors="temp,rain"), blocks)
    sites = table | {"site": np.arange(450.0)}
    np.testing.assert_array_equal(fold_of_row(sites, id="site"), blocks)


def test_coordinates_of_any_name_can_be_stated():
    table = clustered(0, 1)
    renamed = {{"lon": "across", "lat": "up"}.get(name, name): x for name, x in table.items()}
    np.testing.assert_array_equal(fold_of_row(renamed, xy="across,up"), fold_of_row(table))
    with pytest.raises(InvalidInput, match="two columns"):
        fit(renamed, xy="across")


def test_a_blank_or_stray_coordinate_leaves_the_others_in_their_clusters():
    table = clustered(1, 0)
    table["lon"][:2], table["lat"][:2] = (np.nan, 0), (np.nan, 0)
    folds = fold_of_row(table).reshape(30, 15)[1:]
    assert (folds == folds[:, :1]).all()


def test_sites_in_one_spot_still_get_folds():
    table = clustered(0, 2) | {"lon": np.full(450, 172.0), "lat": np.full(450, -43.0)}
    assert fit(table, **QUICK).summary.cv.grouped_by is None


def test_blocks_do_not_depend_on_the_order_of_rows_or_the_date_line():
    table = clustered(2, 0)
    xy = np.column_stack([table["lon"], table["lat"]])
    blocks, order = spatial_blocks(xy)[0], np.random.default_rng(0).permutation(450)
    np.testing.assert_array_equal(spatial_blocks(xy[order])[0], blocks[order])
    xy[:, 0] = (xy[:, 0] + 8 + 180) % 360 - 180
    np.testing.assert_array_equal(spatial_blocks(xy)[0], blocks)
    assert len(np.unique(fold_of_row(take(table, order)))) >= 5


@pytest.mark.parametrize(
    "pair",
    [
        ("lon", "lat"),
        ("Longitude", "Latitude"),
        ("decimalLongitude", "decimalLatitude"),
        ("easting", "northing"),
        ("X", "Y"),
        ("POINT_X", "POINT_Y"),
        ("nztm_e", "nztm_n"),
        ("long_dd", "lat_dd"),
        ("utm_east", "utm_north"),
        ("site_x", "site_y"),
        ("x_l93", "y_l93"),
        ("UTM_E_Z10", "UTM_N_Z10"),
        ("E", "N"),
        ("Longitude (°E)", "Latitude (°N)"),
        ("LongitudeMeasure", "LatitudeMeasure"),
        ("Long", "Latitude"),
        ("Rechtswert", "Hochwert"),
        ("coords.x1", "coords.x2"),
    ],
)
def test_pairs_of_coordinates_are_recognised(pair):
    table = clustered(0, 2)
    table |= {pair[1]: table.pop("lat") * 1e5, pair[0]: table.pop("lon") * 1e5}
    table["present"] = table.pop("y")
    prepared = prepare(table, Settings(response="present"))
    assert prepared.settings.xy == pair
    assert prepared.settings.predictors == ("temp", "rain", "elev")


@pytest.mark.parametrize("pair", [("temp_x", "temp_y"), ("slope_e", "slope_n"), ("x1", "x2")])
def test_other_pairs_of_columns_are_predictors(pair):
    table = clustered(0, 2)
    table |= {pair[0]: table.pop("lon"), pair[1]: table.pop("lat")}
    assert set(pair) <= set(prepare(table, Settings(response="y")).settings.predictors)


def test_coordinates_are_read_as_they_were_written_down():
    table = clustered(0, 1)
    minutes = [f"{-value // 1:.0f}°{-value % 1 * 60:.4f}'S" for value in table["lat"]]
    blank = np.full(450, np.nan)
    written = {"easting": blank, "northing": blank} | table | {"lat": text(minutes)}
    np.testing.assert_array_equal(fold_of_row(written), fold_of_row(table))


def test_noise_on_a_few_large_clusters_seldom_passes():
    tables = (clustered(seed, 0, places=10, visits=40) for seed in range(40))
    quick = {"trees": 30, "learning_rate": 0.1, "keep_weak": True}
    assert sum(not fit(table, **quick).summary.is_weak for table in tables) <= 4


def test_a_real_species_on_a_few_large_clusters_is_ranked_between_them():
    tables = (clustered(seed, 2, places=10, visits=40) for seed in SEEDS)
    assert np.mean([fit(table, **QUICK, keep_weak=True).summary.cv.auc for table in tables]) > 0.68
