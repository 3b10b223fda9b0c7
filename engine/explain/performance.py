"""Predictions for the training sites, out of fold where there are folds, against what was found."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Json
from ..assess.metrics import auc, boyce, calibration, confusion
from ..data.sites import Sites
from .curves import is_skewed
from .subject import Subject

_FITS_SHOWN = 2_000
_ROC_POINTS = 300
_BINS, _SITES_PER_BIN = 10, 15
_Z = 1.96


def fits(subject: Subject, predictors: Sequence[int]) -> Json:
    """A sample of the sites, with each predictor's mean weighted by the predictions."""
    sites, predicted = _predicted(subject)
    rows = np.random.default_rng(0).permutation(len(sites))[:_FITS_SHOWN]

    def against(index: int) -> Json:
        variable, column = sites.schema.predictors[index], sites.columns[index]
        known = ~np.isnan(column)
        weighable = not variable.levels and predicted.min() >= 0 and predicted[known].any()
        centre = float(np.average(column[known], weights=predicted[known])) if weighable else None
        return {
            "predictor": variable.name,
            "x": subject.labelled(index, column[rows]),
            "weighted_mean": centre,
            "skewed": not variable.levels and is_skewed(column[known]),
        }

    return {
        "held_out": subject.held_out is not None,
        "observed": sites.y[rows].tolist(),
        "predicted": predicted[rows].tolist(),
        "predictors": [against(index) for index in predictors],
    }


def performance(subject: Subject) -> Json:
    sites, predicted = _predicted(subject)
    answer: Json = {"held_out": subject.held_out is not None, "bins": _bins(sites, predicted)}
    if not (sites.family.binary and np.ptp(sites.y)):
        return answer
    y, stored = sites.y, subject.model.summary.thresholds or {}
    called = confusion(y, predicted, np.array(list(stored.values())))
    answer["thresholds"] = [
        {"rule": rule, "threshold": threshold, "sensitivity": found, "specificity": rejected}
        | {"tss": found + rejected - 1, "kappa": kappa}
        for rule, (threshold, found, rejected, kappa) in zip(
            stored, np.transpose(called).tolist(), strict=True
        )
    ]
    answer |= {"roc": _roc(y, predicted), "auc": auc(y, predicted), "boyce": boyce(y, predicted)}
    # The line gives every site one weight, so it would contradict weighted bins.
    return answer if np.ptp(sites.weight) else answer | calibration(y, predicted)


def _predicted(subject: Subject) -> tuple[Sites, Floats]:
    if subject.held_out is None:
        return subject.sites, subject.model.scorer.predict(subject.sites)
    known = ~np.isnan(subject.held_out)
    return subject.sites if known.all() else subject.sites.take(known), subject.held_out[known]


def _roc(y: Floats, predicted: Floats) -> Json:
    shares = np.linspace(0, 1, _ROC_POINTS)
    ends = [np.quantile(predicted[y == found], shares, method="nearest") for found in (0, 1)]
    thresholds = np.unique([*np.ravel(ends), np.nextafter(predicted.max(), np.inf)])
    called = confusion(y, predicted, thresholds)
    return {
        "threshold": thresholds.tolist(),
        "sensitivity": called.sensitivity.tolist(),
        "specificity": called.specificity.tolist(),
    }


def _bins(sites: Sites, predicted: Floats) -> list[Json]:
    """Groups of about equal weight, each with a 95% interval for what was observed."""
    count = int(np.clip(len(sites) // _SITES_PER_BIN, 2, _BINS))
    shares = np.arange(1, count) / count
    edges = np.quantile(predicted, shares, weights=sites.weight, method="inverted_cdf")
    group = np.searchsorted(edges, predicted)
    bins = []
    for rows in (group == number for number in np.unique(group)):
        y, weight = sites.y[rows], sites.weight[rows]
        mean, effective = np.average(y, weights=weight), weight.sum() ** 2 / np.sum(weight**2)
        centre, variance = mean, np.average((y - mean) ** 2, weights=weight) / effective
        if sites.family.binary:  # Wilson's interval, which has a width at 0 and at 1
            pull = _Z**2 / effective
            centre = (mean + pull / 2) / (1 + pull)
            variance = (variance + pull / effective / 4) / (1 + pull) ** 2
        bins.append(
            {
                "sites": len(y),
                "predicted": float(np.average(predicted[rows], weights=weight)),
                "observed": float(mean),
                "lower": float(centre - _Z * variance**0.5),
                "upper": float(centre + _Z * variance**0.5),
            }
        )
    return bins
