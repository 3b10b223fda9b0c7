"""Small simulated records, and the tables that Elver reads from them."""

import numpy as np
import pandas as pd

from elver.engine.data.table import Text
from elver.engine.settings import Settings
from elver.surveys.options import Layout, SurveyInput
from elver.surveys.species.reading import read_community
from elver.workflows.session import take

QUICK = "--trees 40 --learning-rate 0.1 --tree-complexity 2 --folds 3"
KEYWORDS = {"trees": 40, "learning_rate": 0.1, "tree_complexity": 2, "folds": 3}
SPECIES = ["Galaxias sp. D", "Kōaro", "Salmo trutta"]


def wide(visits=240, seed=0):
    """The truth: a row for each visit, and a column for each species."""
    random = np.random.default_rng(seed)
    warmth, shade = random.normal(size=(2, visits)).round(2)
    table = {"card": np.arange(visits) + 7, "warmth": warmth, "shade": shade}
    table["method"] = random.choice(["net", "trap"], visits)
    for name, link in zip(SPECIES, (warmth, shade, -warmth - shade), strict=True):
        table[name] = (3 * link - 2 > random.logistic(size=visits)).astype(int)
    return pd.DataFrame(table)


def long(truth, no_catch="nospec", seed=0):
    """Shuffled, with a row for each fish."""
    random, rows = np.random.default_rng(seed), []
    for visit in truth.to_dict("records"):
        found = [name for name in SPECIES if visit.pop(name)]
        for name in found:
            for _ in range(random.integers(1, 4)):
                rows.append({**visit, "taxon": name, "mm": random.integers(40, 400)})
        if no_catch and not found:
            rows.append({**visit, "taxon": no_catch})
    return pd.DataFrame(rows).sample(frac=1, random_state=seed)


def saved(frame, path, **options):
    frame.to_csv(path, index=False, **options)
    return path


def read(data, amount=None, **flags):
    """The community, without fitting anything."""
    given, layout = take(SurveyInput, flags, data=data), take(Layout, flags, amount=amount)
    rest = {name: x for name, x in flags.items() if name not in vars(given) | vars(layout)}
    return read_community(given, layout, Settings.read({"response": "unused", **rest}))


def frame_of(community, species):
    """With the response as `y`."""
    table = community.surveys(species, "y").table
    return pd.DataFrame({k: v.tolist() if isinstance(v, Text) else v for k, v in table.items()})
