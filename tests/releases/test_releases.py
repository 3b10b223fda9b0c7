"""What users stored with any release still opens, whole, and predicts the same."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from elver import workflows
from elver.client import Denied, InvalidInput, connect
from elver.gis.tables import read_table
from elver.registry.database import Database
from tests.engine.tables import simulated
from tests.servers import Served

from .write_files import WARMER

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("**/answers.json"))
FILES = sorted(Path(__file__).parent.glob("*/files"))
EXTENDED = Path(__file__).parent / "0.1.0/extended"


def holds(now, then):
    """Whether all that was there still is. Keys may have been added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def upgraded(release, path):
    """The URL of a copy of a release's registry, after `elver db upgrade`."""
    shutil.copy(release / "registry.sqlite", path)
    with closing(Database(f"sqlite:///{path}")) as database:
        assert database.upgrade() == "0001"
    return f"sqlite:///{path}"


@pytest.fixture
def extended(tmp_path):
    with connect(upgraded(EXTENDED, tmp_path / "elver.db")) as client:
        yield client, json.loads((EXTENDED / "answers.json").read_text())


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_released_registry_opens_and_predicts_the_same(release, tmp_path):
    kept = json.loads((release / "answers.json").read_text())
    with connect(upgraded(release, tmp_path / "elver.db")) as client:
        assert {version.ref for version in client.list()} == set(kept["versions"])
        for ref, expected in kept["versions"].items():
            assert client.get(ref).checksum == expected["checksum"]
            assert holds(client.get(ref).summary, expected.get("summary", {}))
            assert holds(
                client.get(ref).promotion, expected.get("promotion", client.get(ref).promotion)
            )
            columns = client.predict(ref, kept["rows"]).columns
            for name, values in expected["columns"].items():
                np.testing.assert_allclose(columns[name], values, rtol=1e-12)
        assert client.get("brt@champion").version == 1
        assert client.explain("brt:1")  # which reads the stored training data
        imported = client.import_((release / "forest.elver").read_bytes(), "copy")
        assert imported.checksum == kept["versions"]["forest:1"]["checksum"]


def test_released_bounds_are_said_to_be_too_narrow_until_retrained(extended):
    client, _ = extended
    assert "too narrow. Retrain it" in client.get("brt:1").summary.cautions[-1]
    again = client.retrain("brt:1", simulated(200, seed=2))
    assert again.summary.cautions == again.summary.notices
    assert "lower" in client.predict(again.ref, simulated(20)).columns


def test_jobs_and_tokens_are_kept(extended, tmp_path):
    client, kept = extended
    assert [job.to_json() for job in client.jobs()] == kept["jobs"]
    assert client.average("nested", ["inner:1", "part-gam:1"], request_id="once").version == 1
    with Served(tmp_path) as served:
        with connect(served.address, token=kept["token"]) as remote:
            predicted = remote.predict("nested", kept["rows"]).values
        with connect(served.address) as stranger, pytest.raises(Denied):
            stranger.predict("nested", kept["rows"])
    np.testing.assert_allclose(predicted, kept["versions"]["nested:1"]["columns"]["prediction"])


def test_a_released_average_is_retrained_as_its_members_were(extended):
    client, kept = extended
    again = client.retrain("nested:1", simulated(200, seed=2))
    assert [member.weight for member in again.summary.members] == [0.5, 0.5]
    fresh = [
        client.retrain(f"part-{kind}:1", simulated(200, seed=2))
        for kind in ("brt", "forest", "gam")
    ]
    parts = [client.predict(version.ref, kept["rows"]).values for version in fresh]
    expected = np.average(parts, axis=0, weights=[1, 1, 2])
    np.testing.assert_allclose(client.predict(again.ref, kept["rows"]).values, expected)
    assert client.explain("nested:1", parts=["permutation"])["permutation"]
    client.delete("part-gam:1")
    with pytest.raises(InvalidInput, match="beside its members"):
        client.retrain("nested:1", simulated(200, seed=2))
    assert "beside its members" in client.explain("nested:1", parts=["permutation"])["notices"][0]


@pytest.fixture(params=FILES, ids=lambda path: path.parent.name)
def files(request, tmp_path, monkeypatch):
    """A client of the registry that scored a release's files, in a copy of their folder."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "files"))
    with connect(upgraded(request.param, "elver.db")) as client:
        yield client


@pytest.mark.parametrize("network", ["rivers.gpkg", "rivers.parquet", "rivers.csv"])
def test_a_released_network_keeps_its_links_recipes_and_barriers(files, network):
    workflows.score("eel", network, "again.csv", client=files, **WARMER)
    again, then = read_table("again.csv"), read_table("warmer.gpkg")
    for name in ("prediction", "baseline"):
        np.testing.assert_allclose(again[name], then[name], rtol=1e-6)
    opened = {"remove_barrier": "A", "set": WARMER["set"]}
    workflows.score("eel", network, "opened.csv", client=files, **opened)
    assert len(read_table("opened.csv")["prediction"]) == 63
    retrained = workflows.retrain("eel", "surveys.csv", network=network, client=files)
    assert retrained.summary.predictors == files.get("eel:1").summary.predictors
    assert retrained.provenance["recipes"] == files.get("eel:1").provenance["recipes"]


def test_released_scored_files_are_mapped_and_reported(files):
    workflows.map("warmer.gpkg", "warmer.html")
    workflows.report("eel:1", "eel.html", map="warmer.gpkg", client=files)
    workflows.report("fish-*", "fish.html", map="fish.parquet", client=files)
    assert "eel:1" in Path("warmer.html").read_text(encoding="utf-8")
    assert "warmth" in Path("eel.html").read_text(encoding="utf-8")
    assert "richness" in Path("fish.html").read_text(encoding="utf-8").lower()


def test_a_released_community_is_retrained_from_its_long_table(files):
    outcomes = workflows.retrain("fish-*", "catches.csv", network="rivers.gpkg", client=files)
    assert [outcome.result.ref for outcome in outcomes] == ["fish-eel:2", "fish-trout:2"]
