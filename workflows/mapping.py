"""A scored file's map."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ..engine.arrays import Array
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..engine.options import listed
from ..gis.geometry import geometry_of
from ..gis.source import Data
from ..gis.tables import grid_files, open_table, read_record
from ..report.results import MapResult
from .keywords import Map
from .session import job

if TYPE_CHECKING:
    from ..report.maps.sites import Surveys


@job
def map(scored: Data, output: Path | str, **options: Unpack[Map]) -> MapResult:
    """Maps what `score` wrote or returned, as a page or a figure by the ending of `output`.

    A file needs no registry. Gives the number of `rows`, how many were `drawn`, and any `notices`.
    """
    from ..report.maps import save_map

    layer, sites, xy = options.get("layer"), options.get("sites"), options.get("xy")
    placing = {"xy": ",".join(listed(xy)) if xy else None, "crs": options.get("crs")}
    surveys = None if sites is None else _read_surveys(sites, **placing)
    if surveys and _has_places(scored, layer):  # and so `xy` was meant for the sites
        placing = {}
    outcome = save_map(
        scored,
        output,
        column=options.get("column"),
        surveys=surveys,
        id=options.get("id"),
        stream_order=lambda: _stream_order(scored, layer),
        layer=layer,
        width=options.get("width"),
        **placing,
    )
    notify(*outcome.notices)
    return outcome


def _has_places(data: Data, layer: str | None) -> bool:
    if grid_files(data):
        return True
    with open_table(data, layer) as source:
        return geometry_of(source.schema) is not None


def _read_surveys(data: Data, xy: str | None, crs: str | None) -> "Surveys":
    """Reads surveys, placed by their points, by `xy` or by columns named as coordinates."""
    from ..networks.reading.points import coordinate_columns, read_points
    from ..report.maps.outcomes import outcomes
    from ..report.maps.sites import Surveys
    from ..surveys.species.records import read_sheet

    with open_table(data, None) as source:
        points = read_points(source, None, None)
        points = points or read_points(source, xy or coordinate_columns(source.schema.names), crs)
    places, system = (points.xy, points.crs) if points else (None, None)
    sheet = read_sheet(data, None, {})
    return Surveys(sheet.name, sheet.table, places, system, functools.partial(outcomes, sheet))


def _stream_order(scored: Data, layer: str | None) -> Array | None:
    """Each row's stream order, from its links or lines. None if it is no river network."""
    from ..networks.options import RiverFlags
    from ..networks.reading.river import read_river

    try:
        with open_table(scored, layer) as source:
            return read_river(source, read_record(scored, layer), RiverFlags()).network.strahler
    except InvalidInput:
        return None
