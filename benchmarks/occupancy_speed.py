"""The time to fit an occupancy model of 1,000 simulated sites and 3,000 visits."""

from collections.abc import Iterator
from functools import partial

from elver.engine.fit import train

from .harness import Row, duration, medians, sized, versus
from .occupancy import FIRST_SEED, HABITAT, OCCUPANCY, PLAIN, simulate, unmarked


def run() -> Iterator[Row]:
    species = simulate(FIRST_SEED, is_linear=False, sites=sized(1_000, 200))
    # The same model as unmarked's, which does no cross-validation.
    straight = OCCUPANCY.with_(
        kind="gam",
        linear=True,
        folds=0,
        predictors=tuple(HABITAT),
        detection=("method", "effort", species.hiding),
    )
    models = {"plain": PLAIN, "auto": OCCUPANCY, "brt": OCCUPANCY.with_(kind="brt")}
    runs = {
        name: partial(train, species.visits, x.with_(keep_weak=True)) for name, x in models.items()
    }
    seconds = medians(runs, sized(3, 1))
    plain = seconds.pop("plain")
    for kind, ours in seconds.items():
        work, ratio = f"An occupancy model, {kind}, with 10 folds", ours / plain
        peer = f"a plain one: {duration(plain)}"
        yield Row(work, duration(ours), peer, f"{ratio:.2f} of it", "5 of it", ratio <= 5)
    ours = medians({"linear": partial(train, species.visits, straight)}, sized(9, 1))["linear"]
    occu = unmarked(species, squares=False, repeats=sized(9, 1))
    name = f"unmarked {occu['version']}" if occu else "unmarked"
    yield versus("The linear form, with no folds", ours, name, occu and occu["seconds"], 10)
