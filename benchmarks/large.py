"""Boosting on a million rows, from float64 arrays to a model, each fit in its own process."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from .harness import Row, installed, resident_mb, version, versus
from .simulated import as_table, deviance, in_new_process, measured, simulate

ROWS, TREES, RATE, BAG, REPEATS = 1_000_000, 300, 0.1, 0.5, 3


def with_elver(x, y, splits, threads):
    from elver.engine.fit import train
    from elver.engine.settings import Settings

    settings = Settings(
        response="y",
        folds=0,
        trees=TREES,
        tree_complexity=splits,
        learning_rate=RATE,
        bag_fraction=BAG,
    )
    model = train(as_table(x, y), settings)
    return lambda new: model.predict(as_table(new, new[0]))["prediction"]


def with_lightgbm(x, y, splits, threads):
    import lightgbm

    settings = {
        "objective": "binary",
        "num_leaves": splits + 1,
        "learning_rate": RATE,
        "verbose": -1,
    }
    settings |= {"bagging_fraction": BAG, "bagging_freq": 1, "min_data_in_leaf": 10}
    model = lightgbm.train(settings | {"num_threads": threads}, lightgbm.Dataset(x.T, y), TREES)
    return lambda new: model.predict(new.T)


def with_xgboost(x, y, splits, threads):
    import xgboost

    settings = {
        "objective": "binary:logistic",
        "grow_policy": "lossguide",
        "max_leaves": splits + 1,
    }
    settings |= {"max_depth": 0, "eta": RATE, "subsample": BAG, "nthread": threads}
    model = xgboost.train(settings, xgboost.QuantileDMatrix(x.T, y, nthread=threads), TREES)
    return lambda new: model.inplace_predict(new.T)


FITS = {"elver": with_elver, "lightgbm": with_lightgbm, "xgboost": with_xgboost}


def measure(name: str, splits: int, threads: int) -> tuple[float, float, float, float]:
    FITS[name](*simulate(6_000), splits, threads)  # loads the library
    x, y = simulate(ROWS)
    x = x if name == "elver" else np.asfortranarray(x)  # each gets the layout that suits it
    predict, seconds, memory = measured(lambda: FITS[name](x, y, splits, threads))
    whole = resident_mb(peak=True)
    new, found = simulate(200_000, seed=1)
    return seconds, memory, whole, deviance(found, predict(new))


def run() -> Iterator[Row]:
    from elver.engine.runtime.threads import thread_count

    names = [name for name in FITS if installed(name)]
    for splits in (5, 31):
        turns = [
            [in_new_process(measure, name, splits, thread_count()) for name in names]
            for _ in range(REPEATS)
        ]
        figures = dict(zip(names, np.median(turns, axis=0), strict=True))
        seconds, memory, whole, ours = figures["elver"]
        work = f"Fit {TREES} trees of {splits} splits to {ROWS:,} rows by 20 (deviance {ours:.4f})"
        for name, label in (("lightgbm", "LightGBM"), ("xgboost", "XGBoost")):
            if name not in figures:
                yield versus(work, seconds, label, None, 1)
                continue
            their_seconds, their_memory, their_whole, theirs = figures[name]
            row = versus(work, seconds, f"{label} {version(name)} ({theirs:.4f})", their_seconds, 1)
            yield dataclasses.replace(row, met=bool(row.met and ours < 1.005 * theirs))
            yield Row(
                "Its memory: taken by the fit (whole process)",
                f"{memory:.0f} MB ({whole:.0f})",
                f"{label}: {their_memory:.0f} MB ({their_whole:.0f})",
                f"{their_memory / memory:.2f}x",
                "1x",
                bool(memory <= their_memory),
            )
