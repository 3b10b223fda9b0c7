"""A random forest of 500 fully grown trees, against scikit-learn's."""

import dataclasses
from collections.abc import Iterator

from elver.engine.assess.metrics import auc
from elver.engine.fit import train
from elver.engine.runtime.threads import thread_count
from elver.engine.settings import Settings

from .harness import Row, installed, medians, version, versus
from .simulated import as_table, simulate

SCORED_ROWS = 100_000


def run() -> Iterator[Row]:
    for rows in (1_000, 20_000):
        yield from compare(rows)


def compare(rows: int) -> Iterator[Row]:
    (x, y), (new, found) = simulate(rows), simulate(SCORED_ROWS, seed=1)
    settings = Settings(response="y", kind="forest", folds=0)
    model, table = train(as_table(x, y), settings), as_table(new, found)
    fits = {"elver": lambda: train(as_table(x, y), settings)}
    scorings = {"elver": lambda: model.predict(table)["prediction"]}
    ours, theirs, peer = auc(found, scorings["elver"]()), 0.0, "scikit-learn"
    if installed("sklearn"):
        from sklearn.ensemble import RandomForestClassifier

        forest, by_row = RandomForestClassifier(500, n_jobs=thread_count()), new.T.copy()
        fits["peer"] = lambda: forest.fit(x.T, y)
        scorings["peer"] = lambda: forest.predict_proba(by_row)[:, 1]
    fitting, scoring = medians(fits, 3), medians(scorings, 3)
    if "peer" in fits:
        theirs = auc(found, scorings["peer"]())
        peer = f"scikit-learn {version('sklearn')} ({theirs:.3f})"
    for work, seconds in (
        (f"Fit a 500-tree forest to {rows:,} rows by 20 (AUC {ours:.3f})", fitting),
        (f"Score {SCORED_ROWS:,} rows with it", scoring),
    ):
        row = versus(work, seconds["elver"], peer, seconds.get("peer"), 3)
        yield dataclasses.replace(row, met=row.met and ours > theirs - 0.005)
