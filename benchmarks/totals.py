"""How often the 90% bounds on totals hold a simulated species' truth, and what they cost."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

from elver import workflows
from elver.client import connect
from elver.engine.fit import train
from elver.engine.settings import Settings
from elver.proto.columns import to_columns

from .harness import Row, duration, medians, sized
from .virtual import common_species, landscape

FIRST_SEED = 6_000  # the method was settled on species with lower seeds
SPECIES = sized({"brt": 200, "auto": 100}, {"brt": 1})
TARGETS = {
    "expected km": (0.85, 0.95),
    "suitable km": (0.85, 1),
    "change in expected km": (0.85, 1),
}


class Bounded(NamedTuple):
    total: str
    is_held: bool
    width: float  # as a share of the river
    excludes_zero: bool


def surveyed(seed: int) -> tuple[pd.DataFrame, pd.DataFrame, Callable[[pd.DataFrame], np.ndarray]]:
    """Sites, a river and the truth. Half the surveys favour one end of a predictor sevenfold."""
    survey, land, random = (
        common_species(seed),
        landscape(seed % 2),
        np.random.default_rng([9, seed]),
    )
    sites = survey.sites
    if seed % 4 >= 2:  # with some places visited more than once
        favour = np.exp(2 * land[random.choice(land.columns)].rank(pct=True).fillna(0.5))
        sites = land.sample(len(sites), replace=True, weights=favour, random_state=random)
        sites = sites.assign(y=random.binomial(1, survey.truth(sites)).astype(float))
    return sites, land.assign(km=random.gamma(2, 0.4, len(land))), survey.truth


def of_species(seed: int, kind: str) -> Iterator[Bounded]:
    """Bound its totals today, and with a predictor that drives it and one that does not shifted."""
    (sites, river, truth), random = surveyed(seed), np.random.default_rng([10, seed])
    shifts = {name: random.choice([-0.5, 0.5]) * river[name].std() for name in sites.columns[:-1]}
    today = truth(river)
    futures = {name: truth(river.assign(**{name: river[name] + x})) for name, x in shifts.items()}
    drives = {name: not np.allclose(futures[name], today) for name in random.permutation([*shifts])}

    def bounded(total: str, km: dict[str, float], key: str, true: np.ndarray) -> Bounded:
        lower, upper = km[f"{key}_lower"], km[f"{key}_upper"]
        is_held = lower - 1e-9 <= true @ river.km <= upper + 1e-9
        return Bounded(total, is_held, (upper - lower) / km["total"], lower > 0 or upper < 0)

    with tempfile.TemporaryDirectory() as name, connect(f"sqlite:///{name}/elver.db") as client:
        version = client.train("fish", sites, response="y", kind=kind, keep_weak=True)
        threshold, output = version.summary.threshold(), Path(name, "scored.parquet")
        flags = {"length": "km", "client": client}
        km = workflows.score("fish", river, output, **flags).models[0].km
        yield bounded("expected km", km, "expected", today)
        yield bounded("suitable km", km, "suitable", today >= threshold)
        for is_driver, column in {is_driver: name for name, is_driver in drives.items()}.items():
            shift, future = {column: shifts[column]}, futures[column]
            km = workflows.score("fish", river, output, shift=shift, **flags).models[0].km
            flagged = pd.read_parquet(output, columns=["outside", "baseline_outside"])
            inside = (flagged == "").all(axis=1).to_numpy()
            total = "change in expected km" + ("" if is_driver else ", where there is none")
            yield bounded(total, km, "expected_change_inside", (future - today) * inside)
            if is_driver:
                change = inside * (1.0 * (future >= threshold) - (today >= threshold))
                yield bounded("km gained", km, "gained_inside", change > 0)
                yield bounded("km lost", km, "lost_inside", change < 0)
                yield bounded("net change in suitable km", km, "net_change_inside", change)


def coverage(kind: str, results: list[Bounded]) -> Iterator[Row]:
    for total, part in pd.DataFrame(results).groupby("total"):
        held, figures = part.is_held.mean(), f"width {part.width.mean():.1%} of the river"
        figures += f"; a change claimed in {part.excludes_zero.mean():.0%}" * ("change" in total)
        low, high = TARGETS.get(total, (None, None))
        target = (f"{low:.0%} to {high:.0%}", low <= held <= high) if low else ()
        yield Row(
            f"`{kind}`, {len(part)} species: {total}",
            f"{held:.1%} held; {figures}",
            "",
            "",
            *target,
        )


def cost(kind: str) -> Iterator[Row]:
    """Time a fit and a score, beside the same with no draws."""
    (sites, river, _), repeats = surveyed(FIRST_SEED), sized(3, 1)
    without = mock.patch("elver.engine.fit.learn_draws", lambda *_: None)

    def row(work: str, ours: Callable[[], object], bare: Callable[[], object], turns: int) -> Row:
        seconds, before = medians({"ours": ours, "bare": bare}, turns).values()
        peer, ratio = f"with no bounds: {duration(before)}", seconds / before
        return Row(
            f"`{kind}`: {work}", duration(seconds), peer, f"{ratio:.2f}", "1.3", ratio <= 1.3
        )

    def fit() -> object:
        return train(to_columns(sites), Settings(response="y", kind=kind))

    with tempfile.TemporaryDirectory() as name, connect(f"sqlite:///{name}/elver.db") as client:
        client.train("bounded", sites, response="y", kind=kind)
        without(client.train)("bare", sites, response="y", kind=kind)
        yield row(f"fit {len(sites):,} sites", fit, without(fit), repeats)
        for copies in sized((1, 40) if kind == "brt" else (1,), (1,)):
            pd.concat([river] * copies).to_parquet(data := Path(name, "river.parquet"))

            def score(model: str, data: Path = data) -> Callable[[], object]:
                output = Path(name, "scored.parquet")
                return lambda: workflows.score(model, data, output, length="km", client=client)

            yield row(
                f"score {copies * len(river):,} rows", score("bounded"), score("bare"), 7 * repeats
            )


def run() -> Iterator[Row]:
    for kind, count in SPECIES.items():
        seeds = range(FIRST_SEED, FIRST_SEED + count)
        yield from coverage(kind, [result for seed in seeds for result in of_species(seed, kind)])
        yield from cost(kind)
