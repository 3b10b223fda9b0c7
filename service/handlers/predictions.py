"""The RPCs that put a stored model to use."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

from ...engine.data.table import Table, concatenate, row_count, take
from ...engine.errors import InvalidInput
from ...engine.model.options import DRAWS, PLAIN, PredictOptions
from ...proto import elver_pb2 as pb
from ...proto import tables
from ...proto.values import plain
from ...registry.registry import Registry
from .. import datasets
from ..errors import too_large
from ..summaries import summary_of
from . import uploads
from .cache import Loaded, ModelCache
from .calls import NOBODY, Caller, first_of, rpc

# Rows times the model's inputs, in one message. `set` lets a small message ask for much work.
MAX_BATCH_CELLS = 16_000_000
_ROWS_BETWEEN_CHECKS = 1 << 16
_OPTIONS = {field.name for field in dataclasses.fields(PredictOptions)}

# Called with the RPC's name, the model's name, the output and the seconds that it took.
Observer = Callable[[str, str, Table, float], None]


class Predictor:
    """One version with one set of options, for a table that may come in several batches."""

    def __init__(self, loaded: Loaded, request: pb.PredictRequest) -> None:
        self.version = loaded.version
        self.packed = request.packed
        self.is_weak = loaded.model.summary.is_weak
        self._model = loaded.model
        self._options = _predict_options(request)
        self._row = request.first_row

    def predict(self, table: Table) -> Table:
        output = self._model.predict(table, self._options, self._row)
        self._row += row_count(output)
        return output

    def predict_message(self, table: Table, caller: Caller) -> Table:
        """For a caller who shares this process's memory and cores with others."""
        rows, inputs = row_count(table), len(self._model.inputs)
        if rows * inputs > MAX_BATCH_CELLS:
            raise too_large(
                f"{self.version.name} scores up to {MAX_BATCH_CELLS // inputs:,} rows a message. "
                "Send smaller batches through PredictStream."
            )
        if rows <= _ROWS_BETWEEN_CHECKS:
            return self.predict(table)
        parts = []
        for start in range(0, rows, _ROWS_BETWEEN_CHECKS):
            caller.check()
            parts.append(self.predict(take(table, slice(start, start + _ROWS_BETWEEN_CHECKS))))
        return concatenate(parts)


@dataclasses.dataclass
class Predictions:
    _registry: Registry
    _cache: ModelCache
    _max_upload: float
    _observe: Observer

    def predictor(self, request: pb.PredictRequest, caller: Caller = NOBODY) -> Predictor:
        return Predictor(self._cache.get(request.model, caller), request)

    @rpc("predict", "predict")
    def Predict(self, request: pb.PredictRequest, caller: Caller) -> pb.PredictResponse:
        return self._answer("Predict", self.predictor(request, caller), request, caller)

    @rpc("predict", "stream")
    def PredictStream(
        self, requests: Iterator[pb.PredictRequest], caller: Caller
    ) -> Iterator[pb.PredictResponse]:
        first = first_of(requests)
        predictor = self.predictor(first, caller)
        for request in itertools.chain([first], requests):
            if request is not first and _changes(request, first):
                raise InvalidInput(
                    "A stream keeps the model and options of its first message. "
                    "Open another stream to change them."
                )
            yield self._answer("PredictStream", predictor, request, caller)

    @rpc("predict", "analysis")
    def Evaluate(self, requests: Iterator[pb.EvaluateRequest], caller: Caller) -> pb.Report:
        from ...engine.assess.evaluation import evaluate
        from ...engine.assess.matching import Contender

        request, (table,) = uploads.receive(requests, caller, self._max_upload, "columns")
        loaded = self._cache.get(request.model, caller)
        # With `set`, the table that is scored can be far larger than the one that was sent.
        cells = row_count(table) * len(loaded.model.inputs)
        size = max(8 * cells, uploads.footprint(table))
        uploads.admit(size, caller, self._max_upload, uploads.working_bytes(table))
        options = _predict_options(request)
        fitted = Contender(loaded.model, datasets.load(self._registry, loaded.version.data_hash))
        caller.check()
        response = request.response or None
        return _report(loaded, evaluate(loaded.model, table, response, options, fitted))

    @rpc("train", "analysis")
    def Explain(self, request: pb.ExplainRequest, caller: Caller) -> pb.Report:
        from ...engine.explain import explain

        loaded = self._cache.get(request.model, caller)
        table = datasets.load(self._registry, loaded.version.data_hash)
        summary = summary_of(self._registry, loaded.version)
        model = dataclasses.replace(loaded.model, summary=summary)
        caller.check()
        return _report(loaded, explain(model, table, plain(request.request)))

    def _answer(
        self, name: str, predictor: Predictor, request: pb.PredictRequest, caller: Caller
    ) -> pb.PredictResponse:
        started = perf_counter()
        output = predictor.predict_message(uploads.decode(request.columns), caller)
        version = predictor.version
        response = pb.PredictResponse(
            name=version.name, version=version.version, weak=predictor.is_weak
        )
        tables.encode(output, response.columns, predictor.packed)
        if DRAWS not in request.extras:  # whose rows have been counted once already
            self._observe(name, version.name, output, perf_counter() - started)
        return response


def _changes(request: pb.PredictRequest, first: pb.PredictRequest) -> bool:
    """A later message may repeat the first one's fields, or leave them out."""
    return any(
        field.name not in ("columns", "first_row") and value != getattr(first, field.name)
        for field, value in request.ListFields()
    )


def _predict_options(request: pb.PredictRequest | pb.EvaluateRequest) -> PredictOptions:
    given = {key.name: plain(value) for key, value in request.ListFields() if key.name in _OPTIONS}
    return PredictOptions(**given) if given else PLAIN


def _report(loaded: Loaded, result: dict[str, Any]) -> pb.Report:
    report = pb.Report(name=loaded.version.name, version=loaded.version.version)
    report.result.update(result)
    return report
