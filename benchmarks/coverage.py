"""How often bootstrap bounds hold the simulated species' true probability."""

from collections.abc import Iterator

import numpy as np

from elver.client.columns import to_columns
from elver.engine.fit import train
from elver.engine.model.model import PredictOptions
from elver.engine.settings import Settings
from elver.workflows.simulation.river import (
    EFFECTS,
    NOISE,
    simulate_network,
    simulate_surveys,
    true_probability,
)

from .harness import Row

SURVEYS, SITES, REFITS = 5, 1_500, 100


def run() -> Iterator[Row]:
    network = simulate_network().drop_columns("geom")
    truth, segments = true_probability(network), to_columns(network)
    given = {"response": "present", "id": "segment", "predictors": [*EFFECTS, *NOISE]}
    for kind in ("brt", "forest", "gam"):
        held, widths = [], []
        for seed in range(SURVEYS):
            surveys = simulate_surveys(network, SITES, seed).join(
                network, "segment", use_threads=False
            )
            model = train(
                to_columns(surveys), Settings.read(given | {"kind": kind, "bootstrap": REFITS})
            )
            answer = model.predict(segments, PredictOptions(set={"method": "electric"}))
            held.append(np.mean((answer["lower"] <= truth) & (truth <= answer["upper"])))
            widths.append(np.mean(answer["upper"] - answer["lower"]))
        spread = f"{min(held):.0%} to {max(held):.0%}"
        figure = f"{np.mean(held):.0%} ({spread}), mean width {np.mean(widths):.2f}"
        yield Row(f"`{kind}`: segments whose truth is within the 90% bounds", figure)
