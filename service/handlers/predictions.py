"""The RPCs that put a stored model to use."""

import copy
import dataclasses
import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

from ...engine.data.table import Column, Table, Text, concatenate, row_count, take
from ...engine.errors import InvalidInput
from ...engine.model.options import PLAIN, PredictOptions
from ...proto import elver_pb2 as pb
from ...proto import tables
from ...proto.references import is_pattern
from ...proto.values import plain
from ...registry.registry import Registry
from ...registry.versions import Version
from .. import datasets
from ..errors import too_large
from ..summaries import summary_of
from . import uploads
from .cache import Loaded, ModelCache
from .calls import NOBODY, Caller, first_of, rpc

if TYPE_CHECKING:
    from .places import Plans

# Rows times the model's inputs, in one message. `set` lets a small message ask for much work.
MAX_BATCH_CELLS = 16_000_000
_MOST_CELLS_ON_A_SHARED_THREAD = 4_000  # about a millisecond's work
_ROWS_FOR_A_START = 8  # what a model takes for no rows at all
_ROWS_BETWEEN_CHECKS = 1 << 16
_NO_ROWS = Text.of([])
_OPTIONS = {field.name for field in dataclasses.fields(PredictOptions)}

_FOR_A_PLAN = {"network", "within", "shift_percent", "where", "remove_barrier"}


class Predicting(ABC):
    """Some versions with one set of options, for a table that may come in several batches."""

    versions: Sequence[Version]
    is_weak: bool
    inputs: int  # of all the models together
    network = located_by = ""

    def __init__(self, first_row: int) -> None:
        self._row = first_row
        self.outside: list[Sequence[Column]] = []  # for each batch of a message, each model's

    def predict(self, table: Table) -> Table:
        self.begin(table)
        self.outside = []
        return self._add(table)

    def _add(self, table: Table) -> Table:
        output, outside = self._predict(table)
        self._row += row_count(table)
        self.outside.append(outside)
        return output

    def predict_message(self, table: Table, caller: Caller) -> Table:
        """For a caller who shares this process's memory and cores with others."""
        self.begin(table)
        rows, self.outside = row_count(table), []
        if (rows + _ROWS_FOR_A_START) * self.inputs > _MOST_CELLS_ON_A_SHARED_THREAD:
            caller.before_slow_work()
        if rows * self.inputs > MAX_BATCH_CELLS:
            raise too_large(
                f"This model scores up to {MAX_BATCH_CELLS // self.inputs:,} rows a message. "
                "Send smaller batches through PredictStream."
            )
        if rows <= _ROWS_BETWEEN_CHECKS:
            return self._add(table)
        parts = []
        for start in range(0, rows, _ROWS_BETWEEN_CHECKS):
            caller.check()
            parts.append(self._add(take(table, slice(start, start + _ROWS_BETWEEN_CHECKS))))
        return concatenate(parts)

    def begin(self, table: Table) -> None:  # noqa: B027
        """Get ready for a table with these columns."""

    @abstractmethod
    def reply(self) -> pb.PredictResponse:
        """The reply, but for its columns."""

    @abstractmethod
    def _predict(self, table: Table) -> tuple[Table, Sequence[Column]]: ...


class Predictor(Predicting):
    """One version, on the caller's own columns."""

    def __init__(self, loaded: Loaded, options: PredictOptions, first_row: int = 0) -> None:
        super().__init__(first_row)
        self._model, self._options = loaded.model, options
        self.versions, self.is_weak = [loaded.version], loaded.model.summary.is_weak
        self.inputs = len(loaded.model.inputs)

    def reply(self) -> pb.PredictResponse:
        (version,) = self.versions
        return pb.PredictResponse(name=version.name, version=version.version, weak=self.is_weak)

    def _predict(self, table: Table) -> tuple[Table, Sequence[Column]]:
        output = self._model.predict(table, self._options, self._row)
        return output, [output.get("outside", _NO_ROWS)]


class _PlacePredictor(Predicting):
    """At places, or for several models. Its plan waits for the first table's columns."""

    def __init__(self, plans: "Plans", request: pb.PredictRequest, caller: Caller) -> None:
        super().__init__(request.first_row)
        self._find = functools.partial(plans.get, request, caller=caller)
        self._caller = caller
        self._given: list[str] | None = None

    def begin(self, table: Table) -> None:
        if self._given is None:
            self._plan = plan = self._find(given := list(table))
            self.versions, self.is_weak, self.inputs = plan.versions, plan.is_weak, plan.inputs
            self.network, self.located_by = plan.network_ref, plan.scorer.located_by
            self._given = given
        elif table.keys() != set(self._given):
            raise InvalidInput("Every message of a stream needs the columns of the first.")

    def reply(self) -> pb.PredictResponse:
        return copy.copy(self._plan.reply)

    def _predict(self, table: Table) -> tuple[Table, Sequence[Column]]:
        if not self._plan.has_answered:  # its first answer builds tables, and may compile
            self._caller.before_slow_work()
        answer = self._plan.scorer.predict(table, self._row)
        self._plan.has_answered = True
        return answer


# Hears of each message that was answered: by which RPC and predictor, its rows, and its caller.
Observer = Callable[[str, Predicting, int, Caller], None]


@dataclasses.dataclass
class Predictions:
    _registry: Registry
    _cache: ModelCache
    _max_upload: float
    _observe: Observer

    def plans(self) -> "Plans":
        if "_plans" not in vars(self):
            from .places import Plans  # loads the code for rivers

            vars(self).setdefault("_plans", Plans(self._registry, self._cache))
        return cast("Plans", vars(self)["_plans"])

    def predictor(self, request: pb.PredictRequest, caller: Caller = NOBODY) -> Predicting:
        model, given = request.model, _given(request)
        if "extras" in given:
            caller.before_slow_work()
        if "," in model or is_pattern(model) or not _FOR_A_PLAN.isdisjoint(given):
            if "_plans" not in vars(self):
                caller.before_slow_work()
            return _PlacePredictor(self.plans(), request, caller)
        return Predictor(self._cache.get(model, caller), _predict_options(given), request.first_row)

    @rpc("predict", "predict")
    def Predict(self, request: pb.PredictRequest, caller: Caller) -> pb.PredictResponse:
        return self._answer("Predict", self.predictor(request, caller), request, request, caller)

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
            yield self._answer("PredictStream", predictor, first, request, caller)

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
        options = _predict_options(_given(request))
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
        self,
        name: str,
        predictor: Predicting,
        first: pb.PredictRequest,
        request: pb.PredictRequest,
        caller: Caller,
    ) -> pb.PredictResponse:
        table = uploads.decode(request.columns)
        output = predictor.predict_message(table, caller)
        response = predictor.reply()
        tables.encode(output, response.columns, first.packed)
        self._observe(name, predictor, row_count(table), caller)
        return response


def _changes(request: pb.PredictRequest, first: pb.PredictRequest) -> bool:
    """A later message may repeat the first one's fields, or leave them out."""
    return any(
        field.name not in ("columns", "first_row") and value != getattr(first, field.name)
        for field, value in request.ListFields()
    )


def _given(request: pb.PredictRequest | pb.EvaluateRequest) -> dict[str, Any]:
    return {field.name: value for field, value in request.ListFields()}


def _predict_options(given: dict[str, Any]) -> PredictOptions:
    if _OPTIONS.isdisjoint(given):
        return PLAIN
    return PredictOptions(**{name: plain(x) for name, x in given.items() if name in _OPTIONS})


def _report(loaded: Loaded, result: dict[str, Any]) -> pb.Report:
    report = pb.Report(name=loaded.version.name, version=loaded.version.version)
    report.result.update(result)
    return report
