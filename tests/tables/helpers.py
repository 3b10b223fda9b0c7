import http.client
import json
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyproj
import shapely
import sqlalchemy as sa
from click.testing import CliRunner

from elver import workflows
from elver.cli.main import main
from elver.gis.geometry import geometry_of, shapes_of
from elver.gis.tables import read_table
from elver.registry import schema
from elver.registry.registry import Registry

QUICK = {"trees": 40, "learning_rate": 0.1, "folds": 2, "keep_weak": True}
WARMTH = {"warmth": "upstream_mean:temp"}


def stored(ref, **connection):
    """A table at any address, by way of a file in the current folder."""
    workflows.copy(ref, "copy.parquet", **connection)
    return read_table("copy.parquet")


def middles(table, share=0.5):
    """The longitude and latitude halfway along each line, or at another share of it."""
    geometry = geometry_of(table.schema)
    points = shapely.line_interpolate_point(
        shapes_of(table[geometry.column].combine_chunks()), share, normalized=True
    )
    to_degrees = pyproj.Transformer.from_crs(geometry.crs, 4326, always_xy=True)
    lon, lat = to_degrees.transform(*shapely.get_coordinates(points).T)
    return {"lon": lon, "lat": lat}


def blob_bytes(url):
    size = sa.select(sa.func.coalesce(sa.func.sum(sa.func.length(schema.blobs.c.data)), 0))
    with closing(Registry(url)) as registry, registry.database.read() as connection:
        return connection.scalar(size)


def numbers(rows, seed=0):
    random = np.random.default_rng(seed)
    return pa.table({"site": np.arange(rows), "depth": random.random(rows)})


def elver(*words):
    """Runs the command in this process, on the registry that the environment names."""
    result = CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Web:
    """Calls a server's HTTP, on a new connection each time."""

    def __init__(self, url, tls=None):
        self.url, self.address, self._tls = url, url.partition("://")[2], tls

    def send(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.address, timeout=120)
        if self._tls:
            connection = http.client.HTTPSConnection(self.address, timeout=120, context=self._tls)
        with closing(connection):
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            return Answer(reply.status, reply.headers, reply.read())

    def get(self, path, **headers):
        return self.send("GET", path, **headers)

    def rpc(self, name, body, **headers):
        headers["content-type"] = "application/json"
        return self.send("POST", f"/elver.v1.Elver/{name}", json.dumps(body), **headers)
