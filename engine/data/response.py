"""The response column: its spellings, and what each family allows."""

import numpy as np

from ..arrays import Flags, Floats
from ..errors import Cell, InvalidInput
from .columns import fold_case
from .families import Family
from .table import Column, Text

# No logarithm of an effort is this large, and its exponential is still far from overflowing.
LARGEST_LOG_OFFSET = 50
_PRESENCE_WORDS = {
    **dict.fromkeys(("yes", "y", "t", "present", "presence", "p"), "1"),
    **dict.fromkeys(("no", "n", "f", "absent", "absence", "a"), "0"),
}


def spell_presence(column: Column) -> Column:
    if not isinstance(column, Text):
        return column
    return Text(column.codes, [_PRESENCE_WORDS.get(fold_case(x), x) for x in column.labels])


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
        problem = f"the {family.name} family takes {allowed}, not {y[row]:g}."
        advice = "Correct that row or choose another {family}."
        raise InvalidInput(problem, advice, at=Cell(name, row + 1))


def refuse_first(wrong: Flags, name: str | None, why: str) -> None:
    if wrong.any():
        raise InvalidInput(f"{why}. Correct that row.", at=Cell(str(name), int(wrong.argmax()) + 1))


def with_background(y: Floats) -> Floats:
    """Presence-only rows with 0 for a blank, if blanks mark the background, as in biomod2."""
    is_blank = np.isnan(y)
    return np.where(is_blank, 0, y) if is_blank.sum() > (y == 0).sum() and (y > 0).any() else y


def balanced(y: Floats, weight: Floats) -> Floats:
    """Weights with which the background adds up to the presences."""
    present = y > 0
    return np.where(present, weight, weight * weight[present].sum() / weight[~present].sum())
