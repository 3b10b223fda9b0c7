"""Weighing members by their out-of-fold predictions."""

import numpy as np

from ...arrays import Floats
from ...data.sites import Sites
from ...errors import InvalidInput
from ...model.scorer import ballots
from ...training.folds import Folds

_STACKING_STEPS = 200
_SMALL_SAY = 0.25
_FEW_RECORDS = 30


def check_combine(sites: Sites, combine: str | None, cross_validated: bool) -> None:
    if combine == "vote" and not sites.family.binary:
        raise InvalidInput(
            advice="{combine:vote} is for a response of 0 and 1. Use mean, skill or stack."
        )
    if combine in ("skill", "stack") and not cross_validated:
        raise InvalidInput(
            advice=f"{{combine:{combine}}} needs members cross-validated on the same data and "
            "folds. Train them so, or use mean."
        )


def weigh(sites: Sites, folds: Folds, held_out: Floats, combine: str) -> tuple[Floats, Floats]:
    """The members' weights, and the average's own out-of-fold predictions.

    Each fold's predictions use weights fitted to the other folds, so they are not flattered.
    """
    weights = _weigh(sites, held_out, combine)
    inputs = ballots(held_out) if combine == "vote" else held_out
    parts = []
    for rows in folds.held_out():
        shares = _weigh(sites.take(~rows), held_out[:, ~rows], combine)
        parts.append(np.average(inputs[:, rows], axis=0, weights=shares))
    return weights, folds.gather(parts)


def _weigh(sites: Sites, held_out: Floats, combine: str) -> Floats:
    """Zero for a member that does no better than a constant. If none does, all are equal."""
    deviances = np.array([sites.deviance(member) for member in held_out])
    if sites.evidence() < _FEW_RECORDS:
        # With so few records one confident miss can outweigh a good ranking, so a member also
        # counts if it helps when given only a small say beside the constant.
        null = sites.family.to_mean(sites.constant() + sites.offset)
        tempered = [sites.deviance(null + _SMALL_SAY * (member - null)) for member in held_out]
        deviances = np.minimum(deviances, tempered)
    skill = np.maximum(sites.null_deviance() - deviances, 0)
    weights: Floats = skill if combine == "skill" else np.sign(skill)
    if not weights.any():
        return np.full(len(weights), 1 / len(weights))
    weights = weights / weights.sum()
    return _stack(sites, held_out, weights) if combine == "stack" else weights


def _stack(sites: Sites, held_out: Floats, weights: Floats) -> Floats:
    """The shares of least deviance, found by exponentiated gradient."""

    def loss(trial: Floats) -> float:
        return sites.deviance(np.average(held_out, axis=0, weights=trial))

    def slopes(at: Floats) -> Floats:
        here = loss(at)
        return np.array([loss(at + nudge) - here for nudge in 1e-6 * np.eye(len(at))])

    step, best, slope = 1.0, loss(weights), slopes(weights)
    for _ in range(_STACKING_STEPS):
        live = slope[weights > 0]
        if step < 1e-3 or not np.ptp(live):
            break
        trial = weights * np.exp(-step * np.clip(slope - live.min(), 0, None) / np.ptp(live))
        trial /= trial.sum()
        if (value := loss(trial)) < best * (1 - 1e-9):
            weights, best, slope = trial, value, slopes(trial)
        else:
            step /= 2
    return weights
