"""Tables in a real PostGIS, and in a local S3 server."""

import json
import logging

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer
from pyarrow import fs

from elver import workflows
from elver.client import ElverError
from elver.gis.addresses import reaching, secrets_of, split_address, without_secrets
from elver.gis.geometry import geometry_of, same_crs
from elver.gis.records import NO_RECORD
from elver.gis.source import Target
from elver.gis.tables import read_record, read_table, write_table
from tests.service.helpers import fails

from .helpers import QUICK, elver, numbers, stored

SECRET = "p@ss/w0rd"


@pytest.fixture
def database(postgres, registry):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE EXTENSION postgis; CREATE SCHEMA maps")
        yield url, lambda query: (rows := connection.execute(query)).description and rows.fetchall()


@pytest.fixture(scope="module")
def s3_server():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(s3_server, registry, monkeypatch, tmp_path):
    variables = {"ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy", "ENDPOINT_URL": s3_server}
    for name, value in (
        variables | {"EC2_METADATA_DISABLED": "true", "REGION": "us-east-1"}
    ).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    store = fs.S3FileSystem(endpoint_override=s3_server, allow_bucket_creation=True)
    store.create_dir(name := tmp_path.name.replace("_", "-").lower())
    return name, store


def failing_part_way():
    yield from numbers(1000).to_batches(100)
    raise ZeroDivisionError


def assert_round_trip(address):
    workflows.score("eel", "rivers.gpkg", "file.parquet", shift={"temp": 1})
    workflows.copy("rivers.gpkg", address.format("rivers"))
    workflows.score("eel", address.format("rivers"), address.format("map"), shift={"temp": 1})
    ours, file = stored(address.format("map")), read_table("file.parquet")
    assert ours.to_pydict() == file.to_pydict()
    assert same_crs(geometry_of(ours.schema).crs, geometry_of(file.schema).crs)
    record = read_record("copy.parquet")
    assert (record.network, record.barriers) == (
        read_record("file.parquet").network,
        read_record("rivers.gpkg").barriers,
    )
    with reaching(None), pytest.raises(ZeroDivisionError):
        write_table(Target.at(address.format("map"), None, NO_RECORD), failing_part_way())
    assert stored(address.format("map")).equals(ours)
    with fails("INVALID_INPUT", "Check"):
        stored(address.format("absent"))


def test_postgis_holds_geometry_and_record_and_is_replaced_whole_or_not_at_all(database):
    url, sql = database
    assert_round_trip(url + "?table=maps.{}")
    assert sql("SELECT f_table_name, srid, left(type, 10) FROM geometry_columns ORDER BY 1") == [
        (name, 32760, "LINESTRING") for name in ("map", "rivers")
    ]
    ((km,),) = sql("SELECT sum(ST_Length(geom)) / 1000 FROM maps.map")
    assert km == pytest.approx(sum(read_table("rivers.gpkg")["length_km"].to_pylist()), rel=0.01)


def test_replacing_a_table_keeps_its_views_and_grants_and_spares_anothers(database):
    url, sql = database
    workflows.copy(numbers(5), f"{url}?table=sites")
    sql("CREATE VIEW deep AS SELECT site FROM sites; GRANT SELECT ON sites TO PUBLIC")
    workflows.copy(numbers(7), f"{url}?table=sites")
    assert sql("SELECT count(*) FROM deep") == [(7,)]
    with pytest.raises(ElverError, match="nothing in it was changed"):
        workflows.copy(numbers(9).select(["site"]), f"{url}?table=sites")
    sql("DROP VIEW deep")
    workflows.copy(numbers(9).select(["site"]), f"{url}?table=sites")
    assert sql("SELECT has_table_privilege('public', 'sites', 'SELECT')") == [(True,)]
    with fails("INVALID_INPUT", "Elver did not write"):
        workflows.copy(numbers(5), f"{url}?table=spatial_ref_sys")


def test_an_agencys_own_table_is_read_in_the_order_of_its_key(database):
    url, sql = database
    sql(
        """CREATE TABLE "Sites" (id numeric(14, 0) PRIMARY KEY, depth numeric(5, 2), code char(3),
        key uuid, seen date, place geography(Point));
        INSERT INTO "Sites" VALUES (55000900000002, 1.25, '007', NULL, NULL, NULL),
        (55000900000001, NULL, NULL, gen_random_uuid(), '2027-01-02', 'POINT(175 -37)')"""
    )
    table = stored(f"{url}?table=Sites")
    assert table.select(["id", "depth", "code"]).to_pydict() == {
        "id": [55000900000001, 55000900000002],
        "depth": [None, 1.25],
        "code": [None, "007"],
    }
    assert same_crs(geometry_of(table.schema).crs, "EPSG:4326")


def test_names_stay_text_and_long_ones_come_back(database):
    url, sql = database
    names = ['a"; DROP TABLE spatial_ref_sys; --', "Īnanga %s $1", "x" * 70, "x" * 71]
    table = pa.table({name: ["it's", None] for name in names})
    workflows.copy(table, f"{url}?table=maps.o'd%22d;")
    assert stored(f"{url}?table=maps.o'd%22d;").equals(table)
    assert sql("SELECT tablename FROM pg_tables WHERE schemaname = 'maps'") == [("o'd\"d;",)]


def test_a_coordinate_system_with_no_code_survives(database, shared):
    lines = shared / "data/nhdplus/new_hope.gpkg"
    workflows.copy(lines, address := f"{database[0]}?table=new_hope")
    assert same_crs(
        geometry_of(stored(address).schema).crs, geometry_of(read_table(lines).schema).crs
    )


def test_no_password_reaches_a_record_a_message_or_provenance(database, made, caplog):
    caplog.set_level(logging.DEBUG, "elver")
    url = database[0].replace("elver@", f"elver:{SECRET}@")
    rivers, surveys = f"{url}?table=rivers", f"{database[0]}?password={SECRET}&table=surveys"
    said = [
        elver("copy", "rivers.gpkg", "-o", rivers, "--json").stdout,
        elver("copy", made / "raw/surveys.csv", "-o", surveys).stdout,
        elver("score", "eel", rivers, "-o", f"{url}?table=map", "--json").stdout,
        elver("show", f"{url}?table=map", "--json").stdout,
    ]
    version = workflows.train(
        "trout", surveys, response="eel", network=rivers, xy="lon,lat", **QUICK
    )
    for wrong in (f"{url}?table=none", f"{url}x?table=rivers", url):
        with pytest.raises(ElverError) as caught:
            stored(wrong)
        said.append(str(caught.value))
    assert version.provenance.network == f"{database[0]}?table=rivers"
    assert "w0rd" not in json.dumps([said, version.provenance, caplog.text])


@pytest.mark.parametrize(
    ("given", "shown", "secrets"),
    [
        ("postgresql://h:5432/d?table=a@b", "postgresql://h:5432/d?table=a@b", {}),
        (
            "postgres://u:a%40b@h/d?table=t",
            "postgres://u@h/d?table=t",
            {"user": "u", "password": "a@b"},
        ),
        ("postgresql://h/d?table=t&password=x", "postgresql://h/d?table=t", {"password": "x"}),
        (
            "s3://key:se/cret@b/k.parquet",
            "s3://b/k.parquet",
            {"user": "key", "password": "se/cret"},
        ),
    ],
)
def test_secrets_are_kept_apart(given, shown, secrets):
    with reaching(None):
        assert without_secrets({"sample": [f"rock={given}"]}) == {"sample": [f"rock={shown}"]}
        assert secrets_of(shown) == secrets


@pytest.mark.parametrize(
    "address",
    [
        "registry:rock",
        "registry:rock:3",
        "registry:rock@live",
        "postgresql://h:1/d?table=a.b",
        "s3://b/k.pq",
    ],
)
def test_a_column_may_follow_an_address(address):
    assert split_address(address) == (address, [])
    assert split_address(f"{address}:type:class") == (address, ["type", "class"])


def test_s3_holds_geometry_and_record_and_is_replaced_whole_or_not_at_all(bucket):
    name, store = bucket
    assert_round_trip(f"s3://{name}/maps/{{}}.parquet")
    listed = store.get_file_info(fs.FileSelector(f"{name}/maps"))
    assert [file.base_name for file in listed] == ["map.parquet", "rivers.parquet"]


def test_a_folder_of_partitions_in_s3_is_one_table(bucket):
    name, store = bucket
    table = numbers(10).append_column("region", pa.array(["east"] * 5 + ["west"] * 5))
    pq.write_to_dataset(table, f"{name}/sites", ["region"], filesystem=store)
    assert stored(f"s3://{name}/sites").equals(table)
