"""How often the test of skill lets noise through, and how often it keeps a real, rare species."""

from collections.abc import Iterable, Iterator

import pandas as pd

from elver.engine.fit import train
from elver.engine.settings import Settings
from elver.proto.columns import to_columns

from .harness import Row, sized
from .virtual import noise_species, rare_species

SPECIES = sized(200, 1)
PRESENCES = (12, 30, 100)
OTHER_KINDS = sized(("tree", "forest", "gam", "auto"), ("tree",))


def stored(surveys: Iterable[pd.DataFrame], kind: str) -> float:
    settings = Settings(response="y", kind=kind, keep_weak=True)
    passed = [not train(to_columns(sites), settings).summary.is_weak for sites in surveys]
    return sum(passed) / len(passed)


def run() -> Iterator[Row]:
    for presences in PRESENCES:
        share = stored((noise_species(seed, presences) for seed in range(SPECIES)), "brt")
        work = f"`brt`: stored, of {SPECIES} noise species with {presences} presences in 400 sites"
        yield Row(work, f"{share:.1%}", "", "", "6%", share <= 0.06)
    share = stored((rare_species(seed, 20, auc=0.85) for seed in range(SPECIES)), "brt")
    work = f"`brt`: stored, of {SPECIES} real species with 20 presences and a true AUC of 0.85"
    yield Row(work, f"{share:.1%}", "", "", "90%", share >= 0.9)
    for kind in OTHER_KINDS:
        share = stored((noise_species(seed, PRESENCES[seed % 3]) for seed in range(SPECIES)), kind)
        work = f"`{kind}`: stored, of {SPECIES} noise species with 12, 30 or 100 presences"
        yield Row(work, f"{share:.1%}", "", "", "6%", share <= 0.06)
