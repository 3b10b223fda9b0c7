"""The number of species to expect: the sum of their probabilities, or else their prevalences."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..engine.data.columns import fold_case
from ..engine.data.table import Column
from ..engine.model.options import PredictOptions
from ..gis.records.scores import Unmodelled

if TYPE_CHECKING:
    from .models import ScoredModel

_SUMS = {
    "prediction": "richness",
    "baseline": "richness_baseline",
    "difference": "richness_difference",
}


def why_no_richness(models: Sequence["ScoredModel"], options: PredictOptions) -> str | None:
    for model in (each for each in models if not each.gives_probability(options)):
        what = "relative suitability" if model.summary.settings.balance else "no probability"
        return f"There is no richness, as {model.ref} gives {what}."
    first_of: dict[str, str] = {}
    for model in models:
        first = first_of.setdefault(fold_case(model.summary.response), model.ref)
        if first != model.ref:
            return f"There is no richness, as {first} and {model.ref} have the same response."
    return None


def without_models(models: Sequence["ScoredModel"]) -> list[Unmodelled]:
    """The species of their communities that none of `models` predicts."""
    missing = {species.name: species for model in models for species in model.unmodelled}
    names = {model.name for model in models}
    return [species for name, species in missing.items() if name not in names]


def richness_columns(scores: Sequence[Mapping[str, Column]], constant: float) -> dict[str, Column]:
    """Sum each model's columns for the same rows, and the other species' total prevalence."""
    return {
        total: sum((np.asarray(columns[name]) for columns in scores), np.array(start))
        for name, total in _SUMS.items()
        for start in [0.0 if name == "difference" else constant]
        if name in scores[0]
    }
