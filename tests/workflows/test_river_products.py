"""Published networks as they are downloaded, clipped and dissolved."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose

from elver import workflows
from elver.engine.errors import InvalidInput
from elver.gis.tables import read_table

from .test_river_files import fork, line, on_stem

FORK_KM = [0.5, 1.5, 1.5, 2.5, 2.5]


def record(built):
    return built.attrs["elver"]


def faults(built):
    return {found.fault: found.count for found in record(built)["check"].faults}


def predictors(built):
    return set(built) - {"geometry", *record(built)["network"].bookkeeping}


def coast(**columns):
    """Three lines of shore, and two rivers of two lines that reach it."""
    ends = [(-2, 0, 0, 0), (0, 0, 3, 0), (3, 0, 5, 0)]
    ends += [(x, y + 1, x, y) for x in (0, 3) for y in (0, 1)]
    lines = [line(*pair) for pair in np.reshape(ends, (7, 2, 2)) * 1000]
    return fork().iloc[[0] * 7].reset_index(drop=True).assign(geometry=lines, **columns)


@pytest.mark.parametrize(
    "kind",
    [
        {"FType": [566, 460]},
        {"ftype": ["Coastline", "x"]},
        {"type": ["coastline", "river"]},
        {"FCODE": [56600.0, 46006.0]},
    ],
)
@pytest.mark.parametrize(
    "links",
    [
        {},
        {"Hydroseq": [3, 2, 1, 4, 5, 6, 7], "DnHydroseq": [2, 1, 0, 2, 4, 1, 6]},
        {"COMID": range(1, 8), "FromNode": range(1, 8), "ToNode": [2, 3, 9, 2, 4, 3, 6]},
    ],
)
def test_a_coast_is_no_river(kind, links):
    kind = {name: np.repeat(values, [3, 4]) for name, values in kind.items()}
    built = workflows.network(coast(**kind, **links))
    assert_allclose(built.to_outlet_km, [np.nan] * 3 + [0.5, 1.5] * 2, atol=0.01)
    assert built[:3][["catchment", "length_km", "strahler"]].isna().all(axis=None)
    assert faults(built) == {"coast": 3} and "cut" not in record(built)
    for check in (record(again)["check"] for again in (built, workflows.network(built))):
        assert (check.outlets, check.km) == (2, pytest.approx(4, abs=0.01))
    by_the_shore = on_stem(1).assign(x=lambda points: points.x + 50)
    assert workflows.snap(by_the_shore, built).snap_m[0] == pytest.approx(50, abs=0.1)


@pytest.mark.parametrize("rows", [[[0, 1, 2, 3, 4]], [[0, 1], [2, 3, 4]], [[0], [1, 2, 3, 4]]])
def test_a_dissolved_river_is_refused(rows):
    parts = fork().geometry
    lines = fork()[: len(rows)].assign(
        geometry=[shapely.MultiLineString(list(parts[row])) for row in rows]
    )
    with pytest.raises(InvalidInput, match="Split the parts"):
        workflows.snap(on_stem(500), lines)
    split = workflows.network(lines.explode(ignore_index=True))
    assert_allclose(split.to_outlet_km, FORK_KM, atol=0.01)


def test_the_line_in_a_collection_is_river():
    lines, point = fork(), shapely.Point(line((-1500, 2000), (0, 0)).coords[0])
    inner = shapely.GeometryCollection([shapely.MultiLineString([lines.geometry[4]]), point])
    lines.loc[4, "geometry"] = shapely.GeometryCollection([point, inner])
    built = workflows.network(lines)
    assert_allclose(built.to_outlet_km, FORK_KM, atol=0.01)
    assert not faults(built)


@pytest.mark.parametrize("row", range(5))
@pytest.mark.parametrize("metres", [100, 3000])
def test_a_stray_part_is_left_out(row, metres):
    lines, stray = fork(), line((50_000, 0), (50_000 + metres, 0))
    lines.loc[row, "geometry"] = shapely.MultiLineString([lines.geometry[row], stray])
    built = workflows.network(lines)
    assert_allclose(built.to_outlet_km, FORK_KM, atol=0.01)
    assert faults(built) == {"stray_part": 1}


def piece(**columns):
    """Of a large river: 104 is where it enters, and 102 is a whole tributary."""
    links = {"HYRIV_ID": [101, 102, 103, 104], "NEXT_DOWN": [99, 101, 101, 103]}
    return pd.DataFrame(links | {"LENGTH_KM": 2, "CATCH_SKM": 5, "forest": 0.1} | columns)


def test_what_lies_beyond_a_cut_is_carried_in():
    totals = {"UPLAND_SKM": [5020, 5, 5010, 5005], "DIST_DN_KM": [300, 302, 302, 304]}
    lines = piece(**totals, ORD_STRA=[6, 1, 6, 6], HYBAS_L12=range(4))
    built = workflows.network(lines)
    assert built.upstream_area.tolist() == totals["UPLAND_SKM"]
    assert built.to_outlet_km.tolist() == [301, 303, 303, 305]
    assert built.strahler.tolist() == [6, 1, 6, 6]
    assert predictors(built) == {
        "forest",
        "to_outlet_km",
        "upstream_km",
        "upstream_area",
        "strahler",
    }
    more = workflows.network(built, derive=["f=upstream_mean:forest", "g=downstream_max:forest"])
    assert more.f.isna().tolist() == [True, False, True, True]
    assert record(more)["cut"]["spoilt"] == ["upstream_km", "f", "g"]
    assert workflows.network(lines, outlet=101).to_outlet_km[0] == 1


def test_totals_are_carried_in_beside_an_area_of_any_name_in_their_unit():
    lines = piece(TotDASqKM=[5020, 5, 5010, 5005], area=5).drop(columns="CATCH_SKM")
    assert workflows.network(lines, area="area").upstream_area[0] == 5020
    assert workflows.network(lines.assign(area=500), area="area").upstream_area[0] == 2000


def test_a_cut_with_no_totals_is_a_fault_that_names_its_columns():
    built = workflows.network(piece())
    assert faults(built) == {"cut": 1}
    assert record(built)["cut"] == {"carried": [], "spoilt": ["to_outlet_km"]}
    whole = workflows.network(piece(NEXT_DOWN=[0, 101, 101, 103], UPLAND_SKM=[20.1, 5, 10, 5]))
    assert not faults(whole) and "cut" not in record(whole)


def test_a_point_on_a_cut_has_its_whole_distance_to_the_sea():
    lines = fork(HYRIV_ID=range(1, 6), NEXT_DOWN=[99, 1, 1, 2, 2], DIST_DN_KM=[30, 31, 31, 32, 32])
    for rivers in (lines, workflows.network(lines)):
        assert workflows.snap(on_stem(1200), rivers).to_outlet_km[0] == pytest.approx(
            31.2, abs=0.01
        )


@pytest.mark.parametrize(("blanks", "total"), [(16, np.nan), (3, np.nan), (1, 19), (0, 20)])
def test_a_sum_over_gaps_is_missing_or_counted_as_partial(blanks, total):
    load = [1.0] * (20 - blanks) + [None] * blanks
    lines = pd.DataFrame({"seg": range(1, 21), "down": range(20), "km": 1, "load": load})
    rules = ["total=upstream_sum:load", "most=upstream_max:load"]
    built = workflows.network(lines, topology="seg,down", length="km", derive=rules)
    assert_allclose([built.total[0], built.most[0]], [total, 1])
    assert record(built).get("partial", {}).get("most", 0) == (20 - blanks if blanks else 0)


def test_open_rivers_is_read_by_the_names_in_its_geopackage():
    nodes = {"id": list("abc"), "start_node": ["p", "r", "r"], "end_node": ["q", "q", "s"]}
    ways = ["in direction", "in opposite direction", "in direction"]
    built = workflows.network(pd.DataFrame(nodes).assign(flow_direction=ways, length=1500))
    assert built.upstream_km.tolist() == [1.5, 3, 4.5] and not faults(built)


def test_areas_are_worked_out_from_totals():
    links = {"COMID": [1, 2, 3], "NextDownID": [3, 3, 0], "up1": [0, 0, 1], "up2": [0, 0, 2]}
    lines = pd.DataFrame(links).assign(lengthkm=[5, 6, 4], uparea=[30, 50, 100], forest=[1, 0, 0])
    rule = "f=upstream_mean:forest"
    for given in (lines, workflows.network(lines)):
        built = workflows.network(given, derive=rule)
        assert built.f[2] == pytest.approx(0.3) and built.upstream_area[2] == 100
        assert not predictors(built) & {*links, "uparea", "local_area"}
    # The first segment now takes a large river from outside the file, whose forest is unknown.
    cut = workflows.network(lines.assign(up1=[77, 0, 1], uparea=[930, 50, 1000]), derive=rule)
    assert cut.f.isna().tolist() == [True, False, True] and cut.upstream_area[2] == 1000


@pytest.mark.parametrize("blank", [None, 0])
@pytest.mark.parametrize("rows", [[4], [2, 3], [1], [0], [0, 1, 2, 3, 4]])
def test_lines_with_no_links_are_linked_by_their_geometry(rows, blank):
    lines = fork(
        id3dhp=list("abcde"), hydrosequence=[1.0, 2, 3, 4, 5], dnhydrosequence=[0.0, 1, 1, 2, 2]
    )
    lines.loc[lines.dnhydrosequence.isin(lines.hydrosequence[rows]), "dnhydrosequence"] = blank
    lines.loc[rows, ["hydrosequence", "dnhydrosequence"]] = blank
    assert workflows.network(lines).next_down[1:].tolist() == list("aabb")


def test_flags_with_coded_value_domains_are_read(tmp_path):
    links = {"COMID": range(1, 6), "Hydroseq": range(1, 6), "DnHydroseq": [0, 1, 1, 2, 2]}
    path = tmp_path / "nhd.gpkg"
    fork(**links, TerminalFl=np.int32([1, 0, 1, 0, 0])).to_file(path, layer="lines")
    with closing(sqlite3.connect(path)) as file:
        file.executescript(
            """
            CREATE TABLE gpkg_data_columns (table_name, column_name, name, title, description,
                mime_type, constraint_name);
            CREATE TABLE gpkg_data_column_constraints (constraint_name, constraint_type, value,
                min, min_is_inclusive, max, max_is_inclusive, description);
            INSERT INTO gpkg_data_columns (table_name, column_name, constraint_name)
                VALUES ('lines', 'TerminalFl', 'ends');
            INSERT INTO gpkg_data_column_constraints (constraint_name, constraint_type, value,
                description) VALUES ('ends', 'enum', '0', 'Goes on'), ('ends', 'enum', '1', 'Ends');
            """
        )
    assert read_table(path)["TerminalFl"][0].as_py() == "Ends"
    assert workflows.network(path)["next_down"].to_pylist() == [None, 1, None, 2, 2]


def test_barriers_may_have_another_of_the_products_ids():
    lines = fork(HydroID=range(1, 6), NextDownID=[-1, 1, 1, 2, 2], nzsegment=range(905, 900, -1))
    built = workflows.network(lines, barriers=pd.DataFrame({"nzsegment": [904]}))
    assert built.barriers_below.tolist() == [0, 1, 0, 1, 1]


def test_a_column_that_repeats_one_of_elvers_is_no_predictor():
    lines = fork(stream_order=[2, 2, 1, 1, 1], GRADIENT=0.01, blue_line_key=range(5))
    assert "GRADIENT" in predictors(workflows.network(lines))
    places = shapely.get_coordinates(lines.geometry).reshape(5, 2, 2)
    lines.geometry = shapely.linestrings(np.dstack([places, places[:, :, 1] % 10_000 / 100]))
    shared = {"to_outlet_km", "upstream_km", "slope"}
    assert predictors(workflows.network(lines)) == shared | {"strahler"}
    clipped = lines.assign(stream_order=[5, 5, 1, 5, 1])
    assert predictors(workflows.network(clipped)) == shared | {"stream_order"}
