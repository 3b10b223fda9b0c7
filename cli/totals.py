"""What `elver score` prints: its scenario and its totals."""

import textwrap
from collections.abc import Iterator
from typing import Any

from .summaries import listed_lines, table_lines

_GROUPS_SHOWN = 10
_SIDES = (
    "Inside and outside are of the training range. No survey supports what is predicted outside."
)


def describe_scoring(outcome: dict[str, Any]) -> str:
    from ..gis.styling.scores import supplied_in_words

    models = outcome["models"]
    written = models[0]["rows"]["total"] + models[0]["rows"].get("repeated", 0)
    lines = [f"Wrote {written:,} predictions to {outcome['output']}"]
    if "scenario" in outcome:
        lines += listed_lines("Scenario", [outcome["scenario"]])
    if "held" in outcome:
        lines += textwrap.wrap(f"With {supplied_in_words(outcome)}. --set gives other values.", 100)
    if outcome.get("community"):
        lines += ["", *_community(outcome)]
    for model in () if outcome.get("community") else models:
        lines += ["", *_totals(model, outcome)]
    if any(model["rows"].get("total_outside") for model in models):
        lines += ["", _SIDES]
    if "totals_file" in outcome:
        lines += ["", f"All the totals by {outcome['by']} are in {outcome['totals_file']}"]
    return "\n".join(lines)


def _community(outcome: dict[str, Any]) -> Iterator[str]:
    """A line for each species."""
    from ..report.tabulating import parts_table
    from ..scoring.totals import at_prevalence

    models, others = outcome["models"], outcome.get("unmodelled", ())
    parts = {_name(model): model for model in models}
    parts |= {f"{one['name']} (no model)": at_prevalence(one, models[0]) for one in others}
    header, *rows = parts_table("km" if models[0]["km"] else "rows", parts)
    yield from table_lines(header, rows)
    if unknown := [_name(model) for model in models if model.get("mostly_outside")]:
        yield from listed_lines("No change is claimed where most is outside", unknown)
    if outcome.get("richness"):
        yield "Their probabilities add up to the column richness."
        prevalences = (f"{one['species']} {one['prevalence']:.3f}" for one in others)
        yield from listed_lines("With no model, and so counted at their prevalence", prevalences)


def _totals(model: dict[str, Any], outcome: dict[str, Any]) -> Iterator[str]:
    from ..report.tabulating import groups_table, no_claim, totals_table

    header, *rows = totals_table(_name(model), model)
    yield from table_lines(header, rows)
    causes = sorted(model["outside_by_predictor"].items(), key=lambda item: -item[1])
    yield from listed_lines("Outside", (f"{name} {count:,}" for name, count in causes if count))
    if model.get("mostly_outside"):
        yield from textwrap.wrap(no_claim(model), 100)
    elif (model["km"] or "scenario" in outcome) and "suitable" not in model["rows"]:
        yield "To count what is suitable, give --threshold."
    if "groups" in model:
        header, *rows = groups_table(outcome["by"], model, _GROUPS_SHOWN)
        yield from ("", *table_lines(header, rows))
        if (more := len(model["groups"]) - _GROUPS_SHOWN) > 0:
            yield f"and {more:,} smaller"


def _name(model: dict[str, Any]) -> str:
    return f"{model['name']}:{model['version']}" + (" (weak)" if model["about"]["weak"] else "")
