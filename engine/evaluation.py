"""Judging a model on a table with known responses."""

import dataclasses

import numpy as np

from .arrays import Floats, Json, Table
from .columns import find_column, require_column
from .errors import InputError
from .families import FAMILIES
from .fitting import agreement, headcount
from .metrics import boyce, calibration, confusion
from .model import PLAIN, Model, PredictOptions
from .response import balanced, check_values, spell_presence
from .schema import Variable
from .sites import Sites


def evaluate(
    model: Model, table: Table, response: str | None = None, options: PredictOptions = PLAIN
) -> Json:
    every_y, weight = observed(model, table, response)
    known = ~np.isnan(every_y)
    y, mean = every_y[known], _predict(model, table, options)[known]
    family = FAMILIES[model.scorer.family]
    offset = model.read(table, options, 0)[1] if model.schema.offset else None
    sites = Sites(
        model.schema,
        family,
        (),
        y,
        weight[known],
        np.zeros(len(y)) if offset is None else offset[known],
    )
    null = sites.null_deviance()
    scores = headcount(sites) | agreement(sites, mean) | {"null_deviance": null}
    scores["deviance_explained"] = 1 - scores["deviance"] / null if np.ptp(y) and null else None
    scores["rows_without_response"] = int((~known).sum())
    if not family.binary:
        squared, absolute = (
            np.average(np.abs(y - mean) ** p, weights=sites.weight) for p in (2, 1)
        )
        return scores | {"rmse": float(np.sqrt(squared)), "mae": float(absolute)}
    threshold = model.threshold(options.threshold)
    with np.errstate(invalid="ignore", divide="ignore"):  # with one class, some are undefined
        called = confusion(y, mean, np.array([threshold]))
    rates = {
        "sensitivity": called.sensitivity,
        "specificity": called.specificity,
        "tss": called.sensitivity + called.specificity - 1,
        "kappa": called.kappa,
    }
    scores |= {name: None if np.isnan(rate[0]) else float(rate[0]) for name, rate in rates.items()}
    return scores | calibration(y, mean) | {"threshold": threshold, "boyce": boyce(y, mean)}


def site_deviances(
    model: Model, table: Table, predictions: Floats | None = None
) -> tuple[Floats, Floats]:
    """Each row's deviance, NaN where it has no response or prediction, and its weight."""
    y, weight = observed(model, table, None)
    mean = _predict(model, table, PLAIN) if predictions is None else predictions
    return np.where(np.isnan(y), np.nan, FAMILIES[model.scorer.family].deviances(y, mean)), weight


def _predict(model: Model, table: Table, options: PredictOptions) -> Floats:
    bare = dataclasses.replace(model, replicates=())
    return np.asarray(
        bare.predict(table, PredictOptions(set=options.set, shift=options.shift))["prediction"]
    )


def observed(model: Model, table: Table, response: str | None) -> tuple[Floats, Floats]:
    """Responses and weights. Sites are weighted as in training, where the table allows it."""
    trained, settings = model.schema.response, model.summary["settings"]
    name = require_column(response or trained.name, table, "response (see --response)")
    y = dataclasses.replace(trained, name=name).read(spell_presence(table[name]))
    check_values(y, FAMILIES[model.scorer.family], name)
    weight = np.ones(len(y))
    if "weight" in settings and (found := find_column(settings["weight"], table)):
        weight = Variable(found).read(table[found])
        if (wrong := ~np.isnan(y) & ~((weight >= 0) & np.isfinite(weight))).any():
            raise InputError(
                f"Column {found!r}, row {wrong.argmax() + 1}: a weight cannot be missing or "
                "negative. Correct that row."
            )
    y = np.where(weight > 0, y, np.nan)
    known = ~np.isnan(y)
    if not known.any():
        raise InputError(f"No row has a value in {name!r}. Check --response.")
    if settings["balance"] and np.ptp(y[known]):
        weight = weight.copy()
        weight[known] = balanced(y[known], weight[known])
    return y, weight
