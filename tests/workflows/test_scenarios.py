"""Scenarios, against networks that are built again from the changed inputs."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_array_equal

from elver import workflows
from elver.client import connect
from elver.engine.errors import InvalidInput
from elver.gis import source
from elver.gis.tables import read_record, read_table

from ..river import twins

DERIVE = {
    "warmth": "upstream_mean:temp",
    "warmest": "downstream_max:warmth",
    "all_flow": "upstream_sum:flow",
}
# Flow counts only through what is derived from it.
PREDICTORS = ["temp", "rock", *DERIVE, "barriers_below", "passability_below"]


def raw(seed, size=70):
    random, river = np.random.default_rng(seed), twins.random_river(seed, size)
    count = len(river)
    columns = {"id": 100 + np.arange(count), "top": river.tops, "foot": river.feet}
    columns |= {"temp": random.normal(14, 3, count), "flow": random.gamma(2, size=count)}
    columns |= {"area": random.gamma(2, size=count), "zone": random.integers(3, size=count)}
    columns["rock"] = random.choice(["hard", "soft", "lime"], count)
    columns["temp"][random.random(count) < 0.05] = np.nan
    columns["flow"][random.random(count) < 0.05] = -9999
    lines = gpd.GeoDataFrame(columns, geometry=river.lines(random), crs=3857)
    dams = {"id": random.choice(lines.id, size // 8), "open": random.uniform(0, 0.9, size // 8)}
    return lines, pd.DataFrame(dams | {"name": [f"Dam {n}" for n in range(size // 8)]})


def build(lines, dams, output=None, derive=DERIVE, **flags):
    flags |= {"id": "id", "topology": "top,foot", "area": "area", "derive": derive}
    barriers = {"barriers": dams, "barrier_id": "name", "passability": "open"}
    return workflows.network(lines, output, **flags, **barriers)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """With `smooth`, whose prediction moves with any change of an input, and `trees`."""
    rivers, random = build(*raw(0, 400)), np.random.default_rng(0)
    link = (rivers.warmth - 14) + rivers.temp.fillna(14) / 5 + rivers.warmest / 9 - 5
    link += (rivers.rock == "lime") + rivers.passability_below + np.log1p(rivers.all_flow) / 3
    surveys = pd.DataFrame({"id": rivers.id, "eel": 1 * (link > random.logistic(size=len(link)))})
    with connect(f"sqlite:///{tmp_path_factory.mktemp('registry') / 'elver.db'}") as client:
        common = {"response": "eel", "network": rivers, "predictors": PREDICTORS, "folds": 3}
        workflows.train("smooth", surveys, kind="gam", client=client, **common)
        workflows.train("trees", surveys, trees=80, learning_rate=0.1, client=client, **common)
        yield client


def random_scenario(random, lines, dams):
    """Its flags, and the inputs as a user would change them by hand."""
    flags, then = {"set": {}, "shift": {}}, lines.copy()
    inside = np.ones(len(lines), bool)
    if random.random() < 0.5:
        flags["where"], inside = {"zone": "0,2"}, lines.zone != 1
    if random.random() < 0.5:
        future = lines[["id", "temp", "rock"]].sample(frac=0.8, random_state=random)
        future = future.assign(temp=future.temp + random.random(len(future)), rock="lime")
        listed = inside & lines.index.isin(future.index)
        then.loc[listed, ["temp", "rock"]] = future[["temp", "rock"]]
        flags["future"] = future
    for name in random.choice(["temp", "flow"], random.integers(1, 3), replace=False):
        has_value = inside & (then[name] != -9999)
        match random.integers(3):
            case 0:
                flags["set"][name], then.loc[inside, name] = 9.5, 9.5
            case 1:
                flags["shift"][name] = 1.5
                then.loc[has_value, name] += 1.5
            case 2:
                flags["shift"][name] = "-20%"
                then.loc[has_value, name] *= 0.8
    if random.random() < 0.3:
        flags["set"]["rock"], then.loc[inside, "rock"] = "soft", "soft"
    removed = dams.name[random.random(len(dams)) < random.choice([0, 0.4])][:-1]
    return flags | {"remove_barrier": list(removed)}, then, dams[~dams.name.isin(removed)]


@pytest.mark.parametrize("seed", range(1, 31))
def test_a_scenario_scores_as_the_network_rebuilt_from_changed_inputs(client, seed, monkeypatch):
    monkeypatch.setattr(source, "_BATCH_CELLS", 16 * 40)
    lines, dams = raw(seed)
    flags, *changed = random_scenario(np.random.default_rng(seed), lines, dams)
    rivers = build(lines, dams)

    def scored(data, **more):
        return workflows.score("smooth,trees", data, mess=True, client=client, **more)

    scenario, today, rebuilt = scored(rivers, **flags), scored(rivers), scored(build(*changed))
    pd.testing.assert_frame_equal(scenario[rivers.columns], rivers)
    for model in ("smooth", "trees"):
        for name in ("prediction", "outside", "missing", "presence", "mess"):
            assert_array_equal(scenario[f"{model}_{name}"], rebuilt[f"{model}_{name}"])
        assert_array_equal(scenario[f"{model}_baseline"], today[f"{model}_prediction"])
        for name, of in (("change", "presence"), ("difference", "prediction")):
            moved = rebuilt[f"{model}_{of}"] - today[f"{model}_{of}"]
            assert_array_equal(scenario[f"{model}_{name}"], moved)
    assert scenario.smooth_difference.any()


def predicted(client, data, **flags):
    return np.asarray(workflows.score("smooth", data, client=client, **flags)["prediction"])


@pytest.mark.parametrize("ending", ["gpkg", "parquet", "csv", "shp"])
def test_it_follows_the_river_in_every_format_and_says_so(client, tmp_path, ending):
    lines, dams = raw(1)
    rivers, output = tmp_path / f"rivers.{ending}", tmp_path / "out.parquet"
    build(lines, dams, rivers)
    flags = {"shift": {"TEMP": "2"}, "remove_barrier": "dam 1,Dam 2"}
    workflows.score("smooth", rivers, output, client=client, **flags)
    rebuilt = build(lines.assign(temp=lines.temp + 2), dams.drop([1, 2]))
    np.testing.assert_allclose(read_table(output)["prediction"], predicted(client, rebuilt), 1e-9)
    assert read_record(output)["scenario"] == (
        "temp +2; barriers dam 1 and Dam 2 removed, with barriers_below, passability_below, "
        "warmth and warmest derived again"
    )


def test_all_barriers_go_at_once(client):
    lines, dams = raw(2)
    rivers = build(lines, dams)
    open_river = rivers.assign(barriers_below=0, passability_below=1.0)
    assert_array_equal(
        predicted(client, rivers, remove_barrier="all"), predicted(client, open_river)
    )


def test_a_future_that_is_an_edited_copy_has_its_stale_columns_derived_again(client):
    rivers = build(*raw(3))
    future = rivers.assign(temp=rivers.temp + 2, warmest=0.0)
    future["id"] = future.id.astype(str)
    shifted = predicted(client, rivers, shift={"temp": 2})
    assert_array_equal(predicted(client, rivers, future=future[::-1]), shifted)


def test_a_derived_column_that_is_changed_by_name_is_not_changed_twice(client):
    rivers = build(*raw(3))
    both = predicted(client, rivers, shift={"temp": 2, "warmth": 2})
    by_hand = rivers.assign(**{name: rivers[name] + 2 for name in ("temp", "warmth", "warmest")})
    np.testing.assert_allclose(both, predicted(client, by_hand))


@pytest.mark.parametrize("name", ["temp.tif", "later/air.tif", "air_2080.tif"])
def test_future_grids_are_sampled_as_the_network_sampled_its_own(client, tmp_path, name):
    lines, dams = raw(4)
    lines, random = lines.drop(columns="temp"), np.random.default_rng(0)
    transform = rasterio.Affine(5000, 0, -100_000, 0, -5000, 100_000)
    (tmp_path / "later").mkdir()
    for path, mean in ((tmp_path / "air.tif", 14), (tmp_path / name, 16)):
        with rasterio.open(path, "w", "GTiff", 100, 30, 1, 3857, transform, "float32") as grid:
            grid.write(random.normal(mean, 2, (30, 100)), 1)
    today, then = (build(lines, dams, sample={"temp": tmp_path / x}) for x in ("air.tif", name))
    future = tmp_path / name.partition("/")[0]
    assert_array_equal(predicted(client, today, future=future), predicted(client, then))


def test_a_future_in_whole_degrees_keeps_todays_no_data_value(client, tmp_path):
    lines, dams = raw(4)
    lines, random = lines.drop(columns="temp"), np.random.default_rng(0)
    transform = rasterio.Affine(500, 0, -100_000, 0, -500, 100_000)
    degrees, is_blank = random.integers(10, 19, (300, 1000)), random.random((300, 1000)) < 0.1
    files = {"now": (0, 127), "later": (2, 127), "other": (2, 255)}
    for name, (warming, code) in files.items():
        path = tmp_path / f"{name}.tif"
        with rasterio.open(path, "w", "GTiff", 1000, 300, 1, 3857, transform, "uint8") as grid:
            grid.write(np.where(is_blank, code, degrees + warming), 1)
    today, then = (
        build(lines, dams, sample={"temp": f"{tmp_path}/{name}.tif:nodata=127"})
        for name in ("now", "later")
    )
    assert_array_equal(today.temp.isna(), then.temp.isna())
    for future in ("later.tif", "other.tif:nodata=255"):
        changed = predicted(client, today, future=f"{tmp_path}/{future}")
        assert_array_equal(changed, predicted(client, then))


def without_record(rivers):
    return pd.DataFrame(rivers.drop(columns="geometry").to_dict("list"))


@pytest.mark.parametrize(
    "edit, flags, cause",
    [
        (without_record, {"shift": {"temp": 1}}, "warmth .* would not follow"),
        (without_record, {"remove_barrier": "all"}, "barriers_below .* would not follow"),
        (lambda own: own[:40], {"shift": {"temp": 1}}, "cut or edited"),
        (lambda own: own.assign(temp=1.0), {"shift": {"temp": 1}}, "cut or edited"),
        (lambda own: own.assign(later=1.0), {"rename": {"later": "temp"}}, "future="),
        (None, {"remove_barrier": "Dam 99"}, "no barrier 'Dam 99'.*'Dam 0'"),
        (None, {"shift": {"zone": 1}}, "not 'zone'"),
        (None, {"shift": {"rock": "5%"}}, "holds classes"),
        (None, {"shift": {"flow": "-120%"}}, "more than 100%"),
        (None, {"shift": {"flow": "5%"}, "set": {"flow": 1}}, "changed twice"),
        (None, {"set": {"flow": "high"}}, "takes a number"),
        (None, {"where": {"zone": 1}}, "there is none"),
        (None, {"where": {"zone": 7}, "shift": {"temp": 1}}, "no row where zone is 7"),
        (None, {"future": pd.DataFrame({"id": [1], "temp": [2]})}, "No id in"),
        (None, {"future": pd.DataFrame({"id": [100], "air": [2]})}, "none of the columns"),
        (None, {"future": pd.DataFrame({"temp": [2]})}, "column of ids"),
        (None, {"future": pd.DataFrame({"id": [100] * 2, "temp": [1, 2]})}, "id 100.*differ"),
        (None, {"future": pd.DataFrame({"id": [100, 101], "temp": [1, "hot"]})}, "row 2: 'hot'"),
    ],
)
def test_a_scenario_that_would_mislead_is_refused(client, tmp_path, edit, flags, cause):
    rivers = build(*raw(5))
    with pytest.raises(InvalidInput, match=cause):
        data = edit(rivers) if edit else rivers
        workflows.score("smooth", data, tmp_path / "out.csv", client=client, **flags)
    assert not list(tmp_path.iterdir())
