"""How often 90% bounds hold a simulated species' truth, beside plain bootstrap percentiles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from elver.engine.arrays import silent
from elver.engine.data.families import FAMILIES
from elver.engine.explain import explain
from elver.engine.fit import train
from elver.engine.kinds import KINDS
from elver.engine.model.model import Model
from elver.engine.settings import Settings
from elver.engine.training.folds import make_folds
from elver.engine.training.preparation import prepare
from elver.engine.training.resampling import resample
from elver.proto.columns import to_columns

from .harness import Row, sized
from .virtual import Survey, common_species

SPECIES, REFITS = range(sized(12, 1)), sized(30, 2)
CURVE_QUANTILES = np.linspace(0.05, 0.95, 7)


class Bounded(NamedTuple):
    truth: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def held(self) -> np.ndarray:
        return (self.lower <= self.truth) & (self.truth <= self.upper)

    def held_by_third(self) -> list[float]:
        """From the third of the places with the lowest truth to that with the highest."""
        return [part.mean() for part in np.array_split(self.held()[np.argsort(self.truth)], 3)]

    def interval_score(self, counts: bool) -> float:
        """Width plus 20 times any miss (Gneiting and Raftery 2007). Counts are over their mean."""
        miss = np.abs(self.truth - np.clip(self.truth, self.lower, self.upper))
        return np.mean(self.upper - self.lower + 20 * miss) / (self.truth.mean() if counts else 1)


def settings_for(kind: str, counts: bool) -> Settings:
    family = "poisson" if counts else "bernoulli"
    return Settings(response="y", kind=kind, family=family, bootstrap=REFITS, keep_weak=True)


def of_places(model: Model, survey: Survey) -> Bounded:
    answer = model.predict(to_columns(survey.fresh))
    return Bounded(survey.truth(survey.fresh), answer["lower"], answer["upper"])


def of_curves(model: Model, survey: Survey) -> Bounded:
    at = {name: survey.sites[name].quantile(CURVE_QUANTILES).unique() for name in survey.fresh}
    request = {"parts": ["curves"], "at": {name: values.tolist() for name, values in at.items()}}
    answer, points = explain(model, to_columns(survey.sites), request), []
    family = FAMILIES[model.summary.family if answer["scale"] == "link" else "gaussian"]
    for curve in answer["curves"]:
        for x, lower, upper in zip(curve["x"], curve["lower"], curve["upper"], strict=True):
            truth = survey.truth(survey.sites.assign(**{curve["predictor"]: x}))
            points.append((family.to_mean(family.to_link(truth).mean()), lower, upper))
    return Bounded(*np.transpose(points))


def by_percentiles(survey: Survey, settings: Settings) -> Bounded:
    prepared = prepare(to_columns(survey.sites), settings)
    sites, random = prepared.sites, np.random.default_rng(0)
    folds = make_folds(sites, settings.folds, settings.seed)
    refit = KINDS[settings.kind].learn(sites, prepared.settings, folds, silent).refit
    matrix = np.array(survey.fresh.T, order="C")
    means = [
        refit(sites.take(resample(sites, random)), n).scorer.mean(matrix) for n in range(REFITS)
    ]
    return Bounded(survey.truth(survey.fresh), *np.percentile(means, (5, 95), axis=0))


def panel(kind: str, counts: bool) -> Iterator[Row]:
    settings, places, curves, plain = settings_for(kind, counts), [], [], []
    for seed in SPECIES:
        survey = common_species(seed, counts, sized(None, 150))
        model = train(to_columns(survey.sites), settings)
        places.append(of_places(model, survey))
        curves.append(of_curves(model, survey))
        plain.append(by_percentiles(survey, settings))
    name = f"`{kind}`, {'counts' if counts else 'presence'}"
    held, theirs = (np.mean([own.held().mean() for own in panel]) for panel in (places, plain))
    met = 0.85 <= held <= 0.95
    yield Row(f"{name}: held", f"{held:.0%}", f"percentiles: {theirs:.0%}", "", "85% to 95%", met)
    thirds = np.mean([own.held_by_third() for own in places], axis=0)
    figures = ", ".join(f"{third:.0%}" for third in thirds)
    yield Row(f"{name}: held in each third", figures, "", "", "80%", bool(thirds.min() >= 0.8))
    score, theirs = (
        np.mean([own.interval_score(counts) for own in panel]) for panel in (places, plain)
    )
    peer = f"percentiles: {theirs:.3f}"
    yield Row(f"{name}: interval score", f"{score:.3f}", peer, "", "lower", score < theirs)
    yield Row(f"{name}: held on curves", f"{np.mean([own.held().mean() for own in curves]):.0%}")


def run() -> Iterator[Row]:
    for counts in (False, True):
        for kind in sized(("brt", "forest", "gam", "auto"), ("gam",)):
            yield from panel(kind, counts)
