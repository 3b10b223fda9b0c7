"""What `elver score` prints: its scenario and its totals."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .summaries import listed_lines, table_lines

if TYPE_CHECKING:
    from ..gis.records.scores import Totals
    from ..scoring.results import ModelTotals, ScoreResult

_GROUPS_SHOWN = 10
_SIDES = (
    "Inside and outside are of the training range. No survey supports what is predicted outside."
)


def describe_scoring(outcome: "ScoreResult") -> str:
    from ..gis.styling.scores import supplied_in_words

    models = outcome.models
    written = models[0].rows["total"] + models[0].rows.get("repeated", 0)
    lines = [f"Wrote {written:,} predictions to {outcome.output}"]
    if outcome.scenario:
        lines += listed_lines("Scenario", [outcome.scenario])
    if outcome.held:
        lines += textwrap.wrap(f"With {supplied_in_words(outcome)}. --set gives other values.", 100)
    of_rows = (
        name
        for model in models
        for name in (model.about and model.about.visit_columns) or ()
        if name not in outcome.held.get(model.ref, ())
    )
    title = "Visit columns read from each row, unless --set holds them at one value"
    lines += listed_lines(title, dict.fromkeys(of_rows))
    if outcome.community:
        lines += ["", *_community(outcome)]
    for model in () if outcome.community else models:
        lines += ["", *_totals(model, outcome)]
    if any(model.rows.get("total_outside") for model in models):
        lines += ["", _SIDES]
    if outcome.totals_file:
        lines += ["", f"All the totals by {outcome.by} are in {outcome.totals_file}"]
    return "\n".join(lines)


def _community(outcome: "ScoreResult") -> Iterator[str]:
    """A line for each species."""
    from ..report.text.tabulating import parts_table
    from ..scoring.totals import at_prevalence

    models, others = outcome.models, outcome.unmodelled or ()
    parts: dict[str, Totals] = {_name(model): model for model in models}
    parts |= {f"{one.name} (no model)": at_prevalence(one, models[0]) for one in others}
    header, *rows = parts_table(models[0].unit, parts)
    yield from table_lines(header, rows)
    if unknown := [_name(model) for model in models if model.mostly_outside]:
        yield from listed_lines("No change is claimed where most is outside", unknown)
    if outcome.richness:
        yield "Their probabilities add up to the column richness."
        prevalences = (f"{one.species} {one.prevalence:.3f}" for one in others)
        yield from listed_lines("With no model, and so counted at their prevalence", prevalences)


def _totals(model: "ModelTotals", outcome: "ScoreResult") -> Iterator[str]:
    from ..report.text.tabulating import groups_table, no_claim, spans_zero, totals_table

    header, *rows = totals_table(_name(model), model)
    yield from table_lines(header, rows)
    causes = sorted((model.outside_by_predictor or {}).items(), key=lambda item: -item[1])
    yield from listed_lines("Outside", (f"{name} {count:,}" for name, count in causes if count))
    if model.mostly_outside:
        yield from textwrap.wrap(no_claim(model), 100)
    elif spans_zero(model):
        yield "No change is claimed: the bounds of the net change span zero."
    elif (model.km or outcome.scenario) and "suitable" not in model.rows:
        yield "To count what is suitable, give --threshold."
    if model.groups:
        header, *rows = groups_table(str(outcome.by), model, _GROUPS_SHOWN)
        yield from ("", *table_lines(header, rows))
        if (more := len(model.groups) - _GROUPS_SHOWN) > 0:
            yield f"and {more:,} smaller"


def _name(model: "ModelTotals") -> str:
    return model.ref + (" (weak)" if model.about and model.about.weak else "")
