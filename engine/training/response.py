"""Choosing a response's family, and refusing what cannot be learned."""

import numpy as np

from ..arrays import Floats
from ..data.families import Family
from ..data.response import LARGEST_LOG_OFFSET, check_values
from ..errors import InvalidInput
from ..settings import Settings

_STRAY_SHARE = 0.05
_LARGEST_COUNT = 100_000_000  # boosting keeps the log of the mean under 19


def choose_family(y: Floats, settings: Settings) -> str:
    if settings.family:
        return settings.family
    others = y[(y != 0) & (y != 1)]
    if not len(others) or (len(others) <= _STRAY_SHARE * (y == 1).sum() and others.max() < 1):
        return "bernoulli"  # and the check of its values names any stray
    if (y != np.round(y)).any():
        return "gaussian"
    advice = "Say {family:poisson} if they are counts, or {family:gaussian} if measurements."
    if len(np.unique(y)) == 2:
        advice += " If they are absence and presence, write them as 0 and 1."
    problem = f"{settings.response!r} holds whole numbers from {y.min():g} to {y.max():g}."
    raise InvalidInput(problem, advice)


def check_response(y: Floats, family: Family, settings: Settings) -> None:
    check_values(y, family, settings.response)
    if np.nanmin(y) == np.nanmax(y):
        raise InvalidInput(
            f"{settings.response!r} is {np.nanmin(y):g} in every row, so there is nothing to "
            "learn from its one class or value. "
            "Presence records need absences or background points beside them."
        )
    if family.name == "poisson" and np.nanmax(y) > _LARGEST_COUNT:
        raise InvalidInput(f"The poisson family takes up to {_LARGEST_COUNT:,}. Use a larger unit.")
    if settings.balance and not family.binary:
        raise InvalidInput(advice="{balance} is for a response of 0 and 1. Leave it out.")


def check_offset(
    y: Floats, weight: Floats, offset: Floats, family: Family, settings: Settings
) -> None:
    """Refuse effort given as it is, which the link would raise to a power."""

    def null_deviance(by: Floats) -> float:
        return family.deviance(y, family.to_mean(family.constant(y, weight, by) + by), weight)

    if np.abs(offset).max() > LARGEST_LOG_OFFSET or (
        offset.min() > 0
        and np.ptp(offset) > 5
        and null_deviance(offset) > 1.5 * null_deviance(np.log(offset))
    ):
        raise InvalidInput(
            f"The offset must be a logarithm, but {settings.offset!r} runs from "
            f"{offset.min():g} to {offset.max():g}, like effort itself. "
            f"Give a column of log({settings.offset})."
        )
