"""How some models are to score one table: its columns for theirs, its scenario and its record."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from ..engine.data.columns import find_column
from ..gis.records import FileRecord
from ..gis.records.network import NetworkRecord
from ..gis.renaming import renamed, with_names
from ..gis.source import Data, Source
from ..networks.record import (
    carried_part,
    columns_in,
    has_built_columns,
    matching_columns,
    network_record,
    renamed_record,
)
from .batch import BatchScorer
from .models import ScoredModel, run_record, segment_ids
from .options import ScoreOptions
from .repeats import repeated_rows
from .scenarios.changes import Changes, no_values
from .scenarios.future import future_name, open_future
from .scenarios.planning import Planner, refuse_replaced_sources
from .scenarios.scenario import Scenario, Values

if TYPE_CHECKING:
    from .held import HeldTable


class Future(NamedTuple):
    name: str | None = None
    columns: Sequence[str] = ()  # in which it differs from today
    values: Values = no_values


NO_FUTURE = Future()


class TablePlan:
    def __init__(
        self,
        models: Sequence[ScoredModel],
        options: ScoreOptions,
        source: Source,
        record: FileRecord,
        given: Sequence[str] = (),
    ) -> None:
        """Raise if the table's columns were not made as the models' were.

        `given` are columns that a caller supplies, and that are read even if they describe a visit.
        """
        self.models, self.source, self.carried = models, source, carried_part(record)
        self.network = network_record(self.carried, source.schema.names)
        self.options = _for_network(options, models, self.network, source.schema.names)
        planner = planner_for(models, self.options, source.schema, self.network)
        self._planner = replace(planner, given=given)

    @contextmanager
    def open_future(self, data: Data) -> Iterator[Future]:
        if data is None:
            yield NO_FUTURE
            return
        source = with_names(self.source, self.options.rename)
        with open_future(data, source, self.carried, self._planner) as (columns, values):
            yield Future(future_name(data), columns, values)

    def scenario(self, future: Future) -> Scenario:
        return self._planner.plan(self.options, future.columns, future.name)

    def changes(self, future: Future, held: "HeldTable | None" = None) -> Changes:
        """Plan the scenario, and derive again the columns that it reaches.

        If the table is `held`, what other scenarios have worked out is used again.
        """
        if not (scenario := self.scenario(future)).derived_again:
            return Changes(scenario, future.values)
        from ..networks.options import RiverFlags  # these load compiled code
        from ..networks.reading.river import read_river
        from .scenarios.following import baseline_of, derived_again

        source, rename = with_names(self.source, self.options.rename), self.options.rename
        recipes = [x for x in self._planner.recipes if x.column in scenario.derived_again]
        river = held.river() if held else read_river(self.source, self.carried, RiverFlags())
        start = functools.partial(baseline_of, recipes, river, source, self.carried)
        if not held:
            whole = future.values(slice(0, source.rows))
            derived = derived_again(scenario, start(), river, source, whole)
            return Changes(scenario, future.values, derived)
        in_file = renamed(self.source.schema.names, rename)
        columns = [in_file[name] for name in columns_in(recipes) if name in in_file]
        baseline = held.keep(repr(recipes), [*columns, *held.link_columns], start)
        key = repr((replace(scenario, held={}, supplied={}), rename))
        shared = {name: held.derived.get((key, name)) for name in scenario.derived_again}
        if len(derived := {k: x for k, x in shared.items() if x is not None}) < len(shared):
            derived = derived_again(scenario, baseline, river, source, {})
            held.derived.update({(key, name): values for name, values in derived.items()})
        return Changes(scenario, derived=derived)

    def scorers(self, changes: Changes) -> Callable[[int], BatchScorer]:
        """Find any repeated segments, and give a function that makes a scorer from a row on."""
        options, ids = self.options, segment_ids(self.models, self.options.rename)
        repeats = repeated_rows([self.source], self.carried, ids) if options.length else None
        schema = self.source.schema
        return lambda row: BatchScorer(self.models, options, schema, changes, repeats, row)

    def record(self, scenario: Scenario, lineage: FileRecord) -> FileRecord:
        """The scored table's record, before any row has been scored."""
        carried = self.carried
        record = with_lineage(scenario.added_to(run_record(self.models, self.options)), lineage)
        return replace(
            record, network=carried.network, links=carried.links, barriers=carried.barriers
        )


def with_lineage(record: FileRecord, lineage: FileRecord) -> FileRecord:
    return replace(record, made=lineage.made, scored=lineage.scored, references=lineage.references)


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


def _for_network(
    options: ScoreOptions,
    models: Sequence[ScoredModel],
    network: NetworkRecord | None,
    names: Sequence[str],
) -> ScoreOptions:
    """Add to the options the network's lengths, and the renames that match each model's recipes."""
    if network is None:
        has_lengths = has_built_columns(names) and not find_column("length_km", options.rename)
        if has_lengths and not options.length:
            return replace(options, length="length_km", length_unit="km")
        return options
    refuse_replaced_sources(network.recipes, options.rename, models)
    columns = [*network.bookkeeping, *(recipe.column for recipe in network.recipes)]
    renames = {find_column(old, columns) or old: new for old, new in options.rename.items()}
    network = renamed_record(network, renames)
    for model in models:
        # A column that the user supplies from elsewhere is the user's choice.
        supplied = [*options.set, *(new for old, new in renames.items() if old not in columns)]
        inputs = model.inputs_besides(supplied)
        renames |= matching_columns(model.provenance.recipes, inputs, network.recipes, model.ref)
    if not options.length:
        options = replace(options, length=network.length_km, length_unit="km")
    return replace(options, rename=renames)
