"""What `elver score` prints: its scenario and its totals."""

from collections.abc import Iterator
from typing import Any

from .summaries import listed_lines, table_lines

_GROUPS_SHOWN = 10
_GROUP_COLUMNS = ("total", "suitable", "gained", "lost", "expected", "outside")


def describe_scoring(outcome: dict[str, Any]) -> str:
    lines = [f"Wrote {outcome['models'][0]['rows']['total']:,} predictions to {outcome['output']}"]
    if "scenario" in outcome:
        lines += listed_lines("Scenario", [outcome["scenario"]])
    if outcome.get("community"):
        lines += ["", *_community(outcome)]
    for model in () if outcome.get("community") else outcome["models"]:
        lines += ["", *_totals(model)]
        causes = sorted(model["outside_by_predictor"].items(), key=lambda item: -item[1])
        lines += listed_lines("Outside", (f"{name} {count:,}" for name, count in causes if count))
        if (model["km"] or "scenario" in outcome) and "suitable" not in model["rows"]:
            lines.append("To count what is suitable, give --threshold.")
        if "groups" in model:
            lines += ["", *_groups(model, outcome["by"])]
    if "totals_file" in outcome:
        lines += ["", f"All the totals by {outcome['by']} are in {outcome['totals_file']}"]
    return "\n".join(lines)


def _community(outcome: dict[str, Any]) -> Iterator[str]:
    """A line for each species."""
    models = outcome["models"]
    unit, digits = ("km", 1) if models[0]["km"] else ("rows", 0)
    keys = [key for key in (*_GROUP_COLUMNS, "missing") if any(key in own[unit] for own in models)]
    rows = [
        (
            f"{own['name']}:{own['version']}",
            *(f"{own[unit][key]:,.{digits}f}" if key in own[unit] else "" for key in keys),
        )
        for own in models
    ]
    yield from table_lines((unit, *keys), rows)
    if outcome.get("richness"):
        yield "Their probabilities add up to the column richness."


def _totals(model: dict[str, Any]) -> list[str]:
    from ..report.totals import LABELS

    counts, km = model["rows"], model["km"]
    mark = " (weak)" if model["about"]["weak"] else ""
    header = [f"{model['name']}:{model['version']}{mark}", "rows", "share", *(["km"] if km else [])]
    rows = [
        (
            label,
            counts.get(key, ""),
            f"{counts[key] / counts['total']:.1%}" if key in counts else "",
            f"{km[key]:,.1f}" if key in km else "",
        )[: len(header)]
        for key, label in LABELS.items()
        if key in km or counts.get(key) or (key in counts and key != "without_length")
    ]
    return table_lines(header, rows)


def _groups(model: dict[str, Any], by: str) -> Iterator[str]:
    unit, digits = ("km", 1) if model["km"] else ("rows", 0)
    keys = [key for key in _GROUP_COLUMNS if key in model[unit]]
    rows = [
        (own["group"] or "(none)", *(f"{own[unit][key]:,.{digits}f}" for key in keys))
        for own in model["groups"][:_GROUPS_SHOWN]
    ]
    yield from table_lines((f"{unit} by {by}", *keys), rows)
    if (more := len(model["groups"]) - _GROUPS_SHOWN) > 0:
        yield f"and {more:,} smaller"
