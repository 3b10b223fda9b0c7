"""Simulated presence data of any size, and a fresh process to measure a fit in."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from .harness import reset_peak, resident_mb, sized


def simulate(rows: int, predictors: int = 20, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A matrix with a row for each predictor, and a response that depends on the first eight."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(predictors, rows))
    link = (
        x[0]
        - 0.7 * x[1] ** 2
        + np.sin(2 * x[2])
        + x[3] * (x[4] > 0)
        + 0.5 * x[5] * x[6]
        + 0.3 * x[7]
    )
    return x, (random.random(rows) < 1 / (1 + np.exp(-link))).astype(float)


def as_table(x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    return {f"x{index}": values for index, values in enumerate(x)} | {"y": y}


def deviance(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(-2 * np.log(np.clip(np.where(y > 0, predicted, 1 - predicted), 1e-12, 1)).mean())


def measured(work: Callable[[], object]) -> tuple[object, float, float]:
    """The result, the seconds, and the most memory taken beyond what was held before, in MB."""
    reset_peak()
    before, start = resident_mb(), time.perf_counter()
    result = work()
    return result, time.perf_counter() - start, resident_mb(peak=True) - before


def in_new_process(function: Callable, *args: object):
    """At a tiny size it stays in this one, whose libraries are loaded."""
    if sized(False, True):
        return function(*args)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()
