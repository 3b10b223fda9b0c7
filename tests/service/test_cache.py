from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa

from elver.client import connect
from elver.registry import schema
from elver.registry.registry import Registry
from elver.service.handlers import cache as caching
from elver.service.handlers.cache import ModelCache

from .helpers import QUICK, ROW, SURVEYS, fails, in_process


@pytest.fixture
def registry(local, sqlite):
    for seed in (1, 2):
        local.train("eel", SURVEYS, seed=seed, **QUICK)
    local.promote("eel:1", "champion")
    with closing(Registry(sqlite)) as opened:
        yield opened


def held(cache):
    return sorted(loaded.version.version for loaded in cache.held())


def damage(registry, ref, change):
    checksum = registry.versions.get(ref).checksum
    data = change(registry.versions.read(checksum))
    with registry.database.write() as connection:
        connection.execute(schema.blobs.update().filter_by(checksum=checksum).values(data=data))


def test_the_least_recently_used_model_makes_room(registry):
    size = ModelCache(registry, 0).get("eel").model.nbytes
    cache = ModelCache(registry, int(2.5 * size))
    for ref in ("eel:1", "eel:2", "eel@champion", "eel"):
        cache.get(ref)
    assert (held(cache), cache.loads, cache.evictions) == ([1, 3], 3, 1)


def test_a_model_that_grows_pushes_another_out(registry):
    size = ModelCache(registry, 0).get("eel").model.nbytes
    cache = ModelCache(registry, int(2.1 * size))
    cache.get("eel:1")
    cache.get("eel:2").model.predict(
        {name: x[np.arange(90_000) % 300] for name, x in SURVEYS.items()}
    )
    assert cache.room() < 0
    cache.trim()
    assert held(cache) == [2]


def test_a_model_larger_than_the_cache_is_held_alone(registry):
    cache = ModelCache(registry, 1)
    cache.get("eel:1"), cache.get("eel:2"), cache.get("eel:2")
    assert (held(cache), cache.loads) == ([2], 2)


def test_a_crowd_loads_a_model_once(registry):
    cache = ModelCache(registry, 1 << 30)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(cache.get, ["eel", "eel:3"] * 8))
    assert cache.loads == 1


def test_the_old_version_answers_while_the_new_one_loads(registry, monkeypatch):
    def read_model(data, read=caching.read_model):
        meanwhile.append(cache.get("eel@champion").version.version)
        return read(data)

    cache, meanwhile = ModelCache(registry, 1 << 30), []
    cache.get("eel@champion")
    registry.aliases.promote("eel:2", "champion", "me")
    monkeypatch.setattr(caching, "read_model", read_model)
    cache.refresh()
    assert [*meanwhile, cache.get("eel@champion").version.version] == [1, 2]


def test_a_damaged_version_does_not_displace_a_good_one(registry):
    cache = ModelCache(registry, 1 << 30)
    cache.get("eel@champion")
    damage(registry, "eel:2", lambda data: data[:-1])
    registry.aliases.promote("eel:2", "champion", "me")
    cache.refresh()
    assert cache.get("eel@champion").version.version == 1


@pytest.mark.parametrize("change", [lambda data: data[:-9], lambda data: data[:-1] + b"?"])
def test_damaged_bytes_are_neither_served_promoted_nor_exported(url, change):
    with connect(url) as local, closing(Registry(url)) as registry:
        local.train("eel", SURVEYS, **QUICK)
        damage(registry, "eel", change)
    with in_process(url) as server, connect(server.address) as client:
        for action in (
            lambda: client.predict("eel", ROW),
            lambda: client.promote("eel", "champion"),
            lambda: client.export("eel"),
        ):
            with fails("DAMAGED", "backup"):
                action()


def test_a_prediction_makes_no_query(local, sqlite, monkeypatch):
    def note(connection, cursor, statement, *rest):
        statements.append(statement)

    monkeypatch.setattr("elver.service.process.server.FOLLOW_SECONDS", 3600)
    statements, token = [], Registry(sqlite).tokens.create("mapper", "predict")
    with in_process(sqlite) as server, connect(server.address, token=token) as client:
        sa.event.listen(sa.Engine, "before_cursor_execute", note)
        try:
            client.predict("eel", ROW)
            to_load = len(statements)
            client.predict("eel", ROW), list(client.predict_stream("eel:1", [ROW]))
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert len(statements) == to_load > 0


def test_a_change_takes_no_more_queries_for_there_being_many_versions_loaded(local):
    def queries_to_promote(alias):
        def note(connection, cursor, statement, *rest):
            statements.append(statement)

        statements = []
        sa.event.listen(sa.Engine, "before_cursor_execute", note)
        try:
            local.promote("eel:1", alias)
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", note)
        return len(statements)

    exported = local.export("eel")
    refs = [local.import_(exported, f"fish{number}").ref for number in range(10)]
    local.predict(refs[0], ROW)
    with_one = queries_to_promote("first")
    for ref in refs:
        local.predict(ref, ROW)
    assert queries_to_promote("second") == with_one
    local.delete(refs[3])
    with fails("MODEL_NOT_FOUND"):
        local.predict(refs[3], ROW)
