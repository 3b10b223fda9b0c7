"""What can be asked of a prediction, and what its `outside` column says."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

from ..errors import InvalidInput
from ..options import PREDICTION, SCENARIO

if TYPE_CHECKING:
    from ..arrays import Array
    from ..data.table import Column

SCALES = ("response", "link")
EXTRAS = ("presence", "mess", "contributions")
DRAWS = "draws"  # an extra that comes in place of every other column, and that bounds totals


def base_name(predictors: Collection[str]) -> str:
    """The name of the base contribution, to which the predictors' are added."""
    name = "base"
    while name in predictors:
        name += "_"
    return name


@dataclass(frozen=True)
class PredictOptions:
    """The options of a prediction, which a request and a scored file's record also hold."""

    scale: str = PREDICTION.option("|".join(SCALES), "The scale.", "response")
    set: Mapping[str, str | float] = SCENARIO.option(
        "COL=VALUE", "Give a column one value in every row.", {}
    )
    shift: Mapping[str, float] = SCENARIO.option("COL=DELTA", "Add this to a column.", {})
    extras: Sequence[str] = ()
    threshold: str | float | None = PREDICTION.option(
        "RULE|X", "Where presence begins: a stored rule, or a number. Default: max_tss."
    )

    def __post_init__(self) -> None:
        if self.scale not in SCALES:
            raise InvalidInput(f"The scale must be response or link, not {self.scale!r:.80}.")
        if unknown := [extra for extra in self.extras if extra not in (*EXTRAS, DRAWS)]:
            from ..data.columns import quoted

            raise InvalidInput(f"The extras are {quoted(EXTRAS)}, not {quoted(unknown)}.")
        for column, value in self.set.items():
            if not isinstance(value, str | Real):
                raise InvalidInput(f"{column!r:.80} needs one number or string.", "Correct {set}.")
        if not isinstance(self.threshold, str | Real | None):
            raise InvalidInput(advice="{threshold} must be a number or the name of a rule.")


PLAIN = PredictOptions()


def outside_counts(outside: Column) -> Array:
    """How many predictors each row's `outside` names."""
    from ..data.columns import as_text

    text = as_text(outside)
    return text.by_row((label.count(";") + bool(label) for label in text.labels), 0)
