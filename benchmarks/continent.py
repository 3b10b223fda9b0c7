"""A simulated continent of rivers and its species, in a registry and in PostGIS."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq

from elver import workflows
from elver.client import connect
from tests.servers import postgres_cluster

from .harness import sized
from .rivers import DERIVED
from .simulated_rivers import write_rivers, write_sites

LINES, SPECIES, SURVEYS = sized(2_700_000, 3_000), sized(30, 3), sized(1_500, 200)
PREDICTORS = ["slope", "temp", "forest", "to_outlet_km", "upstream_km", "strahler", *DERIVED]
# As the paper's eel model.
FIT = {"tree_complexity": 5, "learning_rate": 0.005, "trees": sized(1050, 50), "folds": 2}


class Continent(NamedTuple):
    folder: Path
    postgis: str  # the URL of a database whose table `rivers` has an index on its lines

    @property
    def registry(self) -> str:
        """It has the network `rivers`, the community `fish`, and `eel`, one of that."""
        return f"sqlite:///{self.folder}/elver.db"

    def sites(self) -> dict[str, np.ndarray]:
        table = pq.read_table(self.folder / "sites.parquet")
        return {name: table[name].to_numpy() for name in table.column_names}


@contextmanager
def continent() -> Iterator[Continent]:
    with tempfile.TemporaryDirectory() as folder, postgres_cluster() as cluster:
        made = Continent(Path(folder), cluster.new_database())
        fill_registry(made)
        fill_postgis(made)
        yield made


def fill_registry(made: Continent) -> None:
    lines, rivers = made.folder / "lines.parquet", made.folder / "rivers.parquet"
    write_rivers(lines, LINES, lines=True)
    write_sites(made.folder / "sites.parquet", LINES, 10_000)
    workflows.network(lines, rivers, derive=DERIVED)
    lines.unlink()
    random = np.random.default_rng(0)
    surveyed = pq.read_table(rivers, columns=PREDICTORS).take(random.choice(LINES, SURVEYS))
    ranks = np.argsort(np.argsort([column.to_numpy() for column in surveyed.columns])) / SURVEYS
    with connect(made.registry) as client:
        workflows.copy(rivers, "registry:rivers", client=client)
        for number in range(SPECIES):
            first, second, third = 4 * random.permutation(ranks)[:3] - 2
            liking = first - second**2 / 2 + (third > 0) + random.logistic(size=SURVEYS)
            seen = surveyed.append_column(name := f"s{number:02}", pa.array(1 * (liking > 0.5)))
            client.train(f"fish-{name}", seen, response=name, keep_weak=True, **FIT)
        client.import_(client.export("fish-s00"), "eel")


def fill_postgis(made: Continent) -> None:
    with psycopg.connect(made.postgis, autocommit=True) as connection:
        connection.execute("CREATE EXTENSION postgis")
        workflows.copy(made.folder / "rivers.parquet", f"{made.postgis}?table=rivers")
        connection.execute("VACUUM ANALYZE rivers")
