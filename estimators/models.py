"""A classifier for presence and a regressor for amounts."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from ..engine.arrays import Array, Floats
from ..engine.data.table import Column
from ..engine.fit import train
from ..engine.kinds import KINDS
from ..engine.settings import ROLES, Settings
from ..proto.columns import factors_in, to_columns

# Names for the columns that are not predictors, which no real column will have.
_RESPONSE, _WEIGHT, _GROUP = "(response)", "(weight)", "(group)"


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """The parameters are the settings of `elver train`; `settings` takes any of the others."""

    _usual_family: str

    def __init__(
        self,
        kind: str = "brt",
        *,
        trees: int | None = None,
        tree_complexity: int | None = None,
        learning_rate: float | None = None,
        bag_fraction: float | None = None,
        min_node_size: int | None = None,
        family: str | None = None,
        folds: int | None = None,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.kind = kind
        self.trees = trees
        self.tree_complexity = tree_complexity
        self.learning_rate = learning_rate
        self.bag_fraction = bag_fraction
        self.min_node_size = min_node_size
        self.family = family
        self.folds = folds
        self.seed = seed
        self.settings = settings

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Any, fitting: bool) -> dict[str, Column]:
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            return to_columns(validate_data(self, X, reset=fitting, skip_check_array=True))
        least = 2 if fitting else 1
        matrix = validate_data(
            self,
            X,
            reset=fitting,
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            ensure_min_samples=least,
        )
        unnamed = [f"x{index}" for index in range(matrix.shape[1])]
        return dict(zip(getattr(self, "feature_names_in_", unnamed), matrix.T.copy(), strict=True))

    def _fit(
        self,
        table: dict[str, Column],
        factors: list[str],
        y: Array,
        sample_weight: Any,
        groups: Any,
    ) -> Self:
        given = {name: value for name, value in self.get_params().items() if value is not None}
        given |= {**given.pop("settings", {}), "response": _RESPONSE}
        given.setdefault("factors", factors or None)
        given.setdefault("keep_weak", True)  # a search must be able to score a poor candidate
        roles = [given.get(role) for role in ROLES]
        if "exclude" not in given:
            given.setdefault("predictors", [name for name in table if name not in roles])
        kind = KINDS[Settings.read(given).kind]
        given.setdefault("family", kind.family or self._usual_family)
        others: dict[str, Any] = {_RESPONSE: y.astype(np.float64)}
        check_consistent_length(y, sample_weight, groups)
        if sample_weight is not None:
            others[_WEIGHT] = column_or_1d(check_array(sample_weight, ensure_2d=False))
            given["weight"] = _WEIGHT
        if groups is not None:
            others[_GROUP], given["group"] = np.asarray(groups), _GROUP
        self.model_ = train(table | to_columns(others), Settings.read(given))
        if self.model_.summary.is_weak:
            warnings.warn(self.model_.summary.notices[0], stacklevel=3)
        influence = self.model_.summary.influence
        self.feature_importances_ = np.array([influence.get(name, 0) / 100 for name in table])
        return self

    def _mean(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.model_.predict(self._table(X, fitting=False))["prediction"])


class ElverRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    _usual_family = "gaussian"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        y = validate_data(self, y=y, y_numeric=True)
        return self._fit(self._table(X, fitting=True), factors_in(X), y, sample_weight, groups)

    def predict(self, X: Any) -> Floats:
        return self._mean(X)


class ElverClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    _usual_family = "bernoulli"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        y = validate_data(self, y=y)
        table = self._table(X, fitting=True)
        check_classification_targets(y)
        if type_of_target(y) != "binary":
            raise ValueError("Only binary classification is supported. Fit a model for each class.")
        self.classes_, present = np.unique(y, return_inverse=True)
        return self._fit(table, factors_in(X), present, sample_weight, groups)

    def predict_proba(self, X: Any) -> Floats:
        chance = self._mean(X)
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> Array:
        likelier = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likelier])
