"""Scores a file or a data frame with versions from a registry."""

import functools
import warnings
from typing import Unpack, overload

from ..client import Client, WeakModelWarning
from ..client.patterns import matching
from ..engine.data.table import Table
from ..engine.model.options import EXTRAS, PredictOptions
from ..engine.options import Names, listed
from ..gis.source import Data, Frame
from ..proto.references import is_pattern
from ..scoring.batch import ScoredModel
from ..scoring.job import score_data
from ..scoring.options import FormatFlags, ScoreOptions
from ..scoring.results import ScoreResult
from ..surveys.species.census import unmodelled
from .keywords import Score
from .session import Output, SameFrame, connected, take


@overload
def score(ref: Names, data: Data, output: Output, **options: Unpack[Score]) -> ScoreResult: ...
@overload
def score(
    ref: Names, data: SameFrame, output: None = None, **options: Unpack[Score]
) -> SameFrame: ...
@overload
def score(ref: Names, data: Data, output: None = None, **options: Unpack[Score]) -> Frame: ...
@connected
def score(
    ref: Names, data: Data, output: Output | None = None, **options: Unpack[Score]
) -> ScoreResult | Frame:
    """Adds the predictions of one version, or of several, to every row or cell of `data`.

    With `output`, writes that file and returns its record, with each model's totals. Without,
    returns a frame like `data`, or for a file an Arrow table, that holds the same record.
    """
    extras = tuple(name for name in EXTRAS if options.get(name))
    scoring, form = take(ScoreOptions, options, extras=extras), take(FormatFlags, options)
    served = [model for named in listed(ref) for model in _served(options["client"], named)]
    models = list({model.ref: model for model in served}.values())
    future, progress = options.get("future"), options["progress"]
    return score_data(models, data, output, future, scoring, form, progress)


def _served(client: Client, ref: str) -> list[ScoredModel]:
    """The models that `ref` names, each pinned to one version whatever an alias does meanwhile."""
    versions = matching(client, ref)
    others = unmodelled(ref, versions) if is_pattern(ref) else ()
    return [
        ScoredModel(
            version.name,
            version.version,
            version.checksum,
            version.summary,
            functools.partial(_predict_through, client, version.ref),
            functools.partial(client.model_bytes, version.ref),
            version.provenance,
            is_pattern(ref),
            others,
        )
        for version in versions
    ]


def _predict_through(
    client: Client, ref: str, table: Table, options: PredictOptions, first_row: int
) -> Table:
    with warnings.catch_warnings(action="ignore", category=WeakModelWarning):  # `score` says it
        return client.predict(ref, table, first_row=first_row, **vars(options)).columns
