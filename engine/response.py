"""The response column: its spellings, its family, and what each family allows."""

import numpy as np

from .arrays import Column, Floats
from .columns import fold_case
from .errors import InputError
from .families import Family
from .settings import Settings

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
    if ((y == 0) | (y == 1)).all():
        return "bernoulli"
    if (y != np.round(y)).any() or y.min() < 0:
        return "gaussian"
    raise InputError(
        f"{settings.response!r} holds whole numbers from {y.min():g} to {y.max():g}. Say "
        "--family poisson if they are counts, or --family gaussian if they are measurements."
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
    if settings.balance and not family.binary:
        raise InputError("--balance is for a response of 0 and 1. Leave it out.")


def balanced(y: Floats, weight: Floats) -> Floats:
    """Weights with which the background adds up to the presences."""
    present = y > 0
    return np.where(present, weight, weight * weight[present].sum() / weight[~present].sum())
