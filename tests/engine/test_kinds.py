"""One harness for every kind of model."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from elver.engine import kinds, storage
from elver.engine.assess.evaluation import evaluate
from elver.engine.data.table import take
from elver.engine.errors import InvalidInput
from elver.engine.fit import fold_scorers, train
from elver.engine.model.model import PredictOptions
from elver.engine.settings import KINDS, Settings
from elver.engine.training.retraining import retraining_settings

from .tables import fit, simulated

CASES = [(kind, "poisson") for kind in KINDS] + [
    (kind, family) for kind in KINDS if kind != "hurdle" for family in ("bernoulli", "gaussian")
]


def table_for(family, seed=0):
    random = np.random.default_rng(seed)
    return simulated(300, seed, family) | {"w": random.uniform(0.5, 2, 300), "o": np.zeros(300)}


@functools.cache
def model_of(kind, family):
    offset = "o" if family == "poisson" else None
    roles = {"weight": "w", "offset": offset, "predictors": "a,b,noise,cover"}
    return fit(table_for(family), kind=kind, family=family, folds=3, bootstrap=3, **roles)


def test_every_kind_is_registered():
    assert tuple(kinds.KINDS) == KINDS


@pytest.mark.parametrize(("kind", "family"), CASES)
def test_fit_save_load_and_score(kind, family):
    model, new = model_of(kind, family), table_for(family, 1)
    assert evaluate(model, new)["correlation"] > 0.45
    assert model.summary["cv"]["correlation"] > 0.4
    assert sum(model.summary["influence"].values()) == pytest.approx(100)
    assert model.summary["influence"]["a"] > model.summary["influence"]["noise"]
    assert json.loads(json.dumps(model.summary, allow_nan=False)) == model.summary

    loaded = storage.loads(storage.dumps(model))
    assert loaded.summary == model.summary
    whole = model.predict(new)
    assert ((whole["lower"] <= whole["prediction"]) & (whole["prediction"] <= whole["upper"])).all()
    for rows in (slice(None), slice(7, 8), slice(100, 140)):
        part = loaded.predict(take(new, rows))
        for name in ("prediction", "lower", "upper", "missing"):
            assert np.array_equal(part[name], whole[name][rows])


@pytest.mark.parametrize("kind", KINDS)
def test_ten_times_the_effort_gives_ten_times_the_count(kind):
    model, table = model_of(kind, "poisson"), table_for("poisson")
    once, tenfold = (
        model.predict(table, PredictOptions(set={"o": np.log(effort)})) for effort in (1, 10)
    )
    np.testing.assert_allclose(tenfold["prediction"], 10 * once["prediction"], rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_the_stored_settings_give_the_model_again(kind):
    model, table = model_of(kind, "poisson"), table_for("poisson")
    for settings in (model.summary["settings"], retraining_settings(model.summary).to_json()):
        again = train(table, Settings.read(settings | {"bootstrap": 0}))
        assert np.array_equal(
            again.predict(table)["prediction"], model.predict(table)["prediction"]
        )


@pytest.mark.parametrize("kind", KINDS)
def test_fold_models_are_like_those_that_gave_the_cv_scores(kind):
    model = model_of(kind, "poisson")
    prepared, folds, scorers = fold_scorers(model, table_for("poisson"))
    parts = [
        s.predict(prepared.sites.take(rows))
        for rows, s in zip(folds.held_out(), scorers, strict=True)
    ]
    assert np.corrcoef(folds.gather(parts), model.held_out)[0, 1] > 0.98


SAME_ON_ANY_THREADS = """
import hashlib
from elver.engine.storage import dumps
from tests.engine.tables import fit, simulated
models = [fit(simulated(200), kind="auto", folds=3, bootstrap=2)]
for family in ("bernoulli", "gaussian", "poisson"):
    models.append(fit(simulated(100_000, family=family), family=family, trees=6, folds=0))
print([hashlib.sha256(dumps(model)).hexdigest() for model in models])
"""


def test_any_number_of_threads_gives_the_same_bytes():
    def digests(threads):
        environment = os.environ | {"ELVER_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        command = [sys.executable, "-c", SAME_ON_ANY_THREADS]
        return subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[2])

    assert digests("1") == digests("3")


@pytest.mark.parametrize(
    ("rows", "share", "given"),
    [(1500, 0.07, {"kind": "gam"}), (200_000, 0.003, {"trees": 30, "learning_rate": 0.3})],
)
def test_a_predictor_that_is_mostly_zero_keeps_its_shape(rows, share, given):
    random = np.random.default_rng(0)
    x = np.where(random.random(rows) < share, random.uniform(0, 10, rows), 0)
    model = fit(
        {"x": x, "y": 10 * ((x > 0) & (x < 5)) + random.normal(0, 0.1, rows)}, folds=0, **given
    )
    assert model.predict({"x": np.array([2.5, 9])})["prediction"] == pytest.approx([10, 0], abs=1.5)


def test_autos_forests_share_the_limit_on_size(monkeypatch):
    monkeypatch.setattr("elver.engine.limits.MAX_MODEL_NODES", 200_000)
    assert fit(simulated(1000), kind="auto", folds=2).nbytes < 2 * 200_000 * 40


def test_a_model_past_the_limit_on_size_is_refused(monkeypatch):
    monkeypatch.setattr("elver.engine.limits.MAX_MODEL_NODES", 1_000)
    with pytest.raises(InvalidInput, match="would pass 1,000 nodes"):
        fit(simulated(), kind="average", members="brt:trees=60,brt:trees=60:seed=1", folds=0)
