"""Choosing the columns that describe a visit, and the values at which a map holds them."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..data.columns import are_dates, as_text, canonical_label, is_identifier
from ..data.names import squeezed
from ..data.response import spell_presence
from ..data.schema import Variable
from ..data.table import Column, Table, Text
from ..data.visits import Role, are_years, as_years, may_be_effort, mentions_time, role_by_name
from ..settings import NONE, Settings
from .candidates import describes_the_catch, numbers_in, restates, why_elver_wrote
from .other_species import names_a_species

_DAYS_IN_A_YEAR = 366
_LATE_IN_A_CENTURY = 60
_MOST_LEVELS = 100


def visit_columns(table: Table, names: Sequence[str], settings: Settings, y: Floats) -> list[str]:
    """Those of the columns `names` that describe a visit, unless the settings say which do."""
    of_detection = () if settings.detection == NONE else settings.detection or ()
    return list(dict.fromkeys([*_chosen(table, names, settings, y), *of_detection]))


def year_column(table: Table, settings: Settings, y: Floats) -> str | None:
    """The column that gives each visit's year, whether or not it is a predictor."""
    names = [name for name in table if name not in (settings.response, settings.id)]
    found = _chosen(table, names, Settings(mapped=settings.mapped), y)
    return next((name for name in found if holds_years(name, table[name])), None)


def _chosen(table: Table, names: Sequence[str], settings: Settings, y: Floats) -> list[str]:
    if settings.visit_columns:
        return [] if settings.visit_columns == NONE else list(settings.visit_columns)
    if settings.presence_only:  # nobody visited the background
        return []
    roles = {
        name: role
        for name in names
        if name not in (settings.mapped or ()) and (role := _role(name, table, settings, y))
    }
    if settings.predictors:
        return list(roles)
    # A year and a date say the same, and so do an offset and effort.
    dated = sorted(
        (name for name in roles if roles[name] == "year" and holds_years(name, table[name])),
        key=lambda name: (not role_by_name(name), isinstance(table[name], Text)),
    )
    spare = [*dated[1:], *(name for name in roles if settings.offset and roles[name] == "effort")]
    return [name for name in roles if name not in spare]


def holds_years(name: str, column: Column) -> bool:
    """Whether a column that describes a visit is read as years."""
    role, numbers = role_by_name(name), numbers_in(column)
    if numbers is None:
        may_be_time = role not in ("effort", "method") or _are_dates(column)
        return may_be_time and are_years(as_years(column))
    if role != "year":
        return role not in ("effort", "method") and are_years(numbers)
    # Small numbers count days, or the years of a study, unless they reach those of last century.
    highest = np.fmax.reduce(numbers, initial=0)
    is_short = _LATE_IN_A_CENTURY <= highest < 100 and "date" not in squeezed(name)
    return bool(is_short or highest > _DAYS_IN_A_YEAR) and are_years(as_years(column))


def with_held_value(variable: Variable, values: Floats) -> Variable:
    """The variable, held at its commonest class, its latest time or its median."""
    known = values[~np.isnan(values)]
    if variable.levels:
        commonest = variable.levels[np.bincount(known.astype(np.int64)).argmax()]
        return dataclasses.replace(variable, held=commonest)
    is_day_of_year = "date" in squeezed(variable.name) and known.max() <= _DAYS_IN_A_YEAR
    is_time = variable.years or (role_by_name(variable.name) == "year" and not is_day_of_year)
    value = np.quantile(known, 1 if is_time else 0.5, method="lower")
    return dataclasses.replace(variable, held=canonical_label(repr(float(value))))


def _role(name: str, table: Table, settings: Settings, y: Floats) -> Role | None:
    if why_elver_wrote(squeezed(name), table):
        return None
    column, role = table[name], role_by_name(name)
    values, is_unmapped = numbers_in(column), bool(settings.mapped)
    if role is None and squeezed(name) == "m" and "y" in map(squeezed, table):
        role = "season"
    is_timed = mentions_time(name) or _are_dates(column)
    if role == "year" or (role is None and (is_unmapped or is_timed)):
        if holds_years(name, column) and (values is not None or role or is_timed):
            years = as_years(column)
            return "year" if role or np.nanmin(years) < np.nanmax(years) else None
        if role:
            return None if values is None else role
    if values is None or name in (*(settings.categorical or ()), *(settings.factors or ())):
        is_catch = numbers_in(spell_presence(column)) is not None and values is None
        if not role and is_unmapped and not (is_catch or names_a_species(name)):
            # A class that only the surveys have must be held at something, whatever it is.
            role = None if describes_the_catch(column, y) else "observer"
        is_class = len(as_text(column).labels) <= _MOST_LEVELS and not _are_dates(column)
        return role if role and is_class and not is_identifier(name, column) else None
    used = ~np.isnan(y)
    if role is None and is_unmapped and may_be_effort(name):
        role = "effort"
    if role == "effort":
        # A fish's length is blank or 0 where none was caught, and effort never is.
        is_logarithm = (values < 0).any() or squeezed(name).startswith(("log", "ln"))
        was_made = ~np.isnan(values) if is_logarithm else values > 0
        empty = used & (y == 0)
        if was_made[empty if empty.any() else used].mean() < 0.5:
            return None
    return role if role and not restates(values[used], y[used]) else None


def _are_dates(column: Column) -> bool:
    return isinstance(column, Text) and are_dates(column.labels)
