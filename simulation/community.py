"""A simulated community of fish, as a long table with a row for each visit and species."""

import numpy as np
import pyarrow as pa

from ..gis.geometry import shapes_of
from .raw import along, degrees

NO_CATCH = "no catch"


def simulate_catches(network: pa.Table, visits: int = 600, seed: int = 4) -> pa.Table:
    """Three species with habitats of their own, and a vagrant that is too rare to model."""
    random = np.random.default_rng(seed)
    visited = network.take(random.integers(len(network), size=visits))
    warmth, to_sea, forest = (
        visited[name].to_numpy() for name in ("temperature", "distance_to_sea", "forest")
    )
    log_odds = {
        "Brown trout": 0.9 * (14.5 - warmth),
        "Īnanga": 2 - to_sea / 10,
        "Galaxias sp. D": 6 * forest - 4,
        "Lamprey": np.where(np.arange(visits) < 2, np.inf, -np.inf),
    }
    caught = np.column_stack([odds > random.logistic(size=visits) for odds in log_odds.values()])
    visit, species = np.nonzero(np.column_stack([caught, ~caught.any(axis=1)]))
    is_catch = species < len(log_odds)
    sites = along(shapes_of(visited["geom"].combine_chunks()), 0.5)
    return pa.table(
        {
            "card": 1001 + visit,
            **degrees(sites[visit]),
            "species": np.array([*log_odds, NO_CATCH])[species],
            "count": is_catch * (1 + random.poisson(3, len(visit))),
            "fish_mm": pa.array(random.integers(40, 400, len(visit)), mask=~is_catch),
        }
    )
