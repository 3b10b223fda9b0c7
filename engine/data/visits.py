"""Columns that describe a visit and not its place: the method, the effort and the time."""

import math
import re
from typing import Literal

import numpy as np

from ..arrays import Floats
from .columns import read_number
from .names import squeezed, words_of
from .table import Column, Text

Role = Literal["method", "effort", "year", "season", "observer"]

FIRST_YEAR, LAST_YEAR = 1800, 2100
_EVENT = r"(surveys?|sample|sampling|visit|event|obs|observation|catch|capture|collection|fishing)?"
_UNIT = r"(in)?(s|secs?|seconds|mins?|minutes|h|hrs?|hours|days|nights|k?m|m2|sqm|m3|ha|metres)?"
_DONE = r"(fished|sampled|searched|surveyed|shocked|swept|trawled|seined|filtered|collected)"
_DOING = (
    r"(soak|shock|shocking|shocker|fishing|search|sample|sampling|survey|ef|efm|electrofishing"
    r"|efish|electrofish|volt|tow|trawl|haul|set|pass|transect|person|man|crew|angler|rod|net|trap)"
)
_SIZE = r"(area|length|distance|volume|time|duration|size|secs?|seconds|mins?|minutes|hours)"
_GEAR = (
    r"(passes|runs|nets?|traps?|fykes?|hauls|tows|sweeps|replicates|anodes|hooks"
    r"|observers|anglers|people|persons)"
)
# Each matches a whole name, as `squeezed` gives it. The first that does so has it.
_NAMES: dict[Role, str] = {
    "year": rf"{_EVENT}(start)?(date|datetime|timestamp|year|yr|yyyy|jahr|ann[ée]e|año|jaar)"
    rf"(of)?{_EVENT}{_DONE}?",
    "season": rf"{_EVENT}(month|season|dayofyear|doy|yday|julian(day|date)?){_DONE}?",
    "method": r".*(method|methode|méthode|m[ée]todo|meth|gear|technique|protocol)s?"
    r"(type|code|name|used|id)?|(net|trap)type|equipment|device|night|electri?c?o?(fish(ed|ing))?",
    "effort": rf"(log|ln|log10|total)?((?!.*per).*effort.*|{_SIZE}?{_UNIT}{_DONE}{_SIZE}?{_UNIT}"
    rf"|{_DOING}{_SIZE}(value)?{_UNIT}|(duration|seconds|secs|minutes|mins|hours)({_DOING}|{_UNIT})"
    rf"|(site|reach|station)(length|area){_UNIT}"
    rf"|(n|no|num|number)(of)?{_GEAR}|{_GEAR}(nights|days|hours|set|number)|passes|nets|traps|hooks)",
    "observer": r"(observer|surveyor|operator|crew|agency|recordedby)(name|code)?",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _NAMES.items()}
# These would describe the place on a map, but the part that was searched in a file of surveys.
_EXTENT = re.compile(rf"(log|ln)?({_SIZE}{_UNIT}|m2|sqm)|(site|reach)k?m")
_WORD_OF_EFFORT = re.compile(
    rf"{_GEAR}|{_DONE}|time|duration|hours|hrs|minutes|mins|seconds|secs|p[êe]ch[ée]e?"
)
_WORD_OF_TIME = re.compile(r"year|yr|date|datum|fecha")
_SHORT_YEAR = re.compile(r"\d\d?([-/. ])(?:\d\d?|[^\W\d]{3,9})\1(\d\d)\b")
_LAST_SHORT_YEAR = 49  # 49 is 2049, and 50 is 1950
_YEAR = re.compile(r"(?<!\d)(1[89]|20)\d\d(?!\d)")
_FIRST_DIGITS_OF_A_DATE = 10_000  # 20180315 is a day in 2018
# A spreadsheet saves a date as a count of days. These are 1927 and 2099.
_SERIAL_EPOCH, _SERIAL_DAYS = np.datetime64("1899-12-30"), (10_000, 73_000)


def role_by_name(name: str) -> Role | None:
    """What a column of this name says of a visit, if anything."""
    word = squeezed(name)
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(word)), None)


def may_be_effort(name: str) -> bool:
    """Whether a name such as `area_m2` or `field_hours` is effort, if only the surveys have it."""
    words = words_of(name)
    is_rate = "per" in words
    return not is_rate and bool(
        _EXTENT.fullmatch(squeezed(name)) or any(map(_WORD_OF_EFFORT.fullmatch, words))
    )


def mentions_time(name: str) -> bool:
    return squeezed(name) == "y" or any(map(_WORD_OF_TIME.fullmatch, words_of(name)))


def as_years(column: Column) -> Floats:
    """The year of each date or year, however it is written, and NaN where there is none."""
    if isinstance(column, Text):
        column = column.by_row(map(_number_or_year, column.labels), math.nan).astype(np.float64)
    is_serial = (column > _SERIAL_DAYS[0]) & (column < _SERIAL_DAYS[1])
    days = np.where(is_serial, column, 0).astype("timedelta64[D]")
    years = (_SERIAL_EPOCH + days).astype("datetime64[Y]").astype(np.int64) + 1970
    column = np.where(is_serial, years, column)
    column = np.where((column > 0) & (column < 100), _in_full(column), column)
    is_date = column >= FIRST_YEAR * _FIRST_DIGITS_OF_A_DATE
    return np.where(is_date, np.floor(column / _FIRST_DIGITS_OF_A_DATE), column)


def are_years(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    in_range = (known >= FIRST_YEAR) & (known <= LAST_YEAR) & (known == np.round(known))
    return len(known) > 0 and bool(in_range.mean() > 0.9)  # some may be 0 for unknown


def _number_or_year(label: str) -> float:
    if (number := read_number(label)) is not None:
        return number
    if year := _YEAR.search(label):
        return float(year[0])
    date = _SHORT_YEAR.match(label.strip())
    return float(_in_full(np.array(float(date[2])))) if date else math.nan


def _in_full(years: Floats) -> Floats:
    """Four-digit years from their last two digits."""
    return np.asarray(years + np.where(years > _LAST_SHORT_YEAR, 1900, 2000))
