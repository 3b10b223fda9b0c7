"""A simulated long table of 200 species on 50,000 visits: peak memory, and resuming.

Each `elver train` runs in a process of its own. The whole community is fitted with short boosted
trees, since `auto` would take hours. Species are fitted in turn and the table is the same, so
`auto` on the commonest, whose model is the largest, shows what it adds.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from elver.client import connect

from .harness import Row, duration, sized
from .simulated import in_new_process

SPECIES, VISITS, PREDICTORS, MOST_MB = sized(200, 4), sized(50_000, 400), 12, 2_000
QUICK = ["--kind", "brt", "--trees", "20", "--learning-rate", "0.2", "--folds", "2"]


def write_records(path: Path) -> None:
    """Prevalences run from 1% to 50%. That makes 1.26 million rows."""
    random = np.random.default_rng(0)
    habitat = random.normal(size=(VISITS, PREDICTORS)).round(3)
    visits, species = [], []
    for number, prevalence in enumerate(np.geomspace(0.5, sized(0.01, 0.2), SPECIES)):
        first, second, third = habitat[:, random.choice(PREDICTORS, 3, replace=False)].T
        liking = first - second**2 / 2 + (third > 0) + random.logistic(size=VISITS)
        visits.append(np.flatnonzero(liking > np.quantile(liking, 1 - prevalence)))
        species.append(np.full(len(visits[-1]), number))
    order = np.argsort(np.concatenate(visits), kind="stable")
    visit, number = np.concatenate(visits)[order], np.concatenate(species)[order]
    names = pa.array([f"Species {each:03}" for each in range(SPECIES)])
    columns = {"visit": visit, "species": names.take(number)}
    columns |= {"fish_mm": random.integers(40, 400, len(visit))}
    columns |= {f"habitat_{each}": habitat[visit, each] for each in range(PREDICTORS)}
    pyarrow.csv.write_csv(pa.table(columns), path)


def start(folder: Path, name: str, *flags: str) -> subprocess.Popen:
    command = [sys.executable, "-m", "elver.cli.main", "train", name, "records.csv", *flags]
    command += ["--species", "species", "--visit", "visit", "--registry", "sqlite:///elver.db"]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)


def peak_mb(process: subprocess.Popen) -> float:
    return os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def whole_community(folder: Path) -> Iterator[Row]:
    """Interrupted half-way, and run again."""
    with connect(f"sqlite:///{folder / 'elver.db'}") as client:
        began = time.perf_counter()
        process = start(folder, "all", *QUICK, "--request-id", "once")
        while len(list(client.jobs(state="succeeded"))) < SPECIES // 2:
            assert process.poll() is None
            time.sleep(sized(1, 0.01))
        process.send_signal(signal.SIGINT)
        peak, before = peak_mb(process), len(client.list())
        peak = max(peak, peak_mb(start(folder, "all", *QUICK, "--request-id", "once")))
        took, versions = time.perf_counter() - began, client.list()
    work = f"{SPECIES} species on {VISITS:,} visits, with 20 trees and 2 folds"
    yield Row(work, f"{peak:,.0f} MB, {duration(took)}", target="2 GB", met=peak <= MOST_MB)
    yield Row(
        f"Species fitted by the same command, after an interruption at {before}",
        str(len(versions) - before),
        target=str(SPECIES - before),
        met=len({each.name for each in versions}) == len(versions) == SPECIES,
    )


def with_auto(folder: Path) -> Iterator[Row]:
    began = time.perf_counter()
    peak = peak_mb(start(folder, "auto", "--only", "Species 000", *sized([], ["--folds", "2"])))
    took = duration(time.perf_counter() - began)
    with connect(f"sqlite:///{folder / 'elver.db'}") as client:
        assert client.get("auto-Species_000").summary.kind == "auto"
    work = "The commonest of those species, with `auto`"
    yield Row(work, f"{peak:,.0f} MB, {took}", target="2 GB", met=peak <= MOST_MB)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        # A child's peak memory begins at its parent's, so this process stays small.
        in_new_process(write_records, Path(name, "records.csv"))
        yield from whole_community(Path(name))
        yield from with_auto(Path(name))
