"""What readers call the columns that Elver makes, and a scenario."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ...proto.provenance import Recipe
from ..records.scores import About

# A label and a unit, for the names that mean one thing in any file.
_BY_NAME = {
    "to_outlet_km": ("Distance to the outlet", "km"),
    "upstream_km": ("Length of river upstream", "km"),
    "length_km": ("Length", "km"),
    "strahler": ("Stream order", ""),
    "catchment": ("Catchment", ""),
    "barriers_below": ("Barriers downstream", ""),
    "passability_below": ("Chance of passing the barriers downstream", ""),
}
_BY_RULE = _BY_NAME | {
    "slope": ("Slope", "m/m"),
    "land_slope": ("Slope of the land", "m/m"),
    "elevation": ("Elevation", "m"),
    "upstream_area": ("Area of land upstream", "km²"),
}
_SUMMARIES = {"sum": "total", "mean": "mean", "min": "lowest", "max": "highest"}


def labelled(about: About, recipes: Sequence[Recipe]) -> About:
    """Add a label and a unit for each column that Elver made. The model's own stand."""
    labels = {name: label for name, (label, _) in _BY_NAME.items()} | about.labels
    units = {name: unit for name, (_, unit) in _BY_NAME.items()} | about.units
    for recipe in recipes:
        rule = recipe.name if recipe.derived_from == "local_area" else recipe.rule
        label, unit = _BY_RULE.get(rule, (recipe.column, ""))
        way, _, summary = rule.partition("_")
        if (source := recipe.derived_from) and summary in _SUMMARIES:
            label = f"{labels.get(source, source)}, {_SUMMARIES[summary]} {way}"
            unit = units.get(source, "")
        labels.setdefault(recipe.column, label)
        units.setdefault(recipe.column, unit)
    return replace(about, labels=labels, units=units)


def scenario_for_readers(words: str, about: About) -> str:
    """Reword a scenario with labels and units, and with no list of what was derived again."""
    words = re.sub(r", with .* derived again$", ", with the effects along the river", words)
    for name in sorted({*about.labels, *about.units}):
        change = rf"(?:^|(?<=, )|(?<= and )){re.escape(name)}( [+-]| set to )([\d.]*)(%?)"
        if found := re.search(change, words):
            unit = found[3] or f" {about.units.get(name, '')}".rstrip() * bool(found[2])
            worded = f"{about.labels.get(name, name)}{found[1]}{found[2]}{unit}"
            words = words[: found.start()] + worded + words[found.end() :]
    return words
