"""Simulated species, whose truth is known, living on real predictors."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .harness import shared

Truth = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True)
class Survey:
    sites: pd.DataFrame  # the predictors, and what was found as `y`
    fresh: pd.DataFrame  # other places of the same landscape
    truth: Truth  # the probability of presence, or the expected count


@functools.cache
def landscape(number: int) -> pd.DataFrame:
    """The Waikato's segments and the eel data's sites, in turn."""
    data = shared() / "data"
    if number % 2 == 0:
        return pd.read_csv(data / "waikato/network.csv").loc[:, "upElev":].astype(float)
    parts = [pd.read_csv(data / "anguilla" / name) for name in ("train.csv", "test.csv")]
    sites = pd.concat(parts, join="inner", ignore_index=True)
    return sites.drop(columns=["Method"]).astype(float)


def expit(link: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-link))


def solve(rising: Callable[[float], float], target: float, low: float, high: float) -> float:
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < target else (low, middle)
    return middle


def standardised(function: Truth, land: pd.DataFrame) -> Truth:
    values = function(land)
    return lambda places: (function(places) - values.mean()) / (values.std() or 1)


def random_term(land: pd.DataFrame, name: str, random: np.random.Generator) -> Truth:
    """A hump, a line, a step or an S-curve in one predictor's quantiles."""
    centre, width = random.uniform(0.2, 0.8), random.uniform(0.15, 0.3)
    shape = [
        lambda rank: np.exp(-(((rank - centre) / width) ** 2)),
        lambda rank: rank,
        lambda rank: (rank > centre).astype(float),
        lambda rank: expit(12 * (rank - centre)),
    ][random.integers(4)]
    sign, known = random.choice([-1, 1]), np.sort(land[name].dropna())

    def term(places: pd.DataFrame) -> np.ndarray:
        values = places[name].to_numpy()
        below = np.searchsorted(known, values) + np.searchsorted(known, values, "right")
        return sign * shape(np.where(np.isnan(values), 0.5, below / 2 / len(known)))

    return standardised(term, land)


def suitability(
    land: pd.DataFrame, random: np.random.Generator, terms: int = 5, limiting: bool = False
) -> Truth:
    """Terms that add up, with one interaction, or with `limiting` the worst of three."""
    names = random.choice(land.columns, terms, replace=False)
    parts = [random_term(land, name, random) for name in names]
    sizes, interaction = random.uniform(0.3, 1, terms), random.uniform(0.3, 0.7)

    def total(places: pd.DataFrame) -> np.ndarray:
        values = np.array([part(places) for part in parts])
        if limiting:
            return values[:3].min(axis=0)
        return sizes @ values + (interaction * values[0] * values[1] if terms > 1 else 0)

    return standardised(total, land)


def with_prevalence(link: np.ndarray, prevalence: float) -> float:
    """The intercept that gives it."""
    return solve(lambda intercept: expit(link + intercept).mean(), prevalence, -30, 15)


def true_auc(probability: np.ndarray) -> float:
    present = np.sort(probability)
    absent = 1 - present
    return float(present @ (np.cumsum(absent) - absent / 2) / present.sum() / absent.sum())


def common_species(seed: int, counts: bool = False, sites: int | None = None) -> Survey:
    """Surveyed at 300 to 1,000 sites. Every third species is held back by a limiting factor."""
    random, land = np.random.default_rng([1, seed, counts]), landscape(seed % 2)
    suits = suitability(land, random, limiting=seed % 3 == 2)
    if counts:
        slope, mean = random.uniform(0.5, 1.1), np.exp(random.uniform(np.log(0.7), np.log(8)))
        inverse_link, intercept = np.exp, np.log(mean / np.exp(slope * suits(land)).mean())
    else:
        slope, prevalence = random.uniform(1.2, 2.4), random.uniform(0.15, 0.55)
        inverse_link, intercept = expit, with_prevalence(slope * suits(land), prevalence)

    def truth(places: pd.DataFrame) -> np.ndarray:
        return inverse_link(intercept + slope * suits(places))

    shuffled, size = land.sample(frac=1, random_state=random), sites or random.integers(300, 1001)
    surveyed = shuffled[:size]
    found = random.poisson(truth(surveyed)) if counts else random.binomial(1, truth(surveyed))
    return Survey(surveyed.assign(y=found.astype(float)), shuffled[size : size + 1_000], truth)


def noise_species(seed: int, presences: int, sites: int = 400) -> pd.DataFrame:
    random = np.random.default_rng([2, seed, presences])
    surveyed = landscape(seed % 2).sample(sites, random_state=random)
    return surveyed.assign(y=(np.arange(sites) < presences).astype(float))


def rare_species(seed: int, presences: int, auc: float, sites: int = 400) -> pd.DataFrame:
    """One to five terms, as strong as gives the true probabilities that AUC."""
    random, land = np.random.default_rng([3, seed, presences]), landscape(seed % 2)
    suits = suitability(land, random, terms=random.integers(1, 6))(land)

    def probability(slope: float) -> np.ndarray:
        return expit(slope * suits + with_prevalence(slope * suits, presences / sites))

    truth = probability(solve(lambda slope: true_auc(probability(slope)), auc, 0, 6))
    present = random.choice(len(land), presences, replace=False, p=truth / truth.sum())
    others = np.setdiff1d(np.arange(len(land)), present)
    chance = 1 - truth[others]
    absent = random.choice(others, sites - presences, replace=False, p=chance / chance.sum())
    surveyed = land.iloc[np.concatenate([present, absent])]
    return surveyed.assign(y=(np.arange(sites) < presences).astype(float))
