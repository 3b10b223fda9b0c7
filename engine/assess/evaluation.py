"""Judging a model on a table with known responses."""

import numpy as np

from ..data.table import Table, row_count
from ..model.model import Model
from ..model.options import PLAIN, PredictOptions
from .matching import Contender, first_copy
from .metrics import agreement, auc_interval, boyce, calibration, confusion, headcount
from .observing import observe
from .results import AmountEvaluation, Evaluation, PresenceEvaluation


def evaluate(
    model: Model,
    table: Table,
    response: str | None = None,
    options: PredictOptions = PLAIN,
    fitted: Contender | None = None,
) -> Evaluation:
    """With `fitted`, the model's own table, rows that it was fitted to are scored out of fold."""
    model = model.catch or model
    sites = observe(model, table, response, options)
    y, mean, null = sites.y, model.scorer.predict(sites), sites.null_deviance()
    own_rows = np.full(len(sites), -1)
    if fitted and fitted.table:
        own_rows = fitted.training_rows(table, options.set)[sites.rows]
        mean = fitted.out_of_fold(mean, own_rows)
    scores = {**headcount(sites), **agreement(sites, mean), "null_deviance": null}
    scores["training_rows"] = int(np.count_nonzero(own_rows >= 0))
    scores["in_sample"] = scores["training_rows"] > 0 and model.held_out is None
    scores["deviance_explained"] = 1 - sites.deviance(mean) / null if np.ptp(y) and null else None
    scores["rows_without_response"] = row_count(table) - len(sites)
    if not sites.family.binary:
        squared, absolute = (np.average(abs(y - mean) ** p, weights=sites.weight) for p in (2, 1))
        return AmountEvaluation(**scores, rmse=float(np.sqrt(squared)), mae=float(absolute))
    threshold = model.summary.threshold(options.threshold)
    with np.errstate(invalid="ignore", divide="ignore"):  # with one class, some are undefined
        _, found, rejected, kappa = np.ravel(confusion(y, mean, np.array([threshold])))
    rates = {"sensitivity": found, "specificity": rejected, "tss": found + rejected - 1}
    for name, rate in {**rates, "kappa": kappa}.items():
        scores[name] = None if np.isnan(rate) else float(rate)
    places = first_copy(sites.place_matrix()) if scores["training_rows"] else None
    scores |= calibration(y, mean) | auc_interval(scores["auc"], y, places)
    return PresenceEvaluation(**scores, threshold=threshold, boyce=boyce(y, mean))
