"""One batch of rows through one or more models: the columns to add, and a tally of them."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ...client import Client, to_columns
from ...engine.arrays import Floats, Json
from ...engine.data.columns import as_numbers, bind, found_columns, quoted, require_column
from ...engine.data.table import Column, Table
from ...engine.errors import InvalidInput
from ...engine.model.options import PredictOptions
from ...engine.model.summary import Summary
from ...gis.cells import refuse_doubts, typed
from ...gis.renaming import renamed
from ..lengths import in_kilometres, require_unit
from ..rivers.record import Recipe, stored_recipes
from .tally import Tally

_WHOLE = ("missing", "presence", "change")


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(PredictOptions):
    rename: Mapping[str, str] = field(default_factory=dict)
    length: str | None = None
    length_unit: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_unit(self.length_unit)


@dataclass(frozen=True)
class ScoredModel:
    name: str
    version: int
    checksum: str
    summary: Summary
    predict: Callable[[Table, PredictOptions, int], Table]  # as `Model.predict`
    recipes: Sequence[Recipe] = ()  # of the network that it was trained on

    @classmethod
    def served(cls, client: Client, ref: str) -> Self:
        """Pinned to one version, whatever an alias does while a file is scored."""
        version = client.get(ref)
        predict = functools.partial(_predict_through, client, version.ref)
        recipes = stored_recipes(version.provenance)
        return cls(
            version.name, version.version, version.checksum, version.summary, predict, recipes
        )

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"

    def inputs_besides(self, names: Iterable[str]) -> list[str]:
        given = found_columns(names, self.summary.inputs)
        return [name for name in self.summary.inputs if name not in given]


def _predict_through(
    client: Client, ref: str, table: Table, options: PredictOptions, first_row: int
) -> Table:
    return client.predict(ref, table, first_row=first_row, **vars(options)).columns


def run_record(models: Sequence[ScoredModel], options: ScoreOptions) -> Json:
    """What a reader needs in order to make the output again."""
    return {
        "elver": metadata.version("elver"),
        "models": [{"name": m.name, "version": m.version, "checksum": m.checksum} for m in models],
        **{k: v for k, v in dataclasses.asdict(options).items() if v not in (None, {}, ())},
    }


def _check_scenario(models: Sequence[ScoredModel], options: ScoreOptions) -> None:
    inputs = dict.fromkeys(name for model in models for name in model.summary.inputs)
    for setting, names in (("set", options.set), ("shift", options.shift)):
        for name in names:
            if not any(found_columns([name], model.summary.inputs) for model in models):
                raise InvalidInput(
                    f"The inputs are {quoted(inputs)}, and not {name!r}.", f"Correct {{{setting}}}."
                )


class BatchScorer:
    def __init__(self, models: Sequence[ScoredModel], options: ScoreOptions, schema: pa.Schema):
        """Refuses, before any row is read, a table that lacks what a model needs."""
        self._models, self._options = models, options
        file_names = renamed(schema.names, options.rename)
        available = list(file_names)
        _check_scenario(models, options)
        self._length = options.length and require_column(options.length, available, "length")
        # The baseline is the network as it stands, with only what it lacks supplied by `set`.
        self._supplied = {k: v for k, v in options.set.items() if not found_columns([k], available)}
        self._compares = bool(self._length and (options.shift or self._supplied != options.set))
        given = self._supplied if self._compares else options.set
        self._bound = [bind(model.inputs_besides(given), available) for model in models]
        read = [name for names in self._bound for name in names]
        read += [self._length] if self._length else []
        if not all(self._bound):
            raise InvalidInput(
                advice="{set} gives every input, so no row would differ. Leave one out."
            )
        # The file's name for each column that is read, by its name after renaming.
        self.columns = {name: file_names[name] for name in read}
        refuse_doubts(pa.schema(map(schema.field, self.columns.values())))
        self.tallies = [Tally() for _ in models]
        self._rows = 0

    def score(self, batch: pa.RecordBatch) -> dict[str, Column]:
        """The columns to add. With several models, each name begins with its model's."""
        read = typed(batch.select(list(self.columns.values())))
        table = to_columns(read.rename_columns(list(self.columns)))
        km = self._kilometres(table[self._length]) if self._length else None
        names = Counter(model.name for model in self._models)
        added: dict[str, Column] = {}
        for model, bound, tally in zip(self._models, self._bound, self.tallies, strict=True):
            columns = self._predict(model, {name: table[name] for name in bound})
            tally.add(columns, km)
            label = model.name if names[model.name] == 1 else f"{model.name}_{model.version}"
            prefix = f"{label}_" if len(self._models) > 1 else ""
            added |= {prefix + name: column for name, column in columns.items()}
        self._rows += batch.num_rows
        return added

    def _predict(self, model: ScoredModel, table: Table) -> dict[str, Column]:
        options = self._options
        classify = options.threshold is not None or (self._length and model.summary.thresholds)
        presence = ("presence",) if classify or "presence" in options.extras else ()

        def predict(values: Mapping[str, Any], shift: Mapping[str, Any], *extras: str) -> Table:
            own = PredictOptions(
                scale=options.scale,
                threshold=options.threshold,
                extras=tuple(dict.fromkeys((*presence, *extras))),
                set={k: v for k, v in values.items() if found_columns([k], model.summary.inputs)},
                shift={k: v for k, v in shift.items() if found_columns([k], model.summary.inputs)},
            )
            return model.predict(table, own, self._rows)

        columns = dict(predict(options.set, options.shift, *options.extras))
        if self._compares:
            baseline = predict(self._supplied, {})
            columns["baseline"] = baseline["prediction"]
            if presence:
                then, now = (np.asarray(scored["presence"]) for scored in (columns, baseline))
                columns["change"] = then - now
        return {
            name: np.asarray(column, np.int32) if name in _WHOLE else column
            for name, column in columns.items()
        }

    def _kilometres(self, column: Column) -> Floats:
        lengths = as_numbers(column, str(self._length))
        unit = self._options.length_unit
        return in_kilometres(lengths, str(self._length), unit, check=not self._rows)
