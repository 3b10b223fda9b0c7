import shutil

import pytest

from elver import workflows
from elver.client import connect
from elver.simulation.files import write_files
from tests.servers import postgres, url  # noqa: F401
from tests.service.helpers import in_process

from .helpers import QUICK, WARMTH, Web


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """A folder with a simulated river as a file and as `registry:river`, and models of it."""
    folder = tmp_path_factory.mktemp("rivers")
    write_files(folder)
    raw = folder / "raw"
    flags = {"sample": {"temp": raw / "air.tif"}, "barriers": raw / "dams.csv", "derive": WARMTH}
    workflows.network(raw / "lines.gpkg", folder / "rivers.gpkg", barrier_id="name", **flags)
    with connect(f"sqlite:///{folder}/elver.db") as client:
        workflows.copy(folder / "rivers.gpkg", "registry:river", client=client)
        joined = {"network": "registry:river", "xy": "lon,lat", "client": client}
        surveys = {"data": raw / "surveys.csv", "response": "eel", **joined}
        workflows.train("eel", **surveys, **QUICK)
        workflows.train("bounded", **surveys, kind="gam", bootstrap=10, folds=2)
        records = {"species": "species", "visit": "card", "exclude": "count,fish_mm"}
        workflows.train("fish", raw / "catches.csv", kind="brt", **records, **joined, **QUICK)
        workflows.promote("fish-*", "champion", client=client)
    return folder


@pytest.fixture
def registry(made, tmp_path, monkeypatch):
    """The URL of a copy of that registry, which commands use. Its files are in this folder."""
    for name in ("elver.db", "rivers.gpkg"):
        shutil.copy(made / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ELVER_REGISTRY", f"sqlite:///{tmp_path}/elver.db")
    return f"sqlite:///{tmp_path}/elver.db"


@pytest.fixture
def local(registry):
    with connect(registry) as client:
        yield client


@pytest.fixture
def server(registry):
    with in_process(registry) as running:
        yield running


@pytest.fixture
def remote(server):
    with connect(server.address) as client:
        yield client


@pytest.fixture(params=["local", "remote"])
def client(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def web(registry):
    with in_process(registry, http_port=0) as running:
        yield Web(running.url)
