"""From a scenario's flags to its plan for one table, refusing any that would mislead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ...engine.arrays import Json
from ...engine.data.columns import (
    canonical_label,
    find_column,
    found_columns,
    quoted,
    require_column,
)
from ...engine.errors import InvalidInput
from ...engine.model.summary import Summary
from ...gis.records.network import NetworkRecord
from ...networks.record import affected, columns_in
from ...proto.provenance import Recipe
from ..options import ScenarioOptions
from .scenario import Scenario

if TYPE_CHECKING:
    from ..models import ScoredModel


def settable(summary: Summary) -> list[str]:
    """The columns that a model takes values for: those it needs, and those it can hold."""
    return [*summary.inputs, *summary.held]


@dataclass(frozen=True)
class Planner:
    models: Sequence["ScoredModel"]
    columns: Sequence[str]  # of the table, after any renaming
    network: NetworkRecord | None = None  # under the same names
    whole: bool = True  # whether the table is one network, and not a partition of it
    given: Sequence[str] = ()  # the columns that a caller supplies, beside a network's

    @property
    def recipes(self) -> list[Recipe]:
        return self.network.recipes if self.network else []

    @property
    def inputs(self) -> list[str]:
        """The inputs of all the models, spelt as the table spells any that it has."""
        names = (name for model in self.models for name in settable(model.summary))
        return list(dict.fromkeys(find_column(name, self.columns) or name for name in names))

    def held(self, model: "ScoredModel") -> Json:
        """The model's stored values for the visit columns that are not read from the table.

        Nobody visited a network: its `year` or `method` would be those of the mapping.
        """
        stored, columns = model.summary.held, self.given if self.network else self.columns
        return {name: value for name, value in stored.items() if not find_column(name, columns)}

    @property
    def reaching(self) -> list[str]:
        """The inputs, and the columns that those are derived from."""
        names = self.inputs
        for recipes in (self.recipes, *(model.provenance.recipes for model in self.models)):
            for recipe in reversed(recipes):
                if recipe.derived_from and find_column(recipe.column, names):
                    names += found_columns([recipe.derived_from], self.columns)
        return list(dict.fromkeys(names))

    @property
    def measures(self) -> list[str]:
        """The columns that link or measure the network."""
        net = self.network
        return [net.id, net.next_down, net.length_km, *filter(None, [net.area])] if net else []

    @property
    def changeable(self) -> list[str]:
        """The columns for which a future's values would count."""
        fixed = [*self.measures, *self._of_visits]
        return [name for name in self.reaching if name in self.columns and name not in fixed]

    @property
    def _of_visits(self) -> list[str]:
        names = (name for model in self.models for name in model.summary.visit_columns)
        return found_columns(names, self.inputs)

    @property
    def classes(self) -> list[str]:
        names = (name for model in self.models for name in model.summary.levels)
        return found_columns(names, self.inputs)

    def plan(
        self, options: ScenarioOptions, future: Sequence[str] = (), future_name: str | None = None
    ) -> Scenario:
        """Plan and check the scenario. `future` is the columns to which a file gives values."""
        values, shifts = self._named(options.set, "set"), self._named(options.shift, "shift")
        offsets = [name for model in self.models if (name := model.summary.settings.offset)]
        supplied = {
            name: value
            for name, value in values.items()
            if name not in self.columns or find_column(name, [*offsets, *self._of_visits])
        }
        for name in found_columns((k for model in self.models for k in self.held(model)), shifts):
            raise InvalidInput(
                f"{name} describes a visit, and is held at one value.", "Give that with {set}."
            )
        scenario = Scenario(
            future=future,
            future_name=future_name,
            set={name: value for name, value in values.items() if name not in supplied},
            percent={name: float(x[:-1]) for name, x in shifts.items() if isinstance(x, str)},
            add={name: x for name, x in shifts.items() if not isinstance(x, str)},
            where={require_column(k, self.columns, "where"): v for k, v in options.where.items()},
            removed_barriers=options.remove_barrier,
            supplied=supplied,
            held={model.ref: self._stated(model, supplied) for model in self.models},
            nodata=self._nodata(),
        )
        self._check(scenario)
        return self._followed(scenario)

    def _stated(self, model: "ScoredModel", supplied: Mapping[str, Any]) -> Json:
        """The value in every row, for each of the model's visit columns that has just one."""
        given = {name: find_column(name, supplied) for name in model.summary.visit_columns}
        return self.held(model) | {name: supplied[key] for name, key in given.items() if key}

    def _named(self, given: Mapping[str, Any], setting: str) -> dict[str, Any]:
        named, known = {}, self.reaching
        for name, value in given.items():
            if not (found := find_column(name, known)):
                raise InvalidInput(
                    f"The inputs are {quoted(known)}, and not {name!r:.80}.",
                    f"Correct {{{setting}}}.",
                )
            if found in named:
                raise InvalidInput(f"{found} is named twice.", f"Keep one {{{setting}}}.")
            named[found] = value
        return named

    def _nodata(self) -> dict[str, list[str]]:
        markers: dict[str, list[str]] = {}
        for model in self.models:
            for name, codes in (model.summary.settings.nodata or {}).items():
                column = find_column(name, self.columns) or name
                markers.setdefault(column, []).extend(map(canonical_label, codes))
        return markers

    def _check(self, scenario: Scenario) -> None:
        if scenario.where and not (scenario.changed or scenario.future_name):
            raise InvalidInput(
                advice="{where} confines a change by {shift}, {set} or {future}, and there is "
                "none. For the totals of each part of the network, use {by}."
            )
        for name in scenario.percent:
            if name in self.classes:
                raise InvalidInput(f"{name} holds classes, and has no percentage.", "Use {set}.")
            if name in scenario.set or name in scenario.supplied:
                raise InvalidInput(f"{name} is changed twice.", "Give {set} the value you mean.")
        for name in scenario.changed:
            if name in self.measures:
                raise InvalidInput(
                    f"{name} links or measures the river itself. Change it in the lines, and "
                    "build the network again."
                )

    def _followed(self, scenario: Scenario) -> Scenario:
        """Add to the scenario the derived columns that its changes reach."""
        barriers = bool(scenario.removed_barriers)
        recipes = self.recipes if self.whole else []

        # What a future's file holds for a derived column may be stale, or not confined by `where`.
        def follows(name: str) -> bool:
            reached = affected(recipes, set(scenario.changed) - {name}, barriers)
            return any(recipe.column == name for recipe in reached)

        scenario = replace(scenario, future=[name for name in scenario.future if not follows(name)])
        known, reached = self.reaching, affected(recipes, scenario.changed, barriers)
        again = [recipe for recipe in reached if recipe.column in known]
        scenario = replace(scenario, derived_again=[recipe.column for recipe in again])
        self._refuse_unfollowed(scenario)
        if barriers and not any(recipe in again for recipe in affected(recipes, (), barriers=True)):
            raise InvalidInput(
                "No predictor here comes from barriers, so removing one would change nothing.",
                "For {remove_barrier}, build the network with {barriers:FILE} and train on it.",
            )
        return scenario

    def _refuse_unfollowed(self, scenario: Scenario) -> None:
        """Raise if a change reaches a derived predictor that this table cannot derive again."""
        settled = [*scenario.changed, *scenario.derived_again, *scenario.supplied]
        for model in self.models:
            for recipes in (model.provenance.recipes, self.recipes):
                changed = found_columns(scenario.changed, columns_in(recipes))
                for recipe in affected(recipes, changed, bool(scenario.removed_barriers)):
                    is_input = find_column(recipe.column, model.summary.inputs)
                    if is_input and not find_column(recipe.column, settled):
                        raise InvalidInput(
                            f"{model.ref} uses {recipe.column} ({recipe.in_words}), which would "
                            "not follow this change. That takes the whole network, as `elver "
                            "network` wrote it, scored to one file.",
                            "Score that, or change this column too with {shift}, {set} or "
                            "{future}.",
                        )


def refuse_replaced_sources(
    recipes: Sequence[Recipe], rename: Mapping[str, str], models: Sequence["ScoredModel"]
) -> None:
    """Raise if `rename` reads another column in place of one that a predictor is derived from."""
    names = columns_in(recipes)
    replaced = set(found_columns(rename.values(), names)) - set(found_columns(rename, names))
    for recipe in affected(recipes, replaced, barriers=False):
        if any(find_column(recipe.column, model.summary.inputs) for model in models):
            raise InvalidInput(
                f"{recipe.column} is derived from {recipe.derived_from}, and would not follow the "
                "column that is read in its place.",
                "Give the new values with {future:FILE}, and not with {rename}.",
            )
