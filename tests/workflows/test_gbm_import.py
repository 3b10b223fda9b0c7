"""Models fitted in real R enter the registry, and predict what R does."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from elver import workflows
from elver.client import InvalidInput, connect
from elver.gis.formats.r_objects import read_r_objects
from tests.cli.running import Elver
from tests.servers import Served, program

FITS = (
    *("bernoulli", "adaboost", "gaussian", "laplace", "poisson"),
    *("matrix", "step", "fixed", "more", "unseen", "rounded"),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    script, environment = Path(__file__).with_name("gbm_fits.R"), os.environ | {"LC_ALL": "C.UTF-8"}
    subprocess.run([program("Rscript"), script], cwd=folder, env=environment, check=True)
    return folder


@pytest.fixture(scope="module")
def answers(folder):
    return json.loads((folder / "answers.json").read_text())


@pytest.fixture(scope="module")
def new(answers):
    return pd.DataFrame(answers["new"])


@pytest.fixture
def client(elver):
    with connect(elver.registry) as client:
        yield client


@pytest.mark.parametrize("name", FITS)
def test_predictions_are_rs(client, folder, answers, new, name):
    version = workflows.import_(folder / f"{name}.rds", client=client)
    assert version.ref == f"{name}:1" and new.warmth.isna().any() and new["size"].isna().any()
    predicted = client.predict(name, new, scale="link").values
    np.testing.assert_allclose(predicted, answers["expected"][name], rtol=0, atol=1e-10)
    assert (version.summary.cv is None) == (name == "laplace")


@pytest.mark.parametrize("name", ["held-xdr", "held-ascii", "held-native"])
def test_environments_in_a_file_are_passed_over(folder, name):
    held = read_r_objects(folder / f"{name}.rds")[name]
    assert held["n"].number() == 250 and held["long"].numbers().tolist() == list(range(1, 253))


def test_it_is_a_full_version(elver, client, folder, answers, new, tmp_path):
    shown = elver("import", folder / "one.RData", "--name eel")
    assert "Imported eel:1" in shown.stdout and "the number that dismo chose" in shown.stderr
    summary, influence = client.get("eel").summary, answers["influence"]
    assert summary.response == "seen" and summary.training.sites == 400
    assert summary.influence == pytest.approx(
        dict(zip(*map(influence.get, ("var", "rel.inf")), strict=True))
    )
    scored = workflows.score(
        "eel", new, presence=True, mess=True, contributions=True, client=client
    )
    link = scored.filter(like="contribution_").sum(axis=1)
    np.testing.assert_allclose(link, answers["expected"]["step"], atol=1e-9)
    assert scored.mess.notna().all() and 0 < scored.presence.mean() < 1
    elver("report eel -o", tmp_path / "page.html")
    client.promote("eel:1", "champion")
    again = workflows.retrain("eel", new, promote="champion", client=client)
    assert again.summary.predictors == summary.predictors and again.promotion.sites > 200
    assert again.summary.settings.learning_rate == 0.005
    assert all(
        row.test.auc > 0.7 for row in workflows.compare("eel:1", "eel:2", test=new, client=client)
    )
    assert client.import_(client.export("eel:1"), "copy").checksum == client.get("eel:1").checksum


def test_weights_and_an_offset_keep_their_names_through_a_server(folder, new, tmp_path):
    with Served(tmp_path) as served, served.connect() as client:
        settings = workflows.import_(
            folder / "two.RData", name="poisson", client=client
        ).summary.settings
        assert (settings.weight, settings.offset) == ("trust", "log_effort")
        assert client.evaluate("poisson", new).deviance_explained > 0


def test_what_a_fit_without_its_data_lacks_is_said(elver, client, folder, new):
    assert "did not keep its data" in elver("import", folder / "laplace.rds").stderr
    assert "undefined" in elver("show laplace").stdout and "laplace:1" in elver("list").stdout
    assert client.get("laplace").summary.training.deviance is None
    assert client.evaluate("laplace", new).correlation > 0.5
    assert "did not keep its data" in elver.refusal("explain laplace")
    client.promote("laplace:1", "champion")
    again = client.retrain("laplace", new[:150], promote="champion", test=new[150:])
    assert again.promotion.sites == 150


@pytest.mark.parametrize(
    ("file", "complaint"),
    [
        ("transformed.rds", r"computes 'log\(trust\)'"),
        ("effort.rds", r"computes 'offset\(log\(trust\)\)'"),
        ("quantile.rds", "family is 'quantile'"),
        ("blank.rds", "gear has the levels ''"),
        ("linear.rds", "no fit from gbm or dismo, only 'lm'"),
        ("gutted.rds", "not a whole gbm fit"),
        ("two.RData", "holds the fits 'poisson', 'matrix'"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(client, folder, file, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        workflows.import_(folder / file, name="eel", client=client)
    assert not client.list()


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:-200], lambda data: b"a,b\n1,2\n", lambda _: b""]
)
def test_a_damaged_or_foreign_file_is_refused(folder, tmp_path, spoil):
    (tmp_path / "model.rds").write_bytes(spoil((folder / "matrix.rds").read_bytes()))
    assert "is damaged, is not an R file" in Elver(tmp_path).refusal(
        "import", tmp_path / "model.rds"
    )
