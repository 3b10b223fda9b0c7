"""A random forest of 500 fully grown trees, against scikit-learn's and YDF's."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from elver.engine.assess.metrics import auc
from elver.engine.fit import train
from elver.engine.runtime.threads import thread_count
from elver.engine.settings import Settings

from .harness import Row, installed, medians, sized, version, versus
from .peers import ydf_columns, ydf_model
from .simulated import as_table, simulate

SCORED_ROWS = sized(100_000, 100)


def run() -> Iterator[Row]:
    for rows in sized((1_000, 20_000), (100,)):
        yield from compare(rows)


def _sklearn(x, y):
    from sklearn.ensemble import RandomForestClassifier

    forest, by_row = RandomForestClassifier(500, n_jobs=thread_count()), x.astype(np.float32)

    def on(new):
        new = new.astype(np.float32)
        return lambda: forest.predict_proba(new)[:, 1]

    def fit():
        forest.fit(by_row, y)
        return on

    return fit


def _ydf(x, y):
    import ydf

    ydf.verbose(0)
    data, threads = ydf_columns(x) | {"y": y.astype(np.int32)}, thread_count()
    whole = {"max_depth": -1, "min_examples": 1, "compute_oob_performances": False}
    learner = ydf.RandomForestLearner(label="y", num_trees=500, num_threads=threads, **whole)
    return lambda: ydf_model(learner.train(data), None, threads)


FORESTS = {"sklearn": ("scikit-learn", _sklearn), "ydf": ("YDF", _ydf)}


def compare(rows: int) -> Iterator[Row]:
    (x, y), (new, found) = simulate(rows), simulate(SCORED_ROWS, seed=1)
    settings = Settings(response="y", kind="forest", folds=0)
    model, table = train(as_table(x, y), settings), as_table(new, found)
    fits = {"elver": lambda: train(as_table(x, y), settings)}
    scorings = {"elver": lambda: model.predict(table)["prediction"]}
    for module, (_, prepare) in FORESTS.items():
        if installed(module):
            fits[module] = prepare(x.T, y)
            scorings[module] = fits[module]()(new.T.copy())
    aucs = {name: auc(found, score().astype(float)) for name, score in scorings.items()}
    fitting = f"Fit a 500-tree forest to {rows:,} rows by 20 (AUC {aucs['elver']:.3f})"
    for work, seconds in (
        (fitting, medians(fits, 3)),
        (f"Score {SCORED_ROWS:,} rows with the forest of {rows:,}", medians(scorings, 3)),
    ):
        for module, (label, _) in FORESTS.items():
            peer = f"{label} {version(module)} ({aucs[module]:.3f})" if module in aucs else label
            row = versus(work, seconds["elver"], peer, seconds.get(module), 3)
            yield dataclasses.replace(row, met=row.met and aucs["elver"] > aucs[module] - 0.005)
