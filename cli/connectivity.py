"""`elver connectivity`."""

from typing import Any

import click

from .. import workflows
from .flags import EXISTING, OUTPUT, declared, subcommand
from .options import json_option, print_json, progress_bar
from .summaries import table_lines

_SHOWN = 5
_MIGRATIONS = {
    "potamodromous": "fish that move within the river",
    "diadromous": "fish that come from the sea",
}


@subcommand(
    "elver connectivity lines.gpkg --barriers dams.csv --passability passable -o ranked.csv",
    "elver connectivity open.gpkg --barriers dams.csv --habitat prediction -o ranked.gpkg",
)
@click.argument("lines", type=EXISTING)
@click.option("-o", "--output", type=OUTPUT, required=True, help="The barriers, with their gains.")
@declared("Connectivity")
@json_option
def connectivity(as_json: bool, **flags: Any) -> None:
    """Measure how --barriers break up river LINES, and rank them for removal."""
    with progress_bar() as progress:
        outcome = workflows.connectivity(progress=progress, **flags)
    print_json(outcome) if as_json else click.echo(describe_connectivity(outcome))


def describe_connectivity(outcome: dict[str, Any]) -> str:
    lines = [f"Ranked {outcome['barriers_placed']:,} barriers, in {outcome['output']}."]
    if distances := outcome.get("barrier_distances"):
        lines.append(distances.describe("barriers"))
    if not outcome["passability"]:
        lines.append("With no --passability, each is taken to stop every fish.")
    weight = f" times {outcome['habitat']}" if outcome["habitat"] else ""
    unit = "km" if "habitat_km" in outcome else "percent"
    relative = "" if unit == "km" else ", which is no probability, so it is given as a share"
    lines += [f"Habitat is length{weight}{relative}.", "", *_indices(outcome, unit)]
    for migration, fish in _MIGRATIONS.items():
        rows = [
            (best.barrier, best.catchment, f"{best.gain:+.2f}", f"{best[f'gain_{unit}']:,.1f}")
            for best in outcome[f"best_{migration}"][:_SHOWN]
        ]
        table = table_lines(("barrier", "catchment", "index", f"habitat {unit}"), rows)
        lines += ["", f"Best single removals for {fish} ({migration}):"]
        lines += table if rows else ["None would add anything by itself."]
    return "\n".join(lines)


def _indices(outcome: dict[str, Any], unit: str) -> list[str]:
    def row(label: str, barriers: int, basin: dict[str, Any]) -> tuple[object, ...]:
        indices = (basin[f"dci_{migration}"] for migration in _MIGRATIONS)
        shown = ("" if index is None else f"{index:.2f}" for index in indices)
        return label, f"{basin[f'habitat_{unit}']:,.1f}", barriers, *shown

    basins = outcome["basins"]
    rows = [row(basin.catchment, basin.barriers, basin) for basin in basins[:_SHOWN]]
    count = len(basins) + outcome["basins_without_barriers"]
    if count > 1:
        rows.append(row(f"all {count:,}, by habitat", outcome["barriers_placed"], outcome))
    header = "catchment", f"habitat {unit}", "barriers", *_MIGRATIONS
    return ["Dendritic connectivity index, from 0 to 100:", *table_lines(header, rows)]
