"""Keeps what this release stores: a model of each kind, files with records, and its examples.

Run once for each release:
python -m tests.releases.write VERSION. What it wrote for earlier releases is never changed.
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from elver.client import connect
from elver.engine.settings import KINDS
from elver.registry.registry import Registry
from tests.engine.tables import labels_of, simulated
from tests.test_docs import todays_examples

from .write_files import write_files

BOOSTED = {"trees": 8, "learning_rate": 0.2, "tree_complexity": 3}
SMALL = {
    "brt": BOOSTED | {"bootstrap": 3},
    "bagging": {"trees": 4},
    "forest": {"trees": 4},
    "hurdle": BOOSTED,
    "average": {"members": "brt:trees=5,gam:linear=true"},
}


def train_averages(client):
    """Of versions with other predictors and seeds, and then of that average and another."""
    table = simulated(200, seed=2)
    members = {
        "part-brt": BOOSTED | {"predictors": "a,b", "seed": 5},
        "part-forest": {"kind": "forest", "trees": 4, "predictors": "a,cover"},
        "part-gam": {"kind": "gam", "predictors": "b,noise,cover"},
    }
    parts = [client.train(n, table, response="y", folds=2, **own) for n, own in members.items()]
    inner = client.average("inner", ["part-brt:1", "part-forest:1"])
    return [*parts, inner, client.average("nested", ["inner:1", "part-gam:1"], request_id="once")]


def write(folder):
    folder.mkdir(parents=True)
    rows = simulated(12, seed=1)
    rows = {
        n: labels_of(c) if n == "cover" else [None if x != x else x for x in c.tolist()]
        for n, c in rows.items()
    }
    with connect(f"sqlite:///{folder}/elver.db") as client:
        versions = []
        for kind in KINDS:
            table = simulated(300, family="poisson") if kind == "hurdle" else simulated(120)
            versions.append(
                client.train(kind, table, response="y", kind=kind, folds=2, **SMALL.get(kind, {}))
            )
        versions.append(client.average("brt", ["brt:1", "gam:1"]))
        versions += train_averages(client)
        tuned = {"grid": "tree_complexity=1/2", "trees": 8, "simplify": True}
        versions.append(client.train("tuned", simulated(120), response="y", folds=2, **tuned))
        client.promote("gam:1", "champion")
        versions.append(client.retrain("gam:1", simulated(200, seed=3), promote="champion"))
        client.promote("brt:1", "champion")
        answers = {}
        for version in versions:
            columns = client.predict(version.ref, rows).columns
            kept = {
                n: columns[n].tolist() for n in ("prediction", "lower", "upper") if n in columns
            }
            answers[version.ref] = {
                "checksum": version.checksum,
                "columns": kept,
                "summary": version.summary,
                "promotion": version.promotion,
            }
        jobs = [job.to_json() for job in client.jobs()]
        (folder / "forest.elver").write_bytes(client.export("forest:1"))
    with closing(Registry(f"sqlite:///{folder}/elver.db")) as registry:
        token = registry.tokens.create("mapper", "predict")  # opens nothing but this fixture
    with closing(sqlite3.connect(folder / "elver.db")) as database:
        database.execute("VACUUM")
    (folder / "elver.db").rename(folder / "registry.sqlite")
    kept = {"rows": rows, "versions": answers, "jobs": jobs, "token": token}
    (folder / "answers.json").write_text(json.dumps(kept))
    (folder / "manual.json").write_text(json.dumps(todays_examples(), indent=1))
    write_files(folder.resolve() / "files")


if __name__ == "__main__":
    write(Path(__file__).with_name(sys.argv[1]))
