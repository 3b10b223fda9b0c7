"""Accuracy on the NCEAS presence and background benchmark (Elith et al. 2020)."""

import statistics
import time
from collections.abc import Iterator

import pandas as pd

from elver.engine.assess.metrics import auc
from elver.engine.errors import NoSkillError
from elver.engine.fit import train
from elver.engine.settings import Settings
from elver.engine.warmup import warm

from .harness import Row, duration, shared

REGIONS = ("AWT", "NSW", "NZ")
CATEGORICAL = ("vegsys", "age", "toxicats")
TARGETS = {"brt": 0.708, "forest": 0.718, "auto": 0.724}
FOLDS = {"brt": 10, "forest": 0, "auto": 10}  # a forest chooses nothing by them
AUTO_SECONDS = 10


def species(region: str) -> Iterator[tuple[str, dict, dict]]:
    """Each species' name, its presences with the background, and its independent surveys."""

    def read(name: str) -> pd.DataFrame:
        return pd.read_csv(shared() / "data" / "nceas" / f"{region}{name}.csv.gz")

    presences, background = read("train_po"), read("train_bg")
    predictors = list(background.columns[6:])
    for group, records in presences.groupby("group"):
        suffix = "" if region == "NZ" else f"_{group}"
        sites, found = read(f"test_env{suffix}"), read(f"test_pa{suffix}")
        for name, own in records.groupby("spid"):
            if len(own) > 2:
                training = pd.concat([own, background])[[*predictors, "occ"]]
                test = sites[predictors].assign(occ=found[name])
                yield name, *({c: t[c].to_numpy(float) for c in t} for t in (training, test))


def settings_for(table: dict, **given: object) -> Settings:
    categorical = [name for name in CATEGORICAL if name in table]
    return Settings.read({"response": "occ", "balance": True, "categorical": categorical, **given})


def run(targets: dict[str, float] = TARGETS) -> Iterator[Row]:
    warm(training=True)
    for kind, target in targets.items():
        scores, seconds, refused = {region: [] for region in REGIONS}, [], 0
        for region in REGIONS:
            for _, training, test in species(region):
                start = time.perf_counter()
                try:
                    model = train(training, settings_for(training, kind=kind, folds=FOLDS[kind]))
                    seconds.append(time.perf_counter() - start)
                    scores[region].append(auc(test["occ"], model.predict(test)["prediction"]))
                except NoSkillError:
                    refused += 1
                    scores[region].append(0.5)
        every = [score for own in scores.values() for score in own]
        by_region = ", ".join(f"{r} {statistics.mean(own):.3f}" for r, own in scores.items())
        work = f"`{kind}`: mean test AUC, {len(every)} species ({refused} refused, counted as 0.5)"
        mean = statistics.mean(every)
        yield Row(work, f"{mean:.4f} ({by_region})", "", "", f"{target}", mean >= target)
        taken = f"{duration(statistics.mean(seconds))}, at most {duration(max(seconds))}"
        limit = (f"{AUTO_SECONDS} s", max(seconds) < AUTO_SECONDS) if kind == "auto" else ("", None)
        yield Row(f"`{kind}`: time a species, with {FOLDS[kind]} folds", taken, "", "", *limit)
