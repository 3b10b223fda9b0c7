"""`network` and `snap` on real rivers, against the figures that their publishers give."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from elver import workflows
from elver.gis.tables import read_table

from .helpers import links_of, river_of


@pytest.fixture(scope="module")
def new_hope(shared):
    return gpd.read_file(shared / "data/nhdplus/new_hope.gpkg")


def faults(frame):
    return {own.fault: own.count for own in frame.attrs["elver"]["check"].faults}


@pytest.mark.parametrize("dropped", [[], ["geometry"], ["Hydroseq"], ["FromNode", "DnMinorHyd"]])
def test_new_hope_is_right_on_every_line_from_its_columns(new_hope, dropped):
    out = workflows.network(new_hope.sample(frac=1, random_state=0).drop(columns=dropped))
    assert len(out) == 746 and not faults(out)
    assert_allclose(out.upstream_area, out.TotDASqKM, atol=1e-9)
    assert_allclose(out.upstream_km, out.ArbolateSu, atol=0.0011)  # it is published to the metre
    assert_allclose(out.to_outlet_km - out.length_km / 2, out.Pathlength, atol=1e-6)
    assert (out.strahler == out.StreamOrde).all()
    (outlet,) = out[out.next_down.isna()].itertuples()
    assert (outlet.upstream_area, outlet.upstream_km) == pytest.approx((595.3383, 577.376))
    assert outlet.strahler == 5 and (out.catchment == outlet.COMID).all()
    assert out.attrs["elver"]["check"].side_channels == 84


def test_new_hope_has_the_same_links_from_its_lines_alone(new_hope):
    by_columns = river_of(workflows.network(new_hope)).network
    out = workflows.network(new_hope[["geometry", "AreaSqKM"]], area="AreaSqKM")
    assert links_of(river_of(out).network) == links_of(by_columns)
    assert len(links_of(by_columns)) == 831
    assert_allclose(out.upstream_area, new_hope.TotDASqKM, atol=1e-9)
    # LENGTHKM was measured on the map, which is up to 1% out.
    on_ground = new_hope.to_crs(4269).geometry.map(new_hope.crs.get_geod().geometry_length)
    assert_allclose(out.length_km * 1000, on_ground, rtol=1e-6)


def test_a_river_ends_at_the_coast(shared):
    lines = gpd.read_file(shared / "data/nhdplus/coastal_example.gpkg")
    out, bare = map(workflows.network, (lines, lines[["COMID", "FTYPE", "LENGTHKM", "geometry"]]))
    for check in (frame.attrs["elver"]["check"] for frame in (out, bare)):
        assert (check.outlets, check.km) == (29, pytest.approx(870.988))
    assert out.next_down[out.TerminalFl == 1].isna().all()
    rivers = out[out.FTYPE != "Coastline"]
    assert_allclose(rivers.to_outlet_km - rivers.length_km / 2, rivers.Pathlength, atol=1e-6)
    assert_allclose(rivers.upstream_km, rivers.ArbolateSu, atol=0.0011)
    assert (rivers.strahler == rivers.StreamOrde).all()


def test_long_ids_and_leading_zeros_come_through(shared, tmp_path):
    lines = shared / "data/nhdplus/high_resolution.csv"
    workflows.network(lines, tmp_path / "out.csv", derive={"steepest": "downstream_max:Slope"})
    given, out = (pd.read_csv(path, dtype=str) for path in (lines, tmp_path / "out.csv"))
    assert out[given.columns].equals(given)
    below = given.DnHydroseq.map(given.set_index("Hydroseq").COMID)
    assert out.next_down.equals(below.rename("next_down"))
    assert out.steepest.astype(float).min() >= 0  # -9998 is no slope


def test_waikato_distances_are_from_the_middle_of_a_segment(shared):
    lines = pd.read_csv(shared / "data/waikato/network.csv")
    out = workflows.network(lines, id="nzsegment", topology="child_s,parent_s", length="length")
    assert faults(out)["repeated_id"] == 1 and faults(out)["dangling"] == 5
    # The file is a cut of the basin, and each outlet's own distance from the sea is carried in.
    error = out.Dist2Coast_FromMid / 1000 - out.to_outlet_km
    assert (abs(error) < 0.06).mean() > 0.99  # the main outlet's own figure is 51 m out of step
    error -= error.groupby(out.catchment).transform("median")
    assert (abs(error) < 0.001).mean() > 0.99


def test_bulkley_is_drawn_upstream_and_has_its_orders_gradients_and_falls(shared):
    folder = shared / "data/bulkley"
    out = workflows.network(gpd.read_file(folder / "streams.gpkg"), barriers=folder / "falls.gpkg")
    check = out.attrs["elver"]["check"]
    assert (check.drawn_upstream, check.direction_from) == (2167, "the heights of the lines")
    assert (out.strahler == out.stream_order).sum() == 2154
    assert_allclose(out.slope, out.gradient, atol=0.001)
    assert out.attrs["elver"]["barriers_placed"] == 8

    falls = workflows.snap(gpd.read_file(folder / "falls.gpkg"), out)
    on = out.set_index("segment").loc[falls.segment]
    assert on.blue_line_key.tolist() == falls.blue_line_key.tolist()
    above_foot = falls.to_outlet_km - (on.to_outlet_km - on.length_km / 2).to_numpy()
    published = falls.downstream_route_measure - on.downstream_route_measure.to_numpy()
    assert_allclose(above_foot * 1000, published, rtol=0.003)

    fish = workflows.snap(gpd.read_file(folder / "fish_obs.gpkg"), out)
    assert (fish.snap_note == "on a confluence").sum() == 23 and fish.segment.notna().all()
    on = out.set_index("segment").loc[fish.segment]
    assert on.blue_line_key.tolist() == fish.blue_line_key.tolist()


def test_the_raw_yamaska_lines_give_one_usable_network(shared, tmp_path):
    folder, output = shared / "data/yamaska", tmp_path / "rivers.gpkg"
    outcome = workflows.network(
        folder / "raw_rivers.gpkg", output, barriers=folder / "barriers.csv"
    )
    out = gpd.read_file(output)
    assert read_table(output)["geom"] == read_table(folder / "raw_rivers.gpkg")["geom"]
    assert "slope" not in out  # its heights are zeros
    # All but ponds and ditches that touch nothing, and the lesser arms of the delta.
    assert outcome["check"].largest_catchment_km > 0.95 * outcome["check"].km
    assert outcome["barriers_placed"] == 14
    found = gpd.read_file(outcome["faults_file"])
    assert found.fault.value_counts().to_dict() == {
        own.fault: own.count for own in outcome["check"].faults
    }
    assert found.row[found.fault == "loop"].tolist() in ([467], [468])
    assert found.distance(out.geometry[found.row - 1], align=False).max() < 1e-6

    cleaned = workflows.network(gpd.read_file(folder / "rivers.gpkg"))
    middles = gpd.GeoDataFrame(geometry=cleaned.interpolate(0.5, normalized=True))
    on_raw = workflows.snap(middles, output)
    assert out.catchment[on_raw.segment.dropna() - 1].value_counts().iloc[0] >= 585
    assert np.corrcoef(on_raw.to_outlet_km, cleaned.to_outlet_km)[0, 1] > 0.99


def test_yamaska_barriers_are_below_the_line_above_them(shared):
    folder = shared / "data/yamaska"
    dams = pd.read_csv(folder / "barriers.csv")
    lines = gpd.read_file(folder / "rivers.gpkg")
    out = workflows.network(lines, id="rivID", barriers=dams, passability="pass_1")
    passable = out.set_index("rivID").passability_below
    assert_allclose(passable[dams.line_above], passable[dams.line_below] * dams.pass_1.to_numpy())
    diadromous = 100 * np.average(out.passability_below, weights=out.riv_length)
    assert diadromous == pytest.approx(67.89872, abs=1e-5)


def test_fipex_sections_give_the_published_diadromous_index(shared):
    sections = shared / "data/fipex/sections.csv"
    flags = {"topology": "section,downstream", "length": "length", "length_unit": "km"}
    out = workflows.network(sections, barriers=sections, passability="passability", **flags)
    index = 100 * np.average(out["passability_below"], weights=out["length_km"])
    assert index == pytest.approx(1.3926184736, abs=1e-9)
