"""How close presence-only maps come to the truth, with and without a simulated sampling bias.

The species and recorders are simulated, on the real predictors of the NCEAS background points.
"""

import itertools
import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from elver import workflows

from .harness import Row, sized
from .species import CATEGORICAL, REGIONS, read

WORLDS = sized(2, 1)  # for each region
JUDGED = sized(("s0", "s1", "s2"), ("s0", "s1"))
CASES = (  # the words for it, species, strength of the bias, strength of a taste that all share
    ("a bias, 10 species", 10, 1.2, 0),
    ("a bias, 3 species", 3, 1.2, 0),
    ("no bias, 10 species", 10, 0, 0),
    ("no bias, 3 species", 3, 0, 0),
    ("no bias, 10 species that all favour one end of a gradient", 10, 0, 1),
)
HARDLY_WORSE = -0.03


def simulate(land: pd.DataFrame, seed: int, count: int, bias: float, shared_taste: float) -> tuple:
    """Records of `count` species, and each one's true probability at every point of `land`."""
    random = np.random.default_rng(seed)
    scores = ndtri((land.drop(columns=["x", "y"]).rank().to_numpy().T - 0.5) / len(land))
    gradient = random.choice([-1, 1], 2) @ random.permutation(scores)[:2]
    gradient /= gradient.std()
    records, truths = [], {}
    for name in (f"s{number}" for number in range(count)):
        link = shared_taste * gradient
        for score in random.permutation(scores)[:3]:
            line = random.choice([-1, 1]) * random.uniform(0.7, 1.5) * score
            hump = -random.uniform(0.5, 1.2) * (score - random.normal()) ** 2
            link = link + (line if random.random() < 0.5 else hump)
        truths[name] = expit(link - np.quantile(link, random.uniform(0.7, 0.95)))
        size = round(20 * 10 ** random.random())
        chance = truths[name] * np.exp(bias * gradient)
        rows = random.choice(len(land), size, replace=False, p=chance / chance.sum())
        records.append(land.iloc[rows].assign(species=name))
    return pd.concat(records), truths


def closeness(land: pd.DataFrame, records: pd.DataFrame, truths: dict, **flags: str) -> float:
    """The mean correlation of the maps with the truth."""
    given = {"species": "species", "presence_only": True, "background": land, "keep_weak": True}
    given |= sized({}, {"folds": 2, "kind": "gam"})
    with tempfile.TemporaryDirectory() as folder:
        registry = f"sqlite:///{folder}/registry.db"
        workflows.train("sim", records, only=JUDGED, registry=registry, **given, **flags)
        maps = workflows.score([f"sim-{name}" for name in JUDGED], land, registry=registry)
    pairs = [(maps[f"sim-{name}_prediction"], truths[name]) for name in JUDGED]
    return float(np.mean([np.corrcoef(*pair)[0, 1] for pair in pairs]))


def run(cases: tuple = CASES) -> Iterator[Row]:
    lands = []
    for region in REGIONS:
        background = read(region, "train_bg").head(4_000)
        numeric = [name for name in background.columns[6:] if name not in CATEGORICAL]
        lands.append(background[["x", "y", *numeric]])
    for words, count, bias, shared_taste in sized(cases, cases[1:2]):
        default, uncorrected = [], []
        for seed, (land, _) in enumerate(itertools.product(lands, range(WORLDS))):
            world = simulate(land, seed, count, bias, shared_taste)
            default.append(closeness(land, *world))
            uncorrected.append(closeness(land, *world, species_group="species"))
        gain, least = np.mean(default) - np.mean(uncorrected), 0 if bias else HARDLY_WORSE
        yield Row(
            f"Correlation with the truth: {words}",
            f"{np.mean(default):.3f}",
            f"uncorrected: {np.mean(uncorrected):.3f}",
            f"{gain:+.3f}",
            f"over {least:g}",
            bool(gain > least),
        )
