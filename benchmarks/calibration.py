"""`auto` beside a BRT on real river surveys: ranking, deviance and calibration on unseen sites."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from elver.engine.assess.metrics import auc, calibration
from elver.engine.data.families import FAMILIES
from elver.engine.fit import train
from elver.engine.settings import Settings
from elver.proto.columns import to_columns

from .harness import Row, shared, sized

PARTS = sized(5, 2)


def surveys() -> Iterator[tuple[str, pd.DataFrame, dict]]:
    data = shared() / "data"
    eel = pd.read_csv(data / "anguilla" / "train.csv")
    yield "Short-finned eel", eel, {"response": "Angaus", "id": "Site"}
    network = pd.read_csv(data / "waikato" / "network.csv").drop_duplicates("nzsegment")
    waikato = pd.read_csv(data / "waikato" / "surveys.csv").merge(network)
    predictors = ["fishmethod", *network.columns[6:]]
    given = {"response": "longfin", "id": "nzsegment", "predictors": predictors}
    yield "Waikato longfin eel", waikato, given


def judge(frame: pd.DataFrame, settings: Settings) -> tuple[float, str]:
    """Each part of the segments is predicted by a model chosen and fitted without it."""
    segments = pd.factorize(frame[settings.id])[0]
    part = np.random.default_rng(0).permutation(segments.max() + 1)[segments] % PARTS
    y, predicted = frame[settings.response].to_numpy(float), np.empty(len(frame))
    for number in range(PARTS):
        model = train(to_columns(frame[part != number]), settings)
        predicted[part == number] = model.predict(to_columns(frame[part == number]))["prediction"]
    deviance = FAMILIES["bernoulli"].deviances(y, predicted).mean()
    slope = calibration(y, predicted)["calibration_slope"]
    return deviance, f"{auc(y, predicted):.3f}, {deviance:.3f}, {slope:.2f}"


def run() -> Iterator[Row]:
    for name, frame, given in surveys():
        frame, given = sized((frame, given), (frame[::5], given | {"folds": 2, "keep_weak": True}))
        ours, figures = judge(frame, Settings.read(given | {"kind": "auto"}))
        theirs, peer = judge(frame, Settings.read(given | {"kind": "brt"}))
        work = f"{name}, `auto`: AUC, deviance, calibration slope"
        yield Row(work, figures, f"`brt`: {peer}", "", "less deviance", bool(ours < theirs))
