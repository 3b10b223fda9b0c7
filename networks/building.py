"""The work of `network`: link a file's lines, check them, and add their predictors."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array, Progress
from ..engine.data.columns import find_column, holds_words, require_column
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..gis.extending import NewColumns, deliver
from ..gis.output import refuse_overwriting
from ..gis.records import release
from ..gis.records.network import CutColumns, NetworkRecord
from ..gis.source import Data, Frame, Source, name_of, split_path
from ..gis.tables import open_table, read_record
from ..proto.columns import to_columns
from ..proto.provenance import SAMPLE_CLASS, SAMPLE_MEAN, Recipe
from ..river.barriers import Barriers
from ..river.geometry.nearest import LineIndex
from ..river.network import RULES
from .check import check_of, faults_path, is_faults_file, write_faults
from .options import BarrierFlags, RiverFlags
from .predictors.derived import RIVER_COLUMNS, derived, partial_count, slopes
from .predictors.sampling import Sample, parse_sample, sampled
from .reading.barriers import read_barriers
from .reading.columns import numbers_of, whole_column
from .reading.products import SAME_MEASURES, columns_named
from .reading.river import River, findings_of, read_river, with_earlier_flags
from .reading.stored import barriers_to_store, links_to_store, stored_barriers
from .record import BARRIER_COLUMNS, affected, network_record
from .results import BuiltRecord, NetworkResult

_STANDARD = ("length_km", *RIVER_COLUMNS, "upstream_area", *BARRIER_COLUMNS, "slope")


def build(
    data: Data,
    layer: str | None,
    output: Path | None,
    river_flags: RiverFlags,
    barrier_flags: BarrierFlags,
    sample: Mapping[str, Any],
    derive: Mapping[str, str],
    progress: Progress,
) -> NetworkResult | Frame:
    """Write the network to `output` and give its record, or else give it as a frame."""
    samples = {name: parse_sample(given) for name, given in sample.items()}
    inputs = split_path(barrier_flags.barriers, 1)[0], *(asked.data for asked in samples.values())
    with open_table(data, layer) as source:
        refuse_overwriting(output, data, *inputs)
        notify(*source.notices)
        rules = _rules(derive, [*samples], source)
        progress("Linking", 0)
        earlier = read_record(data, layer)
        river_flags = with_earlier_flags(river_flags, earlier, source.schema.names)
        river = read_river(source, earlier, river_flags)
        findings = findings_of(river)
        faults = output and faults_path(output, river)
        if faults and findings and faults.exists() and not is_faults_file(faults):
            raise InvalidInput(
                f"The network's faults would replace {faults}.", "Move it, or change {output}."
            )

        check, placed = check_of(river, findings), None
        table = _Table(river, network_record(earlier, source.schema.names))
        named = stored_barriers(earlier, river.ids) if river.record else None
        if barrier_flags.barriers is not None:
            progress("Placing barriers", 0)
            named = placed = read_barriers(barrier_flags, river)
            table.add_barriers(placed.barriers)
        table.add_slope()
        for done, (name, asked) in enumerate(samples.items()):
            progress(f"Sampling {name}", done / len(samples))
            is_used = find_column(name, [column for _, column in rules.values()]) is not None
            table.add_sample(name, replace(asked, is_derived_from=is_used))
        progress("Deriving", 0)
        table.add_rules(rules)

        added = table.new.values
        made = [recipe.column for recipe in table.recipes if recipe.column in added]
        record = BuiltRecord(
            elver=release(),
            check=check,
            barriers_placed=len(placed.ids) if placed else None,
            barrier_distances=placed.distances if placed else None,
            network=table.record(),
            links=links_to_store(river.network, river.ids),
            read_with=earlier.read_with or {} if river.record else river_flags.given(),
            barriers=barriers_to_store(named, river.ids) if named else None,
            added_as=table.new.moved,
            missing={name: count for name in made if (count := added[name].null_count)},
            partial=table.partial,
            cut=table.cut(earlier.cut),
        )
        if (frame := deliver(data, source, added, output, record, progress)) is not None:
            return frame
    if faults and river.linked:
        write_faults(faults, river, findings)
    written = replace(record, output=str(output), links=None, barriers=None)
    return NetworkResult(**vars(written), faults_file=str(faults) if findings else None)


def _rules(derive: Mapping[str, str], samples: list[str], source: Source) -> dict[str, list[str]]:
    """Parse `derive` into each new column's rule and source, before any long work."""
    rules, known = {}, [*source.schema.names, *_STANDARD, *samples]
    for name, text in derive.items():
        rule, _, column = (part.strip() for part in str(text).partition(":"))
        if rule.lower() not in RULES or not column:
            raise InvalidInput(
                f"{text!r:.80} is not a rule and a column. The rules are {', '.join(RULES)}.",
                "Write it as in {derive}.",
                derive={name: "upstream_mean:COL"},
            )
        if find_column(name, samples):
            raise InvalidInput(f"{name} is named twice.", "Change it in {sample} or {derive}.")
        if column.lower() not in map(str.lower, known):
            require_column(column, known, "derive")
        rules[name] = [rule.lower(), column]
        known.append(name)
    return rules


class _Table:
    """The columns that `network` adds, and the recipe of each."""

    def __init__(self, river: River, earlier: NetworkRecord | None) -> None:
        self.river, self.new = river, NewColumns(river.source)
        self.recipes = list(earlier.recipes) if earlier else []
        self.bookkeeping = [*river.bookkeeping, *(earlier.bookkeeping if earlier else ())]
        self.partial: dict[str, int] = {}  # how many of a column's values passed over a gap
        self._numbers: dict[str, Array] = {}
        self._totals = dict(river.cut.totals)  # each is used once, by its standard column
        self._carried: list[str] = []
        if river.record:
            self._links = river.record.next_down, river.record.catchment, river.record.length_km
            return
        # What an earlier run worked out along other links no longer describes this river.
        samples = SAMPLE_MEAN, SAMPLE_CLASS
        self._retire([recipe for recipe in self.recipes if recipe.rule not in samples])
        network, ids = river.network, river.ids
        if ids.column not in river.source.schema.names:
            self.new.add(ids.column, ids.values)
        self._links = (
            self.new.add("next_down", ids.at(network.next_down[network.same_as])),
            self.new.add("catchment", self._on_river(ids.at(network.catchment))),
            self.new.add("length_km", network.length_km),
        )
        self._numbers[self._links[2]] = network.length_km
        self._derive("to_outlet_km", "to_outlet_km")
        self._derive("upstream_km", "upstream_km")
        if river.cut.area_from:
            river.area = self.new.add("local_area", network.area)
            self.bookkeeping.append(river.area)
        if river.area and network.area is not None:
            self._numbers[river.area] = network.area
            self._derive("upstream_area", "upstream_sum", river.area)
        self._derive("strahler", "strahler")

    def record(self) -> NetworkRecord:
        next_down, catchment, length_km = self._links
        bookkeeping = [self.river.ids.column, *self._links, *self.bookkeeping, *self._repeats()]
        return NetworkRecord(
            id=self.river.ids.column,
            next_down=next_down,
            catchment=catchment,
            length_km=length_km,
            area=self.river.area,
            bookkeeping=[*dict.fromkeys(bookkeeping)],
            recipes=self.recipes,
        )

    def cut(self, earlier: CutColumns | None) -> CutColumns | None:
        """The columns that take in the river beyond the file, and those that the cut spoils."""
        network = self.river.network
        if network.outside is None and not network.runs_on:
            return None
        carried = earlier.carried if earlier and self.river.record else self._carried
        spoilt = [recipe.column for recipe in self.recipes if self._looks_beyond(recipe)]
        return CutColumns(
            carried=[name for name in spoilt if name in carried],
            spoilt=[name for name in spoilt if name not in carried],
        )

    def _looks_beyond(self, recipe: Recipe) -> bool:
        network = self.river.network
        if recipe.rule.startswith(("upstream", "strahler")):
            return network.outside is not None
        looks_down = recipe.rule.startswith(("downstream", "to_outlet", *BARRIER_COLUMNS))
        return network.runs_on and looks_down

    def _repeats(self) -> list[str]:
        """The file's columns that repeat one of Elver's, or Elver's where a cut has spoilt it."""
        if self.river.record:
            return []
        repeats, spoilt = [], cut.spoilt if (cut := self.cut(None)) else []
        made = {recipe.name: recipe.column for recipe in self.recipes}
        for name in made.keys() & SAME_MEASURES.keys():
            same = columns_named(SAME_MEASURES[name], self.river.source.schema.names)
            same = [column for column in same if column not in made.values()]
            repeats += [made[name], *same[1:]] if same and made[name] in spoilt else same
        return sorted(repeats)

    def _on_river(self, values: Any) -> pa.Array:
        """Make a column of `values`, with nulls in the rows that are coastline."""
        is_coast = np.zeros(len(values), bool)
        is_coast[self.river.coast] = True
        return pc.if_else(is_coast, None, pa.array(values, from_pandas=True))

    def add_barriers(self, barriers: Barriers) -> None:
        self._retire(affected(self.recipes, (), barriers=True))
        for name in BARRIER_COLUMNS:
            self._derive(name, name, barriers=barriers)

    def add_slope(self) -> None:
        river = self.river
        if river.record or not river.lines or find_column("slope", river.source.schema.names):
            return
        if (values := slopes(river.lines, river.network)) is not None:
            column = self.new.add("slope", values)
            self.recipes.append(Recipe(name="slope", column=column, rule="slope"))

    def add_sample(self, name: str, sample: Sample) -> None:
        shapes = self.river.shapes
        if shapes is None:
            raise InvalidInput("The network has no lines to sample along.", "Leave out {sample}.")
        order = (self.river.index if self.river.lines else LineIndex(shapes)).rows
        values, is_class = sampled(name, sample, shapes, order)
        source = name_of(sample.data) + (f":{sample.column}" if sample.column else "")
        rule = SAMPLE_CLASS if is_class else SAMPLE_MEAN
        column = self.new.add(name, values)
        self.recipes.append(
            Recipe(name=name, column=column, rule=rule, source=source, nodata=sample.nodata)
        )

    def add_rules(self, rules: Mapping[str, list[str]]) -> None:
        for name, (rule, given) in rules.items():
            # A name means the column that Elver made under it, if there is one.
            made = {"length_km": self._links[2]} | {each.name: each.column for each in self.recipes}
            names = [*self.river.source.schema.names, *self.new.values]
            ours = made.get(find_column(given, made) or "")
            column = ours or require_column(given, names, "derive")
            if column not in self._numbers:
                self._numbers[column] = self._read(column)
            self._derive(name, rule, column)

    def _read(self, column: str) -> Array:
        values = self.new.values.get(column)
        values = whole_column(self.river.source, column) if values is None else values
        if any(recipe.column == column and recipe.rule == SAMPLE_CLASS for recipe in self.recipes):
            raise InvalidInput(
                f"{column} was sampled as classes, which cannot be added up or compared.",
                "If it is a measurement, end its {sample} with :mean.",
            )
        if holds_words(to_columns(pa.table({column: values}))[column]):
            raise InvalidInput(f"{column} holds words.", "{derive} takes a column of numbers.")
        return numbers_of(values, column)

    def _derive(
        self, name: str, rule: str, of: str | None = None, barriers: Barriers | None = None
    ) -> None:
        by_area = rule == "upstream_mean" and self.river.area
        weights = ("area" if by_area else "length") if rule.endswith("_mean") else None
        network, strict = self.river.network, None if of is None else True
        recipe = Recipe(
            name=name, column=name, rule=rule, derived_from=of, weights=weights, strict=strict
        )
        values = self._totals.pop(name, None)
        is_carried = values is not None
        values = derived(recipe, network, self._numbers, barriers) if values is None else values
        column = self.new.add(name, self._on_river(values) if of is None else values)
        if is_carried:
            self._carried.append(column)
        elif of and (count := partial_count(rule, network, self._numbers[of], values)):
            self.partial[column] = count
        self.recipes.append(replace(recipe, column=column))

    def _retire(self, stale: list[Recipe]) -> None:
        self.recipes = [recipe for recipe in self.recipes if recipe not in stale]
        self.bookkeeping += [recipe.column for recipe in stale]
