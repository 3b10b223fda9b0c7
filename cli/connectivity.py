"""`elver connectivity`."""

from typing import Any

import click

from .options import EXISTING, OUTPUT, example, json_option, print_json, progress_bar
from .rivers import river_options
from .summaries import table_lines

_SHOWN = 5
_MIGRATIONS = {
    "potamodromous": "fish that move within the river",
    "diadromous": "fish that come from the sea",
}


@click.command(
    epilog=example(
        "elver connectivity lines.gpkg --barriers dams.csv --passability passable -o ranked.csv",
        "elver connectivity scored.gpkg --barriers dams.csv --habitat prediction -o ranked.gpkg",
    )
)
@click.argument("lines", type=EXISTING)
@click.option("-o", "--output", type=OUTPUT, required=True, help="The barriers, with their gains.")
@click.option("--habitat", metavar="COL", help="Weight each km by this, such as a prediction.")
@river_options
@json_option
def connectivity(as_json: bool, **flags: Any) -> None:
    """Measure how --barriers break up river LINES, and rank them for removal."""
    from .. import workflows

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
    lines += [f"Habitat is length{weight}.", "", *_indices(outcome)]
    for migration, fish in _MIGRATIONS.items():
        rows = [
            (own.barrier, own.catchment, f"{own.gain:+.2f}", f"{own.gain_km:,.1f}")
            for own in outcome[f"best_{migration}"][:_SHOWN]
        ]
        table = table_lines(("barrier", "catchment", "index", "habitat km"), rows)
        lines += ["", f"Best single removals for {fish} ({migration}):"]
        lines += table if rows else ["None would add anything by itself."]
    return "\n".join(lines)


def _indices(outcome: dict[str, Any]) -> list[str]:
    def row(label: str, barriers: int, own: dict[str, Any]) -> tuple[object, ...]:
        indices = (own[f"dci_{migration}"] for migration in _MIGRATIONS)
        shown = ("" if index is None else f"{index:.2f}" for index in indices)
        return label, f"{own['habitat_km']:,.1f}", barriers, *shown

    basins = outcome["basins"]
    rows = [row(own.catchment, own.barriers, own) for own in basins[:_SHOWN]]
    count = len(basins) + outcome["basins_without_barriers"]
    if count > 1:
        rows.append(row(f"all {count:,}, by habitat", outcome["barriers_placed"], outcome))
    header = "catchment", "habitat km", "barriers", *_MIGRATIONS
    return ["Dendritic connectivity index, from 0 to 100:", *table_lines(header, rows)]


COMMANDS = [connectivity]
