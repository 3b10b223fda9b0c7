"""Choosing and fitting the paper's eel model.

dismo has one thread and chooses for itself. The other peers fit a fold on each core, which is their
quickest way, and are spared finding the held-out deviance. Each ratio is against Elver's time in
the same turns. Finding splits takes a third of Elver's fit, and histograms another third.
"""

import multiprocessing
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from elver.engine.fit import train
from elver.engine.runtime.threads import thread_count
from elver.engine.settings import Settings
from elver.proto.columns import to_columns

from .harness import Row, duration, medians, shared, sized, versus
from .peers import PEERS, Recipe

RATE = sized(0.005, 0.03)
PAPER = Settings(response="Angaus", tree_complexity=5, learning_rate=RATE, bag_fraction=0.5)
FOLDS, TURNS = sized(10, 3), sized(3, 1)
QUICK = {"folds": 2}  # for a tiny run


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(shared() / "data" / "anguilla" / name, dtype={"Method": "category"})


def as_matrix(rows: pd.DataFrame) -> np.ndarray:
    """(rows, predictors), with the method as a level code."""
    codes = rows["Method"].cat.codes
    return np.ascontiguousarray(rows.assign(Method=codes.where(codes >= 0)), np.float64)


def recipe_for(predictors: pd.DataFrame, trees: int, threads: int) -> Recipe:
    levels = predictors.columns.get_loc("Method")
    return Recipe(trees, PAPER.tree_complexity, PAPER.learning_rate, threads, levels)


def run() -> Iterator[Row]:
    sites = read("train.csv").drop(columns="Site")
    table = to_columns(sites)
    summary = train(table, PAPER).summary
    work = f"Choose and fit the eel model, 10 folds (CV deviance {summary.cv.deviance:.3f})"

    def ours() -> float:
        return medians({"": lambda: train(table, PAPER)}, TURNS)[""]

    yield _against(work, ours, _dismo, 35)
    for module, peer in PEERS.items():
        if not peer.is_installed:
            yield versus(work, ours(), str(peer), None, 1)
            continue
        with sized(_processes, ThreadPoolExecutor)(thread_count()) as pool:
            searched = summary.curve.trees[-1]

            def theirs(trees=(searched, summary.trees), module=module) -> tuple[str, float]:
                return f"{PEERS[module]}", _cross_validate(pool, module, sites, *trees)

            theirs((1, 1))  # loads the library
            yield _against(work, ours, theirs, 1)
    extras = {
        "100 bootstrap refits": {"bootstrap": sized(100, 2)},
        "`--simplify`": {"simplify": True},
    }
    extras |= {"`--kind auto`": {"kind": "auto"}}
    for work, extra in sized(extras.items(), [*extras.items()][:1]):
        settings = Settings(response="Angaus", **extra, **sized({}, QUICK))
        seconds = medians({"": lambda settings=settings: train(table, settings)}, TURNS)[""]
        yield Row(f"Eel model with {work}", duration(seconds), "", "", "30 s", seconds < 30)


def _processes(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def _against(work: str, ours, theirs, times: float) -> Row:
    """Medians, with the two taking turns."""
    turns = [(ours(), *theirs()) for _ in range(TURNS)]
    own, names, seconds = zip(*turns, strict=True)
    peer_seconds = None if None in seconds else np.median(seconds)
    return versus(work, np.median(own), names[0], peer_seconds, times)


def _dismo() -> tuple[str, float | None]:
    script, data = Path(__file__).with_name("gbm_step.R"), shared() / "data/anguilla/train.csv"
    if sized(shutil.which("Rscript"), False):  # only loading dismo takes seconds
        ran = subprocess.run(["Rscript", script, data], capture_output=True, text=True)
        if ran.returncode == 0:
            taken, trees, deviance, release = ran.stdout.split()[-4:]
            name = f"dismo {release} `gbm.step` ({float(deviance):.3f}, {trees} trees)"
            return name, float(taken)
    return "dismo `gbm.step`", None


def _cross_validate(pool, module: str, sites: pd.DataFrame, searched: int, kept: int) -> float:
    """The seconds to grow as many trees as Elver did, with a fold to each core: its quickest way.

    It is spared finding the held-out deviance along the way.
    """
    predictors, y = sites.drop(columns="Angaus"), sites["Angaus"].to_numpy()
    x, fold = as_matrix(predictors), np.arange(len(y)) % FOLDS
    jobs = [(fold != number, searched) for number in range(FOLDS)]
    start = time.perf_counter()
    for stage in (jobs, [(slice(None), kept)]):
        fits = [
            pool.submit(_fit, module, x[rows], y[rows], recipe_for(predictors, trees, 1))
            for rows, trees in stage
        ]
        for fit in fits:
            fit.result()
    return time.perf_counter() - start


def _fit(module: str, x: np.ndarray, y: np.ndarray, recipe: Recipe) -> None:
    PEERS[module].prepare(x, y, recipe)()
