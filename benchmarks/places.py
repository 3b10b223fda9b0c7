"""Predict at a place, and Score jobs, on a simulated continent.

Each call is Python's client from lists to arrays, over loopback, and asks for another place. The
plain call sends the same twelve predictors. PostGIS has a GiST index and a prepared statement, and
its pages are in memory.
"""

import itertools
import time
from collections.abc import Iterator

import numpy as np
import psutil
import psycopg
import pyarrow.parquet as pq

from elver import workflows
from elver.client import Client, connect
from tests.servers import Served
from tests.tables.helpers import blob_bytes

from .continent import LINES, PREDICTORS, SPECIES, Continent, continent
from .harness import Row, at_most, duration, median_calls, medians, sized, versus

NEAREST = f"""
SELECT {", ".join(PREDICTORS)} FROM rivers,
    ST_Transform(ST_SetSRID(ST_MakePoint(%s, %s), 4326), 5070) AS point
WHERE ST_DWithin(geometry, point, 200) ORDER BY geometry <-> point LIMIT 1
"""


def run() -> Iterator[Row]:
    with continent() as made:
        yield from serving(made)
        yield from jobs(made)


def serving(made: Continent) -> Iterator[Row]:
    sites = made.sites()
    started = time.perf_counter()
    with Served(made.folder, made.registry, "--workers", 0) as server, server.connect() as client:
        client.predict("eel", {name: x[:1] for name, x in sites.items()}, network="rivers")
        seconds = time.perf_counter() - started
        work = f"From starting a server to its first place, on {LINES:,} lines"
        yield Row(work, duration(seconds), target="5 s", met=seconds <= 5)
        yield from _latencies(made, client, sites)
        megabytes = psutil.Process(server.process.pid).memory_info().rss / 1e6
        counted = server.metric("elver_cache_bytes") / 1e6
        held = f"{megabytes:,.0f} MB, of which the cache counts {counted:,.0f}"
        yield Row("The whole server's memory", held, target="1.5 GB", met=megabytes <= 1500)


def _latencies(made: Continent, client: Client, sites: dict[str, np.ndarray]) -> Iterator[Row]:
    ids = client.predict("eel", sites, network="rivers").columns["segment"]
    placed = ~np.isnan(ids)
    rivers = pq.read_table(made.folder / "rivers.parquet", columns=PREDICTORS)
    rows = rivers.take(ids[placed].astype(int) - 1).to_pylist()
    own = itertools.cycle([{name: [float(x)] for name, x in row.items()} for row in rows])
    by_id = itertools.cycle([{"segment": [id]} for id in ids[placed].tolist()])
    pairs = list(zip(sites["lon"][placed].tolist(), sites["lat"][placed].tolist(), strict=True))
    points = itertools.cycle([{"lon": [lon], "lat": [lat]} for lon, lat in pairs])

    with psycopg.connect(made.postgis, autocommit=True) as database:

        def through_postgis(point: dict[str, list[float]]) -> float:
            row = database.execute(NEAREST, point["lon"] + point["lat"], prepare=True).fetchone()
            table = {name: [float(x)] for name, x in zip(PREDICTORS, row, strict=True)}
            return client.predict("eel", table).values[0]

        near = itertools.cycle(list(itertools.islice(points, 2000)))
        agreed = [
            through_postgis(point) == client.predict("eel", point, network="rivers").values[0]
            for point in itertools.islice(near, sized(2000, 50))
        ]
        assert np.mean(agreed) > 0.98  # PostGIS measures on the map, and not on the ground
        seconds = median_calls(
            {
                "plain": lambda: client.predict("eel", next(own)),
                "id": lambda: client.predict("eel", next(by_id), network="rivers"),
                "point": lambda: client.predict("eel", next(points), network="rivers"),
                "postgis": lambda: through_postgis(next(near)),
                "many": lambda: client.predict("fish-*", next(points), network="rivers"),
            },
            sized(100, 2),
        )
    plain, point = "a plain one-row `Predict`", seconds["point"]
    yield at_most("One place by id", seconds["id"], plain, seconds["plain"], 1.2)
    yield at_most("One place by coordinates", point, plain, seconds["plain"], 1.5)
    peer = "PostGIS's nearest line, then `Predict`"
    yield versus("One place by coordinates", point, peer, seconds["postgis"], 2)
    yield at_most(f"{SPECIES} species at one place", seconds["many"], "one", point, 3)


def jobs(made: Continent) -> Iterator[Row]:
    """In this process, so that neither side has a start-up. No map is left for a job to reuse."""
    sizes, output = {}, made.folder / "map.parquet"
    with connect(made.registry) as client:

        def as_job(ref: str) -> None:
            made_ref = workflows.score(ref, "registry:rivers", "registry:timed", client=client)
            scored.append(made_ref.output)

        def tidy(ref: str) -> None:
            full = blob_bytes(made.registry)
            client.delete(scored.pop())
            sizes[ref] = full - blob_bytes(made.registry)

        scored: list[str] = []
        for ref, species, repeats in (("eel", 1, 3), ("fish-*", SPECIES, 1)):
            times = []
            for _ in range(repeats):
                runs = {
                    "job": lambda ref=ref: as_job(ref),
                    "file": lambda ref=ref: workflows.score(
                        ref, made.folder / "rivers.parquet", output, client=client
                    ),
                }
                times.append(medians(runs, 1))
                tidy(ref), output.unlink()
            job, file = (float(np.median([x[name] for x in times])) for name in ("job", "file"))
            work = f"A Score job, {species} species on {LINES:,} lines"
            yield versus(work, job, "GeoParquet to GeoParquet", file, 2)
            each = sizes[ref] / LINES / species
            stored = f"{each:.1f} bytes a segment and species"
            yield Row("What it stores", stored, target="12 bytes", met=each <= 12)
