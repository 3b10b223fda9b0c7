"""The commands for versions, jobs, tokens and retraining."""

import json
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner

from elver.cli.main import main
from tests.engine.tables import simulated

from .helpers import QUICK, SURVEYS


@pytest.fixture
def elver(tmp_path, local, sqlite, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        environment = {"ELVER_REGISTRY": sqlite, "ELVER_SERVER": None, "ELVER_DEBUG": None}
        result = CliRunner().invoke(main, shlex.split(line), env=environment)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in line else result.output

    return run


def frame(rows, seed):
    table = simulated(rows, seed)
    return pd.DataFrame(table | {"cover": table["cover"].tolist()})


def test_a_versions_life(elver, local, tmp_path):
    local.train("eel", SURVEYS, **QUICK | {"trees": 30})
    assert elver("promote eel:1 champion") == "eel@champion points to eel:1\n"
    assert "not what was expected" in elver("promote eel champion --expect 2", 1)
    assert elver("promote eel champion --json")["previous"] == 1
    assert "points to eel:1 (was eel:2)" in elver("rollback eel champion")
    assert [move["version"] for move in elver("history eel --json")] == [1, 2, 1]
    assert "rollback" in elver("history eel champion")
    assert elver("diff eel:1 eel:2 --json")["changes"]["settings.trees"] == [20, 30]
    assert "training.deviance" in elver("diff eel:1 eel:2")
    assert elver("tag eel --tag region=waikato --description Spring") == elver("tag eel")
    assert "region=waikato" in elver("tag eel")

    elver("export eel -o eel.elver")
    assert (tmp_path / "eel.elver").stat().st_mode & 0o077 == 0
    assert "exists" in elver("export eel -o elver.db", 2)
    assert elver("import eel.elver") == "Imported eel:3\n"
    assert "elver export" in elver("import elver.db", 2)
    assert "eel@champion points to" in elver("delete eel:1", 1)
    assert elver("prune eel --keep 1 --dry-run") == "Would delete eel:2\n"
    assert elver("prune eel --keep 1 --json")["versions"] == [2]
    assert elver("list").splitlines()[1].split()[:4] == ["eel:1", "champion", "brt", "y"]
    elver("unalias eel champion"), elver("delete eel:1")
    assert [version["version"] for version in elver("list --json")] == [3]
    assert "Did you mean eel" in elver("list eels", 2)


def test_jobs(elver, local):
    local.submit("later", SURVEYS, **QUICK), local.submit("never", SURVEYS, **QUICK)
    assert elver("jobs cancel 3 --json")["state"] == "cancelled"
    assert [job["id"] for job in elver("jobs list --state queued --json")] == [2]
    assert elver("jobs wait 2 --json")["name"] == "later"
    assert "later:1" in elver("jobs show 2")
    assert len(elver("jobs list --limit 2").splitlines()) == 3
    assert "no job 9" in elver("jobs show 9", 2)


def test_tokens_and_the_database(elver, tmp_path):
    secret = elver("tokens create mapper --json")["token"]
    assert secret.encode() not in (tmp_path / "elver.db").read_bytes()
    elver("tokens revoke mapper")
    (token,) = elver("tokens list --json")
    assert (token["scope"], bool(token["revoked"])) == ("predict", True)
    assert "predict, read, train, admin" in elver("tokens create other --scope root", 2)
    assert "already" in elver("db upgrade")
    assert "now at" in elver("db upgrade --registry sqlite:///new.db")


def test_retraining_tells_a_scheduler_what_happened(elver):
    every, trusted = frame(1000, 1).rename_axis("segment"), frame(300, 2)
    trusted.index += 1000
    pd.concat([every, trusted]).drop(columns="y").rename_axis("segment").to_csv("network.csv")
    every.y[:200].to_csv("old.csv"), every.y.to_csv("new.csv"), (1 - every.y).to_csv("wrong.csv")
    trusted.y.rename_axis("segment").rename("seen").to_csv("trusted.csv")
    network = "--network network.csv"
    elver(f"train fish old.csv --response y {network} --id segment --trees 60 --learning-rate 0.1")
    elver("promote fish champion")

    tested = f"{network} --promote champion --test trusted.csv --test-response seen"
    assert "did not take the alias" in elver(f"retrain fish wrong.csv {tested}", 3)
    for _ in range(2):
        version = elver(f"retrain fish new.csv {network} --promote champion --request-id a --json")
        assert (version["version"], version["aliases"]) == (3, ["champion"])
        assert version["provenance"]["retrained_from"] == "fish:2"
    assert "no column 'a'" in elver("retrain fish new.csv", 2)
    assert elver(f"retrain fish new.csv {network} --json")["promotion"] is None
    assert elver("average both fish:3 fish:4 --json")["kind"] == "average"
