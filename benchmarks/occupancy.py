"""Occupancy models of simulated species, beside Elver's plain model and unmarked's `occu`.

1,000 sites have 3 visits each. Detection varies with method, effort and one of the 8 predictors.
The error is the root mean square at 1,000 other places. unmarked is given the true terms of
detection, which Elver must find. Set ELVER_UNMARKED to an Rscript that has it, if not the usual.
"""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from elver.engine.data.table import Table, Text
from elver.engine.fit import train
from elver.engine.settings import Settings

from .harness import Row, sized

HABITAT = [f"x{number}" for number in range(8)]
FIRST_SEED = 5_000  # lower ones were used in development
PLAIN = Settings(response="found", id="site")
OCCUPANCY = PLAIN.with_(detection=("method", "effort"), kind="auto")


class Species(NamedTuple):
    visits: Table
    elsewhere: Table
    truth: np.ndarray  # its occupancy there
    hiding: str  # the predictor that affects detection


def simulate(seed: int, is_linear: bool, sites: int = 1_000) -> Species:
    random = np.random.default_rng(seed)
    x = random.normal(size=(len(HABITAT), 2 * sites))
    x[1] = 0.5 * x[0] + 0.87 * x[1]
    size = random.choice([-1, 1], 6) * random.uniform(0.7, 1.3, 6)
    if is_linear:
        link = size[0] * x[0] + 0.8 * size[1] * x[1] + 0.6 * size[2] * x[2]
    else:
        link = 3 * abs(size[0]) * np.exp(-((x[0] - random.uniform(-0.7, 0.7)) ** 2) / 0.8)
        link += 2 * size[1] * (x[1] > random.uniform(-0.6, 0.6))
        link += 2 * size[2] * ((x[2] > 0) & (x[3] > 0)) + 0.5 * size[3] * x[2] * x[4]
    occupancy = 1 / (1 + np.exp(link.mean() - link - random.uniform(-0.7, 0.7)))
    site = np.repeat(np.arange(sites), 3)
    method, effort = random.integers(3, size=len(site)), random.normal(size=len(site))
    hiding = random.choice([0, 2, 5])
    detection = random.uniform(-0.7, 0.2) + np.array([0.7, 0, -0.9])[method] + 0.5 * effort
    detection += 0.7 * size[4] * x[hiding, site]
    present = random.random(sites) < occupancy[:sites]
    visits = {
        "site": 1.0 * site,
        "found": 1.0 * (present[site] & (random.logistic(size=len(site)) < detection)),
        "method": Text(method.astype(np.int32), ["electric", "net", "trap"]),
        "effort": 10 + effort,
        **dict(zip(HABITAT, x[:, site], strict=True)),
    }
    elsewhere = dict(zip(HABITAT, x[:, sites:], strict=True))
    return Species(visits, elsewhere, occupancy[sites:], HABITAT[hiding])


def unmarked(species: Species, squares: bool, repeats: int = 1) -> dict[str, Any] | None:
    """Its version, its median seconds and its predictions elsewhere. None if it is absent."""
    rscript = shutil.which(os.environ.get("ELVER_UNMARKED", "Rscript"))
    terms = [*HABITAT, *(f"I({name}^2)" for name in HABITAT if squares)]
    formula = f"~ factor(method) + effort + {species.hiding} ~ {' + '.join(terms)}"
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (("visits", species.visits), ("elsewhere", species.elsewhere)):
            values = np.transpose([getattr(x, "codes", x) for x in table.values()])
            np.savetxt(f"{folder}/{name}.txt", values, header=" ".join(table), comments="")
        command = [str(rscript), Path(__file__).with_name("occu.R"), folder, formula, str(repeats)]
        output = rscript and subprocess.run(command, capture_output=True, check=True).stdout
    return json.loads(output) if output else None


def errors(seed: int, is_linear: bool) -> dict[str, tuple[float, float]]:
    """For each model, the root mean square of its error in occupancy, and the mean."""
    species = simulate(seed, is_linear, sized(1_000, 200))
    models = {"Elver": OCCUPANCY, "trees": OCCUPANCY.with_(kind="brt")}
    models |= {} if is_linear else {"plain": PLAIN}
    at_best = species.elsewhere | {"method": Text.of(["electric"] * len(species.truth))}
    predictions = {
        name: train(species.visits, settings.with_(keep_weak=True)).predict(at_best)["prediction"]
        for name, settings in models.items()
    }
    if peer := unmarked(species, squares=not is_linear):
        predictions["unmarked"] = np.array(peer["predictions"])
    gaps = {name: values - species.truth for name, values in predictions.items()}
    return {name: (np.sqrt(np.mean(gap**2)), gap.mean()) for name, gap in gaps.items()}


def rows(results: list[dict[str, tuple[float, float]]], is_linear: bool) -> Iterator[Row]:
    error = {name: np.mean([each[name][0] for each in results]) for name in results[0]}
    work = f"{len(results)} {'linear' if is_linear else 'curved'} species"
    ours = f"{error['Elver']:.3f} (trees alone {error['trees']:.3f})"
    for peer, most in ({"unmarked": 1.3} if is_linear else {"plain": 0.5, "unmarked": 0.7}).items():
        if peer not in error:
            yield Row(f"{work}: error", ours, f"{peer}: absent")
            continue
        ratio, theirs = error["Elver"] / error[peer], f"{peer}: {error[peer]:.3f}"
        yield Row(f"{work}: error", ours, theirs, f"{ratio:.2f}", f"{most}", ratio <= most)
    bias = np.array([each["Elver"][1] for each in results])
    near, worst = np.sum(abs(bias) <= 0.05), max(bias, key=abs)
    shown = f"{bias.mean():+.3f}; within 0.05 for {near}; worst {worst:+.3f}"
    work += ": mean occupancy less the truth"
    yield Row(work, shown, target="0.05", met=bool(abs(bias.mean()) <= 0.05))


def run() -> Iterator[Row]:
    for is_linear in (False, True):
        seeds = range(FIRST_SEED, FIRST_SEED + sized(20, 1))
        yield from rows([errors(seed, is_linear) for seed in seeds], is_linear)
