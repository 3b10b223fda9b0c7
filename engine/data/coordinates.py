"""Finds the columns of a table that say where its rows are."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Floats
from .columns import SENTINEL_LABELS, read_number
from .names import squeezed, words_of
from .table import Column, Table, Text

_OWNER = (
    r"(site|station|plot|location|survey|sample|sampling|visit|event|obs|point|seg|segment|reach"
    r"|start|end|mid)?"
)
_SYSTEM = (
    r"(gps|utm|nztm|nzmg|bng|osgb|itm|mga|wgs|nad|etrs|epsg|4326|proj|coords?|coordinate|centroid"
    r"|point)"
)
# What may stand round a coordinate's name, as in `dec_lat_va`, `LAT_DD83` or a merge's `lat_y`.
_AFFIXES = rf"({_SYSTEM}|decimal|dec|verbatim|dd|deg|degrees|va|start|end|mid|[mxy]|\d)*"
_LETTER = r"([xyen]|east|north)"
# It matches a whole name, as `squeezed` gives it.
_COORDINATE = re.compile(
    rf"{_OWNER}{_AFFIXES}(lat|latitude|long?|lng|longitude|easting|northing){_AFFIXES}"
    rf"|{_OWNER}({_SYSTEM}\d*{_LETTER}|{_LETTER}{_SYSTEM})\d*m?"
    r"|(upstream|downstream)?routemeasure|(from|to)meas"  # how far along a mapped line
)
# Each is an eastward and a northward word. The first two say enough by themselves.
_AXES = (
    (r"longitud\w?|long?|lng", r"latitud\w?|lat"),
    ("easting|rechtswert", "northing|hochwert"),
    ("east", "north"),
    ("x1", "x2"),  # as R's sp names them
    ("x", "y"),
    ("e", "n"),
)
_PLAIN_PAIR = re.compile(rf"{_OWNER}([xy]|east|north)")
_DEGREES = re.compile(
    r"(-?)(\d+)\s*[°ºd]\s*(?:([\d.]+)\W*)?(?:([\d.]+)\W*)?([NSEW]?)", re.IGNORECASE
)
_FAR_IN_METRES = 10_000


def is_coordinate(name: str) -> bool:
    """Whether a name says so by itself."""
    return bool(_COORDINATE.fullmatch(squeezed(name)))


def coordinate_pairs(names: Sequence[str], table: Table | None = None) -> Iterator[tuple[str, str]]:
    """Yields each eastward and northward pair of columns, the surest first.

    Names such as `x_l93` may be anything, and count only if the `table` has a map's metres there.
    """
    for position, (east, north) in enumerate(_AXES):
        eastward, northward = _by_rest_of_name(names, east), _by_rest_of_name(names, north)
        for rest, first in eastward.items():
            if (second := northward.get(rest)) and first != second:
                is_named = is_coordinate(first) or _PLAIN_PAIR.fullmatch(squeezed(first))
                is_sure = is_named or (position < 2 and _has_word(first, east))
                if is_sure or (table and east != "x1" and _are_metres(table[first], table[second])):
                    yield first, second


def as_coordinates(column: Column) -> Floats:
    """Numbers, also from degrees and minutes, and NaN where there is none."""
    if isinstance(column, Text):
        column = column.by_row(map(_number_or_degrees, column.labels), math.nan).astype(np.float64)
    return np.where(np.isin(column, [*map(float, SENTINEL_LABELS)]), math.nan, column)


def _by_rest_of_name(names: Sequence[str], axis: str) -> dict[str, str]:
    """The names that hold `axis`, by what is left without it, or without a unit such as °E."""
    found: dict[str, str] = {}
    for name in names:
        word = squeezed(re.sub(r"[°º]\s*[NSEW]\b", "", name))
        for at in re.finditer(axis, word):
            found.setdefault(f"{word[: at.start()]}*{word[at.end() :]}", name)
    return found


def _has_word(name: str, axis: str) -> bool:
    return any(re.fullmatch(axis, word) for word in words_of(name))


def _are_metres(first: Column, second: Column) -> bool:
    """Whether two columns are large, and not much the same, as a merge's `_x` and `_y` are."""
    pair = np.stack([as_coordinates(first), as_coordinates(second)])
    pair = pair[:, np.isfinite(pair.sum(axis=0))]
    if not pair.size or np.median(np.abs(pair), axis=1).min() < _FAR_IN_METRES:
        return False
    return bool(np.isclose(pair[0], pair[1], rtol=0.01).mean() < 0.5)


def _number_or_degrees(label: str) -> float:
    if (number := read_number(label)) is not None:
        return number
    if not (found := _DEGREES.fullmatch(label.strip())):
        return math.nan
    sign, *parts, side = found.groups()
    size = sum((read_number(part or "0") or 0) / 60**place for place, part in enumerate(parts))
    return -size if sign or side.upper() in ("S", "W") else size
