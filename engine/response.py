"""The response column: its spellings, its family, and what each family allows."""

import numpy as np

from .arrays import Column, Floats
from .columns import fold_case
from .errors import InputError
from .families import Family
from .settings import Settings

_STRAY_SHARE = 0.05
_LARGEST_COUNT = 100_000_000  # boosting keeps the log of the mean under 19
# No logarithm of an effort is this large, and its exponential is still far from overflowing.
LARGEST_LOG_OFFSET = 50
_PRESENCE_WORDS = {
    **dict.fromkeys(("yes", "y", "t", "present", "presence", "p"), "1"),
    **dict.fromkeys(("no", "n", "f", "absent", "absence", "a"), "0"),
}


def spell_presence(column: Column) -> Column:
    if not isinstance(column, tuple):
        return column
    return column[0], [_PRESENCE_WORDS.get(fold_case(label), label) for label in column[1]]


def choose_family(y: Floats, settings: Settings) -> str:
    if settings.family:
        return settings.family
    if settings.kind == "hurdle":
        return "poisson"
    others = y[(y != 0) & (y != 1)]
    if not len(others) or (len(others) <= _STRAY_SHARE * (y == 1).sum() and others.max() < 1):
        return "bernoulli"  # and the check of its values names any stray
    if (y != np.round(y)).any():
        return "gaussian"
    two = " If they are absence and presence, write them as 0 and 1." * (len(np.unique(y)) == 2)
    raise InputError(
        f"{settings.response!r} holds whole numbers from {y.min():g} to {y.max():g}. Say "
        f"--family poisson if they are counts, or --family gaussian if they are measurements.{two}"
    )


def check_values(y: Floats, family: Family, name: str) -> None:
    """`y` has a value for each row of the table, NaN where there is none."""
    if family.binary:
        wrong, allowed = (y != 0) & (y != 1) & ~np.isnan(y), "only 0 and 1"
    else:
        counts = family.name == "poisson"
        wrong = np.isinf(y) | ((y < 0) & counts)
        allowed = "finite values from 0 up" if counts else "finite values"
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"Column {name!r}, row {row + 1}: the {family.name} family takes {allowed}, not "
            f"{y[row]:g}. Correct that row or choose another --family."
        )


def check_response(y: Floats, family: Family, settings: Settings) -> None:
    check_values(y, family, settings.response)
    if np.nanmin(y) == np.nanmax(y):
        raise InputError(
            f"{settings.response!r} is {np.nanmin(y):g} in every row, so there is nothing to "
            "learn from its one class or value. "
            "Presence records need absences or background points beside them."
        )
    if family.name == "poisson" and np.nanmax(y) > _LARGEST_COUNT:
        raise InputError(f"The poisson family takes up to {_LARGEST_COUNT:,}. Use a larger unit.")
    if settings.balance and not family.binary:
        raise InputError("--balance is for a response of 0 and 1. Leave it out.")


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
        raise InputError(
            f"The offset must be a logarithm, but {settings.offset!r} runs from "
            f"{offset.min():g} to {offset.max():g}, like effort itself. "
            f"Give a column of log({settings.offset})."
        )


def balanced(y: Floats, weight: Floats) -> Floats:
    """Weights with which the background adds up to the presences."""
    present = y > 0
    return np.where(present, weight, weight * weight[present].sum() / weight[~present].sum())
