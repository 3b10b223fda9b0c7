"""Boosting on a million rows, from arrays to a model, each fit in its own process.

The learning rate is 0.1 and the bag fraction 0.5, and binning is included. A peer that takes four
times as long as Elver is timed once.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from .harness import Row, sized, versus
from .peers import PEERS, Recipe
from .simulated import as_table, deviance, in_new_process, measured, simulate

ROWS, TREES, RATE, REPEATS = sized(1_000_000, 1_000), sized(300, 3), 0.1, sized(3, 1)
_TIMED_ONCE = 4  # a peer that takes this many times as long


def with_elver(x, y, recipe):
    from elver.engine.fit import train
    from elver.engine.settings import Settings

    chosen = {"trees": recipe.trees, "tree_complexity": recipe.splits, "learning_rate": recipe.rate}
    settings = Settings(response="y", folds=0, bag_fraction=0.5, **chosen)
    table = as_table(np.ascontiguousarray(x.T), y)

    def fit():
        model = train(table, settings)
        return lambda new: lambda: model.predict(as_table(new.T, new[:, 0]))["prediction"]

    return fit


def measure(name: str, splits: int, threads: int) -> tuple[float, float, float]:
    prepare = with_elver if name == "elver" else PEERS[name].prepare
    recipe = Recipe(TREES, splits, RATE, threads, binned=True)

    def fitting(rows: int, recipe: Recipe):
        x, y = simulate(rows)
        return prepare(np.ascontiguousarray(x.T), y, recipe)

    fitting(6_000, recipe._replace(trees=2))()  # loads the library
    model, seconds, memory = measured(fitting(ROWS, recipe))
    new, found = simulate(sized(200_000, 100), seed=1)
    return seconds, memory, deviance(found, model(np.ascontiguousarray(new.T))())


def run() -> Iterator[Row]:
    from elver.engine.runtime.threads import thread_count

    for splits in (5, 31):
        turns = {"elver": []} | {name: [] for name, peer in PEERS.items() if peer.is_installed}
        for _ in range(REPEATS):
            for name, own in turns.items():
                if not own or own[0][0] < _TIMED_ONCE * turns["elver"][0][0]:
                    own.append(in_new_process(measure, name, splits, thread_count()))
        seconds, memory, ours = np.median(turns["elver"], axis=0)
        work = f"Fit {TREES} trees of {splits} splits to {ROWS:,} rows by 20 (deviance {ours:.4f})"
        work += f", in {memory:.0f} MB"
        for name, peer in PEERS.items():
            if name not in turns:
                yield versus(work, seconds, str(peer), None, 1)
                continue
            their_seconds, their_memory, theirs = np.median(turns[name], axis=0)
            label = f"{peer} ({theirs:.4f}, {their_memory:.0f} MB)"
            row = versus(work, seconds, label, their_seconds, 1)
            is_as_good = ours < 1.005 * theirs and memory <= their_memory
            yield dataclasses.replace(row, met=bool(row.met and is_as_good))
