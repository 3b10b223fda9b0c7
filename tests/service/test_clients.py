"""What a client does, the same with and without a server."""

import hashlib
import subprocess
import sys

import numpy as np
import pytest

from elver.client import InvalidInput, NotFound, connect
from elver.engine.assess.evaluation import evaluate
from elver.engine.assess.matching import Contender
from elver.engine.model.model import PredictOptions
from elver.engine.storage import loads
from elver.proto import tables
from tests.engine.tables import fit, simulated

from .helpers import ENDLESS, QUICK, ROW, SURVEYS, assert_same, fails

LARGE = simulated(150_000)  # over 4 MiB


def test_a_stored_model_answers_as_the_engine_does(client):
    model = fit(SURVEYS, **QUICK)
    answer = client.predict("eel", SURVEYS)
    assert (answer.name, answer.version) == ("eel", 1)
    assert_same(answer.columns, model.predict(SURVEYS))
    assert answer.values.flags.writeable
    scores = evaluate(model, SURVEYS, fitted=Contender(model, SURVEYS))
    assert client.evaluate("eel", SURVEYS) == {"name": "eel", "version": 1} | scores
    assert client.get("eel").summary == model.summary


def test_options_and_bounds_reach_the_caller(client):
    version = client.train("bounded", SURVEYS, **QUICK | {"bootstrap": np.int64(5)})
    options = {
        "scale": "link",
        "set": {"cover": "town", "noise": np.float32(1)},
        "shift": {"a": 2},
        "extras": ("presence", "mess", "contributions"),
        "threshold": 0.3,
    }
    stored = client.model_bytes("bounded")
    answer = client.predict("bounded", SURVEYS, **options)
    assert hashlib.sha256(stored).hexdigest() == version.checksum
    assert_same(answer.columns, loads(stored).predict(SURVEYS, PredictOptions(**options)))
    assert {"lower", "upper", "presence", "mess_predictor"} <= answer.to_dict().keys()


def test_a_table_over_4_mib_trains_scores_and_evaluates(client):
    version = client.train("large", LARGE, **QUICK | {"trees": 2})
    assert (
        version.summary["training"]["sites"] == client.evaluate("large", LARGE)["sites"] == 150_000
    )
    expected = loads(client.model_bytes("large")).predict(LARGE)
    assert_same(client.predict("large", LARGE).columns, expected)
    assert client.import_(client.export("large")).data_hash == version.data_hash


def test_a_stream_keeps_its_version_and_numbers_rows_throughout(client):
    client.train("moving", SURVEYS, **QUICK)
    empty, bad = tables.take(SURVEYS, slice(0)), ROW | {"a": ["deep"]}
    answers = client.predict_stream("moving", [SURVEYS, empty, ROW, bad], first_row=1000)
    first = next(answers)
    client.train("moving", SURVEYS, **QUICK)

    assert [(a.version, len(a.values)) for a in (first, next(answers), next(answers))] == [
        (1, 300),
        (1, 0),
        (1, 1),
    ]
    with pytest.raises(InvalidInput, match="'a', row 1302: 'deep'"):
        next(answers)
    assert client.predict("moving", ROW).version == 2


def test_an_error_in_the_callers_batches_comes_out_as_itself(client):
    with pytest.raises(ZeroDivisionError):
        list(client.predict_stream("eel", (ROW | {"a": [1 / n]} for n in (1, 0))))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"response": "absent"}, "no column 'absent'"),
        ({"lerning_rate": 1}, "Did you mean learning_rate"),
        ({"trees": 0}, "trees="),
        ({"promote": "champion"}, "test="),
        ({"test": SURVEYS}, "promote="),
        ({"promote": "champion", "test": ROW}, "Check test_response="),
        ({"provenance": {"x": float("nan")}}, "NaN"),
        ({"request_id": "a\0"}, "control characters"),
    ],
)
def test_a_refused_request_stores_nothing(client, options, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        client.train("refused", SURVEYS, **QUICK | options)
    assert list(client.jobs("refused")) == []
    with pytest.raises(NotFound):
        client.get("refused")


@pytest.mark.parametrize(
    ("data", "options", "complaint"),
    [
        ({"a": [1.0]}, {}, "set={'b': 'VALUE'}"),
        ({}, {}, "set={'a': 'VALUE'}"),
        (ROW, {"scale": "log"}, "response or link"),
        (ROW, {"set": {"a": [1]}}, "one number or string"),
        (ROW, {"shift": {"a": "up"}}, "cannot be shifted by"),
        (ROW, {"scael": "link"}, "scael"),
    ],
)
def test_bad_predictions_say_why(client, data, options, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        client.predict("eel", data, **options)


def test_a_job_with_no_skill_fails_and_stores_no_version(client):
    noise = {"x": np.arange(200.0) % 2, "y": np.arange(200) // 2 % 2}
    with fails("NO_SKILL"):
        client.train("noise", noise, response="y")
    assert [(job.state, job.error["reason"]) for job in client.jobs("noise")] == [
        ("failed", "NO_SKILL")
    ]
    with pytest.raises(NotFound):
        client.get("noise")


def test_a_request_id_returns_the_first_result(client):
    first = client.train("once", SURVEYS, request_id="a", provenance={"data": "x.csv"}, **QUICK)
    codes, labels = SURVEYS["cover"].codes, SURVEYS["cover"].labels
    relabelled = SURVEYS | {"cover": (np.where(codes < 0, -1, 3 - codes), labels[::-1])}
    assert client.train("once", relabelled, request_id="a", **QUICK) == first
    assert first.provenance == {"data": "x.csv"}
    assert [client.retrain("once", SURVEYS, request_id="b").version for _ in range(2)] == [2, 2]
    with fails("REQUEST_ID_REUSED"):
        client.train("once", SURVEYS, request_id="a", **QUICK | {"trees": 21})


def test_an_interrupt_cancels_the_job_and_frees_the_worker(client):
    def interrupt(stage, share):
        if 0 < share < 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.train("interrupted", SURVEYS, progress=interrupt, **ENDLESS)
    (job,) = client.jobs("interrupted")
    with fails("JOB_CANCELLED"):
        client.wait(job.id)
    assert client.train("interrupted", SURVEYS, **QUICK).version == 1


def test_an_interrupted_request_id_is_taken_up_again(local):
    def interrupt(stage, share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        local.train("eel", SURVEYS, request_id="a", progress=interrupt, **QUICK)
    assert local.train("eel", SURVEYS, request_id="a", **QUICK).version == 2


def test_a_change_is_seen_by_the_next_prediction(client):
    for seed in (1, 2, 3):
        client.train("live", SURVEYS, seed=seed, **QUICK)
        client.promote("live", "champion")
        assert client.predict("live@champion", ROW).version == seed
    assert client.rollback("live", "champion").version == 2
    assert client.predict("live@champion", ROW).version == 2

    client.delete("live:3")
    assert client.predict("live", ROW).version == 2
    assert client.prune("live", 1) == [1]
    client.unalias("live", "champion")
    for ref in ("live:1", "live:3", "live@champion"):
        with pytest.raises(NotFound):
            client.predict(ref, ROW)
    assert [move.version for move in client.history("live")] == [1, 2, 3, 2, None]


def test_an_export_moves_to_another_registry_whole(client, tmp_path):
    client.train("moved", SURVEYS, **QUICK)
    original = client.annotate("moved", {"region": "waikato"}, "Kōaro")
    with connect(f"sqlite:///{tmp_path}/other.db") as other:
        copy = other.import_(client.export("moved"), "copy")
        assert (copy.ref, copy.tags, copy.description) == ("copy:1", original.tags, "Kōaro")
        assert (copy.checksum, copy.diff(original)) == (original.checksum, {})
        assert_same(
            other.predict("copy", SURVEYS).columns, client.predict("moved", SURVEYS).columns
        )


def test_registered_versions_average_into_a_new_one(client):
    refs = [
        client.train("member", SURVEYS, **QUICK | {"folds": 3, "trees": n}).ref for n in (20, 40)
    ]
    version = client.average("mean", ["member:1", "member"])
    assert [member["name"] for member in version.summary["members"]] == refs
    expected = np.mean([client.predict(ref, SURVEYS).values for ref in refs], axis=0)
    np.testing.assert_allclose(client.predict("mean", SURVEYS).values, expected)
    with pytest.raises(InvalidInput, match="twice"):
        client.average("mean", ["member:2", "member"])


def test_listing_crosses_pages(local):
    exported = local.export("eel")
    for _ in range(52):
        local.import_(exported)
        local.submit("eel", SURVEYS, **QUICK)
    assert [version.version for version in local.list()] == list(range(1, 54))
    assert [version.ref for version in local.list(newest=True)] == ["eel:53"]
    assert [job.id for job in local.jobs()] == list(range(53, 0, -1))


SCRIPT = """
import sys, psutil
from elver.client import connect
client = connect()
table = {"x": list(range(0, 200, 2)), "y": [0] * 50 + [1] * 50}
settings = {"response": "y", "trees": 5, "folds": 0}
other = client.submit("other", table, **settings)
print(client.train("eel", table, **settings).ref, client.job(other.id).state)
print(psutil.Process().net_connections(), psutil.Process().children(), "alembic" in sys.modules)
"""


def test_a_plain_script_runs_only_its_own_job_with_no_port_or_process(local, tmp_path, monkeypatch):
    monkeypatch.delenv("ELVER_SERVER", raising=False)
    monkeypatch.delenv("ELVER_REGISTRY", raising=False)
    (tmp_path / "script.py").write_text(SCRIPT)
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert printed == "eel:2 queued\n[] [] False\n"
