"""Choosing a table's predictors, and learning how each is read."""

import dataclasses
import re
from dataclasses import dataclass, field

import numpy as np

from .. import limits
from ..arrays import Flags, Floats
from ..data.columns import (
    SENTINEL_LABELS,
    as_text,
    canonical_label,
    holds_words,
    is_identifier,
    quoted,
    read_number,
    sentinels_for,
)
from ..data.coordinates import coordinate_pairs
from ..data.response import refuse_first, spell_presence
from ..data.schema import Variable
from ..data.screening import UNSEEN_LEVEL
from ..data.table import Column, Table
from ..errors import InvalidInput
from ..settings import Settings
from .candidates import numbers_in, why_not_habitat
from .other_species import names_a_species
from .visit_columns import holds_years, visit_columns, with_held_value

# Past this, a text column that nobody asked for is dates or notes rather than classes.
_MOST_LEVELS_UNASKED = 100
# Not the signs that tell classes apart, as in A+ and A-, <5 and >5, or 1.5 m and 15 m.
_PUNCTUATION = re.compile(r"""[\s_'"?!*]|[.,;:/-](?=[^\W\d]|\s)|[.,;:]$""")


@dataclass
class Notes:
    """What was done to the data, for the summary."""

    rows_without_response: int
    left_out: dict[str, str] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def read_predictors(
    table: Table, settings: Settings, y: Floats, notes: Notes
) -> dict[Variable, Floats]:
    """Each predictor, with its value in every row. The response `y` is NaN in unused rows."""
    taken = {*settings.role_columns, *(settings.exclude or ()), *(settings.xy or ())}
    predictors, used = {}, ~np.isnan(y)
    names = settings.predictors or [name for name in table if name not in taken]
    rest = {name: column for name, column in table.items() if name != settings.response}
    ids = [] if settings.predictors else _numeric_ids(rest, settings)
    placing = {name for pair in coordinate_pairs(list(rest), rest) for name in pair}
    of_visit = visit_columns(rest, [x for x in names if x not in placing], settings, y)
    for name in dict.fromkeys([*names, *of_visit]):
        is_named = name in (settings.categorical or ()) or name in of_visit
        asked = is_named or bool(settings.predictors)
        why = "is a coordinate" if name in placing else None
        if why := None if asked else why or _why_left_out(name, rest, y, ids, settings):
            notes.left_out[name] = why
            continue
        variable, values = _read_predictor(table[name], name, settings, used, of_visit, notes)
        if not asked and len(variable.levels) > _MOST_LEVELS_UNASKED:
            notes.left_out[name] = (
                f"has {len(variable.levels):,} labels, and was not named as categorical"
            )
            continue
        if len(variable.levels) > limits.MAX_LEVELS:
            raise InvalidInput(
                f"Column {name!r} has {len(variable.levels):,} levels; the limit is "
                f"{limits.MAX_LEVELS:,}. Merge some, or leave the column out."
            )
        low, high = (end.reduce(values, where=used, initial=np.nan) for end in (np.fmin, np.fmax))
        if np.isnan(low):
            notes.left_out[name] = "has no values"
            continue
        variable = dataclasses.replace(variable, low=float(low), high=float(high))
        if name in of_visit:
            variable = with_held_value(variable, values[used])
        predictors[variable] = values
    return predictors


def _why_left_out(
    name: str, table: Table, y: Floats, ids: list[Floats], settings: Settings
) -> str | None:
    if why := why_not_habitat(name, table, y, ids) or (settings.unsuited or {}).get(name):
        return why
    is_unmapped = settings.mapped and name not in settings.mapped
    if is_unmapped and numbers_in(spell_presence(table[name])) is not None:
        return "is a number that only the surveys have"
    return "is another species" if is_unmapped and names_a_species(name) else None


def _read_predictor(
    column: Column, name: str, settings: Settings, used: Flags, of_visit: list[str], notes: Notes
) -> tuple[Variable, Floats]:
    nodata, is_class = _declared_nodata(name, settings), name in (settings.categorical or ())
    if name in of_visit and not is_class and holds_years(name, column):
        variable = Variable(name, nodata=(*nodata, *SENTINEL_LABELS, "0", "9999"), years=True)
        return variable, variable.encode(column)
    if is_class or name in (settings.factors or ()) or holds_words(column, nodata):
        variable = _learn_levels(column, name, settings, used, notes.notices)
        return variable, variable.encode(column) if variable.levels else np.full(len(used), np.nan)
    return read_numbers(column, name, settings, is_predictor=True)


def _declared_nodata(name: str, settings: Settings) -> tuple[str, ...]:
    return tuple(canonical_label(marker) for marker in (settings.nodata or {}).get(name, ()))


def read_numbers(
    column: Column, name: str, settings: Settings, is_predictor: bool = False
) -> tuple[Variable, Floats]:
    nodata = _declared_nodata(name, settings)
    try:
        numbers = Variable(name, nodata=nodata).numbers(column)
    except InvalidInput as error:
        advice = "Correct it, or if it means missing, say {nodata}."
        if is_predictor:
            advice += " If the column holds classes, say {categorical}."
        fixes = {"nodata": {name: "VALUE"}, "categorical": name}
        raise InvalidInput(error.problem, advice, at=error.at, **fixes) from None
    variable = Variable(name, nodata=nodata + sentinels_for(numbers))
    values = variable.encode(numbers) if is_predictor else variable.numbers(numbers)
    refuse_first(np.abs(values) > 1e100, name, "the value is infinite or too large")
    return variable, values


def _numeric_ids(table: Table, settings: Settings) -> list[Floats]:
    named = (name for name in table if name == settings.id or is_identifier(name, table[name]))
    found = (numbers_in(table[name]) for name in named)
    return [ids for ids in found if ids is not None and not np.isnan(ids).all()]


def _learn_levels(
    column: Column, name: str, settings: Settings, used: Flags, notices: list[str]
) -> Variable:
    text = as_text(column)
    codes, labels = text.codes, text.labels
    blank = Variable(name, nodata=_declared_nodata(name, settings) + SENTINEL_LABELS)
    spellings: dict[str, list[str]] = {}
    present, counts = np.unique(codes[used & (codes >= 0)], return_counts=True)
    for _, label in sorted(zip(-counts, (labels[code] for code in present), strict=True)):
        if blank.code_of(label) == UNSEEN_LEVEL:
            spellings.setdefault(canonical_label(label), []).append(label)
    notices.extend(
        f"In {name!r}, {quoted(merged)} were read as one level."
        for merged in spellings.values()
        if len(merged) > 1
    )
    alike: dict[str, list[str]] = {}
    for key, (commonest, *_) in spellings.items():
        if read_number(key) is None:
            alike.setdefault(_PUNCTUATION.sub("", key), []).append(commonest)
    notices.extend(
        f"In {name!r}, {quoted(apart)} differ only in punctuation or spaces, but are separate "
        "levels. If they are one, spell them alike."
        for apart in alike.values()
        if len(apart) > 1
    )
    levels = tuple(
        spellings[key][0].strip() if read_number(key) is None else key for key in sorted(spellings)
    )
    return Variable(name, levels, nodata=blank.nodata)
