"""Surveys or barriers with coordinates, put on a river's lines."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyproj
import shapely

from ...engine.arrays import Array, Flags, Floats
from ...engine.data.columns import find_column, require_column
from ...engine.errors import InvalidInput
from ...engine.notices import named, notify
from ...engine.options import listed
from ...gis.geometry import geometry_of, projjson, shapes_of
from ...gis.source import Source
from ...proto.provenance import Distances
from ...river.graph import NONE, rows_where
from ...river.snapping import Note, Snapped, snap
from .columns import numbers_of, whole_column, whole_columns
from .river import River
from .stream_keys import StreamKeys

WITHIN_METRES = 200.0
_WGS84 = "EPSG:4326"
DEGREE_NAMES = [
    ("lon", "lat"),
    ("long", "lat"),
    ("lng", "lat"),
    ("longitude", "latitude"),
    ("decimalLongitude", "decimalLatitude"),
    ("longitude", "lat"),
    ("lon", "latitude"),
    ("long", "latitude"),
]
_MAP_NAMES = [("x", "y"), ("easting", "northing"), ("east", "north")]
_TRIED = 500  # points enough to tell whether another reading of them would fit


@dataclass(frozen=True)
class Points:
    xy: Floats  # (points, 2), with NaN where a row has none
    crs: str | None  # None for the network's own
    columns: Sequence[str] = ()  # that they were read from, if not from geometry
    file_rows: Array | None = None  # where each lies in its file, unless they are the whole of it

    def named(self, rows: Array) -> str:
        return named((rows if self.file_rows is None else self.file_rows[rows]) + 1)


def coordinate_columns(names: Sequence[str]) -> list[str]:
    """The pair of columns that is named as coordinates usually are, or none."""
    pairs = ([find_column(name, names) for name in pair] for pair in DEGREE_NAMES + _MAP_NAMES)
    return next(([x, y] for x, y in pairs if x and y), [])


def is_in_degrees(axes: Sequence[str]) -> bool:
    """Whether these columns are named as longitude or latitude."""
    return any(find_column(name, axes) for pair in DEGREE_NAMES for name in pair)


def read_points(source: Source, xy: str | Sequence[str] | None, crs: str | None) -> Points | None:
    """Read points from the columns `xy`, or else the geometry. None if there are neither."""
    if crs:
        projjson(crs)
    if xy:
        axes = [require_column(name, source.schema.names, "xy") for name in listed(xy)]
        if len(axes) != 2 or axes[0] == axes[1]:
            raise InvalidInput(advice="Name two columns, the eastward one first: {xy:X,Y}.")
        columns = whole_columns(source, axes)
        if not crs:
            in_degrees = is_in_degrees(axes)
            crs = _WGS84 if in_degrees else None
            system = "degrees of WGS 84" if in_degrees else "in the network's coordinate system"
            notify(f"{axes[0]} and {axes[1]} are taken to be {system}.")
        places = np.column_stack([numbers_of(columns[name], name) for name in axes])
        return Points(places, crs, axes)
    geometry = geometry_of(source.schema)
    if geometry is None:
        return None
    shapes = shapes_of(whole_column(source, geometry.column), "ignore")
    if (shapely.get_num_coordinates(shapes) > 1).any():
        return None
    places = np.full((len(shapes), 2), np.nan)
    coordinates, rows = shapely.get_coordinates(shapes, return_index=True)
    places[rows] = coordinates
    return Points(places, crs or geometry.crs)


def snap_points(
    points: Points,
    river: River,
    within: float | None,
    what: str,
    table: Source | pa.Table | None = None,
) -> tuple[Snapped, Distances]:
    """Put points on their nearest lines, name those left out, and raise if they are misread.

    `what` they are is plural. `table` has a row for each, and may have the key of its stream.
    """
    within = WITHIN_METRES if within is None else within
    if not (isinstance(within, int | float | np.number) and 0 <= within < np.inf):
        raise InvalidInput(advice="Give {within} as a distance in metres.")
    within = float(within)
    given = np.isfinite(points.xy).all(axis=1)
    if not given.any():
        raise InvalidInput(f"None of the {what} has coordinates.")
    keys = None if table is None else StreamKeys(table, river.source, points.columns)
    with ThreadPoolExecutor(1) as beside:  # ties need the sums, which take as long as the lines
        beside.submit(lambda: river.network.upstream_km)
        index = river.index
    snapped = snap(river.network, index, _on_map(points.xy, points.crs, river), within, keys)
    snapped.notes[given & (snapped.notes == Note.NO_COORDINATES)] = Note.TOO_FAR
    placed = snapped.rows != NONE
    if placed.sum() <= given.sum() / 2:
        _refuse_misread(points, river, snapped, within, what)

    counts = np.bincount(snapped.notes, minlength=len(Note)).tolist()
    for note, problem in (
        (Note.TOO_FAR, f"are over {within:g} m from any line"),
        (Note.NO_COORDINATES, "have no coordinates"),
    ):
        if counts[note]:
            rows = points.named(rows_where(snapped.notes == note))
            notify(f"{counts[note]:,} of {len(placed):,} {what} {problem}. Left out: rows {rows}.")
    far = rows_where(snapped.notes == Note.TOO_FAR)
    if len(swapped := far[_fits(points.xy[far, ::-1], points.crs, river, within)]):
        notify(f"The coordinates seem to be swapped in rows {points.named(swapped)}.")
    return snapped, Distances(
        points=len(placed),
        snapped=int(placed.sum()),
        too_far=counts[Note.TOO_FAR],
        no_coordinates=counts[Note.NO_COORDINATES],
        on_confluence=int(((snapped.notes == Note.CONFLUENCE) & ~snapped.by_key).sum()),
        near_two_rivers=counts[Note.TWO_RIVERS],
        within_m=within,
        median_m=round(float(np.median(snapped.metres[placed])), 2),
        max_m=round(float(snapped.metres[placed].max()), 2),
        key_columns=keys.used if keys and snapped.by_key.any() else None,
        by_key=int(snapped.by_key.sum()) or None,
    )


def reprojected(xy: Floats, crs: str | None, to: str | None) -> Floats:
    """Reproject points, to infinity where impossible. With either system unknown, do nothing."""
    if not (crs and to) or crs == to:
        return xy
    old, new = pyproj.CRS(crs).to_2d(), pyproj.CRS(to).to_2d()
    try:
        transformer = pyproj.Transformer.from_crs(old, new, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InvalidInput(f"The coordinate systems cannot be converted ({error}).") from None
    return np.column_stack(transformer.transform(xy[:, 0], xy[:, 1]))


def _on_map(xy: Floats, crs: str | None, river: River) -> Floats:
    return reprojected(xy, crs, river.index.lines.crs)


def _fits(xy: Floats, crs: str | None, river: River, within: float) -> Flags:
    if not len(xy):
        return np.zeros(0, bool)
    return np.asarray(river.index.nearest(_on_map(xy, crs, river), 1, within).rows[:, 0] != NONE)


def _refuse_misread(
    points: Points, river: River, snapped: Snapped, within: float, what: str
) -> None:
    """Raise if the points would fit the lines swapped or in another system, or if none fits."""
    given = rows_where(snapped.notes != Note.NO_COORDINATES)
    tried, lines_crs = given[:: len(given) // _TRIED + 1], river.index.lines.crs
    xy, placed = points.xy[tried], int((snapped.rows != NONE).sum())
    start = f"Only {placed:,} of {len(given):,} {what} are within {within:g} m of a line."
    enough = max(2 * np.count_nonzero(snapped.rows[tried] != NONE), len(tried) / 10)

    if _fits(xy[:, ::-1], points.crs, river, within).sum() > enough:
        advice = "Give {xy}." if points.columns else "Swap them in a GIS."
        swapped = ",".join(reversed(points.columns))
        raise InvalidInput(f"{start} The coordinates are swapped.", advice, xy=swapped)
    code = lines_crs and pyproj.CRS(lines_crs).to_2d().to_authority()
    for crs, name, spelt in (
        (_WGS84, "longitude and latitude", _WGS84),
        (lines_crs, "the network's own", ":".join(code) if code else None),
    ):
        for order, also in ((1, ""), (-1, ", and swapped")):
            if _fits(xy[:, ::order], crs, river, within).sum() > enough:
                raise InvalidInput(
                    f"{start} The coordinate system is wrong: they fit as {name}{also}.",
                    "Give {crs}." if spelt else "Leave out {crs}.",
                    crs=spelt,
                )
    if not placed:
        least = np.fmin.reduce(snapped.metres)
        distance = f"{least:,.0f} m" if least < 10_000 else f"about {least / 1000:,.0f} km"
        where = f"The nearest is {distance} away." if least < 3e6 else "They are nowhere near it."
        raise InvalidInput(
            f"{start} {where} The coordinate system may be wrong, or the coordinates swapped.",
            "Check {crs}, {xy} and {within}.",
        )
