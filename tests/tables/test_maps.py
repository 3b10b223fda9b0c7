"""Score jobs, and what a map knows of its making."""

import json
import threading
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from elver import workflows
from elver.client import connect
from elver.engine.errors import InvalidInput
from elver.gis.tables import read_table
from elver.proto import elver_pb2 as pb
from elver.registry.registry import Registry
from elver.service.tables import contents
from elver.service.workers import mapping
from elver.service.workers.lease import Terms
from elver.service.workers.runner import Runner
from tests.servers import Served
from tests.service.helpers import fails

from .helpers import QUICK, blob_bytes, elver, stored

WARMER = {"shift": {"temp": 0.5}, "by": "strahler"}


def score(client, ref="eel", network="registry:river", name="registry:map", **options):
    return workflows.score(ref, network, name, client=client, **options)


def retrain(client, made, **options):
    surveys, network = made / "raw/surveys.csv", "registry:river"
    flags = {"response": "eel", "xy": "lon,lat", **QUICK, **options}
    return workflows.train("eel", surveys, network=network, client=client, **flags)


def submit(client, **options):
    request = pb.ScoreRequest(name="map", model="fish-*", network="river", options=options)
    return client.transport.call("Score", request)


def assert_same_totals(ours, theirs):
    for one, other in zip(ours.models, theirs.models, strict=True):
        for part, same in zip([one, *one.groups], [other, *other.groups], strict=True):
            assert part.rows == same.rows
            exact = [key for key in part.km if not key.endswith(("lower", "upper"))]
            assert [part.km[key] for key in exact] == pytest.approx([same.km[key] for key in exact])


@pytest.fixture
def in_shares(local, monkeypatch):
    """Makes the river large enough to be shared."""
    monkeypatch.setattr(contents, "GROUP_ROWS", 500)
    monkeypatch.setattr(mapping, "SHARE_PREDICTIONS", 3000)
    workflows.copy("rivers.gpkg", "registry:river", client=local)


def test_a_served_job_makes_the_map_that_a_file_gets(registry, tmp_path):
    with Served(tmp_path, registry) as server, server.connect() as client:
        result = score(client, "fish-*@champion", **WARMER)
        as_file = score(client, "fish-*@champion", "rivers.gpkg", "map.parquet", **WARMER)
        assert stored("registry:map", client=client).equals(read_table("map.parquet"))
        assert_same_totals(result, as_file)
        assert [(job.name, job.version) for job in client.jobs("registry:map")] == [
            ("registry:map", 1)
        ]
        assert server.metric("elver_score_jobs", state="succeeded") == 1
        assert server.metric("elver_scoring_seconds_count") == 1


def test_a_map_stores_only_its_new_columns(local, registry):
    before, result = blob_bytes(registry), score(local)
    assert blob_bytes(registry) - before < 12 * result.models[0].rows["total"] + 15_000


def test_the_same_inputs_give_the_same_version(local, made, registry):
    local.promote("eel:1", "champion")
    assert score(local, "eel@champion", shift={"temp": 1}).output == "registry:map:1"
    size = blob_bytes(registry)
    assert (
        score(local, "eel:1", "registry:river:1", shift={"temp": "1.0"}).output == "registry:map:1"
    )
    assert blob_bytes(registry) == size
    local.promote(retrain(local, made, seed=2).ref, "champion")
    assert score(local, "eel@champion", shift={"temp": 1}).output == "registry:map:2"
    # After a rollback the name must mean the champion's map, yet no score is stored twice.
    local.rollback("eel", "champion")
    size = blob_bytes(registry)
    assert score(local, "eel@champion", shift={"temp": 1}).output == "registry:map:3"
    assert stored("registry:map", client=local).equals(stored("registry:map:1", client=local))
    assert blob_bytes(registry) - size < 15_000
    assert not local.table("map").summary.stale


def test_a_request_id_returns_the_first_job_though_the_alias_has_moved(local, made):
    assert score(local, request_id="march").output == "registry:map:1"
    retrain(local, made, seed=2)
    assert score(local, request_id="march").output == "registry:map:1"
    with fails("REQUEST_ID_REUSED"):
        score(local, request_id="march", shift={"temp": 1})


def test_show_gives_the_lineage_and_notices_each_way_of_going_stale(local, made):
    def shown(name="map"):
        return json.loads(elver("show", f"registry:{name}", "--json").stdout)

    result = score(local, **WARMER)
    found = shown()
    assert (found["name"], found["version"], found["kind"]) == ("map", 1, "map")
    assert (found["network"], found["models"], found["stale"]) == ("river:1", ["eel:1"], False)
    assert found["totals"]["eel:1"]["km"] == result.models[0].km
    assert found["surveys"]["eel:1"]["data_hash"] == local.get("eel").data_hash
    text = elver("show", "registry:map").stdout
    assert f"by {found['by']}" in text and f"{result.models[0].km['lost_inside']:,.1f}" in text

    score(local, "eel:1", "registry:river:1", "registry:fixed")
    score(local, "fish-*", "registry:river:1", "registry:fish")
    score(local, "eel", "rivers.gpkg", "registry:uploaded")
    retrain(local, made)
    assert [shown(x)["stale"] for x in ("map", "fixed", "fish", "uploaded")] == [1, 0, 0, 1]
    assert "Stale" in elver("show", "registry:map").stdout
    assert shown("uploaded")["totals"]["eel:1"]["km"]["total"] == pytest.approx(
        result.models[0].km["total"]
    )
    score(local)
    workflows.copy("rivers.gpkg", "registry:river", client=local)
    local.import_(local.export("eel"), "fish-eel")
    assert [shown(name)["stale"] for name in ("map", "fixed", "fish")] == [True, False, True]


def test_a_scored_file_says_when_and_what_was_scored(local):
    score(local, name="map.gpkg")
    record = json.loads(elver("show", "map.gpkg", "--json").stdout)
    assert (datetime.now(UTC) - datetime.fromisoformat(record["made"])).total_seconds() < 600
    assert (record["scored"], record["models"][0]["name"]) == ("registry:river:1", "eel")
    assert "Scored: registry:river:1" in elver("show", "map.gpkg").stdout


def test_what_a_map_rests_on_cannot_be_deleted_before_it(local, made):
    score(local)
    retrain(local, made), workflows.copy("rivers.gpkg", "registry:river", client=local)
    for ref in ("eel:1", "registry:river:1"):
        with fails("VERSION_IN_USE", "registry:map:1"):
            local.delete(ref)
        assert local.prune(ref.removesuffix(":1"), 1) == []
    local.delete("registry:map:1")
    assert local.prune("eel", 1) == local.prune("registry:river", 1) == [1]
    assert stored("registry:river", client=local).num_rows


def test_a_future_is_read_by_the_client(local):
    rivers = read_table("rivers.gpkg")
    future = pa.table({"segment": rivers["segment"], "temp": np.asarray(rivers["temp"]) + 0.5})[::2]
    result = score(local, future=future)
    score(local, name="map.parquet", future=future)
    assert stored("registry:map", client=local).equals(read_table("map.parquet"))
    assert "with warmth derived again" in result.scenario


def test_what_cannot_be_scored_is_refused_before_there_is_a_job(client, made):
    other = {"sample": {"temp": made / "raw/air.tif"}, "derive": {"warmth": "upstream_max:temp"}}
    workflows.network(made / "raw/lines.gpkg", "registry:other", client=client, **other)
    jobs = len(list(client.jobs()))
    for options, words in (
        ({"network": "registry:other"}, "upstream_mean:temp"),
        ({"shift": {"depth": 1}}, "not 'depth'"),
        ({"by": "region"}, "no column 'region'"),
        ({"name": "registry:river"}, "the table to be scored"),
        ({"dask": "inproc://none"}, "own workers"),
    ):
        with fails("INVALID_INPUT", words):
            score(client, **options)
    for options in ({"by": 3}, {"rename": "a"}, {"colour": 1}, {"where": 1}, {"extras": [1]}):
        with fails("INVALID_INPUT"):
            submit(client, **options)
    assert (len(list(client.jobs())), len(client.tables())) == (jobs, 2)


def test_a_job_that_fails_part_way_leaves_nothing(local, registry, in_shares):
    before = blob_bytes(registry)
    with fails("INVALID_INPUT", "no row where"):
        score(local, "fish-*", shift={"temp": 1}, where={"strahler": 99})
    assert (blob_bytes(registry), len(local.tables(newest=True))) == (before, 1)


def test_workers_share_a_large_job_and_outlive_one_that_is_lost(local, registry, in_shares):
    def other_worker():
        while share := helper.claim():
            helper.run(share)
            helped.append(share.parent)

    def stop_after_one(stage, share):
        if any(each.state == "succeeded" for each in opened.jobs.shares(job)):
            raise KeyboardInterrupt

    helped, id = [], submit(local, **WARMER).id
    with closing(Registry(registry)) as opened:
        first, helper = (Runner(opened, name, Terms(600, 5)) for name in ("first", "helper"))
        with pytest.raises(KeyboardInterrupt):
            first.run(job := first.claim(id), stop_after_one)
        thread = threading.Thread(target=other_worker)
        thread.start(), thread.join()
        opened.jobs.release("first", lost=True)
        assert local.wait(id).ref == "registry:map:1"
        assert helped and set(helped) == {id}
        assert [share.attempt for share in opened.jobs.shares(job)] == [1] * (1 + len(helped))
    assert [job.id for job in local.jobs("registry:map")] == [id]
    as_file = score(local, "fish-*", "rivers.gpkg", "map.parquet", **WARMER)
    assert stored("registry:map", client=local).equals(read_table("map.parquet"))
    assert_same_totals(score(local, "fish-*", **WARMER), as_file)


def test_a_cancelled_job_stops_its_shares_and_leaves_nothing(local, registry, in_shares):
    def cancel_once_begun(stage, share):
        if blob_bytes(registry) > before:
            other.cancel(id)

    before, id = blob_bytes(registry), submit(local).id
    with connect(registry) as other, fails("JOB_CANCELLED"):
        local.wait(id, cancel_once_begun)
    with closing(Registry(registry)) as opened:
        assert Runner(opened, "idle", Terms(600, 5)).claim() is None
    assert (blob_bytes(registry), len(local.tables(newest=True))) == (before, 1)


def test_a_map_is_made_on_postgresql(postgres, local, in_shares):
    with connect(postgres.new_database()) as client:
        workflows.copy("rivers.gpkg", "registry:river", client=client)
        for version in local.list("fish-*"):
            client.import_(local.export(version.ref))
        score(client, "fish-*", **WARMER), score(local, "fish-*", **WARMER)
        assert stored("registry:map", client=client).equals(stored("registry:map", client=local))


@pytest.mark.parametrize("network", ["registry:river", "rivers.gpkg"])
def test_a_stored_maps_totals_by_group_are_written_here(local, tmp_path, network):
    result = score(local, "fish-*", network, by="strahler")
    totals = read_table(result.totals_file).to_pandas().groupby("model").total_km.sum()
    for model in result.models:
        assert totals[model.ref] == pytest.approx(model.km["total"])
    assert score(local, "fish-*", network).totals_file is None
    assert not list(tmp_path.glob("*_by_*"))


def test_a_map_of_an_earlier_release_is_not_called_up_to_date(local):
    earlier = Path(__file__).parents[1] / "releases/0.2.0/files/warmer.gpkg"
    workflows.copy(earlier, "registry:map", client=local)
    assert local.table("map").summary.stale is None
    assert "may be stale" in elver("show", "registry:map").stdout


def test_a_year_cannot_name_a_map(local):
    with pytest.raises(InvalidInput, match="all digits"):
        score(local, name="registry:2024")
