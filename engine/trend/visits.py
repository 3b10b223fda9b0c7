"""The data rules of a trend: each visit's year and place, and what must be allowed for."""

import dataclasses
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats
from ..data.columns import found_columns, require_column
from ..data.coordinates import as_coordinates, coordinate_pairs
from ..data.response import spell_presence
from ..data.schema import Variable
from ..data.sites import Sites
from ..data.table import Column, Table
from ..data.visits import FIRST_YEAR, LAST_YEAR, as_years
from ..errors import InvalidInput
from ..notices import counted
from ..settings import NONE, Settings
from ..training.candidates import numbers_in
from ..training.grouping import group_codes
from ..training.predictors import Notes, read_numbers
from ..training.preparation import prepare


class Visits(NamedTuple):
    sites: Sites  # whose groups are the places, or any larger groups that were asked for
    years: Floats
    place: Array  # from 0
    notes: Notes


def read_visits(table: Table, settings: Settings, time: str) -> Visits:
    """The visits that have a response and a year, with every predictor but the time."""
    time = require_column(time, table, "time")
    if found_columns(settings.role_columns, [time]):
        raise InvalidInput(f"{time!r} has another part already.", "Check {time}.")
    years = _years(table[time], time)
    axes = _axes(table, settings)
    untimed = {name: column for name, column in table.items() if name != time}
    prepared = prepare(untimed, _for_a_trend(table, settings, time), to_map=False)
    sites, notes, years = prepared.sites, prepared.notes, years[prepared.used]

    predictors = dict(zip(sites.schema.predictors, sites.columns, strict=True))
    for variable in [variable for variable in predictors if variable.years]:
        notes.left_out[variable.name] = f"is a time, as {time} is"
        del predictors[variable]
    xy = [as_coordinates(table[name])[prepared.used] for name in axes]
    for name, values in zip(axes, xy, strict=True):
        # They stand in for whatever else differs between regions.
        if not settings.predictors and name not in (settings.exclude or ()):
            notes.left_out.pop(name, None)
            predictors[Variable(name)] = values
    place = prepared.places
    if place is None:
        place = group_codes(xy[0] + 1j * xy[1] if xy else np.arange(len(sites)))
    sites = sites.with_(
        schema=dataclasses.replace(sites.schema, predictors=tuple(predictors)),
        columns=tuple(predictors.values()),
        # A density's evidence does not shrink with its unit.
        weight=sites.weight
        / sites.weight.mean()
        / (min(sites.y.mean(), 1) if (sites.y % 1).any() else 1),
        groups=sites.groups if settings.group else place,
    )
    dated = ~np.isnan(years)
    if len(np.unique(years[dated])) < 2:
        raise InvalidInput(f"A trend needs visits in more than one year of {time!r}.")
    if undated := int((~dated).sum()):
        notes.notices.append(f"Left out {counted(undated, 'visit')} with no year in {time!r}.")
    numbered = np.unique(place[dated], return_inverse=True)[1]
    return Visits(sites.take(dated), years[dated], numbered, notes)


def _years(column: Column, name: str) -> Floats:
    """NaN where there is none. A year of two digits has no fraction."""
    years, numbers = as_years(column), numbers_in(column)
    is_year = (years >= FIRST_YEAR) & (years <= LAST_YEAR)
    if numbers is not None:
        is_year &= (numbers >= FIRST_YEAR) | (numbers == np.round(numbers))
    if is_year.mean() < 0.5:
        raise InvalidInput(f"{name!r} holds neither years nor dates.", "Check {time}.")
    return np.where(is_year, years, np.nan)


def _axes(table: Table, settings: Settings) -> list[str]:
    if settings.xy == NONE:
        return []
    names = [name for name in table if name not in settings.role_columns]
    pair = settings.xy or next(coordinate_pairs(names, table), ())
    return [require_column(name, table, "xy") for name in pair]


def _for_a_trend(table: Table, settings: Settings, time: str) -> Settings:
    """The settings without the time, and with any response but 0 and 1 taken for counts."""

    def others(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return tuple(name for name in names or () if not found_columns([name], [time])) or None

    response = require_column(settings.response, table, "response")
    y = read_numbers(spell_presence(table[response]), response, settings)[1]
    return settings.with_(
        family=settings.family or ("poisson" if np.any((y > 0) & (y != 1)) else "bernoulli"),
        predictors=others(settings.predictors),
        exclude=others(settings.exclude),
        categorical=others(settings.categorical),
        visit_columns=others(settings.visit_columns),
        nodata={
            name: (settings.nodata or {})[name]
            for name in others((*(settings.nodata or ()),)) or ()
        },
        occasion=None,
        folds=0,
    )
