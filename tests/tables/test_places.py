"""Predict at a place."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyproj
import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from elver import workflows
from elver.client import connect
from elver.engine.errors import InvalidInput
from elver.engine.model.options import EXTRAS
from elver.gis.tables import read_record, read_table
from tests.servers import Served, eventually
from tests.service.helpers import fails, in_process

from .helpers import elver, middles, stored

SCENARIOS = st.fixed_dictionaries(
    {},
    optional={
        "shift": st.sampled_from([{"temp": 1.5}, {"temp": "-7%"}, {"warmth": 0.25}]),
        "set": st.sampled_from([{"upstream_km": 3}, {"strahler": 2}]),
        "remove_barrier": st.just("all"),
    },
)


@pytest.fixture(scope="module")
def both(made, tmp_path_factory):
    """A folder, and an embedded and a served client of one registry in it."""
    folder = tmp_path_factory.mktemp("agreeing")
    url = f"sqlite:///{shutil.copy(made / 'elver.db', folder)}"
    with connect(url) as local, in_process(url) as server, connect(server.address) as remote:
        yield folder, local, remote


@settings(max_examples=15)
@given(
    ref=st.sampled_from(["eel", "bounded", "fish-*@champion", "eel,bounded"]),
    scenario=SCENARIOS,
    is_confined=st.booleans(),
    extras=st.sets(st.sampled_from(EXTRAS[1:])),
    seed=st.integers(0, 99),
)
def test_a_map_a_file_an_id_and_a_point_agree_to_the_last_bit(
    made, both, ref, scenario, is_confined, extras, seed
):
    folder, local, remote = both
    if is_confined and scenario.keys() - {"remove_barrier"}:
        scenario = scenario | {"where": {"strahler": [1, 3]}}
    flags = {"client": local, **scenario, **dict.fromkeys(extras, True)}
    workflows.score(ref, made / "rivers.gpkg", folder / "file.parquet", **flags)
    workflows.score(ref, "registry:river", "registry:map", **flags)
    workflows.copy("registry:map", folder / "map.parquet", client=local)
    file = read_table(folder / "file.parquet")
    assert read_table(folder / "map.parquet").equals(file)

    asked = {"network": "river", "extras": ["presence", *sorted(extras)], **scenario}
    one = np.random.default_rng(seed).integers(len(file), size=1)
    for client, rows in ((remote, file), (remote, file.take(one)), (local, file.take(one))):
        for where in ({"segment": rows["segment"]}, middles(rows)):
            answer = client.predict(ref, where, **asked).to_dict()
            assert answer.pop("snap_m", np.zeros(1)).max() < 0.01
            assert not any(answer.pop("place_note"))
            assert set(answer) == {"segment", *read_record(folder / "file.parquet").added}
            for name, values in answer.items():
                np.testing.assert_array_equal(values, rows[name].to_numpy(), name)


def test_the_answer_names_its_versions(client):
    one = client.predict("eel", {"segment": [5]}, network="river")
    assert (one.name, one.version, one.models, one.network) == ("eel", 1, ["eel:1"], "river:1")
    assert list(one.columns) == ["segment", "prediction", "outside", "missing", "place_note"]
    many = client.predict("fish-*@champion", {"Segment": ["5"]}, network="registry:river:1")
    assert many.models == [version.ref for version in client.list("fish-*")]
    each = [many.columns[f"{ref.partition(':')[0]}_prediction"][0] for ref in many.models]
    (too_rare,) = set(client.list("fish-*")[0].provenance.census.prevalences.values()) & {2 / 600}
    assert many.values[0] == pytest.approx(sum(each) + too_rare)


def test_several_models_take_the_callers_own_columns_too(client):
    rivers = read_table("rivers.gpkg")[:9]
    answer = client.predict(["eel", "bounded"], rivers).columns
    for name in ("eel", "bounded"):
        assert list(answer[f"{name}_prediction"]) == list(client.predict(name, rivers).values)


def test_a_row_with_no_segment_has_a_note_and_no_prediction(client):
    by_id = client.predict("eel", {"segment": [5, -1, None, 1e9]}, network="river").to_dict()
    assert list(by_id["place_note"]) == ["", *["unknown id"] * 3]
    assert list(np.isnan(by_id["prediction"])) == [False, True, True, True]
    lon, lat = (values[0] for values in middles(read_table("rivers.gpkg")[:1]).values())
    points = {"lon": [lon, lon - 1, None, lat, lon], "lat": [lat, lat, lat, lon, lat + 1e-4]}
    found = client.predict("eel", points, network="river", within=2).to_dict()
    notes = ["no river within 2 m", "no coordinates", "lon and lat seem swapped"]
    assert list(found["place_note"]) == ["", *notes, notes[0]]
    for name in ("segment", "snap_m", "prediction", "missing"):
        assert list(np.isnan(found[name])) == [False, *[True] * 4]


def test_a_point_gets_the_segment_that_snap_gives(local, made):
    snapped = workflows.snap(read_table(made / "raw/surveys.csv"), "rivers.gpkg", xy="lon,lat")
    lines = read_table("rivers.gpkg")
    found = local.predict("eel", snapped.select(["lon", "lat"]), network="river").columns
    np.testing.assert_array_equal(found["segment"], snapped["segment"].to_numpy())
    # The foot of a line is a confluence, where three lines are equally near.
    feet = pa.table(middles(lines[:300], share=1))
    expected = workflows.snap(feet, "rivers.gpkg", xy="lon,lat")["segment"]
    assert (
        list(local.predict("eel", feet, network="river").columns["segment"]) == expected.to_pylist()
    )


def test_a_callers_column_overrides_the_networks(client):
    rows = read_table("rivers.gpkg")[:50]
    given = {"warmth": np.linspace(8, 20, 50)}
    own = {name: rows[name] for name in rows.column_names} | given
    answer = client.predict("eel", {"segment": rows["segment"], **given}, network="river")
    assert list(answer.values) == list(client.predict("eel", own).values)
    assert list(answer.values) != list(client.predict("eel", rows).values)


def test_ids_that_are_text_or_very_long(local):
    rivers = read_table("rivers.gpkg").drop_columns("segment")[:4]
    for ids in (["007", "7", "a-1", "B"], [2**60 + step for step in range(4)]):
        workflows.copy(rivers.append_column("segment", pa.array(ids)), "registry:odd", client=local)
        answer = local.predict("eel", {"segment": ids[::-1]}, network="odd")
        assert list(answer.values) == list(local.predict("eel", rivers).values[::-1])


def test_bad_input_is_named(client, made):
    rivers = read_table("rivers.gpkg")
    workflows.copy(rivers.drop_columns("geom"), "registry:bare", client=client)
    other = {"sample": {"temp": made / "raw/air.tif"}, "derive": {"warmth": "upstream_max:temp"}}
    workflows.network(made / "raw/lines.gpkg", "registry:other", client=client, **other)
    point = middles(rivers[:1])
    for reason, words, where, options in (
        ("NO_GEOMETRY", "Ask by id", point, {"network": "bare"}),
        ("INVALID_INPUT", "upstream_mean:temp", point, {"network": "other"}),
        ("SWAPPED_COORDINATES", "swapped", {"lon": point["lat"], "lat": point["lon"]}, {}),
        ("INVALID_INPUT", "degrees of WGS 84", {"lon": [1.7e6], "lat": [5.8e6]}, {}),
        ("INVALID_INPUT", "the column segment, or lon and lat", {"x": [1]}, {}),
        ("INVALID_INPUT", "distance in metres", point, {"within": -1}),
        ("INVALID_INPUT", "no barrier 'weir'", point, {"remove_barrier": "weir"}),
        ("INVALID_INPUT", "no row where", point, {"shift": {"temp": 1}, "where": {"strahler": 99}}),
        ("TABLE_NOT_FOUND", "no stored table", point, {"network": "nile"}),
    ):
        with fails(reason, words):
            client.predict("eel", where, **{"network": "river"} | options)


def test_a_warm_call_makes_no_query(registry, monkeypatch):
    def ask():
        client.predict("fish-*@champion", point, network="river", shift={"temp": 2})
        client.predict("eel", {"segment": [3]}, network="river")

    def note(connection, cursor, statement, *rest):
        statements.append(statement)

    monkeypatch.setattr("elver.service.process.server.FOLLOW_SECONDS", 3600)
    statements, point = [], middles(read_table("rivers.gpkg")[:1])
    with in_process(registry) as server, connect(server.address) as client:
        ask()
        sa.event.listen(sa.Engine, "before_cursor_execute", note)
        try:
            ask()
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert statements == []


def test_a_server_follows_a_new_network_within_its_memory(registry, local, tmp_path):
    def ask(shift=0):
        return client.predict("eel", point, network="river", shift={"temp": shift})

    point = middles(read_table("rivers.gpkg")[:2])
    point["lon"][1] -= 1
    flags = ("--workers", 0, "--cache-mb", 2)
    with Served(tmp_path, registry, *flags) as server, server.connect() as client:
        for step in range(30):
            assert ask(step / 10).network == "river:1"
        assert 0 < server.metric("elver_cache_network_bytes") < server.metric("elver_cache_bytes")
        assert server.metric("elver_cache_bytes") <= 2 << 20
        assert server.metric("elver_cache_evictions_total") > 0
        assert server.metric("elver_places_total", network="river", by="coordinates") == 60
        assert server.metric("elver_places_missed_total", network="river") == 30
        assert server.metric("elver_rows_scored_total", model="eel", version="1") == 30
        loading = server.metric("elver_predict_loading_seconds_sum")
        assert 0 < loading < server.metric("elver_predict_latency_seconds_sum")
        workflows.copy("rivers.gpkg", "registry:river", client=local)
        eventually(lambda: ask(2.9).network == "river:2", 10)


def test_the_command_predicts_at_points_ids_and_coordinates(registry, made):
    elver("score", "eel", "registry:river", "-o", "registry:map")
    expected = stored("registry:map").to_pandas().set_index("segment")["prediction"]
    elver("snap", made / "raw/surveys.csv", "--network", "rivers.gpkg", "-o", "ids.csv")
    elver("copy", made / "raw/surveys.csv", "--xy", "lon,lat", "--crs", "EPSG:4326", "-o", "p.gpkg")
    points = read_table("p.gpkg").select(["geometry"])
    for places in (made / "raw/surveys.csv", "ids.csv", points):
        answer = (
            workflows.predict("eel", places, network="river").to_pandas().dropna(subset="segment")
        )
        assert list(answer["prediction"]) == list(expected[answer["segment"]])
    said = elver("predict", "eel", "ids.csv", "--network", "river", "-o", "answers.csv").stdout
    assert f"Wrote {points.num_rows:,} places to answers.csv." in said


def test_a_plan_at_a_place_is_that_of_score(local, made):
    dams = {"barriers": made / "raw/dams.csv", "barrier_id": "name"}
    workflows.connectivity("registry:river", "plan.csv", budget=2, **dams)
    expected = workflows.score("eel", "registry:river", plan="plan.csv")
    answer = workflows.predict(
        "eel", expected.select(["segment"]), network="river", plan="plan.csv"
    )
    assert answer["prediction"].equals(expected["prediction"])
    assert np.any(answer["difference"])


def test_places_as_people_save_them(local, made):
    places = read_table(made / "raw/surveys.csv").to_pandas()[["lon", "lat"]][:20]
    expected = workflows.predict("eel", places, network="river")["segment"]
    places.rename(columns={"lon": "Longitude"}).to_csv("p.csv", sep=";", decimal=",", index=False)
    assert (
        workflows.predict("eel", "p.csv", network="river")["segment"].to_pandas().equals(expected)
    )

    x, y = pyproj.Transformer.from_crs(4326, 2193, always_xy=True).transform(places.lon, places.lat)
    on_grid = {"places": pa.table({"x": x, "y": y}), "xy": "x,y", "network": "river"}
    answer = workflows.predict("eel", crs="EPSG:2193", **on_grid)
    assert answer["segment"].to_pandas().equals(expected)
    with pytest.raises(InvalidInput, match="coordinate system"):
        workflows.predict("eel", **on_grid)


def test_the_command_names_the_columns_that_override(registry):
    Path("p.csv").write_text("segment,Warmth,notes\n17,12,deep\n")
    said = elver("predict", "eel", "p.csv", "--network", "river", "-o", "answers.csv").stderr
    assert "not from the network: Warmth." in said
