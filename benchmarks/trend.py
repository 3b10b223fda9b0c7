"""How often `trend` is right, for simulated species on the Waikato's real visits since 1980.

Each species has a hump, a step, an interaction and a slope in habitat, and a different catch by
each method. Some also have unmeasured quality at each site, and good and bad years.
"""

from collections.abc import Iterator

import numpy as np

from elver.engine.data.table import Table, Text, take
from elver.engine.settings import Settings
from elver.engine.trend.estimate import estimate_trend
from elver.engine.trend.results import Trend
from elver.surveys.options import SurveyInput
from elver.surveys.reading import read_surveys

from .harness import Row, shared, sized

HABITAT = (
    *("upElev", "sinuosity", "MeanFlowCumecs", "Dist2Coast_FromMid", "loc_elev", "loc_slope"),
    *("us_tmin", "loc_rnvar", "local_twarm", "DamAffected"),
)
DECLINE = -0.4
FIRST_SEED = 5_000  # lower ones were used in development


def design() -> Table:
    folder = shared() / "data/waikato"
    given = SurveyInput(data=folder / "surveys.csv", network=folder / "network.csv")
    table = read_surveys(given, Settings(response="longfin", id="nzsegment", folds=0)).table
    columns = ("nzsegment", "year", "fishmethod", "easting", "northing", *HABITAT)
    return take({name: table[name] for name in columns}, np.flatnonzero(_years(table) >= 1980))


def _years(table: Table) -> np.ndarray:
    column = table["year"]
    return column.by_row(map(float, column.labels), np.nan) if isinstance(column, Text) else column


def simulate(table: Table, seed: int, slope: float, site_sd: float, year_sd: float) -> Trend:
    random, years = np.random.default_rng(seed), _years(table)
    ranks = (np.unique(table[name], return_inverse=True)[1] for name in HABITAT[:-1])
    a, b, c, d, e = random.permutation([(x - x.mean()) / x.std() for x in ranks])[:5]
    size = random.choice([-1, 1], 4) * random.uniform(0.7, 1.3, 4)
    link = 2.5 * abs(size[0]) * np.exp(-((a - random.uniform(-1, 1)) ** 2)) + 0.7 * size[1] * b
    link += 1.5 * size[2] * (c > random.uniform(-0.7, 0.7)) + 0.6 * size[3] * d * e
    link += random.normal(0, 1, 10)[table["fishmethod"].codes]
    for values, spread in ((table["nzsegment"], site_sd), (years, year_sd)):
        codes = np.unique(getattr(values, "codes", values), return_inverse=True)[1]
        link += random.normal(0, spread, codes.max() + 1)[codes]
    link += random.uniform(-1.5, 0.5) - link.mean() + slope * (years - years.mean()) / 10
    found = 1.0 * (random.logistic(size=len(link)) < link)
    return estimate_trend(
        {**table, "fish": found}, Settings(response="fish", id="nzsegment"), "year"
    )


def study(table: Table, seeds: range, slope: float, site_sd: float, year_sd: float) -> np.ndarray:
    """(species, 4): the estimate, its lower and upper bounds, and the unadjusted slope."""
    trends = (simulate(table, seed, slope, site_sd, year_sd) for seed in seeds)
    return np.array([(x.per_decade, x.lower, x.upper, x.unadjusted) for x in trends], float)


def rows(title: str, steady: np.ndarray, declining: np.ndarray) -> Iterator[Row]:
    called = np.mean((steady[:, 1] > 0) | (steady[:, 2] < 0))
    work = f"{len(steady)} species {title}"
    yield Row(f"{work}: calls a false trend", f"{called:.1%}", target="13%", met=called <= 0.13)
    estimate, lower, upper, unadjusted = declining.T
    held = np.mean((lower <= DECLINE) & (upper >= DECLINE))
    yield Row(f"{work}: holds a true {DECLINE}", f"{held:.1%}", target="85%", met=held >= 0.85)
    ours, plain = (
        f"{x.mean():.2f} (error {np.sqrt(np.mean((x - DECLINE) ** 2)):.2f})"
        for x in (estimate, unadjusted)
    )
    shown = f"{ours}; shown in {np.mean(upper < 0):.0%}"
    yield Row(f"{work}: its estimate", shown, f"a slope on year: {plain}")


STUDIES = {
    "of habitat and method": (200, 0.0, 0.0),
    "with site effects (sd 1) and year effects (sd 0.3)": (100, 1.0, 0.3),
}


def run() -> Iterator[Row]:
    table = design()
    for title, (count, *spreads) in STUDIES.items():
        seeds = range(FIRST_SEED, FIRST_SEED + sized(count, 1))
        yield from rows(title, *(study(table, seeds, slope, *spreads) for slope in (0, DECLINE)))
