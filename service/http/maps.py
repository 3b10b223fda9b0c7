"""Stored tables for a browser or a GIS: vector tiles, and one segment as GeoJSON."""

import hashlib
from collections.abc import Callable
from urllib.parse import quote, urlencode

from ...engine.arrays import Json
from ...engine.errors import InvalidInput
from ...engine.options import listed, read_pairs
from ...gis.records import release
from ..errors import refusal
from ..handlers.calls import Caller
from ..handlers.maps import Maps, View
from .routes import Reply, Request, as_json, route

MVT, GEOJSON = "application/vnd.mapbox-vector-tile", "application/geo+json"
LAYER = "rivers"
_MOST_ZOOM = 24
_RELEASE = release()
SCENARIO = {
    "shift": "COL=DELTA, or a percentage: score again with this change. It may be repeated.",
    "set": "COL=VALUE: likewise.",
    "where": "COL=VALUE: confine the changes.",
    "remove_barrier": "One of the network's barriers, or all.",
    "model": "Score with these models. Default: the map's own versions.",
}
_OF_A_TILE = {"columns": "A,B: the columns to carry beside the id. Default: the scores."} | SCENARIO
_OF_A_PLACE = {"lon": "Degrees east, in WGS 84.", "lat": "Degrees north.", "id": "A segment's id."}
_OF_A_PLACE |= {"within": "How far the point may be from its river, in metres. Default: 200."}


def scenario_of(request: Request) -> Json:
    scenario: Json = {}
    try:
        for name in request.query.keys() & {"shift", "set", "where"}:
            scenario[name] = dict(read_pairs(request.query[name]))
    except ValueError:
        raise InvalidInput("Write shift, set and where as COL=VALUE, as in shift=temp=2.") from None
    if "remove_barrier" in request.query:
        scenario["remove_barrier"] = request.query["remove_barrier"]
    return scenario


def view_of(maps: Maps, request: Request, caller: Caller) -> View:
    """The table that a request's path names, with the columns and scenario of its query."""
    # A misspelt scenario would otherwise be drawn as today's map. `_` is how pages defeat a cache.
    if unknown := request.query.keys() - {*_OF_A_TILE, "_"}:
        raise InvalidInput(f"A tile takes {', '.join(_OF_A_TILE)}, and not {min(unknown)!r:.40}.")
    scenario = scenario_of(request)
    columns = listed(",".join(request.query["columns"])) if "columns" in request.query else None
    return maps.view(request.path["map"], columns, request.text("model"), scenario, caller)


def cached(request: Request, view: View, make: Callable[[], Reply]) -> Reply:
    """What is numbered never changes, and the rest is checked each time against its versions."""
    made_of = repr((_RELEASE, view.checksums, request.origin, sorted(request.query.items())))
    tag = f'W/"{hashlib.sha256(made_of.encode()).hexdigest()[:32]}"'
    # A cache that others share must not keep what needed a token.
    audience = "private" if "authorization" in request.headers else "public"
    lasting = "max-age=31536000, immutable" if view.is_fixed else "no-cache"
    headers = {"etag": tag, "cache-control": f"{audience}, {lasting}"}
    if tag[2:] in request.headers.get("if-none-match", ""):
        return Reply(b"", status=304, headers=headers)
    return make()._replace(headers=headers)


class MapRoutes:
    def __init__(self, maps: Maps) -> None:
        self._maps = maps

    @route("GET", "/tiles/{map}.json", scope="read", lane="maps", query=_OF_A_TILE)
    def TileJSON(self, request: Request, caller: Caller) -> Reply:
        """Describes a stored table's tiles. Its query is passed on to them."""
        view = view_of(self._maps, request, caller)
        query = f"?{urlencode(request.query, doseq=True)}" if request.query else ""
        folder = f"{request.origin}/tiles/{quote(request.path['map'], ':@')}"

        def describe() -> Reply:
            about = {"tilejson": "3.0.0", "tiles": [f"{folder}/{{z}}/{{x}}/{{y}}.mvt{query}"]}
            layer = {"id": LAYER, "fields": view.fields()}
            return as_json(about | view.extent() | {"vector_layers": [layer]})

        return cached(request, view, describe)

    @route(
        "GET",
        "/tiles/{map}/{z}/{x}/{y}.mvt",
        scope="read",
        lane="maps",
        query=_OF_A_TILE,
        gives=MVT,
    )
    def Tile(self, request: Request, caller: Caller) -> Reply:
        """A Mapbox vector tile, with the one layer `rivers`."""
        numbers = [request.path[axis] for axis in "zxy"]
        z, x, y = (int(text) if text.isdecimal() and len(text) < 10 else -1 for text in numbers)
        if not (0 <= z <= _MOST_ZOOM and 0 <= x < 1 << z and 0 <= y < 1 << z):
            raise refusal("NOT_FOUND", "TILE_NOT_FOUND", "There is no such tile.")
        view = view_of(self._maps, request, caller)
        return cached(
            request, view, lambda: Reply(view.tile(LAYER, z, x, y, request.before_heavy), MVT)
        )

    @route("GET", "/at/{map}", scope="read", lane="maps", query=_OF_A_PLACE, gives=GEOJSON)
    def At(self, request: Request, caller: Caller) -> Reply:
        """One segment of a stored table as a GeoJSON Feature: by id, or the nearest to a point."""
        view = self._maps.view(request.path["map"], None, None, {}, caller)
        lon, lat, within = (request.number(name) for name in ("lon", "lat", "within"))

        def find() -> Reply:
            if (id := request.text("id")) is not None:
                return as_json(view.feature_by_id(id), GEOJSON)
            if lon is None or lat is None:
                raise InvalidInput("Say where with ?lon=&lat= in degrees, or with ?id=.")
            return as_json(view.feature_near(lon, lat, within), GEOJSON)

        return cached(request, view, find)
