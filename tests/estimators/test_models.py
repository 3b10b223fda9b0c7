import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from elver.estimators import ElverClassifier, ElverRegressor
from tests.engine.tables import fit, labels_of, simulated

# The checks fit to as few as ten rows, often of noise, which the defaults rightly refuse.
TINY = {
    "trees": 40,
    "learning_rate": 0.2,
    "bag_fraction": 1,
    "min_node_size": 1,
    "tree_complexity": 3,
    "folds": 0,
}
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "node sizes and bags count rows, not weight",
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [ElverClassifier, ElverRegressor])
def test_scikit_learns_checks(kind):
    results = check_estimator(kind(**TINY), expected_failed_checks=EXCEPTIONS, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_data_frame_gives_the_engines_model():
    table = simulated() | {"reach": np.arange(400) // 2 * 1.0}
    frame = pd.DataFrame(table | {"cover": labels_of(table["cover"])})
    found, reach = frame.pop("y").map({0: "absent", 1: "present"}), frame.pop("reach")
    estimator = ElverClassifier(trees=50, settings={"monotone": {"a": 1}}).fit(
        frame, found, groups=reach
    )
    model = fit(table, trees=50, monotone="a=+", group="reach")
    assert np.array_equal(estimator.predict_proba(frame)[:, 1], model.predict(table)["prediction"])
    assert estimator.model_.summary["cv"]["auc"] == model.summary["cv"]["auc"]
    assert estimator.feature_importances_.argmax() == 0


def test_a_grid_search():
    table = simulated(family="gaussian")
    search = GridSearchCV(ElverRegressor(folds=0, learning_rate=0.1), {"trees": [1, 60]}, cv=3)
    assert search.fit(np.column_stack([table["a"], table["b"]]), table["y"]).best_params_ == {
        "trees": 60
    }


def test_an_offset_is_not_also_a_predictor():
    table = simulated(family="poisson")
    frame = pd.DataFrame({"a": table["a"], "effort": table["noise"]})
    estimator = ElverRegressor(family="poisson", trees=20, settings={"offset": "effort"})
    assert estimator.fit(frame, table["y"]).feature_importances_.tolist() == [1, 0]
