from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from elver.registry import schema
from elver.registry.blobs import Blob
from elver.registry.errors import RegistryError
from elver.registry.versions import Details

DETAILS = Details(elver_version="0.1.0", summary={"trees": 3, "note": "kōaro\0"})


def add(registry, name="eel", model=b"model", data=b"data"):
    return registry.versions.add(name, Blob.of(model), Blob.of(data), DETAILS)


def stored(registry):
    """The contents of every blob."""
    with registry.database.read() as connection:
        return sorted(connection.scalars(sa.select(schema.blobs.c.data)))


def execute(registry, statement):
    with registry.database.write() as connection:
        connection.execute(sa.text(statement) if isinstance(statement, str) else statement)


def at_once(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


@contextmanager
def refused(reason, match=None):
    with pytest.raises(RegistryError, match=match) as caught:
        yield
    assert caught.value.reason == reason
