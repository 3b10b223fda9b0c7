"""Several models on the same rows. Those that read a table alike share one reading of it."""

from collections.abc import Sequence

from ..data.screening import name_outside
from ..data.table import Column, Table, row_count
from .model import Model
from .options import DRAWS, SCALES, PredictOptions
from .stacking import positions_by, stacked

_MOST_ROWS = 16  # for more, each model is quicker by itself


class _Readers:
    """Models that get one matrix from a table. Their training ranges may differ."""

    def __init__(self, models: Sequence[Model]) -> None:
        self._models, scorers = models, [model.scorer for model in models]
        self._scorings = {scale: stacked(scorers, scale) for scale in SCALES}
        self._by_range = positions_by(model.schema.screen.ranges.tobytes() for model in models)

    def predict(
        self, table: Table, options: PredictOptions, first_row: int
    ) -> list[dict[str, Column]]:
        models, encoding = self._models, self._models[0].encode(table, options, first_row)
        encoded, answers = encoding.rows(), {}
        predictions = list(self._scorings[options.scale](encoded.matrix, encoded.offset))
        for positions in self._by_range:
            schema = models[positions[0]].schema
            if positions[0]:
                encoded = encoding._replace(screen=schema.screen).rows()
            outside = name_outside(encoded.outside, encoded.any_outside, schema.names)
            for at in positions:
                arrays = models[at].answer(encoded, options, predictions[at])
                answers[at] = models[at].with_texts(arrays, outside)
        return [answers[at] for at in range(len(models))]


class Together:
    """Made once for a list of models. It copies none of their trees."""

    def __init__(self, models: Sequence[Model]) -> None:
        self._models = models
        groups = positions_by((model.schema.reading, model.scorer.family) for model in models)
        self._readers = [(group, _Readers([models[at] for at in group])) for group in groups]

    def predict(
        self, table: Table, options: PredictOptions, first_row: int
    ) -> list[dict[str, Column]]:
        """What each model's `predict` gives. The answers may share arrays."""
        if len(self._models) == 1 or row_count(table) > _MOST_ROWS or DRAWS in options.extras:
            return [model.predict(table, options, first_row) for model in self._models]
        answers: dict[int, dict[str, Column]] = {}
        for group, readers in self._readers:
            answers.update(zip(group, readers.predict(table, options, first_row), strict=True))
        return [answers[at] for at in range(len(self._models))]
