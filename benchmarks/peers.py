"""Other libraries' boosted trees, each set up as like Elver's as it allows.

Each takes its data in the form that suits it best. Making that form is no part of what is timed.

Each grows as many trees as Elver, with as many leaves. CatBoost's are symmetric, with eight leaves
in place of six, at twice the learning rate, and with levels given as numbers. scikit-learn has no
bagging.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .harness import installed, version


class Recipe(NamedTuple):
    trees: int
    splits: int
    rate: float
    threads: int
    levels: int | None = None  # which predictor is categorical, and holds level codes
    binned: bool = False  # for a peer that can also search every value


# From (rows, predictors), a call that predicts them: each row's probability.
Model = Callable[[np.ndarray], Callable[[], np.ndarray]]


@dataclass(frozen=True)
class Peer:
    module: str
    label: str
    # From (rows, predictors), the response and a recipe, a call that fits them.
    prepare: Callable[[np.ndarray, np.ndarray, Recipe], Callable[[], Model]]

    @property
    def is_installed(self) -> bool:
        return installed(self.module)

    def __str__(self) -> str:
        return f"{self.label} {version(self.module)}" if self.is_installed else self.label


def _lightgbm(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> Callable[[], Model]:
    import lightgbm

    settings = {"objective": "binary", "num_leaves": recipe.splits + 1, "min_data_in_leaf": 10}
    settings |= {"learning_rate": recipe.rate, "bagging_fraction": 0.5, "bagging_freq": 1}
    settings |= {"num_threads": recipe.threads, "verbose": -1}
    levels = [] if recipe.levels is None else [recipe.levels]

    def fit() -> Model:
        data = lightgbm.Dataset(x, y, categorical_feature=levels)
        model = lightgbm.train(settings, data, recipe.trees)
        return lambda new: lambda: model.predict(new, num_threads=recipe.threads)

    return fit


def _xgboost(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> Callable[[], Model]:
    import xgboost

    settings = {"objective": "binary:logistic", "grow_policy": "lossguide", "max_depth": 0}
    settings |= {"max_leaves": recipe.splits + 1, "eta": recipe.rate, "subsample": 0.5}
    kinds = ["c" if index == recipe.levels else "q" for index in range(x.shape[1])]

    def fit() -> Model:
        data = xgboost.QuantileDMatrix(
            x, y, feature_types=kinds, enable_categorical=True, nthread=recipe.threads
        )
        model = xgboost.train(settings | {"nthread": recipe.threads}, data, recipe.trees)
        return lambda new: _on(new.astype(np.float32), model.inplace_predict)

    return fit


def _catboost(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> Callable[[], Model]:
    """Its trees are symmetric, and its levels numbers, which spares it hashing them."""
    import catboost

    depth, data = recipe.splits.bit_length(), catboost.Pool(x, y)

    def fit() -> Model:
        # Its penalty halves each step, or nearly, so its rate is doubled.
        model = catboost.CatBoostClassifier(recipe.trees, 2 * recipe.rate, depth, verbose=0)
        model.set_params(thread_count=recipe.threads, allow_writing_files=False).fit(data)
        return lambda new: _on(
            catboost.Pool(np.asfortranarray(new, np.float32)),
            lambda pool: model.predict_proba(pool, thread_count=recipe.threads)[:, 1],
        )

    return fit


def ydf_columns(x: np.ndarray, levels: int | None = None) -> dict[str, np.ndarray]:
    columns = {f"x{index}": np.ascontiguousarray(own, np.float32) for index, own in enumerate(x.T)}
    if levels is not None:
        codes = x[:, levels]
        columns[f"x{levels}"] = np.where(np.isnan(codes), b"", b"level " + codes.astype("S4"))
    return columns


def ydf_model(model: Any, levels: int | None, threads: int) -> Model:
    import ydf

    def on(new: np.ndarray) -> Callable[[], np.ndarray]:
        spec, needed = model.data_spec(), model.input_feature_names()
        data = ydf.create_vertical_dataset(
            ydf_columns(new, levels), data_spec=spec, required_columns=needed
        )
        return lambda: model.predict(data, num_threads=threads)

    return on


def _ydf(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> Callable[[], Model]:
    import ydf

    ydf.verbose(0)
    data = ydf_columns(x, recipe.levels) | {"y": y.astype(np.int32)}
    learner = ydf.GradientBoostedTreesLearner(
        label="y",
        num_trees=recipe.trees,
        shrinkage=recipe.rate,
        growing_strategy="BEST_FIRST_GLOBAL",
        max_num_nodes=recipe.splits + 1,
        max_depth=-1,
        min_examples=10,
        subsample=0.5,
        validation_ratio=0.0,
        early_stopping="NONE",
        discretize_numerical_columns=recipe.binned,
        num_threads=recipe.threads,
    )
    return lambda: ydf_model(learner.train(data), recipe.levels, recipe.threads)


def _sklearn(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> Callable[[], Model]:
    """It cannot draw a bag of rows."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    model = HistGradientBoostingClassifier(
        learning_rate=recipe.rate,
        max_iter=recipe.trees,
        max_leaf_nodes=recipe.splits + 1,
        min_samples_leaf=10,
        categorical_features=None if recipe.levels is None else [recipe.levels],
        early_stopping=False,
    )

    def fit() -> Model:
        with threadpool_limits(recipe.threads, "openmp"):
            model.fit(x, y)
        return lambda new: lambda: model.predict_proba(new)[:, 1]

    return fit


def _on(data: Any, predict: Callable[[Any], np.ndarray]) -> Callable[[], np.ndarray]:
    return lambda: predict(data)


PEERS = {
    peer.module: peer
    for peer in (
        Peer("lightgbm", "LightGBM", _lightgbm),
        Peer("xgboost", "XGBoost", _xgboost),
        Peer("catboost", "CatBoost", _catboost),
        Peer("ydf", "YDF", _ydf),
        Peer("sklearn", "scikit-learn", _sklearn),
    )
}
