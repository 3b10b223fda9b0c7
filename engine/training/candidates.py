"""Columns that are not habitat, and so are predictors only if they are named."""

import re

import numpy as np

from ..arrays import Flags, Floats
from ..data.columns import (
    are_dates,
    as_numbers,
    as_text,
    canonical_label,
    holds_words,
    is_identifier,
)
from ..data.coordinates import is_coordinate
from ..data.names import squeezed
from ..data.response import spell_presence
from ..data.table import Column, Table, Text
from ..data.visits import FIRST_YEAR, LAST_YEAR
from ..errors import InvalidInput

# These match a whole name, in lower case and with nothing between its words.
_OWNER = r"(site|survey|sample|sampling|visit|event|obs|point|seg|segment|reach|start|end|mid)?"
_LENGTH = re.compile(
    r"(seg|segment|reach|line|shape|shapest|geodes)?(length|leng|len)(km|m|metres?|meters?)?"
)
_DATE = re.compile(rf"{_OWNER}(date|year|yr|month|day|time|datetime|timestamp)(collected|sampled)?")
_LINK = re.compile(
    r"(up|dn|ds|us|down|next|to|from|start|end|f|t|nz[ft])(link|node|seg|segment|reach|comid|stream)"
    r"(id|no\d?)?|(dn|up|dnminor)?hydro?(seq|sequence)?|linkno|nextdown(id)?|down(id)?|hyrivid"
    r"|(parent|child)(s|id)?|levelpathi|terminalpa|dnlevelpat|uplevelpat|reachcode|mainriv"
    r"|wbareacomid?"
)
_RIVER_NAME = re.compile(r"(gnis|river|stream|watercourse|waterbody)name|gnisid")
# What Elver's own commands add is known by name, since a GIS or a merge drops a file's record.
_OF_SNAPPING = re.compile(r"snap(m|note)\d?")
_OF_LINKING = re.compile(r"(catchment|nextdown)(\d?)")
_OF_SCORING = re.compile(
    r"(.*?)(prediction|outside|missing|presence|lower|upper|mess|messpredictor|baseline|change"
    r"|difference|contribution.*)\d?"
)
_NOTHING = ("", "0", "-", "none", "absent", "nil")
_FAR_FROM_ZERO = 100_000  # no measurement in whole numbers keeps so close to ids as large as this
_FEWEST_TO_TELL = 10


def why_not_habitat(name: str, table: Table, y: Floats, ids: list[Floats]) -> str | None:
    """`table` lacks the response `y`, which is NaN in unused rows. `ids` are any numeric ids."""
    column, word = table[name], squeezed(name)
    if why := why_elver_wrote(word, table):
        return why
    if is_identifier(name, column):
        return "only identifies a row or segment"
    if isinstance(column, Text) and are_dates(column.labels):
        return "holds dates or times"
    if _RIVER_NAME.fullmatch(word):
        return "is a river's name"
    values = numbers_in(spell_presence(column))
    if values is None:
        return "restates the response" if describes_the_catch(column, y) else None
    known = values[~np.isnan(values)]
    whole = len(known) > 0 and bool((known == np.round(known)).all())
    years = whole and known.min() >= FIRST_YEAR and known.max() <= LAST_YEAR
    if _DATE.fullmatch(word) or (years and (word == "y" or re.search("year|yr", word))):
        return "is a date or year"
    if word == "m" and whole and "y" in map(squeezed, table) and known.max() <= 12:
        return "is a date or year"
    if is_coordinate(name):
        return "is a coordinate"
    if _LENGTH.fullmatch(word):
        return "is a segment's length"
    if whole and (_LINK.fullmatch(word) or any(_points_into(known, column) for column in ids)):
        return "links segments"
    used = ~np.isnan(y)
    return "restates the response" if restates(values[used], y[used]) else None


def numbers_in(column: Column) -> Floats | None:
    """None for a column of words, or with words astray."""
    try:
        return None if holds_words(column) else as_numbers(column, "")
    except InvalidInput:
        return None


def why_elver_wrote(word: str, table: Table) -> str | None:
    def has(*words: str) -> bool:
        return set(words) <= set(map(squeezed, table))

    if _OF_SNAPPING.fullmatch(word):
        return "says how a survey was snapped"
    if (linking := _OF_LINKING.fullmatch(word)) and has("nextdown", "tooutletkm"):
        # Where the name was taken, Elver's is the last of them, and the others are the user's.
        is_last = not has(f"{linking[1]}{int(linking[2] or 1) + 1}")
        return "links segments" if is_last else None
    scoring = _OF_SCORING.fullmatch(word)
    if scoring and has(f"{scoring[1]}prediction", f"{scoring[1]}missing"):
        return "is the result of an earlier scoring"
    return None


def _points_into(values: Floats, ids: Floats) -> bool:
    low, high = np.nanmin(ids), np.nanmax(ids)
    # Outlets point to 0, or to -1, and a link may lead a little beyond the surveyed ids.
    near = (values >= low - (high - low) / 10) & (values <= high + (high - low) / 10)
    return bool(low > max(_FAR_FROM_ZERO, high - low) and near.mean() > 0.9)


def describes_the_catch(column: Column, y: Floats) -> bool:
    """Whether a class, such as a life stage, is recorded only where the species was found."""
    text, used = as_text(column), ~np.isnan(y)
    recorded = text.by_row((canonical_label(x) not in _NOTHING for x in text.labels), False)
    return restates(recorded[used].astype(np.float64), y[used])


def restates(values: Floats, y: Floats) -> bool:
    """Whether a column restates the response, as a count does a presence, or its logarithm."""
    found: Flags = y != 0
    recorded = np.nan_to_num(values) != 0
    if min(found.sum(), (~found).sum()) >= _FEWEST_TO_TELL:
        # A count may have been left blank at some catches, but is all but never given without one.
        implies = (recorded & ~found).sum() <= 0.01 * recorded.sum()
        by_chance = found.mean() ** recorded.sum()
        if implies and recorded.sum() >= found.sum() / 2 and by_chance < 1e-9:
            return True
        if np.array_equal(values, ~found):
            return True
    sample = slice(None, None, len(y) // 5_000 + 1)
    order = np.argsort(y[sample])
    rises, steps = np.diff(y[sample][order]) > 0, np.diff(values[sample][order])
    follows = (steps[rises] > 0).all() or (steps[rises] < 0).all()
    return bool(rises.sum() >= 3 * _FEWEST_TO_TELL and follows and not steps[~rises].any())
