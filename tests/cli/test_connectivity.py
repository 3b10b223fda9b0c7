import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from click.testing import CliRunner
from numpy.testing import assert_allclose

from elver import workflows
from elver.cli.main import main
from elver.engine.errors import InvalidInput
from elver.gis.tables import read_record

from .running import words

INDICES = ("dci_potamodromous", "dci_diadromous")
GAINS = ["gain_potamodromous", "gain_diadromous"]


def indices(ranked):
    return np.array([ranked.attrs["elver"][name] for name in INDICES])


def assert_gains_are_those_of_removal(lines, barriers, **flags):
    ranked = workflows.connectivity(lines, barriers=barriers, **flags)
    for row in ranked.index[ranked.gain_diadromous.notna()]:
        after = workflows.connectivity(lines, barriers=barriers.drop(row), **flags)
        gains = ranked.loc[row, GAINS].astype(float)
        assert_allclose(indices(after) - indices(ranked), gains, atol=1e-10)
    return ranked


def test_fipex_gives_the_published_indices(shared):
    sections = pd.read_csv(shared / "data/fipex/sections.csv", dtype={"downstream": str})
    flags = {"topology": "section,downstream", "length": "length", "length_unit": "km"}
    ranked = assert_gains_are_those_of_removal(
        sections, sections, passability="passability", **flags
    )
    assert_allclose(indices(ranked), [26.2570796703, 1.3926184736], atol=1e-9, rtol=0)


def test_yamaska_gives_its_indices_and_best_removals(shared):
    lines = gpd.read_file(shared / "data/yamaska/rivers.gpkg")
    dams = pd.read_csv(shared / "data/yamaska/barriers.csv")
    flags = {"passability": "pass_1", "barrier_id": "node", "length": "riv_length"}
    ranked = assert_gains_are_those_of_removal(lines, dams, length_unit="m", **flags)
    assert_allclose(indices(ranked), [57.64685, 67.89872], atol=1e-5, rtol=0)
    best = ranked.sort_values("rank_potamodromous")[:3]
    assert best.node.tolist() == [576, 574, 567]
    after = indices(ranked)[0] + best.gain_potamodromous
    assert_allclose(after, [63.54432, 63.18713, 62.73583], atol=1e-5, rtol=0)


@pytest.fixture
def basins(tmp_path):
    """One river of 10 km and 90 km, one of 1 km and 1 km, and one with no barrier."""
    ends = [(0, 0, 90), (0, 90, 100), (50, 0, 1), (50, 1, 2), (80, 0, 8)]
    shapes = [shapely.LineString([(1e3 * x, 1e3 * top), (1e3 * x, 1e3 * y)]) for x, y, top in ends]
    table = {"id": list("abcde"), "down": [None, "a", None, "c", None], "km": [90, 10, 1, 1, 8]}
    table["good"] = [0.5, 0, 1, 1, None]
    lines = gpd.GeoDataFrame(table, geometry=shapes, crs=3857)
    flags = {"topology": "id,down", "length": "km"}
    workflows.network(lines, tmp_path / "rivers.gpkg", **flags)
    (tmp_path / "dams.csv").write_text("name,x,y\nsmall,50000,1000\nlost,9e5,0\nlarge,0,90000\n")
    return tmp_path


def run(folder, *arguments, status=0):
    given = "connectivity", folder / "rivers.gpkg", *arguments
    result = CliRunner().invoke(main, words(given), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_basins_are_measured_apart_and_ranked_by_habitat(basins):
    output = basins / "ranked.gpkg"
    result = run(basins, "--barriers", basins / "dams.csv", "--barrier-id name -o", output)
    ranked, record = gpd.read_file(output).set_index("name"), read_record(output)
    assert_allclose(ranked[GAINS], [[50, 50], [np.nan, np.nan], [18, 10]])
    assert_allclose(ranked.rank_diadromous, [2, np.nan, 1])
    assert_allclose(ranked.gain_diadromous_km, [1, np.nan, 10])
    assert ranked.geometry["large"] == shapely.Point(0, 90_000)
    assert [(own["catchment"], own["dci_diadromous"]) for own in record["basins"]] == [
        ("a", 90),
        ("c", 50),
    ]
    assert record["dci_diadromous"] == pytest.approx(100 * 99 / 110)
    assert "Left out: rows 2" in result.stderr
    assert result.stdout.index("large") < result.stdout.index("small")


def test_habitat_weights_each_kilometre(basins):
    dams = pd.read_csv(basins / "dams.csv").set_axis([7, 3, 5])
    ranked = workflows.connectivity(basins / "rivers.gpkg", barriers=dams, habitat="GOOD")
    assert ranked.index.tolist() == [7, 3, 5] and ranked.barrier.tolist() == [1, 2, 3]
    assert_allclose(ranked.gain_diadromous, [50, np.nan, 0])
    assert ranked.attrs["elver"]["habitat_km"] == 47


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("-o {0}/out.csv", "--barriers"),
        ("--barriers {0}/dams.csv -o {0}/dams.csv", "would change the input"),
        ("--barriers {0}/dams.csv -o {0}/out.csv --habitat god", "'good'"),
        ("--barriers {0}/dams.csv -o {0}/out.csv --habitat down", "not a number"),
        ("--barriers {0}/dams.csv -o {0}/out.csv --passability x", "from 0 to 1"),
    ],
)
def test_bad_input_is_named(basins, flags, cause):
    assert cause in run(basins, flags.format(basins), status=2).stderr
    assert not (basins / "out.csv").exists()


@pytest.fixture
def river():
    """A built network with two dams, and surveys of a fish that likes warm water."""
    random = np.random.default_rng(0)
    lines = pd.DataFrame({"seg": range(1, 201), "down": np.arange(1, 201) // 2, "km": 1.0})
    lines["temp"] = random.normal(size=200)
    dams = pd.DataFrame({"seg": [2, 7]})
    built = workflows.network(lines, topology="seg,down", length="km", barriers=dams)
    return built, dams, lines[["seg"]].assign(fish=(lines.temp > 0.5).astype(int))


def scored(tmp_path, river, name, remove_barrier=None, **settings):
    built, _, surveys = river
    registry = f"sqlite:///{tmp_path / 'elver.db'}"
    settings = {"response": "fish", "trees": 20, "folds": 0, "predictors": "temp"} | settings
    workflows.train(name, surveys, network=built, registry=registry, **settings)
    scenario = {"remove_barrier": [remove_barrier]} if remove_barrier else {}
    workflows.score(name, built, tmp_path / f"{name}.parquet", registry=registry, **scenario)
    return tmp_path / f"{name}.parquet"


def test_relative_suitability_gives_ranks_and_no_kilometres(elver, tmp_path, river):
    river[1].to_csv(tmp_path / "dams.csv", index=False)
    flags = "--barriers", tmp_path / "dams.csv", "-o", tmp_path / "out.csv", "--habitat"
    relative = scored(tmp_path, river, "relative", balance=True)
    assert "km" not in elver("connectivity", relative, *flags, "prediction").stdout
    outcome = elver.json("connectivity", relative, *flags, "prediction")
    ranked = pd.read_csv(tmp_path / "out.csv")
    assert "_km" not in f"{outcome} {ranked.columns}"
    assert ranked.rank_diadromous.tolist() == [1, 2]
    assert ranked.habitat_above_percent.sum() == pytest.approx(100 - outcome["dci_diadromous"])
    probable = scored(tmp_path, river, "probable")
    assert "habitat_km" in elver.json("connectivity", probable, *flags, "prediction")

    again = tmp_path / "again.parquet"
    elver("network", relative, "--derive warmth=upstream_mean:temp -o", again)
    assert "habitat_km" not in elver.json("connectivity", again, *flags, "prediction")
    warm = tmp_path / "warm.parquet"
    workflows.score("probable", river[0], warm, shift={"temp": 100}, registry=elver.registry)
    outcome = elver.json("connectivity", warm, *flags, "prediction")
    assert outcome["share_outside"] == 1 and "habitat_km" not in outcome


def test_habitat_that_was_scored_with_the_barriers_in_place_is_refused(tmp_path, river):
    flags, uses = {"barriers": river[1], "habitat": "prediction"}, "temp,barriers_below"
    with pytest.raises(InvalidInput, match="remove_barrier="):
        workflows.connectivity(scored(tmp_path, river, "shut", predictors=uses), **flags)
    opened = scored(tmp_path, river, "opened", "all", predictors=uses)
    assert workflows.connectivity(opened, **flags).rank_diadromous.tolist() == [1, 2]
