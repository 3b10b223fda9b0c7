"""Tables for the engine's tests."""

import numpy as np
import pandas as pd

from elver.engine.data.table import Text
from elver.engine.fit import train
from elver.engine.settings import Settings


def text(values):
    codes, labels = pd.factorize(pd.Series(list(values), dtype=object))
    return Text(codes.astype(np.int32), list(labels))


def columns_of(frame):
    return {
        name: values.to_numpy(float) if pd.api.types.is_numeric_dtype(values) else text(values)
        for name, values in frame.items()
    }


def read_csv(path):
    return columns_of(pd.read_csv(path))


def labels_of(column):
    return [column.labels[code] if code >= 0 else None for code in column.codes]


def fit(table, response="y", **settings):
    return train(table, Settings.read({"response": response, **settings}))


def simulated(rows=400, seed=0, family="bernoulli", gaps=True):
    """Predictors a, b, noise and cover, and a response y that depends on all but noise."""
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, rows))
    cover = random.integers(4, size=rows).astype(np.int32)
    link = 1.5 * a - b**2 + a * (b > 0) + np.array([0, 1.0, -1.0, 0.5])[cover]
    y = {
        "bernoulli": random.random(rows) < 1 / (1 + np.exp(-link)),
        "poisson": random.poisson(np.exp(link / 2)),
        "gaussian": link + random.normal(size=rows),
    }[{"adaboost": "bernoulli", "laplace": "gaussian"}.get(family, family)]
    if gaps:
        b[random.random(rows) < 0.15] = np.nan
        cover[random.random(rows) < 0.05] = -1
    labels = ["bush", "pasture", "town", "tussock"]
    return {"a": a, "b": b, "noise": noise, "cover": Text(cover, labels), "y": y.astype(float)}
