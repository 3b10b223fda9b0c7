"""How far the reported AUC is above that on fresh sites, with 150 sites and 30 predictors."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from elver.engine.assess.metrics import auc
from elver.engine.fit import fold_scorers, train
from elver.engine.settings import Settings
from elver.proto.columns import to_columns

from .harness import Row, sized
from .virtual import common_species

SPECIES, SITES, PREDICTORS = range(300, sized(330, 302)), 150, sized(30, 20)
USUAL = Settings(response="y", keep_weak=True, **sized({}, {"folds": 2}))
CHOOSING = {
    "the default": USUAL,
    "`--simplify`": USUAL.with_(simplify=True),
    "`--tune`": USUAL.with_(tune=True),
}
CHOOSING_NOTHING = USUAL.with_(trees=150, learning_rate=0.02)


def expected_auc(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Over endless surveys of places with those true probabilities."""
    rank = np.unique(predicted, return_inverse=True)[1]
    present, absent = np.bincount(rank, truth), np.bincount(rank, 1 - truth)
    return float(present @ (np.cumsum(absent) - absent / 2) / present.sum() / absent.sum())


def overstatements(seed: int, choices: list[Settings]) -> list[float]:
    """Reported less fresh AUC for each of `choices`, and last the luck of the survey.

    The luck is the same difference for fold models that chose nothing. It averages zero, so taking
    it away leaves the mean as it is and removes most of the noise.
    """
    survey, random = common_species(seed, sites=SITES), np.random.default_rng(seed)

    def widened(places: pd.DataFrame) -> dict:
        names = [f"noise{number}" for number in range(PREDICTORS - survey.fresh.shape[1])]
        return to_columns(places.assign(**{n: random.normal(size=len(places)) for n in names}))

    table, fresh, truth = widened(survey.sites), widened(survey.fresh), survey.truth(survey.fresh)
    differences = []
    for settings in choices:
        model = train(table, settings)
        on_fresh = expected_auc(truth, model.predict(fresh)["prediction"])
        differences.append(model.summary.cv.auc - on_fresh)
    fixed = train(table, CHOOSING_NOTHING)
    matrix = fixed.encode(fresh).rows().matrix
    by_fold = [expected_auc(truth, own.mean(matrix)) for own in fold_scorers(fixed, table)[2]]
    return [*differences, fixed.summary.cv.auc - np.mean(by_fold)]


def weak_effects(seed: int) -> float:
    """Reported less fresh AUC with `--simplify`, less luck, for three weak and straight effects."""
    random = np.random.default_rng(seed)

    def places(count: int) -> tuple[dict, np.ndarray]:
        x = random.normal(size=(PREDICTORS, count))
        truth = 1 / (1 + np.exp(-np.array([1.1, 0.6, 0.4]) @ x[:3]))
        return {f"x{number}": values for number, values in enumerate(x)}, truth

    (table, truth), (fresh, fresh_truth) = places(SITES), places(4_000)
    y = (random.random(SITES) < truth) * 1.0
    model = train(table | {"y": y}, USUAL.with_(simplify=True))
    on_fresh = expected_auc(fresh_truth, model.predict(fresh)["prediction"])
    luck = auc(y, truth) - expected_auc(fresh_truth, fresh_truth)
    return model.summary.cv.auc - on_fresh - luck


def run() -> Iterator[Row]:
    weak = np.array([weak_effects(seed) for seed in range(sized(60, 2))])
    figure = f"{weak.mean():+.3f} (se {weak.std(ddof=1) / len(weak) ** 0.5:.3f})"
    work = f"Reported less fresh AUC with `--simplify`, {len(weak)} species of weak effects"
    yield Row(work, figure, "", "", "within 0.01", abs(weak.mean()) <= 0.01)
    *by_choice, luck = np.transpose(
        [overstatements(seed, [*CHOOSING.values()]) for seed in SPECIES]
    )
    for name, raw in zip(CHOOSING, by_choice, strict=True):
        mean, error = np.mean(raw - luck), np.std(raw - luck, ddof=1) / len(raw) ** 0.5
        figure = f"{mean:+.3f} (se {error:.3f}; {raw.mean():+.3f} with the luck left in)"
        work = f"Reported less fresh AUC with {name}, {len(raw)} species"
        yield Row(work, figure, "", "", "within 0.02", abs(mean) <= 0.02)
