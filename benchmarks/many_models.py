"""A simulated community of 1,500 visits in the engine: each model's size, and one row for all.

Ten species, from 5% to 50% prevalent, are fitted with the defaults. Each is loaded as often as the
community needs, so that no two models share memory. Every call is for another place.
"""

import gc
import itertools
import statistics
from collections.abc import Iterator

import numpy as np

from elver.engine import storage
from elver.engine.data.table import take
from elver.engine.fit import train
from elver.engine.model.options import PLAIN
from elver.engine.model.together import Together
from elver.engine.settings import Settings
from elver.engine.warmup import warm

from .harness import Row, duration, medians, resident_mb, sized
from .simulated import in_new_process

VISITS, PREDICTORS, SPECIES = sized(1_500, 200), 12, sized(10, 2)
COMMUNITY, FEW, CALLS = sized(200, 4), sized(30, 4), sized(200, 2)
STORED_MB, LOADED_MB, CACHE_MB = 2, 6, 1_024


def habitat(rows: int, seed: int) -> dict[str, np.ndarray]:
    values = np.random.default_rng(seed).normal(size=(PREDICTORS, rows)).round(3)
    return {f"habitat_{number}": column for number, column in enumerate(values)}


def surveys(prevalence: float, seed: int) -> dict[str, np.ndarray]:
    random, table = np.random.default_rng(seed + 100), habitat(VISITS, 0)
    first, second, third = (table[name] for name in random.choice([*table], 3, replace=False))
    liking = first - second**2 / 2 + (third > 0) + random.logistic(size=VISITS)
    return table | {"found": (liking > np.quantile(liking, 1 - prevalence)).astype(float)}


def fitted(kind: str) -> list[bytes]:
    settings = Settings(response="found", kind=kind, keep_weak=True)
    prevalences = enumerate(np.geomspace(0.5, 0.05, SPECIES))
    return [storage.dumps(train(surveys(share, seed), settings)) for seed, share in prevalences]


def loaded(stored: list[bytes], count: int) -> list:
    return [storage.loads(data) for data in itertools.islice(itertools.cycle(stored), count)]


def sizes(stored: list[bytes]) -> tuple[float, float, float]:
    """The most MB stored and loaded, with its tables, and the median seconds to a first answer."""
    row, models = habitat(1, 1), loaded(stored, len(stored))
    for model in models:
        model.predict(habitat(2_000, 1))
    first = (medians({"": lambda x=x: storage.loads(x).predict(row)})[""] for x in stored)
    largest = max(model.nbytes for model in models)
    return max(map(len, stored)) / 1e6, largest / 1e6, statistics.median(first)


def memory(stored: list[bytes]) -> list[tuple[float, float]]:
    """MiB counted and resident, after one row and after a large batch."""
    warm(training=False)
    gc.collect()
    before, figures, models = resident_mb(), [], loaded(stored, COMMUNITY)
    for rows in (habitat(1, 1), habitat(2_000, 1)):
        for model in models:
            model.predict(rows)
        figures.append((sum(model.nbytes for model in models) / 2**20, resident_mb() - before))
    return figures


def one_place(kind: str, models: list, most_seconds: float) -> Row:
    table, together = habitat(CALLS, 2), Together(models)
    places = [take(table, slice(row, row + 1)) for row in range(CALLS)]
    runs = {
        "together": lambda: [together.predict(place, PLAIN, 0) for place in places],
        "in turn": lambda: [[model.predict(place) for model in models] for place in places],
    }
    ours, looped = (seconds / CALLS for seconds in medians(runs, 3).values())
    work, peer = f"One place, {len(models)} `{kind}` species", f"in turn: {duration(looped)}"
    ratio, target = f"{looped / ours:.1f}x", duration(most_seconds)
    return Row(work, duration(ours), peer, ratio, target, ours <= most_seconds)


def measure(auto: list[bytes], boosted: list[bytes]) -> Iterator[Row]:
    (stored, held, first), plain = sizes(auto), sizes(boosted)
    for work, ours, theirs, most in (
        ("stored", stored, plain[0], STORED_MB),
        ("loaded, with its tables for large batches", held, plain[1], LOADED_MB),
    ):
        work, peer = f"The largest `auto` model, {work}", f"`brt`: {theirs:.2f} MB"
        yield Row(work, f"{ours:.2f} MB", peer, "", f"{most} MB", ours <= most)
    yield Row("Load one and predict a row", duration(first), f"`brt`: {duration(plain[2])}")
    figures = in_new_process(memory, auto)
    for after, (counted, resident) in zip(("one row", "2,000 rows"), figures, strict=True):
        yield Row(
            f"{COMMUNITY} `auto` models after {after}, as the cache counts them",
            f"{counted:,.0f} MiB",
            f"resident: {resident:,.0f} MiB",
            f"{counted / max(resident, 1):.2f}",
            f"within a fifth, and {CACHE_MB:,} MiB",
            abs(counted - resident) <= resident / 5 and counted <= CACHE_MB,
        )
    yield one_place("brt", loaded(boosted, FEW), FEW * 15e-6)
    yield one_place("auto", loaded(auto, COMMUNITY), 0.017)


def run() -> Iterator[Row]:
    yield from measure(fitted("auto"), fitted("brt"))
