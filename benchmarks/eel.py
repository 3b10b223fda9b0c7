"""The paper's eel model: choosing and fitting it, and scoring a national network with it."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from elver.client.columns import to_columns
from elver.engine.assess.evaluation import evaluate
from elver.engine.fit import train
from elver.engine.runtime.threads import thread_count
from elver.engine.settings import Settings

from .harness import Row, duration, installed, medians, shared, version, versus

PAPER = Settings(response="Angaus", tree_complexity=5, learning_rate=0.005, bag_fraction=0.5)
SCORED_ROWS = 600_000


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(shared() / "data" / "anguilla" / name, dtype={"Method": "category"})


def run() -> Iterator[Row]:
    sites = read("train.csv").drop(columns="Site")
    model = train(to_columns(sites), PAPER)
    yield from fitting(sites, model.summary)
    yield from scoring(sites, model)
    table = to_columns(sites)
    extras = {"200 bootstrap refits": {"bootstrap": 200}, "`--simplify`": {"simplify": True}}
    for work, extra in extras.items():
        settings = Settings(response="Angaus", **extra)
        seconds = medians({"": lambda settings=settings: train(table, settings)}, 3)[""]
        yield Row(f"Eel model with {work}", duration(seconds), "", "", "30 s", seconds < 30)


def fitting(sites: pd.DataFrame, summary: dict) -> Iterator[Row]:
    table, searched, deviances = to_columns(sites), summary["curve"]["trees"][-1], {}
    runs = {"elver": lambda: train(table, PAPER)}
    if installed("lightgbm"):
        import lightgbm

        settings = {"objective": "binary", "num_leaves": 6, "learning_rate": 0.005, "verbose": -1}
        settings |= {"bagging_fraction": 0.5, "bagging_freq": 1, "min_data_in_leaf": 10}
        settings |= {"num_threads": thread_count()}

        def with_lightgbm() -> None:
            data = lightgbm.Dataset(
                sites.drop(columns="Angaus"), sites["Angaus"], free_raw_data=False
            )
            curve = lightgbm.cv(settings, data, searched, nfold=10)["valid binary_logloss-mean"]
            lightgbm.train(settings, data, summary["trees"])
            deviances["lightgbm"] = 2 * min(curve)

        runs["lightgbm"] = with_lightgbm
    seconds = medians(runs)
    work = f"Choose and fit the eel model, 10 folds (CV deviance {summary['cv']['deviance']:.3f})"
    peer, theirs = "dismo `gbm.step`", None
    if shutil.which("Rscript"):
        command = [
            "Rscript",
            Path(__file__).with_name("gbm_step.R"),
            shared() / "data/anguilla/train.csv",
        ]
        ran = subprocess.run(command, capture_output=True, text=True)
        if ran.returncode == 0:
            taken, trees, deviance, release = ran.stdout.split()[-4:]
            peer, theirs = (
                f"dismo {release} `gbm.step` ({float(deviance):.3f}, {trees} trees)",
                float(taken),
            )
    yield versus(work, seconds["elver"], peer, theirs, 20)
    peer = "LightGBM `cv`"
    if deviances:
        peer = f"LightGBM {version('lightgbm')} `cv` ({deviances['lightgbm']:.3f}, equal trees)"
    yield versus(work, seconds["elver"], peer, seconds.get("lightgbm"), 5)


def network(sites: pd.DataFrame) -> pd.DataFrame:
    """Distinct simulated rows: surveyed sites, gaps and all, with their numbers jittered."""
    random = np.random.default_rng(0)
    rows = sites.drop(columns="Angaus").sample(SCORED_ROWS, replace=True, random_state=0)
    for name in rows.columns.drop(["Method", "DSDam"]):
        rows[name] += random.normal(0, 0.1 * sites[name].std(), SCORED_ROWS)
    return rows.astype({"DSDam": float}).reset_index(drop=True)


def scoring(sites: pd.DataFrame, model) -> Iterator[Row]:
    rows, trees = network(sites), model.summary["trees"]
    x, y, test = (
        sites.drop(columns="Angaus").astype({"DSDam": float}),
        sites["Angaus"],
        read("test.csv"),
    )
    test["Method"] = pd.Categorical([None] * len(test), sites["Method"].cat.categories)
    table = to_columns(rows)
    runs, names = (
        {"elver": lambda: model.predict(table)},
        {"xgboost": "XGBoost", "catboost": "CatBoost"},
    )

    def describe(module: str, predicted: np.ndarray) -> None:
        deviance = -2 * np.log(np.where(test["Angaus_obs"], predicted, 1 - predicted)).mean()
        names[module] += f" {version(module)} ({deviance:.3f})"

    if installed("xgboost"):
        import xgboost

        settings = {"objective": "binary:logistic", "grow_policy": "lossguide", "max_leaves": 6}
        settings |= {"max_depth": 0, "eta": 0.005, "subsample": 0.5, "nthread": thread_count()}
        booster = xgboost.train(settings, xgboost.DMatrix(x, y, enable_categorical=True), trees)
        runs["xgboost"] = lambda: booster.inplace_predict(rows)
        describe("xgboost", booster.inplace_predict(test[x.columns]))
    if installed("catboost"):
        import catboost

        def coded(frame: pd.DataFrame) -> pd.DataFrame:
            # CatBoost's fastest input: levels as numbers, which spares it hashing them.
            return frame[x.columns].assign(Method=frame["Method"].cat.codes.astype(float))

        symmetric = catboost.CatBoostClassifier(
            trees, 0.01, 3, verbose=0, allow_writing_files=False
        )
        symmetric.fit(coded(x), y)
        numbers = coded(rows)
        runs["catboost"] = lambda: symmetric.predict_proba(numbers, thread_count=thread_count())
        describe("catboost", symmetric.predict_proba(coded(test))[:, 1])
    seconds = medians(runs)
    deviance = evaluate(model, to_columns(test), "Angaus_obs")["deviance"]
    work = f"Score {SCORED_ROWS:,} rows with its {trees:,} trees (test deviance {deviance:.3f})"
    for module, times in (("xgboost", 20), ("catboost", 1)):
        yield versus(work, seconds["elver"], names[module], seconds.get(module), times)
