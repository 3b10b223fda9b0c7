import pytest

from elver.client import connect
from tests.servers import Served, freeze, postgres, url  # noqa: F401

from .helpers import QUICK, SURVEYS


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """One `elver serve` that tests share. They may add models, but must leave `eel` alone."""
    with Served(tmp_path_factory.mktemp("served"), None, "--http-port", 0) as server:
        with server.connect() as client:
            client.train("eel", SURVEYS, **QUICK)
        yield server


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path}/elver.db"


@pytest.fixture
def local(sqlite):
    """An embedded client of `sqlite`, which has one version of `eel`."""
    with connect(sqlite) as client:
        client.train("eel", SURVEYS, **QUICK)
        yield client


@pytest.fixture(params=["embedded", "remote"])
def client(request):
    """Either kind of client, of a registry that has `eel`."""
    if request.param == "embedded":
        yield request.getfixturevalue("local")
    else:
        with request.getfixturevalue("served").connect() as remote:
            yield remote
