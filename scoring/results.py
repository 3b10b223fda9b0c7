"""What `score` gives back."""

from collections.abc import Sequence
from dataclasses import replace

from ..engine.arrays import Json
from ..gis.records import FileRecord
from ..gis.records.scores import ModelRecord, Totals
from ..gis.source import Target
from .totals import Tally


class ModelTotals(Totals, ModelRecord):
    """A version, and the totals of what it predicted."""

    @property
    def totals(self) -> Json:
        return Totals.of(self)


class ScoreResult(FileRecord):
    """The scored file's record, with each model's totals."""

    models: list[ModelTotals]
    notices: list[str]
    totals_file: str | None = None


def with_totals(target: Target, tallies: Sequence[Tally]) -> ScoreResult:
    """The target's record, with its notices and each model's totals."""
    pairs = zip(target.record.models, tallies, strict=True)
    models = [ModelTotals(**vars(model) | vars(tally.claims())) for model, tally in pairs]
    added: Json = {"models": models, "notices": target.notices}
    return ScoreResult(**vars(target.record) | added)


def as_returned(result: ScoreResult, output: str) -> ScoreResult:
    """Name the output, and leave out what only reading it again needs."""
    return replace(result, output=output, links=None, barriers=None, bounded={})
