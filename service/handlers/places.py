"""Predict at a place, or for several models: a plan for each kind of request, kept in the cache."""

import functools
import threading
import time
from collections.abc import Hashable, Iterable, Sequence

from ...engine.arrays import Json
from ...engine.data.table import Table
from ...engine.errors import InvalidInput
from ...engine.model.options import DRAWS, PredictOptions
from ...engine.model.together import Together
from ...proto import elver_pb2 as pb
from ...proto.references import TABLE, is_pattern
from ...proto.values import plain
from ...registry.registry import Registry
from ...registry.versions import Version
from ...registry.waiting import holding
from ...scoring.models import ScoredModel, scored_models
from ...scoring.options import ScoreOptions
from ...scoring.places import PlaceScorer
from ...scoring.rows import Columns
from ..references import as_result, checksums_of, models_named
from .cache import ModelCache, Part
from .calls import Caller
from .networks import LoadedTable, Networks

_OF_THE_ROWS = ("columns", "first_row", "packed")
_PLAN_BYTES_A_MODEL = 64 << 10  # its parsed summary, as measured


class Plan:
    """Some versions, bound to the columns of a request and of any network, under a scenario."""

    has_answered = False

    def __init__(
        self,
        cache: ModelCache,
        named: dict[str, list[Version]],
        network: LoadedTable | None,
        asked: Json,
        given: Sequence[str],
    ) -> None:
        self.used, self.meant, self.network = time.monotonic(), checksums_of(named), network
        loaded = {x.ref: cache.load(x) for versions in named.values() for x in versions}
        self.versions = [each.version for each in loaded.values()]
        self._models = models = {ref: each.model for ref, each in loaded.items()}
        self.is_weak = any(model.summary.is_weak for model in models.values())
        self.inputs = sum(len(model.inputs) for model in models.values())
        self.network_ref = network.version.ref.removeprefix(TABLE) if network else ""
        self.reply = pb.PredictResponse(weak=self.is_weak, models=models, network=self.network_ref)
        if len(models) == 1 and not any(map(is_pattern, named)):
            self.reply.name, self.reply.version = self.versions[0].name, self.versions[0].version
        teams: dict[int, Together] = {}

        def predict(ref: str, table: Table, options: PredictOptions, first_row: int) -> Table:
            return models[ref].predict(table, options, first_row)

        def predict_each(
            team: Sequence[ScoredModel], table: Table, options: PredictOptions, first_row: int
        ) -> list[Columns]:
            if (together := teams.get(id(team))) is None:
                together = teams[id(team)] = Together([models[model.ref] for model in team])
            return together.predict(table, options, first_row)

        results = {ref: [*map(as_result, versions)] for ref, versions in named.items()}
        self.scorer = PlaceScorer(
            scored_models(results, predict, str.encode),
            _options(asked),
            given,
            predict_each,
            network.table if network else None,
            asked.get("within"),
        )
        self._own = _Size(len(models) * _PLAN_BYTES_A_MODEL + self.scorer.nbytes)

    @property
    def parts(self) -> Iterable[Part]:
        return [self._own, *self._models.values(), *(self.network.parts if self.network else ())]


class _Size:
    def __init__(self, nbytes: int) -> None:
        self.nbytes = nbytes


class Plans:
    def __init__(self, registry: Registry, cache: ModelCache) -> None:
        self._registry, self._cache = registry, cache
        self.networks = Networks(registry, cache)
        self._planning = threading.Lock()  # a crowd of misses derives a scenario once

    def get(self, request: pb.PredictRequest, given: Sequence[str], caller: Caller) -> Plan:
        asked = {
            x.name: plain(value) for x, value in request.ListFields() if x.name not in _OF_THE_ROWS
        }
        return self.for_asked(asked, given, caller)

    def for_asked(self, asked: Json, given: Sequence[str], caller: Caller) -> Plan:
        """`asked` has a request's fields, or for `model` the versions that references `meant`."""
        plan: Plan | None = self._cache.hit(key := (repr(asked), *given))
        if plan is None:
            look_up = functools.partial(self._look_up, key, asked, given)
            if "network" in asked:  # first, as a refusal of the plan may describe the table
                _require_access(self.networks.get(asked["network"], caller), caller)
            plan = self._cache.fill(key, look_up, caller)
        _require_access(plan.network, caller)
        return plan

    def _look_up(self, key: Hashable, asked: Json, given: Sequence[str], old: Plan | None) -> Plan:
        if "meant" in asked:
            get = self._registry.versions.get
            named = {ref: [*map(get, versions)] for ref, versions in asked["meant"].items()}
        else:
            named, _ = models_named(self._registry, asked.get("model", ""))
        network = self.networks.load(asked["network"]) if "network" in asked else None
        with holding(self._planning):
            old = old or self._cache.hit(key)
            if old and old.meant == checksums_of(named) and old.network is network:
                return old
            return Plan(self._cache, named, network, asked, given)


def _require_access(network: LoadedTable | None, caller: Caller) -> None:
    """Any token may ask about a river. Another table may be survey sites."""
    if network and network.scope != "read":
        caller.require(network.scope)


def _options(asked: Json) -> ScoreOptions:
    if DRAWS in asked.get("extras", ()):
        raise InvalidInput("Draws are for one model, and columns that the caller sends.")
    shifts, percents = asked.get("shift", {}), asked.get("shift_percent", {})
    if both := shifts.keys() & percents.keys():
        raise InvalidInput(f"{min(both)!r:.80} is shifted twice.", "Keep one {shift}.")
    given = {key: x for key, x in asked.items() if key in ScoreOptions.__dataclass_fields__}
    return ScoreOptions(**given | {"shift": shifts | {k: f"{x!r}%" for k, x in percents.items()}})
