"""`auto`'s recipes, its ridge member and its calibration."""

import dataclasses

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from elver.engine import storage
from elver.engine.errors import DamagedModelError
from elver.engine.kinds.calibration import fit_line
from elver.engine.settings import Settings
from elver.engine.training.preparation import prepare

from .tables import fit, simulated


@pytest.mark.parametrize(
    ("rows", "given", "kinds"),
    [
        (200, {}, "brt forest forest gam"),
        (80, {}, "brt forest forest gam ridge"),
        (200, {"presence_only": True}, "forest forest ridge"),
    ],
)
def test_the_simple_member_joins_where_records_are_few(rows, given, kinds):
    members = fit(simulated(rows), kind="auto", folds=3, **given).summary.members
    assert [member.kind for member in members] == kinds.split()


def test_a_ridge_is_scikit_learns_on_lines_parabolas_and_levels():
    table = simulated(150, gaps=False)
    model = fit(table, kind="ridge", folds=0)
    x = np.array([table[name] for name in ("a", "b", "noise")]).T
    z = np.clip((x - x.mean(axis=0)) / x.std(axis=0), -3, 3)
    design = np.hstack([z / 20**0.5, z**2 / 80**0.5, np.eye(4)[table["cover"].codes] / 2**0.5])
    expected = LogisticRegression(C=1, tol=1e-8).fit(design, table["y"]).predict_proba(design)
    np.testing.assert_allclose(model.predict(table)["prediction"], expected[:, 1], atol=0.015)


def test_a_ridge_does_not_depend_on_units_and_survives_an_outlier():
    table = simulated(150)
    table["noise"][0] = 1e9
    rescaled = table | {"a": 1e6 * table["a"] + 1e7}
    one, other = (fit(t, kind="ridge", folds=0).predict(t)["prediction"] for t in (table, rescaled))
    np.testing.assert_allclose(one, other, atol=1e-6)
    assert np.corrcoef(one, table["y"])[0, 1] > 0.5


def sites_and_links(rows, intercept, slope):
    random = np.random.default_rng(rows)
    link = random.normal(-1, 2, rows)
    y = (random.random(rows) < expit(intercept + slope * link)).astype(float)
    return prepare({"x": link, "y": y}, Settings(response="y")).sites, link


@pytest.mark.parametrize(("rows", "intercept", "slope"), [(40, 1, 2), (500, -2, 0.4), (3000, 2, 3)])
def test_the_line_has_the_least_penalised_deviance(rows, intercept, slope):
    sites, link = sites_and_links(rows, intercept, slope)

    def loss(line):
        changes = np.array([line[0] + (line[1] - 1) * link.mean(), line[1] - 1])
        return rows * sites.deviance(expit(line[0] + line[1] * link)) + 40 * changes @ changes

    assert fit_line(sites, link) == pytest.approx(minimize(loss, [0, 1]).x, abs=1e-4)


def test_the_line_never_reverses_the_order_of_sites():
    assert fit_line(*sites_and_links(2000, 0, -1))[1] > 0


def test_calibration_brings_auto_nearer_the_truth_on_new_sites():
    model, new = fit(simulated(800), kind="auto", folds=5), simulated(20_000, seed=1)
    slopes = []
    for scorer in (model.scorer, model.scorer.inner):
        link = logit(dataclasses.replace(model, scorer=scorer).predict(new)["prediction"])
        slopes.append(LogisticRegression(C=1e6).fit(link[:, None], new["y"]).coef_.item())
    calibrated, uncalibrated = np.abs(np.subtract(slopes, 1))
    assert calibrated < min(uncalibrated, 0.1)
    assert model.summary.calibration.slope == model.scorer.slope


def test_a_stored_slope_that_reverses_the_map_is_damage():
    model = fit(simulated(100), kind="auto", folds=2)
    reversed_ = dataclasses.replace(model, scorer=dataclasses.replace(model.scorer, slope=-1.0))
    with pytest.raises(DamagedModelError, match="calibration"):
        storage.loads(storage.dumps(reversed_))
