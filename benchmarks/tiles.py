"""Vector tiles of a simulated continent's map, against PostGIS's `ST_AsMVT` on the same lines.

No tile is asked for twice. Elver's go over HTTP and carry the id and four scores. PostGIS's come
straight from the database, and carry the id and one number. It is told the size of the smallest
river in Elver's tile, and has an index on that as well as on the lines, so both draw the same.
"""

import http.client
import math
import time
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import psycopg

from elver import workflows
from elver.service.handlers.calls import NOBODY
from elver.service.handlers.maps import Maps
from elver.service.process.local import LocalService
from tests.servers import Served

from .continent import LINES, Continent, continent
from .harness import Row, duration, sized, versus

ZOOMS, TILES = range(0, 15, sized(1, 7)), sized(12, 2)
AS_MVT = """
SELECT ST_AsMVT(tile, 'rivers') FROM (
    SELECT segment, temp, ST_AsMVTGeom(
        ST_Transform(geometry, 3857), ST_TileEnvelope(%(z)s, %(x)s, %(y)s), 4096, 64)
    FROM rivers WHERE upstream_km >= %(least)s
        AND geometry && ST_MakeEnvelope(%(w)s, %(s)s, %(e)s, %(n)s, 5070)
) AS tile
"""


def run() -> Iterator[Row]:
    with continent() as made:
        workflows.score("eel", "registry:rivers", "registry:map", registry=made.registry)
        yield from measure(made)


def measure(made: Continent) -> Iterator[Row]:
    sites = made.sites()
    tiles = list(
        dict.fromkeys(
            _tile_at(z, lon, lat)
            for z in ZOOMS
            for lon, lat in zip(sites["lon"][:TILES], sites["lat"][:TILES], strict=True)
        )
    )
    with (
        Served(made.folder, made.registry, "--workers", 0, "--http-port", 0) as server,
        closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection,
    ):

        def fetch(path: str) -> tuple[float, int]:
            started = time.perf_counter()
            connection.request("GET", path)
            reply = connection.getresponse()
            assert reply.status == 200
            size = len(reply.read())
            return time.perf_counter() - started, size

        fetch("/tiles/map.json"), fetch("/tiles/map/20/0/0.mvt")
        fetch("/tiles/map/{}/{}/{}.mvt".format(*_tile_at(16, sites["lon"][-1], sites["lat"][-1])))
        seconds, sizes = np.array([fetch("/tiles/map/{}/{}/{}.mvt".format(*x)) for x in tiles]).T
    zooms = np.array(tiles)[:, 0]
    worst = max(np.median(seconds[zooms == z]) for z in ZOOMS)
    work = f"A tile of {LINES:,} lines: the median at the slowest zoom"
    yield Row(work, duration(worst), target="50 ms", met=worst <= 0.05)
    slow = np.percentile(seconds, 99)
    yield Row(f"The 99th percentile of {len(tiles)}", duration(slow), "", "", "200 ms", slow <= 0.2)
    yield Row("The largest", f"{sizes.max() / 1000:.0f} KB", "", "", "500 KB", sizes.max() <= 5e5)
    theirs = _from_postgis(made, tiles)
    yield versus("All of those tiles", seconds.sum(), "PostGIS", theirs.sum(), 3)
    for name, which in (("up to 8", zooms <= 8), ("from 9", zooms > 8)):
        yield versus(
            f"Those of zooms {name}", seconds[which].sum(), "PostGIS", theirs[which].sum(), 3
        )


def _from_postgis(made: Continent, tiles: list[tuple[int, int, int]]) -> np.ndarray:
    """The second time round, with its pages in memory."""
    queries = list(_same_lines(made, tiles))
    with psycopg.connect(made.postgis, autocommit=True) as database:
        database.execute("CREATE INDEX IF NOT EXISTS by_size ON rivers (upstream_km)")
        database.execute("SET jit = off")
        seconds = np.zeros(len(tiles))
        for number, query in [*enumerate(queries)] * 2:
            started = time.perf_counter()
            database.execute(AS_MVT, query, prepare=False, binary=True).fetchone()
            seconds[number] = time.perf_counter() - started
    return seconds


def _same_lines(made: Continent, tiles: list[tuple[int, int, int]]) -> Iterator[dict[str, float]]:
    with closing(LocalService(made.registry)) as service:
        view = Maps(service._core.predictions.plans()).view("map", None, None, {}, NOBODY)
        tiler, sizes = view.loaded.table.tiler(), view.loaded.table.column("upstream_km")
        for z, x, y in tiles:
            least = sizes[tiler.shapes(z, x, y, view._most()).rows].min(initial=math.inf)
            box = dict(zip("wsen", tiler._box(z, x, y).tolist(), strict=True))
            yield {"z": z, "x": x, "y": y, "least": float(least), **box}


def _tile_at(z: int, lon: float, lat: float) -> tuple[int, int, int]:
    down = 0.5 - math.asinh(math.tan(math.radians(lat))) / 2 / math.pi
    return z, int((lon / 360 + 0.5) * 2**z), int(down * 2**z)
