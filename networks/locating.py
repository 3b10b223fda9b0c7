"""Finds a network's rows, a few at a time and quickly: by id, or by longitude and latitude."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyproj

from ..engine.arrays import Array, Flags, Floats, Ints
from ..engine.data.columns import as_text, read_number
from ..engine.data.table import Column, Text
from ..engine.errors import InvalidInput
from ..gis.cells import is_text
from ..gis.ids import keys
from ..proto.columns import to_columns
from ..river.geometry.lines import Lines
from ..river.geometry.nearest import LineIndex
from ..river.graph import NONE
from ..river.snapping import nearest_segments
from .reading.points import WITHIN_METRES

_WGS84 = "EPSG:4326"


class Located(NamedTuple):
    rows: Ints  # or `NONE`
    notes: Text | None  # why a row has none; None if all have
    metres: Floats | None = None


def distance_limit(within: float | None) -> float:
    if not 0 <= (within := WITHIN_METRES if within is None else within) < np.inf:
        raise InvalidInput(advice="Give {within} as a distance in metres.")
    return within


class IdIndex:
    def __init__(self, ids: pa.Array) -> None:
        numbers = None if is_text(ids.type) else to_columns({"": ids}).get("")
        self._are_numbers = isinstance(numbers, np.ndarray)
        values = numbers if isinstance(numbers, np.ndarray) else _hashes(ids)
        # Of rows that share an id, the first answers.
        self._rows = np.argsort(values, kind="stable").astype(np.int32)
        self._ascending = values[self._rows]

    def find(self, ids: Column) -> Located:
        if not self._are_numbers:
            ids = _hashes(pa.array(as_text(ids).tolist(), pa.string()))
        elif isinstance(ids, Text):
            ids = ids.by_row(map(read_number, ids.labels), None).astype(np.float64)
        places = self._ascending.searchsorted(ids)
        known = self._ascending.take(places, mode="clip") == ids
        rows = self._rows.take(places, mode="clip")
        if known.all():
            return Located(rows, None)
        notes = Text(np.where(known, -1, 0).astype(np.int32), ["unknown id"])
        return Located(np.where(known, rows, NONE), notes)


def _hashes(ids: pa.Array) -> Array:
    """A number for each id, by which text can be searched as quickly as numbers. NaN if blank."""
    labels = keys(ids, pa.string())
    hashes = np.fromiter(map(hash, labels.to_pylist()), np.int64, len(ids))
    return np.where(labels.is_valid(), hashes.astype(np.float64), np.nan)


class PointIndex:
    def __init__(self, lines: Lines, coast: Ints | None, upstream_km: Column | None = None) -> None:
        is_river = np.ones(len(lines), bool)
        is_river[coast if coast is not None else []] = False
        self.lines = lines = replace(lines, end_heights=np.zeros((0, 2)))
        self.index = LineIndex(lines, is_river)
        del vars(lines)["boxes"]  # which are large, and which the index has copied
        self.upstream_km = upstream_km if isinstance(upstream_km, np.ndarray) else None
        system = pyproj.CRS(lines.crs).to_2d()
        self._project = pyproj.Transformer.from_crs(_WGS84, system, always_xy=True).transform

    def find(self, lon: Floats, lat: Floats, within: float) -> Located:
        """The segment of each point, as `snap` chooses it. Raise if most points are misread."""
        points = self._on_map(lon, lat)
        rows, metres = nearest_segments(self.index, points, within, self.upstream_km)
        if rows.min(initial=0) != NONE:
            return Located(rows, None, metres)
        missed, blank = rows == NONE, np.isnan(lon + lat)
        swapped = missed & ~self._is_covered(points) & self._is_covered(self._on_map(lat, lon))
        impossible = missed & ((abs(lat) > 90) | (abs(lon) > 360))
        if 2 * swapped.sum() > (~blank).sum():
            raise InvalidInput(
                "The coordinates are swapped: the points are off the network, and would be on it "
                "the other way round. lon is degrees east, and lat is degrees north."
            ).because("SWAPPED_COORDINATES")
        if 2 * impossible.sum() > (~blank).sum():
            raise InvalidInput(
                "lon and lat must be degrees of WGS 84, with lat from -90 to 90. These are "
                "swapped, or in another coordinate system."
            )
        notes = ["no coordinates", "lon and lat seem swapped", f"no river within {within:g} m"]
        codes = np.select([blank, swapped, missed], range(len(notes)), -1).astype(np.int32)
        return Located(rows, Text(codes, notes), metres)

    def _on_map(self, lon: Floats, lat: Floats) -> Floats:
        if len(lon) == 1:  # pyproj is several times as quick with plain numbers
            return np.array([self._project(float(lon[0]), float(lat[0]))])
        return np.column_stack(self._project(lon, lat))

    def _is_covered(self, points: Floats) -> Flags:
        bounds = self.lines.bounds
        return np.asarray(((points >= bounds[:2]) & (points <= bounds[2:])).all(axis=1))
