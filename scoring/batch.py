"""One batch of rows through one or more models: the columns to add, and a tally of them."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ..engine.arrays import Array, Flags, Floats
from ..engine.data.columns import as_numbers, bind, find_column, found_columns, require_column
from ..engine.data.table import Column, Table, concatenate, take
from ..engine.errors import InvalidInput
from ..engine.model.options import DRAWS, PredictOptions, base_name
from ..engine.model.summary import Summary
from ..gis.cells import refuse_doubts, typed
from ..gis.coded import as_known
from ..gis.lengths import in_kilometres
from ..gis.records import FileRecord, release
from ..gis.records.network import NetworkRecord
from ..gis.records.scores import About, ModelRecord, Unmodelled, column_prefixes
from ..gis.renaming import renamed
from ..gis.source import Target
from ..networks.record import renamed_record
from ..proto.columns import to_columns
from ..proto.provenance import LayoutRecord, Provenance
from .options import ScoreOptions
from .repeats import rows_within
from .richness import richness_columns, why_no_richness, without_models
from .scenarios.changes import Changes
from .scenarios.planning import Planner, settable
from .scenarios.scenario import require_chosen
from .totals import Tally, with_bounds

_WHOLE = ("missing", "presence", "change")


@dataclass(frozen=True)
class ScoredModel:
    name: str
    version: int
    checksum: str
    summary: Summary
    predict: Callable[[Table, PredictOptions, int], Table]  # as `Model.predict`
    fetch: Callable[[], bytes]  # gives the stored model, for the workers of a cluster
    provenance: Provenance = field(default_factory=Provenance)
    starred: bool = False  # whether a reference such as fish-* named it
    unmodelled: Sequence[Unmodelled] = ()  # the species that the same reference has no model of

    @property
    def record(self) -> ModelRecord:
        """What a scored file records of the model."""
        species, layout = self.provenance.species, self.provenance.layout or LayoutRecord()
        layout = dataclasses.replace(layout, species_group=None, visits=None, background=None)
        return ModelRecord(
            name=self.name,
            version=self.version,
            checksum=self.checksum,
            about=About.of_model(self.summary),
            species=species,
            layout=layout if species else None,
        )

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"

    def gives_probability(self, options: PredictOptions) -> bool:
        summary = self.summary
        is_relative = summary.settings.balance or summary.settings.combine == "vote"
        return summary.is_binary and not is_relative and options.scale == "response"

    def inputs_besides(self, names: Iterable[str]) -> list[str]:
        given = found_columns(names, self.summary.inputs)
        return [name for name in self.summary.inputs if name not in given]


def _add_visit_to_base(columns: dict[str, Column], summary: Summary) -> None:
    """Move the visit columns' contributions into the base, so that the rest explain the place."""
    base = f"contribution_{base_name(summary.predictors)}"
    for name in summary.visit_columns:
        columns[base] = np.asarray(columns[base]) + np.asarray(columns.pop(f"contribution_{name}"))


def is_community(models: Sequence[ScoredModel]) -> bool:
    return any(model.starred for model in models)


def gives_richness(models: Sequence[ScoredModel], options: PredictOptions) -> bool:
    return is_community(models) and not why_no_richness(models, options)


def run_record(models: Sequence[ScoredModel], options: ScoreOptions) -> FileRecord:
    """Record the models and the options, so that a reader can make the output again."""
    has_richness = gives_richness(models, options)
    given = {k: v for k, v in dataclasses.asdict(options).items() if v not in (None, {}, ())}
    return dataclasses.replace(
        FileRecord.of(FileRecord() | given),
        elver=release(),
        models=[model.record for model in models],
        community=is_community(models) or None,
        richness=has_richness or None,
        unmodelled=without_models(models) if has_richness else None,
        probabilities=[model.ref for model in models if model.gives_probability(options)],
    )


def segment_ids(models: Sequence[ScoredModel], options: ScoreOptions) -> list[str]:
    """The file's possible names for the id that the models were trained with."""
    ids = [id for model in models if (id := model.summary.settings.id)]
    return [*(old for old, new in options.rename.items() if find_column(new, ids)), *ids]


def planner_for(
    models: Sequence[ScoredModel],
    options: ScoreOptions,
    schema: pa.Schema,
    network: NetworkRecord | None = None,
    whole: bool = True,
) -> Planner:
    file_names = renamed(schema.names, options.rename)
    network = network and renamed_record(network, {old: new for new, old in file_names.items()})
    return Planner(models, list(file_names), network, whole)


class BatchScorer:
    def __init__(
        self,
        models: Sequence[ScoredModel],
        options: ScoreOptions,
        schema: pa.Schema,
        changes: Changes,
        repeats: Array | None = None,
    ) -> None:
        """Bind each model to the table's columns, and raise if one is lacking.

        `repeats` are the rows that totals leave out. Unless it is None, a column marks them.
        """
        self._repeats = repeats
        self._constant = sum(species.prevalence for species in without_models(models))
        self._models, self._options, self._changes = models, options, changes
        self._scenario = changes.scenario
        file_names = renamed(schema.names, options.rename)
        available = list(file_names)
        self._length = options.length and require_column(options.length, available, "length")
        self._by = options.by and require_column(options.by, available, "by")
        supplied = self._scenario.supplied
        self._bound = []
        for model in models:
            of_rows = [x for x in model.summary.held if x not in self._scenario.held[model.ref]]
            self._bound.append(bind([*model.inputs_besides(supplied), *of_rows], available))
        if not all(self._bound):
            raise InvalidInput(
                advice="{set} gives every input, so no row would differ. Leave one out."
            )
        inputs = [name for names in self._bound for name in names]
        read = [*inputs, *self._scenario.where, *filter(None, [self._length, self._by])]
        # The file's name for each column that is read, by its name after renaming.
        self.columns = {name: file_names[name] for name in read}
        self.inputs = {file_names[name] for name in inputs}
        self._fields = {name: schema.field(column) for name, column in self.columns.items()}
        refuse_doubts(schema, self.columns.values())
        self.tallies = [Tally(model.gives_probability(options)) for model in models]
        self._prefixes = column_prefixes([model.record for model in models], is_community(models))
        self.rows_chosen = self._rows = 0

    def score(self, batch: pa.RecordBatch) -> dict[str, Column]:
        """Score a batch, add it to the tallies, and give the columns to append."""
        read = typed(batch.select(list(self.columns.values())))
        table = to_columns(read.rename_columns(list(self.columns)))
        km = self._kilometres(table[self._length]) if self._length else None
        chosen = self._scenario.chosen(table, batch.num_rows)
        rows = slice(self._rows, self._rows + batch.num_rows)
        changed = self._changes.applied(table, rows, chosen)
        added: dict[str, Column] = {}
        scores, repeated = [], None
        if self._repeats is not None:
            repeated = np.zeros(batch.num_rows, np.int32)
            repeated[rows_within(self._repeats, rows.start, rows.stop)] = 1
        each = zip(self._models, self._bound, self.tallies, self._prefixes, strict=True)
        for model, bound, tally, prefix in each:
            today, then = (self._as_known(period, bound, model) for period in (table, changed))
            columns = self._predict(model, today, then, chosen)
            drawn = functools.partial(self._drawn, model, today, then, chosen)
            by = table[self._by] if self._by else None
            tally.add(columns, km, by, repeated, drawn if model.summary.draws else None)
            added |= {prefix + name: column for name, column in columns.items()}
            scores.append(columns)
        if gives_richness(self._models, self._options):
            added |= richness_columns(scores, self._constant)
        if repeated is not None:
            added["repeated"] = repeated
        self._rows += batch.num_rows
        self.rows_chosen += int(np.count_nonzero(chosen))
        return added

    def finish(self, target: Target) -> None:
        """After the last batch: raise if `where` matched no row, and record the totals' bounds."""
        require_chosen(self._scenario.where, self.rows_chosen)
        target.record = with_bounds(target.record, self.tallies)

    def _as_known(self, table: Table, names: Sequence[str], model: ScoredModel) -> Table:
        levels = model.summary.levels
        return {name: as_known(table[name], self._fields.get(name), levels, name) for name in names}

    def _predict(
        self, model: ScoredModel, today: Table, then: Table, chosen: Flags
    ) -> dict[str, Column]:
        options, scenario = self._options, self._scenario
        is_counted = self._length or self._by or scenario.has_baseline
        classify = options.threshold is not None or (is_counted and model.summary.thresholds)
        presence = ("presence",) if classify or "presence" in options.extras else ()
        # First, and on the rows in their order, so that an error in the file names its own row.
        baseline = self._ask(model, today, presence) if scenario.has_baseline else None
        columns = self._ask_changed(model, then, chosen, (*presence, *options.extras))
        if "contributions" in options.extras:
            _add_visit_to_base(columns, model.summary)
        if baseline:

            def moved(name: str) -> Floats:
                return np.asarray(np.asarray(columns[name]) - np.asarray(baseline[name]))

            columns["baseline"] = baseline["prediction"]
            columns |= {"change": moved("presence")} if presence else {}
            columns["difference"] = moved("prediction")
            columns["baseline_outside"] = baseline["outside"]
        return {
            name: np.asarray(column, np.int32) if name in _WHOLE else column
            for name, column in columns.items()
        }

    def _drawn(
        self, model: ScoredModel, today: Table, then: Table, chosen: Flags, rows: Array
    ) -> dict[str, Array]:
        """The scores of some rows by the model's draws, each as (draws, rows)."""
        answers = {"prediction": self._ask_changed(model, take(then, rows), chosen[rows], [DRAWS])}
        if self._scenario.has_baseline:
            answers["baseline"] = self._ask(model, take(today, rows), [DRAWS])
        drawn = {name: np.array(list(answer.values())) for name, answer in answers.items()}
        if model.summary.thresholds or self._options.threshold is not None:
            threshold = model.summary.threshold(self._options.threshold)
            drawn["presence"] = (drawn["prediction"] >= threshold).astype(np.int8)
            if "baseline" in drawn:
                drawn["change"] = drawn["presence"] - (drawn["baseline"] >= threshold)
        return drawn

    def _ask_changed(
        self, model: ScoredModel, table: Table, chosen: Flags, extras: Sequence[str]
    ) -> dict[str, Column]:
        """Predict with the scenario's changes in the `chosen` rows."""
        if chosen.all() or not chosen.any():
            return self._ask(model, table, extras, bool(chosen.all()))
        inside = self._ask(model, take(table, chosen), extras, changing=True)
        outside = self._ask(model, take(table, ~chosen), extras)
        back = np.argsort(np.argsort(~chosen, kind="stable"))
        return take(concatenate([inside, outside]), back)

    def _ask(
        self, model: ScoredModel, table: Table, extras: Sequence[str], changing: bool = False
    ) -> dict[str, Column]:
        scenario, taken = self._scenario, settable(model.summary)
        values = {**scenario.supplied, **(scenario.set if changing else {})}
        shift = scenario.add if changing else {}
        asked = PredictOptions(
            scale=self._options.scale,
            threshold=self._options.threshold,
            extras=tuple(dict.fromkeys(extras)),
            set={k: v for k, v in values.items() if find_column(k, taken)},
            shift={k: v for k, v in shift.items() if find_column(k, taken)},
        )
        return dict(model.predict(table, asked, self._rows))

    def _kilometres(self, column: Column) -> Floats:
        lengths = as_numbers(column, str(self._length))
        unit = self._options.length_unit
        return in_kilometres(lengths, str(self._length), unit, check=not self._rows)
