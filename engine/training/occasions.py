"""The data rules of an occupancy model: which visits are to one site, and what describes each."""

import dataclasses

import numpy as np

from ..arrays import Array, Floats
from ..data.columns import found_columns
from ..data.schema import Variable
from ..data.table import Table
from ..data.visits import as_years, role_by_name
from ..errors import InvalidInput
from ..settings import NONE, Settings
from .blocks import joined
from .grouping import group_codes
from .preparation import Prepared, prepare
from .visit_columns import year_column

# A column describes the place unless, at over this share of the revisited sites, the visits differ
# in class or by over this many standard deviations. Visits are often a little way apart.
_MOST_VARYING, _NEARLY_EQUAL = 0.25, 0.25


def prepare_visits(table: Table, settings: Settings) -> Prepared:
    """The visits, numbered by site. The settings' predictors are then those of occupancy alone."""
    prepared = prepare(table, settings)
    sites, chosen, places = prepared.sites, prepared.settings, prepared.places
    if places is None or sites.groups is None:
        raise InvalidInput(
            "An occupancy model needs repeat visits.", "Name the column of sites with {id:COL}."
        )
    column = None if chosen.occasion in NONE else chosen.occasion
    if not chosen.occasion:
        y = np.full(len(prepared.used), np.nan)
        y[prepared.used] = sites.y
        column = year_column(table, chosen.with_(mapped=settings.mapped), y)
        if column in found_columns(settings.exclude or (), table):
            column, chosen = None, chosen.with_(occasion=NONE[0])
    if column:
        times = table[column] if chosen.occasion else np.floor(as_years(table[column]))
        places = group_codes(places + 1j * group_codes(times)[prepared.used])
    sites = sites.with_(occasions=places, groups=joined(sites.groups, places).astype(np.int32))
    prepared = dataclasses.replace(prepared, sites=sites, settings=chosen, occasion=column)
    return _in_parts(prepared, found_columns(settings.predictors or (), table))


def range_by_site(values: Floats, site: Array) -> tuple[Floats, Floats]:
    """The lowest and highest known value of each site's visits. Sites are numbered from 0."""
    low, high = np.full((2, site.max() + 1), np.nan)
    np.fmin.at(low, site, values)
    np.fmax.at(high, site, values)
    return low, high


def _in_parts(prepared: Prepared, asked: list[str]) -> Prepared:
    """Give each column to occupancy, to detection, to both, or to neither."""
    sites, settings, notes = prepared.sites, prepared.settings, prepared.notes
    site = np.unique(np.asarray(sites.occasions), return_inverse=True)[1]
    revisited = np.count_nonzero(np.bincount(site) > 1)
    of_place: list[str] = []
    kept: list[Variable] = []
    for variable, values in zip(sites.schema.predictors, sites.columns, strict=True):
        name, (low, high) = variable.name, range_by_site(values, site)
        slack = 0 if variable.levels or variable.years else _NEARLY_EQUAL * np.nanstd(values)
        varying = np.count_nonzero(high - low > slack)
        if name in (settings.detection or ()):
            if name in asked and not (varying or role_by_name(name)):
                variable = dataclasses.replace(variable, held=None)
                of_place.append(name)
        elif name == prepared.occasion and name not in asked:
            notes.left_out[name] = "parts a place's visits into sites"
        elif variable.held is not None and (varying or not variable.years or name not in asked):
            notes.left_out[name] = "describes the visit, and was not named for detection"
        elif varying > _MOST_VARYING * revisited and name not in asked:
            notes.left_out[name] = "differs between visits, and was not named for detection"
        else:
            of_place.append(name)
        kept.append(variable)
    schema = dataclasses.replace(sites.schema, predictors=tuple(kept))
    used = [at for at, name in enumerate(schema.names) if name not in notes.left_out]
    sites = sites.with_(schema=schema).select(used)
    if not sites.schema.of_place:
        reasons = "".join(f"; {name!r} {why}" for name, why in [*notes.left_out.items()][-10:])
        raise InvalidInput(
            f"No column that describes the place is left to predict occupancy{reasons}.",
            "Name some with {predictors}.",
        )
    notes.missing = {name: n for name, n in notes.missing.items() if name not in notes.left_out}
    settings = settings.with_(
        predictors=tuple(of_place),
        categorical=tuple(v.name for v in sites.schema.predictors if v.levels) or None,
        visit_columns=tuple(name for name in of_place if name in sites.schema.held) or None,
    )
    return dataclasses.replace(prepared, sites=sites, settings=settings)
