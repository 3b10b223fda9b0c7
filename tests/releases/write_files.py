"""Keeps networks and scored files as this release writes them, with the registry that made them.

`write.py` calls it. The river and its surveys are simulated.
"""

import json
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import shapely

from elver import workflows
from elver.client import connect
from elver.gis.tables import read_table

SEGMENTS = 63
SMALL = {"trees": 20, "learning_rate": 0.1, "folds": 3, "keep_weak": True}
WARMER = {"shift": {"temp": 1}, "set": {"method": "net"}}


def write_inputs():
    """A binary tree of lines, two dams, and surveys as a wide and as a long table."""
    random, ends, features = np.random.default_rng(0), {0: (175.0, -38.0)}, []
    for segment in range(1, SEGMENTS + 1):
        depth = segment.bit_length()
        x, y = below = ends[segment // 2]
        ends[segment] = round(x + (-1) ** segment * 0.16 / 2**depth, 6), round(y + 0.01, 6)
        properties = {"seg": segment, "temp": round(19 - depth + random.normal(), 1)}
        line = shapely.geometry.mapping(shapely.LineString([ends[segment], below]))
        features.append({"type": "Feature", "properties": properties, "geometry": line})
    layer = {"type": "FeatureCollection", "features": features}
    Path("lines.geojson").write_text(json.dumps(layer))
    pd.DataFrame({"name": ["A", "B"], "seg": [2, 7]}).to_csv("dams.csv", index=False)
    segments = random.integers(1, SEGMENTS + 1, 150)
    warmth = np.array([features[segment - 1]["properties"]["temp"] for segment in segments]) - 14
    visits = pd.DataFrame({"seg": segments, "method": random.choice(["net", "trap"], 150)})
    for species, sign in (("eel", 1), ("trout", -1)):
        visits[species] = (random.logistic(size=150) < sign * warmth).astype(int)
    visits.drop(columns="trout").to_csv("surveys.csv", index=False)
    catches = visits.reset_index(names="card").melt(["card", "seg", "method"], var_name="species")
    catches.rename(columns={"value": "count"}).to_csv("catches.csv", index=False)


def write_files(folder):
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_inputs()
        flags = {"id": "seg", "barriers": "dams.csv", "barrier_id": "name"}
        for name in ("rivers.gpkg", "rivers.parquet", "rivers.csv"):
            workflows.network(
                "lines.geojson", output=name, derive={"warmth": "upstream_mean:temp"}, **flags
            )
        with connect("sqlite:///registry.sqlite") as client:
            joined = {"network": "rivers.gpkg", "client": client, **SMALL}
            workflows.train("eel", "surveys.csv", response="eel", **joined)
            long = {"species": "species", "visit": "card", "response": "count", "kind": "brt"}
            workflows.train("fish", "catches.csv", **long, **joined)
            for name in ("warmer.gpkg", "warmer.csv"):
                workflows.score("eel", "rivers.gpkg", name, client=client, **WARMER)
            workflows.score(
                "fish-*", "rivers.parquet", "fish.parquet", set=WARMER["set"], client=client
            )
        assert read_table("warmer.gpkg").num_rows == SEGMENTS
        shutil.copytree(scratch, folder)
