"""Accuracy on the NCEAS presence and background benchmark (Elith et al. 2020)."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from elver import workflows
from elver.client import connect
from elver.engine.assess.metrics import auc
from elver.engine.fit import train
from elver.engine.settings import Settings
from elver.engine.warmup import warm

from .harness import Row, duration, shared, sized

REGIONS = sized(("AWT", "NSW", "NZ"), ("AWT",))
CATEGORICAL = ("vegsys", "age", "toxicats")
TARGETS = {"brt": 0.708, "forest": 0.718}
FOLDS = {"brt": sized(10, 2), "forest": 0}  # a forest chooses nothing by them
# What `species_group` names, and the target. A species that is its own group has no others.
BACKGROUNDS = {"both backgrounds": ("group", 0.75), "random background alone": ("spid", 0.729)}
MOST_SECONDS = 360


def path(region: str, name: str) -> Path:
    return shared() / "data" / "nceas" / f"{region}{name}.csv.gz"


def read(region: str, name: str) -> pd.DataFrame:
    """At a tiny size, only the first of the background and of the presences."""
    rows = {"train_bg": 200, "train_po": 200}.get(name)
    return pd.read_csv(path(region, name), nrows=sized(None, rows))


def given(region: str, name: str) -> Path | pd.DataFrame:
    return sized(path, read)(region, name)


def judged(region: str) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each species' name, its presences, and its independent surveys with the response `occ`."""
    for group, records in read(region, "train_po").groupby("group"):
        suffix = "" if region == "NZ" else f"_{group}"
        sites, found = read(region, f"test_env{suffix}"), read(region, f"test_pa{suffix}")
        for name, own in records.groupby("spid"):
            if len(own) > 2:
                yield name, own, sites.assign(occ=found[name])


def species(region: str) -> Iterator[tuple[str, dict, dict]]:
    """Each species' name, its presences with the background, and its independent surveys."""
    background = read(region, "train_bg")
    columns = [*background.columns[6:], "occ"]
    for name, own, surveys in judged(region):
        tables = (pd.concat([own, background]), surveys)
        yield name, *({c: table[c].to_numpy(float) for c in columns} for table in tables)


def settings_for(table: dict, **chosen: object) -> Settings:
    categorical = [name for name in CATEGORICAL if name in table]
    return Settings.read({"response": "occ", "balance": True, "categorical": categorical, **chosen})


def mean_auc(work: str, scores: dict[str, list[float]], target: float) -> Row:
    every = [score for own in scores.values() for score in own]
    by_region = ", ".join(f"{region} {statistics.mean(own):.3f}" for region, own in scores.items())
    mean = statistics.mean(every)
    work = f"{work}: mean test AUC, {len(every)} species"
    return Row(work, f"{mean:.4f} ({by_region})", "", "", f"{target}", mean >= target)


def train_region(region: str, species_group: str) -> tuple[list[float], int, float]:
    """From the files, as a user would: each test AUC, how many models are weak, and the seconds."""
    flags = {
        "species": "spid",
        "presence_only": True,
        "background": given(region, "train_bg"),
        "species_group": species_group,
        "categorical": [name for name in CATEGORICAL if name in read(region, "train_bg")],
        "keep_weak": True,
        **sized({}, {"folds": 2}),
    }
    with tempfile.TemporaryDirectory() as folder, connect(f"sqlite:///{folder}/elver.db") as client:
        start = time.perf_counter()
        outcomes = workflows.train("nceas", given(region, "train_po"), client=client, **flags)
        seconds = time.perf_counter() - start
        scores = []
        for name, _, surveys in judged(region):
            scored = workflows.score(f"nceas-{name}", surveys, client=client)
            scores.append(auc(scored["occ"].to_numpy(float), scored["prediction"].to_numpy(float)))
    return scores, sum(o.result.summary.skill.weak for o in outcomes if not o.passed_over), seconds


def presence_only() -> Iterator[Row]:
    for words, (species_group, target) in BACKGROUNDS.items():
        scores, weak, seconds = zip(*(train_region(r, species_group) for r in REGIONS), strict=True)
        yield mean_auc(f"`auto`, {words}", dict(zip(REGIONS, scores, strict=True)), target)
        work = f"`auto`, {words}: time to train and store them ({sum(weak)} are weak)"
        total = sum(seconds)
        yield Row(work, duration(total), "", "", f"{MOST_SECONDS} s", total <= MOST_SECONDS)


def single_kinds(targets: dict[str, float] = TARGETS) -> Iterator[Row]:
    for kind, target in targets.items():
        scores, seconds = {region: [] for region in REGIONS}, []
        for region in REGIONS:
            for _, training, test in species(region):
                settings = settings_for(training, kind=kind, folds=FOLDS[kind], keep_weak=True)
                start = time.perf_counter()
                model = train(training, settings)
                seconds.append(time.perf_counter() - start)
                scores[region].append(auc(test["occ"], model.predict(test)["prediction"]))
        yield mean_auc(f"`{kind}`", scores, target)
        taken = f"{duration(statistics.mean(seconds))}, at most {duration(max(seconds))}"
        yield Row(f"`{kind}`: time a species, with {FOLDS[kind]} folds", taken)


def run() -> Iterator[Row]:
    warm(training=True)
    yield from presence_only()
    yield from single_kinds()
