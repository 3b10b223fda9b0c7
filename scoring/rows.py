"""Some rows through one or more models, under a scenario. Files, jobs and Predict all come here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..engine.arrays import Array, Flags
from ..engine.data.columns import bind, find_column
from ..engine.data.table import Column, Table, concatenate, row_count, take
from ..engine.errors import InvalidInput
from ..engine.model.options import DRAWS, PredictOptions, base_name
from ..engine.model.summary import Summary
from ..gis.coded import as_known, codes_by_name
from ..gis.records.scores import column_prefixes
from ..gis.renaming import renamed
from .models import ScoredModel, gives_richness, is_community
from .options import ScoreOptions
from .richness import richness_columns, without_models
from .scenarios.changes import Changes
from .scenarios.planning import settable

Columns = dict[str, Column]
# As `Model.predict`, for several models at once.
PredictEach = Callable[[Sequence[ScoredModel], Table, PredictOptions, int], list[Columns]]


def one_by_one(
    models: Sequence[ScoredModel], table: Table, options: PredictOptions, first_row: int
) -> list[Columns]:
    return [dict(model.predict(table, options, first_row)) for model in models]


class Scores(NamedTuple):
    by_model: list[Columns]
    today: Table
    then: Table  # with the scenario's changes, but for those that a model makes itself
    chosen: Flags | None  # the rows that `where` names, if there is one


@dataclass
class _Team:
    """Models that read the same columns and are asked the same thing."""

    bound: list[str]
    coded: list[str]  # those of them that have both names and codes
    presence: tuple[str, ...]
    models: list[ScoredModel] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    options: dict[tuple[object, ...], PredictOptions] = field(default_factory=dict)


class RowScorer:
    def __init__(
        self,
        models: Sequence[ScoredModel],
        options: ScoreOptions,
        schema: pa.Schema,
        changes: Changes,
        predict_each: PredictEach = one_by_one,
        is_counted: bool = False,
    ) -> None:
        """Bind each model to the table's columns, and raise if one is lacking.

        If the rows are counted, or there is a scenario, each is classed as presence or absence.
        """
        self._models, self._options, self._changes = models, options, changes
        self._scenario, self._predict_each = changes.scenario, predict_each
        self._has_baseline = self._scenario.has_baseline
        file_names = renamed(schema.names, options.rename)
        self._fields = {name: schema.field(column) for name, column in file_names.items()}
        teams: dict[str, _Team] = {}
        self._team_of = []
        for position, model in enumerate(models):
            team, summary = self._alone(model, is_counted or self._has_baseline), model.summary
            team = teams.setdefault(repr((team, settable(summary), summary.levels)), team)
            team.models.append(model)
            team.positions.append(position)
            self._team_of.append(team)
        self._teams = list(teams.values())
        inputs = [name for team in self._teams for name in team.bound]
        # The file's name for each column that is read, by its name after renaming.
        self.columns = {name: file_names[name] for name in [*inputs, *self._scenario.where]}
        self.inputs = {file_names[name] for name in inputs}
        self._prefixes = column_prefixes([model.record for model in models], is_community(models))
        self._has_richness = gives_richness(models, options)
        self._constant = sum(species.prevalence for species in without_models(models))

    def score(self, table: Table, rows: slice | Array, first_row: int) -> Scores:
        """Score `table`, which is `rows` of the whole. `first_row` is for numbering errors."""
        then, chosen = table, None
        if self._has_baseline:
            chosen = self._scenario.chosen(table, row_count(table))
            then = self._changes.applied(table, rows, chosen)
        by_model: list[Columns] = [{}] * len(self._models)
        for team in self._teams:
            answers = self._predict(team, table, then, chosen, first_row)
            for position, columns in zip(team.positions, answers, strict=True):
                by_model[position] = columns
        return Scores(by_model, table, then, chosen)

    def named(self, by_model: Sequence[Columns]) -> Columns:
        """Every model's columns under their prefixes, and any richness."""
        pairs = zip(self._prefixes, by_model, strict=True)
        named = {prefix + name: x for prefix, columns in pairs for name, x in columns.items()}
        return named | richness_columns(by_model, self._constant) if self._has_richness else named

    def drawn(self, position: int, scores: Scores, rows: Array) -> dict[str, Array]:
        """The scores of some rows by the draws of one model, each as (draws, rows)."""
        model, team = self._models[position], self._team_of[position]
        alone = _Team(team.bound, team.coded, (), [model], options=team.options)
        chosen = None if scores.chosen is None else scores.chosen[rows]
        then = take(self._as_known(team, scores.then), rows)
        answers = {"prediction": self._ask_changed(alone, then, chosen, (DRAWS,), 0)}
        if self._has_baseline:
            today = take(self._as_known(team, scores.today), rows)
            answers["baseline"] = self._ask(alone, today, (DRAWS,), 0)
        drawn = {name: np.array(list(answer.values())) for name, (answer,) in answers.items()}
        if model.summary.thresholds or self._options.threshold is not None:
            threshold = model.summary.threshold(self._options.threshold)
            drawn["presence"] = (drawn["prediction"] >= threshold).astype(np.int8)
            if "baseline" in drawn:
                drawn["change"] = drawn["presence"] - (drawn["baseline"] >= threshold)
        return drawn

    def _alone(self, model: ScoredModel, classes_rows: bool) -> _Team:
        options, scenario = self._options, self._scenario
        of_rows = [name for name in model.summary.held if name not in scenario.held[model.ref]]
        bound = bind([*model.inputs_besides(scenario.supplied), *of_rows], self._fields)
        if not bound:
            raise InvalidInput(
                advice="{set} gives every input, so no row would differ. Leave one out."
            )
        classify = options.threshold is not None or (classes_rows and model.summary.thresholds)
        presence = ("presence",) if classify or "presence" in options.extras else ()
        return _Team(bound, [x for x in bound if codes_by_name(self._fields[x])], presence)

    def _as_known(self, team: _Team, table: Table) -> Table:
        known = {name: table[name] for name in team.bound}
        for name in team.coded:
            levels = team.models[0].summary.levels
            known[name] = as_known(known[name], self._fields[name], levels, name)
        return known

    def _predict(
        self, team: _Team, today: Table, then: Table, chosen: Flags | None, first_row: int
    ) -> list[Columns]:
        baselines = []
        # First, and on the rows in their order, so that an error in the file names its own row.
        if self._has_baseline:
            baselines = self._ask(team, self._as_known(team, today), team.presence, first_row)
        extras = (*team.presence, *self._options.extras)
        answers = self._ask_changed(team, self._as_known(team, then), chosen, extras, first_row)
        if "contributions" in extras:
            for columns, model in zip(answers, team.models, strict=True):
                _add_visit_to_base(columns, model.summary)
                columns |= self._as_scored(team, then, chosen)
        for columns, baseline in zip(answers, baselines, strict=False):
            columns["baseline"] = baseline["prediction"]
            if team.presence:
                columns["change"] = _moved(columns, baseline, "presence")
            columns["difference"] = _moved(columns, baseline, "prediction")
            columns["baseline_outside"] = baseline["outside"]
        return answers

    def _as_scored(self, team: _Team, then: Table, chosen: Flags | None) -> Columns:
        """The values that the scenario gives to predictors, which their contributions are of."""
        scenario, scored = self._scenario, {}
        changed = [x for x in team.bound if x in (*scenario.changed, *scenario.derived_again)]
        for name in changed if chosen is not None else ():
            scored[f"scenario_{name}"] = scenario.as_scored(name, then[name], np.asarray(chosen))
        return scored

    def _ask_changed(
        self, team: _Team, table: Table, chosen: Flags | None, extras: Sequence[str], first_row: int
    ) -> list[Columns]:
        """Predict with the scenario's changes in the `chosen` rows."""
        if chosen is None or not chosen.any():
            return self._ask(team, table, extras, first_row)
        if chosen.all():
            return self._ask(team, table, extras, first_row, changing=True)
        inside = self._ask(team, take(table, chosen), extras, first_row, changing=True)
        outside = self._ask(team, take(table, ~chosen), extras, first_row)
        back = np.argsort(np.argsort(~chosen, kind="stable"))
        return [take(concatenate(parts), back) for parts in zip(inside, outside, strict=True)]

    def _ask(
        self,
        team: _Team,
        table: Table,
        extras: Sequence[str],
        first_row: int,
        changing: bool = False,
    ) -> list[Columns]:
        if (asked := team.options.get(key := (changing, *extras))) is None:
            scenario, taken = self._scenario, settable(team.models[0].summary)
            values = {**scenario.supplied, **(scenario.set if changing else {})}
            shift = scenario.add if changing else {}
            asked = team.options[key] = PredictOptions(
                scale=self._options.scale,
                threshold=self._options.threshold,
                extras=tuple(dict.fromkeys(extras)),
                set={k: v for k, v in values.items() if find_column(k, taken)},
                shift={k: v for k, v in shift.items() if find_column(k, taken)},
            )
        return self._predict_each(team.models, table, asked, first_row)


def _moved(columns: Table, baseline: Table, name: str) -> Array:
    return np.asarray(np.asarray(columns[name]) - np.asarray(baseline[name]))


def _add_visit_to_base(columns: Columns, summary: Summary) -> None:
    """Move the visit columns' contributions into the base, so that the rest explain the place."""
    base = f"contribution_{base_name(summary.predictors)}"
    for name in summary.visit_columns:
        columns[base] = np.asarray(columns[base]) + np.asarray(columns.pop(f"contribution_{name}"))
