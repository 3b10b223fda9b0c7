"""A table with known responses, as a fitted model reads it."""

import dataclasses

import numpy as np

from ..data.columns import find_column, require_column
from ..data.families import FAMILIES
from ..data.response import balanced, check_values, refuse_first, spell_presence, with_background
from ..data.schema import Variable
from ..data.sites import Sites
from ..data.table import Table
from ..errors import InvalidInput
from ..model.model import Model
from ..model.options import PLAIN, PredictOptions


def observe(
    model: Model, table: Table, response: str | None = None, options: PredictOptions = PLAIN
) -> Sites:
    """The rows that have a response, weighted as in training where the table allows it."""
    trained, settings = model.schema.response, model.summary.settings
    family = FAMILIES[model.scorer.family]
    name = require_column(response or trained.name, table, "response")
    y = dataclasses.replace(trained, name=name).numbers(spell_presence(table[name]))
    if settings.presence_only and not (y == 0).any():  # beside absences, a blank is unsurveyed
        y = with_background(y)
    check_values(y, family, name)
    weight = np.ones(len(y))
    if settings.weight and (found := find_column(settings.weight, table)):
        weight = Variable(found).numbers(table[found])
        wrong = ~np.isnan(y) & ~((weight >= 0) & np.isfinite(weight))
        refuse_first(wrong, found, "a weight cannot be missing or negative")
    known = ~np.isnan(y) & (weight > 0)
    if not known.any():
        raise InvalidInput(f"No row has a value in {name!r}.", "Check {response}.")
    encoding = model.encode(table, options)
    offset = np.zeros(len(y)) if encoding.offset is None else encoding.offset
    sites = Sites(model.schema, family, encoding.columns(), y, weight, offset)
    sites = (sites if known.all() else sites.take(known)).with_(rows=np.flatnonzero(known))
    if settings.balance and np.ptp(sites.y):
        return sites.with_(weight=balanced(sites.y, sites.weight))
    return sites
