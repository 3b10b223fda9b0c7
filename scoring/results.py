"""What `score` gives back."""

from ..gis.records import FileRecord
from ..gis.records.scores import ModelRecord, Totals


class ModelTotals(Totals, ModelRecord):
    """A version, and the totals of what it predicted."""


class ScoreResult(FileRecord):
    """The scored file's record, with each model's totals."""

    models: list[ModelTotals]
    notices: list[str]
    totals_file: str | None = None
