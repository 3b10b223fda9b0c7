"""Stored tables have all that models have, and arrive whole or not at all."""

import json
from contextlib import closing

import grpc
import pyarrow as pa
import pytest
from alembic import command, config

from elver import workflows
from elver.client import connect
from elver.client.tables import StoredTables
from elver.gis.addresses import reaching
from elver.gis.source import Target
from elver.gis.tables import read_record, read_table, write_table
from elver.proto import elver_pb2 as pb
from elver.proto.streams import to_runs
from elver.registry import database, tables
from elver.registry.blobs import Blob
from elver.registry.registry import Registry
from elver.service.tables import contents
from tests.servers import eventually
from tests.service.helpers import QUICK, SURVEYS, fails, in_process, stub_for

from .helpers import WARMTH, blob_bytes, elver, numbers, stored


def test_a_network_reads_back_with_its_geometry_and_record(client, made):
    flags = {"sample": {"temp": made / "raw/air.tif"}, "derive": WARMTH}
    built = workflows.network(made / "raw/lines.gpkg", "registry:new", client=client, **flags)
    workflows.network(made / "raw/lines.gpkg", "new.parquet", **flags)
    assert built.output == "registry:new:1"
    assert stored("registry:new", client=client).equals(read_table("new.parquet"))
    assert read_record("copy.parquet") == read_record("new.parquet")
    summary = client.table("new").summary
    assert (summary.kind, summary.rows, summary.id) == ("network", built.check.segments, "segment")


@pytest.mark.parametrize("served", [False, True])
def test_versions_aliases_tags_and_pruning(url, served, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(contents, "GROUP_ROWS", 1000)
    with in_process(url) as server, connect(server.address if served else url) as client:
        with connect(url) as local:
            local.train("sites", SURVEYS, **QUICK)
        of_the_model = blob_bytes(url)
        for seed in range(4):
            workflows.copy(numbers(2500, seed), "registry:sites", client=client)
        assert [version.ref for version in client.list()] == ["sites:1"]
        client.promote("registry:sites:1", "live"), client.promote("registry:sites:2", "live")
        assert client.rollback("registry:sites", "live").version == 1
        assert [move.version for move in client.history("registry:sites")] == [1, 2, 1]
        assert client.annotate("registry:sites@live", {"by": "hand"}).tags == {"by": "hand"}
        assert client.prune("registry:sites", 1) == [2, 3]
        assert stored("registry:sites@live", client=client).equals(numbers(2500, 0))
        assert stored("registry:sites", client=client).equals(numbers(2500, 3))
        with fails("VERSION_IN_USE"):
            client.delete("registry:sites:1")
        client.unalias("registry:sites", "live")
        client.delete("registry:sites:1"), client.delete("registry:sites:4")
        assert (client.tables(), blob_bytes(url)) == ([], of_the_model)


def test_equal_rows_have_one_checksum_and_are_stored_once(local, registry):
    table = numbers(200_000)
    workflows.copy(table, "registry:a", client=local)
    once = blob_bytes(registry)
    workflows.copy(pa.Table.from_batches(table.to_batches(777)), "registry:b", client=local)
    assert local.table("a").checksum == local.table("b").checksum
    assert blob_bytes(registry) == once


def test_a_table_is_not_bounded_by_a_message_or_by_the_memory_for_uploads(registry):
    table = numbers(4_000_000)  # 64 MB
    limits = {"max_message_mb": 4, "max_upload_mb": 20}
    with in_process(registry, **limits) as server, connect(server.address) as client:
        workflows.copy(table, "registry:large", client=client)
        assert stored("registry:large", client=client).equals(table)


def test_a_failure_while_the_rows_are_made_is_raised_and_stores_nothing(client, registry):
    def batches():
        yield from numbers(400_000).to_batches(100_000)
        raise ZeroDivisionError

    before = blob_bytes(registry)
    with reaching(StoredTables(lambda: client)), pytest.raises(ZeroDivisionError):
        write_table(Target.at("registry:half", None, read_record(numbers(1))), batches())
    assert (len(client.tables()), blob_bytes(registry)) == (1, before)


@pytest.mark.parametrize("fault", ["no end", "cut", "garbled", "cancelled"])
def test_an_upload_that_breaks_off_stores_nothing(server, remote, registry, fault):

    table, before = numbers(400_000), blob_bytes(registry)
    runs = list(to_runs(table.schema, table.to_batches(100_000)))

    def messages():
        yield pb.StoreTableRequest(name="half")
        for run in runs[:-3] if fault == "cut" else runs:
            yield pb.StoreTableRequest(data=run[::-1] if fault == "garbled" else run)
        if fault == "cancelled":
            eventually(lambda: blob_bytes(registry) > before)
            raise ConnectionError
        if fault != "no end":
            yield pb.StoreTableRequest(total_rows=table.num_rows)

    with stub_for(server) as stub, pytest.raises(grpc.RpcError):
        stub.StoreTable(messages())
    eventually(lambda: blob_bytes(registry) == before, 10)
    assert [version.name for version in remote.tables()] == ["river"]


def test_the_pieces_of_a_killed_upload_are_cleared_by_a_later_one(url, monkeypatch):
    with closing(Registry(url)) as registry:
        monkeypatch.setattr(tables, "_ABANDONED_SECONDS", -1)
        tables.Upload(registry.database).add([Blob.of(b"left behind")])
        assert blob_bytes(url)
        with registry.tables.upload():
            assert not blob_bytes(url)


def test_a_damaged_piece_is_not_read(local, registry):
    workflows.copy(numbers(100), "registry:sites", client=local)
    with closing(Registry(registry)) as opened:
        piece = contents.Contents.read(opened, opened.versions.get("registry:sites")).groups[0][1][
            1
        ]
        with opened.database.write() as connection:
            connection.exec_driver_sql(f"UPDATE blobs SET data = 'x' WHERE checksum = '{piece}'")
    with fails("DAMAGED"):
        stored("registry:sites", client=local)


def test_a_registry_of_the_first_schema_is_upgraded_with_all_that_it_holds(url):
    with closing(database.Database(url)) as old, old.write(exclusive=False) as connection:
        settings = config.Config(
            attributes={"connection": connection, "version_table": "schema_revision"}
        )
        settings.set_main_option(
            "script_location", database.__file__.replace("database.py", "migrations")
        )
        command.upgrade(settings, "0001")
        connection.exec_driver_sql(
            "INSERT INTO jobs (name, fingerprint, task, data_hash, state, stage, progress, "
            "attempt, losses, lease_until, created) "
            "VALUES ('eel', '', '{}', '', 'cancelled', '', 0, 0, 0, 0, 1)"
        )
    with fails("SCHEMA_TOO_OLD", "elver db upgrade"):
        connect(url)
    assert "now at 0002" in elver("db", "upgrade", "--registry", url).stdout
    with connect(url) as client:
        assert [job.state for job in client.jobs()] == ["cancelled"]
        assert workflows.copy(numbers(5), "registry:sites", client=client).rows == 5


def test_names_of_tables_are_apart_from_those_of_models(local):
    local.train("registry", SURVEYS, **QUICK)
    assert workflows.show("registry:1", client=local).ref == "registry:1"
    with fails("INVALID_INPUT", "names a stored table"):
        local.predict("registry:river", {"a": [1]})
    with fails("TABLE_NOT_FOUND", "list --tables"):
        workflows.copy("registry:eel", "eel.csv", client=local)
    for name in ("registry:a b", "registry:river:2", "registry:river@live"):
        with fails("INVALID_NAME"):
            workflows.copy(numbers(5), name, client=local)


def test_each_scope_reads_what_it_may(registry, local):
    workflows.copy(numbers(5), "registry:sites", client=local)
    with closing(Registry(registry)) as opened:
        tokens = {
            scope: opened.tokens.create(scope, scope) for scope in ("predict", "read", "train")
        }
    place = {"segment": [1]}
    needs = {
        "predict": [lambda client: client.predict("eel", place, network="river")],
        "read": [
            lambda client: client.tables(),
            lambda client: client.table("river"),
            lambda client: client.history("registry:river"),
            lambda client: list(
                client.transport.chunks("ReadTable", pb.ReadTableRequest(table="river"))
            ),
        ],
        "train": [
            lambda client: stored("registry:sites", client=client),
            lambda client: workflows.copy(numbers(5), "registry:more", client=client),
        ],
    }
    with in_process(registry) as server:
        for rank, token in enumerate(tokens.values()):
            with connect(server.address, token=token) as client:
                for needed, actions in enumerate(needs.values()):
                    for action in actions:
                        if rank >= needed:
                            action(client)
                        else:
                            with fails("WRONG_SCOPE"):
                                action(client)
                with fails("INVALID_INPUT" if rank == 2 else "WRONG_SCOPE"):
                    client.predict("eel", {"site": [1]}, network="sites")


def test_the_commands_take_stored_tables(registry, made):
    def as_json(*words):
        return json.loads(elver(*words, "--json").stdout)

    elver("copy", made / "raw/surveys.csv", "-o", "registry:surveys")
    joined = ("--network", "registry:river", "--xy", "lon,lat")
    version = as_json("retrain", "eel", "registry:surveys", *joined)
    assert (version["network"], version["provenance"]["data"]) == ("river:1", "registry:surveys:1")
    assert "--network registry:river:1" in version["provenance"]["command"]
    assert as_json("snap", "registry:surveys", *joined, "-o", "registry:sites")["distances"][
        "snapped"
    ]
    elver("score", "eel", "registry:river", "--remove-barrier", "all", "-o", "registry:map")
    dams = ("--barriers", made / "raw/dams.csv", "--habitat", "prediction")
    elver("connectivity", "registry:map", *dams, "-o", "registry:dams")
    assert as_json("map", "registry:map", "-o", "map.html")["drawn"]
    kinds = {table["name"]: table["kind"] for table in as_json("list", "--tables")}
    assert kinds == dict.fromkeys(("dams", "sites", "surveys"), "table") | {
        "map": "map",
        "river": "network",
    }
    assert as_json("tag", "registry:map", "--tag", "year=2027")["tags"] == {"year": "2027"}
    assert "registry:map@live points to" in elver("promote", "registry:map", "live").stdout
