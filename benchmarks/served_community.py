"""One place for a community of `auto` models, through a server with the default cache.

The models are those of `many_models`, each stored under as many names as the community needs.
The client is Python's, over loopback, and every call is for another place.
"""

import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from elver import workflows
from elver.client import connect
from tests.servers import Served

from .harness import Row, duration, median_calls, sized
from .many_models import COMMUNITY, SPECIES, habitat, surveys

SEGMENTS = 10_000


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        with connect(f"sqlite:///{folder}/elver.db") as client:
            exports = []
            for seed, share in enumerate(np.geomspace(0.5, 0.05, SPECIES)):
                settings = {"response": "found", "kind": "auto", "keep_weak": True}
                exports.append(
                    client.export(client.train("one", surveys(share, seed), **settings).ref)
                )
            for number, export in zip(range(COMMUNITY), itertools.cycle(exports)):
                client.promote(client.import_(export, f"fish-{number}").ref, "champion")
            ids = {"segment": np.arange(1, SEGMENTS + 1), "into": np.arange(SEGMENTS) // 2}
            lines = pd.DataFrame(ids | {"length_km": 1.0} | habitat(SEGMENTS, 3))
            workflows.network(lines, "registry:river", topology="segment,into", client=client)
        yield from _served(Path(folder))


def _served(folder: Path) -> Iterator[Row]:
    started, places = time.perf_counter(), itertools.cycle(range(1, SEGMENTS))
    with Served(folder, None, "--workers", 0) as server, server.connect() as client:

        def ask() -> object:
            return client.predict("fish-*@champion", {"segment": [next(places)]}, network="river")

        assert len(ask().models) == COMMUNITY
        yield Row(
            "From starting a server to its first answer", duration(time.perf_counter() - started)
        )
        seconds = median_calls({"": ask}, sized(20, 1))[""]
        megabytes = psutil.Process(server.process.pid).memory_info().rss / 2**20
        counted = server.metric("elver_cache_bytes") / 2**20
        is_held = not server.metric("elver_cache_evictions_total")
    work = f"One place, {COMMUNITY} `auto` species, by gRPC"
    yield Row(work, duration(seconds), target="20 ms", met=is_held and seconds <= 0.02)
    yield Row("The whole server's memory", f"{megabytes:,.0f} MiB, and its cache's {counted:,.0f}")
