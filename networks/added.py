"""The columns that `network` adds to a file of lines, and the recipe of each."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array
from ..engine.data.columns import find_column, holds_words, require_column
from ..engine.errors import InvalidInput
from ..gis.extending import NewColumns
from ..gis.records.network import CutColumns, NetworkRecord
from ..gis.source import name_of
from ..proto.columns import to_columns
from ..proto.provenance import BANKS, LAND, SAMPLE_CLASS, SAMPLE_MEAN, Recipe
from ..river.barriers import Barriers
from ..river.graph import as_rows, rows_where
from ..river.linking.faults import Fault, Finding, finding
from .basins import basin_names
from .predictors.derived import derived, partial_count, slopes
from .predictors.evidence import is_named_as_classes
from .predictors.land import LandPlan, Sampler
from .predictors.sampling import Sample
from .reading.columns import numbers_of, whole_column
from .reading.products import SAME_MEASURES, columns_named
from .reading.river import River
from .record import BARRIER_COLUMNS, affected


class AddedColumns:
    """The new columns so far, which begin with the links and the areas."""

    def __init__(self, river: River, earlier: NetworkRecord | None, plan: LandPlan) -> None:
        self.river, self.new, self._plan = river, NewColumns(river.source), plan
        self.recipes = list(earlier.recipes) if earlier else []
        self.bookkeeping = [*river.bookkeeping, *(earlier.bookkeeping if earlier else ())]
        self.partial: dict[str, int] = {}  # how many of a column's values passed over a gap
        self._numbers: dict[str, Array] = {}
        self._totals = dict(river.cut.totals)  # each is used once, by its standard column
        self._carried: list[str] = []
        self._lacking = np.zeros(len(river.network), bool)  # land with too little of some layer
        self._new_land = plan.land(river) if plan.is_new_for(river) else None
        if self._new_land:
            river.network.area = self._new_land.km2
            self._totals.pop("upstream_area", None)  # which may be in another unit
        if not river.record:
            self._add_links()
            return
        self._links = river.record.next_down, river.record.catchment, river.record.length_km
        if self._new_land:
            stale = [x for x in self.recipes if x.weights == "area" or x.rule == "upstream_sum"]
            stale += [x for x in self.recipes if x.over == LAND]
            self._retire([*stale, *affected(self.recipes, [x.column for x in stale], False)])
            self._add_areas()

    def _add_links(self) -> None:
        # What an earlier run worked out along other links no longer describes this river.
        samples = SAMPLE_MEAN, SAMPLE_CLASS
        self._retire([recipe for recipe in self.recipes if recipe.rule not in samples])
        network, ids = self.river.network, self.river.ids
        if ids.column not in self.river.source.schema.names:
            self.new.add(ids.column, ids.values)
        self._links = (
            self.new.add("next_down", ids.at(network.next_down[network.same_as])),
            self.new.add("catchment", self._on_river(ids.at(network.catchment))),
            self.new.add("length_km", network.length_km),
        )
        self._numbers[self._links[2]] = network.length_km
        self._derive("to_outlet_km", "to_outlet_km")
        self._derive("upstream_km", "upstream_km")
        self._add_areas()
        self._derive("strahler", "strahler")

    def _add_areas(self) -> None:
        river, network = self.river, self.river.network
        if river.cut.area_from or self._new_land:
            river.area = self.new.add("local_area", network.area)
            self.bookkeeping.append(river.area)
        if river.area and network.area is not None:
            self._numbers[river.area] = network.area
            self._derive("upstream_area", "upstream_sum", river.area)

    def land_findings(self) -> list[Finding]:
        found = (
            {each.fault: each.rows for each in self._new_land.findings} if self._new_land else {}
        )
        found[Fault.no_data] = np.union1d(found.get(Fault.no_data, []), rows_where(self._lacking))
        return [finding(fault, as_rows(rows)) for fault, rows in found.items() if len(rows)]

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
            land=self._plan.record,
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

    def add_basins(self, km: float) -> None:
        self.bookkeeping.append(self.new.add("basin", self._on_river(basin_names(self.river, km))))

    def add_barriers(self, barriers: Barriers) -> None:
        self._retire(affected(self.recipes, (), barriers=True))
        for name in BARRIER_COLUMNS:
            self._derive(name, name, barriers=barriers)

    def add_heights(self) -> None:
        """Add what heights tell. The file's own slopes come first, and then its lines' heights."""
        river, file = self.river, name_of(self._plan.file)
        measures = dict(self._new_land.measures) if self._new_land else {}
        sources: dict[str, str | None] = dict.fromkeys(measures, file)
        if find_column("slope", river.source.schema.names):
            measures.pop("slope", None)
        elif (
            not river.record
            and river.lines
            and (x := slopes(river.lines, river.network)) is not None
        ):
            measures["slope"], sources["slope"] = x, None
        for name, values in measures.items():
            column, over = self.new.add(name, values), LAND if name == "land_slope" else None
            self.recipes.append(
                Recipe(name=name, column=column, rule=name, source=sources[name], over=over)
            )

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.river, partial(self._plan.land, self.river))

    def add_sample(self, name: str, sample: Sample) -> None:
        buffer = None if sample.keeps_to_line else self._plan.flags.buffer
        over = BANKS if buffer else LAND if self._plan.record and not sample.keeps_to_line else None
        recipe = Recipe(
            name=name,
            column=name,
            rule=SAMPLE_MEAN,
            nodata=sample.nodata,
            share=sample.share,
            over=over,
            buffer=buffer,
        )
        values, is_class, lacking, band = self._sampler.sample(recipe, sample)
        self._lacking |= lacking
        rule = SAMPLE_CLASS if is_class else SAMPLE_MEAN
        source = ":".join(filter(None, [name_of(sample.data), sample.column or band]))
        column = self.new.add(name, values)
        self.recipes.append(replace(recipe, column=column, rule=rule, source=source))

    def add_rules(self, rules: Mapping[str, list[str]]) -> None:
        for name, (rule, given) in rules.items():
            # A name means the column that Elver made under it, if there is one.
            made = {"length_km": self._links[2]} | {each.name: each.column for each in self.recipes}
            names = [*self.river.source.schema.names, *self.new.values]
            ours = made.get(find_column(given, made) or "")
            column = ours or require_column(given, names, "derive")
            if column not in self._numbers:
                self._numbers[column] = self._read(column)
            is_added = rule.endswith(("sum", "mean"))
            if is_added and not ours and is_named_as_classes(column, self._numbers[column]):
                raise InvalidInput(
                    f"{column} seems to hold the codes of classes, which cannot be added up.",
                    "For the share in a class, give {derive} a column of 1 and 0. If they are "
                    "measurements, rename the column.",
                )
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
        network, recipe = self.river.network, self._recipe(name, rule, of)
        values = self._totals.pop(name, None)
        is_carried = values is not None
        values = derived(recipe, network, self._numbers, barriers) if values is None else values
        column = self.new.add(name, self._on_river(values) if of is None else values)
        if is_carried:
            self._carried.append(column)
        elif of and (count := partial_count(rule, network, self._numbers[of], values)):
            self.partial[column] = count
        self.recipes.append(replace(recipe, column=column))

    def _recipe(self, name: str, rule: str, of: str | None) -> Recipe:
        recipe = Recipe(name=name, column=name, rule=rule)
        if of is None:
            return recipe
        source = next((each for each in self.recipes if each.column == of), recipe)
        # A strip's area goes by its length.
        by_area = rule == "upstream_mean" and bool(self.river.area) and source.over != BANKS
        is_of_land = by_area or source.over == LAND or of == self.river.area
        needs_land = bool(self._plan.record) and is_of_land and rule.startswith("upstream")
        return replace(
            recipe,
            derived_from=of,
            weights=("area" if by_area else "length") if rule.endswith("_mean") else None,
            strict=True,
            needs_land=needs_land or None,
            share=None if source.rule.endswith("_sum") else source.share,
            over=source.over,
            buffer=source.buffer,
        )

    def _retire(self, stale: list[Recipe]) -> None:
        self.recipes = [recipe for recipe in self.recipes if recipe not in stale]
        self.bookkeeping += [recipe.column for recipe in stale]
