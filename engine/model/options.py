"""What can be asked of a prediction, and what its `outside` column says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real

from ..arrays import Array
from ..data.columns import as_text, quoted
from ..data.table import Column
from ..errors import InvalidInput

SCALES = ("response", "link")
EXTRAS = ("presence", "mess", "contributions")


@dataclass(frozen=True)
class PredictOptions:
    """The client's keywords, a request's fields and the record of a scored file follow these."""

    scale: str = "response"
    set: Mapping[str, str | float] = field(default_factory=dict)  # one value for every row
    shift: Mapping[str, float] = field(default_factory=dict)  # added, in the column's own unit
    extras: Sequence[str] = ()
    threshold: str | float | None = None  # for `presence`: a number, or a stored rule's name

    def __post_init__(self) -> None:
        if self.scale not in SCALES:
            raise InvalidInput(f"The scale must be response or link, not {self.scale!r:.80}.")
        if unknown := [extra for extra in self.extras if extra not in EXTRAS]:
            raise InvalidInput(f"The extras are {quoted(EXTRAS)}, not {quoted(unknown)}.")
        for column, value in self.set.items():
            if not isinstance(value, str | Real):
                raise InvalidInput(f"{column!r:.80} needs one number or string.", "Correct {set}.")
        if not isinstance(self.threshold, str | Real | None):
            raise InvalidInput(advice="{threshold} must be a number or the name of a rule.")


PLAIN = PredictOptions()


def outside_counts(outside: Column) -> Array:
    """How many predictors each row's `outside` names."""
    text = as_text(outside)
    return text.by_row((label.count(";") + bool(label) for label in text.labels), 0)
