"""Scoring a national network with the eel model through the Python client: plainly, and more.

The rows keep the sites' levels and gaps. Elver also flags extrapolation.
"""

import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from elver.client import Client, connect
from elver.engine.runtime.threads import thread_count
from elver.proto.columns import to_columns

from .eel import PAPER, QUICK, as_matrix, read, recipe_for
from .harness import Row, duration, medians, sized, versus
from .peers import PEERS
from .simulated import deviance

SCORED_ROWS = sized(600_000, 500)
TIMES_AS_FAST = {"catboost": 3, "ydf": 6}
BRT = {name: getattr(PAPER, name) for name in ("tree_complexity", "learning_rate", "bag_fraction")}


def network(sites: pd.DataFrame) -> pd.DataFrame:
    """Distinct simulated rows: surveyed sites, gaps and all, with their numbers jittered."""
    random = np.random.default_rng(0)
    rows = sites.drop(columns="Angaus").sample(SCORED_ROWS, replace=True, random_state=0)
    for name in rows.columns.drop(["Method", "DSDam"]):
        rows[name] += random.normal(0, 0.1 * sites[name].std(), SCORED_ROWS)
    return rows.astype({"DSDam": float}).reset_index(drop=True)


def run() -> Iterator[Row]:
    sites = read("train.csv").drop(columns="Site")
    with tempfile.TemporaryDirectory() as folder, connect(f"sqlite:///{folder}/db") as client:
        trees = client.train("eel", sites, response="Angaus", **BRT).summary.trees
        yield from _against_peers(client, sites, trees)
        yield from _fuller_answers(client, sites)


def _against_peers(client: Client, sites: pd.DataFrame, trees: int) -> Iterator[Row]:
    predictors, rows, test = sites.drop(columns="Angaus"), network(sites), read("test.csv")
    test["Method"] = pd.Categorical([None] * len(test), sites["Method"].cat.categories)
    found, test = test["Angaus_obs"].to_numpy(), test[predictors.columns]
    runs = {"elver": partial(client.predict, "eel", to_columns(rows))}
    names = {module: str(peer) for module, peer in PEERS.items()}
    for module, peer in PEERS.items():
        if peer.is_installed:
            recipe = recipe_for(predictors, trees, thread_count())
            model = peer.prepare(as_matrix(predictors), sites["Angaus"].to_numpy(), recipe)()
            runs[module] = model(as_matrix(rows))
            names[module] += f" ({deviance(found, model(as_matrix(test))()):.3f})"
    ours = deviance(found, client.predict("eel", test).values)
    work = f"Score {SCORED_ROWS:,} rows with its {trees:,} trees (test deviance {ours:.3f})"
    seconds = medians(runs, 3)
    close = {name: run for name, run in runs.items() if seconds[name] < 10 * seconds["elver"]}
    seconds |= medians(close, 15)
    for module, name in names.items():
        times = TIMES_AS_FAST.get(module, 1)
        yield versus(work, seconds["elver"], name, seconds.get(module), times)


def _fuller_answers(client: Client, sites: pd.DataFrame) -> Iterator[Row]:
    client.train("bounded", sites, response="Angaus", bootstrap=sized(100, 2), **BRT)
    client.train("auto", sites, response="Angaus", kind="auto", **sized({}, QUICK))
    predict = partial(client.predict, data=to_columns(network(sites)))
    size = len(client.export("bounded")) / 1e6
    answers = {
        f"With bounds from 100 refits ({size:.2f} MB exported)": (
            partial(predict, "bounded"),
            6,
        ),
        "With `auto`": (partial(predict, "auto"), 5),
        "With contributions": (partial(predict, "eel", extras=["contributions"]), 15),
    }
    runs = {"plain": partial(predict, "eel")} | {work: run for work, (run, _) in answers.items()}
    seconds = medians(runs, 7)
    plain = f"plain: {duration(seconds['plain'])}"
    for work, (_, most) in answers.items():
        times = seconds[work] / seconds["plain"]
        taken, ratio = duration(seconds[work]), f"{times:.1f}x as long"
        yield Row(work, taken, plain, ratio, f"{most}x as long", times <= most)
