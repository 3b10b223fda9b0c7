"""Several models on the same rows. Those that read a table alike share one reading of it."""

from collections.abc import Sequence

from ..data.table import Column, Table
from .model import Model
from .options import PredictOptions


class Together:
    def __init__(self, models: Sequence[Model]) -> None:
        self._models = models

    def predict(
        self, table: Table, options: PredictOptions, first_row: int
    ) -> list[dict[str, Column]]:
        """What each model's `predict` gives."""
        return [model.predict(table, options, first_row) for model in self._models]
