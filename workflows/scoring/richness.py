"""The number of species to expect, which is the sum of their probabilities."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...engine.data.columns import fold_case
from ...engine.data.table import Column
from ...engine.model.options import PredictOptions

if TYPE_CHECKING:
    from .batch import ScoredModel

_SUMS = {
    "prediction": "richness",
    "baseline": "richness_baseline",
    "difference": "richness_difference",
}


def why_no_richness(models: Sequence["ScoredModel"], options: PredictOptions) -> str | None:
    for model in (own for own in models if not own.gives_probability(options)):
        what = "relative suitability" if model.summary.settings.balance else "no probability"
        return f"There is no richness, as {model.ref} gives {what}."
    first_of: dict[str, str] = {}
    for model in models:
        if (
            first := first_of.setdefault(fold_case(model.summary.response), model.ref)
        ) != model.ref:
            return f"There is no richness, as {first} and {model.ref} have the same response."
    return None


def richness_columns(scores: Sequence[Mapping[str, Column]]) -> dict[str, Column]:
    """From each model's columns for the same rows."""
    return {
        total: sum((np.asarray(own[name]) for own in scores[1:]), np.asarray(scores[0][name]))
        for name, total in _SUMS.items()
        if name in scores[0]
    }
