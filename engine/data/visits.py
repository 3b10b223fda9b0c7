"""Columns that describe a visit and not its place: the method, the effort and the time."""

import math
import re
from typing import Literal

import numpy as np

from ..arrays import Floats
from .columns import fold_case, read_number
from .table import Column, Text

Role = Literal["method", "effort", "year", "season", "observer"]

FIRST_YEAR, LAST_YEAR = 1800, 2100
_EVENT = r"(surveys?|sample|sampling|visit|event|obs|observation|catch|capture|collection|fishing)?"
_UNIT = r"(in)?(s|secs?|seconds|mins?|minutes|h|hrs?|hours|days|nights|k?m|m2|sqm|m3|ha|metres)?"
_DONE = r"(fished|sampled|searched|surveyed|shocked|swept|trawled|seined|filtered|collected)"
_DOING = (
    r"(soak|shock|shocking|shocker|fishing|search|sample|sampling|survey|ef|efm|electrofishing"
    r"|tow|trawl|haul|set|pass|transect)"
)
_SIZE = r"(area|length|distance|volume|time|duration|size|secs?|seconds|mins?|minutes|hours)"
_GEAR = r"(passes|runs|nets?|traps?|fykes?|hauls|tows|sweeps|replicates|anodes|observers)"
# Each matches a whole name, as `squeezed` gives it. The first that does so has it.
_NAMES: dict[Role, str] = {
    "year": rf"{_EVENT}(start)?(date|datetime|timestamp|year|yr|yyyy|jahr|ann[ée]e|año|jaar)"
    rf"(of)?{_EVENT}{_DONE}?",
    "season": rf"{_EVENT}(month|season|dayofyear|doy|yday|julian(day|date)?){_DONE}?",
    "method": r".*(method|methode|méthode|m[ée]todo|meth|gear|technique|protocol)s?"
    r"(type|code|name|used|id)?|(net|trap)type|equipment",
    "effort": rf"(log|ln|log10|total)?((?!.*per).*effort.*|{_SIZE}?{_UNIT}{_DONE}{_SIZE}?{_UNIT}"
    rf"|{_DOING}{_SIZE}(value)?{_UNIT}|(duration|seconds|secs|minutes|mins|hours){_UNIT}"
    rf"|(n|no|num|number)(of)?{_GEAR}|{_GEAR}(nights|days|hours|set|number)|passes|nets|traps)",
    "observer": r"(observer|surveyor|operator|crew|agency|recordedby)(name|code)?",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _NAMES.items()}
# These would describe the place on a map, but the part that was searched in a file of surveys.
_EXTENT = re.compile(rf"(log|ln)?(site|reach)?({_SIZE}{_UNIT}|m2|sqm)|(site|reach)k?m")
_YEAR = re.compile(r"(?<!\d)(1[89]|20)\d\d(?!\d)")
_FIRST_DIGITS_OF_A_DATE = 10_000  # 20180315 is a day in 2018
# A spreadsheet saves a date as a count of days. These are 1927 and 2099.
_SERIAL_EPOCH, _SERIAL_DAYS = np.datetime64("1899-12-30"), (10_000, 73_000)


def squeezed(name: str) -> str:
    """A column's name in lower case, with nothing between its words."""
    return re.sub(r"[\W_]", "", fold_case(name))


def role_by_name(name: str) -> Role | None:
    """What a column of this name says of a visit, if anything."""
    word = squeezed(name)
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(word)), None)


def names_an_extent(name: str) -> bool:
    """Whether a name such as `area_m2` or `reach_length` says how much, but not of what."""
    return bool(_EXTENT.fullmatch(squeezed(name)))


def as_years(column: Column) -> Floats:
    """The year of each date or year, however it is written, and NaN where there is none."""
    if isinstance(column, Text):
        column = column.by_row(map(_number_or_year, column.labels), math.nan).astype(np.float64)
    is_serial = (column > _SERIAL_DAYS[0]) & (column < _SERIAL_DAYS[1])
    days = np.where(is_serial, column, 0).astype("timedelta64[D]")
    years = (_SERIAL_EPOCH + days).astype("datetime64[Y]").astype(np.int64) + 1970
    column = np.where(is_serial, years, column)
    is_date = column >= FIRST_YEAR * _FIRST_DIGITS_OF_A_DATE
    return np.where(is_date, np.floor(column / _FIRST_DIGITS_OF_A_DATE), column)


def are_years(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    in_range = (known >= FIRST_YEAR) & (known <= LAST_YEAR) & (known == np.round(known))
    return len(known) > 0 and bool(in_range.mean() > 0.9)  # some may be 0 for unknown


def _number_or_year(label: str) -> float:
    if (number := read_number(label)) is not None:
        return number
    year = _YEAR.search(label)
    return float(year[0]) if year else math.nan
