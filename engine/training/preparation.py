"""The data rules: from a table and settings to a schema and sites."""

import dataclasses
import re
from dataclasses import dataclass, field

import numpy as np

from .. import limits
from ..arrays import Flags, Floats, Ints, Json
from ..data.columns import (
    SENTINEL_LABELS,
    as_text,
    canonical_label,
    holds_words,
    is_identifier,
    quoted,
    read_number,
    require_column,
    sentinels_for,
)
from ..data.families import FAMILIES
from ..data.response import balanced, refuse_first, spell_presence
from ..data.schema import Schema, Variable
from ..data.screening import UNSEEN_LEVEL
from ..data.sites import Sites
from ..data.table import Column, Table, Text, row_count
from ..errors import InvalidInput
from ..settings import ROLES, Settings
from .candidates import numbers_in, why_not_habitat
from .response import check_offset, check_response, choose_family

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


@dataclass(frozen=True)
class Prepared:
    sites: Sites
    settings: Settings  # with the family, the predictors and every column's own spelling
    used: Flags  # which of the table's rows are sites
    segments: Ints | None  # groups by id, where the folds follow other groups
    notes: Notes

    def without(self, names: list[str], reason: str) -> "Prepared":
        known = self.sites.schema.names
        sites = self.sites.select([index for index, name in enumerate(known) if name not in names])
        monotone = {k: v for k, v in (self.settings.monotone or {}).items() if k not in names}
        settings = _with_predictors(self.settings, sites).with_(monotone=monotone or None)
        left_out = self.notes.left_out | dict.fromkeys(names, reason)
        notes = dataclasses.replace(self.notes, left_out=left_out)
        return Prepared(sites, settings, self.used, self.segments, notes)


def prepare(table: Table, settings: Settings) -> Prepared:
    _check_size(table)
    settings = _spell_names(table, settings)
    response, y = _read_numbers(
        spell_presence(table[settings.response]), settings.response, settings
    )
    used = ~np.isnan(y)
    notes = Notes(rows_without_response=int((~used).sum()))
    if not used.any():
        raise InvalidInput(f"No row has a value in {response.name!r}.", "Check {response}.")
    _, weight = _read_role(table, settings.weight, settings, used, 1.0)
    refuse_first(used & (weight < 0), settings.weight, "a weight cannot be negative")
    if weightless := int((used & (weight == 0)).sum()):
        notes.notices.append(f"{weightless} rows have a weight of 0 and were left out.")
        used &= weight > 0
        if not used.any():
            raise InvalidInput(f"Every weight in {settings.weight!r} is zero.", "Check {weight}.")
    offset_variable, offset = _read_role(table, settings.offset, settings, used, 0.0)
    family = FAMILIES[choose_family(y[used], settings)]
    check_response(np.where(used, y, np.nan), family, settings)
    if settings.offset and family.logarithmic:
        check_offset(y[used], weight[used], offset[used], family, settings)

    predictors = _read_predictors(table, settings, np.where(used, y, np.nan), notes)
    if settings.id is None:
        taken = {*settings.role_columns, *(v.name for v in predictors)}
        settings = settings.with_(id=_segment_column(table, [n for n in table if n not in taken]))
    rows = slice(None) if used.all() else used
    segments, groups = (
        _group_codes(table[name])[rows] if name else None for name in (settings.id, settings.group)
    )
    sites = Sites(
        Schema(tuple(predictors), response, offset_variable),
        family,
        tuple(values[rows] for values in predictors.values()),
        y[rows],
        balanced(y[rows], weight[rows]) if settings.balance else weight[rows],
        offset[rows],
        segments if groups is None else groups,
    )
    gaps = zip(sites.schema.names, sites.columns, strict=True)
    notes.missing = {name: n for name, values in gaps if (n := int(np.isnan(values).sum()))}
    settings = _with_predictors(settings, sites).with_(family=family.name)
    return Prepared(sites, settings, used, None if groups is None else segments, notes)


def _with_predictors(settings: Settings, sites: Sites) -> Settings:
    categorical = tuple(v.name for v in sites.schema.predictors if v.levels) or None
    settled = dict.fromkeys(("exclude", "unsuited", "factors"))
    return settings.with_(predictors=tuple(sites.schema.names), categorical=categorical, **settled)


def _check_size(table: Table) -> None:
    rows = row_count(table)
    if rows == 0:
        raise InvalidInput("The training table has no rows.")
    if rows > limits.MAX_TRAINING_ROWS or len(table) > limits.MAX_COLUMNS:
        raise InvalidInput(
            f"The table has {rows:,} rows and {len(table):,} columns; the limits are "
            f"{limits.MAX_TRAINING_ROWS:,} and {limits.MAX_COLUMNS:,}. Train on a part of it."
        )


def _spell_names(table: Table, settings: Settings) -> Settings:
    """The settings with each column named as the table names it."""
    changes: Json = {}
    naming = ("predictors", "exclude", "categorical", "nodata", "monotone", "label", "unit")
    for key in (*ROLES, *naming):
        given = getattr(settings, key)
        if isinstance(given, str):
            changes[key] = require_column(given, table, key)
        elif isinstance(given, tuple):
            changes[key] = tuple(dict.fromkeys(require_column(n, table, key) for n in given))
        elif given:
            changes[key] = {require_column(n, table, key): value for n, value in given.items()}
    if changes["response"] in changes.get("predictors", ()):
        raise InvalidInput(
            f"{changes['response']!r} is the response.", "Take it out of {predictors}."
        )
    return settings.with_(**changes)


def _declared_nodata(name: str, settings: Settings) -> tuple[str, ...]:
    return tuple(canonical_label(marker) for marker in (settings.nodata or {}).get(name, ()))


def _read_numbers(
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


def _read_role(
    table: Table, name: str | None, settings: Settings, used: Flags, default: float
) -> tuple[Variable | None, Floats]:
    if name is None:
        return None, np.broadcast_to(default, len(used))
    variable, values = _read_numbers(table[name], name, settings)
    refuse_first(used & np.isnan(values), name, "a weight or offset cannot be missing")
    return variable, values


def _read_predictors(
    table: Table, settings: Settings, y: Floats, notes: Notes
) -> dict[Variable, Floats]:
    taken = {*settings.role_columns, *(settings.exclude or ())}
    predictors, used = {}, ~np.isnan(y)
    names = settings.predictors or [name for name in table if name not in taken]
    rest = {name: column for name, column in table.items() if name != settings.response}
    ids = [] if settings.predictors else _numeric_ids(rest, settings)
    for name in names:
        column, declared = table[name], name in (settings.categorical or ())
        asked = declared or bool(settings.predictors)
        why = None if asked else why_not_habitat(name, rest, y, ids)
        if why := why or (None if asked else (settings.unsuited or {}).get(name)):
            notes.left_out[name] = why
            continue
        is_factor = name in (settings.factors or ())
        if declared or is_factor or holds_words(table[name], _declared_nodata(name, settings)):
            variable = _learn_levels(table[name], name, settings, used, notes.notices)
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
            values = variable.encode(column) if variable.levels else np.full(len(used), np.nan)
        else:
            variable, values = _read_numbers(column, name, settings, is_predictor=True)
        low, high = (end.reduce(values, where=used, initial=np.nan) for end in (np.fmin, np.fmax))
        if np.isnan(low):
            notes.left_out[name] = "has no values"
        else:
            ranged = Variable(name, variable.levels, float(low), float(high), variable.nodata)
            predictors[ranged] = values
    if not predictors:
        reasons = "".join(f"; {name!r} {why}" for name, why in [*notes.left_out.items()][:10])
        raise InvalidInput(
            f"No column is left to be a predictor{reasons}.", "Name some with {predictors}."
        )
    return predictors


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


def _group_codes(column: Column) -> Ints:
    """Numbered by first appearance, so that an id's type changes nothing. Blanks stand alone."""
    if isinstance(column, Text):
        keys: dict[str, float] = {"": np.nan}
        numbered = [keys.setdefault(canonical_label(label), len(keys)) for label in column.labels]
        column = column.by_row(numbered, np.nan)
    _, first, codes = np.unique(column, return_index=True, return_inverse=True, equal_nan=False)
    return first[codes].astype(np.int32)


def _segment_column(table: Table, spare: list[str]) -> str | None:
    """An identifier that repeats marks repeat visits, which must not straddle folds."""
    counts = {
        name: len(np.unique(_group_codes(table[name])))
        for name in spare
        if is_identifier(name, table[name])
    }
    name = min(counts, key=counts.__getitem__, default=None)
    return name if name is not None and counts[name] < row_count(table) else None
